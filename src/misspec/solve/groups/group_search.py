"""The deepest minimum of a problem with groups: starts for what they share, then for each."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.grouping import GroupedModel
from misspec.solve.deepest import Search, deepest
from misspec.solve.doubt import in_doubt
from misspec.solve.groups.group_batches import GroupBatch
from misspec.solve.groups.nesting import descend_together
from misspec.solve.problems import Problems, Solution
from misspec.solve.roles import find_roles
from misspec.solve.status import Status
from misspec.solve.symmetries import Move, find_symmetries

_SCOUTS = 5  # Groups that are fitted with nothing shared, to suggest the shared values.
_JURY = 12  # Groups on which those suggestions are compared.
_SAMPLE = 60  # Of ten times as many groups or more, those on which the shared values first descend.
_MOST_SUGGESTIONS = 16
_ROUGH = 1e-2
_FIRST_TOLERANCE = 0.2  # The shared values are yet to move.
_PASSES = 3
_DECISIVE_GAIN = 1.0  # In variances: an earlier suggestion has the more usual labelling.


def solve_groups(
    problems: Problems, batches: list[GroupBatch], start: Floats, search: Search
) -> Solution:
    """The solution of one problem that is `split` into these batches, from its `start` (p,)."""
    if not batches:
        return _failed(len(start))
    shared = batches[0].shared
    if np.isnan(start[shared]).any():
        solution = _from(batches, _with_shared(problems, batches, start, search), start, search)
    else:
        solution = _from(batches, _head_start(batches, start, search), start, search)
        may_search = len(shared) and search.restarts != 0
        if may_search and (search.restarts or _mostly_doubtful(batches, solution)):
            unknown = np.full(len(start), np.nan)
            other = _from(batches, _with_shared(problems, batches, unknown, search), start, search)
            if other.rss[0] * (1 + _DECISIVE_GAIN / problems.count[0]) < solution.rss[0]:
                solution = other
    # A group with too few rows has no estimate, which must not spoil the others.
    lost = ~np.isfinite(solution.params) & np.isfinite(solution.rss[0])
    solution.params[lost] = np.clip(1.0, problems.lower, problems.upper)[lost[0]]
    return solution


def _failed(count: int) -> Solution:
    return Solution(np.full((1, count), np.nan), np.full(1, np.inf), np.full(1, Status.NOT_FINITE))


def _head_start(batches: list[GroupBatch], start: Floats, search: Search) -> Floats:
    """The start with shared values from a sample of many groups, if that sample fixes them."""
    if not len(batches[0].shared) or sum(len(batch.own) for batch in batches) < 10 * _SAMPLE:
        return start
    sample, every = _jury(batches, _SAMPLE), start.copy()
    if not np.isfinite(_fit_each(sample, every, replace(search, restarts=0, tolerance=_ROUGH))):
        return start
    solution = descend_together(sample, every)
    return solution.params[0] if solution.status[0] == Status.OK else start


def _from(batches: list[GroupBatch], first: Floats, start: Floats, search: Search) -> Solution:
    """Fit each group at the `first` shared values, then all together, until no group improves."""
    every = start.copy()
    every[batches[0].shared] = first[batches[0].shared]
    # Until the shared values are right, every group would seem to be in doubt.
    trusting = replace(search, restarts=0 if np.isfinite(every).all() else search.restarts)
    rss = _fit_each(batches, every, replace(trusting, tolerance=_FIRST_TOLERANCE))
    solution = _failed(len(every))
    if not np.isfinite(rss):
        rss = _fit_each(batches, every := np.where(np.isnan(every), start, every), search)
    rows = sum(batch.problems.count.sum() for batch in batches)
    wary = replace(search, restarts=0 if search.restarts == 0 else None)
    margin = 1 + _DECISIVE_GAIN / rows
    for number in range(_PASSES if np.isfinite(rss) else 0):
        solution = descend_together(batches, every)
        every, before = solution.params[0], solution.rss[0]
        if number and not before * margin < rss:  # The groups were just searched here.
            break
        solution.rss[0] = rss = _fit_each(batches, every, wary)
        if not rss * margin < before:
            break
    return solution


def _fit_each(batches: list[GroupBatch], every: Floats, search: Search) -> float:
    """Solve for each group's own parameters in `every`. Returns the whole sum of squares."""
    rss = 0.0
    for batch in batches:
        solution = deepest(batch.alone(every), every[batch.own], search)
        every[batch.own], rss = solution.params, rss + solution.rss.sum()
    return rss


def _mostly_doubtful(batches: list[GroupBatch], solution: Solution) -> bool:
    if solution.status[0] != Status.OK:
        return True
    every, doubts = solution.params[0], []
    for batch in _jury(batches):
        problems, params = batch.alone(every), every[batch.own]
        misses = problems.residuals(params)
        sound = Solution(params, np.vecdot(misses, misses), np.full(len(params), Status.OK))
        doubts += in_doubt(problems, sound).tolist()
    return bool(np.mean(doubts) >= 0.5)


def _jury(batches: list[GroupBatch], size: int = _JURY) -> list[GroupBatch]:
    """A few groups from each batch, spread through it."""
    total = sum(len(batch.own) for batch in batches)
    largest = sorted(batches, key=lambda batch: -batch.rows.size)[:_JURY]
    return [b.take(_spread(len(b.own), -(-size * len(b.own) // total))) for b in largest]


def _spread(size: int, count: int) -> Ints:
    return np.unique(np.linspace(0, size - 1, count).astype(np.int64))


def _with_shared(
    problems: Problems, batches: list[GroupBatch], start: Floats, search: Search
) -> Floats:
    """The start with the suggested shared values that do best on a few groups."""
    jury, shared = _jury(batches), batches[0].shared
    best, lowest = start, np.inf
    for values in _suggestions(problems, jury, start, search):
        first = start.copy()
        first[shared] = np.clip(values[shared], problems.lower[shared], problems.upper[shared])
        if np.isnan(first[shared]).any():
            continue
        if not np.isfinite(_fit_each(jury, first, replace(search, tolerance=_ROUGH))):
            continue
        solution = descend_together(jury, first)
        rows = sum(batch.problems.count.sum() for batch in jury)
        if solution.rss[0] * (1 + _DECISIVE_GAIN / rows) < lowest:
            best, lowest = solution.params[0], solution.rss[0]
    return np.where(np.isnan(best), np.clip(1.0, problems.lower, problems.upper), best)


def _suggestions(
    problems: Problems, jury: list[GroupBatch], start: Floats, search: Search
) -> Floats:
    """Values (k, p) from fits of the base model: to the jury as one, and to single groups."""
    model = problems.model
    assert isinstance(model, GroupedModel)
    slots = [slot.positions[slot.positions < len(start)] for slot in model.slots]
    lower, upper = model.widest(problems.lower, problems.upper)
    guess = np.array([_typical(start[own]) for own in slots])
    inputs = problems.inputs.first(model.arity, problems.inputs.columns[: model.arity])
    wide = np.where(lower < upper, lower, -np.inf), np.where(lower < upper, upper, np.inf)
    base = Problems(model.base.within(*wide), inputs, problems.y, problems.root_weights, *wide)
    rows = np.concatenate([batch.rows.ravel() for batch in jury])
    pooled = base.on_rows(rows[None, rows >= 0])
    scouts = jury[0].rows[_spread(len(jury[0].rows), _SCOUTS)]
    apart = base.on_rows(scouts, np.where(scouts >= 0, 1.0, 0.0))
    singles = deepest(apart, np.tile(guess, (len(scouts), 1)), search)
    sound = singles.params[singles.status == Status.OK]
    found = deepest(pooled, guess[None], search).params
    if len(sound):
        found = np.concatenate([np.median(sound, 0)[None], found, sound[:2]])
    # Which of two like terms is the shared one, a fit with nothing shared cannot know.
    moves = [move for move in find_symmetries(find_roles(pooled)) if move.pairs]
    found = np.concatenate([found, *(Move(move.exchanges).moved(found[:1]) for move in moves)])
    values = np.empty((len(found), len(start)))
    for j, own in enumerate(slots):
        values[:, own] = found[:, [j]]
    return values[:_MOST_SUGGESTIONS]


def _typical(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan
