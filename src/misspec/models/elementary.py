"""Elementary functions of lanes, good to a few roundings, with NumPy's NaNs and infinities."""

import math

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import helper
from misspec.runtime.lanes import (
    Lanes,
    binary_exponent,
    from_c,
    if_less,
    mantissa,
    multiply_add,
    nearest_whole,
    power_of_two,
    repeat,
    square_root,
)

# Taylor coefficients, highest power first, long enough for float64 on the reduced arguments.
_EXPM1 = np.array([1 / math.factorial(k) for k in range(13, 0, -1)])
_SINE = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1)])
_ARTANH = np.array([2 / (2 * k + 1) for k in range(10, -1, -1)])
_ARCTAN = np.array([(-1) ** k / (2 * k + 1) for k in range(10, -1, -1)])
# What rounding takes from these constants.
_REST_OF_LOG_2, _REST_OF_PI = 2.3190468138462996e-17, 1.2246467991473532e-16
_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)
_LARGEST_EXPONENT = 709.5  # Reduces to the powers of two that stand for infinity and for zero.
_SMALLEST_NORMAL, _BITS = 2.0**-1022, 54

erf, erfc = from_c("erf"), from_c("erfc")


@helper
def absolute(x: Lanes) -> Lanes:
    return if_less(x, 0.0, x * -1.0, x)


@helper
def sign(x: Lanes) -> Lanes:
    return if_less(x, 0.0, -1.0, if_less(0.0, x, 1.0, x))


@helper
def exp(x: Lanes) -> Lanes:
    """Flushed to zero below 1e-308, where arithmetic is a hundred times slower."""
    scale, excess = _exponential(x)
    return scale * (excess + 1.0)


@helper
def tanh(x: Lanes) -> Lanes:
    scale, excess = _exponential(absolute(x) * -2.0)
    expm1 = multiply_add(scale, excess, scale - 1.0)
    return expm1 / (expm1 + 2.0) * if_less(x, 0.0, 1.0, -1.0)


@helper
def log(x: Lanes) -> Lanes:
    normal = x * if_less(x, _SMALLEST_NORMAL, 2.0**_BITS, 1.0)
    fraction = mantissa(normal)
    exponent = binary_exponent(normal) - if_less(x, _SMALLEST_NORMAL, _BITS, 0.0)
    exponent += if_less(fraction, _ROOT_2, 0.0, 1.0)
    fraction = if_less(fraction, _ROOT_2, fraction, fraction * 0.5)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    value = multiply_add(exponent, _LOG_2, ratio * _series(_ARTANH, ratio * ratio))
    otherwise = if_less(absolute(x), 5e-324, -math.inf, math.nan)
    return if_less(0.0, x, if_less(x, math.inf, value, x), otherwise)


@helper
def power(base: Lanes, exponent: Lanes) -> Lanes:
    """Its error is that of a few roundings of the exponent."""
    size = exp(exponent * log(absolute(base)))
    whole = nearest_whole(exponent)
    signed = if_less(0.0, absolute(exponent - whole), math.nan, size * _alternating(whole))
    return if_less(absolute(exponent), 5e-324, 1.0, if_less(base, 0.0, signed, size))


@helper
def sine(x: Lanes, shift: float) -> Lanes:
    """sin(x + shift pi)."""
    turns = nearest_whole(multiply_add(x, 1 / math.pi, shift))
    back = shift - turns
    rest = _clipped(multiply_add(back, _REST_OF_PI, multiply_add(back, math.pi, x)), 2.0)
    return _clipped(rest * _series(_SINE, rest * rest), 1.0) * _alternating(turns)


@helper
def arctan(x: Lanes) -> Lanes:
    size = absolute(x)
    tangent = if_less(1.0, size, 1 / size, size)
    for _ in range(2):  # Halving the angle.
        tangent = tangent / (1 + square_root(1 + tangent * tangent))
    angle = 4 * tangent * _series(_ARCTAN, tangent * tangent)
    return if_less(1.0, size, math.pi / 2 - angle, angle) * if_less(x, 0.0, -1.0, 1.0)


@helper
def _exponential(x: Lanes) -> tuple[Lanes, Lanes]:
    """A power of two, and the share by which exp(x) exceeds it."""
    x = _clipped(x, _LARGEST_EXPONENT)
    twos = nearest_whole(x * (1 / _LOG_2))
    rest = multiply_add(twos, -_REST_OF_LOG_2, multiply_add(twos, -_LOG_2, x))
    return power_of_two(if_less(twos, -1022.0, -1023.0, twos)), rest * _series(_EXPM1, rest)


@helper
def _alternating(whole: Lanes) -> Lanes:
    """(-1) to this power."""
    return if_less(absolute(whole * 0.5 - nearest_whole(whole * 0.5)), 0.25, 1.0, -1.0)


@helper
def _clipped(x: Lanes, limit: float) -> Lanes:
    return if_less(x, -limit, -limit, if_less(limit, x, limit, x))


@helper
def _series(coefficients: Floats, x: Lanes) -> Lanes:
    total = repeat(coefficients[0])
    for k in range(1, len(coefficients)):
        total = multiply_add(total, x, coefficients[k])
    return total
