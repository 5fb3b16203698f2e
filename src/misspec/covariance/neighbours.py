"""Differences between neighbouring rows, which keep the noise and cancel any smooth misfit."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.places import EXACT_ROWS, Places
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, load, load_within, repeat, store, store_within
from misspec.runtime.matrices import add_multiple, dot, orthonormalise

if TYPE_CHECKING:
    from scipy.sparse import sparray

_LEAST_OWN_SHARE = 0.1  # A difference must keep this much of its own row's noise.
_NEW_SQUARE = 1e-12  # The other coordinates determine one if they leave less of its square.
_EXTRA_NEIGHBOURS = 12
_WIDEST_BAND = 8  # To each side. Sorted inputs keep their neighbours so near the diagonal.
_CACHED = 1 << 14  # Values that are transposed at a time, for SciPy's product.
_ROWS_AHEAD = 8  # A row is read back at other offsets, which stalls if it was only just written.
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
        # A band's zeros reach across blocks, and would pass on the NaNs of a problem that failed.
        if flat.shape[1] == vectors.shape[-1] and (band := self._band) is not None:
            _along_diagonals(
                band, for_kernel(flat), np.zeros((_ROWS_AHEAD, band.shape[1] + len(band))), out
            )
        else:
            for first in range(0, len(flat), stride):
                out[first : first + stride] = (matrix @ flat[first : first + stride].T).T
        return out.reshape(vectors.shape)

    @cached_property
    def _band(self) -> Floats | None:
        """The diagonals of a matrix that all problems share, if they are few."""
        if (size := self.matrix.shape[0]) > EXACT_ROWS:
            return None
        rows = np.arange(size).repeat(np.diff(self.matrix.indptr))
        ahead = self.matrix.indices - rows
        if (reach := np.abs(ahead).max(initial=0)) > _WIDEST_BAND:
            return None
        band = np.zeros((2 * reach + 1, size + LANES))
        band[reach + ahead, rows] = self.matrix.data
        return band

    @cached_property
    def filled(self) -> Floats:
        """1 for each row that is not empty."""
        return np.rint(self.matrix.power(2) @ np.ones(self.matrix.shape[1]))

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
    weights, coordinates = for_kernel(roots.ravel()), for_kernel(places.coordinates)
    members, valid = places.replicates()
    parts = [(members, _entries(members, valid, weights, coordinates[:0])[0])]
    least = 2 * len(columns)
    for lone in places.lone(_CELLS // (least * len(columns))):
        for count in range(least, least + _EXTRA_NEIGHBOURS):
            members, valid = places.nearest(lone, count)
            entries, share = _entries(members, valid, weights, coordinates[: None if slopes else 0])
            enough = share >= _LEAST_OWN_SHARE
            parts.append((members.compress(enough, 0), entries.compress(enough, 0)))
            if not len(lone := lone[~enough]):
                break
        parts.append((members[~enough, :1], np.full((len(lone), 1), 1.0 * keep_isolated)))
    flat = ((each.ravel(), own[:, 0].repeat(own.shape[1]), own.ravel()) for own, each in parts)
    values, *indices = map(np.concatenate, zip(*flat, strict=True))
    matrix = sparse.coo_array((values, tuple(indices)), shape=(weights.size,) * 2)
    return Differences(matrix, long=roots.shape[1] > EXACT_ROWS)


def _entries(
    members: Ints, valid: Bools, roots: Floats, coordinates: Floats
) -> tuple[Floats, Floats]:
    """Rows of unit length for the first of each set of members, and its share of its own noise."""
    entries, share = np.empty(members.shape), np.empty(len(members))
    basis = np.empty((len(coordinates) + 1, members.shape[1]))
    _own_residuals(members, valid, roots, coordinates, basis, entries, share)
    return entries, share


@routine
def _own_residuals(
    members: Ints,
    valid: Bools,
    roots: Floats,
    coordinates: Floats,
    basis: Floats,
    entries: Floats,
    share: Floats,
) -> None:
    """What a weighted fit on (1, coordinates) leaves of the first member's indicator."""
    count = members.shape[1]
    for row in range(len(members)):
        own = members[row, 0]
        for k in range(count):
            entries[row, k] = k == 0
        for j in range(len(basis)):
            column = basis[j]
            for k in range(count):
                member = members[row, k]
                offset = coordinates[j - 1, member] - coordinates[j - 1, own] if j else 1.0
                column[k] = roots[member] * valid[row, k] * offset
            orthonormalise(basis, j, count, _NEW_SQUARE)
            add_multiple(entries[row], -column[0], column)
        share[row], size = entries[row, 0], dot(entries[row], entries[row]) + 1e-300
        for k in range(count):
            entries[row, k] /= np.sqrt(size)


@routine
def _along_diagonals(band: Floats, vectors: Floats, padded: Floats, out: Floats) -> None:
    """Row k of the `band` holds each row's entry for the value k - len(band) // 2 further on."""
    for first in range(0, len(vectors), len(padded)):
        some = range(first, min(first + len(padded), len(vectors)))
        for v in some:
            for i in range(0, vectors.shape[1], LANES):
                store(padded, (v - first, len(band) // 2 + i), load_within(vectors, (v, i)))
        for v in some:
            for i in range(0, vectors.shape[1], LANES):
                total = repeat(0.0)
                for k in range(len(band)):
                    total += load(band, (k, i)) * load(padded, (v - first, i + k))
                store_within(out, (v, i), total)
