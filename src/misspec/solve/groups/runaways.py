"""Groups whose parameters have run off to where the data no longer hold them."""

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.models.grouping import GroupedModel
from misspec.solve.linearization import Linearization, linearize
from misspec.solve.problems import Problems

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
    for j in np.flatnonzero(groups >= 0):
        misses = []
        for step in (noise, -noise):
            moved = np.clip(params + step * local.basis[..., j], problems.lower, problems.upper)
            miss = local.residuals - problems.residuals(moved) - step * local.q[j]
            misses.append(np.linalg.norm(miss, axis=-1))
        if (lost := ~held[:, j] & ~(np.fmin(*misses) <= _MISS * noise[:, 0])).any():
            held = held | (lost[:, None] & (groups == groups[j]))
            local = linearize(problems, params, held)
    return local
