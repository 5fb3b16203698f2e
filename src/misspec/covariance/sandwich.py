"""Sandwich estimators for independent rows with sampled inputs."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.designed import ChosenInputs
from misspec.covariance.estimator import (
    Covariance,
    Directional,
    Estimator,
    Fitted,
    Recipe,
    bread_from,
    hotelling,
    inverse,
    sandwich,
)
from misspec.solve.linearization import Linearization, from_weighted, gram


@dataclass(frozen=True)
class Sandwich(Estimator):
    """HC0 to HC3 on the full Hessian. HC0 is equation 11 of Rivals and Personnaz."""

    kind: int

    def estimate(self, fitted: Fitted) -> Covariance:
        local, bread = fitted.local, fitted.bread
        dof = np.maximum(local.dof, 1)
        squares = local.residuals**2
        if self.kind == 1:
            squares *= (local.count / dof)[:, None]
        elif self.kind > 1:
            squares /= local.slack ** (self.kind - 1)
        matrix = sandwich(bread, gram(local.q, squares))
        recipe = Recipe(f"hc{self.kind}", f"from the residuals (HC{self.kind} sandwich)")
        return Covariance(matrix, dof, recipe, from_residuals=True)


class IndependentRows(Estimator):
    """The default errors for rows that have nothing in common.

    For sampled inputs that is HC3, with degrees of freedom that fall where a few rows dominate.
    """

    sampled = Recipe(
        "random", "from the residuals (HC3 sandwich), robust to uneven noise and a wrong model"
    )

    def estimate(self, fitted: Fitted) -> Covariance:
        if fitted.sample.design != "random":
            return ChosenInputs().estimate(fitted)
        return _Jackknifed(fitted.local, fitted.bread, fitted.weighted.left_out)


class _Jackknifed(Directional):
    def __init__(self, local: Linearization, bread: Floats, left_out: Floats | None) -> None:
        self._left_out = left_out
        super().__init__(
            sandwich(bread, gram(local.q, self._squares(local))),
            bread,
            local,
            IndependentRows.sampled,
        )

    def _squares(self, local: Linearization) -> Floats:
        errors = local.slack
        np.divide(local.residuals, errors, out=errors)
        if self._left_out is not None:
            errors *= self._left_out
        return np.square(errors, out=errors)

    def _reference(self, influence: Floats) -> tuple[Floats, Floats | float]:
        shares = influence**2 * self._squares(self._local)
        shares /= shares.sum(-1, keepdims=True)
        count = self._local.count
        spread = (count * np.vecdot(shares, shares) - 1) / (count - 1)
        return np.minimum(2 / np.maximum(spread, 0), self._dof), 1.0

    def joint(self, contrasts: Floats) -> tuple[Floats, Floats]:
        size, count = contrasts.shape[1], self._local.count
        influence = self._influence(contrasts).swapaxes(0, 1)
        precision = inverse(contrasts @ self.matrix @ contrasts.mT)
        shares = ((precision @ influence) * influence).sum(1) * self._squares(self._local)
        spread = np.maximum(count * np.vecdot(shares, shares) - size, 0)
        return hotelling(np.minimum(size * (size + 1) * (count - 1) / spread, self._dof), size)


def stderr_at_solution(
    jacobian: Floats, residuals: Floats, weights: Floats, curvature: Floats | None = None
) -> tuple[Floats, Floats]:
    """Default standard errors and degrees of freedom for one fit that was solved elsewhere.

    `jacobian` is (p, n). `curvature` is the sum of weight * residual * second derivatives.
    An error that cannot be estimated is infinite.
    """
    roots = np.sqrt(weights)[None]
    with np.errstate(all="ignore"):
        count = np.count_nonzero(roots, axis=-1)
        local = from_weighted(jacobian[:, None] * roots, residuals * roots, roots, count)
        bend = (
            np.zeros_like(local.basis)
            if curvature is None
            else local.basis.mT @ curvature @ local.basis
        )
        stderr, dof = _default_errors(local, bend)
    return stderr[0], dof[0]


def _default_errors(local: Linearization, bend: Floats) -> tuple[Floats, Floats]:
    covariance = _Jackknifed(local, bread_from(bend), None)
    stderr = np.sqrt(np.vecdot(local.basis @ covariance.matrix, local.basis))
    is_known = local.determined & (local.dof[:, None] > 0) & (stderr >= 0)
    return np.where(is_known, stderr, np.inf), covariance.reference(local.basis)[0]
