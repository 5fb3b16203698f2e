"""Errors for rows that come in clusters, corrected for leverage so that a few clusters will do."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import ByContrast, Estimator, Fitted, Recipe, sandwich
from misspec.solve.linearization import FULL_LEVERAGE, Linearization, gram
from misspec.weights.weighting import Equal, Weighting

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Clusters:
    """The present rows of each problem by label (m, n), with the fit's leverage in each cluster."""

    def __init__(self, local: Linearization, labels: Ints) -> None:
        self._local, self._shape = local, (len(labels), int(labels.max()) + 1)
        self._rows = np.flatnonzero(local.roots > 0)
        self._cells = (labels + self._shape[1] * np.arange(len(labels))[:, None]).ravel()[
            self._rows
        ]
        self._sizes = np.bincount(self._cells, minlength=np.prod(self._shape))
        self.count = np.count_nonzero(self._sizes.reshape(self._shape), -1)

        # Each cluster's block of the hat matrix, through the singular values of its rows of q.
        q = np.nan_to_num(local.q.reshape(len(local.q), -1).T)
        residuals, adjusted = local.residuals.ravel(), np.zeros(q.shape)
        explained, ranks = np.zeros((2, len(self._sizes)))
        members, ends = self._rows[self._cells.argsort(kind="stable")], self._sizes.cumsum()
        for size in np.unique(self._sizes[self._sizes > 0]):
            alike = np.flatnonzero(self._sizes == size)
            rows = members[ends[alike, None] - size + np.arange(size)]
            left, values, right = np.linalg.svd(q[rows], full_matrices=False)
            slack = np.where(values**2 < 1 - FULL_LEVERAGE, 1 - values**2, np.inf)
            adjusted[rows] = left * (values / np.sqrt(slack))[:, None] @ right
            spanned = values**2 > FULL_LEVERAGE * values[:, :1] ** 2
            explained[alike] = np.sum((residuals[rows][:, None] @ left)[:, 0] ** 2 * spanned, -1)
            ranks[alike] = spanned.sum(-1)
        self.adjusted_q = adjusted.T.reshape(local.q.shape)
        # What fitting each cluster apart would take from the sum of squares, and its parameters.
        self.explained_apart, self.rank_apart = (
            each.reshape(self._shape).sum(-1) for each in (explained, ranks)
        )

    def totals(self, values: Floats) -> Floats:
        """(..., m, n) summed to (..., m, clusters)."""
        flat = values.reshape(-1, self._summing.shape[1])
        return (self._summing @ flat.T).T.reshape(*values.shape[:-2], *self._shape)

    @cached_property
    def _summing(self) -> "csr_array":
        from scipy.sparse import csr_array

        shape = (len(self._sizes), self._local.leverage.size)
        return csr_array((np.ones(len(self._rows)), (self._cells, self._rows)), shape)


class ClusterSandwich(ByContrast):
    """Bell and McCaffrey's estimator (CR2), with their degrees of freedom."""

    def __init__(self, fitted: Fitted, clusters: Clusters, recipe: Recipe) -> None:
        scores = clusters.totals(clusters.adjusted_q * fitted.local.residuals)
        matrix = sandwich(fitted.bread, gram(scores, np.ones(scores.shape[1:])))
        matrix[clusters.count < 2] = np.nan
        super().__init__(matrix, np.maximum(clusters.count - 1, 1), recipe)
        self._fitted, self._clusters = fitted, clusters

    def reference(self, contrasts: Floats) -> tuple[Floats, float]:
        clusters, q = self._clusters, self._fitted.local.q
        dof = np.empty(contrasts.shape[:2])
        for k, contrast in enumerate((contrasts @ self._fitted.bread).swapaxes(0, 1)):
            influence = np.einsum("mp,pmn->mn", contrast, clusters.adjusted_q)
            own, fitted_away = clusters.totals(influence**2), clusters.totals(influence * q)
            lost = (fitted_away**2).sum(0)
            across = (gram(fitted_away, np.ones(own.shape)) ** 2).sum((1, 2))
            dof[:, k] = (own - lost).sum(-1) ** 2 / (np.vecdot(own, own - 2 * lost) + across)
        return np.clip(np.nan_to_num(dof), 1.0, self._dof[:, None]), 1.0


class Cluster(Estimator):
    """Rows in the same group may be correlated in any way. Takes the clusters from `groups`."""

    uses_groups = allows_correlation = True
    recipe = Recipe(
        "cluster",
        "from the residuals, robust to correlation within groups",
        "The errors cannot be estimated: there is one cluster, or no clear minimum.",
    )

    def automatic_weights(self, *, has_sigma: bool) -> Weighting:
        return super().automatic_weights(has_sigma=True) if has_sigma else Equal()

    def estimate(self, fitted: Fitted) -> ClusterSandwich:
        groups = fitted.sample.required_groups("the cluster covariance")
        return ClusterSandwich(fitted, Clusters(fitted.local, groups), self.recipe)
