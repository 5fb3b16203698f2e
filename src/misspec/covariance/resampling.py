"""The bootstrap, with real refits."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.designed import LocalNoise, design_differences
from misspec.covariance.estimator import Covariance, Estimator, Fitted, Recipe, bread_from, inverse
from misspec.covariance.neighbours import Differences, NoDifferences
from misspec.covariance.sandwich import IndependentRows
from misspec.errors import checked_count
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems, blocks
from misspec.solve.solver import descend
from misspec.solve.status import Status
from misspec.weights.automatic import LEVEL

MAX_REPLICATES = 1_000_000


@dataclass(frozen=True)
class Bootstrap(Estimator):
    """Resamples pairs where the inputs are random, and flips the noise where they were chosen."""

    replicates: int = 999

    recipe = Recipe("bootstrap", "from refits of resampled data (bootstrap)")

    def __post_init__(self) -> None:
        checked_count(self.replicates, "replicates", MAX_REPLICATES, least=20)

    def estimate(self, fitted: Fitted) -> Covariance:
        local = fitted.local
        matrix = np.full(local.basis.shape, np.nan)
        for index in np.flatnonzero(fitted.weighted.solution.status < Status.NOT_CONVERGED):
            one = slice(index, index + 1)
            shifts = self._shifts(fitted, one) @ local.factor[index, :-1, :-1].T
            if len(shifts) > self.replicates / 2:
                matrix[index] = np.cov(shifts, rowvar=False)
        if fitted.weighted.feedback:  # The refits held the weights, which would have moved too.
            gain = fitted.bread @ inverse(bread_from(fitted.model_curvature()))
            matrix = gain @ matrix @ gain.mT
        # Resampling knows no more than the residuals do, so it has their degrees of freedom.
        covariance = IndependentRows().estimate(fitted)
        covariance.matrix, covariance.recipe[:] = matrix, self.recipe
        return covariance

    def _shifts(self, fitted: Fitted, one: slice) -> Floats:
        """The refitted parameters of one problem less its own, where the refit succeeded."""
        sample, weighted = fitted.sample.take(one), fitted.weighted.take(one)
        problem, params = weighted.problems, weighted.solution.params
        rng = np.random.default_rng(sample.search.seed)
        draw = _pairs(problem, rng)
        if sample.design != "random":
            draw = _wild(Fitted(sample, weighted, linearize(problem, params)), rng)
        shifts = []
        for part in blocks(self.replicates, problem.y.size):
            copies = np.zeros(part.stop - part.start, int)
            solution = descend(draw(problem.take(copies)), params[copies])
            shifts.append((solution.params - params)[solution.status < Status.NOT_CONVERGED])
        return np.concatenate(shifts)


Draw = Callable[[Problems], Problems]


def _pairs(problem: Problems, rng: np.random.Generator) -> Draw:
    present = np.flatnonzero(problem.present[0])

    def draw(copies: Problems) -> Problems:
        size, points = copies.y.shape
        rows = present[rng.integers(len(present), size=(size, len(present)))]
        times = np.bincount((rows + points * np.arange(size)[:, None]).ravel(), None, size * points)
        return copies.weighted(problem.roots**2 * times.reshape(size, points))

    return draw


def _wild(fitted: Fitted, rng: np.random.Generator) -> Draw:
    """Adds fresh noise to y itself, so that every replicate keeps the misfit of the data."""
    local = fitted.local
    noise = LocalNoise(local, design_differences(fitted))
    misfit = noise.lack_of_fit()[0] < LEVEL
    mixing: Differences = NoDifferences(local.q.shape[-1])
    if misfit and fitted.sample.design == "jittered":
        mixing, size = design_differences(fitted, slopes=False).T, local.residuals
    else:
        size = np.sqrt((noise if misfit else LocalNoise(local, mixing)).variances)
    size = size / np.where(local.roots > 0, local.roots, 1.0)

    def draw(copies: Problems) -> Problems:
        signs = rng.choice([-1.0, 1.0], copies.y.shape)
        return replace(copies, y=copies.y + size * mixing(signs))

    return draw
