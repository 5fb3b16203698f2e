"""Twenty modes from four years of Kepler's cadence, against as many periodograms."""

import numpy as np

import misspec
from benchmarks.speed.harness import Case
from benchmarks.speed.periods import nifty

MODES, POINTS, CADENCE = 20, 60_000, 0.0204335
SAMPLES_A_PEAK = 5  # nifty-ls's own default.


def cases():
    rng = np.random.default_rng(0)
    t = np.sort(rng.choice(71_000, POINTS, replace=False)) * CADENCE
    t += 0.002 * np.sin(2 * np.pi * t / 365.25)  # The light's travel time across the orbit.
    modes, sizes = rng.uniform(5, 24, MODES), np.geomspace(1, 0.05, MODES)
    y = sizes @ np.sin(2 * np.pi * (modes[:, None] * t + rng.random((MODES, 1))))
    y += rng.normal(0, 0.2, POINTS)
    grid = np.arange(1 / np.ptp(t), 1 / CADENCE, 1 / (SAMPLES_A_PEAK * np.ptp(t)))
    periodogram = nifty(t, y, np.ones(POINTS), grid, 1)
    yield Case(
        f"`find_signals`, {MODES} modes in {POINTS:,} points",
        f"{MODES} nifty-ls periodograms of the same range, with no fits",
        lambda: [each.frequency for each in misspec.find_signals(t, y, limit=MODES)],
        lambda: [periodogram() for _ in modes],
        lambda own, _: len(own) == MODES and np.allclose(np.sort(own), np.sort(modes), atol=1e-4),
        target=1,
        agreement="finds every mode",
    )
