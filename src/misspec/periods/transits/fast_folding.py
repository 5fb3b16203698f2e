"""The fast folding algorithm (Staelin 1969), on the log likelihood ratios of single dips.

A series cut into rows of m samples is summed along every slope by merging halves, which tries
all the periods between m and m + 1 samples in n log(rows) additions. Since log likelihoods add,
one sum serves where a box search needs two and a division, and gaps simply count for nothing.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.tuning import DIP_BUDGET
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import lane_array
from misspec.runtime.lanes import LANES, if_less, load, store, zeros_like

_SNR, _LOUDEST = DIP_BUDGET.threshold_snr, DIP_BUDGET.loudest_event
_WORST_EVENT = -6.0  # A flare may hide a dip.
_TIE_BREAK = 0.3  # A louder event counts up to this share more, so that its best width wins.
_RETUNE = 1.4  # The depth sought follows the period in steps of this ratio.


def fold_periods(pull: Floats, information: Floats, first: int, last: int) -> Floats:
    """The best row of dips for each whole number of samples from `first` to `last`.

    Returns their log likelihood ratios, periods and epochs, in samples: (3, last - first + 1).
    """
    size = len(pull) + 2 * last + 2 * LANES
    vectors = 2 * (len(pull) // first + 2) + size // LANES
    ratio, one, other = lane_array(3, vectors, dtype=np.float32).reshape(3, -1)
    ratio[:] = 0.0
    peaks = np.empty((3, last - first + 1))
    _fold(pull, information, first, ratio, one, other, peaks)
    return peaks


@routine
def _fold(
    pull: Floats,
    information: Floats,
    first: int,
    ratio: Floats,
    one: Floats,
    other: Floats,
    peaks: Floats,
) -> None:
    count, total, tuned = len(pull), information.sum(), 0.0
    for place in range(peaks.shape[1]):
        m = first + place
        if m > tuned:
            tuned = m * _RETUNE
            _fill_ratios(pull, information, _SNR * np.sqrt(m * _RETUNE**0.5 / total), ratio)
        rows = max((count + m - 1) // m, 2)
        stride = (m + 2 * LANES - 1) // LANES * LANES
        levels = 1
        while 1 << levels < rows:
            levels += 1
        source, source_stride, target, spare = ratio, m, one, other
        for level in range(levels - 1, 0, -1):
            _merge_level(source, source_stride, target, stride, m, rows, level)
            source, source_stride, target, spare = target, stride, spare, target
        best, drift, phase = _best_of_last_merge(source, source_stride, m, rows, target)
        slope = drift / (rows - 1)
        peaks[0, place] = best
        peaks[1, place] = m * m / (m - slope)
        peaks[2, place] = phase * m / (m - slope)


@routine
def _fill_ratios(pull: Floats, information: Floats, depth: float, ratio: Floats) -> None:
    for k in range(len(pull)):
        limit = _LOUDEST * np.sqrt(information[k])
        clipped = min(max(pull[k], -limit), limit)
        if pull[k] > limit:
            clipped += _TIE_BREAK * limit * (1 - limit / pull[k])
        ratio[k] = max(depth * (clipped - 0.5 * depth * information[k]), _WORST_EVENT)


@routine
def _halves(drift: int, upper: int, lower: int) -> tuple[int, int]:
    """The drifts within the two halves that best make up this one over both."""
    slope = drift / (upper + lower - 1)
    return int(slope * (upper - 1) + 0.5), int(slope * (lower - 1) + 0.5)


@routine
def _merge_level(
    source: Floats, source_stride: int, target: Floats, stride: int, m: int, rows: int, level: int
) -> None:
    """Row d of a group sums its rows along a total drift of d. Rows end with their own start."""
    for group in range(1 << level):
        top, bottom = group * rows >> level, (group + 1) * rows >> level
        middle = (2 * group + 1) * rows >> (level + 1)
        for drift in range(bottom - top):
            out = (top + drift) * stride
            if bottom - top == 1:
                for j in range(0, m, LANES):
                    store(target, (out + j,), load(source, (top * source_stride + j,)))
            else:
                in_upper, in_lower = _halves(drift, middle - top, bottom - middle)
                upper, lower = (top + in_upper) * source_stride, (middle + in_lower) * source_stride
                shifted = drift - in_lower
                for j in range(0, m, LANES):
                    while shifted >= m:
                        shifted -= m
                    summed = load(source, (upper + j,)) + load(source, (lower + shifted,))
                    store(target, (out + j,), summed)
                    shifted += LANES
        for drift in range(bottom - top):
            out = (top + drift) * stride
            if m >= LANES:
                store(target, (out + m,), load(target, (out,)))
            else:
                for j in range(out, out + LANES):
                    target[j + m] = target[j]


@routine
def _best_of_last_merge(
    source: Floats, stride: int, m: int, rows: int, room: Floats
) -> tuple[float, int, int]:
    """The highest sum, with its drift and phase. The last sums are compared and never stored."""
    middle = rows >> 1
    where = zeros_like(source)
    highest = where - np.inf
    width = (m + LANES - 1) // LANES
    for drift in range(rows):
        in_upper, in_lower = _halves(drift, middle, rows - middle)
        upper, lower = in_upper * stride, (middle + in_lower) * stride
        shifted = drift - in_lower
        for vector in range(width):
            while shifted >= m:
                shifted -= m
            summed = load(source, (upper + vector * LANES,)) + load(source, (lower + shifted,))
            where = if_less(highest, summed, drift * width + vector, where)
            highest = if_less(highest, summed, summed, highest)
            shifted += LANES
    store(room, (0,), highest)
    store(room, (LANES,), where)
    lane = 0
    for other in range(1, LANES):
        lane = other if room[other] > room[lane] else lane
    place = int(room[LANES + lane])
    return room[lane], place // width, (place % width * LANES + lane) % m
