"""A start that stray rows cannot mislead: least absolute deviations, from several sides."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems, Solution
from misspec.solve.solver import Search, descend, solve
from misspec.weights.losses import BIWEIGHT, robust_scale, row_medians

_ROUNDS, _TOLERANCE = 10, 0.01
_SMOOTHING = 0.05  # The absolute value is rounded off within this many robust deviations of zero.
# In rows. A short running median keeps narrow features, and a long one forgets clumps of strays.
_WINDOWS = (5, 15)


def robust_start(problems: Problems, start: Floats, search: Search) -> Solution:
    """One side begins at least squares. The others trust neither spikes nor far-out inputs."""
    rough, present = replace(search, tolerance=_TOLERANCE), problems.present
    rivals = [_least_absolute(problems, solve(problems, start, rough), 1.0)]
    for window in _WINDOWS:
        if window == _WINDOWS[0] or 2 * window <= problems.count.max():
            smooth = replace(problems, y=running_median(problems.y, problems, window))
            wary = solve(smooth, start, rough)
            leverage = linearize(problems, wary.params).leverage
            trust = np.fmin(row_medians(leverage, present) / leverage, 1)
            rivals.append(_least_absolute(problems, wary, trust))

    residuals = [problems.residuals(each.params) for each in rivals]
    scale = np.fmin.reduce([robust_scale(each, present, start.shape[1]) for each in residuals])
    # The biweight's own loss is 1 - weight^1.5.
    winners = np.argmax([np.sum(BIWEIGHT.weights(r / scale) ** 1.5, -1) for r in residuals], 0)
    for number, rival in enumerate(rivals):
        rivals[0].put(winners == number, rival.take(winners == number))
    return rivals[0]


def running_median(values: Floats, problems: Problems, window: int) -> Floats:
    """The median of the rows around each, in order of the inputs. Windows stop at the ends."""
    from scipy.ndimage import median_filter

    columns = np.broadcast_to(problems.inputs.columns, (len(problems.inputs.names), *values.shape))
    order, last = np.lexsort((*columns, ~problems.present)), problems.count[:, None] - 1
    ordered, half = np.nan_to_num(np.take_along_axis(values, order, -1)), window // 2
    # SciPy's filter is ten times as fast in one dimension, so the rows are laid end to end.
    padded = np.pad(ordered, [(0, 0), (half, half)], "symmetric")
    filtered = median_filter(padded.ravel(), window).reshape(padded.shape)
    margin = np.clip(last // 2, 0, half)
    centres = np.maximum(np.minimum(np.arange(values.shape[1]), last - margin), margin)
    medians = np.empty(values.shape)
    np.put_along_axis(medians, order, np.take_along_axis(filtered, centres + half, -1), -1)
    return medians


def _least_absolute(problems: Problems, solution: Solution, trust: Floats | float) -> Solution:
    for _ in range(_ROUNDS):
        residuals = problems.residuals(solution.params)
        scale = robust_scale(residuals, problems.present, solution.params.shape[1])
        sizes = np.fmax(np.abs(residuals) / np.where(scale > 0, scale, np.inf), _SMOOTHING)
        reweighted = problems.weighted(problems.roots**2 * trust / sizes)
        solution = descend(reweighted, solution.params, _TOLERANCE)
    return solution
