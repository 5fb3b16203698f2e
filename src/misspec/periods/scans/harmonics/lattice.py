"""Samples of the sums on a coarse lattice of frequencies, from which any other is interpolated.

A sum over times within T/2 of 0 is band-limited, so samples 1/(2T) apart fix it. S_m(f) is
S_1(m f), so the harmonics of one series share their samples. One Gaussian window serves twice:
it spreads points onto a grid of times for an FFT, and it interpolates the samples. Its taper is
divided out beforehand in both cases (Dutt and Rokhlin 1993).
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Floats, Ints
from misspec.periods.grid import Grid
from misspec.periods.scans.harmonics.direct import (
    Direct,
    direct_sums,
    direct_workspace,
    plan_direct,
)
from misspec.periods.scans.harmonics.terms import CHUNK, Terms, chunk_of_sums
from misspec.runtime.kernels import kernel
from misspec.runtime.lane_math import lane_array, phasor
from misspec.runtime.lanes import LANES, Lanes, load, store
from misspec.runtime.memory import keep_freed_memory
from misspec.runtime.threads import map_threads

Complex = NDArray[np.complex128]

OVERSAMPLING = 2
# At that oversampling, this variance leaves aliases at 1e-12, as does cutting off at this reach.
_VARIANCE = 2.8
REACH = 13
# The window as whole vectors: tap j lies j - CENTRE steps from the nearest sample.
TAPS, CENTRE = 32, 16
_DEGREE = 10

# Below this many points a matrix product is quicker than spreading and an FFT.
FFT_POINTS = 256 if LANES == 32 else 128
# Samples from one FFT: few enough for the cache, unless spreading the points again costs more.
_PIECE = 4096
# Setting up a run takes as long as this many samples.
RUN_SAMPLES = 3000
_SMOOTH_LENGTHS = sorted(base << k for base in (32, 36, 40, 45, 48, 54, 60) for k in range(24))


def window(distance: Floats) -> Floats:
    return np.exp(distance * distance * (-0.5 / _VARIANCE)) / math.sqrt(2 * math.pi * _VARIANCE)


def _untaper(places: Floats, cycles_per_step: float) -> Floats:
    """One over the window's Fourier transform, at `places` times `cycles_per_step`."""
    factor = places * (cycles_per_step * math.pi * math.sqrt(2 * _VARIANCE))
    return np.exp(np.square(factor, out=factor), out=factor)


def _window_polynomials() -> Floats:
    """Each tap as a polynomial in the shift, highest power first, good to 1e-13."""
    shifts = np.cos(np.pi * (np.arange(_DEGREE + 1) + 0.5) / (_DEGREE + 1)) / 2
    taps = window(np.arange(TAPS) - CENTRE - shifts[:, None])
    polynomials = lane_array(len(shifts), TAPS // LANES).reshape(len(shifts), TAPS)
    polynomials[:] = np.linalg.solve(np.vander(shifts), taps)
    return polynomials


# Kernels take this as an argument, since a constant would lose its alignment.
POLYNOMIALS = _window_polynomials()


@kernel
def window_taps(polynomials: Floats, shift: float, tap: int) -> Lanes:
    """LANES taps from `tap` on, of a window that is off centre by at most half a step."""
    taps = load(polynomials, (0, tap))
    for power in range(1, _DEGREE + 1):
        taps = taps * shift + load(polynomials, (power, tap))
    return taps


class LatticeRun(NamedTuple):
    """Lattice points `low` up to `high`, of the series that the table's line `term` belongs to."""

    term: int
    low: int
    high: int


class Lattice(NamedTuple):
    """`samples[:, origins[term] + r]` is that term's series at frequency r `spacing`."""

    spacing: float
    samples: Floats
    origins: Ints


def list_runs(
    terms: Terms, low: float, high: float, spacing: float
) -> tuple[list[LatticeRun], list[int]]:
    """The stretches of lattice that the frequencies from low to high need, and each term's run."""
    runs: list[LatticeRun] = []
    owners = []
    for term, (_, harmonic, first, last) in enumerate(terms.table.tolist()):
        # A margin for the window, and ends on whole vectors.
        begin = (math.floor(harmonic * low / spacing / TAPS) - 1) * TAPS
        end = (math.ceil(harmonic * high / spacing / TAPS) + 1) * TAPS
        # A sample costs about as much as a point, so a short gap is cheaper than a new run.
        gap = RUN_SAMPLES + (last - first if last - first >= FFT_POINTS else 0)
        if harmonic > 1 and begin <= runs[-1].high + gap:
            runs[-1] = LatticeRun(runs[-1].term, min(begin, runs[-1].low), max(end, runs[-1].high))
        else:
            runs.append(LatticeRun(term, begin, end))
        owners.append(len(runs) - 1)
    return runs, owners


def sample_lattice(terms: Terms, low: float, high: float, spacing: float, threads: int) -> Lattice:
    runs, owners = list_runs(terms, low, high, spacing)
    ends = np.cumsum([run.high - run.low for run in runs])
    origins = ends - [run.high for run in runs]
    keep_freed_memory()
    samples = np.empty((2, ends[-1]))
    strengths = terms.strengths * _untaper(terms.time, spacing)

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
    plan = plan_direct(terms, grid)
    _copy_direct(plan, direct_workspace(plan), chunk_of_sums(terms), grid.size, samples, at)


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
    half = _SMOOTH_LENGTHS[bisect_left(_SMOOTH_LENGTHS, grid.size / pieces / 2)]
    length = 2 * half * OVERSAMPLING
    centres = grid.start + grid.step * np.arange(half, grid.size + half, 2 * half)
    spread = np.zeros((len(centres), length), np.complex128)
    room = np.zeros((3, LANES)), np.empty((2, length // OVERSAMPLING + 2 * TAPS))
    _spread(time, strengths, centres, grid.step * length, POLYNOMIALS, *room, spread)
    np.fft.ifft(spread, norm="forward", out=spread)
    untaper = _untaper(np.arange(-half, half, dtype=np.float64), 1 / length)
    _copy_modes(spread, untaper, grid.size, samples, at)


@kernel
def _spread(
    time: Floats,
    strengths: Floats,
    centres: Floats,
    scale: float,
    polynomials: Floats,
    batch: Floats,
    line: Floats,
    spread: Complex,
) -> None:
    """Spread the points, shifted by each centre in turn, at `scale` steps to a unit of time."""
    middle = line.shape[1] // 2
    for piece in range(len(centres)):
        for part in range(2):
            for i in range(line.shape[1]):
                line[part, i] = 0.0
        for first in range(0, len(time), LANES):
            count = min(LANES, len(time) - first)
            for lane in range(count):
                batch[2, lane] = time[first + lane]
            cosine, sine = phasor(load(batch, (2,)) * centres[piece])
            store(batch, (0,), cosine)
            store(batch, (1,), sine)
            for lane in range(count):
                position = batch[2, lane] * scale
                nearest = np.rint(position)
                for tap in range(0, TAPS, LANES):
                    taps = window_taps(polynomials, position - nearest, tap)
                    at = int(nearest) + middle - CENTRE + tap
                    for part in range(2):
                        strength = batch[part, lane] * strengths[first + lane]
                        store(line, (part, at), load(line, (part, at)) + taps * strength)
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
