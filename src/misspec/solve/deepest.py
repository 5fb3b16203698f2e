"""From problems and whatever is known of a start to the best minimum that can be found."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.labelling import relabelled, strays_from
from misspec.solve.levenberg import MAX_STEPS, TOLERANCE, Descent, minimize
from misspec.solve.linear import solve_linear
from misspec.solve.linearization import linearize
from misspec.solve.neighbourhood import leftovers
from misspec.solve.problems import SMALLEST_VALUES, Problems, Solution
from misspec.solve.roles import find_roles
from misspec.solve.search.heats import HEAT_STEPS, HEAT_TOLERANCE, unbounded
from misspec.solve.search.rounds import explore
from misspec.solve.search.thresholds import scan
from misspec.solve.status import Status
from misspec.solve.symmetries import find_symmetries

# A network's surplus weights drift without end while its outputs stand still. So it descends in
# legs, and has converged once a leg lowers the sum of squares by less than a variance.
_NETWORK_LEG, _NETWORK_LEGS = Descent(1e-4, 100), 10
_SAMPLE_POINTS = 16_384
_SUPPORTED_LEVERAGE = 0.02  # With more, a few rows of a sample decide some parameter.
_SAME_RSS, _LOWER_RSS = 1e-9, 1e-6  # Relative differences that are rounding, and that are real.
# A start is in doubt if its fit leaves this many times the noise's variance, or a feature of this
# many standard errors, or explains less than this share of the variance about a constant.
_DOUBTFUL_EXCESS, _DOUBTFUL_FEATURE, _DOUBTFUL_SHARE = 2.5, 6.0, 0.1
# A sound fit from the user's start yields only to one that is better by this many variances. Noise
# somewhere else, fitted as a peak or a wave, seldom gains as much.
_DECISIVE_GAIN = 20.0
_FOCUS = 4  # A power of the leverage, by which a baseline's many rows count for little.
_MOST_DOUBTED = 20  # Parameters of a black box, whose search takes calls by their square.


@dataclass(frozen=True)
class Search:
    """`restarts` is the number of searched starts; None searches where a start lacks or fails."""

    restarts: int | None = None
    seed: int = 0
    tolerance: float = TOLERANCE


def deepest(problems: Problems, start: Floats, search: Search) -> Solution:
    """The solutions from `start` (m, p), which is NaN where unknown."""
    if problems.model.is_linear:
        solution = nearest(problems, start)
    elif np.isnan(start).any():
        starts = None if search.restarts is None else max(search.restarts, 1)
        found = explore(problems, start, starts, search.seed, roam=False)
        solution = _finish(problems, found.params[:, 0], start, search.tolerance)
    else:
        solution = _from_start(problems, start, search.tolerance)
        if search.restarts:
            _retry(problems, start, solution, np.arange(len(problems)), search)
        elif search.restarts is None and not problems.model.redundant:
            which = _unconfirmed(problems, start, solution, search.seed)
            _retry(problems, start, solution, which, search)
    if not problems.model.is_linear:
        _clear_rounding(problems, solution)
    _refuse_underflow(problems, solution)
    return solution


def nearest(
    problems: Problems,
    start: Floats,
    tolerance: float = TOLERANCE,
    held: Bools | None = None,
    max_steps: int = MAX_STEPS,
) -> Solution:
    """The nearest minimum, with any `held` (m, p) parameters kept at their starts."""
    model = problems.model
    if held is not None:
        return minimize(problems, start, Descent(tolerance, max_steps), held)
    if model.redundant:
        return _train(problems, start)
    if not model.is_linear:
        return minimize(problems, start, Descent(tolerance, max_steps))
    params, rss = solve_linear(problems, start, model.every, refine=True)
    solution = Solution(params, rss, np.where(np.isfinite(rss), Status.OK, Status.NOT_FINITE))
    clipped = np.flatnonzero(((params == problems.lower) | (params == problems.upper)).any(-1))
    if len(clipped):
        solution.put(clipped, minimize(problems.take(clipped), params[clipped], Descent()))
    return solution


def _from_start(problems: Problems, start: Floats, tolerance: float) -> Solution:
    model = problems.model
    solution = nearest(problems, _head_start(problems, start), tolerance)
    if model.jumps:
        moved = scan(problems, solution.params, model.jumps, model.linear).params[:, 0]
        solution = nearest(problems, moved, tolerance)
    # Learning a black box's symmetries takes many more calls than one fit does.
    if not model.redundant and (model.pointwise or len(problems) > len(model.names)):
        which = np.flatnonzero(strays_from(start, solution.params))
        if len(which) and find_symmetries(find_roles(problems)):
            some = problems.take(which)
            params = relabelled(some, solution.params[which], start[which])
            changed = (params != solution.params[which]).any(-1)
            if changed.any():
                solution.put(
                    which[changed], nearest(some.take(changed), params[changed], tolerance)
                )
    return solution


def _train(problems: Problems, start: Floats) -> Solution:
    solution = minimize(problems, start, _NETWORK_LEG)
    for _ in range(_NETWORK_LEGS):
        if not len(which := np.flatnonzero(solution.status == Status.NOT_CONVERGED)):
            break
        some, old = problems.take(which), solution.take(which)
        new = minimize(some, old.params, _NETWORK_LEG)
        new.status[old.rss - new.rss < new.rss / some.count + some.rounding] = Status.OK
        solution.put(which, new)
    solution.status[solution.status == Status.UNIDENTIFIABLE] = Status.OK
    return solution


def _finish(problems: Problems, near: Floats, start: Floats, tolerance: float) -> Solution:
    """From a search's result to the minimum itself."""
    if problems.model.redundant:
        return nearest(problems, near)
    if linear := unbounded(problems, find_roles(problems).linear):
        near = minimize(problems, near, Descent(tolerance, 5 * HEAT_STEPS, linear)).params
    return nearest(problems, relabelled(problems, near, start), tolerance)


def _head_start(problems: Problems, start: Floats) -> Floats:
    """For very long data, the solution on a sample, provided that many of its rows support it."""
    size = problems.y.shape[1]
    if size < 8 * _SAMPLE_POINTS or not problems.model.pointwise:
        return start
    sample = problems.on_rows(np.random.default_rng(0).integers(size, size=(1, _SAMPLE_POINTS)))
    rough = minimize(sample, start, Descent(HEAT_TOLERANCE, HEAT_STEPS))
    supported = linearize(sample, rough.params).leverage.max(-1) < _SUPPORTED_LEVERAGE
    return np.where(((rough.status == Status.OK) & supported)[:, None], rough.params, start)


def in_doubt(problems: Problems, solution: Solution) -> Bools:
    """Whether a fit from the user's start may have missed what is in the data."""
    left = leftovers(problems, solution.params)
    misses = (left.excess > _DOUBTFUL_EXCESS) | (left.feature > _DOUBTFUL_FEATURE)
    misses |= _explains_little(problems, solution.rss)
    misses &= problems.model.pointwise or len(problems.model.names) <= _MOST_DOUBTED
    if misses.any():
        misses &= solution.rss > problems.rounding
    doubtful = (solution.status != Status.OK) | misses
    return doubtful & (problems.count >= len(problems.model.names))


def _explains_little(problems: Problems, rss: Floats) -> Bools:
    """Whether a constant would fit nearly as well."""
    y, roots = problems.y, problems.root_weights
    if roots.size:
        y = np.where(roots > 0, y * roots, 0.0)
        level = np.vecdot(y, roots) ** 2 / np.vecdot(roots, roots)
    else:
        level = y.sum(-1) ** 2 / y.shape[1]
    return rss > (1 - _DOUBTFUL_SHARE) * (np.vecdot(y, y) - level)


def _unconfirmed(problems: Problems, start: Floats, solution: Solution, seed: int) -> Ints:
    """The fits in doubt, less the sound ones at which one searched start arrives as well.

    A wrong model leaves more than noise too, and should not cost a whole search every time.
    """
    doubtful = in_doubt(problems, solution)
    if len(sound := np.flatnonzero(doubtful & (solution.status == Status.OK))):
        some = problems.take(sound)
        second = explore(some, start[sound], 1, seed, roam=True)
        gap = (second.rss[:, 0] - solution.rss[sound]) * some.count / solution.rss[sound]
        doubtful[sound] = (np.abs(gap) > 1) | _explains_little(some, solution.rss[sound])
    return np.flatnonzero(doubtful)


def _retry(
    problems: Problems, start: Floats, solution: Solution, which: Ints, search: Search
) -> None:
    """Search afresh for some problems, and keep what is really better."""
    if not len(which):
        return
    some, old = problems.take(which), solution.take(which)
    found = explore(some, start[which], search.restarts, search.seed, roam=True)
    new = _finish(some, found.params[:, 0], start[which], search.tolerance)
    sound = (old.status == Status.OK) & (search.restarts is None)
    margin = np.where(sound, _DECISIVE_GAIN / some.count, _LOWER_RSS)
    sounder = (new.status < old.status) & (new.rss <= old.rss * (1 + _SAME_RSS))
    better = (new.rss * (1 + margin) < old.rss) | sounder
    if len(doubted := np.flatnonzero(better & sound)):
        better[doubted] = ~_one_of_several(some.take(doubted), old.take(doubted), new.take(doubted))
    solution.put(which[better], new.take(better))


def _one_of_several(problems: Problems, chosen: Solution, deeper: Solution) -> Bools:
    """Whether the start picked one feature, such as a peak, and the deeper fit just has another.

    That fit then leaves more than noise too, and is worse on the rows that decide the first.
    """
    local = linearize(problems, chosen.params)
    misses = np.array([local.residuals, problems.residuals(deeper.params)])
    own, other = np.vecdot(misses**2, local.leverage**_FOCUS)
    return in_doubt(problems, deeper) & (other > 2 * own)


def _refuse_underflow(problems: Problems, solution: Solution) -> None:
    """Such a fit would pass for exact, with errors of zero."""
    for index in np.flatnonzero(solution.rss < SMALLEST_VALUES**2):
        if 0 < np.fmax.reduce(np.abs(problems.y[index] * problems.roots[index])) < SMALLEST_VALUES:
            solution.params[index], solution.status[index] = np.nan, Status.NOT_FINITE


def _clear_rounding(problems: Problems, solution: Solution) -> None:
    """Zero the amplitudes that are only rounding error, or their shapes would seem well known."""
    linear = problems.model.linear
    heights = np.fmax.reduce(problems.y[:, :8] * problems.roots[:, :8], -1)
    exact = np.flatnonzero(solution.rss < 1e-24 * problems.count * heights**2)
    if not linear or not len(exact):
        return
    params = solution.params[exact]
    work = problems.model.evaluate(params, problems.inputs.take(exact), linear)
    sizes = np.abs(np.nan_to_num(work)).max(-1).T
    params[:, linear] *= np.abs(params[:, linear]) * sizes[:, :-1] > 1e-14 * sizes[:, -1:]
    solution.params[exact] = np.clip(params, problems.lower, problems.upper)
