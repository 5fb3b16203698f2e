"""Numbers with as many digits as their errors justify."""

import math
from decimal import Decimal

_MOST_DIGITS = 15
_WITHOUT_ERROR = 6


def rounded(value: float, error: float | None = None) -> str:
    """`value` to the place of its error's second digit; alone, an error to two digits."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(float(value))
    error = abs(value) if error is None else error
    if not 0 < error < math.inf:
        return f"{value + 0.0:.{_WITHOUT_ERROR}g}"
    size = _exponent(max(abs(value), error))
    place = max(_exponent(error) - 1, size - _MOST_DIGITS + 1)
    number = Decimal(float(value)).quantize(Decimal(1).scaleb(place))
    if size >= -4 and (place <= 0 or size < 6):
        return f"{number:zf}"
    return f"{number.scaleb(-size):zf}e{size:+03d}"


def with_error(value: float, error: float) -> str:
    return rounded(value, error) + ("" if math.isnan(error) else f" +/- {rounded(error)}")


def chance(probability: float) -> str:
    """A probability that rounding never turns into a certainty."""
    if math.isnan(probability):
        return "-"
    if probability > 0.999:
        return "> 0.999"
    return f"{probability:.3f}" if probability >= 0.001 else "< 0.001"


def _exponent(number: float) -> int:
    """The power of ten of a positive number once it is rounded to two digits."""
    return int(f"{number:.1e}".partition("e")[2])
