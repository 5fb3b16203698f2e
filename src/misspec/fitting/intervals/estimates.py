"""Intervals for parameters, for functions of them, and for new observations."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.block import Block
from misspec.models.base import Model
from misspec.models.inputs import Inputs, standardized
from misspec.solve.problems import blocks
from misspec.weights.automatic import LEVEL
from misspec.weights.dependence import trend_test

_MOST_NEIGHBOURS = 100  # Their mean square is then known to 14%.


@dataclass(frozen=True)
class Estimate:
    """Values with their standard errors and the ends of their intervals."""

    value: Floats
    stderr: Floats
    lower: Floats
    upper: Floats


def check_level(level: float | None) -> None:
    if level is None or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")


def parameter_margins(block: Block, level: float) -> Floats:
    """Half the width (m, p) of each parameter's interval."""
    stderr = np.sqrt(np.diagonal(block.cov, axis1=1, axis2=2))
    return np.where(
        np.isinf(stderr), np.inf, block.covariance.critical(block.local.basis, level) * stderr
    )


def function_intervals(
    block: Block, function: Model, inputs: Inputs, level: float | None
) -> Floats:
    """Value, standard error, lower and upper end (4, m, k) of a function at k inputs.

    The ends are the function's own values at the two parameter vectors that would bound a linear
    function. That follows its curvature, where value +- margin would miss on one side.
    """
    function.confirm(block.params, inputs)
    work = function.evaluate(block.params, inputs, function.every)
    value = work[-1]
    gradients = np.moveaxis(np.where(np.isfinite(work[:-1]), work[:-1], 0.0), 0, -1)
    stderr = np.where(np.isnan(value), np.nan, block.stderr(gradients))
    if level is None:
        return np.array([value, stderr, *np.full((2, *value.shape), np.nan)])
    contrasts = gradients @ block.local.basis
    critical = block.covariance.critical(contrasts, level)
    margin = np.where(np.isinf(stderr), np.inf, critical * stderr)
    lower, upper = value - margin, value + margin
    if not function.is_linear and not function.redundant:
        shifts = contrasts @ block.covariance.matrix @ block.local.basis.mT
        shifts *= np.where(stderr > 0, critical / stderr, 0.0)[..., None]
        problems = block.weighted.problems
        below, above = (
            _own_values(function, np.clip(moved, problems.lower, problems.upper), inputs)
            for moved in (block.params[:, None] - shifts, block.params[:, None] + shifts)
        )
        # Past a turning point or a pole the path says nothing about that side.
        followed = np.isfinite(margin)
        lower = np.where(followed & (below <= value), below, lower)
        upper = np.where(followed & (above >= value), above, upper)
    return np.array([value, stderr, lower, upper])


def _own_values(function: Model, params: Floats, inputs: Inputs) -> Floats:
    """The function at each of k inputs under that input's own parameters (m, k, p)."""
    size, count, parameters = params.shape
    if not function.pointwise:
        function.confirm(params[:, 0], inputs)
        return np.stack(
            [function.evaluate(params[:, k], inputs)[0, :, k] for k in range(count)], -1
        )
    columns = np.broadcast_to(inputs.columns, (len(inputs.columns), size, count))
    apart = Inputs(inputs.names, columns.reshape(len(columns), size * count, 1))
    return function.evaluate(params.reshape(-1, parameters), apart).reshape(size, count)


def add_noise(
    block: Block, curve: Floats, inputs: Inputs, sigma: Floats | None, level: float
) -> Floats:
    """The curve's intervals (4, m, k) widened to hold a new observation of that sigma, if known."""
    from scipy.special import stdtrit

    value, stderr, lower, upper = curve
    local = block.local
    squares = local.plain_residuals**2 / local.slack
    dof = np.maximum(local.dof, 1)[:, None] * np.ones(value.shape)
    if sigma is None:
        variance = _nearby_variance(block, squares, inputs, dof)
    else:
        known = block.sample.required_sigma("a prediction with sigma") ** 2
        shares = local.roots**4 / (local.roots**4).sum(-1, keepdims=True)
        excess = np.maximum(np.vecdot(shares, squares - known), 0.0)
        variance = sigma**2 + excess[:, None]
    margin = stdtrit(dof, (1 + level) / 2) * np.sqrt(variance)
    below, above = np.hypot(value - lower, margin), np.hypot(upper - value, margin)
    return np.array([value, np.sqrt(stderr**2 + variance), value - below, value + above])


def _nearby_variance(block: Block, squares: Floats, inputs: Inputs, dof: Floats) -> Floats:
    """The mean squared residual: of the nearest rows where it varies, which lowers `dof` too."""
    from scipy.spatial import KDTree

    problems = block.sample.problems
    variance = (squares.sum(-1) / problems.count)[:, None] * np.ones(dof.shape)
    for index in np.flatnonzero(trend_test(np.sqrt(squares), problems)[2] < LEVEL):
        present, one = problems.present[index], slice(index, index + 1)
        old, new = problems.inputs.take(one).columns[..., present], inputs.take(one).columns
        places = standardized(np.concatenate([old, np.nan_to_num(new)], -1), True)[:, 0].T
        rows, known = present.sum(), squares[index, present]
        count = min(max(round(rows**0.6), 10), rows, _MOST_NEIGHBOURS)
        tree, dof[index] = KDTree(places[:rows]), count
        for part in blocks(len(places) - rows, count):
            variance[index, part] = known[tree.query(places[rows:][part], count)[1]].mean(-1)
    return variance
