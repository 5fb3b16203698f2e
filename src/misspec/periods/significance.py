"""The chance that noise alone would look as periodic as a curve does."""

import math
from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.fits import Fits
from misspec.periods.polish import MEMORY
from misspec.periods.scan import ridge_fits

_BEYOND_DOUBT = 1e-10  # Small enough for a search of 100 million stars.
_SHARES = (0.5, 0.3, 0.2)  # Of the false alarms, allowed to fits of one, two and three harmonics.
_POINTS_A_HARMONIC = 6
_UNRELATED = 1.5  # About what the lesser peaks of noise add to the sum of rarities.
_PEAKS_SUMMED = 20
_PEAKS_TESTED = 2000  # Over the number of points.
_NEARBY = np.array([-0.1, 0, 0.1])  # Cycles over the baseline: the scan weighs points otherwise.


def false_alarm(constant: Fits, peaks: Floats, span: float, log_odds: float) -> float:
    """The lesser of two chances, given the fit of a constant and the scan's highest peaks.

    Noise reaches odds of B for a period at most once in B times. That bound serves for any shape
    and any noise, but is loose for weak signals. There, if the noise is white, a test of harmonics
    over the `span` of frequencies gives the chance itself.
    """
    bound = math.exp(-max(log_odds, 0.0))
    sample, row = constant.belief.sample, int(constant.log_evidence.argmax())
    freedom = sample.curve.n_points - sample.curve.n_bands
    if bound < _BEYOND_DOUBT or constant.summary[row, MEMORY] or freedom < 4:
        return bound
    # Residuals over their fitted errors are alike, whatever the error bars and strays were.
    value, equal = np.empty(sample.curve.n_points), np.ones(sample.curve.n_points)
    value[sample.time_order] = constant.residuals[row, 0] * np.sqrt(constant.residuals[row, 1])
    curve = replace(sample.curve, value=value)
    shares = _SHARES[: max(freedom // _POINTS_A_HARMONIC, 1)]
    # Row k frees k harmonics, so row 0 is the constant.
    ridges = np.where(np.tri(len(shares) + 1, len(_SHARES), -1), 1e-6, np.inf)
    tried = peaks[: max(_PEAKS_TESTED // freedom, 48), None] + _NEARBY / curve.baseline
    rss = ridge_fits(curve, equal, tried.ravel(), ridges, 1)[0]
    rss = rss.reshape(len(ridges), *tried.shape).min(axis=2)
    if not rss[0].all():
        return bound
    cycles = span * curve.time.std()
    rarity = [
        math.log(share / sum(shares)) - _log_peaks_as_high(rss[k] / rss[0], k, freedom, cycles)
        for k, share in enumerate(shares, 1)
    ]
    # Aliases rise together and are one false alarm, not several. Summing over peaks allows for it.
    highest = np.sort(np.max(rarity, axis=0))[-_PEAKS_SUMMED:]
    log_rarity = np.logaddexp.reduce(highest)
    log_rarity += math.log(
        max(1 - _UNRELATED * math.exp(-log_rarity), math.exp(highest[-1] - log_rarity))
    )
    return min(-math.expm1(-math.exp(-log_rarity)), bound)


def _log_peaks_as_high(left: Floats, harmonics: int, freedom: int, cycles: float) -> Floats:
    """The log of the expected number of noise peaks that leave no more than this share unfitted.

    At one frequency the share has a beta distribution. Rice's formula counts its crossings of a
    level from its density there and from how fast it moves, which `cycles` sets.
    """
    rest = freedom / 2 - harmonics
    left = np.clip(left, 1e-300, rest / (rest + harmonics))
    log_beta = math.lgamma(harmonics) + math.lgamma(rest) - math.lgamma(harmonics + rest)
    log_density = (harmonics - 1) * np.log1p(-left) + (rest - 1) * np.log(left) - log_beta
    mean_square_order = (harmonics + 1) * (2 * harmonics + 1) / 6
    speed = cycles * np.sqrt(4 * np.pi * mean_square_order * left * (1 - left) / rest)
    return log_density + np.log(speed + left / rest)
