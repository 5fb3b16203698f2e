"""From problems and whatever is known of a start to the best minimum that can be found."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.runtime.records import record
from misspec.solve.doubt import one_of_several, unconfirmed
from misspec.solve.labelling import relabelled, strays_from
from misspec.solve.levenberg import TOLERANCE, Descent, minimize
from misspec.solve.linearization import linearize
from misspec.solve.nearest import nearest
from misspec.solve.problems import SMALLEST_VALUES, Problems, Solution
from misspec.solve.roles import find_roles
from misspec.solve.search.heats import HEAT_STEPS, HEAT_TOLERANCE, LOWER_RSS, eliminable
from misspec.solve.search.rounds import explore
from misspec.solve.search.shortcut import by_shapes, suits_shapes
from misspec.solve.search.thresholds import scan
from misspec.solve.status import Status
from misspec.solve.symmetries import find_symmetries

_SAMPLE_POINTS = 16_384
_SUPPORTED_LEVERAGE = 0.02  # With more, a few rows of a sample decide some parameter.
_SAME_RSS = 1e-9  # A relative difference that is rounding.
# A sound fit from the user's start yields only to one that is better by this many variances. Noise
# somewhere else, fitted as a peak or a wave, seldom gains as much.
_DECISIVE_GAIN = 20.0


@record
class Search:
    """`restarts` is the number of searched starts; None searches where a start lacks or fails."""

    restarts: int | None = None
    seed: int = 0
    tolerance: float = TOLERANCE


def deepest(problems: Problems, start: Floats, search: Search) -> Solution:
    """The solutions from `start` (m, p), which is NaN where unknown."""
    if problems.model.is_linear:
        solution = nearest(problems, start)
    elif np.count_nonzero(np.isnan(start)):
        solution = _without_start(problems, start, search)
    else:
        solution = _from_start(problems, start, search.tolerance)
        if search.restarts:
            _retry(problems, start, solution, np.arange(len(problems)), search)
        elif search.restarts is None and not problems.model.redundant:
            which = unconfirmed(problems, start, solution, search.seed)
            _retry(problems, start, solution, which, search)
    if len(exact := (solution.rss <= problems.rounding).nonzero()[0]):
        _clear_rounding(problems, solution, exact)
        _refuse_underflow(problems, solution, exact)
    return solution


def _from_start(problems: Problems, start: Floats, tolerance: float) -> Solution:
    model = problems.model
    solution = nearest(problems, _head_start(problems, start), tolerance)
    if model.jumps:
        moved = scan(problems, solution.params, model.jumps, model.linear).params[:, 0]
        solution = nearest(problems, moved, tolerance)
    # Learning a black box's symmetries takes many more calls than one fit does.
    if not model.redundant and (model.pointwise or len(problems) > len(model.names)):
        _relabel(
            problems, start, solution, strays_from(problems, start, solution.params), tolerance
        )
    return solution


def _without_start(problems: Problems, start: Floats, search: Search) -> Solution:
    def searched(which: Subset) -> Solution:
        some, starts = problems.take(which), None if automatic else max(search.restarts or 0, 1)
        found = explore(some, start[which], starts, search.seed, roam=False)
        return _finish(some, found.params[:, 0], start[which], search.tolerance)

    roles, automatic = find_roles(problems), search.restarts is None
    if (
        not (automatic and suits_shapes(problems, roles))
        or np.isfinite(start[:, roles.nonlinear]).any()
    ):
        return searched(slice(None))
    solution, labelled = by_shapes(problems, roles, search.tolerance, searched)
    _relabel(problems, start, solution, ~labelled, search.tolerance)
    return solution


def _relabel(
    problems: Problems, start: Floats, solution: Solution, chosen: Bools, tolerance: float
) -> None:
    if np.count_nonzero(chosen) and (
        find_symmetries(find_roles(problems)) or problems.model.oscillates
    ):
        which = np.flatnonzero(chosen)
        some = problems if chosen.all() else problems.take(which)
        params = relabelled(some, solution.params[which], start[which])
        changed = (params != solution.params[which]).any(-1)
        if changed.any():
            solution.put(which[changed], nearest(some.take(changed), params[changed], tolerance))


def _finish(problems: Problems, near: Floats, start: Floats, tolerance: float) -> Solution:
    """From a search's result to the minimum itself."""
    if problems.model.redundant:
        return nearest(problems, near)
    if linear := eliminable(problems, find_roles(problems).linear):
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
    margin = np.where(sound, _DECISIVE_GAIN / some.count, LOWER_RSS)
    sounder = (new.status < old.status) & (new.rss <= old.rss * (1 + _SAME_RSS))
    better = (new.rss * (1 + margin) < old.rss) | sounder
    if len(doubted := np.flatnonzero(better & sound)):
        better[doubted] = ~one_of_several(some.take(doubted), old.take(doubted), new.take(doubted))
    solution.put(which[better], new.take(better))


def _refuse_underflow(problems: Problems, solution: Solution, exact: Ints) -> None:
    """Such a fit would pass for exact, with errors of zero."""
    for index in exact[solution.rss[exact] < SMALLEST_VALUES**2]:
        if 0 < np.fmax.reduce(np.abs(problems.y[index] * problems.roots[index])) < SMALLEST_VALUES:
            solution.params[index], solution.status[index] = np.nan, Status.NOT_FINITE


def _clear_rounding(problems: Problems, solution: Solution, exact: Ints) -> None:
    """Zero the amplitudes that are only rounding error, or their shapes would seem well known."""
    linear = problems.model.linear
    if not linear or problems.model.is_linear:
        return
    params = solution.params[exact]
    work = problems.model.evaluate(params, problems.inputs.take(exact), linear)
    sizes = np.abs(np.nan_to_num(work)).max(-1).T
    params[:, linear] *= np.abs(params[:, linear]) * sizes[:, :-1] > 1e-14 * sizes[:, -1:]
    solution.params[exact] = np.clip(params, problems.lower, problems.upper)
