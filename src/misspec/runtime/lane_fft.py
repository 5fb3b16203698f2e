"""Fourier transforms of as many short series as there are lanes, in float32, inside kernels."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import helper, subroutine
from misspec.runtime.lane_math import rotate
from misspec.runtime.lanes import Lanes, load, nearest_whole, pick, store, zeros_like

# Taylor coefficients, highest power first, long enough for float32 up to a quarter turn.
_COSINE, _SINE = (
    np.array([(-1) ** k / math.factorial(2 * k + odd) for k in range(6, -1, -1)]) for odd in (0, 1)
)


class FftTables(NamedTuple):
    """A line is (length, real or imaginary, LANES). Its sample j is to be put at `places[j]`."""

    places: Ints
    twiddles: Floats


@cache
def fft_tables(length: int) -> FftTables:
    """For a length that is a power of two."""
    places = np.zeros(1, np.int64)
    while len(places) < length:
        places = np.append(2 * places, 2 * places + 1)
    angle = 2 * np.pi * np.arange(length) / length
    return FftTables(places, np.column_stack([np.cos(angle), np.sin(angle)]).astype(np.float32))


@helper
def single_phasor(turns: Lanes, spare: Floats) -> tuple[Lanes, Lanes]:
    """As `phasor`, in the float32 of a `spare` row, once the whole turns are taken out."""
    store(spare, (0,), (turns - nearest_whole(turns)) * math.pi)
    half_angle = load(spare, (0,))
    square = half_angle * half_angle
    cosine = sine = zeros_like(spare)
    for k in range(len(_COSINE)):
        cosine, sine = cosine * square + _COSINE[k], sine * square + _SINE[k]
    sine *= half_angle
    return cosine * cosine - sine * sine, 2.0 * sine * cosine


@helper
def load_complex(line: Floats, place: int) -> tuple[Lanes, Lanes]:
    return load(line, (place, 0)), load(line, (place, 1))


@helper
def store_complex(line: Floats, place: int, real: Lanes, imaginary: Lanes) -> None:
    store(line, (place, 0), real)
    store(line, (place, 1), imaginary)


@helper
def clear(line: Floats) -> None:
    for place in range(len(line)):
        store_complex(line, place, zeros_like(line), zeros_like(line))


@subroutine
def transform(line: Floats, twiddles: Floats) -> None:
    """Replace entry m by the sum over j of sample j times exp(2 pi i j m / length)."""
    length, span = len(line), 1
    if length % 3 == 2:  # An odd power of two, which passes that join fours cannot make.
        span = 2
        for a in range(0, length, 2):
            (x, y), (u, v) = load_complex(line, a), load_complex(line, a + 1)
            store_complex(line, a, x + u, y + v)
            store_complex(line, a + 1, x - u, y - v)
    while span < length:
        stride = length // (4 * span)
        for first in range(0, length, 4 * span):
            for j in range(span):
                a, turn = first + j, j * stride
                x0, y0 = load_complex(line, a)
                x2, y2 = _turned(line, a + span, twiddles, 2 * turn)
                x1, y1 = _turned(line, a + 2 * span, twiddles, turn)
                x3, y3 = _turned(line, a + 3 * span, twiddles, 3 * turn)
                x0, y0, x2, y2 = x0 + x2, y0 + y2, x0 - x2, y0 - y2
                x1, y1, x3, y3 = x1 + x3, y1 + y3, x1 - x3, y1 - y3
                store_complex(line, a, x0 + x1, y0 + y1)
                store_complex(line, a + span, x2 - y3, y2 + x3)
                store_complex(line, a + 2 * span, x0 - x1, y0 - y1)
                store_complex(line, a + 3 * span, x2 + y3, y2 - x3)
        span *= 4


@helper
def _turned(line: Floats, place: int, twiddles: Floats, turn: int) -> tuple[Lanes, Lanes]:
    real, imaginary = load_complex(line, place)
    return rotate(real, imaginary, pick(twiddles, (turn, 0), 0), pick(twiddles, (turn, 0), 1))
