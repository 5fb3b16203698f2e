"""Choosing a network's hidden size by growing it."""

from collections.abc import Callable

import numpy as np

from misspec.fitting.fit_result import Fit
from misspec.solve.status import Status
from misspec.weights.automatic import LEVEL

MOST_UNITS = 20
_PATIENCE = 2  # A bump takes two units, so one that does not help is no reason to stop.


def grow_network(fit_with: Callable[[int], Fit]) -> Fit:
    """The smallest network that the next sizes do not improve on."""
    chosen, size = fit_with(1), 1
    unit = len(chosen.names) - 1
    for hidden in range(2, MOST_UNITS + 1):
        if hidden > size + _PATIENCE or 2 * (1 + hidden * unit) > chosen.n_points:
            break
        larger = fit_with(hidden)
        if larger.status == Status.OK.label and _pvalue(chosen, larger) < LEVEL / 2:
            chosen, size = larger, hidden
    return chosen


def _pvalue(small: Fit, large: Fit) -> float:
    """An F test of the fall in the sum of squares, against the noise where the curves differ."""
    from scipy.special import fdtrc

    local, added = large.blocks[0].local, len(large.names) - len(small.names)
    with np.errstate(all="ignore"):
        before = small.blocks[0].local.plain_residuals * local.roots
        change = (before - local.residuals) ** 2
        nearby = np.sum(change * local.residuals**2 / local.slack) / change.sum()
        variance = max(nearby, local.rss[0] / local.dof[0])
        fall = np.sum(before**2) - local.rss[0]
        return float(fdtrc(added, local.dof[0], max(fall, 0.0) / added / variance))
