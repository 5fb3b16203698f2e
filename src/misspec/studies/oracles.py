"""Yardsticks for a study: a weighting and a covariance that are told what others must estimate."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.base import Covariance, Estimator, Fitted
from misspec.weights.base import Equal, Sample, Weighted, Weighting


@dataclass(frozen=True)
class KnownDelta(Weighting):
    """The weights 1/(sigma^2 + delta), the best of all at `optimal_delta`."""

    delta: float

    def fit(self, sample: Sample) -> Weighted:
        variance = sample.required_sigma("a known Delta") ** 2 + self.delta
        deltas = np.full(len(variance), self.delta)
        return Equal().fit(sample).refitted(1 / variance, "known-delta", delta=deltas)


@dataclass(frozen=True, eq=False, repr=False)
class KnownMisfit(Estimator):
    """Long's oracle: his nu1 with the A and B of `misfit_matrices`."""

    a: Floats
    b: Floats

    def estimate(self, fitted: Fitted) -> Covariance:
        sigma = fitted.sample.required_sigma("the oracle covariance")
        weights = fitted.local.roots**2
        squares = (weights / weights.sum(-1, keepdims=True)) ** 2
        cov = np.multiply.outer(squares.sum(-1), self.a)
        cov += np.multiply.outer(np.vecdot(squares, sigma**2), self.b)
        whiten = np.linalg.pinv(np.nan_to_num(fitted.local.basis))
        return Covariance(whiten @ cov @ whiten.mT, np.inf, "known-misfit")

    def __repr__(self) -> str:
        return "KnownMisfit"
