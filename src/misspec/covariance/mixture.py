"""Errors under a noise whose law is uncertain: one sandwich for each law, mixed by its odds."""

import math
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import ByContrast, Fitted, Recipe, sandwich
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.solve.problems import blocks


@dataclass(frozen=True)
class WeighedLaws:
    """For each problem and law (m, k): its posterior probability, and the noise's variance."""

    odds: Floats
    variance: Floats
    dof: Ints

    @classmethod
    def of(cls, grams: Floats, log_dets: Floats, dof: Ints, prior: Floats) -> "WeighedLaws":
        """By restricted likelihood, from the products (m, k, p + 1, p + 1) of the whitened
        Jacobian and residuals (their lower triangles), and each law's log determinant."""
        pivots = np.empty((len(grams), grams.shape[2], grams.shape[1]))
        _eliminate(for_kernel(np.moveaxis(grams, 1, -1)), np.empty(grams.shape[:0:-1]), pivots)
        dof, rss = np.maximum(dof, 1), pivots[:, -1]
        deviance = log_dets + np.log(pivots[:, :-1]).sum(1) + dof[:, None] * np.log(rss)
        deviance -= 2 * np.log(prior)
        odds = np.exp((deviance.min(-1, keepdims=True) - deviance) / 2)
        return cls(odds / odds.sum(-1, keepdims=True), rss / dof[:, None], dof)

    def take(self, which: Ints) -> "WeighedLaws":
        return WeighedLaws(self.odds[which], self.variance[which], self.dof[which])


@routine
def _eliminate(grams: Floats, left: Floats, pivots: Floats) -> None:
    """Gaussian elimination of lower triangles (m, p + 1, p + 1, k), for all laws abreast."""
    size, laws = pivots.shape[1:]
    for problem in range(len(grams)):
        for j in range(size):
            for k in range(j + 1):
                own, given = left[j, k], grams[problem, j, k]
                for law in range(laws):
                    own[law] = given[law] if math.isfinite(given[law]) else 0.0
            # A column that is empty or repeated takes no part in the regression.
            pivot, diagonal, least = pivots[problem, j], left[j, j], 1e-12 * (j < size - 1) + 1e-300
            for law in range(laws):
                pivot[law] = 1e-10 * diagonal[law] + least
            for k in range(j + 1):
                for earlier in range(k):
                    own, mine, theirs = left[j, k], left[j, earlier], left[k, earlier]
                    scale = pivots[problem, earlier]
                    for law in range(laws):
                        own[law] -= mine[law] * (theirs[law] / scale[law])
            for law in range(laws):
                pivot[law] = max(diagonal[law], pivot[law])


class NoiseMixture(ByContrast):
    """The sandwiches averaged by their odds, with a t distribution as wide as their mixture."""

    def __init__(self, fitted: Fitted, laws: WeighedLaws, meats: Floats, recipe: Recipe) -> None:
        # The mean of the errors: that of the variances would follow a few unlikely, vast ones.
        sizes = np.sqrt(np.einsum("mkii->mk", meats) + 1e-300)
        shares = laws.odds / sizes * np.vecdot(laws.odds, sizes)[:, None]
        meat = np.einsum("mk,mkij->mij", shares, meats)
        super().__init__(sandwich(fitted.bread, meat), laws.dof, recipe)
        self._bread, self._meats, self._odds = fitted.bread, meats, laws.odds

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        from scipy.special import digamma

        logs, squares = np.empty((2, *contrasts.shape[:2]))
        odds = self._odds[:, None]
        for part in blocks(contrasts.shape[1], self._meats[..., 0].size):
            pulls = (contrasts[:, part] @ self._bread)[:, None]
            variances = np.maximum(np.vecdot(pulls @ self._meats, pulls), 1e-300)
            moments = odds @ np.array([np.log(variances), np.log(variances) ** 2])
            logs[:, part], squares[:, part] = moments[:, :, 0]
        # Student's t is the mixture whose log variance has a mean and a spread like these.
        own = self._dof[:, None]
        dof = 1 + 1 / (np.maximum(squares - logs**2, 0) / 2 + 1 / np.maximum(own - 1, 1e-9))
        bias = digamma(dof / 2) - np.log(dof / 2) - digamma(own / 2) + np.log(own / 2)
        return dof, np.sqrt(np.exp(logs + bias) / np.vecdot(contrasts @ self.matrix, contrasts))
