"""A rough first pass over a grid: the summed power of the harmonics, as if they were orthogonal.

That needs a third of the sums and no solver, and a few percent of error do no harm. Each lane takes
a piece of the grid. The points are shifted to the piece's centre and spread onto even times, so
that one short FFT gives the whole piece, however many points there are.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.grid import Grid
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_fft import (
    FftTables,
    clear,
    fft_tables,
    load_complex,
    single_phasor,
    store_complex,
    transform,
)
from misspec.runtime.lane_math import lane_array, maximum
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    if_less,
    lane_numbers,
    load,
    store,
    zeros_like,
)
from misspec.runtime.threads import map_threads

# The window is exp(shape sqrt(1 - x^2)) over four steps (Barnett, Magland and af Klinteberg 2019),
# tabulated at so many shifts. It serves the middle three quarters of a transform.
_TAPS, _SHAPE, _SHIFTS = 4, 7.6, 256
_CELL = 4  # Neighbouring frequencies that are judged together, by the highest.
# Long transforms spread the points fewer times, and short ones stay in cache.
_LENGTH_A_POINT, _LENGTHS = 2, (512, 2**16)


class _Spreading(NamedTuple):
    fft: FftTables
    taps: Floats  # (shifts, taps)
    untaper: Floats  # For the power at each frequency of a piece.


class RoughSeries(NamedTuple):
    """Its power is the sum over k of gains_k |sum strength exp(2 pi i k f time)|^2."""

    time: Floats
    strength: Floats
    gains: Floats


def shortlist(
    series: RoughSeries, grid: Grid, least_share: float, most_cells: int, threads: int
) -> Ints:
    """The rising indices of the highest cells of a grid, with one more to either side of each.

    Cells under `least_share` of the highest are left out.
    """
    heights = rough_heights(series, grid, threads)
    flat, (batches, cells, _) = heights.ravel(), heights.shape
    chosen = (flat >= least_share * flat.max()).nonzero()[0]
    if len(chosen) > most_cells:
        # Periods are about as likely in each octave, so a slow peak needs less power.
        middles = (np.arange(batches * LANES).reshape(-1, 1, LANES) + 0.5) * (cells * _CELL)
        log_prior = -np.log(grid.start + grid.step * middles).astype(np.float32)
        log_odds = (heights * len(series.time) + log_prior).ravel()
        chosen = chosen[log_odds[chosen].argpartition(-most_cells)[-most_cells:]]
    batch, cell, lane = np.unravel_index(chosen, heights.shape)
    index = np.empty(len(chosen) * (_CELL + 2), np.int64)
    return index[: _list_cells(np.sort((batch * LANES + lane) * cells + cell), grid.size, index)]


@routine
def _list_cells(cells: Ints, size: int, index: Ints) -> int:
    count = unlisted = 0
    for cell in cells:
        first, unlisted = max(cell * _CELL - 1, unlisted), min((cell + 1) * _CELL + 1, size)
        for i in range(first, unlisted):
            index[count] = i
            count += 1
    return count


def rough_heights(series: RoughSeries, grid: Grid, threads: int) -> Floats:
    """The highest power in each cell, as (batches, cells of a piece, pieces). Past the end, -1."""
    (shortest, longest), enough = _LENGTHS, 2 * grid.size // LANES + 16
    wanted = min(max(_LENGTH_A_POINT * len(series.time), shortest), longest, enough)
    spreading = _spreading(2 ** (wanted.bit_length() - 1))
    piece, steps = len(spreading.untaper), (float(grid.start), float(grid.step), grid.size)
    batches = -(-grid.size // (piece * LANES))
    heights = lane_array(batches, piece // _CELL, dtype=np.float32)

    def work_on(share: int) -> None:
        line, power = lane_array(2, len(spreading.fft.places), 2, dtype=np.float32)
        mine = batches * share // threads, batches * (share + 1) // threads
        _scan_batches(series, *steps, spreading, *mine, line, power.reshape(-1, LANES), heights)

    map_threads(work_on, range(threads), threads)
    return heights


@cache
def _spreading(length: int) -> _Spreading:
    distance = np.arange(_TAPS) - (_TAPS / 2 - 1) - (np.arange(_SHIFTS)[:, None] + 0.5) / _SHIFTS
    taps = np.exp(_SHAPE * (np.sqrt(1 - (2 * distance / _TAPS) ** 2) - 1))
    half = 3 * length // 8
    knots = np.linspace(0, half / length, 128)
    taper = np.cos(2 * np.pi * knots[:, None] * distance.ravel()) @ taps.ravel() / _SHIFTS
    untaper = np.interp(abs(np.arange(-half, half)) / length, knots, taper) ** -2
    return _Spreading(fft_tables(length), taps, untaper)


@routine
def _scan_batches(
    series: RoughSeries,
    start: float,
    step: float,
    size: int,
    spreading: _Spreading,
    begin: int,
    end: int,
    line: Floats,
    power: Floats,
    heights: Floats,
) -> None:
    piece = len(spreading.untaper)
    for batch in range(begin, end):
        first = (lane_numbers() + batch * LANES) * piece
        centre = start + step * (first + piece // 2)
        for row in range(piece):
            store(power, (row,), zeros_like(power))
        for k in range(len(series.gains)):
            _spread(series, spreading, centre * (k + 1), step * (k + 1), line, power[piece:])
            transform(line, spreading.fft.twiddles)
            for row in range(piece):
                real, imaginary = load_complex(line, (row - piece // 2) & (len(line) - 1))
                gain = series.gains[k] * spreading.untaper[row]
                square = real * real + imaginary * imaginary
                store(power, (row,), load(power, (row,)) + square * gain)
        for row in range(0, piece, _CELL):
            highest = zeros_like(power)
            for other in range(row, row + _CELL):
                highest = maximum(load(power, (other,)), highest)
            store(heights, (batch, row // _CELL), if_less(first, size - row, highest, -1.0))


@helper
def _spread(
    series: RoughSeries,
    spreading: _Spreading,
    centre: Lanes,
    step: float,
    line: Floats,
    spare: Floats,
) -> None:
    clear(line)
    for i in range(len(series.time)):
        time = series.time[i]
        cosine, sine = single_phasor(centre * time, spare)
        fine = int(np.floor(time * step * (len(line) * _SHIFTS)))
        for tap in range(_TAPS):
            sample = fine // _SHIFTS + tap - (_TAPS // 2 - 1)
            place = spreading.fft.places[sample & (len(line) - 1)]
            strength = series.strength[i] * spreading.taps[fine & (_SHIFTS - 1), tap]
            real, imaginary = load_complex(line, place)
            store_complex(line, place, real + cosine * strength, imaginary + sine * strength)
