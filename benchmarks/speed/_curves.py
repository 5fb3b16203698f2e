"""Simulated RR Lyrae stars, observed at night and in seasons, for the groups to share."""

import numpy as np

BASELINE = 2500.0
PERIOD = 0.5712


def nightly_curve(points, seed=0, bands=1):
    """Sorted times, magnitudes, errors and bands. Nights last six hours, seasons eight months."""
    rng = np.random.default_rng(seed)
    nights = np.flatnonzero(np.arange(BASELINE) % 365 < 240)
    t = np.sort(rng.choice(nights, points) + rng.uniform(0, 0.25, points))
    t = 55000 + t + np.where(np.arange(points) == points - 1, BASELINE - np.ceil(t[-1]), 0)
    t[0] -= np.floor(t[0] - 55000)
    band = rng.integers(bands, size=points)
    sigma = rng.uniform(0.01, 0.05, points)
    phase = 2 * np.pi * (t / PERIOD + rng.uniform())
    shape = sum(0.35 * 0.5**k * np.sin((k + 1) * phase - 0.7 * k) for k in range(5))
    y = 17 - 0.2 * band + shape * (1 - 0.1 * band) + sigma * rng.normal(size=points)
    return t, y, sigma, np.array(list("griz"))[band]
