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
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, if_less, load_within, store_within
from misspec.runtime.matrices import congruence
from misspec.solve.linearization import FULL_LEVERAGE, Linearization, fill_gram, from_weighted, gram
from misspec.solve.problems import UNWEIGHTED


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
        matrix, self._squares = np.empty(bread.shape), np.empty(local.leverage.shape)
        rows = local.q, local.residuals, local.leverage
        factors = UNWEIGHTED if left_out is None else for_kernel(left_out)
        scratch = np.empty((2, *bread.shape[1:]))
        _jackknife(*rows, factors, bread, scratch, self._squares, matrix)
        super().__init__(matrix, bread, local, IndependentRows.sampled)

    def _reference(self, influence: Floats) -> tuple[Floats, Floats | float]:
        shares = influence**2 * self._squares
        shares /= shares.sum(-1, keepdims=True)
        count = self._local.count
        spread = (count * np.vecdot(shares, shares) - 1) / (count - 1)
        return np.minimum(2 / np.maximum(spread, 0), self._dof), 1.0

    def joint(self, contrasts: Floats) -> tuple[Floats, Floats]:
        size, count = contrasts.shape[1], self._local.count
        influence = self._influence(contrasts).swapaxes(0, 1)
        precision = inverse(contrasts @ self.matrix @ contrasts.mT)
        shares = ((precision @ influence) * influence).sum(1) * self._squares
        spread = np.maximum(count * np.vecdot(shares, shares) - size, 0)
        return hotelling(np.minimum(size * (size + 1) * (count - 1) / spread, self._dof), size)


@routine
def _jackknife(
    q: Floats,
    residuals: Floats,
    leverage: Floats,
    left_out: Floats,
    bread: Floats,
    scratch: Floats,
    squares: Floats,
    matrices: Floats,
) -> None:
    """The squares of the residuals that rows would have if left out, and their sandwich."""
    meat = scratch[0]
    for problem in range(len(matrices)):
        for i in range(0, squares.shape[1], LANES):
            slack = 1 - load_within(leverage, (problem, i))
            error = load_within(residuals, (problem, i)) / if_less(
                slack, FULL_LEVERAGE, np.inf, slack
            )
            if left_out.size:
                error *= load_within(left_out, (problem, i))
            store_within(squares, (problem, i), error * error)
        fill_gram(q, problem, squares[problem], meat)
        congruence(bread[problem], meat, scratch[1, 0], matrices[problem])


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
