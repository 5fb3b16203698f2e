"""Sinusoids at given times."""

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Floats
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import phasor
from misspec.runtime.lanes import LANES, load, store


def phasors(turns: Floats) -> NDArray[np.complex128]:
    """exp(2 pi i turns), several times faster than NumPy's."""
    parts = np.zeros((2, turns.size + LANES))
    parts[0, : turns.size] = turns.ravel()
    _turn(parts)
    waves = np.empty(turns.size, np.complex128)
    waves.real, waves.imag = parts[:, : turns.size]
    return waves.reshape(turns.shape)


def harmonic_waves(time: Floats, frequency: float, harmonics: int) -> Floats:
    """The cosine and the sine of each harmonic in turn: (2 harmonics, times)."""
    turns = frequency * time
    waves = phasors(np.arange(1, harmonics + 1)[:, None] * (turns - np.rint(turns)))
    return np.stack([waves.real, waves.imag], axis=1).reshape(2 * harmonics, -1)


@routine
def _turn(parts: Floats) -> None:
    for first in range(0, parts.shape[1] - LANES, LANES):
        cosine, sine = phasor(load(parts, (0, first)))
        store(parts, (0, first), cosine)
        store(parts, (1, first), sine)
