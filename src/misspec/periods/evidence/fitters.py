"""Fitting a hypothesis at given frequencies: first a quick screen of every shape, then closely."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.background import WANDERING, WHITE, Background, NoiseLevels
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.laplace import FitStarts, StepSchedule, laplace_fits
from misspec.periods.evidence.point_sums import CloseFitModel
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.screen import ScreenedPoints, Screening, screen_room, slide_shapes
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.evidence.waveform import parameter_places
from misspec.periods.grid import Limits
from misspec.periods.settings import BUDGET
from misspec.periods.signals.population import constant_population
from misspec.runtime.lane_fft import fft_tables

_IGNORED = 1e-15  # The first step's weight for a point that had to be winsorised.
_CONSTANT_STARTS = FitStarts(
    shape=np.zeros(2, np.int64),
    frequency=np.ones(2),
    phase=np.zeros(2),
    amplitude=np.ones(2),
    law=np.array([WHITE, WANDERING]),
    log_error_scale=np.zeros(2),
    log_misfit=np.zeros(2),
)


def screen(hypothesis: Hypothesis, view: Winsorised, frequency: Floats) -> Screening:
    table = np.empty((len(Screening._fields), len(frequency), len(hypothesis.population.weight)))
    screening = Screening(*table)
    screening.score.fill(-np.inf)
    screen_again(hypothesis, view, frequency, np.arange(len(frequency)), screening)
    return screening


def screen_again(
    hypothesis: Hypothesis, view: Winsorised, frequency: Floats, rows: Ints, screening: Screening
) -> None:
    """Each shape of these rows moves to the row's new frequency, if it scores higher there."""
    curve = hypothesis.scaled.curve
    bins = next(bins for limit, bins in BUDGET.screen_bins if curve.n_points < limit)
    points = ScreenedPoints(curve.time, view.value, view.weight, curve.band_edges)
    tables = hypothesis.prior, hypothesis.population.binned(bins), fft_tables(bins)
    room = screen_room(curve.n_points, curve.n_bands, bins)
    slide_shapes(points, *tables, frequency, rows, room, screening)


def fit_closely(
    hypothesis: Hypothesis,
    view: Winsorised,
    screening: Screening,
    chosen: tuple[Ints, Ints],
    limits: Limits,
    leader: float = -np.inf,
) -> ShapeFits:
    """Fit the `chosen` frequencies and shapes of a screening.

    Fits that fall far short of the log mass `leader`, or of each other, are not finished.
    """
    # The scatter that the error bars do not explain is the first guess at the misfit.
    scatter = screening.scatter[chosen]
    explained = view.weight @ hypothesis.scaled.variance / view.weight.sum()
    least = BUDGET.first_misfit_share * scatter + BUDGET.first_misfit_floor
    misfit, zero = np.log(np.maximum(scatter - explained, least)), np.zeros(len(scatter))
    # A close fit meets again any background that was taken from the view.
    law, log_error_scale, log_misfit = view.noise or (WHITE, 0.0, misfit)
    starts = FitStarts(
        shape=np.ascontiguousarray(chosen[1]),
        frequency=screening.frequency[chosen],
        phase=screening.phase[chosen],
        amplitude=screening.amplitude[chosen],
        law=zero.astype(np.int64) + law,
        log_error_scale=zero + log_error_scale,
        log_misfit=zero + log_misfit,
    )
    return _fit_starts(hypothesis, view, starts, limits, leader)


def fit_every_shape(
    hypothesis: Hypothesis, frequency: float, view: Winsorised, limits: Limits | None = None
) -> ShapeFits:
    """From this frequency, which is held unless it has `limits` to move within."""
    shapes = np.arange(len(hypothesis.population.weight))
    screening = screen(hypothesis, view, np.array([frequency]))
    limits = limits or (frequency, frequency)
    return fit_closely(hypothesis, view, screening, (0 * shapes, shapes), limits)


def fit_constant(hypothesis: Hypothesis) -> ShapeFit:
    """The background alone: the better of a white start and a wandering one."""
    flat = replace(hypothesis, population=constant_population())
    fits = _fit_starts(flat, hypothesis.scaled.bulk, _CONSTANT_STARTS, (1.0, 1.0), -np.inf)
    return fits[int(fits.log_evidence.argmax())]


def fit_again(
    fits: ShapeFits, rows: Ints, background: Background, noise: NoiseLevels, limits: Limits
) -> ShapeFits:
    """Fit some rows once more, starting from another fit's noise."""
    hypothesis = replace(fits.hypothesis, background=background)
    starts = _restarts([fits[row] for row in rows], [noise] * len(rows))
    return _fit_starts(hypothesis, hypothesis.scaled.with_dips, starts, limits, -np.inf)


def refit(fit: ShapeFit, background: Background, noises: list[NoiseLevels]) -> ShapeFits:
    """One fit once more, from each of several noises."""
    hypothesis, starts = replace(fit.hypothesis, background=background), _restarts([fit], noises)
    return _fit_starts(hypothesis, fit.without_background(), starts, fit.limits, -np.inf)


def _restarts(fits: list[ShapeFit], noises: list[NoiseLevels]) -> FitStarts:
    """A start for each noise, from its fit or from the only one."""
    rows = [
        (fit.shape, fit.frequency, fit.theta[fit.at.phase], fit.amplitude, *noise)
        for fit, noise in zip(cycle(fits), noises)
    ]
    return FitStarts._make(np.array(column) for column in zip(*rows, strict=True))


def _fit_starts(
    hypothesis: Hypothesis, view: Winsorised, starts: FitStarts, limits: Limits, leader: float
) -> ShapeFits:
    scaled, n = hypothesis.scaled, hypothesis.scaled.curve.n_points
    harmonics = min(BUDGET.fewest_harmonics + n // BUDGET.points_a_harmonic, BUDGET.most_harmonics)
    harmonics *= hypothesis.population is not constant_population()
    model = CloseFitModel(
        scaled.in_time_order,
        hypothesis.prior,
        hypothesis.background.tables,
        parameter_places(scaled.curve.n_bands, harmonics),
    )
    schedule = StepSchedule(
        trust=np.where(view.trusted, 1.0, _IGNORED)[scaled.time_order],
        lowest_frequency=float(limits[0]),
        highest_frequency=float(limits[1]),
        steps=BUDGET.steps_short if n <= BUDGET.short_curve else BUDGET.steps_long,
        settled=BUDGET.settled * (1 + n / BUDGET.settled_points),
        leader=float(leader) - scaled.log_jacobian,
        lost=min(BUDGET.lost_fit(n), BUDGET.lost),
    )
    return ShapeFits(hypothesis, model.at, limits, starts, laplace_fits(model, starts, schedule))
