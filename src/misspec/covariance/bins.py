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
        self.sizes = self._edges[:, 1:] - self._edges[:, :-1]

    def totals(self, values: Floats) -> Floats:
        if self._width.max() == 1:
            return np.where(self.sizes, values[..., : self.sizes.shape[1]], 0.0)
        return range_sums(values, self._edges[:, :-1], self._edges[:, 1:])

    def means(self, values: Floats) -> Floats:
        return self.totals(values) / np.maximum(self.sizes, 1)

    def deviations(self, values: Floats) -> Floats:
        """(k, m, n) less the mean of its bin, and zero past the last row."""
        rows = np.arange(values.shape[-1])
        bins = np.minimum(rows, self._count - 1) // self._width
        means = at_rows(self.means(values), bins)
        return (values - means) * (rows < self._count)


def range_sums(values: Floats, first: Ints, last: Ints) -> Floats:
    """The sums of `values` (..., m, n) over the ranges (m, k) of their last axis."""
    running = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, -1, out=running[..., 1:])
    return at_rows(running, last) - at_rows(running, first)


def at_rows(values: Floats, rows: Ints) -> Floats:
    """A quicker `np.take_along_axis`, for `values` (..., m, n) and `rows` (m or 1, k)."""
    *leading, size, points = values.shape
    return values.reshape(*leading, -1).take(rows + points * np.arange(size)[:, None], -1)
