"""The problems at their solutions, in coordinates where the weighted Jacobian is orthonormal.

Every covariance is formed in these coordinates and mapped back at the end, so a badly conditioned
model loses no more digits in its error bars than in its parameters.
"""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.models.interpreter import copying
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, load, load_within, repeat, store, store_within, sum_lanes
from misspec.runtime.records import record
from misspec.solve.problems import UNWEIGHTED, Problems
from misspec.solve.sweep import (
    NOTHING_HELD,
    Supplies,
    cross_products,
    filled,
    for_hold,
    hold,
    laid_out,
    refill,
    supplies,
    supplies_at,
    triangulate,
)
from misspec.solve.triangular import invert_triangle

FULL_LEVERAGE = 1e-9  # A row with 1 - leverage below this has a parameter to itself.
# A parameter that must grow this many times to move the fit is on a plateau, and counts as held.
_PLATEAU = 1e100
_DERIVED_PRECISION = 1e-10  # Of columns that earlier arithmetic has already rounded.
_CHUNK = 512  # Rows at a time, to keep every column's share in the first-level cache.


@record
class Linearization:
    """A step `basis @ z` in the parameters changes the weighted fit by `z @ q`.

    A direction that the data do not determine has zeros in `q` and in its column of `basis`.
    The arrays, but for `roots`, are ready for kernels.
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


def linearize(
    problems: Problems, params: Floats, held: Bools | None = None, *, rows: bool = True
) -> Linearization:
    """The problems around `params`, with the `held` (m, p) parameters treated as constants.

    Without `rows`, which take half of the time, q, the residuals and the leverage are empty.
    """
    given = supplies_at(problems, params, problems.model.every)
    kept, roots = for_hold(held), problems.roots if rows else np.empty((len(params), 0))
    local, longest = _whitened(given, for_kernel(params), kept, roots, problems.count)
    if longest > _PLATEAU:
        steps = np.diagonal(local.basis, axis1=1, axis2=2)
        if (idle := steps > _PLATEAU * np.maximum(np.abs(params), 1.0)).any():
            return linearize(problems, params, idle if held is None else idle | held, rows=rows)
    return local


def from_weighted(
    columns: Floats, residuals: Floats, roots: Floats, count: Ints, scale: Floats = UNWEIGHTED
) -> Linearization:
    """From a Jacobian (p, m, n) and residuals that, times any `scale`, carry the root weights."""
    given = supplies(copying(len(columns), zeros=1), columns, residuals, scale, _DERIVED_PRECISION)
    return _whitened(given, np.empty((len(residuals), len(columns))), NOTHING_HELD, roots, count)[0]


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
    given: Supplies, params: Floats, held: Bools, roots: Floats, count: Ints
) -> tuple[Linearization, float]:
    """Also returns the longest step that any basis takes in its own parameter."""
    problems, size = params.shape
    basis, factor = np.zeros((problems, size, size)), np.empty((problems + 1, size + 1, size + 1))
    rows, rss = np.empty((size + 2, *roots.shape)), np.empty(problems)
    longest = _whiten(given, params, held, factor, basis, rss, rows)
    local = Linearization(rows[:-2], rows[-2], rows[-1], basis, factor[:-1], rss, roots, count)
    return local, longest


@routine
def _whiten(
    given: Supplies,
    params: Floats,
    held: Bools,
    factors: Floats,
    basis: Floats,
    rss: Floats,
    rows: Floats,
) -> float:
    """`rows` receives q, the residuals and the leverage. The last factor is scratch."""
    sweep, longest = laid_out(given), 0.0
    tile, size, products = sweep.tile, len(sweep.norms), factors[len(params)]
    for problem in range(len(params)):
        factor, own, inverse = factors[problem], params[problem], basis[problem]
        hold(sweep, held, problem)
        rss[problem] = cross_products(sweep, own, problem, products)
        triangulate(sweep, own, problem, products, factor)
        invert_triangle(factor, inverse)
        for j in range(size):
            longest = max(longest, inverse[j, j])
        for start in range(0, rows.shape[2], tile.shape[1]):
            refill(sweep, own, problem, start)
            for i in range(0, filled(sweep, start), LANES):
                squares = repeat(0.0)
                for j in range(size):
                    column = load(tile, (j, i))
                    for k in range(j):
                        column -= factor[k, j] * load(tile, (k, i))
                    column *= inverse[j, j]
                    store(tile, (j, i), column)
                    store_within(rows, (j, problem, start + i), column)
                    squares += column * column
                store_within(rows, (size, problem, start + i), load(tile, (size, i)))
                store_within(rows, (size + 1, problem, start + i), squares)
    return longest


def gram(vectors: Floats, scales: Floats) -> Floats:
    """The sum over rows of scale v v', for `vectors` (p, m, n) and `scales` (m, n)."""
    out = np.zeros((len(scales), len(vectors), len(vectors)))
    _gram(for_kernel(vectors), for_kernel(scales), out)
    return out


@routine
def _gram(vectors: Floats, scales: Floats, out: Floats) -> None:
    for problem in range(len(out)):
        fill_gram(vectors, problem, scales[problem], out[problem])


@helper
def fill_gram(vectors: Floats, problem: int, scales: Floats, out: Floats) -> None:
    """`gram` for one problem."""
    for start in range(0, len(scales), _CHUNK):
        for j in range(len(out)):
            for k in range(j + 1):
                total = repeat(0.0)
                for i in range(start, min(start + _CHUNK, len(scales)), LANES):
                    scaled = load_within(vectors, (j, problem, i)) * load_within(scales, (i,))
                    total += scaled * load_within(vectors, (k, problem, i))
                out[j, k] = out[k, j] = sum_lanes(total) + (out[j, k] if start else 0.0)
