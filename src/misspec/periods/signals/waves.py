"""Sinusoids at given times, several times as fast as NumPy's."""

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel, phasor
from misspec.runtime.lanes import LANES, load_within, store_within


def waves_at(time: Floats, frequencies: Floats, out: Floats | None = None) -> Floats:
    """The cosine and the sine of each frequency in turn: (2 frequencies, times)."""
    waves = np.empty((2 * len(frequencies), len(time))) if out is None else out
    _fill_waves(for_kernel(time), for_kernel(frequencies), waves)
    return waves


def harmonic_waves(time: Floats, frequency: float, harmonics: int) -> Floats:
    """Those of a frequency's first multiples, which all see the same rounded phase."""
    turns = frequency * time
    return waves_at(turns - np.rint(turns), np.arange(1.0, harmonics + 1))


@routine
def _fill_waves(time: Floats, frequencies: Floats, waves: Floats) -> None:
    for k in range(len(frequencies)):
        for first in range(0, len(time), LANES):
            cosine, sine = phasor(load_within(time, (first,)) * frequencies[k])
            store_within(waves, (2 * k, first), cosine)
            store_within(waves, (2 * k + 1, first), sine)
