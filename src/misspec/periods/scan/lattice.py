"""Samples of the sums on a coarse lattice of frequencies, from which any other is interpolated.

A sum over times within T/2 of 0 is band-limited, so samples 1/(2T) apart fix it. S_m(f) is
S_1(m f), so the harmonics of one series share their samples. One Gaussian window serves twice:
it spreads points onto a grid of times for an FFT, and it interpolates the samples. Its taper is
divided out beforehand in both cases (Dutt and Rokhlin 1993).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Floats, Ints
from misspec.periods.grid import Grid
from misspec.periods.scan.direct import Direct, direct_sums, direct_workspace, plan_direct
from misspec.periods.scan.lane_math import lane_array, phasor, small_exp
from misspec.periods.scan.lanes import LANES, Lanes, lane_numbers, load, store
from misspec.periods.scan.terms import CHUNK, Terms, chunk_of_sums
from misspec.runtime.kernels import inline, kernel
from misspec.runtime.threads import map_threads

Complex = NDArray[np.complex128]

OVERSAMPLING = 2
# At that oversampling, this variance leaves aliases at 1e-12, as does cutting off at this reach.
_VARIANCE = 2.8
REACH = 13
# The window as whole vectors: tap j lies j - CENTRE steps from the nearest sample.
TAPS, CENTRE = 32, 16

# Below this many points a matrix product is quicker than spreading and an FFT.
FFT_POINTS = 12 * LANES
# Samples from one FFT: few enough for the cache, unless spreading the points again costs more.
_PIECE = 4096


def window(distance: Floats) -> Floats:
    return np.exp(distance * distance * (-0.5 / _VARIANCE)) / math.sqrt(2 * math.pi * _VARIANCE)


def _untaper(cycles_per_step: Floats) -> Floats:
    return np.exp(cycles_per_step * cycles_per_step * (2 * math.pi**2 * _VARIANCE))


_WINDOW = window(np.arange(TAPS) - float(CENTRE))


@inline
def window_taps(shift: float, tap: int) -> Lanes:
    """LANES taps from `tap` on, of a window that is off centre by at most half a step."""
    distance = lane_numbers() + (tap - CENTRE - 0.5 * shift)
    return load(_WINDOW, (tap,)) * small_exp(distance * (shift / _VARIANCE))


class Run(NamedTuple):
    """Lattice points `low` up to `high`, of the series that the table's line `term` belongs to."""

    term: int
    low: int
    high: int


class Lattice(NamedTuple):
    """`samples[:, origins[term] + r]` is that term's series at frequency r `spacing`."""

    spacing: float
    samples: Floats
    origins: Ints


def list_runs(terms: Terms, low: float, high: float, spacing: float) -> tuple[list[Run], list[int]]:
    """The stretches of lattice that the frequencies from low to high need, and each term's run."""
    runs: list[Run] = []
    owners = []
    for term, (_, harmonic, first, last) in enumerate(terms.table.tolist()):
        # A margin for the window, and ends on whole vectors.
        begin = (math.floor(harmonic * low / spacing / TAPS) - 1) * TAPS
        end = (math.ceil(harmonic * high / spacing / TAPS) + 1) * TAPS
        # A sample costs about as much as a point, so a short gap is cheaper than a new run.
        gap = last - first if last - first >= FFT_POINTS else 0
        if harmonic > 1 and begin <= runs[-1].high + gap:
            runs[-1] = Run(runs[-1].term, min(begin, runs[-1].low), max(end, runs[-1].high))
        else:
            runs.append(Run(term, begin, end))
        owners.append(len(runs) - 1)
    return runs, owners


def sample_lattice(terms: Terms, low: float, high: float, spacing: float, threads: int) -> Lattice:
    runs, owners = list_runs(terms, low, high, spacing)
    ends = np.cumsum([run.high - run.low for run in runs])
    origins = ends - [run.high for run in runs]
    samples = np.empty((2, ends[-1]))
    strengths = terms.strengths * _untaper(terms.time * spacing)

    def sample(number: int) -> None:
        run, origin = runs[number], origins[number]
        row, _, first, last = terms.table[run.term]
        method = _by_fft if last - first >= FFT_POINTS else _by_products
        grid = Grid(run.low * spacing, spacing, run.high - run.low)
        points = terms.time[first:last], strengths[row, first:last]
        method(*points, grid, samples, origin + run.low)

    map_threads(sample, range(len(runs)), threads)
    return Lattice(spacing, samples, origins[owners])


def _by_products(time: Floats, strengths: Floats, grid: Grid, samples: Floats, at: int) -> None:
    terms = Terms(time, strengths[None], np.array([[0, 1, 0, len(time)]]))
    room = direct_workspace(terms), chunk_of_sums(terms)
    _copy_direct(plan_direct(terms, grid), *room, grid.size, samples, at)


@kernel
def _copy_direct(
    plan: Direct, work: Floats, sums: Floats, size: int, samples: Floats, at: int
) -> None:
    for first in range(0, size, CHUNK):
        count = min(CHUNK, size - first)
        direct_sums(plan, work, first, count, sums)
        for part in range(2):
            for i in range(0, count, LANES):
                store(samples, (part, at + first + i), load(sums, (i // LANES, 0, part)))


def _by_fft(time: Floats, strengths: Floats, grid: Grid, samples: Floats, at: int) -> None:
    """A non-uniform FFT, in equal pieces that are each shifted to centre on frequency 0."""
    pieces = -(-grid.size // max(_PIECE, 4 * len(time)))
    half = _smooth_length(grid.size / pieces / 2)
    length = 2 * half * OVERSAMPLING
    centres = grid[np.arange(half, grid.size + half, 2 * half)]
    padded = lane_array(2, -(-len(time) // LANES)).reshape(2, -1)
    padded[:, : len(time)], padded[:, len(time) :] = (time, strengths), 0.0
    spread = np.zeros((len(centres), length), np.complex128)
    room = lane_array(2), np.empty((2, length // OVERSAMPLING + 2 * TAPS))
    _spread(padded, centres, grid.step * length, *room, spread)
    np.fft.ifft(spread, norm="forward", out=spread)
    untaper = _untaper(np.arange(-half, half) / length)
    _copy_modes(spread, untaper, grid.size, samples, at)


def _smooth_length(least: float) -> int:
    """A length of at least this, and of a window or more, that has only small prime factors."""
    least = max(least, TAPS)
    return min(odd * 2 ** math.ceil(math.log2(least / odd)) for odd in (1, 3, 5, 9, 15, 25))


@kernel
def _spread(
    points: Floats, centres: Floats, scale: float, shifted: Floats, line: Floats, spread: Complex
) -> None:
    """Spread the points, which are rows of times and strengths, at `scale` steps a unit of time."""
    middle = line.shape[1] // 2
    for piece in range(len(centres)):
        for part in range(2):
            for i in range(line.shape[1]):
                line[part, i] = 0.0
        for first in range(0, points.shape[1], LANES):
            cosine, sine = phasor(load(points, (0, first)) * centres[piece])
            store(shifted, (0,), cosine * load(points, (1, first)))
            store(shifted, (1,), sine * load(points, (1, first)))
            for lane in range(LANES):
                position = points[0, first + lane] * scale
                nearest = np.rint(position)
                for tap in range(0, TAPS, LANES):
                    taps = window_taps(position - nearest, tap)
                    at = int(nearest) + middle - CENTRE + tap
                    for part in range(2):
                        store(line, (part, at), load(line, (part, at)) + taps * shifted[part, lane])
        for i in range(line.shape[1]):
            # Negative times wrap round to the end, as the FFT expects.
            spread[piece, i - middle] += complex(line[0, i], line[1, i])


@kernel
def _copy_modes(modes: Complex, untaper: Floats, size: int, samples: Floats, at: int) -> None:
    width = len(untaper)
    for piece in range(len(modes)):
        for i in range(min(width, size - piece * width)):
            mode = modes[piece, i - width // 2]
            samples[0, at + piece * width + i] = mode.real * untaper[i]
            samples[1, at + piece * width + i] = mode.imag * untaper[i]
