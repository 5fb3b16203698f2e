"""The noise of a close fit: error bars of unknown scale, misfit with a memory, and strays.

A point's variance is error_scale sigma^2 + misfit. Most of the misfit may persist for a time:
cycles of a Mira differ, and the exposures of one visit err together. Counting such points as
independent would make chance patterns, like a doubled period, look certain. Any point may instead
be a stray, which ignores the model and teaches the filter nothing.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.models.elementary import exp
from misspec.noise.bank import BankSeries, run_bank
from misspec.noise.kalman import (
    StateCovariance,
    StateVector,
    kalman_gain,
    predict_covariance,
    predict_mean,
    transition_at,
    update_covariance,
    update_mean,
)
from misspec.periods.evidence.background import WHITE, LawTables, NoiseLevels
from misspec.periods.settings import BUDGET, PRIORS
from misspec.runtime.kernels import helper
from misspec.runtime.lane_math import log, minimum
from misspec.runtime.lanes import LANES, if_less, load, repeat, square_root, store, sum_lanes

_STRAY_SHARE, _LOG_ERROR_SD = PRIORS.stray_share, PRIORS.log_error_scale_sd
_LOG_MISFIT, _LOG_MISFIT_SD = PRIORS.log_misfit, PRIORS.log_misfit_sd
_LARGEST_STEP = BUDGET.largest_noise_step
LARGEST_SQUARE = 200.0  # Of a standardised innovation: its density must not underflow.
_LEAST_LEFT = 0.02  # Of the degrees of freedom, where a fit has as many parameters as points.


class PaddedPoints(NamedTuple):
    """`OrderedPoints` in whole vectors. The padding is known by its stray density of 0."""

    time: Floats
    value: Floats
    variance: Floats
    band: Floats
    stray_density: Floats


class FilteredPoints(NamedTuple):
    """What the filter finds at each point. Rates are derivatives by the log of the misfit."""

    residual: Floats
    innovation: Floats
    precision: Floats
    kept: Floats  # The chance that the point is no stray.
    density: Floats
    log_variance_rate: Floats
    prediction_rate: Floats
    gains: Floats  # (points, 2)


class FilterMemory(NamedTuple):
    """What the filter carries from one block of points to the next."""

    mean: StateVector
    cov: StateCovariance
    mean_rate: StateVector
    cov_rate: StateCovariance


@helper
def blank_memory() -> FilterMemory:
    mean, cov = StateVector(0.0, 0.0), StateCovariance(0.0, 0.0, 0.0)
    return FilterMemory(mean, cov, mean, cov)


@helper
def filter_residuals(
    points: PaddedPoints,
    laws: LawTables,
    noise: NoiseLevels,
    stray_share: float,
    first: int,
    last: int,
    memory: FilterMemory,
    out: FilteredPoints,
) -> tuple[float, FilterMemory]:
    """Fill `out` from its residuals, from `first` up to `last`. Gives their log likelihood."""
    error_scale, misfit = np.exp(noise.log_error_scale), np.exp(noise.log_misfit)
    for i in range(first, last, LANES):
        precision = 1.0 / (load(points.variance, (i,)) * error_scale + misfit)
        store(out.innovation, (i,), load(out.residual, (i,)))
        store(out.precision, (i,), precision)
        store(out.log_variance_rate, (i,), precision * misfit)
        store(out.prediction_rate, (i,), repeat(0.0))
    if noise.law != WHITE:
        memory = _remember(points, laws, noise, stray_share, first, last, memory, out)
    log_likelihood = repeat(0.0)
    for i in range(first, last, LANES):
        innovation, precision = load(out.innovation, (i,)), load(out.precision, (i,))
        density = exp(minimum(innovation * innovation * precision, LARGEST_SQUARE) * -0.5)
        density *= square_root(precision * (1 / (2 * np.pi)))
        stray = load(points.stray_density, (i,))
        kept = density / (density + stray * stray_share)
        density = density * (1 - _STRAY_SHARE) + stray * _STRAY_SHARE
        store(out.kept, (i,), if_less(0.0, stray, kept, 0.0))
        store(out.density, (i,), density)
        log_likelihood += if_less(0.0, stray, log(density), 0.0)
    return sum_lanes(log_likelihood), memory


@helper
def _remember(
    points: PaddedPoints,
    laws: LawTables,
    noise: NoiseLevels,
    stray_share: float,
    first: int,
    last: int,
    memory: FilterMemory,
    out: FilteredPoints,
) -> FilterMemory:
    """Correct the innovations, their precisions and the rates for what lasts of the misfit."""
    error_scale, misfit = np.exp(noise.log_error_scale), np.exp(noise.log_misfit)
    lasting = laws.share[noise.law] * misfit
    mean, cov, mean_rate, cov_rate = memory
    for i in range(first, last):
        step = transition_at(laws.transitions, i, noise.law)
        mean, mean_rate = predict_mean(step, mean), predict_mean(step, mean_rate)
        cov = predict_covariance(step, cov, lasting)
        cov_rate = predict_covariance(step, cov_rate, lasting)
        white = error_scale * points.variance[i] + misfit - lasting
        precision, innovation = 1 / (white + cov.level), out.residual[i] - mean.level
        out.innovation[i], out.precision[i] = innovation, precision
        out.log_variance_rate[i] = (misfit - lasting + cov_rate.level) * precision
        out.prediction_rate[i] = mean_rate.level
        # The filter takes a doubtful point as a noisy one: `doubt` is 1 / kept.
        stray = stray_share * points.stray_density[i] * np.sqrt(2 * np.pi * (white + cov.level))
        doubt = 1 + stray * np.exp(0.5 * min(innovation**2 * precision, LARGEST_SQUARE))
        believed = 1 / (doubt * white + cov.level)
        gain, rate = kalman_gain(cov, believed), doubt * (misfit - lasting) + cov_rate.level
        gain_rate = update_mean(kalman_gain(cov_rate, believed), gain, -rate * believed)
        out.gains[i, 0], out.gains[i, 1] = gain
        mean_rate = update_mean(mean_rate, gain, -mean_rate.level)
        mean_rate = update_mean(mean_rate, gain_rate, innovation)
        cov_rate = update_covariance(cov_rate, gain, cov_rate)
        cov_rate = update_covariance(cov_rate, gain_rate, cov)
        mean, cov = update_mean(mean, gain, innovation), update_covariance(cov, gain, cov)
    return FilterMemory(mean, cov, mean_rate, cov_rate)


@helper
def weigh_laws(
    variance: Floats, laws: LawTables, noise: NoiseLevels, points: FilteredPoints, deviance: Floats
) -> tuple[int, float]:
    """The likeliest law of the residuals, and the log odds of all laws against the present one."""
    count, misfit = len(laws.chance), np.exp(noise.log_misfit)
    error_scale = np.exp(noise.log_error_scale)
    series = BankSeries(
        points.residual[: len(laws.row)], variance, error_scale, points.kept, laws.row
    )
    for first in range(0, count, LANES):
        lasting = load(laws.share, (first,)) * misfit
        sums = run_bank(
            laws.transitions,
            first,
            lasting,
            misfit - lasting,
            misfit,
            series,
            min(first + LANES, count) > laws.levels,
        )
        store(deviance, (first,), sums[0] + sums[1])
    best, most, total, least = 0, 0.0, 0.0, deviance[0]
    for m in range(count):
        least = min(least, deviance[m])
    for m in range(count):
        odds = laws.chance[m] * np.exp((least - deviance[m]) / 2)
        total += odds
        if odds > most:
            best, most = m, odds
    return best, np.log(total) + (deviance[noise.law] - least) / 2


@helper
def score_variances(
    points: FilteredPoints, noise: NoiseLevels, free_share: float
) -> tuple[float, float, float]:
    """Scoring steps for the two log variances, and the log of their prior integrated about them.

    The curve leaves `free_share` of the degrees of freedom to them.
    """
    u, v = noise.log_error_scale, noise.log_misfit
    left = max(free_share, _LEAST_LEFT)
    uu, vv, uv = 1 / _LOG_ERROR_SD**2, 1 / _LOG_MISFIT_SD**2, 0.0
    gu, gv = -u * uu, (_LOG_MISFIT - v) * vv
    log_prior = 0.5 * (u * gu + (v - _LOG_MISFIT) * gv) - np.log(_LOG_ERROR_SD * _LOG_MISFIT_SD)
    for i in range(len(points.kept)):
        innovation, share = points.innovation[i], points.log_variance_rate[i]
        weight, expected = points.kept[i] * points.precision[i], 0.5 * left * points.kept[i]
        excess = 0.5 * weight * innovation**2 - expected
        # Raising both variances together leaves the filter's prediction as it is.
        pull = weight * points.prediction_rate[i] * innovation
        hold = weight * points.prediction_rate[i] ** 2
        gu += (1 - share) * excess - pull
        gv += share * excess + pull
        uu += (1 - share) ** 2 * expected + hold
        uv += share * (1 - share) * expected - hold
        vv += share**2 * expected + hold
    det = uu * vv - uv**2
    du, dv = (vv * gu - uv * gv) / det, (uu * gv - uv * gu) / det
    shrink = _LARGEST_STEP / max(abs(du), abs(dv), _LARGEST_STEP)
    return shrink * du, shrink * dv, log_prior - 0.5 * np.log(det)
