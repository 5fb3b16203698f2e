"""From the likelihood ratio of a row of dips to its odds, and to the chance of a false alarm."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.tuning import DIP_CALIBRATION, DIP_PRIORS

BOX_SHARE = 0.85  # The width of the box that best matches a transit, over its duration.
_LEAST_SNR = 3.0
_LOG_WIDTH_ERROR = 1.2  # Times one over the signal-to-noise ratio.


def solar_width(period: Floats | float) -> Floats:
    return BOX_SHARE * DIP_PRIORS.solar_duration * np.cbrt(period)


class TrialSpace(NamedTuple):
    """The periods searched, which are equally likely in their logarithm, and the bins."""

    shortest: float
    longest: float
    bins: BinnedSeries
    time_spread: float

    @property
    def widest(self) -> float:
        longest_dip = max(DIP_PRIORS.longest_duration, 50 * self.bins.resolution)
        return min(DIP_PRIORS.widest_duty * self.longest, longest_dip)

    def log_odds(self, log_ratio: Floats, period: Floats, width: Floats) -> Floats:
        """Laplace's approximation: the ratio times the prior's share that lies on the peak."""
        snr = np.sqrt(np.maximum(2 * log_ratio, _LEAST_SNR**2))
        root = math.sqrt(2 * math.pi)
        edge = DIP_CALIBRATION.edge_share * width + self.bins.resolution / 2
        timing = root * np.sqrt(edge * width) / snr
        log_range = math.log(self.longest / self.shortest)
        of_periods = timing / np.maximum(self.time_spread * log_range, timing)
        # Dips too brief to resolve all look as wide as a bin.
        usual = np.maximum(DIP_PRIORS.usual_duration * solar_width(period), self.bins.resolution)
        lawful = np.exp(-0.5 * (np.log(width / usual) / DIP_PRIORS.log_duration_sd) ** 2)
        density = (1 - DIP_PRIORS.any_duration) * lawful / (root * DIP_PRIORS.log_duration_sd)
        density += DIP_PRIORS.any_duration / DIP_PRIORS.log_duration_span
        of_widths = density * root * _LOG_WIDTH_ERROR / snr
        of_depths = root * DIP_PRIORS.typical_snr / (DIP_PRIORS.typical_snr + snr) ** 2
        return log_ratio + np.log(timing / period * of_periods * of_widths * of_depths)

    def stretches(self, width: float) -> float:
        """How many dips of this width the data have room for."""
        return len(self.bins.time) * min(self.bins.step / width, 1.0)


def dip_false_alarm(log_odds: float) -> float:
    """Noise peaks come at random, at a rate that falls as one over their odds."""
    return -math.expm1(-DIP_CALIBRATION.alarm_rate * math.exp(min(-log_odds, 100.0)))
