"""The highest local maxima of a scan."""

import numpy as np

from misspec.arrays import Floats, Ints

NEIGHBOURS = np.array([[-1], [0], [1]])


def highest_peaks(score: Floats, count: int) -> Ints:
    """Indices of up to `count` local maxima, highest first. An end of the array can be one."""
    rises = np.empty(len(score) + 1, bool)
    rises[0], rises[-1] = True, False
    np.greater(score[1:], score[:-1], out=rises[1:-1])
    peaks = (rises[:-1] > rises[1:]).nonzero()[0]
    if len(peaks) > count:
        heights = score[peaks]
        peaks = peaks[heights >= np.partition(heights, -count)[-count]]
    return peaks[(-score[peaks]).argsort()[:count]]


def parabola_summit(before: Floats, here: Floats, after: Floats) -> Floats:
    """Steps from the middle of three even samples to their summit; far uphill if there is none."""
    return (after - before) / (2 * np.maximum(2 * here - before - after, 1e-300))
