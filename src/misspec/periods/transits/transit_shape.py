"""The light that a body hides as it crosses a limb-darkened star, again and again."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import kernel, routine

_SAMPLES_A_DURATION, _MOST_SAMPLES = 30, 7  # In averaging over an exposure.
_NUDGE = 1e-4


class DipTrain(NamedTuple):
    """Equal dips, one a period. `duration` is from first to last contact.

    The body's edge takes `ingress` of the half duration to cross the limb: 1 is a grazing eclipse.
    The star is dimmer at the limb than in the middle of the chord by the share `darkening`.
    """

    period: float
    epoch: float
    depth: float
    duration: float
    ingress: float
    darkening: float

    def at(self, time: Floats, exposure: float = 0.0) -> Floats:
        """The dips, averaged over an exposure about each time."""
        flat = np.ascontiguousarray(time, np.float64).ravel()
        return self.depth * dip_columns(self, flat, exposure, 1)[0].reshape(np.shape(time))


@routine
def _profile(offset: float, ingress: float, darkening: float) -> float:
    """At `offset` half durations from the middle, where it is 1."""
    inside = 1 - abs(offset)
    if inside <= 0:
        return 0.0
    crossed = min(inside / ingress, 1.0)
    # Within 1.5% of the share of a disc that has crossed a straight edge.
    covered = crossed * (0.25 + crossed * (2.25 - 1.5 * crossed))
    # The middle of the part that has crossed, as a share of the way to the limb.
    out = min(abs(offset), (1 - ingress + abs(offset)) / 2) / (1 - ingress / 2)
    # The power-2 law of limb darkening keeps its form along any chord.
    return covered * (1 - darkening * (1 - np.sqrt(np.sqrt(1 - out * out))))


@kernel
def dip_columns(train: DipTrain, time: Floats, exposure: float, count: int) -> Floats:
    """Dips of depth 1 and, unless `count` is 1, their derivatives in further rows.

    Those are by the epoch, the period, the log duration, and the logits of the last two fields.
    """
    columns = np.zeros((count, len(time)))
    half, ingress, darkening = train.duration / 2, train.ingress, train.darkening
    samples = min(int(_SAMPLES_A_DURATION * exposure / train.duration) + 1, _MOST_SAMPLES)
    longer = ingress + _NUDGE * ingress * (1 - ingress)
    darker = darkening + _NUDGE * darkening * (1 - darkening)
    for i in range(len(time)):
        cycle = np.rint((time[i] - train.epoch) / train.period)
        lag = time[i] - train.epoch - cycle * train.period
        if abs(lag) > half + exposure / 2:
            continue
        for sample in range(samples):
            offset = (lag + exposure * ((sample + 0.5) / samples - 0.5)) / half
            here = _profile(offset, ingress, darkening)
            columns[0, i] += here / samples
            if count > 1:
                scale = 1 / (_NUDGE * samples)
                slope = scale * (_profile(offset + _NUDGE, ingress, darkening) - here)
                columns[1, i] -= slope / half
                columns[2, i] -= slope / half * cycle
                columns[3, i] -= slope * offset
                columns[4, i] += scale * (_profile(offset, longer, darkening) - here)
                columns[5, i] += scale * (_profile(offset, ingress, darker) - here)
    return columns
