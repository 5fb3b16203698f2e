"""What the search for dips finds."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.transit_shape import DipTrain


@dataclass(frozen=True)
class DipCandidate:
    """A row of dips, in the units of the times and values. Depths are positive.

    Attributes:
        epoch: The middle of the dip that is nearest to the middle of the data.
        depth: At the middle of a dip.
        duration: From first to last contact.
        odd_even: The depth of the dips an odd number of periods from `epoch`, less the others'.
        snr: The signal-to-noise ratio of all the dips together, against the background.
        n_dips: How many were observed.
        log_odds: For dips at this peak against the background alone, after all the trials.
        probability: That this is the period, given that there are periodic dips.
        false_alarm: The chance that the background alone would give such odds at some period.
        trains: The dips, and then the secondary eclipses where there are any.
    """

    frequency: float
    frequency_err: float
    epoch: float
    epoch_err: float
    depth: float
    depth_err: float
    duration: float
    duration_err: float
    odd_even: float
    odd_even_err: float
    snr: float
    n_dips: int
    log_odds: float
    probability: float
    false_alarm: float
    trains: tuple[DipTrain, ...] = field(repr=False)
    exposure: float = field(repr=False)

    @property
    def period(self) -> float:
        return self.trains[0].period

    def dips(self, time: Floats) -> Floats:
        """The fitted dips at any times, as the data's exposures would see them; 0 between."""
        return np.sum([train.at(time, self.exposure) for train in self.trains], axis=0)

    def lasting(self, longer: float) -> "DipCandidate":
        trains = tuple(each._replace(duration=each.duration + longer) for each in self.trains)
        return replace(self, duration=self.duration + longer, trains=trains)


class DipSearch(NamedTuple):
    """`background` is at the data's times, and was fitted with the first candidate."""

    candidates: tuple[DipCandidate, ...]  # Likeliest first. None where no period can be tried.
    background: Floats
    # The scan's highest peaks at rising frequencies, and their shares of the background's noise.
    frequency: Floats
    explained: Floats
