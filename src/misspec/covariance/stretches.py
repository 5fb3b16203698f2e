"""A polynomial fitted to each short stretch of a problem's ordered rows."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.matrices import add_multiple, dot, orthonormalise

CUBIC = 4  # Terms.
_NEW_SHARE = 1e-8  # A power of which the lower ones leave less than this is determined by them.


class StretchFits(NamedTuple):
    """(m, stretches) each. Problems with fewer stretches end in empty ones."""

    rows: Floats
    rank: Floats
    rss: Floats
    cubic_rank: Floats
    # Sums of the products of successive rows: in the cubic's columns, and in what it leaves.
    cubic_lag: Floats
    left_lag: Floats
    power: Floats  # (m, stretches, terms): the sum of squares that each degree explains.


def fit_stretches(
    time: Floats, residuals: Floats, roots: Floats, count: Ints, stretches: Ints, terms: int
) -> StretchFits:
    shape = (len(count), stretches.max())
    sums, power = np.zeros((6, *shape)), np.zeros((*shape, terms))
    scratch = np.empty((terms + 2, (count // stretches).max() + 1))
    fits = StretchFits._make([*sums, power])
    _fit(
        for_kernel(time), for_kernel(residuals), for_kernel(roots), count, stretches, scratch, *fits
    )
    return fits


@routine
def _fit(
    time: Floats,
    residuals: Floats,
    roots: Floats,
    count: Ints,
    stretches: Ints,
    scratch: Floats,
    sizes: Floats,
    rank: Floats,
    rss: Floats,
    cubic_rank: Floats,
    cubic_lag: Floats,
    left_lag: Floats,
    power: Floats,
) -> None:
    """Each orthonormal polynomial is the one before times the time, less the earlier ones."""
    terms = power.shape[2]
    for problem in range(len(count)):
        for stretch in range(stretches[problem]):
            first = stretch * count[problem] // stretches[problem]
            rows = (stretch + 1) * count[problem] // stretches[problem] - first
            at, centred, left = (problem, stretch), scratch[terms, :rows], scratch[terms + 1, :rows]
            for i in range(rows):
                centred[i] = time[problem, first + i] - time[problem, first + rows // 2]
                left[i], scratch[0, i] = residuals[problem, first + i], roots[problem, first + i]
            for k in range(terms):
                column = scratch[k, :rows]
                for i in range(rows if k else 0):
                    column[i] = scratch[k - 1, i] * centred[i]
                rank[at] += orthonormalise(scratch, k, rows, _NEW_SHARE**2)
                along = dot(column, left)
                add_multiple(left, -along, column)
                power[problem, stretch, k] = along**2
                if k < CUBIC:
                    cubic_lag[at] += dot(column[1:], column)
                    cubic_rank[at], left_lag[at] = rank[at], dot(left[1:], left)
            sizes[at], rss[at] = rows, dot(left, left)
