"""One problem with many groups, as a batch of small problems inside one of the shared parameters.

For given shared parameters each group is fitted alone. What is left of the derivatives by the
shared ones, once each group's own have had their say, makes a small problem for the same solver.
So time and memory are linear in the groups. Labels of a second kind count as shared.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.grouping import GroupedModel, Slot
from misspec.models.inputs import Inputs
from misspec.solve.deepest import nearest
from misspec.solve.levenberg import Descent, minimize
from misspec.solve.linearization import Linearization, linearize
from misspec.solve.problems import UNWEIGHTED, Problems, Solution
from misspec.solve.status import Status

# While the shared parameters move, groups need not be exact: the linearisation does the rest.
_NEAR = 0.1  # What a group may have left to gain, in variances.
_INNER_TOLERANCE, _INNER_STEPS = 1e-2, 100
_OUTER_TOLERANCE, _OUTER_STEPS = 1e-3, 200
_MIMICKED = 10  # Times the precision of the derivatives.


@dataclass(frozen=True)
class GroupBatch:
    """Groups of like size and bounds. Their model takes a group's own parameters, then the shared.

    `rows` (groups, width) place their rows in the whole problem, and are padded with -1. `own`
    (groups, k) and `shared` place their parameters.
    """

    problems: Problems
    groups: Ints
    rows: Ints
    own: Ints
    shared: Ints

    def take(self, which: Ints) -> "GroupBatch":
        some = self.problems.take(which)
        return GroupBatch(some, self.groups[which], self.rows[which], self.own[which], self.shared)

    def params(self, every: Floats) -> Floats:
        shared = np.broadcast_to(every[self.shared], (len(self.own), len(self.shared)))
        return np.concatenate([every[self.own], shared], -1)

    def alone(self, every: Floats) -> Problems:
        """The groups' problems, with the shared parameters held at their values in `every`."""
        problems, count = self.problems, self.own.shape[1]
        model, lower, upper = problems.model, problems.lower[:count], problems.upper[:count]
        assert isinstance(model, GroupedModel | _Reordered)
        model = model.given(self.params(every)[0], np.arange(count))
        return replace(problems, model=model.within(lower, upper), lower=lower, upper=upper)

    def linearized(self, every: Floats) -> Linearization:
        params = self.params(every)
        held = (params <= self.problems.lower) | (params >= self.problems.upper)
        held[:, self.own.shape[1] :] = False
        return linearize(self.problems, params, held)

    def gathered(self, values: Floats) -> Floats:
        """Values (..., 1, n) for the rows of the whole problem, as (..., groups, width)."""
        return np.ascontiguousarray(values[..., 0, self.rows])


class _Reordered(Model):
    """A model with its parameters in another order."""

    def __init__(self, model: Model, order: Ints) -> None:
        self._model, self._order, self._back = model, order, order.argsort()
        self.names, self.text = tuple(model.names[j] for j in order), model.text
        self.precision, self.pointwise = model.precision, model.pointwise

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        own = tuple(self._order[list(by)].tolist())
        self._model.linearize(params[:, self._back], inputs, own, out)

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        back = self._back
        return self._model.curvature(params[:, back], inputs, multipliers, basis[:, back], noise)

    def holding(self, fixed: Mapping[str, float]) -> Model:
        return self._model.holding(fixed) if fixed else self._model

    def given(self, values: Floats, free: Ints) -> Model:
        return self.holding({self.names[j]: values[j] for j in self.every if j not in free})


class Grouping(NamedTuple):
    """The input whose labels make the groups, and their number."""

    column: int
    size: int


def leading_labels(model: Model) -> Grouping | None:
    """Of the labels that have free parameters, if any do, those with the most."""
    totals: Counter[Grouping] = Counter()
    for slot in model.slots if isinstance(model, GroupedModel) else ():
        if slot.column is not None:
            free = np.count_nonzero(slot.positions < len(model.names))
            totals[Grouping(slot.column, len(slot.positions))] += int(free)
    return max(+totals, key=totals.__getitem__, default=None)


def split(problems: Problems) -> list[GroupBatch]:
    """The groups of one problem. Those with no rows are left out."""
    model = problems.model
    grouping = leading_labels(model)
    assert grouping and isinstance(model, GroupedModel)
    column, count = grouping
    positions = np.array([s.positions for s in model.slots if s.column == column]).T
    is_free = positions < len(model.names)
    shared = np.setdiff1d(np.arange(len(model.names)), positions, assume_unique=True)
    rows = np.flatnonzero(problems.present[0])
    codes = np.rint(problems.inputs.columns[column, 0, rows]).astype(np.int64)
    sizes = np.bincount(codes, minlength=count)
    if (np.diff(codes) < 0).any():  # NumPy sorts short integers fastest.
        rows = rows[codes.astype(np.min_scalar_type(count)).argsort(kind="stable")]
    firsts = sizes.cumsum() - sizes
    ends = (
        np.where(is_free, e.take(positions, mode="clip"), 0)
        for e in (problems.lower, problems.upper)
    )
    # Padding all groups to the largest could take thousands of times the memory of the data.
    kinds = np.column_stack([np.ceil(np.log2(np.maximum(sizes, 0.5))), is_free, *ends])
    order = np.lexsort(kinds.T)
    batches = []
    for groups in np.split(
        order, np.flatnonzero((kinds[order[1:]] != kinds[order[:-1]]).any(-1)) + 1
    ):
        if width := sizes[groups].max():
            taken = rows.take(firsts[groups, None] + np.arange(width), mode="clip")
            taken = np.where(np.arange(width) < sizes[groups, None], taken, -1)
            own = positions[groups][:, is_free[groups[0]]]
            some = _group_problems(problems, model, taken, own[0], shared)
            batches.append(GroupBatch(some, groups, taken, own, shared))
    return batches


def _group_problems(
    problems: Problems, model: GroupedModel, rows: Ints, own: Ints, shared: Ints
) -> Problems:
    """Some groups as a batch, where `own` are the first group's parameters."""
    chosen = np.concatenate([own, shared])
    first = model.given(np.zeros(len(model.names)), chosen)
    slots, names = list(first.slots), list(first.names)
    for j, slot in enumerate(slots):
        if (place := slot.positions.min()) < len(own):
            slots[j], names[place] = Slot(np.array([place])), first.base.names[j]
    columns = problems.inputs.columns[:, 0].take(rows, axis=1)
    columns[:, rows < 0] = np.nan
    inputs = replace(problems.inputs, columns=columns)
    function: Model
    if any(slot.column is not None for slot in slots):
        function = GroupedModel(
            first.base, first.arity, tuple(slots), tuple(names), first.constants, first.text
        )
    else:
        function = _Reordered(first.base, np.argsort([slot.positions[0] for slot in slots]))
        columns = inputs.columns[: model.arity]
        inputs = inputs.first(
            model.arity, columns[:, :1] if (columns == columns[:, :1]).all() else columns
        )
    weights = problems.root_weights
    roots = np.where(rows >= 0, weights[0].take(rows) if weights.size else 1.0, 0.0)
    roots = UNWEIGHTED if (roots == 1).all() else roots
    y = problems.y[0].take(rows)
    return Problems(function, inputs, y, roots, problems.lower[chosen], problems.upper[chosen])


def descend_together(batches: list[GroupBatch], every: Floats) -> Solution:
    """The nearest minimum of the whole problem, from parameters at which each group is fitted.

    The shared parameters end within a thousandth of an error, and the groups' own near their best.
    """
    shared, first = batches[0].shared, batches[0].problems
    if not len(shared):
        misses = (batch.problems.residuals(batch.params(every)) for batch in batches)
        return Solution(
            every[None], np.full(1, sum(np.sum(m**2) for m in misses)), np.full(1, Status.OK)
        )
    profiled = _Profiled(batches, every)
    y = np.zeros((1, 1 + len(shared) * sum(len(batch.own) for batch in batches)))
    lower, upper = first.lower[-len(shared) :], first.upper[-len(shared) :]
    outer = Problems(profiled, Inputs((), y[None]), y, UNWEIGHTED, lower, upper)
    # The solver takes these rows for the data's, and so misjudges the variance by this factor.
    share = max(y.size - len(shared), 1) / sum(batch.problems.count.sum() for batch in batches)
    descent = Descent(_OUTER_TOLERANCE * np.sqrt(share), _OUTER_STEPS, untried_gain=share)
    found = minimize(outer, every[None, shared], descent)
    return replace(found, params=profiled.predicted(found.params[0])[None])


def refit(batch: GroupBatch, every: Floats, tolerance: float) -> None:
    """Move the groups' own parameters, in `every`, to their nearest minima."""
    solution = nearest(batch.alone(every), every[batch.own], tolerance, max_steps=_INNER_STEPS)
    every[batch.own] = solution.params


class _Profiled(Model):
    """The shared parameters' problem: the last rows of each group's triangular factor.

    Its data are zeros. One more row holds the residuals that no parameter can change.
    """

    pointwise = False

    def __init__(self, batches: list[GroupBatch], every: Floats) -> None:
        self._batches, self._shared = batches, batches[0].shared
        model = batches[0].problems.model
        self.names, self.text = model.names[batches[0].own.shape[1] :], model.text
        self.precision = max(model.precision, 1e-10)
        # The best point so far, the step left to each group there, and how that follows the shared.
        self._best, self._lowest = every, np.inf
        self._left, self._follow = np.zeros(len(every)), np.zeros((len(every), len(self._shared)))

    def predicted(self, shared: Floats) -> Floats:
        steps = self._left + self._follow @ (shared - self._best[self._shared])
        every = self._best.copy()
        every[self._shared] = shared
        for batch in self._batches:
            count, own, step = batch.own.shape[1], self._best[batch.own], steps[batch.own]
            # A long step is more likely along a valley that the group's data leave flat.
            short = (np.abs(step) < np.abs(own) / 2).all(-1, keepdims=True)
            ends = batch.problems.lower[:count], batch.problems.upper[:count]
            every[batch.own] = np.clip(np.where(short, own + step, own), *ends)
        return every

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        every, factors, rest = self.predicted(params[0]), [], 0.0
        left, follow = np.zeros(len(every)), np.zeros(self._follow.shape)
        for batch in self._batches:
            count, local = batch.own.shape[1], _near_minima(batch, every)
            pulls = local.factor[:, :-1, -1]
            left[batch.own] = np.vecdot(local.basis[:, :count, :count], pulls[:, None, :count])
            follow[batch.own] = following(local, count)
            factors.append(reduced(batch, local))
            rest += np.maximum(local.rss - np.vecdot(pulls, pulls), 0.0).sum()
        rows = np.concatenate(factors).reshape(-1, len(self.names) + 1)
        out[:-1, 0, :-1], out[:-1, 0, -1] = rows.T[list(by)], 0.0
        out[-1, 0] = -np.append(rows[:, -1], np.sqrt(rest))
        if (rss := float(out[-1, 0] @ out[-1, 0])) <= self._lowest:
            self._best, self._lowest, self._left, self._follow = every, rss, left, follow

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        raise NotImplementedError("the shared parameters' errors come from the groups' scores")

    def holding(self, fixed: Mapping[str, float]) -> Model:
        raise NotImplementedError("parameters are fixed before the groups are split")


def reduced(batch: GroupBatch, local: Linearization) -> Floats:
    """Each group's factor (groups, shared, shared + 1) once its own parameters are taken out."""
    count = batch.own.shape[1]
    rows, whole = local.factor[:, count:-1, count:].copy(), local.factor[:, :, count:-1]
    # Of a column that the group's own can mimic, only rounding is left.
    least = _MIMICKED * batch.problems.model.precision * np.abs(whole).max(1, keepdims=True)
    rows[..., :-1] *= np.abs(rows[..., :-1]) > least
    return rows


def following(local: Linearization, count: int) -> Floats:
    """How each group's `count` own parameters follow the shared ones: (groups, count, shared)."""
    return -local.basis[:, :count, :count] @ local.factor[:, :count, count:-1]


def _near_minima(batch: GroupBatch, every: Floats) -> Linearization:
    """The groups' factors, once those that were far from their own minima have been refitted."""
    count, local = batch.own.shape[1], batch.linearized(every)
    pulls = local.factor[:, :count, -1]
    if len(far := np.flatnonzero(~(np.vecdot(pulls, pulls) * local.count <= _NEAR * local.rss))):
        refit(some := batch.take(far), every, _INNER_TOLERANCE)
        again = some.linearized(every)
        local.factor[far], local.basis[far], local.rss[far] = again.factor, again.basis, again.rss
    return local
