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
from misspec.noise.kalman import StateVector, fill_gains, innovate, predict_mean, transition_at
from misspec.noise.processes import ornstein_uhlenbeck, transitions
from misspec.runtime.kernels import kernel
from misspec.solve.linearization import gram
from misspec.solve.triangular import dot
from misspec.weights.losses import row_medians

_BINS, _BINS_PER_PARAMETER = 200, 4
# Memories run from this share of a step, in this ratio, up to this many times the whole span.
_SHORTEST, _RATIO, _LONGEST = 0.5, 1.6, 2.0
# The share of the variance that lasts, and its prior.
_SHARES = np.array([0.01, 0.12, 0.35, 0.65, 0.9, 0.999])
_SHARE_PRIOR = np.array([3.0, 1.0, 1.0, 1.0, 1.0, 4.0])
_LONGEST_GAP = (
    20.0  # In typical steps, so that one grid of memories serves bursts and their breaks.
)
_SCALE_WINDOW, _LEAST_SCALE_ROWS = 1 / 8, 10  # To each side: a share of the rows, and a number.
_SPECTRUM_WINDOW = 33  # Frequencies.


def serial_covariance(fitted: Fitted, sequence: RowSequence, recipe: Recipe) -> Covariance:
    local = fitted.local
    q, residuals = sequence.ordered(local.q), sequence.ordered(local.residuals)
    scale = _local_scale(residuals, sequence)
    bins = RowBins(sequence.count, max(_BINS, _BINS_PER_PARAMETER * len(q)))
    loadings = bins.totals(q * scale)
    series = bins.means(np.concatenate([q, residuals[None]]) / scale)
    laws, meats = _weigh_laws(bins.sizes, _gaps(sequence, bins), series, loadings)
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
    sizes: Ints, gaps: Floats, series: Floats, loadings: Floats
) -> tuple[WeighedLaws, Floats]:
    """The laws' odds, and the meat (m, laws, p, p) under each."""
    size, white = len(loadings), sizes.max(-1, keepdims=True) / sizes
    longest = np.maximum(_LONGEST * gaps.sum(-1), _SHORTEST)
    memories = _SHORTEST * _RATIO ** np.arange(
        np.log(longest.max() / _SHORTEST) // np.log(_RATIO) + 1
    )
    grams = np.zeros((len(sizes), len(memories), len(_SHARES), size + 1, size + 1))
    log_dets, lagged = np.zeros(grams.shape[:3]), np.zeros((*grams.shape[:2], size, size))
    table = transitions(ornstein_uhlenbeck, gaps.cumsum(), memories)
    _filter_laws(table, _SHARES, white, series, loadings, grams, log_dets, lagged)

    prior = ((memories <= longest[:, None])[..., None] * _SHARE_PRIOR).reshape(len(sizes), -1)
    laws = WeighedLaws.of(
        grams.reshape(*prior.shape, size + 1, size + 1),
        log_dets.reshape(prior.shape),
        np.count_nonzero(sizes, -1) - size,
        prior,
    )
    alone = gram(loadings, np.where(sizes > 0, white, 0.0))[:, None, None]
    meats = alone + _SHARES[:, None, None] * (lagged[:, :, None] - alone)
    return laws, meats.reshape(*prior.shape, size, size) * laws.variance[..., None, None]


@kernel
def _filter_laws(
    tables: Floats,
    shares: Floats,
    white: Floats,
    series: Floats,
    loadings: Floats,
    grams: Floats,
    log_dets: Floats,
    lagged: Floats,
) -> None:
    """Under each law: the products of the whitened series, and the log determinant.

    `lagged` is the loadings' products through the process's own correlations.
    """
    columns, points = len(series), white.shape[1]
    gains, precision, noise = np.empty((points, 2)), np.empty(points), np.empty(points)
    work, means, scaled = np.empty((columns, points)), np.empty((2, columns)), np.empty(points)
    for problem in range(len(white)):
        table = tables[problem * points : (problem + 1) * points]
        for law in range(tables.shape[2]):
            for s in range(len(shares)):
                for i in range(points):
                    noise[i] = (1 - shares[s]) * white[problem, i]
                    for j in range(columns):
                        work[j, i] = series[j, problem, i]
                fill_gains(table, law, shares[s], noise, gains, precision)
                means[:] = 0.0
                innovate(table, law, gains, 0, points, work, means)
                for i in range(points):
                    if precision[i] > 0:
                        log_dets[problem, law, s] -= np.log(precision[i])
                for j in range(columns):
                    for i in range(points):
                        scaled[i] = work[j, i] * precision[i]
                    for k in range(j + 1):
                        product = dot(scaled, work[k])
                        grams[problem, law, s, j, k] = grams[problem, law, s, k, j] = product
            for j in range(columns - 1):
                past = StateVector(0.0, 0.0)
                for i in range(points):
                    past = predict_mean(transition_at(table, i, law), past)
                    scaled[i] = past.level + loadings[j, problem, i] / 2
                    past = StateVector(past.level + loadings[j, problem, i], past.slope)
                for k in range(columns - 1):
                    product = dot(scaled, loadings[k, problem])
                    lagged[problem, law, j, k] += product
                    lagged[problem, law, k, j] += product


def _meat_within_bins(loadings: Floats, noise: Floats, count: Ints) -> Floats:
    """For the influence that varies too fast for the bins: through the noise's own spectrum."""
    from scipy.fft import next_fast_len, rfft
    from scipy.ndimage import uniform_filter1d

    length = next_fast_len(noise.shape[1], real=True)
    power = np.abs(rfft(noise, length)) ** 2 / count[:, None]
    power = 2 / length * np.maximum(uniform_filter1d(power, _SPECTRUM_WINDOW, mode="mirror"), 0)
    waves = rfft(loadings, length)
    return gram(waves.real, power) + gram(waves.imag, power)
