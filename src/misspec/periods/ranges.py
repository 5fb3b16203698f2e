"""Which periods are searched."""

import numpy as np
from numpy.typing import ArrayLike

from misspec.errors import InputError
from misspec.io.values import as_times
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies, Grid, as_frequencies, frequency_limits
from misspec.periods.sampling import shortest_period
from misspec.periods.settings import PRIORS

PeriodRange = tuple[float | None, float | None]

_LEAST_SPAN = 10.0  # A default end of the range lies at least this factor from the other.


def choose_range(
    period_range: PeriodRange | None,
    own: Frequencies | None,
    curve: LightCurve,
    shortest_default: float | None = None,
) -> tuple[float, float]:
    """The shortest and longest period: a grid's, or those asked for, or what the times can show."""
    if own is not None:
        low, high = frequency_limits(own)
        return float(1 / high), float(1 / low)
    shortest, longest = _ends(period_range)
    if longest is None:
        longest = curve.baseline or _LEAST_SPAN * PRIORS.shortest_period
        if shortest is not None and longest < 2 * shortest:
            longest = _LEAST_SPAN * shortest
    if shortest is None:
        shortest = shortest_default or shortest_period(np.unique(curve.time))
        shortest = min(shortest, longest / _LEAST_SPAN)
    return shortest, longest


def own_frequencies(frequency: ArrayLike, period_range: PeriodRange | None) -> Frequencies:
    """A user's grid, checked and in rising order."""
    if period_range is not None:
        raise InputError("give either period_range or frequency, not both")
    rising = np.unique(as_frequencies(frequency)[:])
    if not len(rising) or rising[0] <= 0:
        raise InputError("frequency must hold one or more positive numbers")
    return as_frequencies(rising)


def is_coarse(frequencies: Frequencies, baseline: float) -> bool:
    """Whether a peak, which is about 1/baseline wide, could fall between the grid's points."""
    steps = [frequencies.step] if isinstance(frequencies, Grid) else np.diff(frequencies)
    return len(steps) > 0 and bool(np.median(steps) * baseline > 0.5)


def _ends(period_range: PeriodRange | None) -> tuple[float | None, float | None]:
    try:
        pair = (None, None) if period_range is None else period_range
        shortest, longest = (None if end is None else _days(end) for end in pair)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"period_range must be two positive numbers, shortest first, not {period_range!r}"
        ) from error
    if shortest is not None and longest is not None and shortest >= longest:
        raise InputError(
            f"the shortest period, {shortest:g}, must be under the longest, {longest:g}"
        )
    return shortest, longest


def _days(end: object) -> float:
    period = float(as_times(end, "period_range"))
    if not 0 < period < np.inf:
        raise ValueError(period)
    return period
