"""Sums at a list of frequencies, point by point in float32: the route for a shortlist."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.scans.harmonics.terms import Terms
from misspec.runtime.kernels import helper
from misspec.runtime.lane_fft import clear, load_complex, single_phasor, store_complex
from misspec.runtime.lane_math import for_kernel, rotate
from misspec.runtime.lanes import LANES, Lanes, load_within


class Listed(NamedTuple):
    time: Floats
    strengths: Floats
    band_edges: Ints
    harmonics: int
    frequency: Floats


def plan_listed(terms: Terms, harmonics: int, frequency: Floats) -> Listed:
    ends = terms.table[3 * harmonics :: harmonics, 3].tolist() or [len(terms.time)]
    return Listed(
        terms.time, terms.strengths, np.array([0, *ends]), harmonics, for_kernel(frequency)
    )


@helper
def listed_sums(plan: Listed, spare: Floats, first: int, count: int, sums: Floats) -> None:
    """Fill one chunk of sums, for `count` frequencies from index `first`."""
    time, strengths, edges, harmonics, frequencies = plan
    for group in range((count + LANES - 1) // LANES):
        frequency, own = load_within(frequencies, (first + group * LANES,)), sums[group]
        clear(own)
        for band in range(len(edges) - 1):
            for i in range(edges[band], edges[band + 1]):
                real, imaginary = cosine, sine = single_phasor(frequency * time[i], spare)
                weight, moment = strengths[0, i], strengths[1, i]
                for m in range(2 * harmonics):
                    _add(own, m, real, imaginary, weight)
                    if m < harmonics:
                        _add(own, 2 * harmonics + m, real, imaginary, moment)
                        if len(edges) > 2:
                            _add(own, (3 + band) * harmonics + m, real, imaginary, weight)
                    real, imaginary = rotate(real, imaginary, cosine, sine)


@helper
def _add(sums: Floats, term: int, real: Lanes, imaginary: Lanes, strength: float) -> None:
    so_far = load_complex(sums, term)
    store_complex(sums, term, so_far[0] + real * strength, so_far[1] + imaginary * strength)
