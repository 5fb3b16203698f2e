"""A long series in bins, where its cadence is far finer than anything that it shows."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.transits.outbursts import robust_scatter
from misspec.periods.transits.tuning import DIP_BUDGET

_BINS_A_PERIOD = 100
_FEWEST_BINS = 2000  # Fewer points are searched quickly as they are.
_BRIDGED = 2.5  # Cadences: a bin may lack a point here and there.
_LEAST_KEPT = 0.9  # Of each band's points.
# White noise bends as much over any lag. With this much more, a mean misses the curve by under
# a thirtieth of the noise.
_MOST_BEND = 1.1
# The variance over its robust estimate. Strays bend alike at every lag, and so would hide all else.
_MOST_STRAYING = 1.5


def in_bins(curve: LightCurve, shortest_period: float) -> LightCurve:
    """The means of equal runs of points, or the curve itself if those would lose anything."""
    if curve.n_points < 2 * _FEWEST_BINS:
        return curve
    steps = np.where(np.diff(curve.band) == 0, np.diff(curve.time), np.inf)
    cadence, width = np.median(steps), min(shortest_period / _BINS_A_PERIOD, DIP_BUDGET.finest_bin)
    if not 0 < cadence <= width / 2:
        return curve
    size = int(min(width / cadence, curve.n_points / _FEWEST_BINS))
    stretch = np.append(0, np.cumsum(steps > _BRIDGED * cadence))
    place = np.arange(curve.n_points) - stretch.searchsorted(stretch)
    firsts = np.flatnonzero((place[: 1 - size] % size == 0) & _is_unbroken(stretch, size - 1))
    kept = size * np.bincount(curve.band[firsts], minlength=curve.n_bands)
    if (kept < _LEAST_KEPT * np.diff(curve.band_edges)).any() or _bends(curve, stretch, size):
        return curve
    # Phases count from the earliest point, so that stays.
    earliest = int(curve.time.argmin())
    rows = np.insert(firsts[:, None] + np.arange(size), firsts.searchsorted(earliest), earliest, 0)
    return _means(curve, rows)


def _is_unbroken(stretch: Ints, lag: int) -> Bools:
    return stretch[lag:] == stretch[:-lag]


def _bends(curve: LightCurve, stretch: Ints, size: int) -> bool:
    """Whether bins would blunt sharp eclipses, flares or fast pulsations, or take in strays."""
    value = curve.value / abs(curve.value).max()
    sigma = np.ones(len(value)) if curve.sigma is None else curve.sigma
    variance = (sigma / np.median(sigma)) ** 2

    def bends(lag: int) -> Floats:
        after, here, before = slice(2 * lag, None), slice(lag, -lag), slice(-2 * lag)
        second = value[after] - 2 * value[here] + value[before]
        second /= np.sqrt(variance[after] + 4 * variance[here] + variance[before])
        return second[_is_unbroken(stretch, 2 * lag)]

    by_lag = [bends(lag) for lag in sorted({1, size // 2 + 1, size})]
    squares = [each @ each / len(each) if len(each) else np.inf for each in by_lag]
    is_smooth = max(squares) < _MOST_BEND * min(squares)
    return not (is_smooth and squares[0] < _MOST_STRAYING * robust_scatter(by_lag[0]) ** 2)


def _means(curve: LightCurve, rows: Ints) -> LightCurve:
    sigma = np.ones(rows.shape) if curve.sigma is None else curve.sigma[rows]
    least = sigma.min(axis=1, keepdims=True)
    weights = (least / sigma) ** 2
    total = weights.sum(axis=1)
    time, value = (
        each[rows[:, 0]] + np.vecdot(weights, each[rows] - each[rows[:, :1]]) / total
        for each in (curve.time, curve.value)
    )
    errors = None if curve.sigma is None else least[:, 0] / np.sqrt(total)
    band = curve.band[rows[:, 0]]
    return replace(curve, time=time, value=value, sigma=errors, band=band, given_rows=None)
