"""Errors under a noise whose law is uncertain: one sandwich for each law, mixed by its odds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import ByContrast, Recipe, sandwich
from misspec.models.elementary import absolute, log
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import for_kernel, lane_array
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    if_less,
    load,
    load_within,
    repeat,
    store,
    store_within,
)
from misspec.solve.problems import blocks

# A column that is empty or repeated takes no part in the regression: its pivot is raised to a
# share of its square, plus a number.
_LEAST_SHARE, _LEAST_PIVOT, _TINY = 1e-10, 1e-12, 1e-300


@dataclass(frozen=True)
class WeighedLaws:
    """For each problem and law (m, k): its posterior probability, and the noise's variance."""

    odds: Floats
    variance: Floats
    dof: Ints

    @classmethod
    def of(cls, deviance: Floats, rss: Floats, dof: Ints, prior: Floats) -> "WeighedLaws":
        deviance = np.where(prior > 0, deviance, np.inf)
        odds = prior * np.exp((deviance.min(-1, keepdims=True) - deviance) / 2)
        return cls(odds / odds.sum(-1, keepdims=True), rss / dof[:, None], dof)

    @classmethod
    def by_products(
        cls, grams: Floats, log_dets: Floats, dof: Ints, prior: Floats
    ) -> "WeighedLaws":
        """From each law's products (m, p + 1, p + 1, k) of the whitened Jacobian and residuals."""
        dof, (deviance, rss) = np.maximum(dof, 1), np.empty((2, *log_dets.shape))
        _deviances(for_kernel(grams), dof, lane_array(*grams.shape[1:3]), deviance, rss)
        return cls.of(deviance + log_dets, rss, dof, prior)

    def take(self, which: Ints) -> "WeighedLaws":
        return WeighedLaws(self.odds[which], self.variance[which], self.dof[which])


@routine
def _deviances(grams: Floats, dof: Ints, sums: Floats, deviance: Floats, rss: Floats) -> None:
    for problem in range(len(grams)):
        for first in range(0, grams.shape[3], LANES):
            for j in range(len(sums)):
                for k in range(j + 1):
                    store(sums, (j, k), load_within(grams, (problem, j, k, first)))
            own, squares = restricted_deviance(sums, dof[problem])
            store_within(deviance, (problem, first), own)
            store_within(rss, (problem, first), squares)


@helper
def restricted_deviance(sums: Floats, dof: int) -> tuple[Lanes, Lanes]:
    """-2 log restricted likelihood, less the law's log determinant; and the sum of squares.

    `sums` is the lower triangle of products, with a law in each lane. Elimination destroys it.
    """
    last = len(sums) - 1
    deviance = pivot = repeat(0.0)
    for j in range(last + 1):
        least = _LEAST_SHARE * _finite(load(sums, (j, j))) + (_LEAST_PIVOT if j < last else _TINY)
        for k in range(j + 1):
            own = _finite(load(sums, (j, k)))
            for earlier in range(k):
                inverse = load(sums, (earlier, earlier))
                own -= load(sums, (j, earlier)) * (load(sums, (k, earlier)) * inverse)
            store(sums, (j, k), own)
        pivot = if_less(least, load(sums, (j, j)), load(sums, (j, j)), least)
        store(sums, (j, j), 1 / pivot)
        deviance += log(pivot) * (1 if j < last else dof)
    return deviance, pivot


@helper
def _finite(values: Lanes) -> Lanes:
    return if_less(absolute(values), math.inf, values, 0.0)


@dataclass(frozen=True)
class LawMeats:
    """Each law's meat: its `variance` (m, k) times its `mix` (k, r) of the `parts` (m, p, p, r).

    Any meat that is `common` (m, p, p) to all laws is added as it is.
    """

    parts: Floats
    mix: Floats
    variance: Floats
    common: Floats | None = None

    def plus(self, common: Floats) -> "LawMeats":
        return replace(self, common=common)

    def take(self, which: Ints) -> "LawMeats":
        common = None if self.common is None else self.common[which]
        return LawMeats(self.parts[which], self.mix, self.variance[which], common)

    def products(self, matrices: Floats) -> Floats:
        """The inner products (m, c, k) of the `matrices` (m or 1, c, p, p) with each meat."""
        flat = matrices.reshape(*matrices.shape[:2], -1)
        of_parts = flat @ self.parts.reshape(len(self.parts), -1, self.mix.shape[1])
        # As one product of matrices, which is quicker than one for each problem.
        products = of_parts.reshape(-1, self.mix.shape[1]) @ self.mix.T
        products = products.reshape(*of_parts.shape[:2], -1) * self.variance[:, None]
        if self.common is not None:
            products += flat @ self.common.reshape(len(self.common), -1, 1)
        return products

    def weighted_sum(self, weights: Floats) -> Floats:
        meat = np.vecdot(self.parts, ((weights * self.variance) @ self.mix)[:, None, None])
        return meat if self.common is None else meat + weights.sum(-1)[:, None, None] * self.common


class NoiseMixture(ByContrast):
    """The sandwiches averaged by their odds, with a t distribution as wide as their mixture."""

    def __init__(self, bread: Floats, laws: WeighedLaws, meats: LawMeats, recipe: Recipe) -> None:
        # The mean of the errors: that of the variances would follow a few unlikely, vast ones.
        sizes = np.sqrt(meats.products(np.eye(bread.shape[1])[None, None])[:, 0] + _TINY)
        meat = meats.weighted_sum(laws.odds / sizes) * np.vecdot(laws.odds, sizes)[:, None, None]
        super().__init__(sandwich(bread, meat), laws.dof, recipe)
        self._bread, self._meats, self._odds = bread, meats, laws.odds

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        from scipy.special import digamma

        logs, squares = np.empty((2, *contrasts.shape[:2]))
        odds = self._odds[:, None]
        for part in blocks(contrasts.shape[1], self._odds.size + self._bread.size):
            pulls = contrasts[:, part] @ self._bread
            variances = self._meats.products(pulls[..., None] * pulls[..., None, :])
            each = np.log(np.maximum(variances, _TINY))
            logs[:, part], squares[:, part] = np.vecdot(each, odds), np.vecdot(each**2, odds)
        # Student's t is the mixture whose log variance has a mean and a spread like these.
        own = self._dof[:, None]
        dof = 1 + 1 / (np.maximum(squares - logs**2, 0) / 2 + 1 / np.maximum(own - 1, 1e-9))
        bias = digamma(dof / 2) - np.log(dof / 2) - digamma(own / 2) + np.log(own / 2)
        return dof, np.sqrt(np.exp(logs + bias) / np.vecdot(contrasts @ self.matrix, contrasts))
