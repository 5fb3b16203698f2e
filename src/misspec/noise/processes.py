"""Stationary Gaussian processes with two states: a level, which is observed, and a hidden slope.

The states are scaled to be uncorrelated and of variance 1, so a process is wholly described by the
matrix that carries them across a gap. A process is a function from gaps, in units of its time
scale, to the four entries of that matrix, row by row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats

Process = Callable[[Floats], tuple[Floats, Floats, Floats, Floats]]

_FORGOTTEN = 50.0  # Time scales after which nothing is left; longer gaps would only underflow.


def ornstein_uhlenbeck(lag: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A damped random walk, which is AR(1) on even steps: rough, with correlation exp(-lag)."""
    zero = np.zeros_like(lag)
    return np.exp(-lag), zero, zero, zero


def matern32(lag: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Smooth variation, with correlation (1 + lag) exp(-lag). At long time scales it is a trend."""
    decay = np.exp(-lag)
    return decay * (1 + lag), decay * lag, -decay * lag, decay * (1 - lag)


@dataclass(frozen=True)
class Oscillator:
    """A wave whose amplitude and phase wander. It makes `cycles` of them in its time scale."""

    cycles: float

    def __call__(self, lag: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        turn, decay = 2 * np.pi * self.cycles, np.exp(-lag)
        cos, sin = decay * np.cos(turn * lag), decay * np.sin(turn * lag)
        swing = sin * np.hypot(1, 1 / turn)
        return cos + sin / turn, swing, -swing, cos - sin / turn


def transitions(process: Process, time: Floats, time_scales: Floats) -> Floats:
    """The matrix that leads to each of the sorted times: (points, 4, time scales)."""
    return transitions_over(process, np.diff(time, prepend=-np.inf), time_scales)


def transitions_over(process: Process, gaps: Floats, time_scales: Floats) -> Floats:
    lag = np.minimum(gaps[:, None] / time_scales, _FORGOTTEN)
    table = np.empty((len(gaps), 4, len(time_scales)))
    for entry, values in enumerate(process(lag)):
        table[:, entry] = values
    return table
