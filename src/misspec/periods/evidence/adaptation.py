"""Backgrounds that are fitted to the curve, where the usual laws are too coarse a choice."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.likeliest import FittedNoise, NoiseFitter
from misspec.noise.processes import Oscillator, Process
from misspec.periods.evidence.background import WHITE, Background, NoiseLaw, NoiseLevels
from misspec.periods.evidence.fitters import refit
from misspec.periods.evidence.hypothesis import Hypothesis, weakest_log_amplitude
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.quick_stats import median, variance_of
from misspec.periods.settings import BUDGET, PRIORS


def gain_of_memory(null: ShapeFit) -> float:
    """About the log evidence that comes of foretelling each point from those before it.

    It is the greater of the fit's own and that of plain steps, which serve in any unit of time.
    """
    value = null.scaled.bulk.value[null.scaled.time_order]
    steps = value[1:] - value[:-1]
    left = float(steps.dot(steps)) / len(steps) / 2 / (variance_of(value) + 1e-300)
    fitted = np.log(null.weight / null.kept * (null.white + null.lasting)).sum()
    return max(-len(value) * math.log(left + 1e-300), float(fitted), 0.0) / 2


def adapted_null(null: ShapeFit) -> ShapeFit:
    """The best account of a curve that has no signal."""
    adapted = adapt_noise(null)
    return adapted[int(adapted.log_evidence.argmax())] if adapted else null


def beneath_background(general: Hypothesis, null: ShapeFit) -> Hypothesis:
    """The hypothesis, with what the fit without a signal has taught."""
    if null.noise.law == WHITE:
        return general
    # A signal beneath a drift can be seen however small it is beside that drift.
    prior, scaled = general.amplitudes, general.scaled
    lower = weakest_log_amplitude(scaled.curve, min(median(null.white), 1.0))
    lower -= weakest_log_amplitude(scaled.curve)
    amplitudes = prior._replace(mean=prior.mean + lower / 2, shared_sd=prior.shared_sd - lower / 3)
    return replace(general, background=null.hypothesis.background, amplitudes=amplitudes)


def adapt_noise(fit: ShapeFit) -> ShapeFits | None:
    """Fit laws to a fit's residuals and try it with them, for as long as that helps."""
    curve = fit.scaled.curve
    in_days = PRIORS.memories[1] < curve.baseline < PRIORS.memories[-2] * curve.n_points
    if not fit.is_red and (in_days or curve.n_points < BUDGET.adapt_white_from):
        return None
    improved = None
    for _ in range(BUDGET.adaptations):
        background, starts = fit.hypothesis.background, []
        # A filter that has lost track calls all that follows a stray, so many strays are doubted.
        trusted = np.maximum(fit.kept, fit.scaled.with_dips.trusted[fit.scaled.time_order])
        is_doubtful = 1 - fit.kept.mean() > BUDGET.doubtful_strays
        for kept in (fit.kept, trusted) if is_doubtful else (fit.kept,):
            fitted = background.fitter.fit(fit.residual, fit.white, kept)
            for noise in fitted:
                if noise.deviance < fitted[0].deviance + 2 * BUDGET.lost:
                    background, start = _with_law(background, noise, fit, PRIORS.fitted_law_chance)
                    starts.append(start)
        again = refit(fit, background, starts)
        best = again[int(again.log_evidence.argmax())]
        gain = best.log_evidence - fit.log_evidence
        if gain > 0:
            improved, fit = again, best
        if not gain > BUDGET.adaptation_gain:
            break
    return improved


class Resonance(NamedTuple):
    """A background whose last law is a wandering wave, and the noise at which to start with it."""

    frequency: float
    deviance: float
    background: Background
    noise: NoiseLevels


def best_resonance(fit: ShapeFit, frequency: Floats) -> Resonance:
    """The frequency, of those given, at which a fit's residuals ring the most."""
    background, series = fit.hypothesis.background, (fit.residual, fit.white, fit.kept)
    scales = np.array(BUDGET.coherences)[:, None] / frequency
    waves: list[Process] = [Oscillator(cycles) for cycles in BUDGET.coherences]
    best = NoiseFitter(background.time, waves, scales).fit(*series)[0]
    cycles = BUDGET.coherences[waves.index(best.process)]
    return Resonance(
        cycles / best.time_scale,
        best.deviance,
        *_with_law(background, best, fit, PRIORS.resonance_chance),
    )


def _with_law(
    background: Background, noise: FittedNoise, fit: ShapeFit, chance: float
) -> tuple[Background, NoiseLevels]:
    # The error bars take what they can of the white variance, and the misfit the rest.
    white, bars = median(noise.white), median(fit.scaled.variance)
    error_scale = min(BUDGET.white_in_bars * white / bars, BUDGET.bars_grow) if bars else 1.0
    misfit = noise.lasting + white - error_scale * bars
    law = NoiseLaw(noise.process, noise.time_scale, noise.lasting / misfit, chance)
    start = NoiseLevels(len(background.laws), np.log(error_scale), np.log(misfit))
    return background.with_law(law), start
