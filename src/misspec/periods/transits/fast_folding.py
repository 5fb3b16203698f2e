"""The fast folding algorithm (Staelin 1969), on the log likelihood ratios of single dips.

A series cut into rows of m samples is summed along every slope by merging halves, which tries
all the periods between m and m + 1 samples in n log(rows) additions. Since log likelihoods add,
one sum serves where a box search needs two and a division, and gaps simply count for nothing.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.tuning import DIP_BUDGET
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import lane_array, maximum
from misspec.runtime.lanes import LANES, Lanes, if_less, load, store, zeros_like

_SNR, _LOUDEST = DIP_BUDGET.threshold_snr, DIP_BUDGET.loudest_event
_WORST_EVENT = -6.0  # A flare may hide a dip.
_TIE_BREAK = 0.3  # A louder event counts up to this share more, so that its best width wins.
_HALF = 0.5 + 1e-9  # Exact halves round up, whatever the rounding of a share.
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
        source, source_stride = ratio, m
        if rows > 2:
            _merge_into_halves(ratio, one, other, stride, m, rows)
            source, source_stride = one, stride
        best, drift, phase = _best_of_last_merge(source, source_stride, m, rows, other)
        slope = drift / (rows - 1)
        peaks[0, place] = best
        peaks[1, place] = m * m / (m - slope)
        peaks[2, place] = phase * m / (m - slope)


@helper
def _fill_ratios(pull: Floats, information: Floats, depth: float, ratio: Floats) -> None:
    for k in range(len(pull)):
        limit = _LOUDEST * np.sqrt(information[k])
        clipped = min(max(pull[k], -limit), limit)
        if pull[k] > limit:
            clipped += _TIE_BREAK * limit * (1 - limit / pull[k])
        ratio[k] = max(depth * (clipped - 0.5 * depth * information[k]), _WORST_EVENT)


class _Halves(NamedTuple):
    """Where the rows of a group's halves begin, and the share of its drift that each takes."""

    upper: int
    lower: int
    stride: int
    upper_share: float
    lower_share: float


@helper
def _halves(top: int, middle: int, bottom: int, stride: int) -> _Halves:
    each = 1 / (bottom - top - 1)
    shares = (middle - top - 1) * each, (bottom - middle - 1) * each
    return _Halves(top * stride, middle * stride, stride, *shares)


@helper
def _rows_at(halves: _Halves, drift: int) -> tuple[int, int, int]:
    """The rows of the halves that best make up this drift, and the shift of the lower."""
    in_upper, in_lower = (
        int(drift * halves.upper_share + _HALF),
        int(drift * halves.lower_share + _HALF),
    )
    return (
        halves.upper + in_upper * halves.stride,
        halves.lower + in_lower * halves.stride,
        drift - in_lower,
    )


@helper
def _summed(source: Floats, upper: int, lower: int, phase: int) -> Lanes:
    return load(source, (upper + phase,)) + load(source, (lower + phase,))


@helper
def _merge_into_halves(
    ratio: Floats, one: Floats, other: Floats, stride: int, m: int, rows: int
) -> None:
    """Each group is merged as soon as its halves are, while they are still in the cache.

    Odd levels are written to `one`, and even levels to `other`.
    """
    deepest = 1
    while 2 << deepest < rows:
        deepest += 1
    for lowest in range(1 << deepest):
        level, group, source, source_stride = deepest, lowest, ratio, m
        while level:
            target = one if level & 1 else other
            _merge(source, source_stride, target, stride, m, rows, level, group)
            if not group & 1:
                break
            level, group, source, source_stride = level - 1, group >> 1, target, stride


@helper
def _merge(
    source: Floats,
    source_stride: int,
    target: Floats,
    stride: int,
    m: int,
    rows: int,
    level: int,
    group: int,
) -> None:
    """Row d of a group sums its rows along a total drift of d. Rows end with their own start."""
    top, bottom = group * rows >> level, (group + 1) * rows >> level
    if bottom - top == 1:
        for phase in range(0, m, LANES):
            store(target, (top * stride + phase,), load(source, (top * source_stride + phase,)))
        store(target, (top * stride + m,), load(source, (top * source_stride,)))
        return
    halves, turns = _halves(top, (2 * group + 1) * rows >> (level + 1), bottom, source_stride), 0
    for drift in range(bottom - top):
        upper, lower, shift = _rows_at(halves, drift)
        turns += m * (shift - turns >= m)
        out, phase, lower = (top + drift) * stride, 0, lower + shift - turns
        for end in (m - shift + turns, m):  # The lower row wraps round at the first.
            while phase < end:
                store(target, (out + phase,), _summed(source, upper, lower, phase))
                phase += LANES
            lower -= m
        store(target, (out + m,), load(target, (out,)))


@helper
def _best_of_last_merge(
    source: Floats, stride: int, m: int, rows: int, room: Floats
) -> tuple[float, int, int]:
    """The highest sum, with its drift and phase. The last sums are compared and never stored."""
    halves, drifts, turns = _halves(0, rows >> 1, rows, stride), zeros_like(source), 0
    highest = drifts - np.inf
    for drift in range(rows):
        (upper, lower, shift), before = _rows_at(halves, drift), highest
        turns += m * (shift - turns >= m)
        phase, lower = 0, lower + shift - turns
        for end in (m - shift + turns, m):
            while phase < end:
                highest = maximum(highest, _summed(source, upper, lower, phase))
                phase += LANES
            lower -= m
        drifts = if_less(before, highest, drift, drifts)
    store(room, (0,), highest)
    store(room, (LANES,), drifts)
    lane = 0
    for other in range(1, min(m, LANES)):
        lane = other if room[other] > room[lane] else lane
    best, drift = room[lane], int(room[LANES + lane])
    upper, lower, shift = _rows_at(halves, drift)
    shift %= m  # Only the lane of the best phase is known, so its row is summed once more.
    for phase in range(0, m, LANES):
        shifted = shift - m if phase + shift >= m else shift
        if source[upper + phase + lane] + source[lower + shifted + phase + lane] == best:
            break
    return best, drift, (phase + lane) % m
