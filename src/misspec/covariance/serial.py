"""Errors for noise with a memory: a sandwich for each law of the noise, mixed by its odds.

The estimate stays that of least squares. The laws are white noise plus an Ornstein-Uhlenbeck
process, times a smooth local scale, and are weighed by restricted likelihood.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.binned_series import ScaledSeries, binned_series
from misspec.covariance.estimator import Covariance, Fitted, Recipe
from misspec.covariance.law_filters import STRIP, lagged_products, weigh_laws
from misspec.covariance.mixture import LawMeats, NoiseMixture, WeighedLaws
from misspec.covariance.sequence import RowSequence
from misspec.runtime.lane_math import lane_array
from misspec.solve.linearization import gram

# Memories run from this share of a step, in this ratio, up to this many times the whole span.
_SHORTEST, _RATIO, _LONGEST = 0.5, 1.6, 5.0
# The share of the variance that lasts, and its prior.
_SHARES = np.array([0.01, 0.12, 0.35, 0.65, 0.9, 0.999])
_SHARE_PRIOR = np.array([3.0, 1.0, 1.0, 1.0, 1.0, 8.0])
_PURE_MEMORY = 20.0  # Steps. The last share's white noise is then a hundredth of a step's variance.
_SPECTRUM_WINDOW = 33  # Frequencies.


class _Laws(NamedTuple):
    """Every share at every memory."""

    memories: Floats
    memory: Floats  # This and the rest are for each law.
    share: Floats
    prior: Floats
    mix: Floats  # Of the meats of white noise and of each memory's process.


@cache
def _laws(count: int) -> _Laws:
    memories = _SHORTEST * _RATIO ** np.arange(count)
    shares = np.tile(_SHARES, (count, 1))
    # Under a long memory each step is small, and the least white noise must stay small beside it.
    shares[:, -1] = 1 - (1 - _SHARES[-1]) / np.maximum(memories / _PURE_MEMORY, 1)
    share, each = shares.ravel(), np.eye(count).repeat(len(_SHARES), 0)
    mix = np.column_stack([1 - share, share[:, None] * each])
    return _Laws(memories, each @ memories, share, np.tile(_SHARE_PRIOR, count), mix)


def serial_covariance(
    fitted: Fitted, which: Ints, sequence: RowSequence, recipe: Recipe
) -> Covariance:
    """For `which` problems, which alone the sequence covers."""
    local = fitted.local
    binned = binned_series(local, which, sequence)
    laws, meats = _weigh(binned, local.rank[which])
    if binned.bins.sizes.max() == 1:
        return NoiseMixture(fitted.bread[which], laws, meats, recipe)
    q, residuals = (sequence.ordered(v[..., which, :]) for v in (local.q, local.residuals))
    fine = binned.bins.deviations(q * binned.scale)
    common = _meat_within_bins(fine, residuals / binned.scale, sequence.count)
    return NoiseMixture(fitted.bread[which], laws, meats.plus(common), recipe)


def _weigh(binned: ScaledSeries, rank: Ints) -> tuple[WeighedLaws, LawMeats]:
    gaps, sizes, loadings = binned.gaps, binned.bins.sizes, binned.loadings
    size, white = len(loadings), sizes[:, :1] / sizes
    longest = np.maximum(_LONGEST * gaps.sum(-1, keepdims=True), _SHORTEST)
    laws = _laws(int(math.log(longest.max() / _SHORTEST) // math.log(_RATIO)) + 1)
    dof = np.maximum(np.count_nonzero(sizes, -1) - rank, 1)
    scratch = lane_array(gaps.shape[1], 3), lane_array(size + 2 + STRIP, size + 1)
    deviance, rss = np.empty((2, len(gaps), len(laws.share)))
    weigh_laws(
        gaps, white, 1 / laws.memory, laws.share, binned.series, dof, *scratch, deviance, rss
    )
    weighed = WeighedLaws.of(deviance, rss, dof, laws.prior * (laws.memory <= longest))
    lasting = np.empty((len(gaps), size, size, len(laws.memories)))
    lagged_products(gaps, 1 / laws.memories, loadings, *scratch, lasting)
    alone = gram(loadings, np.where(sizes > 0, white, 0.0))
    parts = np.concatenate([alone[..., None], lasting], -1)
    return weighed, LawMeats(parts, laws.mix, weighed.variance)


def _meat_within_bins(loadings: Floats, noise: Floats, count: Ints) -> Floats:
    """For the influence that varies too fast for the bins: through the noise's own spectrum."""
    from scipy.fft import next_fast_len, rfft
    from scipy.ndimage import uniform_filter1d

    length = next_fast_len(noise.shape[1], real=True)
    power = np.abs(rfft(noise, length)) ** 2 / count[:, None]
    power = 2 / length * np.maximum(uniform_filter1d(power, _SPECTRUM_WINDOW, mode="mirror"), 0)
    waves = rfft(loadings, length)
    return gram(waves.real, power) + gram(waves.imag, power)
