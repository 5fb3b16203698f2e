"""A block of weighted least-squares problems, and their solutions."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.models.base import Model
from misspec.models.inputs import Inputs
from misspec.runtime.lane_math import for_kernel

# Problems are taken in blocks of about this many points: few enough to stay in cache, and enough
# that threads seldom wait for the GIL.
BLOCK_POINTS = 131_072
UNWEIGHTED = np.empty((0, 0))
SMALLEST_VALUES = 1e-140  # Smaller data have residuals whose squares are lost.
_EXACT = 1e-22  # The square of a relative error of some thousand roundings.


@dataclass(frozen=True)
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
    def for_kernels(self) -> tuple[Floats, Floats, Floats, Floats]:
        y, roots = for_kernel(self.y), for_kernel(self.root_weights)
        return y, roots, for_kernel(self.lower), for_kernel(self.upper)

    @property
    def roots(self) -> Floats:
        """The square roots of the weights, also where the kernels are told UNWEIGHTED."""
        return self.root_weights if self.root_weights.size else _ones(self.y.shape)

    @property
    def present(self) -> Bools:
        return self.root_weights > 0 if self.root_weights.size else np.ones(self.y.shape, bool)

    @property
    def count(self) -> Ints:
        if self.root_weights.size and not self.root_weights.min() > 0:
            return np.count_nonzero(self.root_weights, axis=-1)
        return np.full(len(self), self.y.shape[1])

    @cached_property
    def rounding(self) -> Floats:
        """The sum of squares below which a fit is exact, as far as a search can tell."""
        y = np.where(self.present, self.y * self.roots, 0.0) if self.root_weights.size else self.y
        return _EXACT * np.vecdot(y, y)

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


@dataclass(frozen=True)
class Solution:
    params: Floats
    rss: Floats
    status: Ints

    def take(self, problems: Subset) -> "Solution":
        return Solution(self.params[problems], self.rss[problems], self.status[problems])

    def put(self, problems: Subset, other: "Solution") -> None:
        self.params[problems], self.rss[problems] = other.params, other.rss
        self.status[problems] = other.status


@lru_cache(maxsize=64)
def _ones(shape: tuple[int, ...]) -> Floats:
    """Read-only, and the size of one number."""
    return np.broadcast_to(1.0, shape)


def blocks(problems: int, points: int) -> list[slice]:
    """Slices of near-equal length that cover the problems, each of about BLOCK_POINTS points."""
    count = -(-problems // max(BLOCK_POINTS // max(points, 1), 1))
    return [slice(k * problems // count, (k + 1) * problems // count) for k in range(count)]
