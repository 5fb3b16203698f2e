"""Errors for noise with a memory: a sandwich for each law of the noise, mixed by its odds.

The estimate stays that of least squares. The laws are white noise plus an Ornstein-Uhlenbeck
process, times a smooth local scale, and are weighed by restricted likelihood. Long data are
averaged in bins first: slow noise is what moves an estimate, and fast noise would drown it out.
"""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.bins import RowBins, range_sums
from misspec.covariance.estimator import Covariance, Fitted, Recipe
from misspec.covariance.mixture import NoiseMixture, WeighedLaws
from misspec.covariance.sequence import RowSequence
from misspec.models.elementary import exp, log
from misspec.noise.kalman import (
    StateCovariance,
    StateVector,
    Transition,
    kalman_gain,
    predict_covariance,
    predict_mean,
    update_covariance,
    update_mean,
)
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel, lane_array
from misspec.runtime.lanes import LANES, load, load_within, repeat, store, store_within
from misspec.solve.linearization import gram
from misspec.solve.problems import blocks
from misspec.weights.losses import row_medians

_BINS, _BINS_PER_PARAMETER = 200, 4
# Memories run from this share of a step, in this ratio, up to this many times the whole span.
_SHORTEST, _RATIO, _LONGEST = 0.5, 1.6, 5.0
# The share of the variance that lasts, and its prior.
_SHARES = np.array([0.01, 0.12, 0.35, 0.65, 0.9, 0.999])
_SHARE_PRIOR = np.array([3.0, 1.0, 1.0, 1.0, 1.0, 8.0])
_PURE_MEMORY = 20.0  # Steps. The last share's white noise is then a hundredth of a step's variance.
# In typical steps, so that one grid of memories serves bursts and their breaks.
_LONGEST_GAP = 20.0
_SCALE_WINDOW, _LEAST_SCALE_ROWS = 1 / 8, 10  # To each side: a share of the rows, and a number.
_LOG_EVERY = 32  # Points over which a product of precisions cannot overflow.
_SPECTRUM_WINDOW = 33  # Frequencies.


def serial_covariance(fitted: Fitted, sequence: RowSequence, recipe: Recipe) -> Covariance:
    local = fitted.local
    q, residuals = sequence.ordered(local.q), sequence.ordered(local.residuals)
    scale = _local_scale(residuals, sequence)
    bins = RowBins(sequence.count, max(_BINS, _BINS_PER_PARAMETER * len(q)))
    loadings = bins.totals(q * scale)
    series = bins.means(np.concatenate([q, residuals[None]]) / scale)
    laws, meats = _weigh_laws(bins.sizes, _gaps(sequence, bins), series, loadings, local.rank)
    if (bins.sizes > 1).any():
        fine = bins.deviations(q * scale)
        meats += _meat_within_bins(fine, residuals / scale, sequence.count)[:, None]
    return NoiseMixture(fitted, laws, meats, recipe)


def _gaps(sequence: RowSequence, bins: RowBins) -> Floats:
    """The time since the bin before, in typical steps; 0 for the first and for empty bins."""
    # A sweep through decades takes about as long for each point.
    rows = np.arange(sequence.time.shape[1])
    times = bins.means(np.where(sequence.logarithmic[:, None], rows, sequence.elapsed))
    gaps = np.maximum(np.diff(times, prepend=np.inf), 0) * (bins.sizes > 0)
    gaps[gaps < 1e-9 * gaps.max(-1, keepdims=True)] = 0.0  # Ties, but for rounding.
    return np.minimum(np.nan_to_num(gaps / row_medians(gaps, gaps > 0)), _LONGEST_GAP)


def _local_scale(residuals: Floats, sequence: RowSequence) -> Floats:
    """The noise's size around each row, from the residuals and from their steps."""
    rows, count = np.arange(residuals.shape[1]), np.maximum(sequence.count, 1)[:, None]
    steps = np.diff(residuals, prepend=residuals[:, 1:2]) * sequence.present
    sizes = np.abs([residuals, steps])
    sizes = (sizes / sizes.sum(-1, keepdims=True)).sum(0)
    reach = np.maximum(np.rint(count * _SCALE_WINDOW).astype(int), _LEAST_SCALE_ROWS)
    first, last = np.clip(rows - reach, 0, count - 1), np.minimum(rows + reach + 1, count)
    scale = np.nan_to_num(range_sums(sizes, first, last) / (last - first) * count)
    return np.maximum(scale, 1e-6)


def _weigh_laws(
    sizes: Ints, gaps: Floats, series: Floats, loadings: Floats, rank: Ints
) -> tuple[WeighedLaws, Floats]:
    """The laws' odds, and the meat (m, laws, p, p) under each."""
    size, white = len(loadings), for_kernel(sizes.max(-1, keepdims=True) / sizes)
    longest = np.maximum(_LONGEST * gaps.sum(-1), _SHORTEST)
    memories = _SHORTEST * _RATIO ** np.arange(
        np.log(longest.max() / _SHORTEST) // np.log(_RATIO) + 1
    )
    # Law k has memory k // shares and share k % shares.
    shares = np.tile(_SHARES, (len(memories), 1))
    # Under a long memory each step is small, and the least white noise must stay small beside it.
    shares[:, -1] = 1 - (1 - _SHARES[-1]) / np.maximum(memories / _PURE_MEMORY, 1)
    shares = shares.ravel()
    prior = ((memories <= longest[:, None])[..., None] * _SHARE_PRIOR).reshape(len(sizes), -1)
    gaps, rates, space = for_kernel(gaps), 1 / memories, lane_array(size + 3, size + 1)
    dof = np.maximum(np.count_nonzero(sizes, -1) - rank, 1)
    laws = WeighedLaws(np.empty(prior.shape), np.empty(prior.shape), dof)
    shape, each = (size + 1, size + 1, len(shares)), rates.repeat(len(_SHARES))
    for part in blocks(len(sizes), math.prod(shape)):
        log_dets = np.empty(prior[part].shape)
        grams, data = np.zeros((len(log_dets), *shape)), for_kernel(series[:, part])
        _whitened_products(gaps[part], each, shares, white[part], data, grams, log_dets, space)
        own = WeighedLaws.of(np.moveaxis(grams, -1, 1), log_dets, dof[part], prior[part])
        laws.odds[part], laws.variance[part] = own.odds, own.variance

    lagged = np.zeros((len(sizes), size, size, len(memories)))
    _lagged_products(gaps, rates, for_kernel(loadings), lagged, space)
    alone = gram(loadings, np.where(sizes > 0, white, 0.0))[:, None]
    between = np.moveaxis(lagged + lagged.swapaxes(1, 2), -1, 1) - alone
    meats = between.repeat(len(_SHARES), 1)  # It is large, so the rest is done in place.
    meats *= shares[:, None, None]
    meats += alone
    meats *= laws.variance[..., None, None]
    return laws, meats


@routine
def _whitened_products(
    gaps: Floats,
    rates: Floats,
    shares: Floats,
    white: Floats,
    series: Floats,
    grams: Floats,
    log_dets: Floats,
    space: Floats,
) -> None:
    """The Kalman filter with a law in each lane. Fills the lower triangles of `grams`."""
    columns = len(series)
    means, innovations, sums = space[0], space[1], space[2:]
    for problem in range(len(white)):
        points = 0
        while points < white.shape[1] and white[problem, points] < np.inf:
            points += 1
        for first in range(0, len(shares), LANES):
            share, rate = load_within(shares, (first,)), load_within(rates, (first,))
            unknown, product, log_det = share, repeat(1.0), repeat(0.0)
            space[:] = 0.0
            for i in range(points):
                decay = StateVector(exp(rate * -gaps[problem, i]), 0.0)
                step = Transition(decay, StateVector(0.0, 0.0))
                cov = predict_covariance(step, StateCovariance(unknown, 0.0, 0.0), share)
                precision = 1 / (cov.level + (1 - share) * white[problem, i])
                gains = kalman_gain(cov, precision)
                unknown, product = update_covariance(cov, gains, cov).level, product * precision
                for j in range(columns):
                    ahead = predict_mean(step, StateVector(load(means, (j,)), 0.0))
                    own = series[j, problem, i] - ahead.level
                    store(means, (j,), update_mean(ahead, gains, own).level)
                    store(innovations, (j,), own)
                    own *= precision
                    for k in range(j + 1):
                        store(sums, (j, k), load(sums, (j, k)) + own * load(innovations, (k,)))
                if i % _LOG_EVERY == _LOG_EVERY - 1 or i == points - 1:
                    log_det, product = log_det - log(product), repeat(1.0)
            store_within(log_dets, (problem, first), log_det)
            for j in range(columns):
                for k in range(j + 1):
                    store_within(grams, (problem, j, k, first), load(sums, (j, k)))


@routine
def _lagged_products(
    gaps: Floats, rates: Floats, loadings: Floats, halves: Floats, space: Floats
) -> None:
    """Half the products of the loadings through the process's correlations, for each memory."""
    size, pasts, sums = len(loadings), space[0], space[1:]
    for problem in range(len(gaps)):
        for first in range(0, len(rates), LANES):
            rate = load_within(rates, (first,))
            space[:] = 0.0
            for i in range(gaps.shape[1]):
                decay = exp(rate * -gaps[problem, i])
                for j in range(size):
                    own = loadings[j, problem, i]
                    past = load(pasts, (j,)) * decay + own
                    store(pasts, (j,), past)
                    for k in range(size):
                        term = (past - own / 2) * loadings[k, problem, i]
                        store(sums, (j, k), load(sums, (j, k)) + term)
            for j in range(size):
                for k in range(size):
                    store_within(halves, (problem, j, k, first), load(sums, (j, k)))


def _meat_within_bins(loadings: Floats, noise: Floats, count: Ints) -> Floats:
    """For the influence that varies too fast for the bins: through the noise's own spectrum."""
    from scipy.fft import next_fast_len, rfft
    from scipy.ndimage import uniform_filter1d

    length = next_fast_len(noise.shape[1], real=True)
    power = np.abs(rfft(noise, length)) ** 2 / count[:, None]
    power = 2 / length * np.maximum(uniform_filter1d(power, _SPECTRUM_WINDOW, mode="mirror"), 0)
    waves = rfft(loadings, length)
    return gram(waves.real, power) + gram(waves.imag, power)
