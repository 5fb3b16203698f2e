"""Dips and background fitted together, with the second eclipse of a binary where there is one."""

from misspec.arrays import Bools
from misspec.periods.transits.binaries import (
    could_be_one,
    is_secondary,
    unequal_dips,
    with_secondary,
)
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.box_scan import weigh_box
from misspec.periods.transits.boxes import best_box, polish_box, widened_box
from misspec.periods.transits.dip_odds import TrialSpace
from misspec.periods.transits.eclipses import Eclipses, dips_in, weigh_fit, without_steps
from misspec.periods.transits.matches import (
    Matches,
    count_outliers,
    match_boxes,
)
from misspec.periods.transits.stellar_noise import StellarNoise, fit_noise
from misspec.periods.transits.transit_fit import (
    TransitFit,
    box_of,
    fit_transits,
    train_from,
)
from misspec.periods.transits.transit_shape import DipTrain

_MOST_ROUNDS = 7
_SETTLED = 100.0  # Chi-square by which the dips may change without changing the background.
_STRONG = 10.0  # A signal-to-noise ratio.
_FEW_EVENTS = 5  # More may be strays, which a second fit of the noise tells from the dips.
_SLIGHT = 0.03  # Dips that add no more than this share to the noise leave its fit as it is.
_MARGIN = 1.4  # In durations.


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
    stale |= noise.lone_events > _FEW_EVENTS
    like: Matches | None = matches
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        before = dips_in(bins, trains)
        if stale:
            noise, like = fit_noise(bins, bins.value - before, spared), None
        if spared.any() and not paired:
            like = match_boxes(bins, noise, noise.pull(bins.value), space.widest, like)
            trains = [_widest_match(space, like, trains[0])]
        fits = _fit_each(space, noise, trains)
        if len(fits) == 2 and not is_secondary(*fits):
            fits.pop()
        trains = [fit.train for fit in fits]
        residual = bins.value - dips_in(bins, trains)
        like = matches = match_boxes(bins, noise, noise.pull(residual), space.widest, like)
        if not rounds_left:
            break
        if len(fits) == 2 and not split and could_be_one(space, *fits):
            trains, paired = [trains[0]._replace(period=trains[0].period / 2)], False
        elif not paired:
            pair = unequal_dips(space, fits[0])
            trains = pair or with_secondary(space, noise, matches, residual, trains[0]) or trains
            paired, split = len(trains) == 2, bool(pair)
        was_spared, spared = spared, _spared(bins, trains, noise.deep)
        change = (dips_in(bins, trains) - before) * ~was_spared
        stale = was_spared.any() > spared.any() or noise.information(change[None])[0] > _SETTLED
        if not stale and trains == [fit.train for fit in fits]:
            break
    lone = max(noise.lone_events, count_outliers(matches, box_of(trains[0]).width))
    dips = [without_steps(matches, fit) if fit.snr > 0 else fit for fit in fits]
    return Eclipses(weigh_fit(space, noise, matches, dips, lone).log_odds, *fits), noise


def _widest_match(space: TrialSpace, matches: Matches, train: DipTrain) -> DipTrain:
    """The scan may have matched only an edge of wide dips, whose echoes it took for more noise."""
    matches, box = matches._replace(log_excess=0 * matches.log_excess), box_of(train)
    box = best_box(matches, box.period, box.width, space.widest, box._replace(width=0.0))
    box = widened_box(matches, box, space.widest)
    box = polish_box(matches, box, space.shortest, space.longest)
    return train_from(box, weigh_box(matches, space, box, 0).depth or train.depth)


def _spared(bins: BinnedSeries, trains: list[DipTrain], least: float) -> Bools:
    """The bins of dips deeper than `least`: what a fit leaves of those is not the background."""
    wide = [each._replace(duration=_MARGIN * each.duration) for each in trains]
    return dips_in(bins, [each for each in wide if each.depth > least]) > 0


def _fit_each(space: TrialSpace, noise: StellarNoise, trains: list[DipTrain]) -> list[TransitFit]:
    """The deeper eclipse first. It sets the period, which the other keeps."""
    bins = space.bins
    first, *rest = sorted(trains, key=lambda train: -train.depth)
    fits = [fit_transits(space, noise, bins.value - dips_in(bins, rest), first)]
    for train in rest:
        period = fits[0].train.period
        value = bins.value - dips_in(bins, [fits[0].train])
        fixed = space._replace(shortest=period, longest=period)
        fits.append(fit_transits(fixed, noise, value, train._replace(period=period)))
    return fits
