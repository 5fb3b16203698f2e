"""From problems and whatever is known of a start to the best minimum that can be found."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.levenberg import TOLERANCE, minimize
from misspec.solve.linear import solve_linear
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems, Solution, blocks
from misspec.solve.starts import find_starts
from misspec.solve.status import Status
from misspec.solve.tidying import clear_rounding, unwound

# Rival starts run only until it is clear which valley is the deepest.
_HEAT_TOLERANCE, _HEAT_STEPS = 1e-2, 60
# A network's surplus weights drift without end while its outputs stand still.
_NETWORK_TOLERANCE, _NETWORK_STEPS = 1e-4, 300
_SAMPLE_POINTS = 16_384
_SUPPORTED_LEVERAGE = 0.02  # With more, a few rows of a sample decide some parameter.
_SAME_RSS, _LOWER_RSS = 1e-9, 1e-6  # Relative differences that are rounding, and that are real.


@dataclass(frozen=True)
class Search:
    """`restarts` is the number of searched starts; None searches where a start lacks or fails."""

    restarts: int | None = None
    seed: int = 0
    tolerance: float = TOLERANCE


def solve(problems: Problems, start: Floats, search: Search) -> Solution:
    """The solutions from `start` (m, p), which is NaN where unknown."""
    model = problems.model
    if model.is_linear:
        return descend(problems, start)
    usual = min(2 + 2 * (len(model.names) - len(model.linear)), 16) * (1 if model.pointwise else 2)
    count = usual if search.restarts is None else search.restarts
    if np.isnan(start).any():
        solution = _race(
            problems, find_starts(problems, start, count or 1, search.seed, roam=False)
        )
    else:
        solution = descend(problems, _head_start(problems, start), search.tolerance)
        if search.restarts:
            _retry(problems, start, solution, np.arange(len(problems)), count, search.seed)
    if search.restarts is None and not model.redundant:
        doubtful = (solution.status != Status.OK) | _no_better_than_flat(problems, solution)
        which = np.flatnonzero(doubtful & (problems.count >= len(model.names)))
        _retry(problems, start, solution, which, 2 * count, search.seed + 1)
    clear_rounding(problems, solution)
    return solution


def descend(problems: Problems, start: Floats, tolerance: float = TOLERANCE) -> Solution:
    """The nearest minimum, found directly where the model is linear."""
    model = problems.model
    if model.redundant:
        solution = minimize(problems, start, _NETWORK_TOLERANCE, _NETWORK_STEPS)
        solution.status[solution.status <= Status.NOT_CONVERGED] = Status.OK
        return solution
    if not model.is_linear:
        return minimize(problems, start, tolerance)
    params, rss = solve_linear(problems, start, model.every, refine=True)
    solution = Solution(params, rss, np.where(np.isfinite(rss), Status.OK, Status.NOT_FINITE))
    clipped = np.flatnonzero(((params == problems.lower) | (params == problems.upper)).any(-1))
    if len(clipped):
        solution.put(clipped, minimize(problems.take(clipped), params[clipped]))
    return solution


def _head_start(problems: Problems, start: Floats) -> Floats:
    """For very long data, the solution on a sample, provided that many of its rows support it."""
    if problems.y.shape[1] < 8 * _SAMPLE_POINTS or not problems.model.pointwise:
        return start
    sample = problems.thinned(_SAMPLE_POINTS, np.random.default_rng(0))
    rough = minimize(sample, start, _HEAT_TOLERANCE, _HEAT_STEPS)
    supported = linearize(sample, rough.params).leverage.max(-1) < _SUPPORTED_LEVERAGE
    return np.where(((rough.status == Status.OK) & supported)[:, None], rough.params, start)


def _no_better_than_flat(problems: Problems, solution: Solution) -> Bools:
    """Whether a constant would fit as well, which often means that the start missed the data."""
    if not problems.root_weights.size:
        y = problems.y
        return solution.rss > np.vecdot(y, y) - y.sum(-1) ** 2 / y.shape[1]
    roots = problems.root_weights
    y = np.where(roots > 0, problems.y * roots, 0.0)
    return solution.rss > np.vecdot(y, y) - np.vecdot(y, roots) ** 2 / np.vecdot(roots, roots)


def _retry(
    problems: Problems, start: Floats, solution: Solution, which: Ints, count: int, seed: int
) -> None:
    """Search afresh for some problems, and keep what is really better."""
    if not len(which):
        return
    some, old = problems.take(which), solution.take(which)
    new = _race(some, find_starts(some, start[which], count, seed, roam=True), start[which])
    sounder = (new.status < old.status) & (new.rss <= old.rss * (1 + _SAME_RSS))
    better = (new.rss < old.rss * (1 - _LOWER_RSS)) | sounder
    solution.put(which[better], new.take(better))


def _race(problems: Problems, starts: Floats, preferred: Floats | None = None) -> Solution:
    """The lowest minimum from `starts` (m, k, p); among equals, the one most like `preferred`."""
    size, count, parameters = starts.shape
    flat, sums = starts.reshape(-1, parameters).copy(), np.empty(size * count)
    owners = np.repeat(np.arange(size), count)
    for part in blocks(len(flat), problems.y.shape[1]):
        heat = minimize(problems.take(owners[part]), flat[part], _HEAT_TOLERANCE, _HEAT_STEPS)
        flat[part], sums[part] = heat.params, heat.rss
    ends, rss = flat.reshape(starts.shape), sums.reshape(size, count)
    level = rss <= rss.min(-1, keepdims=True) * (1 + 1e-3 / problems.count[:, None])
    # Symmetries give equal minima: sigma and -sigma, or two peaks in either order.
    unlike = (ends < 0).sum(-1) * 1.0
    if preferred is not None:
        gap = np.abs(ends - preferred[:, None]) / (np.abs(ends) + np.abs(preferred[:, None]))
        unlike = np.where(np.isnan(gap), ends < 0, gap).sum(-1)
    best = ends[np.arange(size), np.where(level, unlike, np.inf).argmin(-1)]
    return descend(problems, unwound(problems, best, preferred))
