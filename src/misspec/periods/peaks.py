"""The highest local maxima of a scan."""

import numpy as np

from misspec.arrays import Floats, Ints

_BLOCK = 128


def highest_peaks(score: Floats, count: int) -> Ints:
    """Indices of up to `count` local maxima, highest first. An end of the array can be one."""
    # Few points beat the best of most blocks, so look at those first.
    tops = np.maximum.reduceat(score, np.arange(0, len(score), _BLOCK))
    floors = [np.partition(tops, -2 * count)[-2 * count]] if len(tops) > 2 * count else []
    for floor in [*floors, -np.inf]:
        high = np.flatnonzero(score >= floor)
        height, last = score[high], len(score) - 1
        rises = (height > score[high - 1]) | (high == 0)
        peaks = high[rises & (height >= score[np.minimum(high + 1, last)])]
        if len(peaks) >= count:
            break
    return peaks[np.argsort(-score[peaks], kind="stable")[:count]]
