"""The default method: the peak with the most posterior probability, over all shapes."""

from dataclasses import dataclass

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.fitters import fit_every_shape
from misspec.periods.evidence.hypothesis import Hypothesis, general_hypothesis
from misspec.periods.evidence.scaled_curve import as_fluxes
from misspec.periods.grid import Frequencies, search_grid
from misspec.periods.inference.period_error import frequency_error
from misspec.periods.inference.posterior import Posterior, weigh_fits
from misspec.periods.scans.scan import bulk_scan, dip_scan
from misspec.periods.searches.exploration import Exploration
from misspec.periods.searches.search import MethodOptions, SearchOutcome, SearchTask
from misspec.periods.settings import BUDGET


class ByEvidence:
    harmonics_needed = 2  # With fewer, a curve says nothing about its shape.

    def __init__(self, options: MethodOptions, curve: LightCurve) -> None:
        if options.harmonics is not None or options.weights != "auto":
            raise InputError('harmonics and weights are options of method="least-squares" only')
        self.options = options

    def usable(self, curve: LightCurve) -> LightCurve:
        return curve.without_repeats()

    def search(self, task: SearchTask) -> SearchOutcome:
        grid = evidence_grid(task)
        posterior = find_posterior(task.curve, task.flux, grid, self.options, task.threads)
        return SearchOutcome(
            posterior.frequency,
            posterior.probability,
            frequency_error(posterior.fit, posterior.inflation),
            posterior,
            _BestShape(task, self.options),
            posterior.fit.shape_name,
        )


def evidence_grid(task: SearchTask) -> Frequencies:
    if task.own_grid is not None:
        return task.own_grid
    shortest, longest = task.period_range
    return search_grid(task.curve.baseline, 1 / longest, 1 / shortest, BUDGET.samples_a_peak)


def find_posterior(
    curve: LightCurve, flux: bool, frequencies: Frequencies, options: MethodOptions, threads: int
) -> Posterior:
    """Search a curve that has no repeated rows, and whose status is "ok"."""
    general, prior = general_hypothesis(curve, flux, options.shapes), options.prior
    explored = Exploration(general, frequencies, threads)
    explored.run(None if prior is None else prior.hypothesis(curve, flux, general.background))
    return weigh_fits(general, explored.groups, explored.limits, explored.first_peaks.frequency)


@dataclass(frozen=True)
class _BestShape:
    task: SearchTask
    options: MethodOptions

    def spectrum(self) -> tuple[Floats, Floats]:
        scaled, grid = self._hypothesis().scaled, evidence_grid(self.task)
        return grid[:], (dip_scan(scaled) or bulk_scan(scaled)).explained(grid)

    def cycle(self, frequency: float) -> Floats:
        cycle = fit_every_shape(self._hypothesis(), frequency).best.cycle()
        return as_fluxes(cycle, self.task.curve) if self.task.flux else cycle

    def _hypothesis(self) -> Hypothesis:
        return general_hypothesis(self.task.curve, self.task.flux, self.options.shapes)
