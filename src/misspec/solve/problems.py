"""A block of weighted least-squares problems, and their solutions."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.models.base import Model, is_unbounded
from misspec.models.inputs import Inputs
from misspec.models.ordering import RowOrder, row_order
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.matrices import dot
from misspec.runtime.records import lazy, record

# Problems are taken in blocks of about this many points: few enough to stay in cache, and enough
# that threads seldom wait for the GIL.
BLOCK_POINTS = 131_072
UNWEIGHTED = np.empty((0, 0))
SMALLEST_VALUES = 1e-140  # Smaller data have residuals whose squares are lost.
_EXACT = 1e-22  # The square of a relative error of some thousand roundings.


@record
class Totals:
    count: Ints  # Of the present rows.
    rounding: Floats  # The sum of squares below which a fit is exact, as far as a search can tell.
    fewest: int  # This and the next are of all problems' counts.
    most: int


@record
class Problems:
    """`y` and `root_weights` are (m, n). A missing row has weight zero, and may hold NaN."""

    model: Model
    inputs: Inputs
    y: Floats
    root_weights: Floats
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.y)

    @property
    def for_kernels(self) -> tuple[Floats, Floats]:
        return for_kernel(self.y), for_kernel(self.root_weights)

    @property
    def roots(self) -> Floats:
        """The square roots of the weights, also where the kernels are told UNWEIGHTED."""
        return self.root_weights if self.root_weights.size else _ones(self.y.shape)

    @property
    def present(self) -> Bools:
        return self.root_weights > 0 if self.root_weights.size else np.ones(self.y.shape, bool)

    @lazy
    def totals(self) -> Totals:
        count, rounding = np.empty(len(self.y), np.int64), np.empty(len(self.y))
        rest = _total(*self.for_kernels, count, rounding)
        return Totals(count, rounding, *rest)

    @property
    def count(self) -> Ints:
        return self.totals.count

    @property
    def rounding(self) -> Floats:
        return self.totals.rounding

    @lazy
    def order(self) -> RowOrder:
        """By the first input, with the rows that lack any value as missing."""
        if self.totals.fewest == self.y.shape[1]:
            return self.inputs.order
        return row_order(self.inputs.columns[0], self.root_weights)

    def clipped(self, params: Floats) -> Floats:
        """A copy that lies within the bounds."""
        if is_unbounded(self.lower, self.upper):
            return params.copy()
        return np.minimum(np.maximum(params, self.lower), self.upper, order="C")

    def at_bounds(self, params: Floats) -> Bools:
        if is_unbounded(self.lower, self.upper):
            return np.zeros(params.shape, bool)
        return (params <= self.lower) | (params >= self.upper)

    def take(self, problems: Subset) -> "Problems":
        roots = self.root_weights[problems] if self.root_weights.size else UNWEIGHTED
        inputs = self.inputs.take(problems)
        return Problems(self.model, inputs, self.y[problems], roots, self.lower, self.upper)

    def on_rows(self, rows: Ints, roots: Floats | float = 1.0) -> "Problems":
        """The `rows` (m or 1, k) of each problem, with their root weights times `roots`."""
        y, own = (np.take_along_axis(values, rows, -1) for values in (self.y, self.roots))
        inputs = replace(
            self.inputs, columns=np.take_along_axis(self.inputs.columns, rows[None], -1)
        )
        y, own = np.ascontiguousarray(y), np.ascontiguousarray(own * roots)
        return replace(self, inputs=inputs, y=y, root_weights=own)

    def residuals(self, params: Floats) -> Floats:
        """Times the root weights, and zero in missing rows."""
        residuals = self.y - self.model.evaluate(params, self.inputs)[0]
        if not self.root_weights.size:
            return residuals
        return np.where(self.root_weights > 0, residuals * self.root_weights, 0.0)

    def weighted(self, weights: Floats) -> "Problems":
        """The same rows under other weights."""
        return replace(self, root_weights=np.sqrt(np.where(self.present, weights, 0.0)))


@record
class Solution:
    params: Floats
    rss: Floats
    status: Ints

    def take(self, problems: Subset) -> "Solution":
        return Solution(self.params[problems], self.rss[problems], self.status[problems])

    def put(self, problems: Subset, other: "Solution") -> None:
        self.params[problems], self.rss[problems] = other.params, other.rss
        self.status[problems] = other.status


@routine
def _total(y: Floats, root_weights: Floats, count: Ints, rounding: Floats) -> tuple[int, int]:
    fewest, most = y.shape[1], 0
    for problem in range(len(y)):
        present, squares = y.shape[1], 0.0
        if root_weights.size:
            for i in range(y.shape[1]):
                value = y[problem, i] * root_weights[problem, i]
                squares += value * value if root_weights[problem, i] != 0 else 0.0
                present -= root_weights[problem, i] == 0
        else:
            squares = dot(y[problem], y[problem])
        count[problem], rounding[problem] = present, _EXACT * squares + SMALLEST_VALUES**2
        fewest, most = min(fewest, present), max(most, present)
    return fewest, most


@lru_cache(maxsize=64)
def _ones(shape: tuple[int, ...]) -> Floats:
    """Read-only, and the size of one number."""
    return np.broadcast_to(1.0, shape)


def blocks(problems: int, points: int) -> list[slice]:
    """Slices of near-equal length that cover the problems, each of about BLOCK_POINTS points."""
    if problems * points <= BLOCK_POINTS:
        return [slice(0, problems)] if problems else []
    count = -(-problems // max(BLOCK_POINTS // points, 1))
    return [slice(k * problems // count, (k + 1) * problems // count) for k in range(count)]
