"""Weights for groups of rows whose variances are unknown."""

import numpy as np

from misspec.solve.linearization import linearize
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
        present, count = sample.problems.present, sample.problems.count
        sizes = group_totals(sample.problems.roots, groups) + _PRIOR_ROWS
        weighted = Equal().fit(sample)
        for _ in range(_UPDATES):
            local = linearize(weighted.problems, weighted.solution.params)
            squares = local.plain_residuals**2 / local.slack
            totals = group_totals(squares, groups)
            usable = present & (totals > 0)  # A group that is fitted exactly tells nothing.
            logs = np.log(np.where(usable, totals / (sizes - _PRIOR_ROWS), 1.0))
            totals += _PRIOR_ROWS * np.exp(logs.sum(-1) / count)[:, None]
            left_out = (sizes - 1) / (totals - squares) * totals / sizes
            weighted = weighted.refitted(sizes / totals, self.rule, left_out=left_out)
        return weighted
