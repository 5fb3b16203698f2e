"""The default method: the peak with the most posterior probability, over all shapes."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.hypothesis import general_hypothesis
from misspec.periods.grid import Frequencies, search_grid
from misspec.periods.inference.fit_errors import frequency_error
from misspec.periods.inference.posterior import weigh_fits
from misspec.periods.searches.best_shape import BestShape
from misspec.periods.searches.exploration import Exploration
from misspec.periods.searches.other_signals import find_other_signals
from misspec.periods.searches.oversampled import in_bins
from misspec.periods.searches.search import MethodOptions, SearchOutcome, SearchTask
from misspec.periods.searches.visits import visit_means, with_odds_of_visits
from misspec.periods.searches.with_dips import or_dips
from misspec.periods.settings import BUDGET, CALIBRATION
from misspec.runtime.spelling import typed


class ByEvidence:
    harmonics_needed = 2  # With fewer, a curve says nothing about its shape.
    shortest_default, finds_waves = 0.0, True

    def __init__(self, options: MethodOptions, curve: LightCurve) -> None:
        if options.harmonics is not None or options.weights != "auto":
            method = typed("method", "least-squares")
            raise InputError(f"harmonics and weights are options of {method} only")
        self.options = options

    def usable(self, curve: LightCurve) -> LightCurve:
        return curve.without_repeats()

    def search(self, task: SearchTask) -> SearchOutcome:
        binned = replace(task, curve=in_bins(task.curve, task.period_range[0]))
        found = find_best_shape(binned, self.options)
        posterior, error = found.posterior, frequency_error(found.fit, found.errors)
        outcome = SearchOutcome(
            frequency=posterior.frequency,
            peak_probability=posterior.probability,
            frequency_error=error,
            probability=posterior.chance_near(posterior.frequency[0], error),
            false_alarm=posterior.false_alarm,
            signal=found,
            shape=found.fit.shape_name,
            class_probability=posterior.class_probability,
        )
        return or_dips(outcome, found, task)


def evidence_grid(task: SearchTask) -> Frequencies:
    if task.own_grid is not None:
        return task.own_grid
    shortest, longest = task.period_range
    return search_grid(task.curve.baseline, 1 / longest, 1 / shortest, BUDGET.samples_a_peak)


def find_best_shape(task: SearchTask, options: MethodOptions) -> BestShape:
    """Search a curve that has no repeated rows, and again by visits if its bands share those."""
    found = _search_points(task, options)
    visits = None if found.fit.noise.law == WHITE else visit_means(found.null, task)
    if visits is None or visits.status(ByEvidence.harmonics_needed) != "ok":
        return found
    by_visit = _search_points(replace(task, curve=visits), options).posterior
    posterior = with_odds_of_visits(found.posterior, by_visit)
    if (best := posterior.frequency[0]) == found.posterior.frequency[0]:
        return replace(found, posterior=posterior)
    # Another peak now leads, so every point is fitted on that one alone.
    (shortest, longest), reach = task.period_range, CALIBRATION.right_cycles / task.curve.baseline
    on_peak = max(1 / (best + reach), shortest), 1 / max(best - reach, 1 / longest)
    moved = _search_points(replace(task, period_range=on_peak, own_grid=None), options)
    posterior = replace(
        moved.posterior,
        frequency=np.append(moved.posterior.frequency[0], posterior.frequency[1:]),
        probability=posterior.probability,
        false_alarm=max(posterior.false_alarm, by_visit.false_alarm),
    )
    return replace(moved, task=task, grid=found.grid, posterior=posterior)


def _search_points(task: SearchTask, options: MethodOptions) -> BestShape:
    """Alone, and again among any other signals."""
    curve, flux, grid = task.curve, task.flux, evidence_grid(task)

    def explore(less: Floats | float = 0.0, strongest: float | None = None) -> Exploration:
        general, prior = general_hypothesis(curve, flux, options.shapes, less), options.prior
        explored = Exploration(general, grid, task.threads)
        learned = None if prior is None else prior.hypothesis(curve, flux, general.background, less)
        explored.run(learned, strongest)
        return explored

    explored = explore()
    alone = BestShape(task, grid, weigh_fits(explored), explored.null)
    if not (beside := find_other_signals(alone.fit, task)):
        return alone
    strongest = beside.strongest
    variance = strongest.variance if strongest else 0.0
    is_significant = alone.posterior.false_alarm <= CALIBRATION.signal_alarm
    is_stronger = variance > (
        CALIBRATION.stronger * alone.fit.signal_variance if is_significant else 0
    )
    if not beside.others and not is_stronger:
        return alone
    others = beside.magnitudes(curve.time - curve.middle, curve.band)
    among = weigh_fits(explore(others, strongest.frequency if strongest else None))
    is_likelier = among.log_mass - beside.log_cost > alone.posterior.log_mass
    # Otherwise it has found only an overtone, or some lesser signal.
    is_retained = among.fit.signal_variance >= CALIBRATION.retained * variance
    if is_retained and (is_stronger or is_likelier):
        return BestShape(task, grid, among, alone.null, beside)
    return alone
