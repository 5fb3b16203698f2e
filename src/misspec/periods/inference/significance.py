"""The chance that noise alone would look as periodic as a curve does."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.inference.cycles import coincident_evidence, repeated_evidence
from misspec.periods.inference.fit_pool import CloseFitSet, FitPool
from misspec.periods.quick_stats import variance_of
from misspec.periods.scans.harmonics import ridge_fits
from misspec.periods.settings import CALIBRATION

_LEAST_FREEDOM = 4  # One harmonic and its frequency leave nothing to test with fewer.
_ROUNDING = 1e-13  # A signal of less variance than this is the rounding of exact values.
# Row k frees k harmonics, so row 0 is the constant.
_HARMONICS = len(CALIBRATION.alarm_shares)
_RIDGES = np.where(np.tri(_HARMONICS + 1, _HARMONICS, -1), 1e-6, np.inf)


def owed_to_events(found: CloseFitSet, fits: FitPool, inflation: float) -> float:
    """The part of the log odds for a period that events which never repeat would give as well.

    Each fit has a twin that happens once, in its best cycle. The twins of the best fit, of the best
    slow one and of the transients join the background.
    """
    null, log_odds = found.null, np.where(fits.in_class, -np.inf, fits.log_odds(inflation))
    leader = fits[log_odds.argmax()]
    if leader.steady_variance < _ROUNDING:
        return math.inf
    is_slow = fits.frequency * null.scaled.curve.baseline < CALIBRATION.event_cycles
    rows = {log_odds.argmax(), np.lexsort((log_odds, is_slow))[-1]}
    twins = [(log_odds[row], fits[row]) for row in rows]
    if found.transients:
        slower = FitPool(found.transients, null)
        row = (odds := slower.log_odds(inflation)).argmax()
        twins.append((odds[row], slower[row]))
    once = max(odds - repeated_evidence(fit, null) / inflation for odds, fit in twins)
    return float(np.logaddexp(0.0, once)) + coincident_evidence(leader, null) / inflation


def false_alarm(
    constant: ShapeFit, peaks: Floats, span: float, log_odds: float, inflation: float
) -> float:
    """The lesser of two chances, given the fit of a constant and the scan's highest peaks.

    Noise reaches odds of B for a period at most once in B times. That bound serves for any shape
    and any noise, but is loose for weak signals. There, if the noise is white, a test of harmonics
    over the `span` of frequencies gives the chance itself.
    """
    bound = math.exp(-max(log_odds, 0.0))
    scaled, shares = constant.scaled, CALIBRATION.alarm_shares
    freedom = scaled.curve.n_points - scaled.curve.n_bands
    is_white = constant.next_law == WHITE and inflation == 1
    if bound < CALIBRATION.beyond_doubt or not is_white or freedom < _LEAST_FREEDOM:
        return bound
    # Residuals over their fitted errors are alike, whatever the error bars and strays were.
    curve = replace(scaled.curve, value=scaled.by_band(constant.standardised))
    equal = np.ones(curve.n_points)
    shares = shares[: max(freedom // CALIBRATION.alarm_points_a_harmonic, 1)]
    ridges = _RIDGES[: len(shares) + 1]
    count = max(CALIBRATION.tested_points // freedom, CALIBRATION.fewest_tested)
    tried = peaks[:count] + np.array(CALIBRATION.tested_cycles)[:, None] / curve.baseline
    rss = ridge_fits(curve, equal, tried.ravel(), ridges, 1)[0]
    rss = rss.reshape(len(ridges), *tried.shape).min(axis=1)
    if not rss[0].all():
        return bound
    cycles = span * math.sqrt(variance_of(curve.time))
    rarity = [
        math.log(share / sum(shares)) - _log_peaks_as_high(rss[k] / rss[0], k, freedom, cycles)
        for k, share in enumerate(shares, 1)
    ]
    # Aliases rise together and are one false alarm, not several. Summing over peaks allows for it.
    highest = np.sort(reduce(np.maximum, rarity))[-CALIBRATION.peaks_summed :]
    log_rarity = np.logaddexp.reduce(highest)
    related = 1 - CALIBRATION.unrelated_rarity * math.exp(-log_rarity)
    log_rarity += math.log(max(related, math.exp(highest[-1] - log_rarity)))
    return min(-math.expm1(-math.exp(-log_rarity)), bound)


def _log_peaks_as_high(left: Floats, harmonics: int, freedom: int, cycles: float) -> Floats:
    """The log of the expected number of noise peaks that leave no more than this share unfitted.

    At one frequency the share has a beta distribution. Rice's formula counts its crossings of a
    level from its density there and from how fast it moves, which `cycles` sets.
    """
    rest = freedom / 2 - harmonics
    left = np.minimum(np.maximum(left, 1e-300), rest / (rest + harmonics))
    log_beta = math.lgamma(harmonics) + math.lgamma(rest) - math.lgamma(harmonics + rest)
    log_density = (harmonics - 1) * np.log1p(-left) + (rest - 1) * np.log(left) - log_beta
    mean_square_order = (harmonics + 1) * (2 * harmonics + 1) / 6
    speed = cycles * np.sqrt(4 * np.pi * mean_square_order * left * (1 - left) / rest)
    return log_density + np.log(speed + left / rest)
