"""Groups whose parameters have run off to where the data no longer hold them."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.models.grouping import GroupedModel
from misspec.solve.linearization import Linearization, linearize
from misspec.solve.problems import BLOCK_POINTS, Problems

# A step of one standard error should move the fit by one deviation. A runaway's misses that by this
# much on both sides: on one nothing happens, and on the other far too much.
_MISS = 0.9


def without_runaways(problems: Problems, params: Floats, held: Bools) -> Linearization:
    """As `linearize`, holding the shape of any such group: it would spoil every other's errors."""
    model, local = problems.model, linearize(problems, params, held)
    if not isinstance(model, GroupedModel):
        return local
    # For each parameter that shapes one group, a number for that group; else -1.
    groups = np.full(len(model.names) + len(model.constants), -1)
    for slot in model.slots:
        if slot.column is not None:
            groups[slot.positions] = slot.column + len(problems.inputs.names) * np.arange(
                len(slot.positions)
            )
    groups[list(model.linear)] = -1
    groups = groups[: len(model.names)]
    noise = np.sqrt((local.rss + problems.rounding) / np.maximum(local.dof, 1))[:, None]
    left = np.flatnonzero(groups >= 0)
    while len(left):
        some = left[: max(BLOCK_POINTS // (2 * problems.y.size), 1)]
        lost = ~held[:, some] & _misses(problems, params, local, noise, some)
        first = int(lost.any(0).argmax()) if lost.any() else len(some) - 1
        if lost.any():
            held = held | (lost[:, [first]] & (groups == groups[some[first]]))
            local = linearize(problems, params, held)
        left = left[first + 1 :]
    return local


def _misses(
    problems: Problems, params: Floats, local: Linearization, noise: Floats, which: Ints
) -> Bools:
    """Whether a step of one error along each of these directions (m, k) misses on both sides."""
    steps = np.array([noise, -noise])[:, None]
    moved = params + steps * np.moveaxis(local.basis[..., which], -1, 0)
    moved = np.clip(moved, problems.lower, problems.upper).reshape(-1, params.shape[1])
    found = problems.take(np.tile(np.arange(len(params)), 2 * len(which))).residuals(moved)
    miss = local.residuals - found.reshape(2, -1, *problems.y.shape) - steps * local.q[which]
    return ~(_MISS * noise >= np.fmin(*np.sqrt(np.vecdot(miss, miss))).T)
