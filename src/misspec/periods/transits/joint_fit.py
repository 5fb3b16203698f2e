"""Dips and background fitted together, with the second eclipse of a binary where there is one."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.box_scan import same_period, weigh_box
from misspec.periods.transits.dip_odds import TrialSpace
from misspec.periods.transits.events import (
    Matches,
    best_box,
    count_outliers,
    factors_at,
    match_boxes,
    polish_box,
    weigh_events,
)
from misspec.periods.transits.stellar_noise import StellarNoise, fit_noise
from misspec.periods.transits.transit_fit import (
    EPOCH,
    ODD_EVEN,
    TransitFit,
    box_of,
    fit_transits,
    train_from,
)
from misspec.periods.transits.transit_shape import DipTrain
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_CALIBRATION, DIP_PRIORS

_MOST_ROUNDS = 6
_SETTLED = 100.0  # Chi-square by which the dips may change without changing the background.
_STRONG = 10.0  # A signal-to-noise ratio.
_SECONDARY_WIDTHS = 1.5  # The factor by which its trial widths differ from the primary's.
_SLIGHT = 0.03  # Dips that add no more than this share to the noise leave its fit as it is.
_FEWEST_TO_DOUBLE = 3
_MARGIN = 1.4  # In durations.
_SHARED = 0.1  # The squared correlation above which two rows of dips describe the same events.


class Eclipses(NamedTuple):
    log_odds: float
    primary: TransitFit
    secondary: TransitFit | None = None

    @property
    def trains(self) -> tuple[DipTrain, ...]:
        return tuple(fit.train for fit in (self.primary, self.secondary) if fit is not None)

    def at(self, bins: BinnedSeries) -> Floats:
        return _dips_in(bins, self.trains)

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
        suspect = DIP_PRIORS.lone_beside_gap * _beside_gaps(space.bins, fit)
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


def _beside_gaps(bins: BinnedSeries, fit: TransitFit) -> Bools:
    middle = fit.train.epoch + fit.train.period * fit.cycle
    edges, reach = bins.time[bins.edges], fit.train.duration
    return edges.searchsorted(middle + reach) > edges.searchsorted(middle - reach)


def fit_with_background(
    space: TrialSpace,
    noise: StellarNoise,
    matches: Matches,
    start: TransitFit,
    absorbed: bool = False,
) -> tuple[Eclipses, StellarNoise]:
    """Fit the background to what the dips leave, and the dips under it, until both settle.

    Dips are `absorbed` if `noise` took their harmonics for lines, and so knows nothing of them.
    """
    bins, trains = space.bins, [start.train]
    paired = split = False  # Whether a second eclipse was tried, and whether as alternate dips.
    if absorbed or start.snr > _STRONG:
        trains = [_widest_match(space, matches, start.train)]
    spared = _spared(bins, trains, 0.0 if absorbed else noise.deep)
    stale = spared.any() or start.snr**2 > _SLIGHT * space.stretches(start.train.duration)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        before = _dips_in(bins, trains)
        if stale:
            noise = fit_noise(bins, bins.value - before, spared)
        if spared.any() and not paired:
            matches = match_boxes(bins, noise, noise.pull(bins.value), space.widest)
            trains = [_widest_match(space, matches, trains[0])]
        fits = _fit_each(space, noise, trains)
        if len(fits) == 2 and not _is_secondary(*fits):
            fits.pop()
        trains = [fit.train for fit in fits]
        residual = bins.value - _dips_in(bins, trains)
        matches = match_boxes(bins, noise, noise.pull(residual), space.widest)
        if not rounds_left:
            break
        if len(fits) == 2 and not split and _could_be_one(space, *fits):
            trains, paired = [trains[0]._replace(period=trains[0].period / 2)], False
        elif not paired:
            pair = unequal_dips(space, fits[0])
            trains = pair or _with_secondary(space, noise, matches, residual, trains[0]) or trains
            paired, split = len(trains) == 2, bool(pair)
        was_spared, spared = spared, _spared(bins, trains, noise.deep)
        change = (_dips_in(bins, trains) - before) * ~was_spared
        stale = was_spared.any() > spared.any() or noise.information(change[None])[0] > _SETTLED
        if not stale and trains == [fit.train for fit in fits]:
            break
    lone = max(noise.lone_events, count_outliers(matches, box_of(trains[0]).width))
    return weigh_fit(space, noise, matches, fits, lone), noise


def _widest_match(space: TrialSpace, matches: Matches, train: DipTrain) -> DipTrain:
    """The scan may have matched only an edge of wide dips, whose echoes it took for more noise."""
    matches, box = matches._replace(log_excess=0 * matches.log_excess), box_of(train)
    box = best_box(matches, box.period, box.width, space.widest, box._replace(width=0.0))
    box = polish_box(matches, box, space.shortest, space.longest)
    return train_from(box, weigh_box(matches, space, box, 0).depth or train.depth)


def _spared(bins: BinnedSeries, trains: list[DipTrain], least: float) -> Bools:
    """The bins of dips deeper than `least`: what a fit leaves of those is not the background."""
    wide = [each._replace(duration=_MARGIN * each.duration) for each in trains]
    return _dips_in(bins, [each for each in wide if each.depth > least]) > 0


def _is_secondary(primary: TransitFit, other: TransitFit) -> bool:
    first, second = primary.train, other.train
    apart = abs((second.epoch - first.epoch + first.period / 2) % first.period - first.period / 2)
    clear = apart > (first.duration + second.duration) / 2
    return clear and other.snr > DIP_CALIBRATION.secondary_snr


def _could_be_one(space: TrialSpace, one: TransitFit, other: TransitFit) -> bool:
    """Whether two eclipses are so alike, and half a period apart, that odd and even must decide."""
    first, second = one.train, other.train
    late = (second.epoch - first.epoch) % first.period - first.period / 2
    reach = DIP_CALIBRATION.odd_even_sigmas * math.hypot(one.error[EPOCH], other.error[EPOCH])
    centred = abs(late) < max(reach, _CENTRED * first.duration)
    return centred and second.depth > first.depth / 2 and first.period / 2 >= space.shortest


def _dips_in(bins: BinnedSeries, trains: list[DipTrain] | tuple[DipTrain, ...]) -> Floats:
    return sum((train.at(bins.time, bins.exposure) for train in trains), np.zeros(len(bins.time)))


def _fit_each(space: TrialSpace, noise: StellarNoise, trains: list[DipTrain]) -> list[TransitFit]:
    """The deeper eclipse first. It sets the period, which the other keeps."""
    bins, steps = space.bins, DIP_BUDGET.fit_steps
    first, *rest = sorted(trains, key=lambda train: -train.depth)
    fits = [fit_transits(space, noise, bins.value - _dips_in(bins, rest), first, steps)]
    for train in rest:
        period = fits[0].train.period
        value = bins.value - _dips_in(bins, [fits[0].train])
        fixed = space._replace(shortest=period, longest=period)
        fits.append(fit_transits(fixed, noise, value, train._replace(period=period), steps))
    return fits


def unequal_dips(space: TrialSpace, fit: TransitFit) -> list[DipTrain]:
    """The two eclipses that the dips really are, or none."""
    return _odd_and_even(space, fit) or _two_in_three(space, fit)


def _odd_and_even(space: TrialSpace, fit: TransitFit) -> list[DipTrain]:
    """Two rows at twice the period, if alternate dips differ by more than all dips do."""
    train = fit.train
    differ = abs(fit.odd_even) > DIP_CALIBRATION.odd_even_sigmas * fit.error[ODD_EVEN]
    enough = np.count_nonzero(fit.information) >= _FEWEST_TO_DOUBLE
    if not (differ and enough and 2 * train.period <= space.longest):
        return []
    even = train._replace(period=2 * train.period, depth=train.depth - fit.odd_even)
    return [even, even._replace(epoch=train.epoch + train.period, depth=train.depth + fit.odd_even)]


def _two_in_three(space: TrialSpace, fit: TransitFit) -> list[DipTrain]:
    """Two rows at three times the period, if every third dip is missing: an eccentric binary."""
    train, turn = fit.train, fit.cycle % 3
    information = np.bincount(turn, fit.information, 3)
    if 3 * train.period > space.longest or np.bincount(turn, minlength=3).min() < 2:
        return []
    depth = np.bincount(turn, fit.pull) / (information + 1e-300)
    scatter = max(
        np.mean((fit.pull - depth[turn] * fit.information) ** 2 / (fit.information + 1e-300)), 1
    )
    missing, *others = np.argsort(depth).tolist()
    lack = (train.depth - depth[missing]) * math.sqrt(information[missing] / scatter)
    if lack < DIP_CALIBRATION.odd_even_sigmas or depth[missing] > train.depth / 2:
        return []
    rows = [train._replace(epoch=train.epoch + k * train.period, depth=depth[k]) for k in others]
    return [each._replace(period=3 * train.period) for each in rows]


def _with_secondary(
    space: TrialSpace, noise: StellarNoise, matches: Matches, residual: Floats, train: DipTrain
) -> list[DipTrain]:
    """The row and another at its period, if some other phase shows one."""
    if noise.lines:
        matches = match_boxes(space.bins, noise, noise.pull(residual, True), space.widest, matches)
    own = box_of(train)
    narrowest = max(own.width / _SECONDARY_WIDTHS, space.bins.resolution)
    box = best_box(matches, own.period, narrowest, own.width * _SECONDARY_WIDTHS, own)
    box = polish_box(matches, box, own.period, own.period)
    ratio, depth, _ = weigh_box(matches, space, box, noise.lone_events)
    if 2 * ratio < DIP_CALIBRATION.secondary_snr**2:
        return []
    duration = train.duration * box.width / own.width
    return [train, train._replace(epoch=box.epoch, depth=depth, duration=duration)]
