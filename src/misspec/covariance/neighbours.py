"""Differences between neighbouring rows, which keep the noise and cancel any smooth misfit."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.models.inputs import standardized

if TYPE_CHECKING:
    from scipy.sparse import sparray
    from scipy.spatial import KDTree

_REPLICATES = 8  # Larger sets of replicates are split, which keeps the matrix sparse.
_LEAST_OWN_SHARE = 0.1  # A difference must keep this much of its own row's noise.
_EXTRA_NEIGHBOURS = 12
_EXACT_ROWS = 5_000
_CACHED = 1 << 14  # Values that are transposed at a time, for SciPy's product.
_CELLS = 1 << 20
_OVERLAPS_KEPT = 1 << 23  # About 100 MB.


class Differences:
    """A sparse matrix D with unit rows: one n x n for all problems, or a block for each.

    For `long` problems, sums over pairs of rows may be estimated from a sample.
    """

    def __init__(self, matrix: "sparray", long: bool = False) -> None:
        self.matrix, self._long = matrix.tocsr(), long

    def __call__(self, vectors: Floats) -> Floats:
        """D v for each of `vectors` (..., m, n)."""
        flat, matrix = vectors.reshape(-1, self.matrix.shape[1]), self.matrix
        out, stride = np.empty(flat.shape), max(_CACHED // flat.shape[1], 1)
        for first in range(0, len(flat), stride):
            out[first : first + stride] = (matrix @ flat[first : first + stride].T).T
        return out.reshape(vectors.shape)

    @cached_property
    def filled(self) -> Floats:
        """1 for each row that is not empty."""
        return np.rint(self.matrix.power(2).sum(1))

    @cached_property
    def T(self) -> "Differences":
        return Differences(self.matrix.T, self._long)

    @cached_property
    def squared_overlaps(self) -> "Differences":
        """D D', squared element by element, for the quadratic forms in degrees of freedom.

        With ten inputs each row overlaps hundreds. The diagonal then stays exact, and evenly
        spaced rows stand for the rest, which leaves those forms unbiased.
        """
        from scipy import sparse

        matrix = self.matrix
        pairs = np.sum(np.bincount(matrix.indices).astype(float) ** 2)
        step = int(pairs // _OVERLAPS_KEPT) + 1 if self._long else 1
        if step == 1:
            return Differences((matrix @ matrix.T).power(2))
        shares = np.where(np.arange(matrix.shape[0]) % step, 0.0, step)
        sampled = (sparse.diags_array(shares**0.5) @ matrix @ matrix.T).power(2)
        return Differences(sampled + sparse.diags_array((1 - shares) * matrix.power(2).sum(1) ** 2))


class NoDifferences(Differences):
    """The identity, which leaves each row its own residual."""

    def __init__(self, points: int) -> None:
        self.filled, self.T, self.squared_overlaps = np.ones(points), self, self

    def __call__(self, vectors: Floats) -> Floats:
        return vectors


def differences(
    columns: Floats, roots: Floats, *, slopes: bool, keep_isolated: bool = True
) -> Differences:
    """Each weighted row less its replicates' mean, or a local fit through its nearest neighbours.

    The local fit is a plane if `slopes`, else a constant. A row that outweighs all its neighbours
    has no difference, and keeps its own residual if `keep_isolated`.
    """
    from scipy import sparse

    if columns.shape[1] == 1 and (roots == roots[0]).all():
        roots = roots[:1]
    places = Places(columns, roots)
    weights = roots.ravel()
    rows, members, valid = places.replicates()
    entries = [_entries(rows, members, _own_residual(weights[members] * valid, ()))]
    least = 2 * len(columns)
    for rows in places.lone_rows(_CELLS // (least * len(columns))):
        for count in range(least, least + _EXTRA_NEIGHBOURS):
            members, valid = places.nearest(rows, count)
            offsets = places.coordinates[:, members] - places.coordinates[:, rows, None]
            residual = _own_residual(weights[members] * valid, offsets if slopes else ())
            enough = residual[:, 0] >= _LEAST_OWN_SHARE
            entries.append(_entries(rows[enough], members[enough], residual[enough]))
            if not len(rows := rows[~enough]):
                break
        entries.append((np.full(len(rows), 1.0 * keep_isolated), rows, rows))
    values, *indices = (np.concatenate(part) for part in zip(*entries, strict=True))
    matrix = sparse.coo_array((values, tuple(indices)), shape=(weights.size,) * 2)
    return Differences(matrix, long=roots.shape[1] > _EXACT_ROWS)


class Places:
    """The distinct inputs of each problem. Rows are numbered through all problems."""

    def __init__(self, columns: Floats, roots: Floats) -> None:
        self.coordinates = standardized(columns, roots > 0).reshape(len(columns), -1)
        present = np.flatnonzero(roots > 0)
        # An extra coordinate puts the problems out of each other's reach in one tree.
        self._reach = 4 * np.sqrt(roots.shape[1] * len(columns))
        self._points = np.vstack(
            [self.coordinates, np.arange(roots.size) // roots.shape[1] * 2 * self._reach]
        )
        # In many dimensions an exact search visits every row, so long data settle for near ones.
        self._slack = max(len(columns) - 3, 0) / 2 if roots.shape[1] > _EXACT_ROWS else 0.0
        self._order = present[np.lexsort(self._points[:, present])]
        moved = np.diff(self._points[:, self._order], prepend=np.nan).any(0)
        self._first = np.flatnonzero(moved)
        self._sizes = np.diff(self._first, append=len(self._order))

    def replicates(self) -> tuple[Ints, Ints, Bools]:
        """Rows that have replicates, and (rows, k) members of their set with themselves first."""
        sizes, first = np.repeat(self._sizes, self._sizes), np.repeat(self._first, self._sizes)
        position = np.flatnonzero(sizes > 1)
        sizes, first = sizes[position], first[position]
        parts = -(-sizes // _REPLICATES)
        part, place = (position - first) % parts, (position - first) // parts
        length = (-(-(sizes - part) // parts))[:, None]
        turn = np.arange(length.max(initial=1))
        members = (first + part)[:, None] + (place[:, None] + turn) % length * parts[:, None]
        return self._order[position], self._order[members], turn < length

    def lone_rows(self, at_a_time: int) -> list[Ints]:
        rows = self._order[self._first[self._sizes == 1]]
        return [rows[first : first + at_a_time] for first in range(0, len(rows), at_a_time)]

    def nearest(self, rows: Ints, count: int) -> tuple[Ints, Bools]:
        """Each lone row, then one row from each of the `count` nearest places, where they exist."""
        distance, found = self._tree.query(
            self._points[:, rows].T, count + 1, eps=self._slack, distance_upper_bound=self._reach
        )
        valid = np.isfinite(distance)
        members = np.where(valid, self._order[self._first[found * valid]], rows[:, None])
        return members, valid

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self._points[:, self._order[self._first]].T, balanced_tree=False)


def _own_residual(roots: Floats, offsets: Iterable[Floats]) -> Floats:
    """What a weighted fit on (1, offsets) leaves of the first member's indicator, for each row."""
    residual = np.zeros(roots.shape)
    residual[:, 0] = 1.0
    basis: list[Floats] = []
    for column in (roots, *(roots * offset for offset in offsets)):
        size = np.vecdot(column, column)
        for earlier in basis:
            column = column - np.vecdot(earlier, column)[:, None] * earlier
        left = np.vecdot(column, column)
        basis.append(column / np.sqrt(np.where(left > 1e-12 * size, left, np.inf))[:, None])
        residual -= basis[-1][:, :1] * basis[-1]
    return residual


def _entries(rows: Ints, members: Ints, residual: Floats) -> tuple[Floats, Ints, Ints]:
    unit = residual / np.sqrt(np.maximum(np.vecdot(residual, residual), 1e-300))[:, None]
    return unit.ravel(), np.repeat(rows, members.shape[1]), members.ravel()
