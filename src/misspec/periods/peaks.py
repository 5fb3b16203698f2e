"""The highest local maxima of a scan."""

import numpy as np

from misspec.arrays import Floats, Ints


def highest_peaks(score: Floats, count: int) -> Ints:
    """Indices of up to `count` local maxima, highest first. An end of the array can be one."""
    padded = np.concatenate([[-np.inf], score, [-np.inf]])
    peaks = np.flatnonzero((score > padded[:-2]) & (score >= padded[2:]))
    return peaks[np.argsort(-score[peaks], kind="stable")[:count]]
