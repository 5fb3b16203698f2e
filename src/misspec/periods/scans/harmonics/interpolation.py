"""Sums at the wanted frequencies from their samples on a lattice: the route for long curves."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.grid import Grid
from misspec.periods.scans.harmonics.lattice import (
    CENTRE,
    OVERSAMPLING,
    POLYNOMIALS,
    REACH,
    TAPS,
    Lattice,
    sample_lattice,
    window,
    window_taps,
)
from misspec.periods.scans.harmonics.terms import BLOCK, Terms
from misspec.runtime.kernels import kernel
from misspec.runtime.lane_math import lane_array
from misspec.runtime.lanes import LANES, load, pick, repeat, store, sum_lanes

_COLUMNS = BLOCK // LANES


class Regular(NamedTuple):
    """A block spans a whole number of samples, so every block has the same interpolating matrix.

    `windows` is (harmonic, column, sample, lane), of which a harmonic uses `spans` samples. For a
    term and a column these begin at `firsts`, and move on by harmonic times `stride` a block.
    """

    harmonics: Ints
    samples: Floats
    firsts: Ints
    stride: int
    spans: Ints
    windows: Floats


class Scattered(NamedTuple):
    harmonics: Ints
    lattice: Lattice
    polynomials: Floats
    frequency: Floats


def block_stride(step: float, baseline: float) -> int:
    """The fewest lattice steps to a block that still oversample the sums."""
    return math.ceil(BLOCK * step * baseline * OVERSAMPLING)


def plan_regular(terms: Terms, baseline: float, grid: Grid, threads: int) -> Regular:
    stride = block_stride(grid.step, baseline)
    spacing = BLOCK * grid.step / stride
    # Blocks are worked in pairs, and whole.
    lattice = sample_lattice(terms, grid.start, grid[grid.size + 2 * BLOCK], spacing, threads)
    harmonics = np.ascontiguousarray(terms.table[:, 1])
    multiples = np.arange(1, harmonics.max() + 1)
    places = grid.start / spacing + np.arange(BLOCK).reshape(_COLUMNS, LANES) * (stride / BLOCK)
    places = multiples[:, None, None] * places
    firsts = np.ceil(places[..., 0]).astype(np.int64) - REACH
    spans = multiples * (LANES - 1) * stride // BLOCK + 2 * REACH + 1
    windows = lane_array(len(multiples), _COLUMNS, spans[-1])
    distance = (places - firsts[..., None])[:, :, None] - np.arange(spans[-1])[:, None]
    # Clipping keeps the far tails out of the subnormal numbers, which are slow.
    windows[:] = window(distance.clip(-TAPS, TAPS))
    firsts = firsts[harmonics - 1] + lattice.origins[:, None]
    return Regular(harmonics, lattice.samples, firsts, stride, spans, windows)


def plan_scattered(terms: Terms, baseline: float, frequency: Floats, threads: int) -> Scattered:
    spacing = 1 / (OVERSAMPLING * baseline)
    lattice = sample_lattice(terms, frequency.min(), frequency.max(), spacing, threads)
    # A copy, since a read-only array would be compiled for as a new type.
    return Scattered(
        np.ascontiguousarray(terms.table[:, 1]), lattice, POLYNOMIALS, frequency.copy()
    )


@kernel
def regular_sums(plan: Regular, first: int, count: int, sums: Floats) -> None:
    """Fill one chunk of sums, for `count` frequencies from index `first`."""
    samples = plan.samples
    for term in range(len(plan.harmonics)):
        m = plan.harmonics[term] - 1
        stride = (m + 1) * plan.stride
        for column in range(_COLUMNS):
            for block in range(0, (count + BLOCK - 1) // BLOCK, 2):
                at = plan.firsts[term, column] + (first // BLOCK + block) * stride
                real = imaginary = next_real = next_imaginary = repeat(0.0)
                for sample in range(plan.spans[m]):
                    taps = load(plan.windows, (m, column, sample))
                    real += taps * pick(samples, (0, at), sample)
                    imaginary += taps * pick(samples, (1, at), sample)
                    next_real += taps * pick(samples, (0, at + stride), sample)
                    next_imaginary += taps * pick(samples, (1, at + stride), sample)
                group = block * _COLUMNS + column
                store(sums, (group, term, 0), real)
                store(sums, (group, term, 1), imaginary)
                store(sums, (group + _COLUMNS, term, 0), next_real)
                store(sums, (group + _COLUMNS, term, 1), next_imaginary)


@kernel
def scattered_sums(plan: Scattered, first: int, count: int, sums: Floats) -> None:
    """As `regular_sums`, for frequencies in any order, with a window worked out for each."""
    spacing, samples, origins = plan.lattice
    for term in range(len(plan.harmonics)):
        for i in range((count + LANES - 1) // LANES * LANES):
            place = plan.frequency[first + min(i, count - 1)] * (plan.harmonics[term] / spacing)
            nearest = np.rint(place)
            at = origins[term] + int(nearest) - CENTRE
            real = imaginary = repeat(0.0)
            for tap in range(0, TAPS, LANES):
                taps = window_taps(plan.polynomials, place - nearest, tap)
                real += taps * load(samples, (0, at + tap))
                imaginary += taps * load(samples, (1, at + tap))
            sums[i // LANES, term, 0, i % LANES] = sum_lanes(real)
            sums[i // LANES, term, 1, i % LANES] = sum_lanes(imaginary)
