"""Errors for noise with a memory: a sandwich for each law of the noise, mixed by its odds.

The estimate stays that of least squares. The laws are white noise plus an Ornstein-Uhlenbeck
process, times a smooth local scale, and are weighed by restricted likelihood. Long data are
averaged in bins first: slow noise is what moves an estimate, and fast noise would drown it out.
"""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.bins import RowBins, range_sums
from misspec.covariance.estimator import Covariance, Fitted, Recipe
from misspec.covariance.mixture import NoiseMixture, WeighedLaws
from misspec.covariance.sequence import RowSequence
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
from misspec.noise.processes import ornstein_uhlenbeck
from misspec.runtime.kernels import kernel
from misspec.solve.linearization import gram
from misspec.weights.losses import row_medians

_BINS, _BINS_PER_PARAMETER = 200, 4
# Memories run from this share of a step, in this ratio, up to this many times the whole span.
_SHORTEST, _RATIO, _LONGEST = 0.5, 1.6, 5.0
# The share of the variance that lasts, and its prior.
_SHARES = np.array([0.01, 0.12, 0.35, 0.65, 0.9, 0.999])
_SHARE_PRIOR = np.array([3.0, 1.0, 1.0, 1.0, 1.0, 8.0])
_LONGEST_GAP = (
    20.0  # In typical steps, so that one grid of memories serves bursts and their breaks.
)
_SCALE_WINDOW, _LEAST_SCALE_ROWS = 1 / 8, 10  # To each side: a share of the rows, and a number.
_LOG_EVERY = 64  # Points over which a product of precisions cannot overflow.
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
    size, white = len(loadings), sizes.max(-1, keepdims=True) / sizes
    longest = np.maximum(_LONGEST * gaps.sum(-1), _SHORTEST)
    memories = _SHORTEST * _RATIO ** np.arange(
        np.log(longest.max() / _SHORTEST) // np.log(_RATIO) + 1
    )
    # Law k has memory k // shares and share k % shares.
    shares = np.tile(_SHARES, len(memories))
    prior = ((memories <= longest[:, None])[..., None] * _SHARE_PRIOR).reshape(len(sizes), -1)
    grams, log_dets = np.zeros((len(sizes), size + 1, size + 1, len(shares))), np.zeros(prior.shape)
    decays = ornstein_uhlenbeck(gaps[..., None] / memories)[0]
    _whitened_products(decays, shares, white, series, grams, log_dets)
    laws = WeighedLaws.of(
        np.moveaxis(grams, -1, 1), log_dets, np.count_nonzero(sizes, -1) - rank, prior
    )

    lagged = np.zeros((len(sizes), size, size, len(memories)))
    _lagged_products(decays, loadings, lagged)
    lagged = np.moveaxis(lagged + lagged.swapaxes(1, 2), -1, 1).repeat(len(_SHARES), 1)
    alone = gram(loadings, np.where(sizes > 0, white, 0.0))[:, None]
    return laws, (alone + shares[:, None, None] * (lagged - alone)) * laws.variance[..., None, None]


@kernel
def _whitened_products(
    decays: Floats, shares: Floats, white: Floats, series: Floats, grams: Floats, log_dets: Floats
) -> None:
    """The Kalman filter under all laws abreast. Fills the lower triangles of `grams`."""
    columns, laws = len(series), len(shares)
    means, innovations = np.empty((columns, laws)), np.empty((columns, laws))
    decay, unknown, gain = np.empty(laws), np.empty(laws), np.empty(laws)
    precision, product = np.empty(laws), np.empty(laws)
    each = laws // decays.shape[2]
    for problem in range(len(white)):
        for k in range(laws):
            unknown[k], product[k] = shares[k], 1.0
        means[:] = 0.0
        points = 0
        while points < white.shape[1] and white[problem, points] < np.inf:
            points += 1
        for i in range(points):
            for memory in range(decays.shape[2]):
                decay[memory * each : (memory + 1) * each] = decays[problem, i, memory]
            noise = white[problem, i]
            for k in range(laws):
                step = Transition(StateVector(decay[k], 0.0), StateVector(0.0, 0.0))
                cov = predict_covariance(step, StateCovariance(unknown[k], 0.0, 0.0), shares[k])
                precision[k] = 1 / (cov.level + (1 - shares[k]) * noise)
                gains = kalman_gain(cov, precision[k])
                gain[k], unknown[k] = gains.level, update_covariance(cov, gains, cov).level
                product[k] *= precision[k]
            for j in range(columns):
                value, mean, own = series[j, problem, i], means[j], innovations[j]
                for k in range(laws):
                    step = Transition(StateVector(decay[k], 0.0), StateVector(0.0, 0.0))
                    ahead = predict_mean(step, StateVector(mean[k], 0.0))
                    own[k] = value - ahead.level
                    mean[k] = update_mean(ahead, StateVector(gain[k], 0.0), own[k]).level
                for other in range(j + 1):
                    sums, theirs = grams[problem, j, other], innovations[other]
                    for k in range(laws):
                        sums[k] += own[k] * theirs[k] * precision[k]
            if i % _LOG_EVERY == _LOG_EVERY - 1 or i == points - 1:
                for k in range(laws):
                    log_dets[problem, k] -= np.log(product[k])
                    product[k] = 1.0


@kernel
def _lagged_products(decays: Floats, loadings: Floats, halves: Floats) -> None:
    """Half the products of the loadings through the process's correlations, for each memory."""
    size, memories = len(loadings), decays.shape[2]
    past = np.empty((size, memories))
    for problem in range(len(decays)):
        past[:] = 0.0
        for i in range(decays.shape[1]):
            for j in range(size):
                own = loadings[j, problem, i]
                for k in range(memories):
                    past[j, k] = past[j, k] * decays[problem, i, k] + own
                for other in range(size):
                    theirs = loadings[other, problem, i]
                    for k in range(memories):
                        halves[problem, j, other, k] += (past[j, k] - own / 2) * theirs


def _meat_within_bins(loadings: Floats, noise: Floats, count: Ints) -> Floats:
    """For the influence that varies too fast for the bins: through the noise's own spectrum."""
    from scipy.fft import next_fast_len, rfft
    from scipy.ndimage import uniform_filter1d

    length = next_fast_len(noise.shape[1], real=True)
    power = np.abs(rfft(noise, length)) ** 2 / count[:, None]
    power = 2 / length * np.maximum(uniform_filter1d(power, _SPECTRUM_WINDOW, mode="mirror"), 0)
    waves = rfft(loadings, length)
    return gram(waves.real, power) + gram(waves.imag, power)
