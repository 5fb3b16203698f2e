"""Slow and plain harmonic fits to judge the scan by, and a star to try it on."""

import numpy as np

PERIOD = 0.5712


def nightly_star(points, seed=0, bands=1):
    """Times within three hours of midnight over 1,000 days, values, errors and bands."""
    rng = np.random.default_rng(seed)
    t = 55000 + rng.integers(0, 1000, points) + rng.uniform(-0.12, 0.12, points)
    sigma, band = rng.uniform(0.01, 0.06, points), np.arange(points) % bands
    phase = 2 * np.pi * t / PERIOD
    y = 17 + band + 0.4 * np.sin(phase) + 0.15 * np.sin(2 * phase + 1) + 0.06 * np.sin(3 * phase)
    return t, y + sigma * rng.normal(size=points), sigma, band if bands > 1 else None


def weighted_design(curve, weights, frequency, harmonics):
    phase = 2 * np.pi * ((frequency * (curve.time - curve.time[0]) + 0.5) % 1 - 0.5)
    waves = [wave(k * phase) for k in range(1, harmonics + 1) for wave in (np.cos, np.sin)]
    return np.column_stack([np.eye(curve.n_bands)[curve.band], *waves]) * np.sqrt(weights)[:, None]


def exact_power(curve, weights, frequencies, harmonics):
    """The power, and whether the design is conditioned well enough for it to be trusted."""
    y = (curve.value - curve.value.mean()) * np.sqrt(weights)

    def solve(frequency, harmonics):
        design = weighted_design(curve, weights, frequency, harmonics)
        beta, _, _, singular = np.linalg.lstsq(design, y)
        return ((y - design @ beta) ** 2).sum(), singular[-1] / singular[0]

    rss, conditioning = np.array([solve(f, harmonics) for f in frequencies]).T
    return 1 - rss / solve(0, 0)[0], conditioning > 1e-7


def exact_fits(curve, weights, frequencies, ridge):
    """The penalised residual sum of squares, and log det(X'WX + ridge)/det(ridge)."""
    ridge = np.repeat(ridge[np.isfinite(ridge)], 2)
    y, fits = (curve.value - curve.value.mean()) * np.sqrt(weights), []
    for frequency in frequencies:
        design = weighted_design(curve, weights, frequency, len(ridge) // 2)
        matrix = design.T @ design + np.diag([*np.zeros(curve.n_bands), *ridge])
        rss = y @ y - y @ design @ np.linalg.solve(matrix, y @ design)
        fits.append((rss, np.linalg.slogdet(matrix)[1] - np.log(ridge).sum()))
    return np.array(fits).T
