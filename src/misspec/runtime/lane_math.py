"""Elementary functions of lanes, and arrays to keep lanes in."""

import math

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import kernel
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    binary_exponent,
    if_less,
    mantissa,
    nearest_whole,
    repeat,
)

# Taylor coefficients, highest power first, long enough for float64 on the reduced arguments.
_COSINE = np.array([(-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1)])
_SINE = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1)])
_ARTANH = np.array([1 / (2 * k + 1) for k in range(7, -1, -1)])
_FLOAT64 = np.dtype(np.float64)


def lane_array(*shape: int, dtype: type = np.float64) -> Floats:
    """Uninitialised room for vectors, on cache-line boundaries so that no load straddles two."""
    size = math.prod(shape) * LANES
    memory: Floats = np.empty(size + 16, dtype)
    first = -memory.__array_interface__["data"][0] % 64 // memory.itemsize
    return memory[first : first + size].reshape(*shape, LANES)


def lane_rows(rows: int, length: int) -> Floats:
    """Zeros, in rows of whole vectors. There is one more, for a kernel to spend on `aligned`."""
    return np.zeros((rows + 1, max(-(-length // LANES), 1) * LANES))


def for_kernel(values: Floats) -> Floats:
    """Writable float64 in C order, as lanes need. Any other kind would compile a kernel again."""
    if values.flags.carray and values.dtype is _FLOAT64:
        return values
    return np.array(values, np.float64, order="C")


@kernel
def phasor(turns: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine of 2 pi turns."""
    half_angle = (turns - nearest_whole(turns)) * math.pi
    square = half_angle * half_angle
    cosine, sine = _polynomial(_COSINE, square), _polynomial(_SINE, square) * half_angle
    return cosine * cosine - sine * sine, 2.0 * sine * cosine


@kernel
def rotate(real: Lanes, imaginary: Lanes, cosine: Lanes, sine: Lanes) -> tuple[Lanes, Lanes]:
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


@kernel
def log(value: Lanes) -> Lanes:
    """The natural logarithm of a positive value, to 1e-13."""
    fraction = mantissa(value)
    ratio = (fraction - math.sqrt(2)) / (fraction + math.sqrt(2))
    artanh = ratio * _polynomial(_ARTANH, ratio * ratio)
    return (binary_exponent(value) + 0.5) * math.log(2) + 2.0 * artanh


@kernel
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return if_less(a, b, a, b)


@kernel
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return if_less(b, a, a, b)


@kernel
def _polynomial(coefficients: Floats, x: Lanes) -> Lanes:
    total = repeat(coefficients[0])
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total
