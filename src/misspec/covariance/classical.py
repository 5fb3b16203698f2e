"""Estimators that take the noise as even, or as reported."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from misspec.covariance.estimator import Covariance, Estimator, Fitted, Recipe, inverse, sandwich
from misspec.solve.linearization import gram, linearize
from misspec.weights.automatic import Automatic
from misspec.weights.published import LongAdaptive, excess_variances
from misspec.weights.weighting import Weighting


class InverseSquaredJacobian(Estimator):
    """s^2 (J'WJ)^-1: equation 3 of Rivals and Personnaz, and what `curve_fit` returns."""

    full_hessian = False
    recipe = Recipe(
        "isj", "from the residuals (classical, ISJ), valid only for a right model with even noise"
    )

    def estimate(self, fitted: Fitted) -> Covariance:
        local = fitted.local
        variance = np.where(local.dof > 0, local.rss / local.dof, np.inf)
        if (trust := fitted.weighted.trust) is not None:
            # Huber's formula: a loss lowers the residuals that count, and flattens the minimum.
            variance *= np.vecdot(trust, local.residuals**2) / local.rss
            variance *= np.linalg.trace(fitted.bread @ fitted.bread) / len(local.q)
            variance *= local.count / np.sum(trust, -1, where=local.roots > 0)
        matrix = np.nan_to_num(variance, posinf=0.0)[:, None, None] * np.eye(len(local.q))
        return Covariance(
            matrix, np.maximum(local.dof, 1), self.recipe, from_residuals=local.dof == 0
        )


class KnownSigma(Estimator):
    """The spread that noise of the stated sigma alone causes, the inputs being held."""

    recipe = Recipe("known-sigma", "from sigma alone, valid only if sigma is right")

    def automatic_weights(self, *, has_sigma: bool) -> Weighting:
        # These errors are valid only for weights that do not follow from the residuals.
        return Automatic(adapt=False)

    def estimate(self, fitted: Fitted) -> Covariance:
        sigma = fitted.sample.required_sigma("the known-sigma covariance")
        meat = gram(fitted.local.q, (sigma * fitted.local.roots) ** 2)
        return Covariance(sandwich(fitted.bread, meat), np.inf, self.recipe)


@dataclass(frozen=True)
class LongCovariance(Estimator):
    """Long's nu1 (the plug-in of A-hat and B) or nu2 (his sandwich), divided by n."""

    form: Literal["nu1", "nu2"]

    full_hessian = False

    @property
    def recipe(self) -> Recipe:
        source = {
            "nu1": "sigma and the residuals (Long's plug-in nu1)",
            "nu2": "the residuals (Long's sandwich nu2)",
        }
        return Recipe(self.form, f"from {source[self.form]}, often too small")

    def estimate(self, fitted: Fitted) -> Covariance:
        local = fitted.local
        weights, present = local.roots**2, local.roots > 0
        unweight = 1 / np.where(present, weights, 1.0)
        b_over_n = inverse(gram(local.q, unweight))
        mean_weight = weights.sum(-1) / local.count
        if self.form == "nu2":
            meat = gram(local.q, local.residuals**2)
        else:
            sigma = fitted.sample.required_sigma("the plug-in covariance")
            # Whatever the weights, Long takes A-hat from the fit that gave his last Delta-hat.
            nearby = replace(fitted.sample, start=fitted.weighted.solution.params)
            params = LongAdaptive(updates=1).fit(nearby).solution.params
            excess = excess_variances(linearize(nearby.problems, params).residuals, sigma, present)
            misfit = np.vecdot(weights, weights)[:, None] * excess
            noise = np.vecdot(weights**2, sigma**2) / local.count
            meat = gram(local.q, (misfit + noise[:, None]) * unweight)
        matrix = sandwich(b_over_n, meat) / mean_weight[:, None, None] ** 2
        return Covariance(matrix, np.inf, self.recipe, from_residuals=True)
