"""The close fit: one shape near one frequency, fitted robustly and integrated over.

Newton steps for the curve (`waveform`) alternate with scoring steps for the noise (`likelihood`).
Laplace's method then gives the evidence. `reference` computes the same with dense matrices.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.background import NoiseLevels
from misspec.periods.evidence.likelihood import score_variances, weigh_laws
from misspec.periods.evidence.normal_system import (
    add_priors,
    effective_parameters,
    score_roughness,
    solve_normal,
)
from misspec.periods.evidence.point_sums import (
    CloseFitModel,
    FitRoom,
    FitScratch,
    add_points,
    fit_room,
    make_scratch,
)
from misspec.periods.evidence.signal_prior import (
    SignalPrior,
    log_density,
    log_depth_prior,
    log_side,
)
from misspec.periods.evidence.waveform import ParameterPlaces, Waveform
from misspec.periods.settings import BUDGET, PRIORS
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lanes import LANES, load, store_within

_STRAY_SHARE, _EARLY_STRAY_SHARE = PRIORS.stray_share, BUDGET.early_stray_share
_EARLY_STEPS, _LEAST_LOG_MISFIT = BUDGET.early_steps, BUDGET.least_log_misfit
_OVERSHOT, _MOST_OVERSHOOTS = BUDGET.overshot, BUDGET.most_overshoots


class FitStarts(NamedTuple):
    """An entry for each fit."""

    shape: Ints
    frequency: Floats
    phase: Floats
    amplitude: Floats  # Negative for a shape that is upside down.
    law: Ints
    log_error_scale: Floats
    log_misfit: Floats


class StepSchedule(NamedTuple):
    trust: Floats  # The weight of each point in the first step.
    lowest_frequency: float
    highest_frequency: float
    steps: int
    settled: float  # A change in the log evidence that ends them.
    leader: float  # The best log mass of earlier fits: their log evidence plus their log prior.
    lost: float  # A fit that cannot come this close to it is left as it is.


class LaplaceFits(NamedTuple):
    """The best step of each fit, one to a row."""

    log_evidence: Floats
    log_prior: Floats  # Of its shape, sign, depth and peak.
    frequency: Floats
    log_error_scale: Floats
    log_misfit: Floats
    log_roughness: Floats
    stray_share: Floats
    law: Ints
    next_law: Ints  # The likeliest for its residuals: `law` itself, once the fit has settled.
    theta: Floats
    offset_cov: Floats
    residual: Floats
    innovation: Floats
    weight: Floats  # Of each innovation, with strays discounted.
    kept: Floats
    density: Floats


def laplace_fits(model: CloseFitModel, starts: FitStarts, schedule: StepSchedule) -> LaplaceFits:
    """Fit each start. Those that fall far short of the leader are not finished."""
    count, size, bands = len(starts.shape), model.at.size, model.at.log_amplitude
    n = len(model.points.time)
    fits = LaplaceFits._make(
        [
            *np.zeros((7, count)),
            *np.zeros((2, count), np.int64),
            np.zeros((count, size)),
            np.zeros((count, bands, bands)),
            *np.empty((5, count, n)),
        ]
    )
    _fit_each(model, starts, schedule, fit_room(model), fits)
    return fits


@routine
def _fit_each(
    model: CloseFitModel,
    starts: FitStarts,
    schedule: StepSchedule,
    room: FitRoom,
    fits: LaplaceFits,
) -> None:
    scratch = make_scratch(model, schedule.trust, room)
    at, theta, step, variance = model.at, scratch.theta, scratch.step, scratch.variance
    leader, baseline = schedule.leader, model.points.time[-1] - model.points.time[0]
    n = len(model.points.time)
    for fit in range(len(starts.shape)):
        frequency, unit = starts.frequency[fit], starts.amplitude[fit]
        noise = NoiseLevels(starts.law[fit], starts.log_error_scale[fit], starts.log_misfit[fit])
        log_roughness, previous, overshoots = 0.0, -np.inf, 0
        for a in range(at.size):
            theta[a] = np.log(abs(unit)) if at.log_amplitude <= a < at.phase else 0.0
        theta[at.phase] = starts.phase[fit]
        fits.log_evidence[fit], fits.frequency[fit] = -np.inf, frequency
        for iteration in range(schedule.steps):
            # The offsets are not known before the first step, so it judges no point a stray.
            strays = _EARLY_STRAY_SHARE if iteration < _EARLY_STEPS else _STRAY_SHARE
            strays = strays if iteration else 0.0
            wave = Waveform(starts.shape[fit], frequency, baseline, unit, theta)
            evidence = add_points(model, wave, noise, strays, scratch)
            evidence += add_priors(scratch.normal, at, wave, model.prior.amplitudes, log_roughness)
            evidence -= solve_normal(scratch.normal, step, variance) / 2
            if not iteration:
                _keep_arrays(scratch, at, fits, fit)
            if not evidence > -np.inf:
                break
            if iteration:
                free = 1 - effective_parameters(variance, at, log_roughness) / n
                du, dv, of_noise = score_variances(scratch.filtered, noise, free)
                dr, of_roughness = score_roughness(theta, step, variance, at, log_roughness)
                law, gain = weigh_laws(
                    model.points.variance, model.laws, noise, scratch.filtered, scratch.deviance
                )
                # A gain from another law only counts once the next step has realised it.
                evidence += of_noise + of_roughness + min(gain, 0.0)
                log_prior = _log_prior(model.prior, at, wave)
                if evidence > fits.log_evidence[fit]:
                    fits.log_evidence[fit], fits.frequency[fit] = evidence, frequency
                    fits.law[fit], fits.log_error_scale[fit], fits.log_misfit[fit] = noise
                    fits.next_law[fit], fits.stray_share[fit] = law, strays
                    fits.log_roughness[fit], fits.log_prior[fit] = log_roughness, log_prior
                    _keep_arrays(scratch, at, fits, fit)
                _, u, v = noise
                if evidence < previous - _OVERSHOT:
                    if (overshoots := overshoots + 1) > _MOST_OVERSHOOTS:
                        break
                    for a in range(at.size):
                        theta[a] = (theta[a] + fits.theta[fit, a]) / 2
                    frequency = (frequency + fits.frequency[fit]) / 2
                    u, v = (u + fits.log_error_scale[fit]) / 2, (v + fits.log_misfit[fit]) / 2
                    noise = NoiseLevels(law, u, v)
                    continue
                mass, change = evidence + log_prior, abs(evidence - previous) + max(gain, 0.0)
                leader = max(leader, mass)
                promising = change > schedule.settled and mass + 2 * change > leader - schedule.lost
                if iteration >= _EARLY_STEPS and not promising:
                    break
                noise = NoiseLevels(law, u + du, max(v + dv, _LEAST_LOG_MISFIT))
                log_roughness, previous = log_roughness + dr, evidence
            frequency = _take_step(theta, step, at, frequency, baseline, schedule)


@helper
def _log_prior(prior: SignalPrior, at: ParameterPlaces, wave: Waveform) -> float:
    log_amplitude = 0.0
    for a in range(at.log_amplitude, at.phase):
        log_amplitude += wave.theta[a] / at.log_amplitude
    log_prior = log_density(prior, wave.shape, wave.frequency) - np.log(wave.baseline)
    return (
        log_prior + log_side(prior, wave.unit) + log_depth_prior(prior, wave.shape, log_amplitude)
    )


@helper
def _take_step(
    theta: Floats,
    step: Floats,
    at: ParameterPlaces,
    frequency: float,
    baseline: float,
    schedule: StepSchedule,
) -> float:
    """Move the parameters, and return the frequency that takes up the drift of the phase."""
    for a in range(at.size):
        is_amplitude = at.log_amplitude <= a < at.phase
        theta[a] += min(max(step[a], -1.0), 1.0) if is_amplitude else step[a]
    frequency += theta[at.drift] / baseline
    theta[at.drift] = 0
    return min(max(frequency, schedule.lowest_frequency), schedule.highest_frequency)


@helper
def _keep_arrays(scratch: FitScratch, at: ParameterPlaces, fits: LaplaceFits, fit: int) -> None:
    _copy(scratch.theta, fits.theta[fit])
    _copy(scratch.filtered.residual, fits.residual[fit])
    _copy(scratch.filtered.innovation, fits.innovation[fit])
    _copy(scratch.weight, fits.weight[fit])
    _copy(scratch.filtered.kept, fits.kept[fit])
    _copy(scratch.filtered.density, fits.density[fit])
    for b in range(at.log_amplitude):
        for other in range(at.log_amplitude):
            fits.offset_cov[fit, b, other] = -scratch.normal[b, other]


@helper
def _copy(padded: Floats, target: Floats) -> None:
    for i in range(0, len(target), LANES):
        store_within(target, (i,), load(padded, (i,)))
