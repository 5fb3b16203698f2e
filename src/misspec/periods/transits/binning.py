"""A series in bins no finer than a dip needs, and what its sampling allows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.periods.transits.tuning import DIP_BUDGET

_BINS_A_PERIOD = 20
_STEADY, _EXACT = 0.25, 0.01  # Shares of a step by which most gaps may differ from it.
_MOST = 0.7
_LONGEST_GAP = 0.125  # Of the number of bins. Longer gaps are cut short on the even grid.
_BREAK_STEPS = 12  # An instrument may come back from a longer gap at another level.
_LEAST_FILLED = 0.5
_LEAST_VARIANCE = 0.05  # Of the median: an error bar near zero is a mistake.
_MOST_STRAGGLERS, _POINTS_A_STRAGGLER = 10, 100
_POINTS_A_DIP, _USUAL_DIP = 3, 0.125


@dataclass(frozen=True)
class BinnedSeries:
    """Weighted means of neighbouring points. Times count from the first point's."""

    time: Floats
    value: Floats
    variance: Floats  # Up to a factor.
    step: float  # The usual gap between bins.
    exposure: float  # Of one bin; 0 for snapshots.
    point_exposure: float
    resolution: float  # The narrowest dip worth trying.
    slot: Ints | None  # Places on an even grid, where the bins fill most of one.

    @cached_property
    def baseline(self) -> float:
        return float(self.time[-1] - self.time[0])

    @cached_property
    def restarts(self) -> Bools:
        """Which bins of an even series follow a long gap."""
        slot = np.zeros(len(self.time)) if self.slot is None else self.slot
        return np.diff(slot, prepend=0) > _BREAK_STEPS

    @cached_property
    def edges(self) -> Bools:
        """Which bins begin or end a stretch between such gaps."""
        first = np.append(True, self.restarts[1:])
        return first | np.roll(first, -1)


def could_show_dips(time: Floats) -> bool:
    """Whether these sorted times are many, and so close that a transit would hold several."""
    if len(time) < DIP_BUDGET.fewest_points:
        return False
    gaps = np.diff(time)
    gaps = gaps[gaps > 0]
    close = np.count_nonzero(gaps <= _USUAL_DIP / _POINTS_A_DIP)
    return bool(close >= max(_MOST * len(gaps), DIP_BUDGET.fewest_points - 1))


def without_stragglers(time: Floats) -> slice:
    """The sorted times but for a few that lie further off than the rest span, as a 0 may.

    They could show no dip, but they would coarsen the search, and a fit would bend to meet them.
    """
    few = min(_MOST_STRAGGLERS, len(time) // _POINTS_A_STRAGGLER)
    gaps, span = np.diff(time), time[-1 - few] - time[few]
    before, after = (np.flatnonzero(some[:few] > span) + 1 for some in (gaps, gaps[::-1]))
    return slice(before.max(initial=0), len(time) - after.max(initial=0))


def bin_series(
    time: Floats, value: Floats, variance: Floats, shortest_period: float
) -> BinnedSeries:
    time = time - time[0]
    gaps = np.diff(time)
    gaps = gaps[gaps > 0]
    cadence = float(np.median(gaps))
    finest = min(DIP_BUDGET.finest_bin, shortest_period / _BINS_A_PERIOD)
    finest = max(finest, time[-1] / DIP_BUDGET.most_cells)
    # Whole cadences, so that bins hold equal numbers. Slower points only merge with their twins.
    merged = int(finest / cadence)
    width = merged * cadence if merged > 1 else min(cadence / 2, finest)
    cell = np.floor((time + min(cadence, width) / 2) / width)
    firsts = np.flatnonzero(np.diff(cell, prepend=-1))
    usual = np.median(variance)
    weight = 1 / np.maximum(variance / usual, _LEAST_VARIANCE) if usual else np.ones(len(time))
    total = np.add.reduceat(weight, firsts)
    middle, mean = (np.add.reduceat(weight * each, firsts) / total for each in (time, value))

    gaps = np.diff(middle)
    step = float(np.median(gaps))
    steady, exact = (np.mean(abs(gaps / step - 1) < share) > _MOST for share in (_STEADY, _EXACT))
    exposed = steady and step < 2 * DIP_BUDGET.longest_exposure
    resolution = step if exposed or exact else min(step, DIP_BUDGET.longest_exposure)
    return BinnedSeries(
        middle,
        mean,
        1 / total,
        step,
        exposure=step if exposed else 0.0,
        point_exposure=cadence if exposed else 0.0,
        resolution=max(resolution, time[-1] / DIP_BUDGET.most_cells),
        slot=_slots(gaps / step) if steady else None,
    )


def _slots(steps: Floats) -> Ints | None:
    # Counting steps, not rounding times, follows a clock that drifts.
    whole = np.clip(np.rint(steps), 1, max(_LONGEST_GAP * len(steps), 1)).astype(np.int64)
    slot = np.concatenate([[0], whole.cumsum()])
    return slot if len(slot) >= _LEAST_FILLED * slot[-1] else None
