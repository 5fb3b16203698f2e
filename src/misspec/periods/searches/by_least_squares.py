"""The published estimator's period, with the odds that the evidence gives to it."""

from dataclasses import replace
from typing import NamedTuple

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.periods.curve import LightCurve
from misspec.periods.grid import check_harmonics
from misspec.periods.searches.by_evidence import find_best_shape
from misspec.periods.searches.harmonic_fit import HarmonicFit
from misspec.periods.searches.least_squares import (
    choose_weighting,
    default_grid,
    search_least_squares,
)
from misspec.periods.searches.search import MethodOptions, SearchOutcome, SearchTask
from misspec.runtime.spelling import typed

_MORE_HARMONICS = 3  # Long's other choice, beside one.
_POINTS_A_HARMONIC = 5  # With fewer, more harmonics fit aliases as well as the period.


class _Attempt(NamedTuple):
    fit: HarmonicFit
    peaks: Floats


class ByLeastSquares:
    shortest_default, finds_waves = 0.0, True

    def __init__(self, options: MethodOptions, curve: LightCurve) -> None:
        if options.prior is not None or options.shapes:
            option = "shapes is" if options.shapes else "a prior is"
            raise InputError(f"{option} an option of {typed('method', 'evidence')} only")
        self.options = options
        self.harmonics_needed = (
            1 if options.harmonics is None else check_harmonics(options.harmonics)
        )
        choose_weighting(options.weights, curve, "adaptive")

    def usable(self, curve: LightCurve) -> LightCurve:
        return curve

    def search(self, task: SearchTask) -> SearchOutcome:
        distinct = replace(task, curve=task.curve.without_repeats())
        posterior = find_best_shape(distinct, MethodOptions()).posterior
        counts = [self.harmonics_needed]
        can_take_more = task.curve.n_points > _POINTS_A_HARMONIC * _MORE_HARMONICS
        if self.options.harmonics is None and can_take_more:
            counts.append(_MORE_HARMONICS)
        attempts = [self._attempt(task, count) for count in counts]
        fit, peaks = min(attempts, key=lambda each: each.fit.schwarz())
        return SearchOutcome(
            frequency=peaks,
            peak_probability=posterior.chance_of_peaks(peaks),
            frequency_error=fit.frequency_error(),
            probability=posterior.chance_near(peaks[0], 0.0),
            false_alarm=posterior.false_alarm,
            signal=fit,
            shape="harmonics",
            harmonics=fit.harmonics,
        )

    def _attempt(self, task: SearchTask, harmonics: int) -> _Attempt:
        curve, grid, (shortest, longest) = task.curve, task.own_grid, task.period_range
        if grid is None:
            grid = default_grid(curve.baseline, 1 / longest, 1 / shortest, harmonics)
        found = search_least_squares(
            curve, grid, harmonics, self.options.weights, task.own_grid is None, task.threads
        )
        fit = HarmonicFit(curve, task.flux, found.weights, harmonics, grid, found.frequency[0])
        return _Attempt(fit, found.frequency)
