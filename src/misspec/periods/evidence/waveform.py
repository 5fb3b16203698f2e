"""The curve of a close fit, and its derivatives.

`Population` says what the stretch, the modes and the extra harmonics mean.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.elementary import absolute
from misspec.periods.signals.population import ShapeTables
from misspec.periods.signals.shape import MODES, PHASES
from misspec.runtime.kernels import helper, subroutine
from misspec.runtime.lane_math import lane_rows, phasor, rotate
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    if_less,
    load,
    nearest_whole,
    pick,
    repeat,
    store,
)

_PLACE = 2 * (1 + MODES)  # The row of a lookup that follows those copied from the table.
LOOKUP_ROWS = _PLACE + 1


class ParameterPlaces(NamedTuple):
    """Where each kind of parameter begins in a fit's vector, which opens with the bands' offsets.

    Those from `stretch` on have standard normal priors.
    """

    log_amplitude: int  # One for each band, so this is also the number of bands.
    phase: int
    drift: int  # Of the phase, over the baseline.
    stretch: int
    mode: int
    harmonic: int  # A cosine and a sine for each.
    size: int


def parameter_places(bands: int, harmonics: int) -> ParameterPlaces:
    counts = [bands, bands, 1, 1, 1, MODES, 2 * harmonics]
    return ParameterPlaces(*accumulate(counts))


class Waveform(NamedTuple):
    """One fit's curve."""

    shape: int
    frequency: float
    baseline: float
    unit: float  # The amplitude that scales the modes and harmonics; its sign is the shape's.
    theta: Floats


def design_at(
    time: Floats, band: Ints, tables: ShapeTables, at: ParameterPlaces, wave: Waveform
) -> Floats:
    """The derivatives and then the curve, a row each, at any times."""
    count = len(time)
    points, design = lane_rows(2, count), lane_rows(at.size + 1, count)
    points[0, :count], points[1, :count] = time, band
    linearise(points[0], points[1], tables, at, wave, design, lane_rows(LOOKUP_ROWS, LANES))
    return design[:-1, :count]


@subroutine
def linearise(
    time: Floats,
    band: Floats,
    tables: ShapeTables,
    at: ParameterPlaces,
    wave: Waveform,
    design: Floats,
    lookup: Floats,
) -> None:
    """Put each time's derivatives in a column of `design`, and the curve in the last row.

    The times and their bands fill whole vectors.
    """
    shape, frequency, baseline, unit, theta = wave
    stretch, roughness, bands = tables.stretch[shape], tables.roughness[shape], at.log_amplitude
    warp = stretch * theta[at.stretch]
    for i in range(0, len(time), LANES):
        cycles = load(time, (i,)) * frequency + theta[at.phase]
        cos, sin = phasor(cycles)
        lever = sin * cos * (1 / (2 * np.pi))
        part = _look_up(tables.cycles[shape], cycles + lever * warp, lookup)
        height, rise = _interpolated(lookup, 0, part)
        curve = rate = repeat(0.0)
        for b in range(bands):
            mine = if_less(absolute(load(band, (i,)) - b), 0.5, 1.0, 0.0)
            amplitude = mine * np.copysign(np.exp(theta[bands + b]), unit)
            store(design, (b, i), mine)
            store(design, (bands + b, i), amplitude * height)
            curve += mine * theta[b] + amplitude * height
            rate += amplitude * rise
        for mode in range(MODES):
            height, rise = _interpolated(lookup, 1 + mode, part)
            store(design, (at.mode + mode, i), height * unit)
            curve += height * (unit * theta[at.mode + mode])
            rate += rise * (unit * theta[at.mode + mode])
        store(design, (at.stretch, i), rate * lever * (PHASES * stretch))
        slope = rate * PHASES * (1.0 + (cos * cos - sin * sin) * warp)
        c, s = cos, sin
        for row in range(at.harmonic, at.size, 2):
            sd = unit * roughness / ((row - at.harmonic) // 2 + 1)
            even, odd, turn = theta[row], theta[row + 1], 2 * np.pi * unit * roughness
            store(design, (row, i), c * sd)
            store(design, (row + 1, i), s * sd)
            curve = curve + c * (sd * even) + s * (sd * odd)
            slope = slope + c * (turn * odd) - s * (turn * even)
            c, s = rotate(c, s, cos, sin)
        store(design, (at.phase, i), slope)
        store(design, (at.drift, i), slope * load(time, (i,)) * (1 / baseline))
        store(design, (at.size, i), curve)


@helper
def _look_up(table: Floats, cycles: Lanes, lookup: Floats) -> Lanes:
    """Copy the table's two rows around each phase, and give the share of the way between them."""
    position = (cycles - nearest_whole(cycles)) * PHASES
    below = nearest_whole(position - 0.5)
    store(lookup, (_PLACE, 0), if_less(below, PHASES, below, 0.0))  # A failed step leaves NaN.
    for lane in range(LANES):
        k = int(lookup[_PLACE, lane]) & (PHASES - 1)
        for column in range(_PLACE):
            lookup[column, lane] = pick(table, (k, 0), column)
    return position - below


@helper
def _interpolated(lookup: Floats, column: int, part: Lanes) -> tuple[Lanes, Lanes]:
    """One of the table's curves, and its rise over a step."""
    below = load(lookup, (column, 0))
    rise = load(lookup, (column + 1 + MODES, 0)) - below
    return below + part * rise, rise
