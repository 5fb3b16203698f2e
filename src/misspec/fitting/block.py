"""A block of finished fits: their status, and the uncertainty of any contrast."""

import math
from dataclasses import replace

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.covariance.estimator import Estimator, Fitted
from misspec.models.inputs import Inputs
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.matrices import congruence
from misspec.runtime.records import lazy
from misspec.solve.groups.runaways import without_runaways
from misspec.solve.linearization import FULL_LEVERAGE
from misspec.solve.search.thresholds import allow_for_jumps
from misspec.solve.status import Status
from misspec.weights.weighting import FitSample, Weighted, Weighting

_TINY = 1e-300


class Block:
    """Everything here is in terms of the free parameters. `rows` places it in its batch."""

    def __init__(self, rows: slice, sample: FitSample, weighted: Weighted, estimator: Estimator):
        problems, solution = weighted.problems, weighted.solution
        self.rows, self.estimator = rows, estimator
        self.sample, self.weighted, self.params = sample, weighted, solution.params
        self.at_bound = problems.at_bounds(self.params)
        self.local = local = without_runaways(problems, self.params, self.at_bound)
        self.fitted = Fitted(sample, weighted, local)
        self.covariance = estimator.estimate(self.fitted)
        if failed := np.count_nonzero(solution.status):
            allow_for_jumps(problems, self.params, local, self.covariance.matrix)
        self.cov, self._errors = np.empty(local.basis.shape), np.empty(self.params.shape)
        self.status = np.zeros(len(problems), np.int64)
        # Directions (m, p, p) in which the uncertainty has no limit, where there are any.
        self._unbounded: Floats | None = None
        found = local.basis, for_kernel(self.covariance.matrix), local.leverage, local.rss
        usual = _map_back(*found, self.cov, self._errors)
        if failed or not usual or np.count_nonzero(self.flat):
            self._record_trouble()

    @classmethod
    def solved(
        cls, rows: slice, sample: FitSample, weighting: Weighting, estimator: Estimator
    ) -> "Block":
        model = sample.problems.model
        already_known = model.mixed_up
        weighted = weighting.fit(sample)
        model.confirm(weighted.solution.params, sample.problems.inputs)
        if model.mixed_up and not already_known:
            weighted = weighting.fit(sample)
        if weighted.sigma is not None:
            sample = replace(sample, sigma=weighted.sigma, stated_sigma=sample.sigma)
        return cls(rows, sample, weighted, estimator)

    def single(self, index: int) -> "Block":
        one = slice(index, index + 1)
        with np.errstate(all="ignore"):
            block = Block(
                slice(0, 1), self.sample.take(one), self.weighted.take(one), self.estimator
            )
        block.status = self.status[one]
        return block

    def with_estimator(self, estimator: Estimator) -> "Block":
        with np.errstate(all="ignore"):
            block = Block(self.rows, self.sample, self.weighted, estimator)
        block.status[self.status == Status.INVALID_SIGMA] = Status.INVALID_SIGMA
        return block

    @property
    def columns(self) -> Floats:
        columns = self.sample.problems.inputs.columns
        return np.broadcast_to(columns, (len(columns), *self.local.leverage.shape))

    @property
    def residuals(self) -> Floats:
        known = self.sample.problems.present & (self.status < Status.NOT_FINITE)[:, None]
        return np.where(known, self._plain_residuals, np.nan)

    @property
    def _plain_residuals(self) -> Floats:
        own = self.weighted.residuals
        return self.local.plain_residuals if own is None else own

    def curve(self, inputs: Inputs) -> Floats:
        model = self.sample.problems.model
        model.confirm(self.params, inputs)
        return model.evaluate(self.params, inputs)[0]

    @property
    def rss(self) -> Floats:
        return self._sum_of_squares(self._plain_residuals)

    @property
    def chi2(self) -> Floats:
        sigma = self.sample.sigma
        return self._sum_of_squares(
            self.local.plain_residuals / (np.nan if sigma is None else sigma)
        )

    @property
    def set_aside(self) -> Bools:
        far = self.weighted.set_aside
        return np.zeros(self.local.leverage.shape, bool) if far is None else far

    def _sum_of_squares(self, values: Floats) -> Floats:
        return np.where(self.status < Status.NOT_FINITE, np.vecdot(values, values), np.nan)

    @lazy
    def redundant(self) -> Bools:
        return ~self.local.determined & ~self.at_bound

    @property
    def parameter_errors(self) -> Floats:
        """The roots (m, p) of the variances, also of those too small or too large to be stored."""
        return self._errors

    @property
    def flat(self) -> Bools:
        return self.fitted.flat if self.estimator.full_hessian else np.zeros_like(self.at_bound)

    def stderr(self, gradients: Floats) -> Floats:
        """Standard errors (m, k) of the quantities with these gradients (m, k, p)."""
        contrasts = gradients @ self.local.basis
        units = np.abs(contrasts).max(-1, initial=_TINY)  # A tiny error has no square.
        contrasts /= units[..., None]
        stderr = units * np.sqrt(np.vecdot(contrasts @ self.covariance.matrix, contrasts))
        if self._unbounded is not None:
            stderr[
                self.unbounded(gradients) | (self.status == Status.SINGULAR_HESSIAN)[:, None]
            ] = np.inf
            stderr[self.status >= Status.NOT_CONVERGED] = np.nan
        return stderr

    def unbounded(self, gradients: Floats) -> Bools:
        if self._unbounded is None:
            return np.zeros(gradients.shape[:2], bool)
        net, gross = gradients @ self._unbounded.mT, np.abs(gradients) @ np.abs(self._unbounded).mT
        return np.any(np.abs(net) > 1e-5 * gross, -1)

    def _record_trouble(self) -> None:
        local, model, solved = self.local, self.weighted.problems.model, self.weighted.solution
        lonely = (local.leverage > 1 - FULL_LEVERAGE) & np.reshape(
            self.covariance.from_residuals, (-1, 1)
        )
        redundant = self.redundant & (not model.redundant)
        for status, where in (
            (Status.AT_BOUND, self.at_bound.any(-1)),
            (Status.FULL_LEVERAGE, lonely.any(-1)),
            (Status.UNIDENTIFIABLE, (redundant | self.flat).any(-1)),
            (Status.SINGULAR_HESSIAN, ~np.isfinite(self.covariance.matrix).all((1, 2))),
            (Status.NOT_CONVERGED, solved.status == Status.NOT_CONVERGED),
            (Status.NOT_FINITE, ~np.isfinite(self.params.sum(-1) + local.rss)),
            (Status.TOO_FEW_POINTS, self.sample.problems.count < len(model.names)),
        ):
            self.status[where] = status
        self._unbounded = np.zeros(local.basis.shape)
        some = (lonely.any(-1) | redundant.any(-1)) & (self.status < Status.SINGULAR_HESSIAN)
        for index in np.flatnonzero(some).tolist():
            directions = self._blind_directions(index, redundant[index], lonely[index])
            self._unbounded[index, : len(directions)] = directions[: len(model.names)]
        self.params = np.where((self.status >= Status.NOT_FINITE)[:, None], np.nan, self.params)
        unit = np.broadcast_to(np.eye(len(model.names)), local.basis.shape)
        stderr = np.where(self.at_bound, np.nan, self.stderr(unit))
        # A network's surplus weights, and parameters without a clear minimum.
        stderr[(self.redundant | self.flat) & np.isfinite(stderr)] = np.inf
        known = np.isfinite(stderr)
        self.cov[~(known[:, :, None] & known[:, None, :])] = np.nan
        rows, columns = np.nonzero(np.isinf(stderr))
        self.cov[rows, columns, columns] = np.inf
        errors = np.sqrt(np.diagonal(self.cov, axis1=1, axis2=2))
        lost = ((errors < _TINY**0.5) | np.isinf(errors)) & ~self.redundant & ~self.flat
        self._errors = np.where(lost, self.stderr(unit), errors)

    def _blind_directions(self, index: int, redundant: Bools, lonely: Bools) -> Floats:
        """Changes of the parameters that move no fitted value, or only those of lonely rows."""
        basis, factor = self.local.basis[index], self.local.factor[index, :-1, :-1]
        norms = np.linalg.norm(factor, axis=0)
        null = (np.eye(len(basis)) - basis @ factor).T[redundant]
        own = np.eye(len(basis), dtype=bool)[redundant]
        null[(np.abs(null) * norms <= 1e-6 * norms[redundant, None]) & ~own] = 0.0
        alone = self.local.q[:, index, lonely].T @ basis.T
        alone[np.abs(alone) < 1e-5 * np.linalg.norm(basis, axis=1)] = 0.0
        return np.concatenate([null, alone])


@routine
def _map_back(
    basis: Floats, matrix: Floats, leverage: Floats, rss: Floats, cov: Floats, errors: Floats
) -> bool:
    """The parameters' covariance and errors. Returns whether all is as usual in every fit."""
    usual = True
    for problem in range(len(cov)):
        congruence(basis[problem], matrix[problem], errors[problem], cov[problem])
        for j in range(cov.shape[1]):
            errors[problem, j] = math.sqrt(cov[problem, j, j])
            usual &= basis[problem, j, j] != 0 and _TINY < cov[problem, j, j] < math.inf
        for i in range(leverage.shape[1]):
            usual &= leverage[problem, i] <= 1 - FULL_LEVERAGE
        usual &= math.isfinite(rss[problem])
    return usual
