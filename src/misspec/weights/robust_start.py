"""A start that stray rows cannot mislead: least absolute deviations, from several sides."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel, maximum
from misspec.runtime.lanes import LANES, if_less, load, repeat, store
from misspec.solve.linearization import linearize
from misspec.solve.neighbourhood import in_order
from misspec.solve.problems import Problems, Solution
from misspec.solve.solver import Search, approach, solve
from misspec.weights.losses import BIWEIGHT, robust_scale, row_medians

_ROUNDS, _TOLERANCE = 10, 0.01
_STILL = 0.005  # A round's move of the curve, in robust deviations.
_SMOOTHING = 0.05  # The absolute value is rounded off within this many robust deviations of zero.
# In rows. A short running median keeps narrow features, and a long one forgets clumps of strays.
_WINDOWS = (5, 15)


def robust_start(problems: Problems, start: Floats, search: Search) -> Solution:
    """One side begins at least squares. The others trust neither spikes nor far-out inputs."""
    size, count = start.shape
    windows = [w for w in _WINDOWS if w == _WINDOWS[0] or 2 * w <= problems.count.max()]
    owners = np.tile(np.arange(size), 1 + len(windows))
    sides = problems.take(owners)
    y = np.concatenate([problems.y, *(running_median(problems.y, problems, w) for w in windows)])
    solution = solve(replace(sides, y=y), start[owners], replace(search, tolerance=_TOLERANCE))
    leverage, present = linearize(sides, solution.params).leverage, sides.present
    trust = np.fmin(row_medians(leverage, present) / leverage, 1)
    trust[:size] = 1.0
    _least_absolute(sides, solution, sides.roots * np.sqrt(trust))

    residuals = sides.residuals(solution.params)
    scale = np.fmin.reduce(robust_scale(residuals, present, count).reshape(-1, size, 1))
    weights = BIWEIGHT.weights(residuals.reshape(-1, *problems.y.shape) / scale)
    # The biweight's own loss is 1 - weight^1.5.
    winners = np.vecdot(weights, np.sqrt(weights)).argmax(0)
    return solution.take(winners * size + np.arange(size))


def _least_absolute(problems: Problems, solution: Solution, roots: Floats) -> None:
    """Move the solution by reweighting, for as long as its curve moves against the noise."""
    running, params = np.arange(len(roots)), solution.params
    residuals = problems.residuals(params)
    for _ in range(_ROUNDS):
        sizes = np.abs(residuals)
        scale = robust_scale(sizes, problems.present, params.shape[1])
        sizes /= np.where(scale > 0, scale, np.inf)
        np.sqrt(np.fmax(sizes, _SMOOTHING, out=sizes), out=sizes)
        found = approach(replace(problems, root_weights=roots / sizes), params)
        solution.put(running, found)
        params, moves = found.params, residuals
        moves -= (residuals := problems.residuals(params))
        going = np.vecdot(moves, moves) > problems.count * (_STILL * scale[:, 0]) ** 2
        if not going.any():
            break
        if not going.all():
            problems, running, roots = problems.take(going), running[going], roots[going]
            params, residuals = params[going], residuals[going]


def running_median(values: Floats, problems: Problems, window: int) -> Floats:
    """The median of the rows around each, in order of the inputs. Windows stop at the ends."""
    medians, scratch = np.zeros(values.shape), np.zeros((2, values.shape[1] + LANES))
    _slide(for_kernel(values), in_order(problems), problems.count, window, scratch, medians)
    return medians


@routine
def _slide(
    values: Floats, order: Ints, count: Ints, window: int, scratch: Floats, medians: Floats
) -> None:
    """The median is the largest value with at most half of the others below it."""
    for problem in range(len(values)):
        rows, size = order[problem if len(order) > 1 else 0], count[problem]
        half = min(window - 1, size - 1) // 2
        for i in range(size):
            scratch[0, i] = values[problem, rows[i]]
        for i in range(0, size - 2 * half, LANES):
            median = repeat(-np.inf)
            for j in range(2 * half + 1):
                own, below = load(scratch, (0, i + j)), repeat(0.0)
                for k in range(2 * half + 1):
                    below = if_less(load(scratch, (0, i + k)), own, below + 1.0, below)
                median = if_less(half, below, median, maximum(own, median))
            store(scratch, (1, i), median)
        for i in range(size):
            medians[problem, rows[i]] = scratch[1, max(min(i, size - 1 - half) - half, 0)]
