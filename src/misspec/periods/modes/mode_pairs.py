"""Two modes at once. On a few nights their aliases blend, and the highest peak may be neither."""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Limits, search_grid
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.settings import BUDGET
from misspec.periods.signals.waves import waves_at

_RIDGE = 1e-3  # Relative to a sinusoid's own weight: keeps neighbours from cancelling.


def best_pairs(series: LightCurve, weights: Floats, limits: Limits) -> list[Floats]:
    """Distinct pairs of frequencies whose sinusoids together fit one band best, best first."""
    baseline = series.baseline
    grid = search_grid(baseline, *limits, BUDGET.samples_a_peak)
    # Of equal aliases, the lower frequency is the likelier.
    power = scan_power(series, weights, grid, 1, 1) * grid[:] ** -BUDGET.pair_tilt
    frequency = grid[np.argsort(-power)[: BUDGET.paired_frequencies]]
    rows = np.vstack([waves_at(series.time, frequency), series.value])
    rows -= np.average(rows, axis=1, weights=weights)[:, None]
    products = rows * (weights / weights.sum()) @ rows.T
    first, second = np.triu_indices(len(frequency), 1)
    columns = np.column_stack([2 * first, 2 * first + 1, 2 * second, 2 * second + 1])
    normal = products[columns[:, :, None], columns[:, None]] + _RIDGE * np.eye(4)
    pull = products[columns, -1][..., None]
    explained = (pull * np.linalg.solve(normal, pull)).sum(axis=(1, 2))
    pairs = np.sort(np.column_stack([frequency[first], frequency[second]]), axis=1)
    pairs = pairs[np.argsort(-explained)]
    pairs = pairs[(pairs[:, 1] - pairs[:, 0]) * baseline > 1]
    best: list[Floats] = []
    while len(pairs) and len(best) < BUDGET.pairs_tried:
        best.append(pairs[0])
        pairs = pairs[abs(pairs - pairs[0]).max(axis=1) * baseline > BUDGET.closest_terms]
    return best
