"""The problems at their solutions, in coordinates where the weighted Jacobian is orthonormal.

Every covariance is formed in these coordinates and mapped back at the end, so a badly conditioned
model loses no more digits in its error bars than in its parameters.
"""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, load_within, repeat, store_within, sum_lanes
from misspec.solve.problems import UNWEIGHTED, Problems
from misspec.solve.triangular import CHUNK, triangulate, weigh

FULL_LEVERAGE = 1e-9  # A row with 1 - leverage below this has a parameter to itself.
# A parameter that must grow this many times to move the fit is on a plateau, and counts as held.
_PLATEAU = 1e100
_DERIVED_PRECISION = 1e-10  # Of columns that earlier arithmetic has already rounded.


@dataclass(frozen=True)
class Linearization:
    """A step `basis @ z` in the parameters changes the weighted fit by `z @ q`.

    A direction that the data do not determine has zeros in `q` and in its column of `basis`.
    """

    q: Floats  # (p, m, n)
    residuals: Floats  # (m, n), times the root weights
    leverage: Floats  # (m, n)
    basis: Floats  # (m, p, p)
    factor: Floats  # (m, p + 1, p + 1)
    rss: Floats
    roots: Floats  # (m, n), the root weights
    count: Ints

    @property
    def determined(self) -> Bools:
        return np.diagonal(self.basis, axis1=1, axis2=2) != 0

    @property
    def rank(self) -> Ints:
        return self.determined.sum(-1)

    @property
    def dof(self) -> Ints:
        return self.count - self.rank

    @property
    def slack(self) -> Floats:
        """1 - leverage; infinite at full leverage, so that dividing by it silences the row."""
        slack = 1 - self.leverage
        if not slack.min() >= FULL_LEVERAGE:
            slack[slack < FULL_LEVERAGE] = np.inf
        return slack

    @property
    def plain_residuals(self) -> Floats:
        """The residuals without their weights, and zero in missing rows."""
        return self.residuals / np.where(self.roots > 0, self.roots, 1.0)

    def refitted(self, roots: Floats) -> "Linearization":
        """The linearised problems solved under other weights. Its basis is relative to this one."""
        scale = roots / np.where(self.roots > 0, self.roots, 1.0)
        return regression(self.q, self.residuals, roots, self.count, scale)


def linearize(problems: Problems, params: Floats, held: Bools | None = None) -> Linearization:
    """The problems around `params`, with the `held` (m, p) parameters treated as constants."""
    model = problems.model
    work = model.evaluate(params, problems.inputs, model.every)
    if held is not None and held.any():
        work[:-1][held.T] = 0.0
    local = _whitened(
        work, problems.y, problems.root_weights, model.precision, problems.roots, problems.count
    )
    if np.fmax.reduce(local.basis, None, initial=0.0) > _PLATEAU:
        steps = np.diagonal(local.basis, axis1=1, axis2=2)
        if (idle := steps > _PLATEAU * np.maximum(np.abs(params), 1.0)).any():
            return linearize(problems, params, idle if held is None else idle | held)
    return local


def from_weighted(
    columns: Floats, residuals: Floats, roots: Floats, count: Ints, scale: Floats = UNWEIGHTED
) -> Linearization:
    """From a Jacobian (p, m, n) and residuals that, times any `scale`, carry the root weights."""
    work = np.concatenate([columns, np.zeros((1, *residuals.shape))])
    return _whitened(work, residuals, scale, _DERIVED_PRECISION, roots, count)


def regression(
    columns: Floats, target: Floats, roots: Floats, count: Ints, scale: Floats = UNWEIGHTED
) -> Linearization:
    """As `from_weighted`, with the residuals of the linear fit of `target` to `columns`."""
    local = from_weighted(columns, target, roots, count, scale)
    for j, column in enumerate(local.q):
        local.residuals[...] -= local.factor[:, j, -1:] * column
    local.rss[...] = np.vecdot(local.residuals, local.residuals)
    return local


def _whitened(
    work: Floats, y: Floats, root_weights: Floats, precision: float, roots: Floats, count: Ints
) -> Linearization:
    size, problems = len(work) - 1, len(y)
    basis, factor = np.zeros((problems, size, size)), np.empty((problems, size + 1, size + 1))
    leverage, rss = np.empty(y.shape), np.empty(problems)
    work, y, root_weights = for_kernel(work), for_kernel(y), for_kernel(root_weights)
    scratch = np.empty((size + 2, CHUNK))
    _whiten(work, y, root_weights, precision, factor, basis, leverage, rss, scratch)
    return Linearization(work[:-1], work[-1], leverage, basis, factor, rss, roots, count)


@routine
def _whiten(
    work: Floats,
    y: Floats,
    root_weights: Floats,
    precision: float,
    factors: Floats,
    basis: Floats,
    leverage: Floats,
    rss: Floats,
    scratch: Floats,
) -> None:
    size, points = len(work) - 1, work.shape[2]
    norms, rows = scratch[0, :size], scratch[1:]
    for problem in range(len(y)):
        factor = factors[problem]
        rss[problem] = weigh(work, problem, y, root_weights, problem)
        triangulate(work, problem, precision, factor, norms, rows)
        for j in range(size):
            norms[j] = 1 / factor[j, j] if factor[j, j] > 0 else 0.0
            basis[problem, j, j] = norms[j]
            for i in range(j):
                for k in range(i, j):
                    basis[problem, i, j] -= basis[problem, i, k] * factor[k, j] * norms[j]
        for i in range(0, points, LANES):
            squares = repeat(0.0)
            for j in range(size):
                column = load_within(work, (j, problem, i))
                for k in range(j):
                    column -= factor[k, j] * load_within(work, (k, problem, i))
                column *= norms[j]
                store_within(work, (j, problem, i), column)
                squares += column * column
            store_within(leverage, (problem, i), squares)


def gram(vectors: Floats, scales: Floats) -> Floats:
    """The sum over rows of scale v v', for `vectors` (p, m, n) and `scales` (m, n)."""
    out = np.zeros((len(scales), len(vectors), len(vectors)))
    _gram(for_kernel(vectors), for_kernel(scales), out)
    return out


@routine
def _gram(vectors: Floats, scales: Floats, out: Floats) -> None:
    size, problems, points = vectors.shape
    for problem in range(problems):
        for start in range(0, points, CHUNK):
            for j in range(size):
                for k in range(j + 1):
                    total = repeat(0.0)
                    for i in range(start, min(start + CHUNK, points), LANES):
                        own = load_within(vectors, (j, problem, i))
                        scaled = own * load_within(scales, (problem, i))
                        total += scaled * load_within(vectors, (k, problem, i))
                    out[problem, j, k] += sum_lanes(total)
                    out[problem, k, j] = out[problem, j, k]
