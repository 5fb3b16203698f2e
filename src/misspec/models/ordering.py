"""The rows of each problem in the order of one input."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel

_ALL_PRESENT = np.empty((0, 0))
_AS_GIVEN = np.empty((0, 0), np.int64)


class RowOrder(NamedTuple):
    """Each array has a row for each problem, or one for them all."""

    rows: Ints  # The present ones by rising value, ties as given, and then the missing.
    distinct: Ints  # The number of values.
    monotonic: Bools  # Whether, as given, they only rise or only fall.
    rising: bool  # Whether no problem's values ever fall, so that nothing was moved.
    tied: bool  # Whether any problem has a value twice.


def row_order(values: Floats, weights: Floats = _ALL_PRESENT) -> RowOrder:
    """For `values` (m or 1, n). A row is missing if its value is not finite or its weight zero."""
    values, weights = for_kernel(values), for_kernel(weights)
    order = _following(_AS_GIVEN, values, weights)
    if order.rising:
        return order
    # NumPy's quick sort needs numbers throughout, and does not keep ties in their order.
    keys = np.where(np.isfinite(values), values, np.inf)
    by_value = _following(sequence := keys.argsort(), values, weights)
    if by_value.tied:
        by_value = _following(_ties_as_given(keys, sequence), values, weights)
    return by_value._replace(monotonic=order.monotonic, rising=False)


def lexical_order(keys: Floats) -> Ints:
    """As NumPy's `lexsort` of keys (k, m, n), which for one long key is several times slower."""
    if len(keys) > 1 or (keys[..., 1:] >= keys[..., :-1]).all():
        return np.lexsort(keys)
    key = np.where(np.isnan(keys[0]), np.inf, keys[0])
    return _ties_as_given(key, key.argsort())


def _ties_as_given(keys: Floats, sequence: Ints) -> Ints:
    """Sorting again, by whole numbers that hold each value's rank and then its row, is quick."""
    ordered, bits = np.take_along_axis(keys, sequence, -1), keys.shape[1].bit_length()
    sequence[:, 1:] += (ordered[:, 1:] != ordered[:, :-1]).cumsum(-1) << bits
    sequence.sort()
    return sequence & (1 << bits) - 1


def steps_one_way(values: Floats, weights: Floats = _ALL_PRESENT) -> Ints:
    """The number of steps between values as given, if all go one way, and else 0."""
    order = _following(_AS_GIVEN, for_kernel(values), for_kernel(weights))
    return (order.distinct - 1) * order.monotonic


def _following(sequence: Ints, values: Floats, weights: Floats) -> RowOrder:
    size = len(weights) or len(values)
    rows = np.empty((size, values.shape[1]), np.int64)
    distinct, monotonic = np.empty(size, np.int64), np.empty(size, bool)
    flags = _follow(sequence, values, weights, rows, distinct, monotonic)
    return RowOrder(rows, distinct, monotonic, *flags)


@routine
def _follow(
    sequence: Ints, values: Floats, weights: Floats, rows: Ints, distinct: Ints, monotonic: Bools
) -> tuple[bool, bool]:
    """Go through the rows in this sequence, or as given if it is empty."""
    rising, tied, points = True, False, rows.shape[1]
    for problem in range(len(rows)):
        own = problem if len(values) > 1 else 0
        kept = rises = falls = 0
        last = math.nan
        for place in range(points):
            row = sequence[own, place] if sequence.size else place
            value = values[own, row]
            if math.isfinite(value) and (not weights.size or weights[problem, row] > 0):
                rows[problem, kept] = row
                kept, rises, falls = kept + 1, rises + (value > last), falls + (value < last)
                last = value
            else:
                rows[problem, points - 1 - (place - kept)] = row
        for k in range((points - kept) // 2):  # So that padding at the end stays in place.
            first, last_row = kept + k, points - 1 - k
            rows[problem, first], rows[problem, last_row] = (
                rows[problem, last_row],
                rows[problem, first],
            )
        distinct[problem], monotonic[problem] = 1 + rises + falls, (rises > 0) != (falls > 0)
        rising, tied = rising and not falls, tied or kept > distinct[problem]
    return rising, tied
