"""The likeliest time scale and strength of each process, for one series."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.bank import BankSeries, run_laws, side_by_side
from misspec.noise.kalman import Whitener
from misspec.noise.processes import Process, transitions, transitions_over
from misspec.runtime.lanes import LANES

_TIME_SCALES = 32  # From half the usual gap to a few baselines, where a process is a trend.
_SHORTEST, _LONGEST = 0.5, 4.0
# The log of the lasting variance over the white: from unseen to as much as float64 can filter.
_LOG_RATIOS = -6.0, 23.0
_SECTIONS = 11  # Golden sections, which narrow that to 0.15.
_GOLDEN = (np.sqrt(5) - 1) / 2
# A long series is first searched in so many stretches of so many points. Parabolas then follow the
# whole, from this far apart, until none promises so much less deviance.
_STRETCHES, _STRETCH_POINTS, _ROUGH_SECTIONS = 8, 400, 8
_FIRST_REACH, _MOST_PARABOLAS, _SETTLED = 0.4, 5, 1.0
_UNKNOWN = 1e30
_GAP_ROUNDING = 1e-3  # Gaps that agree to this share use one transition.


class FittedNoise(NamedTuple):
    """The covariance diag(white) + lasting K."""

    process: Process
    time_scale: float
    lasting: float
    white: Floats
    deviance: float = np.nan  # Comparable between fits that were given the same variances.

    def whitener(self, time: Floats, kept: Floats) -> Whitener:
        table = transitions(self.process, time, np.array([self.time_scale]))
        return Whitener(table, 0, self.lasting, self.white / kept)

    def smoothed(self, time: Floats, value: Floats, kept: Floats, at: Floats) -> Floats:
        """The mean of the lasting part at any times, given the values."""
        if not self.lasting:
            return np.zeros(len(at))
        # The new times enter as points that are all but unknown.
        order = np.argsort(np.append(time, at), kind="stable")
        white = np.append(self.white / kept, np.full(len(at), _UNKNOWN * self.lasting))[order]
        whitener = self._replace(white=white).whitener(np.append(time, at)[order], np.ones(1))
        left = np.empty(len(order))
        left[order] = white * whitener.solve(np.append(value, 0 * at)[order])
        return -left[len(time) :]


class NoiseFitter:
    """For series at these sorted times, which are not all equal.

    The time scales are the same for each process and span the data, unless they are given, as
    (processes, time scales).
    """

    def __init__(
        self, time: Floats, processes: Sequence[Process], scales: Floats | None = None
    ) -> None:
        gaps, self.processes = np.diff(time, prepend=-np.inf), processes
        if scales is None:
            usual = np.quantile(gaps[1:][gaps[1:] > 0], 0.25, method="lower")
            spanning = np.geomspace(_SHORTEST * usual, _LONGEST * np.ptp(time), _TIME_SCALES)
            scales = np.tile(spanning, (len(processes), 1))
        self.time, self.scales = time, scales
        with np.errstate(divide="ignore"):
            rounded = np.rint(np.log(gaps) / _GAP_ROUNDING)
        _, firsts, self.rows = np.unique(rounded, return_index=True, return_inverse=True)
        self.table = side_by_side(
            [
                transitions_over(each, gaps[firsts], own)
                for each, own in zip(processes, scales, strict=True)
            ]
        )

    def fit(self, value: Floats, variance: Floats, kept: Floats) -> list[FittedNoise]:
        """The best of each process, best first. White variances are a multiple of `variance`."""
        unit, laws = float(np.median(variance)), self.table.shape[2]
        series = BankSeries(value, variance, 1 / unit, kept, self.rows)
        trial = partial(self._trial, series)
        best = None
        if len(value) > 3 * _STRETCHES * _STRETCH_POINTS:
            sample = partial(self._trial, _in_stretches(series))
            rough = _golden_sections(sample, laws, _ROUGH_SECTIONS)
            best = _parabolas(trial, rough.log_ratio, len(self.processes))
        best = best or _golden_sections(trial, laws, _SECTIONS)

        fits, by_process = [], _RatioTrial(*np.reshape(best, (-1, *self.scales.shape)))
        for place, process in enumerate(self.processes):
            index = place, by_process.deviance[place].argmin()
            deviance, log_ratio, scale = (float(field[index]) for field in by_process)
            lasting, white = scale * np.exp(log_ratio), scale / unit * variance
            fits.append(FittedNoise(process, float(self.scales[index]), lasting, white, deviance))
        return sorted(fits, key=lambda fit: fit.deviance)

    def _trial(self, series: BankSeries, log_ratio: Floats) -> "_RatioTrial":
        laws, points = len(log_ratio), float(series.kept.sum())
        ratio, *sums = np.zeros((3, laws + LANES))
        np.exp(log_ratio, out=ratio[:laws])
        run_laws(self.table, ratio, series, *sums)
        squares, log_det = (each[:laws] for each in sums)
        scale = np.maximum(squares, np.finfo(float).tiny) / points
        deviance = points * np.log(scale) + log_det
        return _RatioTrial(np.where(deviance < np.inf, deviance, np.inf), log_ratio, scale)


class _RatioTrial(NamedTuple):
    """An entry for each law."""

    deviance: Floats
    log_ratio: Floats
    scale: Floats


def _in_stretches(series: BankSeries) -> BankSeries:
    """Each starts afresh, as the first point does."""
    firsts = np.linspace(0, len(series.row) - _STRETCH_POINTS, _STRETCHES).astype(np.int64)
    some = (firsts[:, None] + np.arange(_STRETCH_POINTS)).ravel()
    row = series.row[some]
    row[::_STRETCH_POINTS] = series.row[0]
    return BankSeries(
        series.value[some], series.variance[some], series.scale, series.kept[some], row
    )


def _golden_sections(trial: Callable[[Floats], _RatioTrial], laws: int, count: int) -> _RatioTrial:
    low, high = (np.full(laws, end) for end in _LOG_RATIOS)
    best = trial(low + _GOLDEN * (high - low))
    for _ in range(count):
        other = trial(low + high - best.log_ratio)
        wins = other.deviance < best.deviance
        worse = np.where(wins, best.log_ratio, other.log_ratio)
        best = _RatioTrial(*np.where(wins, other, best))
        below = worse < best.log_ratio
        low, high = np.where(below, worse, low), np.where(below, high, worse)
    return best


@np.errstate(all="ignore")
def _parabolas(
    trial: Callable[[Floats], _RatioTrial], start: Floats, processes: int
) -> _RatioTrial | None:
    """Each law follows the parabola through three of its trials. None if the start was far off."""
    start = start.clip(_LOG_RATIOS[0] + _FIRST_REACH, _LOG_RATIOS[1] - _FIRST_REACH)
    tried = np.array([trial(start + side * _FIRST_REACH) for side in (-1, 0, 1)])
    for left in reversed(range(_MOST_PARABOLAS)):
        tried = np.take_along_axis(tried, tried[:, :1].argsort(axis=0), axis=0)
        best = _RatioTrial(*tried[0])
        rise, apart, _ = np.moveaxis(tried[1:] - tried[0], 1, 0)
        chord, reach = rise / apart, 2 * abs(apart).max(axis=0)
        bend = np.maximum((chord[1] - chord[0]) / (apart[1] - apart[0]), np.finfo(float).tiny)
        slope = chord[0] - bend * apart[0]
        step = np.nan_to_num(
            (best.log_ratio - slope / (2 * bend)).clip(*_LOG_RATIOS) - best.log_ratio
        )
        step = step.clip(-reach, reach)
        hoped = best.deviance + np.nan_to_num(step * (slope + bend * step))
        lowest, lowest_hoped = np.reshape([best.deviance, hoped], (2, processes, -1)).min(axis=-1)
        if not (lowest - lowest_hoped > _SETTLED).any():
            return best
        if left:
            tried[-1] = trial(best.log_ratio + step)
    return None
