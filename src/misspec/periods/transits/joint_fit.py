"""Dips and background fitted together, with the second eclipse of a binary where there is one."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.box_scan import same_period, weigh_box
from misspec.periods.transits.dip_odds import TrialSpace
from misspec.periods.transits.events import (
    Box,
    Matches,
    factors_at,
    match_boxes,
    polish_box,
    sample_matches,
    weigh_events,
)
from misspec.periods.transits.stellar_noise import StellarNoise, fit_noise
from misspec.periods.transits.transit_fit import (
    DEPTH,
    EPOCH,
    LOG_DURATION,
    ODD_EVEN,
    TransitFit,
    box_of,
    fit_transits,
    train_from,
)
from misspec.periods.transits.transit_shape import DipTrain
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_CALIBRATION

_MOST_ROUNDS = 6
_SETTLED = 100.0  # Chi-square by which the dips may change without changing the background.
_PHASES_A_WIDTH = 3
_SLIGHT = 0.03  # Dips that add no more than this share to the noise leave its fit as it is.
_PHASES, _BEYOND_TWO = 4096, 0.1  # The least share of the match in all but two harmonics.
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
    space: TrialSpace,
    noise: StellarNoise,
    matches: Matches,
    primary: TransitFit,
    secondary: TransitFit | None = None,
) -> Eclipses:
    box = box_of(primary.train)
    stretches, trust = space.stretches(box.width), factors_at(matches, box.width)[0]

    def log_ratio(fit: TransitFit) -> float:
        pull, information = trust * fit.pull, trust * fit.information
        return weigh_events(pull, information, noise.lone_events, stretches).log_ratio

    ratio = log_ratio(primary)
    if secondary is not None:  # Only what it has beyond the least that would have been accepted.
        ratio += max(log_ratio(secondary) - DIP_CALIBRATION.secondary_snr**2 / 2, 0.0)
    log_odds = space.log_odds(np.array(ratio), np.array(box.period), np.array(box.width))
    return Eclipses(float(log_odds), primary, secondary)


def fit_with_background(
    space: TrialSpace, noise: StellarNoise, start: TransitFit, absorbed: bool = False
) -> tuple[Eclipses, StellarNoise]:
    """Fit the background to what the dips leave, and the dips under it, until both settle.

    Dips are `absorbed` if `noise` took their harmonics for lines, and so knows nothing of them.
    """
    bins, trains, paired = space.bins, [start.train], False
    spared = _spared(bins, trains, 0.0 if absorbed else noise.deep)
    stale = spared.any() or start.snr**2 > _SLIGHT * space.stretches(start.train.duration)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        before = _dips_in(bins, trains)
        if stale:
            noise = fit_noise(bins, bins.value - before, spared)
        if spared.any() and not paired:
            matches = match_boxes(bins, noise, noise.pull(bins.value), space.widest)
            box = polish_box(matches, box_of(trains[0]), space.shortest, space.longest)
            trains = [train_from(box, trains[0].depth)]
        fits = _fit_each(space, noise, trains)
        if len(fits) == 2 and not _is_secondary(*fits):
            fits.pop()
        trains = [fit.train for fit in fits]
        residual = bins.value - _dips_in(bins, trains)
        matches = match_boxes(bins, noise, noise.pull(residual), space.widest)
        if not rounds_left:
            break
        if len(fits) == 2 and _are_alike(space, *fits):
            trains = [trains[0]._replace(period=trains[0].period / 2)]
        elif not paired:
            pair = _odd_and_even(space, fits[0]) or _two_in_three(space, fits[0])
            trains = pair or _with_secondary(space, noise, matches, residual, trains[0]) or trains
            paired = len(trains) == 2
        was_spared, spared = spared, _spared(bins, trains, noise.deep)
        change = (_dips_in(bins, trains) - before) * ~was_spared
        stale = was_spared.any() > spared.any() or noise.information(change[None])[0] > _SETTLED
        if not stale and trains == [fit.train for fit in fits]:
            break
    return weigh_fit(space, noise, matches, *fits), noise


def is_pulsation(bins: BinnedSeries, noise: StellarNoise, found: Eclipses) -> bool:
    """Whether the dips match no more than a line or two of the spectrum.

    Their other harmonics then become lines of the background, where nothing refutes them.
    """
    train, pull = found.primary.train, noise.pull(bins.value)
    phases = np.arange(_PHASES) / _PHASES
    shape = train.at(train.epoch + train.period * phases, bins.exposure)
    amplitudes = 2 * np.fft.rfft(shape).real / _PHASES
    phase = np.rint((bins.time - train.epoch) / train.period * _PHASES).astype(np.int64) % _PHASES
    matches = amplitudes * np.fft.rfft(np.bincount(phase, pull, _PHASES)).real
    rest = np.sort(matches[1:])[:-2].sum()
    return bool(rest < _BEYOND_TWO * matches[1:].sum())


def _spared(bins: BinnedSeries, trains: list[DipTrain], least: float) -> Bools:
    """The bins of dips deeper than `least`: what a fit leaves of those is not the background."""
    wide = [each._replace(duration=_MARGIN * each.duration) for each in trains]
    return _dips_in(bins, [each for each in wide if each.depth > least]) > 0


def _is_secondary(primary: TransitFit, other: TransitFit) -> bool:
    first, second = primary.train, other.train
    apart = abs((second.epoch - first.epoch + first.period / 2) % first.period - first.period / 2)
    clear = apart > (first.duration + second.duration) / 2
    return clear and other.snr > DIP_CALIBRATION.secondary_snr


def _are_alike(space: TrialSpace, one: TransitFit, other: TransitFit) -> bool:
    """Whether two eclipses are the same dip, half a period apart."""
    first, second = one.train, other.train
    late = (second.epoch - first.epoch) % first.period - first.period / 2
    differences = [first.depth - second.depth, late, math.log(first.duration / second.duration)]
    errors = np.hypot(one.error, other.error)[[DEPTH, EPOCH, LOG_DURATION]]
    alike = (np.abs(differences) < DIP_CALIBRATION.odd_even_sigmas * errors).all()
    return bool(alike) and first.period / 2 >= space.shortest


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
    scatter = max(np.mean((fit.pull - depth[turn] * fit.information) ** 2 / fit.information), 1)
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
    period, epoch, width = box_of(train)
    phases = int(_PHASES_A_WIDTH * period / width)
    step, first = period / phases, epoch % period - period
    pull, information = sample_matches(matches, width, step, first)
    limit = DIP_BUDGET.loudest_event * np.sqrt(information)
    phase = np.arange(len(pull)) % phases
    summed = np.bincount(phase, pull.clip(-limit, limit), phases)
    snr = summed / np.sqrt(np.bincount(phase, information, phases) + 1e-300)
    apart = np.minimum(np.arange(phases), phases - np.arange(phases)) * step > 1.5 * train.duration
    box = Box(period, first + step * int(np.argmax(snr * apart)), width)
    box = polish_box(matches, box, period, period)
    ratio, depth, _ = weigh_box(matches, space, box, noise.lone_events)
    if not apart.any() or 2 * ratio < DIP_CALIBRATION.secondary_snr**2:
        return []
    duration = train.duration * box.width / width
    return [train, train._replace(epoch=box.epoch, depth=depth, duration=duration)]
