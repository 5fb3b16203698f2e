"""Weights for groups of rows whose variances are unknown."""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linearization import Linearization, linearize
from misspec.weights.weighting import (
    Equal,
    FitSample,
    Weighted,
    Weighting,
    WeightRule,
    group_totals,
)

_UPDATES = 4
_PRIOR_ROWS = 2  # Each group's variance is shrunk as if this many typical rows had joined it.


class Grouped(Weighting):
    rule = WeightRule("grouped", "one for each group, from its residuals")

    def uses_groups(self, *, has_sigma: bool) -> bool:
        return True

    def fit(self, sample: FitSample) -> Weighted:
        groups = sample.required_groups("grouped weighting")
        sizes = group_totals(sample.problems.roots, groups) + _PRIOR_ROWS
        weighted = Equal().fit(sample)
        for _ in range(_UPDATES):
            local = linearize(weighted.problems, weighted.solution.params)
            squares = local.plain_residuals**2 / local.slack
            totals = _shrunk_totals(group_totals(squares, groups), sizes - _PRIOR_ROWS, local)
            left_out = (sizes - 1) / (totals - squares) * totals / sizes
            weighted = weighted.refitted(sizes / totals, self.rule, left_out=left_out)
        return weighted


def grouped_with_shifts(sample: FitSample) -> Weighted:
    """`Grouped`, unless groups lie off the curve as wholes: the nearest would take all the weight.

    Then a group's own variance is the scatter between its neighbouring rows, and all get the same
    allowance for the rest.
    """
    weighted, problems = Grouped().fit(sample), sample.problems
    groups, present = sample.required_groups("grouped weighting"), problems.present
    local = linearize(weighted.problems, weighted.solution.params)
    order = np.lexsort(np.broadcast_arrays(*problems.inputs.columns, groups, ~present))
    before = np.empty(order.shape, np.int64)
    np.put_along_axis(before, order, np.roll(order, 1, -1), -1)
    paired = present & np.take_along_axis(present, before, -1)
    paired &= groups == np.take_along_axis(groups, before, -1)
    # Any likeness of neighbours will do as a sign, since the precaution costs next to nothing.
    alike = np.vecdot(paired * local.residuals, np.take_along_axis(local.residuals, before, -1))
    if not len(which := np.flatnonzero(alike > 0)):
        return weighted
    residuals, pairs = local.plain_residuals, group_totals(np.where(paired, 1.0, 0.0), groups)
    steps = paired * (residuals - np.take_along_axis(residuals, before, -1))
    own = _shrunk_totals(group_totals(steps**2 / 2, groups), pairs, local) / (pairs + _PRIOR_ROWS)
    rest = np.vecdot(present / own, residuals**2 - own) / np.sum(present / own, -1)
    weights = 1 / (own + np.maximum(rest, 0)[:, None])
    weighted.put(which, weighted.take(which).refitted(weights[which], Grouped.rule))
    return weighted


def _shrunk_totals(totals: Floats, dof: Floats, local: Linearization) -> Floats:
    """Each group's sum of squares, with that of _PRIOR_ROWS typical rows added."""
    usable = (local.roots > 0) & (totals > 0)  # A group that is fitted exactly tells nothing.
    logs = np.log(np.where(usable, totals / dof, 1.0))
    return totals + _PRIOR_ROWS * np.exp(logs.sum(-1) / np.maximum(usable.sum(-1), 1))[:, None]
