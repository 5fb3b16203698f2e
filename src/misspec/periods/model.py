"""The curve of a close fit, and its derivatives.

The parameters are, in order: each band's offset; each band's log amplitude; the phase; its drift
over the baseline; and, each with a standard normal prior, the stretch, the shape's modes, and the
cosine and sine of each extra harmonic. `Population` says what the last three mean.
"""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.population import MODES, PHASES
from misspec.runtime.kernels import kernel

# Places among the parameters, counted from the phase's.
DRIFT, STRETCH, FIRST_MODE, FIRST_HARMONIC = 1, 2, 3, 3 + MODES
_SINE = np.sin(2 * np.pi * np.arange(PHASES + PHASES // 4 + 1) / PHASES)


@kernel
def linearise(
    time: Floats,
    band: Ints,
    bands: int,
    table: Floats,
    stretch: float,
    roughness: float,
    frequency: float,
    baseline: float,
    unit: float,
    theta: Floats,
    design: Floats,
    work: Floats,
) -> None:
    """Put the derivatives at each time in the columns of `design`, and the curve in its last row.

    `unit` is the amplitude that scales the modes and harmonics; its sign is that of the shape.
    """
    size, count, at = len(theta), len(time), 2 * bands
    cos1, sin1, cos, sin, amplitude = work[0], work[1], work[2], work[3], work[4]
    curve, slope = design[size], design[at]
    for b in range(bands):
        amplitude[b] = np.copysign(np.exp(theta[bands + b]), unit)
        for i in range(count):
            design[b, i] = design[bands + b, i] = 0
    warp = stretch * theta[at + STRETCH]
    for i in range(count):
        b, cycles = band[i], frequency * time[i] + theta[at]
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
            design[at + FIRST_MODE + mode, i] = column
            height += column * theta[at + FIRST_MODE + mode]
            rate += rise * theta[at + FIRST_MODE + mode]
        design[at + STRETCH, i] = rate * PHASES * stretch * lever
        curve[i], slope[i] = theta[b] + height, rate * PHASES * (1 + warp * (c * c - s * s))
    for row in range(at + FIRST_HARMONIC, size, 2):
        order = (row - at - FIRST_HARMONIC) // 2 + 1
        sd, turn = unit * roughness / order, 2 * np.pi * order
        even, odd = theta[row], theta[row + 1]
        for i in range(count):
            c, s = cos[i], sin[i]
            design[row, i], design[row + 1, i] = sd * c, sd * s
            curve[i] += sd * (even * c + odd * s)
            slope[i] += sd * turn * (odd * c - even * s)
            cos[i], sin[i] = c * cos1[i] - s * sin1[i], s * cos1[i] + c * sin1[i]
    for i in range(count):
        design[at + DRIFT, i] = slope[i] * time[i] / baseline


@kernel
def _locate(cycles: float) -> tuple[int, float]:
    position = (cycles - np.floor(cycles)) * PHASES
    if not position < PHASES:  # Rounded up to a whole cycle, or NaN from a failed step.
        position = 0.0
    return int(position), position - int(position)
