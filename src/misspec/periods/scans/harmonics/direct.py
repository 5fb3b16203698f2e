"""Sums on a regular grid as a small matrix product: the route for sparse curves.

A frequency is the centre of its block plus an offset, so each exponential is a factor for the
block times a factor for the offset. Offsets come in opposite pairs, which share their four real
products. Higher harmonics are powers of the first, so that all see the same rounded phase.
Phases are always worked out in float64; the products take the precision of the plan's tables.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.grid import Grid
from misspec.periods.scans.harmonics.terms import BLOCK, Terms
from misspec.runtime.kernels import helper, kernel
from misspec.runtime.lane_fft import single_phasor
from misspec.runtime.lane_math import lane_array, phasor, rotate
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    lane_numbers,
    load,
    pick,
    reverse,
    store,
    zeros_like,
)

_COLUMNS = BLOCK // 2 // LANES  # Vectors in half a block.
_Factors = tuple[Lanes, Lanes, Lanes, Lanes]  # Real and imaginary, of one block and of the next.


class Direct(NamedTuple):
    """`offsets` is (harmonic, column, cosine or sine, point, lane), for positive offsets."""

    terms: Terms
    start: float
    step: float
    offsets: Floats


def plan_direct(terms: Terms, grid: Grid, dtype: type = np.float64) -> Direct:
    offsets = lane_array(terms.table[:, 1].max(), _COLUMNS, 2, len(terms.time), dtype=dtype)
    _fill_offsets(terms.time, grid.step, offsets)
    return Direct(terms, float(grid.start), float(grid.step), offsets)


def direct_workspace(plan: Direct) -> Floats:
    """Room for the phasors of a chunk's block centres, and for their weighted powers."""
    return lane_array(2, 2, len(plan.terms.time), dtype=plan.offsets.dtype.type)


@kernel
def _fill_offsets(time: Floats, step: float, offsets: Floats) -> None:
    for column in range(_COLUMNS):
        offset = (lane_numbers() + (column * LANES + 0.5)) * step
        for point in range(len(time)):
            cosine, sine = phasor(offset * time[point])
            real, imaginary = cosine, sine
            for m in range(len(offsets)):
                store(offsets, (m, column, 0, point), real)
                store(offsets, (m, column, 1, point), imaginary)
                real, imaginary = rotate(real, imaginary, cosine, sine)


@helper
def direct_sums(plan: Direct, work: Floats, first: int, count: int, sums: Floats) -> None:
    """Fill one chunk of sums, for `count` frequencies from index `first`."""
    time, strengths, table = plan.terms
    centres = plan.start + plan.step * (lane_numbers() * BLOCK + (first + (BLOCK - 1) / 2))
    for point in range(len(time)):
        if work.itemsize == 4:
            _store_phasor(work, point, *single_phasor(centres * time[point], work[1, 0]))
        else:
            _store_phasor(work, point, *phasor(centres * time[point]))
    for term in range(len(table)):
        row, harmonic, begin, end = table[term, 0], table[term, 1], table[term, 2], table[term, 3]
        for point in range(begin, end):
            real, imaginary = load(work, (0, 0, point)), load(work, (0, 1, point))
            if harmonic == 1:
                real, imaginary = real * strengths[row, point], imaginary * strengths[row, point]
            else:
                lower = load(work, (1, 0, point)), load(work, (1, 1, point))
                real, imaginary = rotate(real, imaginary, *lower)
            store(work, (1, 0, point), real)
            store(work, (1, 1, point), imaginary)
        for column in range(_COLUMNS):
            for block in range(0, (count + BLOCK - 1) // BLOCK, 2):
                at = block, harmonic - 1, column
                if sums.itemsize == 4:
                    even, odd = _products(work, plan.offsets, at, begin, end)
                else:  # The registers hold half as many, and what is not used is not computed.
                    even = _products(work, plan.offsets, at, begin, end)[0]
                    odd = _products(work, plan.offsets, at, begin, end)[1]
                _store_block(sums, block, column, term, even[0], even[1], odd[0], odd[1])
                _store_block(sums, block + 1, column, term, even[2], even[3], odd[2], odd[3])


@helper
def _store_phasor(work: Floats, point: int, cosine: Lanes, sine: Lanes) -> None:
    store(work, (0, 0, point), cosine)
    store(work, (0, 1, point), sine)


@helper
def _products(
    work: Floats, offsets: Floats, at: tuple[int, int, int], begin: int, end: int
) -> tuple[_Factors, _Factors]:
    """The complex factors of two blocks, times the cosines and times the sines of the offsets."""
    (block, m, column), zero = at, zeros_like(work)
    even = odd = zero, zero, zero, zero
    for point in range(begin, end):
        even = _add_factors(even, work, block, point, load(offsets, (m, column, 0, point)))
        odd = _add_factors(odd, work, block, point, load(offsets, (m, column, 1, point)))
    return even, odd


@helper
def _add_factors(sums: _Factors, work: Floats, block: int, point: int, times: Lanes) -> _Factors:
    return (
        sums[0] + times * pick(work, (1, 0, point), block),
        sums[1] + times * pick(work, (1, 1, point), block),
        sums[2] + times * pick(work, (1, 0, point), block + 1),
        sums[3] + times * pick(work, (1, 1, point), block + 1),
    )


@helper
def _store_block(
    sums: Floats,
    block: int,
    column: int,
    term: int,
    real_cosine: Lanes,
    imaginary_cosine: Lanes,
    real_sine: Lanes,
    imaginary_sine: Lanes,
) -> None:
    middle = (2 * block + 1) * _COLUMNS
    above, below = middle + column, middle - 1 - column
    store(sums, (above, term, 0), real_cosine - imaginary_sine)
    store(sums, (above, term, 1), imaginary_cosine + real_sine)
    store(sums, (below, term, 0), reverse(real_cosine + imaginary_sine))
    store(sums, (below, term, 1), reverse(imaginary_cosine - real_sine))
