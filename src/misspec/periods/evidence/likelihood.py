"""The noise of a close fit: error bars of unknown scale, misfit with a memory, and strays.

A point's variance is error_scale sigma^2 + misfit. Most of the misfit may persist for a time:
cycles of a Mira differ, and the exposures of one visit err together. Counting such points as
independent would make chance patterns, like a doubled period, look certain. Any point may instead
be a stray, which ignores the model and teaches the filter nothing.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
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
from misspec.periods.evidence.scaled_curve import OrderedPoints
from misspec.periods.settings import BUDGET, PRIORS
from misspec.runtime.kernels import routine
from misspec.runtime.lanes import LANES, load, store

_STRAY_SHARE, _LOG_ERROR_SD = PRIORS.stray_share, PRIORS.log_error_scale_sd
_LOG_MISFIT, _LOG_MISFIT_SD = PRIORS.log_misfit, PRIORS.log_misfit_sd
_LARGEST_STEP = BUDGET.largest_noise_step
LARGEST_SQUARE = 200.0  # Of a standardised innovation: its density must not underflow.
_LEAST_LEFT = 0.02  # Of the degrees of freedom, where a fit has as many parameters as points.
_DENSITY_RUN = 8  # Logarithms are slow, so densities are multiplied in runs that cannot underflow.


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


@routine
def blank_memory() -> FilterMemory:
    mean, cov = StateVector(0.0, 0.0), StateCovariance(0.0, 0.0, 0.0)
    return FilterMemory(mean, cov, mean, cov)


@routine
def filter_residuals(
    points: OrderedPoints,
    laws: LawTables,
    noise: NoiseLevels,
    stray_share: float,
    first: int,
    last: int,
    memory: FilterMemory,
    out: FilteredPoints,
) -> tuple[float, FilterMemory]:
    """Fill `out` from its residuals, from `first` up to `last`. Gives their log likelihood."""
    law, table = noise.law, laws.transitions
    error_scale, misfit = np.exp(noise.log_error_scale), np.exp(noise.log_misfit)
    lasting = laws.share[law] * misfit
    mean, cov, mean_rate, cov_rate = memory
    log_likelihood, product = 0.0, 1.0
    for i in range(first, last):
        if law != WHITE:
            step = transition_at(table, i, law)
            mean = predict_mean(step, mean)
            mean_rate = predict_mean(step, mean_rate)
            cov = predict_covariance(step, cov, lasting)
            cov_rate = predict_covariance(step, cov_rate, lasting)
        white = error_scale * points.variance[i] + misfit - lasting
        precision = 1 / (white + cov.level)
        innovation = out.residual[i] - mean.level
        rate = (misfit - lasting + cov_rate.level) * precision
        density = np.exp(-0.5 * min(innovation**2 * precision, LARGEST_SQUARE))
        density *= np.sqrt(precision / (2 * np.pi))
        kept = density / (density + stray_share * points.stray_density[i])
        out.innovation[i], out.precision[i], out.kept[i] = innovation, precision, kept
        out.log_variance_rate[i], out.prediction_rate[i] = rate, mean_rate.level
        if law != WHITE:
            # The filter takes a doubtful point as a noisy one.
            believed = 1 / (white + kept * cov.level)
            gain = kalman_gain(cov, kept * believed)
            rate = (misfit - lasting + kept * cov_rate.level) * believed
            gain_rate = update_mean(kalman_gain(cov_rate, kept * believed), gain, -rate)
            out.gains[i, 0], out.gains[i, 1] = gain
            mean_rate = update_mean(mean_rate, gain, -mean_rate.level)
            mean_rate = update_mean(mean_rate, gain_rate, innovation)
            cov_rate = update_covariance(cov_rate, gain, cov_rate)
            cov_rate = update_covariance(cov_rate, gain_rate, cov)
            mean, cov = update_mean(mean, gain, innovation), update_covariance(cov, gain, cov)
        out.density[i] = (1 - _STRAY_SHARE) * density + _STRAY_SHARE * points.stray_density[i]
        product *= out.density[i]
        if (i + 1) % _DENSITY_RUN == 0 or i + 1 == last:
            log_likelihood += np.log(product)
            product = 1.0
    return log_likelihood, FilterMemory(mean, cov, mean_rate, cov_rate)


@routine
def weigh_laws(
    variance: Floats, laws: LawTables, noise: NoiseLevels, points: FilteredPoints, deviance: Floats
) -> tuple[int, float]:
    """The likeliest law of the residuals, and the log odds of all laws against the present one."""
    count, misfit = len(laws.chance), np.exp(noise.log_misfit)
    error_scale = np.exp(noise.log_error_scale)
    series = BankSeries(points.residual, variance, error_scale, points.kept, laws.row)
    for first in range(0, count, LANES):
        lasting = load(laws.share, (first,)) * misfit
        sums = run_bank(laws.transitions, first, lasting, misfit - lasting, misfit, series)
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


@routine
def score_variances(
    points: FilteredPoints, noise: NoiseLevels, freedom: float
) -> tuple[float, float, float]:
    """Scoring steps for the two log variances, and the log of their prior integrated about them."""
    u, v = noise.log_error_scale, noise.log_misfit
    left = max(1 - freedom / len(points.kept), _LEAST_LEFT)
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
