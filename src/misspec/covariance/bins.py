"""Runs of successive rows, for looking at long data on a coarser scale."""

import numpy as np

from misspec.arrays import Floats, Ints


class RowBins:
    """At most `most` runs of equal length, but for the last, over each problem's first `count`."""

    def __init__(self, count: Ints, most: int) -> None:
        self._count = np.maximum(count, 1)[:, None]
        self._width = -(-self._count // most)
        bins = (-(-self._count // self._width)).max()
        self._edges = np.minimum(np.arange(bins + 1) * self._width, self._count)
        self.sizes = np.diff(self._edges)

    def totals(self, values: Floats) -> Floats:
        return range_sums(values, self._edges[:, :-1], self._edges[:, 1:])

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / np.maximum(self.sizes, 1)

    def deviations(self, values: Floats) -> Floats:
        """(k, m, n) less the mean of its bin, and zero past the last row."""
        rows = np.arange(values.shape[-1])
        bins = np.minimum(rows, self._count - 1) // self._width
        means = np.take_along_axis(self.means(values), bins[None], -1)
        return (values - means) * (rows < self._count)


def range_sums(values: Floats, first: Ints, last: Ints) -> Floats:
    """The sums of `values` (..., m, n) over the ranges (m, k) of their last axis."""
    running = np.insert(values.cumsum(-1), 0, 0.0, axis=-1)
    shape = (*values.shape[:-1], first.shape[-1])
    below, above = (
        np.take_along_axis(running, np.broadcast_to(ends, shape), -1) for ends in (first, last)
    )
    return above - below
