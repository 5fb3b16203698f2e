"""Whether rows with the same label share an error."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.ordering import lexical_order
from misspec.solve.linearization import FULL_LEVERAGE, Linearization, gram
from misspec.weights.weighting import group_totals


@dataclass(frozen=True)
class VarianceSplit:
    """The residuals' mean squares between and within sets of rows, with their freedom."""

    between: Floats
    between_dof: Floats
    within: Floats
    within_dof: Floats

    @classmethod
    def of(cls, local: Linearization, explained: Floats, dof: Floats) -> "VarianceSplit":
        rest = local.dof - dof
        return cls(explained / dof, dof, np.maximum(local.rss - explained, 0) / rest, rest)

    @property
    def pvalue(self) -> Floats:
        from scipy.special import fdtrc

        pvalue = fdtrc(self.between_dof, self.within_dof, self.between / self.within)
        return np.where((self.between_dof > 0) & (self.within_dof > 0), pvalue, np.nan)


def distinct_rows(columns: Floats) -> Ints:
    """A number (m, n), below n, that only rows with the same columns (k, m, n) have in common."""
    order = lexical_order(columns)
    moved = np.diff(np.take_along_axis(columns, order[None], -1), prepend=np.nan).any(0)
    labels = np.empty(order.shape, np.int64)
    np.put_along_axis(labels, order, moved.cumsum(-1) - 1, -1)
    return labels


def pooled(values: Floats, local: Linearization, labels: Ints) -> Floats:
    """For each row, the weighted value that a single row would have in place of its whole set."""
    weight = group_totals(local.roots**2, labels)
    return group_totals(values * local.roots, labels) / np.sqrt(np.where(weight > 0, weight, 1.0))


def unshifted(local: Linearization, labels: Ints) -> Floats:
    """The weighted residuals less the mean of their set."""
    totals, weight = (group_totals(v * local.roots, labels) for v in (local.residuals, local.roots))
    return local.residuals - local.roots * totals / np.where(weight > 0, weight, 1.0)


def split_by_shifts(local: Linearization, labels: Ints) -> VarianceSplit:
    """The analysis of variance for adding a shift to each set. For replicates it is lack of fit."""
    present = np.sign(local.roots)
    shares = present / np.maximum(group_totals(present, labels), 1)
    q = np.array([pooled(column, local, labels) for column in local.q])
    means = pooled(local.residuals, local, labels)
    # Once the sets are shifted, the parameters can move again in the directions that are left.
    left = np.eye(len(q)) * local.determined[:, None] - gram(q, shares)
    sizes, axes = np.linalg.eigh(np.nan_to_num(left))
    pulls = (np.vecdot(q, shares * means).T[:, None] @ axes)[:, 0]
    free = sizes > FULL_LEVERAGE
    explained = np.vecdot(shares, means**2) + np.sum(pulls**2 / sizes, -1, where=free)
    return VarianceSplit.of(local, explained, np.rint(shares.sum(-1)) + free.sum(-1) - local.rank)
