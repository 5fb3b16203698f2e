"""The likeliest time scale and strength of each process, for one series."""

from collections.abc import Sequence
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
        unit, count = float(np.median(variance)), self.table.shape[2]
        series = BankSeries(value, variance, 1 / unit, kept, self.rows)
        points, sums = float(kept.sum()), np.empty((2, count + LANES))
        ratio = np.zeros(count + LANES)

        def trial(log_ratio: Floats) -> _RatioTrial:
            np.exp(log_ratio, out=ratio[:count])
            run_laws(self.table, ratio, series, *sums)
            squares, log_det = sums[:, :count]
            scale = np.maximum(squares, np.finfo(float).tiny) / points
            return _RatioTrial(
                np.nan_to_num(points * np.log(scale) + log_det, nan=np.inf), log_ratio, scale
            )

        low, high = (np.full(count, end) for end in _LOG_RATIOS)
        best = trial(low + _GOLDEN * (high - low))
        for _ in range(_SECTIONS):
            other = trial(low + high - best.log_ratio)
            wins = other.deviance < best.deviance
            worse = np.where(wins, best.log_ratio, other.log_ratio)
            best = _RatioTrial(*np.where(wins, other, best))
            below = worse < best.log_ratio
            low, high = np.where(below, worse, low), np.where(below, high, worse)

        fits, by_process = [], _RatioTrial(*np.reshape(best, (-1, *self.scales.shape)))
        for place, process in enumerate(self.processes):
            index = place, by_process.deviance[place].argmin()
            deviance, log_ratio, scale = (float(field[index]) for field in by_process)
            lasting, white = scale * np.exp(log_ratio), scale / unit * variance
            fits.append(FittedNoise(process, float(self.scales[index]), lasting, white, deviance))
        return sorted(fits, key=lambda fit: fit.deviance)


class _RatioTrial(NamedTuple):
    """An entry for each law."""

    deviance: Floats
    log_ratio: Floats
    scale: Floats
