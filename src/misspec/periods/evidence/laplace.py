"""The close fit: one shape near one frequency, fitted robustly and integrated over.

Newton steps for the curve (`waveform`) alternate with scoring steps for the noise (`likelihood`).
Laplace's method then gives the evidence. `reference` computes the same with dense matrices.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.kalman import innovate
from misspec.periods.evidence.background import WHITE, LawTables, NoiseLevels
from misspec.periods.evidence.likelihood import (
    FilteredPoints,
    PaddedPoints,
    blank_memory,
    filter_residuals,
    score_variances,
    weigh_laws,
)
from misspec.periods.evidence.normal_system import (
    add_priors,
    add_products,
    effective_parameters,
    score_roughness,
    solve_normal,
)
from misspec.periods.evidence.scaled_curve import OrderedPoints
from misspec.periods.evidence.signal_prior import (
    SignalPrior,
    log_density,
    log_depth_prior,
    log_side,
)
from misspec.periods.evidence.waveform import (
    LOOKUP_ROWS,
    ParameterPlaces,
    Waveform,
    lane_rows,
    linearise,
)
from misspec.periods.settings import BUDGET, PRIORS
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lanes import LANES, aligned, load, repeat, store, store_within

_BLOCK = 160  # Points whose derivatives stay in cache together.
_STRAY_SHARE, _EARLY_STRAY_SHARE = PRIORS.stray_share, BUDGET.early_stray_share
_EARLY_STEPS, _LEAST_LOG_MISFIT = BUDGET.early_steps, BUDGET.least_log_misfit
_OVERSHOT, _MOST_OVERSHOOTS = BUDGET.overshot, BUDGET.most_overshoots


class CloseFitModel(NamedTuple):
    points: OrderedPoints
    prior: SignalPrior
    laws: LawTables
    at: ParameterPlaces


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


class _Room(NamedTuple):
    """Memory, from which the kernel cuts its scratch: Python would take longer over that."""

    each: Floats  # Rows with an entry for each point.
    few: Floats
    design: Floats
    normal: Floats
    lookup: Floats
    gains: Floats
    means: Floats


class _Scratch(NamedTuple):
    points: PaddedPoints
    filtered: FilteredPoints
    trust: Floats
    weight: Floats
    theta: Floats
    step: Floats
    variance: Floats
    deviance: Floats
    design: Floats
    normal: Floats
    means: Floats
    lookup: Floats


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
    room = _Room(
        each=lane_rows(14, n),
        few=lane_rows(4, max(size, len(model.laws.chance))),
        design=lane_rows(size // 2 * 2 + 2, min(n, _BLOCK)),
        normal=lane_rows(size + 2, size + 2),
        lookup=lane_rows(LOOKUP_ROWS, LANES),
        gains=np.empty((n, 2)),
        means=np.empty((2, size + 1)),
    )
    _fit_each(model, starts, schedule, room, fits)
    return fits


@helper
def _make_scratch(model: CloseFitModel, trust: Floats, room: _Room) -> _Scratch:
    (time, value, variance, band, stray), size = model.points, model.at.size
    each, few, gains = aligned(room.each), room.few, room.gains
    for i in range(len(time)):
        each[0, i], each[1, i], each[2, i], each[3, i] = time[i], value[i], variance[i], band[i]
        each[4, i], each[5, i] = stray[i], trust[i]
    return _Scratch(
        PaddedPoints(each[0], each[1], each[2], each[3], each[4]),
        FilteredPoints(each[6], each[7], each[8], each[9], each[10], each[11], each[12], gains),
        trust=each[5],
        weight=each[13],
        theta=few[0, :size],
        step=few[1, :size],
        variance=few[2, :size],
        deviance=few[3],
        design=aligned(room.design),
        normal=aligned(room.normal),
        means=room.means,
        lookup=aligned(room.lookup),
    )


@routine
def _fit_each(
    model: CloseFitModel, starts: FitStarts, schedule: StepSchedule, room: _Room, fits: LaplaceFits
) -> None:
    scratch = _make_scratch(model, schedule.trust, room)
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
            evidence = _add_points(model, wave, noise, strays, scratch)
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
def _add_points(
    model: CloseFitModel, wave: Waveform, noise: NoiseLevels, stray_share: float, scratch: _Scratch
) -> float:
    """Make the normal equations of the innovations, and return the log likelihood.

    Where there are to be no strays, the points are weighted by their trust.
    """
    points, design, filtered, size = scratch.points, scratch.design, scratch.filtered, model.at.size
    for a in range(size + 1):
        scratch.means[0, a] = scratch.means[1, a] = 0.0
        for b in range(0, size + 1, LANES):
            store(scratch.normal, (a, b), repeat(0.0))
    log_likelihood, memory = 0.0, blank_memory()
    kept = filtered.kept if stray_share else scratch.trust
    for first in range(0, len(points.time), _BLOCK):
        block, last = slice(first, first + _BLOCK), min(first + _BLOCK, len(model.points.time))
        time, band = points.time[block], points.band[block]
        linearise(time, band, model.prior.shapes, model.at, wave, design, scratch.lookup)
        for i in range(first, last, LANES):
            residual = load(points.value, (i,)) - load(design, (size, i - first))
            store(filtered.residual, (i,), residual)
            store(design, (size, i - first), residual)
        part, memory = filter_residuals(
            points, model.laws, noise, stray_share, first, last, memory, filtered
        )
        log_likelihood += part
        if noise.law != WHITE:
            table, rows = model.laws.transitions, design[: size + 1]
            innovate(table, noise.law, filtered.gains, first, last - first, rows, scratch.means)
        for i in range(first, last, LANES):
            store(scratch.weight, (i,), load(kept, (i,)) * load(filtered.precision, (i,)))
        add_products(design, scratch.weight[block], scratch.normal)
    return log_likelihood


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
def _keep_arrays(scratch: _Scratch, at: ParameterPlaces, fits: LaplaceFits, fit: int) -> None:
    _copy(scratch.theta, fits.theta[fit])
    _copy(scratch.filtered.residual, fits.residual[fit])
    _copy(scratch.filtered.innovation, fits.innovation[fit])
    _copy(scratch.weight, fits.weight[fit])
    _copy(scratch.filtered.kept, fits.kept[fit])
    _copy(scratch.filtered.density, fits.density[fit])
    for b in range(at.log_amplitude):
        _copy(scratch.normal[b], fits.offset_cov[fit, b])


@helper
def _copy(padded: Floats, target: Floats) -> None:
    for i in range(0, len(target), LANES):
        store_within(target, (i,), load(padded, (i,)))
