"""Yardsticks for a study: a weighting and a covariance that are told what others must estimate."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.estimator import Covariance, Estimator, Fitted, Recipe
from misspec.weights.weighting import Equal, FitSample, Weighted, Weighting, WeightRule


@dataclass(frozen=True)
class KnownDelta(Weighting):
    """The weights 1/(sigma^2 + delta), the best of all at `optimal_delta`."""

    delta: float

    rule = WeightRule("known-delta", "1/(sigma^2 + Delta), with Delta given")

    def fit(self, sample: FitSample) -> Weighted:
        variance = sample.required_sigma("a known Delta") ** 2 + self.delta
        deltas = np.full(len(variance), self.delta)
        return Equal().fit(sample).refitted(1 / variance, self.rule, delta=deltas)


@dataclass(frozen=True, eq=False, repr=False)
class KnownMisfit(Estimator):
    """Long's oracle: his nu1 with the A and B of `misfit_matrices`."""

    a: Floats
    b: Floats

    recipe = Recipe("known-misfit", "from sigma and the true misfit (Long's oracle)")

    def estimate(self, fitted: Fitted) -> Covariance:
        sigma = fitted.sample.required_sigma("the oracle covariance")
        weights = fitted.local.roots**2
        squares = (weights / weights.sum(-1, keepdims=True)) ** 2
        cov = np.multiply.outer(squares.sum(-1), self.a)
        cov += np.multiply.outer(np.vecdot(squares, sigma**2), self.b)
        whiten = np.linalg.pinv(np.nan_to_num(fitted.local.basis))
        return Covariance(whiten @ cov @ whiten.mT, np.inf, self.recipe)

    def __repr__(self) -> str:
        return "KnownMisfit"
