"""Intervals for the fitted curve, and for new observations."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.student import t_quantile
from misspec.fitting.block import Block
from misspec.models.base import Model
from misspec.models.inputs import Inputs, standardized
from misspec.solve.problems import Problems, blocks
from misspec.weights.automatic import LEVEL
from misspec.weights.dependence import trend_test

_MOST_WIDENING = 2.0  # Of a margin that is greater than the scatter of the data.
_MOST_NEIGHBOURS = 100  # Their mean square is then known to 14%.


def curve_band(block: Block, inputs: Inputs, level: float | None) -> Floats:
    """Value, standard error, lower and upper end (4, m, k) of the curve at k inputs.

    The band is value +- margin, widened to the model's own values at the two parameter vectors
    that would bound a linear function. Both are continuous, and neither needs a refit.
    """
    function = block.sample.problems.model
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
        below, above = (
            _own_values(function, _moved(block, function, sign * shifts), inputs)
            for sign in (-1, 1)
        )
        # A step that leaves the valley would carry the curve far from the data.
        scatter = np.sqrt(block.rss / block.local.count)[:, None]
        most = np.maximum(_MOST_WIDENING * margin, critical * scatter)
        lower = np.fmin(lower, np.maximum(below, value - most))
        upper = np.fmax(upper, np.minimum(above, value + most))
        lower[np.isnan(margin)] = upper[np.isnan(margin)] = np.nan
    return np.array([value, stderr, lower, upper])


def _moved(block: Block, function: Model, shifts: Floats) -> Floats:
    """The parameters after `shifts` (m, k, p). Nonlinear ones near zero without passing it."""
    params, problems = block.params[:, None], block.sample.problems
    shrinking = (shifts * params < 0) & ~np.isin(function.every, function.linear)
    moved = np.where(shrinking, params * np.exp(shifts / params), params + shifts)
    return np.clip(moved, problems.lower, problems.upper)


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


@dataclass(frozen=True)
class NewNoise:
    """The variance (m, k) of new observations, and its degrees of freedom."""

    variance: Floats
    dof: Floats

    def margin(self, level: float) -> Floats:
        return t_quantile(self.dof, (1 + level) / 2) * np.sqrt(self.variance)


def new_noise(block: Block, values: Floats, inputs: Inputs, sigma: Floats | None) -> NewNoise:
    """The noise about these `values` (m, k) of the curve. `sigma` is its own, if known."""
    local, problems = block.local, block.sample.problems
    if block.set_aside.any():
        problems = problems.weighted(np.where(block.set_aside, 0.0, 1.0))
    squares = np.where(problems.present, local.plain_residuals**2 / local.slack, 0.0)
    dof = np.maximum(local.dof, 1)[:, None] * np.ones(values.shape)
    if sigma is None:
        squares /= _following_the_fit(block, np.nan_to_num(problems.y - block.residuals))
        variance = _nearby_variance(problems, squares, inputs, dof)
        return NewNoise(variance * _following_the_fit(block, values), dof)
    known = block.sample.required_sigma("a new observation's sigma") ** 2
    shares = local.roots**4 / (local.roots**4).sum(-1, keepdims=True)
    excess = np.maximum(np.vecdot(shares, squares - known), 0.0)
    return NewNoise(sigma**2 + excess[:, None], dof)


def with_noise(band: Floats, noise: NewNoise, level: float) -> Floats:
    """The curve's band (4, m, k) widened to hold a new observation."""
    (value, stderr, lower, upper), margin = band, noise.margin(level)
    below, above = np.hypot(value - lower, margin), np.hypot(upper - value, margin)
    return np.array([value, np.sqrt(stderr**2 + noise.variance), value - below, value + above])


def _following_the_fit(block: Block, values: Floats) -> Floats | float:
    """The noise's variance at these values, up to a factor, if the weights took it to vary so."""
    if (law := block.weighted.law) is None:
        return 1.0
    law = replace(law, constant=law.constant[:, :1])
    return np.where(law.varies[:, None], law.at(values), 1.0)


def _nearby_variance(problems: Problems, squares: Floats, inputs: Inputs, dof: Floats) -> Floats:
    """The mean squared residual: of the nearest rows where it varies, which lowers `dof` too."""
    from scipy.spatial import KDTree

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
