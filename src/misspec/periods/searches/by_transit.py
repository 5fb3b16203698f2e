"""The transit method: dips alone are sought, and everything else is background."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.periods.curve import LightCurve
from misspec.periods.inference.features import FOURIER_NAMES, SignalFeatures, fourier_terms
from misspec.periods.searches.search import MethodOptions, SearchOutcome, SearchTask
from misspec.periods.settings import CALIBRATION, PRIORS
from misspec.periods.signals.shape import PHASES
from misspec.periods.transits.dip_candidates import DipCandidate, DipSearch
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_PRIORS
from misspec.runtime.spelling import typed

_NORMALISED = 0.05  # Values whose median is this close to 1 are taken for fluxes.
_PHASES_A_DIP, _MOST_PHASES = 40, 2**17
_MEAN_BLOCKS = 8


class ByTransit:
    harmonics_needed = DIP_BUDGET.fewest_bins // 2
    shortest_default = DIP_PRIORS.shortest_period
    finds_waves = False

    def __init__(self, options: MethodOptions, curve: LightCurve) -> None:
        given = [
            name for name, own in options._asdict().items() if own != getattr(MethodOptions(), name)
        ]
        if given:
            raise InputError(f"{given[0]} is no option of {typed('method', 'transit')}")

    def usable(self, curve: LightCurve) -> LightCurve:
        return curve.without_repeats()

    def search(self, task: SearchTask) -> SearchOutcome | None:
        return dip_outcome(task)


def dip_outcome(task: SearchTask) -> SearchOutcome | None:
    """The likeliest dips.

    None where the times leave no period to try, or nothing at all resembles a dip.
    """
    curve = task.curve
    senses = (True,) if task.flux else _possible_senses(curve)
    signals = [_search_dips(replace(task, flux=flux)) for flux in senses]
    signals = [each for each in signals if each.found.candidates]
    if not signals:
        return None
    signal = max(signals, key=lambda each: each.candidate.log_odds)
    best, candidates = signal.candidate, signal.found.candidates
    frequency = np.array([each.frequency for each in candidates])
    odds = np.array([each.probability for each in candidates])
    right = abs(frequency / best.frequency - 1) <= CALIBRATION.right_share
    return SearchOutcome(
        frequency,
        odds,
        best.frequency_err,
        probability=min(float(odds[right].sum()), 1.0),
        false_alarm=min(best.false_alarm * (len(senses) - best.false_alarm * (len(senses) - 1)), 1),
        signal=signal,
        shape="transit" if len(best.trains) == 1 else "two eclipses",
    )


def _possible_senses(curve: LightCurve) -> tuple[bool, ...]:
    """Whether values that were not declared to be fluxes are: one answer, or both."""
    (brightest, faintest), usual = PRIORS.magnitude_range, float(np.median(curve.value))
    if usual > faintest or abs(usual - 1) < _NORMALISED:
        return (True,)
    return (False,) if usual > brightest else (False, True)


def _search_dips(task: SearchTask) -> "FoundDips":
    from misspec.periods.transits.dips import find_dips  # It loads SciPy's transforms.

    curve, value = task.curve, task.as_magnitudes(task.curve.value)
    bands = np.split(value, curve.band_edges[1:-1])
    centre = np.array([np.median(each) for each in bands])
    if curve.sigma is not None:
        variance = (curve.sigma / task.given_slope(value)) ** 2
    else:
        steps = [np.median(abs(np.diff(each))) if len(each) > 1 else np.inf for each in bands]
        variance = np.minimum(steps, np.ptp(value))[curve.band] ** 2
    order = curve.time.argsort(kind="stable")
    time, value = curve.time[order], (value - centre[curve.band])[order]
    variance = (variance * task.dip_inflation)[order]
    found = find_dips(time, value, variance, task.period_range, task.threads)
    return FoundDips(task, centre, time, found)


@dataclass(frozen=True)
class FoundDips:
    """A `FittedSignal`. Its dips are equally deep in the magnitudes of every band."""

    task: SearchTask  # With the sense in which the dips were found.
    centre: Floats  # Each band's magnitude.
    time: Floats  # Sorted.
    found: DipSearch

    @property
    def candidate(self) -> DipCandidate:
        return self.found.candidates[0]

    def spectrum(self) -> tuple[Floats, Floats]:
        return self.found.frequency, self.found.explained

    def cycle(self, frequency: float) -> Floats:
        nearest = min(self.found.candidates, key=lambda each: abs(each.frequency - frequency))
        dips = nearest.dips(self.time[0] + _over_a_cycle(nearest))
        return self.task.as_given(self._level[:, None] + dips)

    def periodic(self, time: Floats, band: Ints) -> Floats:
        return self.task.as_given(self._level[band] + self.candidate.dips(time))

    def predict(self, time: Floats, band: Ints) -> Floats:
        background = np.interp(time, self.time, self.found.background)
        return self.task.as_given(self.centre[band] + background + self.candidate.dips(time))

    def describe(self) -> SignalFeatures:
        best, level = self.candidate, self._level
        times = best.epoch + _over_a_cycle(best)
        cycle, longer = best.dips(times), best.lasting(best.duration_err).dips(times)
        terms = fourier_terms(np.array([cycle, longer]))
        change = abs((terms[1] - terms[0] + np.pi) % (2 * np.pi) - np.pi)
        depth = abs(self.task.as_given(level + best.depth) - self.task.as_given(level))
        slope = np.abs(self.task.given_slope(level + best.depth)) + 0 * level
        blocks = [each.mean() for each in np.array_split(self.found.background, _MEAN_BLOCKS)]
        level_err = np.hypot(np.std(blocks), best.depth_err) / np.sqrt(_MEAN_BLOCKS - 1)
        main = self.task.curve.fullest_band
        return SignalFeatures(
            amplitude=depth / 2,
            amplitude_err=slope * best.depth_err / 2,
            mean=self.task.as_given(level[:, None] + cycle).mean(axis=1),
            mean_err=slope * level_err,
            epoch=best.epoch,
            epoch_err=best.epoch_err,
            fourier=dict(zip(FOURIER_NAMES, terms[0].tolist(), strict=True)),
            fourier_err=dict(zip(FOURIER_NAMES, change.tolist(), strict=True)),
            depth=depth.item(main),
            depth_err=slope.item(main) * best.depth_err,
            duration=best.duration,
            duration_err=best.duration_err,
            odd_even=slope.item(main) * best.odd_even,
            odd_even_err=slope.item(main) * best.odd_even_err,
        )

    @cached_property
    def _level(self) -> Floats:
        """Each band's magnitude between dips."""
        return self.centre + self.found.background.mean()


def _over_a_cycle(candidate: DipCandidate) -> Floats:
    wanted = _PHASES_A_DIP * candidate.period / candidate.duration
    phases = int(np.clip(wanted, PHASES, _MOST_PHASES))
    return candidate.period * np.arange(phases) / phases
