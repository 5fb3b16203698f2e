"""One problem with groups, as a batch of small problems inside one of the shared parameters.

For given shared parameters each group is fitted alone. What is left of the derivatives by the
shared ones, once each group's own have had their say, makes a small problem for the same solver.
So time and memory are linear in the groups. Labels of a second kind count as shared.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.inputs import Inputs
from misspec.solve.groups.group_batches import GroupBatch
from misspec.solve.levenberg import Descent, minimize
from misspec.solve.linearization import Linearization
from misspec.solve.nearest import nearest
from misspec.solve.problems import UNWEIGHTED, Problems, Solution
from misspec.solve.status import Status

# While the shared parameters move, groups need not be exact: the linearisation does the rest.
_NEAR = 0.1  # What a group may have left to gain, in variances.
_INNER_TOLERANCE, _INNER_STEPS = 1e-2, 100
_OUTER_TOLERANCE, _OUTER_STEPS = 1e-3, 200
_MIMICKED = 10  # Times the precision of the derivatives.


def descend_together(batches: list[GroupBatch], every: Floats) -> Solution:
    """The nearest minimum of the whole problem, from parameters at which each group is fitted.

    The shared parameters end within a thousandth of an error, and the groups' own near their best.
    """
    shared, first = batches[0].shared, batches[0].problems
    if not len(shared):
        misses = (batch.residuals(every) for batch in batches)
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


def shifted(batches: list[GroupBatch], every: Floats, steps: Floats) -> Floats:
    """`every` plus the steps, but for a group's long one, which is likely along a flat valley."""
    moved = every + steps
    for batch in batches:
        count, own, step = batch.own.shape[1], every[batch.own], steps[batch.own]
        short = (np.abs(step) < np.abs(own) / 2).all(-1, keepdims=True)
        ends = batch.problems.lower[:count], batch.problems.upper[:count]
        moved[batch.own] = np.clip(np.where(short, own + step, own), *ends)
    return moved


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
        every = shifted(self._batches, self._best, steps)
        every[self._shared] = shared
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

    def far_off() -> Ints:
        pulls = local.factor[:, :count, -1]
        return np.flatnonzero(~(np.vecdot(pulls, pulls) * local.count <= _NEAR * local.rss))

    if 2 * len(far := far_off()) > len(batch.own):  # Picking them out would cost more.
        refit(batch, every, _INNER_TOLERANCE)
        local = batch.linearized(every)
    elif len(far):
        refit(some := batch.take(far), every, _INNER_TOLERANCE)
        again = some.linearized(every)
        local.factor[far], local.basis[far], local.rss[far] = again.factor, again.basis, again.rss
    # What a refit could not gain is only the slopes' promise.
    local.factor[far_off(), :count, -1] = 0.0
    return local
