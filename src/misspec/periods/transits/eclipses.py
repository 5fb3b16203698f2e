"""A candidate as it is fitted: one or two rows of dips, and their odds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.boxes import same_period
from misspec.periods.transits.dip_odds import TrialSpace
from misspec.periods.transits.lone_events import weigh_events
from misspec.periods.transits.matches import (
    Matches,
    factors_at,
    sample_matches,
)
from misspec.periods.transits.stellar_noise import StellarNoise
from misspec.periods.transits.transit_fit import (
    TransitFit,
    box_of,
)
from misspec.periods.transits.transit_shape import DipTrain
from misspec.periods.transits.tuning import DIP_CALIBRATION, DIP_PRIORS

_STEP_SIGMAS, _STEP_ECHO = 3.0, 0.3  # A step leaves at least half of its match beside it.
_SHARED = 0.1  # The squared correlation above which two rows of dips describe the same events.


class Eclipses(NamedTuple):
    log_odds: float
    primary: TransitFit
    secondary: TransitFit | None = None

    @property
    def trains(self) -> tuple[DipTrain, ...]:
        return tuple(fit.train for fit in (self.primary, self.secondary) if fit is not None)

    def at(self, bins: BinnedSeries) -> Floats:
        return dips_in(bins, self.trains)

    def is_rival(self, other: "Eclipses", bins: BinnedSeries) -> bool:
        """Whether the other would be the period if this were not.

        It is no rival if it is the same, takes both eclipses for one, or is a second planet.
        """
        own, box = box_of(self.primary.train), box_of(other.primary.train)
        periods = [box.period * multiple for multiple in range(1, len(self.trains) + 1)]
        if any(same_period(own, box._replace(period=each), bins.baseline) for each in periods):
            return False
        if other.log_odds < DIP_CALIBRATION.sure_log_odds:
            return True
        mine, theirs = self.at(bins), other.at(bins)
        return bool((mine @ theirs) ** 2 > _SHARED * (mine @ mine) * (theirs @ theirs))


def dips_in(bins: BinnedSeries, trains: Sequence[DipTrain]) -> Floats:
    return sum((train.at(bins.time, bins.exposure) for train in trains), np.zeros(len(bins.time)))


def weigh_fit(
    space: TrialSpace, noise: StellarNoise, matches: Matches, fits: list[TransitFit], lone: float
) -> Eclipses:
    """The odds of one or two rows of dips, in a curve with so many `lone` events.

    They must be neither a few lone events nor a few lines, and count for the lesser of the two.
    """
    box = box_of(fits[0].train)
    stretches, trust = space.stretches(box.width), factors_at(matches, box.width)[0]
    lone_line = (DIP_PRIORS.lone_events + noise.lines) * DIP_PRIORS.line_odds / len(space.bins.time)

    def log_ratio(fit: TransitFit) -> float:
        suspect = np.where(_beside_gaps(space.bins, fit), DIP_PRIORS.lone_beside_gap, 0.0)
        by_events = weigh_events(
            trust * fit.pull, trust * fit.information, lone, stretches, suspect
        )
        if fit.harmonics is None:
            return by_events.log_ratio
        each = trust * fit.snr**2 / 2 * fit.harmonics
        log_line = math.log(lone_line) - 2 * np.log1p(each / DIP_PRIORS.line_size)
        return min(by_events.log_ratio, -float(np.logaddexp(-each, log_line).sum()))

    # A secondary adds only what it has beyond the least that would have been accepted.
    least = DIP_CALIBRATION.secondary_snr**2 / 2
    ratio = log_ratio(fits[0]) + sum(max(log_ratio(fit) - least, 0.0) for fit in fits[1:])
    log_odds = space.log_odds(np.array(ratio), np.array(box.period), np.array(box.width))
    return Eclipses(float(log_odds), *fits)


def without_steps(left: Matches, fit: TransitFit) -> TransitFit:
    """A step in the level matches a dip too, but `left` then holds much of it on one side."""
    period, epoch, width = box_of(fit.train)
    echo = np.zeros(len(fit.cycle))
    for side in (-width, width):
        pull, information = sample_matches(
            left, width, period, epoch + fit.cycle[0] * period + side
        )
        place = np.minimum(fit.cycle - fit.cycle[0], len(pull) - 1)
        echo = np.maximum(echo, pull[place] ** 2 / (information[place] + 1e-9))
    own = factors_at(left, width)[0] * fit.train.depth**2 * fit.information
    is_dip = echo < np.maximum(_STEP_SIGMAS**2, _STEP_ECHO**2 * own)
    return fit._replace(pull=fit.pull * is_dip, information=fit.information * is_dip)


def _beside_gaps(bins: BinnedSeries, fit: TransitFit) -> Bools:
    middle = fit.train.epoch + fit.train.period * fit.cycle
    edges, reach = bins.time[bins.edges], fit.train.duration
    return edges.searchsorted(middle + reach) > edges.searchsorted(middle - reach)
