"""Numbers with as many digits as their errors justify."""

import math
from decimal import Decimal

_MOST_DIGITS = 15
_FINEST = 10.0**_MOST_DIGITS
_WITHOUT_ERROR = 6


def rounded(value: float, error: float) -> str:
    """`value` to the place of its error's second digit."""
    return alike([value], error)[0]


def alike(numbers: list[float], error: float) -> list[str]:
    """Numbers to the place of the error's second digit, with the first one's power of ten."""
    if not (0 < error < math.inf and math.isfinite(numbers[0])):
        return [plain(number) for number in numbers]
    size, place = _exponent(max(abs(numbers[0]), error)), _exponent(error) - 1
    power = 0 if size >= -4 and (place <= 0 or size < 6) else size

    def written(number: float) -> str:
        if not math.isfinite(number) or max(abs(number), abs(numbers[0])) > _FINEST * error:
            return plain(number, 2 if number == error else _MOST_DIGITS)
        digits = Decimal(float(number)).quantize(Decimal(1).scaleb(place)).scaleb(-power)
        return f"{digits:zf}" + f"e{power:+03d}" * bool(power)

    return [written(number) for number in numbers]


def with_error(value: float, error: float) -> str:
    return " +/- ".join(alike([value] if math.isnan(error) else [value, error], error))


def chance(probability: float) -> str:
    """A probability that rounding never turns into a certainty."""
    if math.isnan(probability):
        return "-"
    if probability > 0.999:
        return "> 0.999"
    return f"{probability:.3f}" if probability >= 0.001 else "< 0.001"


def plain(number: float, digits: int = _WITHOUT_ERROR) -> str:
    """A number that has no error."""
    return "-" if math.isnan(number) else f"{number:z.{digits}g}"


def _exponent(number: float) -> int:
    """The power of ten of a positive number once it is rounded to two digits."""
    return Decimal(f"{number:.1e}").adjusted()
