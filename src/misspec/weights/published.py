"""The weights of Long (2017), exactly as published. The Jacobian's rows stand for his x."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Bools, Floats
from misspec.errors import InputError, checked_count
from misspec.solve.linearization import Linearization, from_weighted, linearize
from misspec.weights.weighting import (
    Equal,
    FitSample,
    Weighted,
    Weighting,
    WeightRule,
    group_totals,
)

Gamma = str | int | ArrayLike
_UPDATES, _MOST_UPDATES = 2, 100


@dataclass(frozen=True)
class LongAdaptive(Weighting):
    """1/(sigma^2 + Delta), with the Delta that minimises Gamma of the asymptotic covariance.

    `gamma` is "trace", the name or position of one parameter, or a matrix G for trace(G C).
    """

    gamma: Gamma = "trace"
    updates: int = _UPDATES

    rule = WeightRule("adaptive", "1/(sigma^2 + Delta), with Long's Delta")

    def __post_init__(self) -> None:
        checked_count(self.updates, "updates", _MOST_UPDATES, least=0)

    def fit(self, sample: FitSample) -> Weighted:
        sigma = sample.required_sigma("adaptive weighting")
        functional = gamma_matrix(self.gamma, sample.problems.model.names)
        weighted = Equal().fit(sample)
        for _ in range(self.updates):
            local = linearize(sample.problems, weighted.solution.params)
            delta = _delta(local, sigma, functional)
            weighted = weighted.refitted(1 / (sigma**2 + delta[:, None]), self.rule, delta=delta)
        return weighted


@dataclass(frozen=True)
class LongGrouped(Weighting):
    """One weight for each group of unknown variance. `gamma` is as for `LongAdaptive`."""

    gamma: Gamma = "trace"

    rule = WeightRule("long-grouped", "one for each group, by Long's rule")

    def uses_groups(self, *, has_sigma: bool) -> bool:
        return True

    def fit(self, sample: FitSample) -> Weighted:
        groups = sample.required_groups("grouped weighting")
        functional = gamma_matrix(self.gamma, sample.problems.model.names)
        sizes = group_totals(sample.problems.roots, groups)
        weighted = Equal().fit(sample)
        for _ in range(_UPDATES):
            local = linearize(sample.problems, weighted.solution.params)
            totals = group_totals(local.residuals**2 * _emphasis(local, functional), groups)
            weighted = weighted.refitted(sizes / totals, self.rule)
        return weighted


def long_delta(jacobian: Floats, residuals: Floats, sigma: Floats) -> Floats:
    """Delta-hat (m,) for Gamma = trace, from a Jacobian (p, m, n) and residuals (m, n)."""
    count = np.full(len(residuals), residuals.shape[1])
    local = from_weighted(jacobian, residuals, np.ones(residuals.shape), count)
    return _delta(local, sigma, np.eye(len(jacobian)))


def gamma_matrix(gamma: Gamma, names: tuple[str, ...]) -> Floats:
    """The matrix G for which Gamma(C) = trace(G C)."""
    unit = np.eye(len(names))
    if isinstance(gamma, str) and gamma == "trace":
        return unit
    if isinstance(gamma, str) and gamma in names:
        return np.diag(unit[names.index(gamma)])
    if isinstance(gamma, int) and 0 <= gamma < len(names):
        return np.diag(unit[gamma])
    if np.shape(gamma) == unit.shape:
        matrix = (np.asarray(gamma, float) + np.transpose(gamma)) / 2
        if np.trace(matrix) > 0 and np.linalg.eigvalsh(matrix)[0] >= -1e-12 * np.trace(matrix):
            return matrix
    raise InputError(
        f"gamma must be 'trace', one of {names} or its position, or a positive semi-definite "
        f"matrix of shape {unit.shape}, not {gamma!r}"
    )


def excess_variances(residuals: Floats, sigma: Floats, present: Bools) -> Floats:
    """Each row's share of A-hat: (r^2 - sigma^2), weighted by sigma^-4."""
    precision = present * (sigma / sigma.min(-1, keepdims=True)) ** -4
    return (residuals**2 - sigma**2) * precision / precision.sum(-1, keepdims=True)


def _delta(local: Linearization, sigma: Floats, functional: Floats) -> Floats:
    excess = excess_variances(local.residuals, sigma, local.roots > 0)
    return np.maximum(np.vecdot(excess, _emphasis(local, functional)), 0.0)


def _emphasis(local: Linearization, functional: Floats) -> Floats:
    """Gamma(B x x' B) / Gamma(B) for each row."""
    metric = local.basis.mT @ functional @ local.basis
    rows = np.moveaxis(local.q, 0, 1)
    scale = local.count / np.trace(metric, axis1=1, axis2=2)
    return ((metric @ rows) * rows).sum(1) * scale[:, None]
