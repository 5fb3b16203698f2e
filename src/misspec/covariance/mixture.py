"""Errors under a noise whose law is uncertain: one sandwich for each law, mixed by its odds."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import ByContrast, Fitted, Recipe, sandwich


@dataclass(frozen=True)
class WeighedLaws:
    """For each problem and law (m, k): its posterior probability, and the noise's variance."""

    odds: Floats
    variance: Floats
    dof: Ints

    @classmethod
    def of(cls, grams: Floats, log_dets: Floats, dof: Ints, prior: Floats) -> "WeighedLaws":
        """By restricted likelihood, from the products (m, k, p + 1, p + 1) of the whitened
        Jacobian and residuals, and each law's log determinant."""
        size, grams = grams.shape[-1], np.nan_to_num(grams, posinf=0, neginf=0)
        # A column that is empty or repeated takes no part in the regression.
        diagonal = np.einsum("...ii->...i", grams)
        diagonal += 1e-10 * diagonal + np.where(np.arange(size) < size - 1, 1e-12, 1e-300)
        pivots = np.einsum("...ii->...i", np.linalg.cholesky(grams)) ** 2
        dof, rss = np.maximum(dof, 1), pivots[..., -1]
        deviance = log_dets + np.log(pivots[..., :-1]).sum(-1) + dof[:, None] * np.log(rss)
        deviance -= 2 * np.log(prior)
        odds = np.exp((deviance.min(-1, keepdims=True) - deviance) / 2)
        return cls(odds / odds.sum(-1, keepdims=True), rss / dof[:, None], dof)

    def take(self, which: Ints) -> "WeighedLaws":
        return WeighedLaws(self.odds[which], self.variance[which], self.dof[which])


class NoiseMixture(ByContrast):
    """The posterior mean of the sandwiches, with a t distribution as wide as their mixture."""

    def __init__(self, fitted: Fitted, laws: WeighedLaws, meats: Floats, recipe: Recipe) -> None:
        self._matrices, self._odds = sandwich(fitted.bread[:, None], meats), laws.odds
        super().__init__(np.einsum("mk,mkij->mij", laws.odds, self._matrices), laws.dof, recipe)

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        from scipy.special import digamma

        mean, logs, squares = np.zeros((3, *contrasts.shape[:2]))
        for odds, matrix in zip(
            self._odds.T[..., None], self._matrices.swapaxes(0, 1), strict=True
        ):
            variance = np.maximum(np.vecdot(contrasts @ matrix, contrasts), 1e-300)
            mean += odds * variance
            logs += odds * np.log(variance)
            squares += odds * np.log(variance) ** 2
        # Student's t is the mixture whose log variance has a mean and a spread like these.
        own = self._dof[:, None]
        dof = 1 + 1 / (np.maximum(squares - logs**2, 0) / 2 + 1 / np.maximum(own - 1, 1e-9))
        bias = digamma(dof / 2) - np.log(dof / 2) - digamma(own / 2) + np.log(own / 2)
        return dof, np.sqrt(np.exp(logs + bias) / mean)
