"""A block of weighted least-squares problems, and their solutions."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.models.base import Model
from misspec.models.inputs import Inputs

# Problems are taken in blocks of about this many points: few enough to stay in cache, and enough
# that threads seldom wait for the GIL.
BLOCK_POINTS = 131_072
UNWEIGHTED = np.empty((0, 0))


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
    def roots(self) -> Floats:
        """The square roots of the weights, also where the kernels are told UNWEIGHTED."""
        return self.root_weights if self.root_weights.size else np.broadcast_to(1.0, self.y.shape)

    @property
    def present(self) -> Bools:
        return self.roots > 0

    @property
    def count(self) -> Ints:
        if self.root_weights.size:
            return np.count_nonzero(self.root_weights, axis=-1)
        return np.full(len(self), self.y.shape[1])

    def take(self, problems: Subset) -> "Problems":
        roots = self.root_weights[problems] if self.root_weights.size else UNWEIGHTED
        inputs = self.inputs.take(problems)
        return Problems(self.model, inputs, self.y[problems], roots, self.lower, self.upper)

    def thinned(self, points: int, rng: np.random.Generator) -> "Problems":
        """A random choice of rows, the present ones first, if the model allows it."""
        if self.y.shape[1] <= points or not self.model.pointwise:
            return self
        if self.root_weights.size and not self.root_weights.all():
            order = rng.permutation(self.y.shape[1])
            rows = order[np.argsort(~self.present[:, order], axis=-1, kind="stable")[:, :points]]
        else:
            rows = rng.choice(self.y.shape[1], (1, points), replace=False)
        y, roots = (np.take_along_axis(values, rows, -1).copy() for values in (self.y, self.roots))
        columns = np.take_along_axis(self.inputs.columns, rows[None], -1)
        return replace(self, inputs=replace(self.inputs, columns=columns), y=y, root_weights=roots)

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


def blocks(problems: int, points: int) -> list[slice]:
    """Slices of near-equal length that cover the problems, each of about BLOCK_POINTS points."""
    count = -(-problems // max(BLOCK_POINTS // max(points, 1), 1))
    return [slice(k * problems // count, (k + 1) * problems // count) for k in range(count)]
