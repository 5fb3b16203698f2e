"""The search for dips, from plain arrays to a few fitted candidates."""

import math

import numpy as np

from misspec.arrays import Floats
from misspec.periods.transits.binaries import unequal_dips
from misspec.periods.transits.binning import bin_series, without_stragglers
from misspec.periods.transits.box_scan import (
    BoxPeaks,
    Proposal,
    plan_rungs,
    propose_boxes,
    scan_boxes,
)
from misspec.periods.transits.boxes import Box, same_period
from misspec.periods.transits.dip_candidates import DipCandidate, DipSearch
from misspec.periods.transits.dip_odds import TrialSpace, dip_false_alarm
from misspec.periods.transits.eclipses import Eclipses, weigh_fit
from misspec.periods.transits.joint_fit import fit_with_background
from misspec.periods.transits.matches import (
    Matches,
    match_boxes,
)
from misspec.periods.transits.stellar_noise import StellarNoise, fit_noise
from misspec.periods.transits.transit_fit import (
    DEPTH,
    EPOCH,
    LOG_DURATION,
    ODD_EVEN,
    PERIOD,
    box_of,
    sketch_transits,
    train_from,
)
from misspec.periods.transits.transit_shape import DipTrain
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_CALIBRATION, DIP_PRIORS

_SPECTRUM_COLUMNS = 1500
_SEEN = 0.02  # Of the best observed dip's information.


def find_dips(
    time: Floats,
    value: Floats,
    variance: Floats,
    period_limits: tuple[float, float],
    threads: int = 1,
) -> DipSearch:
    """Search sorted times in days for periodic rises of `value`, which is in a magnitude's sense.

    `variance` need only be right up to a factor, and may be all zero.
    """
    every_time, kept = time, without_stragglers(time)
    time, value, variance = time[kept], value[kept], variance[kept]
    centre, scale = float(np.median(value)), float(value.std())
    nothing = DipSearch((), np.full(len(every_time), centre), np.empty(0), np.empty(0))
    if (
        not scale
        or np.count_nonzero(np.diff(time) > 1e-4 * np.ptp(time) / len(time))
        < DIP_BUDGET.fewest_bins
    ):
        return nothing
    bins = bin_series(time, (value - centre) / scale, variance, period_limits[0])
    shortest = max(period_limits[0], bins.resolution / DIP_PRIORS.widest_duty)
    longest = min(period_limits[1], bins.baseline)
    if shortest > longest or len(bins.time) < DIP_BUDGET.fewest_bins or not bins.value.std():
        return nothing
    space = TrialSpace(shortest, longest, bins, float(bins.time.std()))
    noise = fit_noise(bins, bins.value)
    fits, noise, peaks = _search(space, noise, threads)

    log_odds = np.array([each.log_odds for each in fits])
    total = np.logaddexp.reduce([*log_odds, math.log(DIP_CALIBRATION.unseen_odds)])
    candidates = tuple(
        _candidate(each, math.exp(each.log_odds - total), time[0], scale, bins.point_exposure)
        for each in fits
    )
    residual = bins.value - fits[0].at(bins) if fits else bins.value
    background = np.interp(every_time - time[0], bins.time, noise.background(bins, residual))
    return DipSearch(candidates, centre + scale * background, *_spectrum(space, peaks))


def _spectrum(space: TrialSpace, peaks: BoxPeaks) -> tuple[Floats, Floats]:
    """The best of all widths in each narrow band of frequencies that holds a peak."""
    log_range = math.log(space.longest / space.shortest) or 1.0
    column = (np.log(space.longest / peaks.period) / log_range * _SPECTRUM_COLUMNS).astype(np.int64)
    order = np.lexsort((-peaks.log_ratio, column))
    best = order[np.diff(column[order], prepend=-1) > 0]
    chi_square = 2 * peaks.log_ratio[best].clip(0)
    return 1 / peaks.period[best], chi_square / (chi_square + len(space.bins.time))


def _search(
    space: TrialSpace, noise: StellarNoise, threads: int
) -> tuple[list[Eclipses], StellarNoise, BoxPeaks]:
    """The candidates, likeliest first, and the background that goes with the first."""
    bins, pull = space.bins, noise.pull(space.bins.value)
    matches = match_boxes(bins, noise, pull, space.widest)
    peaks = scan_boxes(matches, space, plan_rungs(space, DIP_BUDGET.efforts), threads)
    proposals = propose_boxes(matches, space, peaks, noise.lone_events, DIP_BUDGET.most_polished)
    fits = []
    for box, depth in _leaders(proposals, bins.baseline):
        fit = sketch_transits(bins, noise, pull, train_from(box, depth))
        fits.append(weigh_fit(space, noise, matches, [fit], noise.lone_events))
    fits = sorted((each for each in fits if each.primary.snr > 0), key=lambda each: -each.log_odds)

    joint = []
    if fits and _is_promising(space, fits[0]):
        joint.append(fit_with_background(space, noise, matches, fits[0].primary))
    if noise.is_comb:
        known = [each.primary.train for each, under in joint if not under.is_comb]
        joint += _absorbed_dips(space, noise, matches, known, threads)
    joint = [(each, under) for each, under in joint if each.primary.snr > 0]
    if joint:
        best, noise = max(joint, key=lambda pair: pair[0].log_odds)
        rivals = [each for each in fits if best.is_rival(each, bins)]
        fits = [
            best,
            *(each._replace(log_odds=min(each.log_odds, best.log_odds)) for each in rivals),
        ]
    return (_as_observed(space, fits) if fits else []), noise, peaks


def _is_promising(space: TrialSpace, found: Eclipses) -> bool:
    """Loud events need less, since only a close fit tells them from steps, or in two kinds."""
    loud = found.primary.snr > DIP_CALIBRATION.loud_snr
    least = DIP_CALIBRATION.loud_log_odds if loud else DIP_CALIBRATION.refit_log_odds
    return found.log_odds > least or bool(unequal_dips(space, found.primary))


def _leaders(proposals: list[Proposal], baseline: float) -> list[tuple[Box, float]]:
    """Of several planets the strong one comes first, although one with more dips may be surer."""
    sure = [each.snr for each in proposals if each.log_odds > DIP_CALIBRATION.sure_log_odds]
    leaders: list[tuple[Box, float]] = []
    least = -math.inf
    for each in proposals:
        if each.log_odds < least:
            break
        strong = each.snr >= max(sure, default=0.0) / 2
        if strong and not any(same_period(each.box, box, baseline) for box, _ in leaders):
            leaders.append((each.box, each.depth))
            least = max(least, each.log_odds - DIP_BUDGET.listed_within)
        if len(leaders) == DIP_BUDGET.candidates:
            break
    return leaders


def _absorbed_dips(
    space: TrialSpace, noise: StellarNoise, matches: Matches, known: list[DipTrain], threads: int
) -> list[tuple[Eclipses, StellarNoise]]:
    """The harmonics of strong and frequent dips pass for a pulsator's lines, and are filtered out.

    So a coarse scan is made with the lines left in, and its best peak is fitted if it is new.
    """
    bins, pull = space.bins, noise.pull(space.bins.value, keep_lines=True)
    matches = match_boxes(bins, noise, pull, space.widest, matches)
    peaks = scan_boxes(matches, space, plan_rungs(space, (DIP_BUDGET.comb_effort,)), threads)
    best = propose_boxes(matches, space, peaks, noise.lone_events, DIP_BUDGET.fewest_polished)[0]
    is_known = any(same_period(best.box, box_of(each), bins.baseline) for each in known)
    if is_known or best.log_odds < DIP_CALIBRATION.comb_log_odds:
        return []
    start = sketch_transits(bins, noise, noise.pull(bins.value), train_from(best.box, best.depth))
    found, under = fit_with_background(space, noise, matches, start, absorbed=True)
    return (
        [(found, under)]
        if min(found.primary.snr, found.log_odds) > DIP_CALIBRATION.comb_least
        else []
    )


def _as_observed(space: TrialSpace, fits: list[Eclipses]) -> list[Eclipses]:
    """Put first the spacing of the dips that were seen, if gaps hide all of those between.

    Whichever period is true, that one predicts no dip that does not happen.
    """
    first, fit = fits[0], fits[0].primary
    seen = fit.cycle[fit.information > _SEEN * fit.information.max()]
    spacing, train = int(np.gcd.reduce(seen - seen[0])), fit.train
    if spacing < 2 or first.secondary or spacing * train.period > space.longest:
        return fits
    epoch = train.epoch + train.period * int(seen[np.argmin(abs(seen))])
    train, error = train._replace(period=spacing * train.period, epoch=epoch), fit.error.copy()
    error[EPOCH] = math.hypot(error[EPOCH], error[PERIOD] * abs(seen).min())
    error[PERIOD] *= spacing
    longer = first._replace(primary=fit._replace(train=train, error=error))
    return [longer, first, *(each for each in fits[1:] if longer.is_rival(each, space.bins))]


def _candidate(
    found: Eclipses, probability: float, origin: float, scale: float, exposure: float
) -> DipCandidate:
    fit = found.primary
    trains = tuple(
        train._replace(epoch=float(train.epoch + origin), depth=float(train.depth * scale))
        for train in found.trains
    )
    train, error = trains[0], fit.error.tolist()
    return DipCandidate(
        frequency=1 / train.period,
        frequency_err=error[PERIOD] / train.period**2,
        epoch=train.epoch,
        epoch_err=error[EPOCH],
        depth=train.depth,
        depth_err=error[DEPTH] * scale,
        duration=train.duration,
        duration_err=error[LOG_DURATION] * train.duration,
        odd_even=2 * fit.odd_even * scale,
        odd_even_err=2 * error[ODD_EVEN] * scale,
        snr=fit.snr,
        n_dips=len(fit.cycle),
        log_odds=found.log_odds,
        probability=probability,
        false_alarm=dip_false_alarm(found.log_odds),
        trains=trains,
        exposure=exposure,
    )
