"""A few parameters of a fit of many groups, as a small linear fit with their estimates and errors.

Its sum of squares is the squared distance from the estimates, in errors. Tests, regions and derived
quantities then need no code of their own.
"""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.estimator import ByContrast, Covariance, Estimator, Fitted
from misspec.fitting.block import Block
from misspec.fitting.groups.groups_block import GroupsBlock
from misspec.models.families import Linear
from misspec.models.inputs import Inputs
from misspec.solve.problems import UNWEIGHTED, Problems, Solution
from misspec.solve.solver import Search
from misspec.solve.status import Status
from misspec.weights.weighting import Equal, FitSample, Weighted

_SPARE_ROWS = 100  # Of zeros, or the small fit would count as one with no residuals.
_LEAST_VARIANCE = 1e-14  # Of a correlation matrix's axis, so that it can be inverted.


def marginal_block(block: GroupsBlock, names: tuple[str, ...], positions: Ints) -> Block:
    model, values = Linear(intercept=False).build(names), block.params[:, positions]
    errors, unit = block.arrow.errors[positions], np.eye(len(names))
    known = np.isfinite(errors) & (errors > 0)
    scales = np.where(known, errors, np.inf)
    correlation = block.arrow.matrices(positions[None])[0] / np.outer(scales, scales)
    variances, axes = np.linalg.eigh(np.where(np.outer(known, known), correlation, unit))
    design = axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) / scales[:, None]
    design = np.pad(design, ((0, 0), (0, _SPARE_ROWS)))
    lower, upper = block.sample.problems.lower[positions], block.sample.problems.upper[positions]
    problems = Problems(
        model, Inputs(names, design[:, None]), values @ design, UNWEIGHTED, lower, upper
    )
    status = np.where(block.status < Status.NOT_CONVERGED, Status.OK, Status.NOT_CONVERGED)
    solution = Solution(values, np.zeros(1), status)
    weighted = Weighted(problems, solution, np.full(1, Equal.rule), np.full(1, np.nan))
    sample = FitSample(problems, values, Search())
    return Block(block.rows, sample, weighted, _AsFound(block, positions))


@dataclass(frozen=True)
class _AsFound(Estimator):
    block: GroupsBlock
    positions: Ints

    def estimate(self, fitted: Fitted) -> Covariance:
        return _Satterthwaite(self, fitted.local.factor[:, :-1, :-1])


class _Satterthwaite(ByContrast):
    def __init__(self, found: _AsFound, factor: Floats) -> None:
        super().__init__(np.eye(factor.shape[1])[None], np.nan, found.block.covariance.recipe)
        self.from_residuals, self._found, self._factor = False, found, factor

    def reference(self, contrasts: Floats) -> tuple[Floats, Floats]:
        return self._found.block.arrow.reference(contrasts @ self._factor, self._found.positions)
