"""The trigonometric sums that a fit needs, and where they lie in memory.

With weights w that add up to 1, and values y of mean 0 in each band and of variance 1, they are

    S_m = sum w exp(2 pi i m f t)     for m = 1..2K,
    Y_k = sum w y exp(2 pi i k f t)   for k = 1..K,

and then, where there are several bands, S_1..S_K over each band alone. A route fills an array of
shape (groups, terms, 2, LANES) with their real and imaginary parts, one frequency to a lane.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.lane_math import lane_array
from misspec.runtime.lanes import LANES

# A regular grid is cut into blocks that share their tables, and chunks that stay in cache.
BLOCK = 64
CHUNK = BLOCK * LANES


class Terms(NamedTuple):
    """Sums of `strengths[row] exp(2 pi i harmonic f time)` over the points from `first` to `last`.

    `table` has one line (row, harmonic, first, last) for each sum. The lines for one set of
    strengths are consecutive, with harmonics counting up from 1. `time` is centred on 0.
    """

    time: Floats
    strengths: Floats
    table: Ints


def list_terms(time: Floats, strengths: Floats, band_edges: Ints, harmonics: int) -> Terms:
    """The terms of a fit, given the two rows of strengths w and w y."""
    return Terms(time, strengths, _table(tuple(band_edges.tolist()), harmonics))


@lru_cache(maxsize=64)
def _table(band_edges: tuple[int, ...], harmonics: int) -> Ints:
    series = [(0, 2 * harmonics, 0, band_edges[-1]), (1, harmonics, 0, band_edges[-1])]
    if len(band_edges) > 2:
        series += [(0, harmonics, first, last) for first, last in pairwise(band_edges)]
    lines = [(row, m + 1, *points) for row, count, *points in series for m in range(count)]
    return np.array(lines, np.int64)


def chunk_of_sums(terms: Terms, dtype: type = np.float64) -> Floats:
    return lane_array(CHUNK // LANES, len(terms.table), 2, dtype=dtype)
