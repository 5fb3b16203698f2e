"""The close fit: one shape near one frequency, fitted robustly and integrated over.

Newton steps for the curve (`waveform`) alternate with scoring steps for the noise (`likelihood`).
Laplace's method then gives the evidence. `reference` computes the same with dense matrices.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.kalman import innovate
from misspec.periods.evidence.background import WHITE, LawTables, NoiseLevels
from misspec.periods.evidence.hypothesis import AmplitudePrior
from misspec.periods.evidence.likelihood import (
    FilteredPoints,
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
from misspec.periods.evidence.waveform import (
    ParameterPlaces,
    Waveform,
    WaveformScratch,
    linearise,
    waveform_scratch,
)
from misspec.periods.settings import BUDGET, PRIORS
from misspec.periods.signals.population import ShapeTables
from misspec.runtime.kernels import routine

_BLOCK = 256  # Points whose derivatives stay in cache together.
_STRAY_SHARE, _EARLY_STRAY_SHARE = PRIORS.stray_share, BUDGET.early_stray_share
_EARLY_STEPS, _LEAST_LOG_MISFIT = BUDGET.early_steps, BUDGET.least_log_misfit
_OVERSHOT, _MOST_OVERSHOOTS, _LOST = BUDGET.overshot, BUDGET.most_overshoots, BUDGET.lost


class CloseFitModel(NamedTuple):
    points: OrderedPoints
    shapes: ShapeTables
    amplitudes: AmplitudePrior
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
    leader: float  # The best log evidence of earlier fits.


class LaplaceFits(NamedTuple):
    """The best step of each fit, one to a row."""

    log_evidence: Floats
    frequency: Floats
    log_error_scale: Floats
    log_misfit: Floats
    log_roughness: Floats
    stray_share: Floats
    law: Ints
    next_law: Ints  # The likeliest for its residuals: `law` itself, once the fit has settled.
    theta: Floats
    offset_cov: Floats
    innovation: Floats
    weight: Floats  # Of each innovation, with strays discounted.
    kept: Floats
    density: Floats


class _Scratch(NamedTuple):
    theta: Floats
    step: Floats
    variance: Floats
    weight: Floats
    design: Floats
    normal: Floats
    root: Floats
    means: Floats
    waveform: WaveformScratch
    filtered: FilteredPoints
    deviance: Floats


def laplace_fits(model: CloseFitModel, starts: FitStarts, schedule: StepSchedule) -> LaplaceFits:
    """Fit each start. Those that fall far short of the leader are not finished."""
    n, size, bands = len(model.points.time), model.at.size, len(model.amplitudes.band_sd)
    count, block = len(starts.shape), min(n, _BLOCK)
    fits = LaplaceFits._make(
        [
            *np.zeros((LaplaceFits._fields.index("law"), count)),
            *np.zeros((2, count), np.int64),
            np.zeros((count, size)),
            np.zeros((count, bands, bands)),
            *np.ones((4, count, n)),
        ]
    )
    scratch = _Scratch(
        theta=np.empty(size),
        step=np.empty(size),
        variance=np.empty(size),
        weight=np.empty(n),
        design=np.empty((size + 1, block)),
        normal=np.empty((size + 1, size + 1)),
        root=np.empty((size, size)),
        means=np.empty((2, size + 1)),
        waveform=waveform_scratch(block, bands),
        filtered=FilteredPoints._make([*np.empty((7, n)), np.empty((n, 2))]),
        deviance=np.empty(len(model.laws.share)),
    )
    _fit_each(model, starts, schedule, scratch, fits)
    return fits


@routine
def _fit_each(
    model: CloseFitModel,
    starts: FitStarts,
    schedule: StepSchedule,
    scratch: _Scratch,
    fits: LaplaceFits,
) -> None:
    at, theta, step, variance = model.at, scratch.theta, scratch.step, scratch.variance
    leader, baseline = schedule.leader, model.points.time[-1] - model.points.time[0]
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
            evidence = _add_points(model, wave, noise, strays, schedule.trust, scratch)
            evidence += add_priors(scratch.normal, at, wave, model.amplitudes, log_roughness)
            evidence -= solve_normal(scratch.normal, scratch.root, step, variance) / 2
            if not evidence > -np.inf:
                break
            if iteration:
                freedom = effective_parameters(variance, at, log_roughness)
                du, dv, of_noise = score_variances(scratch.filtered, noise, freedom)
                dr, of_roughness = score_roughness(theta, step, variance, at, log_roughness)
                law, gain = weigh_laws(
                    model.points.variance, model.laws, noise, scratch.filtered, scratch.deviance
                )
                # A gain from another law only counts once the next step has realised it.
                evidence += of_noise + of_roughness + min(gain, 0.0)
                if evidence > fits.log_evidence[fit]:
                    fits.log_evidence[fit], fits.frequency[fit] = evidence, frequency
                    fits.law[fit], fits.log_error_scale[fit], fits.log_misfit[fit] = noise
                    fits.next_law[fit], fits.stray_share[fit] = law, strays
                    fits.log_roughness[fit] = log_roughness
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
                leader, change = max(leader, evidence), abs(evidence - previous) + max(gain, 0.0)
                promising = change > schedule.settled and evidence + 2 * change > leader - _LOST
                if iteration >= _EARLY_STEPS and not promising:
                    break
                noise = NoiseLevels(law, u + du, max(v + dv, _LEAST_LOG_MISFIT))
                log_roughness, previous = log_roughness + dr, evidence
            frequency = _take_step(theta, step, at, frequency, baseline, schedule)


@routine
def _add_points(
    model: CloseFitModel,
    wave: Waveform,
    noise: NoiseLevels,
    stray_share: float,
    trust: Floats,
    scratch: _Scratch,
) -> float:
    """Make the normal equations of the innovations, and return the log likelihood.

    Where there are to be no strays, `trust` weights the points.
    """
    points, design, filtered, size = model.points, scratch.design, scratch.filtered, model.at.size
    for a in range(size + 1):
        scratch.means[0, a] = scratch.means[1, a] = 0.0
        for b in range(size + 1):
            scratch.normal[a, b] = 0.0
    log_likelihood, memory = 0.0, blank_memory()
    for first in range(0, len(points.time), _BLOCK):
        last = min(first + _BLOCK, len(points.time))
        time, band = points.time[first:last], points.band[first:last]
        linearise(time, band, model.shapes, model.at, wave, design, scratch.waveform)
        for i in range(first, last):
            filtered.residual[i] = points.value[i] - design[size, i - first]
            design[size, i - first] = filtered.residual[i]
        part, memory = filter_residuals(
            points, model.laws, noise, stray_share, first, last, memory, filtered
        )
        log_likelihood += part
        if noise.law != WHITE:
            table, count = model.laws.transitions, last - first
            innovate(table, noise.law, filtered.gains, first, count, design, scratch.means)
        for i in range(first, last):
            kept = filtered.kept[i] if stray_share else trust[i]
            scratch.weight[i] = kept * filtered.precision[i]
        add_products(design, scratch.weight[first:last], scratch.waveform.cos, scratch.normal)
    return log_likelihood


@routine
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


@routine
def _keep_arrays(scratch: _Scratch, at: ParameterPlaces, fits: LaplaceFits, fit: int) -> None:
    for a in range(at.size):
        fits.theta[fit, a] = scratch.theta[a]
    for i in range(len(scratch.weight)):
        fits.innovation[fit, i] = scratch.filtered.innovation[i]
        fits.weight[fit, i] = scratch.weight[i]
        fits.kept[fit, i] = scratch.filtered.kept[i]
        fits.density[fit, i] = scratch.filtered.density[i]
    for b in range(at.log_amplitude):
        for other in range(b + 1):
            total = 0.0
            for a in range(b, at.size):
                total += scratch.root[a, b] * scratch.root[a, other]
            fits.offset_cov[fit, b, other] = fits.offset_cov[fit, other, b] = total
