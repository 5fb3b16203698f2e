"""Estimators for inputs that were chosen: fixed, or scattered around setpoints.

Repeating such an experiment repeats the misfit, so only the noise in the residuals counts.
"""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.estimator import (
    Covariance,
    Directional,
    Either,
    Estimator,
    Fitted,
    Recipe,
    sandwich,
)
from misspec.covariance.neighbours import Differences, NoDifferences, differences
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, if_less, load_within, repeat, store_within
from misspec.solve.linearization import FULL_LEVERAGE, Linearization, gram
from misspec.weights.automatic import LEVEL

# Satterthwaite's rule is conservative at few degrees of freedom: by about this for differences,
# and half as much for HC2.
_BONUS = 0.5


class LocalNoise:
    """Each row's noise variance from a difference of weighted residuals."""

    def __init__(self, local: Linearization, matrix: Differences) -> None:
        self._local, self._matrix = local, matrix
        self._moved = matrix(local.q)
        self._scale, self.usable, self.variances = np.empty((3, *local.residuals.shape))
        filled = for_kernel(matrix.filled.reshape(-1, local.q.shape[-1]))
        moved, left, roots = map(for_kernel, (self._moved, matrix(local.residuals), local.roots))
        _row_variances(moved, left, roots, filled, self._scale, self.usable, self.variances)

    def dof(self, weights: Floats) -> Floats:
        """Satterthwaite's degrees of freedom for the sum of `weights` (m, n) times variances."""
        scaled = weights * self._scale
        spread = np.vecdot(scaled, self._matrix.squared_overlaps(scaled))
        spread -= _projected_away(self._matrix.T(scaled * self._moved), gram(self._moved, scaled))
        return np.maximum(np.vecdot(weights, self.usable) ** 2 / spread, 1.0)

    def pooled(self) -> tuple[Floats, Floats]:
        """The mean variance of each problem, and its degrees of freedom."""
        return self.variances.sum(-1) / self.usable.sum(-1), self.dof(self.usable)

    def lack_of_fit(self) -> Floats:
        """The p-value of the pure-error F test, with neighbours standing in for replicates."""
        from scipy.special import betainc

        variance, dof = self.pooled()
        rest = self._local.dof - dof
        share = np.minimum(dof * variance / self._local.rss, 1.0)
        return np.where(rest > 1e-6, betainc(dof / 2, rest / 2, share), 1.0)


@routine
def _row_variances(
    moved: Floats,
    differences: Floats,
    roots: Floats,
    filled: Floats,
    scale: Floats,
    usable: Floats,
    variances: Floats,
) -> None:
    """Each squared difference, over the share of its noise that the fit has left in it."""
    zero, one = repeat(0.0), repeat(1.0)
    for problem in range(len(differences)):
        for i in range(0, differences.shape[1], LANES):
            at = problem, i
            kept = load_within(filled, (problem % len(filled), i))
            kept = if_less(zero, load_within(roots, at), kept, zero)
            for j in range(len(moved)):
                own = load_within(moved, (j, problem, i))
                kept -= own * own
            factor = if_less(repeat(FULL_LEVERAGE), kept, 1.0 / kept, zero)
            difference = load_within(differences, at)
            store_within(scale, at, factor)
            store_within(usable, at, if_less(zero, factor, one, zero))
            store_within(variances, at, difference * difference * factor)


def _projected_away(moved: Floats, inner: Floats) -> Floats:
    """What projecting out q takes from trace(M^2), for a symmetric M, given M q and q' M q."""
    return 2 * np.vecdot(moved, moved).sum(0) - (inner**2).sum((1, 2))


class _DifferencedResiduals(Directional):
    def __init__(self, fitted: Fitted, noise: LocalNoise, recipe: Recipe, bonus: float) -> None:
        meat = gram(fitted.local.q, noise.variances)
        super().__init__(sandwich(fitted.bread, meat), fitted.bread, fitted.local, recipe)
        self._noise, self._bonus = noise, bonus

    def _reference(self, influence: Floats) -> tuple[Floats, Floats | float]:
        return np.array([self._noise.dof(rows**2) for rows in influence]) + self._bonus, 1.0


class _DifferencedScores(Directional):
    """With jitter, the misfit at a setpoint varies too, and differences of scores retain that."""

    def __init__(self, fitted: Fitted, matrix: Differences) -> None:
        local = fitted.local
        meat = gram(matrix(local.q * local.residuals), np.ones(local.residuals.shape))
        super().__init__(sandwich(fitted.bread, meat), fitted.bread, local, ChosenInputs.jittered)
        self._matrix = matrix

    def _reference(self, influence: Floats) -> tuple[Floats, Floats | float]:
        matrix, q = self._matrix, self._local.q
        own = np.broadcast_to(
            matrix.matrix.power(2).sum(0).reshape(-1, q.shape[-1]), influence.shape[1:]
        )
        dof, inflation = np.empty((2, *influence.shape[:2]))
        for k, rows in enumerate(influence):
            moved, squares = rows * matrix.T(matrix(rows * q)), rows**2
            trace = np.vecdot(squares, own) - np.vecdot(moved, q).sum(0)
            spread = np.vecdot(squares, matrix.T.squared_overlaps(squares))
            spread -= _projected_away(moved, moved.swapaxes(0, 1) @ q.transpose(1, 2, 0))
            dof[k] = np.maximum(trace**2 / spread, 1.0) + _BONUS
            inflation[k] = np.sqrt(squares.sum(-1) / trace)
        return dof, inflation


def own_residuals(fitted: Fitted, recipe: Recipe) -> Covariance:
    """HC2, with Satterthwaite's degrees of freedom."""
    noise = LocalNoise(fitted.local, NoDifferences(fitted.local.q.shape[-1]))
    return _DifferencedResiduals(fitted, noise, recipe, _BONUS / 2)


def design_differences(fitted: Fitted, *, slopes: bool = True) -> Differences:
    places = fitted.sample.setpoints or fitted.sample.problems.inputs
    return differences(places.columns, fitted.local.roots, slopes=slopes)


@dataclass(frozen=True)
class ChosenInputs(Estimator):
    """Differences where the model shows lack of fit, else HC2; without the gate, always."""

    gated: bool = True

    plain = Recipe(
        "fixed-hc2", "from the residuals (HC2 sandwich, as no misfit shows), robust to uneven noise"
    )
    matched = Recipe(
        "matched", "from neighbouring rows' differences, robust to uneven noise and a wrong model"
    )
    jittered = Recipe(
        "jittered", "from differences between setpoints, robust to uneven noise and a wrong model"
    )

    def estimate(self, fitted: Fitted) -> Covariance:
        local = fitted.local
        noise = LocalNoise(local, design_differences(fitted))
        misfit = noise.lack_of_fit() < LEVEL if self.gated else np.full(len(local.rss), True)
        parts: list[Covariance] = []
        if misfit.any() and fitted.sample.design == "jittered":
            parts.append(_DifferencedScores(fitted, design_differences(fitted, slopes=False)))
        elif misfit.any():
            parts.append(_DifferencedResiduals(fitted, noise, self.matched, _BONUS))
        if not misfit.all():
            parts.append(own_residuals(fitted, self.plain))
        return parts[0] if len(parts) == 1 else Either(misfit, *parts)
