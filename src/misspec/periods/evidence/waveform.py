"""The curve of a close fit, and its derivatives.

`Population` says what the stretch, the modes and the extra harmonics mean.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.signals.population import ShapeTables
from misspec.periods.signals.shape import MODES, PHASES
from misspec.runtime.kernels import routine

_SINE = np.sin(2 * np.pi * np.arange(PHASES + PHASES // 4 + 1) / PHASES)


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


class WaveformScratch(NamedTuple):
    cos1: Floats
    sin1: Floats
    cos: Floats
    sin: Floats
    amplitude: Floats


def waveform_scratch(points: int, bands: int) -> WaveformScratch:
    return WaveformScratch(*np.empty((len(WaveformScratch._fields), max(points, bands))))


@routine
def linearise(
    time: Floats,
    band: Ints,
    tables: ShapeTables,
    at: ParameterPlaces,
    wave: Waveform,
    design: Floats,
    scratch: WaveformScratch,
) -> None:
    """Put each time's derivatives in a column of `design`, and the curve in the last row."""
    shape, frequency, baseline, unit, theta = wave
    table, stretch, roughness = tables.cycles[shape], tables.stretch[shape], tables.roughness[shape]
    size, count, bands = at.size, len(time), at.log_amplitude
    cos1, sin1, cos, sin, amplitude = scratch
    curve, slope = design[size], design[at.phase]
    for b in range(bands):
        amplitude[b] = np.copysign(np.exp(theta[bands + b]), unit)
        for i in range(count):
            design[b, i] = design[bands + b, i] = 0
    warp = stretch * theta[at.stretch]
    for i in range(count):
        b, cycles = band[i], frequency * time[i] + theta[at.phase]
        k, part = _locate(cycles)
        s = _SINE[k] + part * (_SINE[k + 1] - _SINE[k])
        k += PHASES // 4
        c = _SINE[k] + part * (_SINE[k + 1] - _SINE[k])
        cos[i] = cos1[i] = c
        sin[i] = sin1[i] = s
        lever = s * c / (2 * np.pi)
        k, part = _locate(cycles + warp * lever)
        rise = table[k + 1, 0] - table[k, 0]
        height, rate = amplitude[b] * (table[k, 0] + part * rise), amplitude[b] * rise
        design[b, i], design[bands + b, i] = 1, height
        for mode in range(MODES):
            rise = unit * (table[k + 1, 1 + mode] - table[k, 1 + mode])
            column = unit * table[k, 1 + mode] + part * rise
            design[at.mode + mode, i] = column
            height += column * theta[at.mode + mode]
            rate += rise * theta[at.mode + mode]
        design[at.stretch, i] = rate * PHASES * stretch * lever
        curve[i], slope[i] = theta[b] + height, rate * PHASES * (1 + warp * (c * c - s * s))
    for row in range(at.harmonic, size, 2):
        order = (row - at.harmonic) // 2 + 1
        sd, turn = unit * roughness / order, 2 * np.pi * order
        even, odd = theta[row], theta[row + 1]
        for i in range(count):
            c, s = cos[i], sin[i]
            design[row, i], design[row + 1, i] = sd * c, sd * s
            curve[i] += sd * (even * c + odd * s)
            slope[i] += sd * turn * (odd * c - even * s)
            cos[i], sin[i] = c * cos1[i] - s * sin1[i], s * cos1[i] + c * sin1[i]
    for i in range(count):
        design[at.drift, i] = slope[i] * time[i] / baseline


@routine
def _locate(cycles: float) -> tuple[int, float]:
    position = (cycles - np.floor(cycles)) * PHASES
    if not position < PHASES:  # Rounded up to a whole cycle, or NaN from a failed step.
        position = 0.0
    return int(position), position - int(position)
