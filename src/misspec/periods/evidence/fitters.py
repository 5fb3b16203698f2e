"""Fitting a hypothesis at given frequencies: first a quick screen of every shape, then closely."""

from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.background import WANDERING, WHITE, Background, NoiseLevels
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.laplace import CloseFitModel, FitStarts, StepSchedule, laplace_fits
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.screen import Alignments, slide_shapes
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.evidence.waveform import parameter_places
from misspec.periods.grid import Limits
from misspec.periods.settings import BUDGET
from misspec.periods.signals.population import constant_population

_IGNORED = 1e-15  # The first step's weight for a point that had to be winsorised.


class Screening(NamedTuple):
    """Every shape at its best phase: arrays of (frequencies, shapes)."""

    score: Floats  # An approximate log posterior.
    frequency: Floats
    phase: Floats
    amplitude: Floats
    scatter: Floats  # The variance that is left.


def screen(hypothesis: Hypothesis, view: Winsorised, frequency: Floats) -> Screening:
    curve, population, prior = hypothesis.scaled.curve, hypothesis.population, hypothesis.amplitudes
    edges, n = curve.band_edges, curve.n_points
    moments, weights = np.add.reduceat([view.weight * view.value, view.weight], edges[:-1], axis=1)
    value = view.value - (moments / weights)[curve.band]
    amplitude = np.exp(prior.mean.mean(axis=1))
    stiffness = 1 / (amplitude**2 * (prior.shared_sd**2 + 1 / (prior.band_sd**-2).sum()))
    table = population.binned(next(bins for limit, bins in BUDGET.screen_bins if n < limit))
    best = Alignments(*np.empty((len(Alignments._fields), 2, len(frequency), len(amplitude))))
    slide_shapes(
        curve.time, value, view.weight, edges, frequency, table, amplitude, stiffness, best
    )

    # The scale of the weights is integrated out; a steep shape pays for its exact phase.
    left, freedom = np.maximum(view.weight @ value**2 - best.fall, 0), n - curve.n_bands
    trimmed = np.maximum(left - best.further_fall, BUDGET.screen_least_left * left)
    whole = -(freedom + 1) / 2 * np.log(left + 1)
    but_one = -freedom / 2 * np.log(trimmed + 1) + BUDGET.screen_log_stray - np.log(freedom) / 2
    upright, upside_down = np.maximum(whole, but_one) + hypothesis.log_side(best.amplitude)
    scatter = np.where(but_one > whole, trimmed, left) / view.weight.sum()
    score = np.maximum(upright, upside_down) + hypothesis.log_density(frequency)
    score += 0.5 * np.log(stiffness) - 2 * np.log(population.steepness)
    is_upright = upright >= upside_down
    return Screening(
        score,
        np.repeat(frequency[:, None], len(amplitude), axis=1),
        *(np.where(is_upright, up, down) for up, down in (best.phase, best.amplitude, scatter)),
    )


def fit_closely(
    hypothesis: Hypothesis,
    view: Winsorised,
    screening: Screening,
    chosen: tuple[Ints, Ints],
    limits: Limits,
    leader: float = -np.inf,
) -> ShapeFits:
    """Fit the `chosen` frequencies and shapes of a screening.

    Fits that fall far short of the log evidence `leader`, or of each other, are not finished.
    """
    # The scatter that the error bars do not explain is the first guess at the misfit.
    scatter = screening.scatter[chosen]
    explained = view.weight @ hypothesis.scaled.variance / view.weight.sum()
    least = BUDGET.first_misfit_share * scatter + BUDGET.first_misfit_floor
    misfit = np.log(np.maximum(scatter - explained, least))
    # A close fit meets again any background that was taken from the view.
    law, log_error_scale, log_misfit = view.noise or (WHITE, 0.0, misfit)
    starts = FitStarts(
        shape=np.ascontiguousarray(chosen[1]),
        frequency=screening.frequency[chosen],
        phase=screening.phase[chosen],
        amplitude=screening.amplitude[chosen],
        law=np.full(len(scatter), law),
        log_error_scale=np.full(len(scatter), log_error_scale),
        log_misfit=np.full(len(scatter), log_misfit),
    )
    return _fit_starts(hypothesis, view, starts, limits, leader)


def fit_every_shape(hypothesis: Hypothesis, frequency: float, view: Winsorised) -> ShapeFits:
    shapes = np.arange(len(hypothesis.population.weight))
    screening = screen(hypothesis, view, np.array([frequency]))
    return fit_closely(hypothesis, view, screening, (0 * shapes, shapes), (frequency, frequency))


def fit_constant(hypothesis: Hypothesis) -> ShapeFit:
    """The background alone: the better of a white start and a wandering one."""
    one, zero = np.ones(2), np.zeros(2)
    starts = FitStarts(
        shape=np.zeros(2, np.int64),
        frequency=one,
        phase=zero,
        amplitude=one,
        law=np.array([WHITE, WANDERING]),
        log_error_scale=zero,
        log_misfit=zero,
    )
    flat = replace(hypothesis, population=constant_population())
    fits = _fit_starts(flat, hypothesis.scaled.bulk, starts, (1.0, 1.0), -np.inf)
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
    harmonics *= bool(hypothesis.population.roughness.any())
    model = CloseFitModel(
        scaled.in_time_order,
        hypothesis.population.tables,
        hypothesis.amplitudes,
        hypothesis.background.tables,
        parameter_places(scaled.curve.n_bands, harmonics),
    )
    schedule = StepSchedule(
        trust=np.where(view.trusted, 1.0, _IGNORED)[scaled.time_order],
        lowest_frequency=float(limits[0]),
        highest_frequency=float(limits[1]),
        steps=BUDGET.steps_short if n <= BUDGET.short_curve else BUDGET.steps_long,
        settled=BUDGET.settled * (1 + n / BUDGET.settled_points),
        leader=float(leader),
    )
    return ShapeFits(hypothesis, model.at, limits, starts, laplace_fits(model, starts, schedule))
