"""Telling noise with a memory from misfit, which correlates residuals too but is smooth."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.bins import RowBins
from misspec.covariance.estimator import Fitted
from misspec.covariance.sequence import HANDICAP, LEAST_ROWS, RowSequence
from misspec.covariance.stretches import CUBIC, fit_stretches

# Normal deviates at which correlation counts: any, what is rough, and what is so in long bins.
_CORRELATED, _ROUGH, _ROUGH_IN_BINS = 1.65, 2.4, 2.8
_BINS, _LEAST_BIN = 200, 2  # Slow noise under white shows only once rows are averaged.
_STRETCH = 20  # A cubic through 20 rows takes away the lowest fifth of frequencies.
_MOST_EVIDENCE = 2.5  # Of one stretch, since steep misfit is confined to a few.
_SECONDED = 1.5  # The normal deviate of all stretches but the most correlated.
_SMOOTH_SHARE = 0.8  # In the next two polynomials. A random walk has about 0.45 there.
_LEAST_NOISY = 0.6
_ROUNDING = 1e-7  # What a cubic leaves of exact data, as a share of the residuals, at most.
_QUARTERS, _LEAST_WANDERING_ROWS = 4, 100
_WIGGLES = slice(2, 8)  # Degrees. Together the quarters then span 4 to 16 cycles over the record.
# The power in degrees 0-3 over that in 4-7. It is about 3 for a drift beneath white noise, and
# misfit stays below this only while it is no larger than the noise.
_STEEPEST = 7.0


def with_memory(fitted: Fitted, sequence: RowSequence) -> Ints:
    """The problems whose correlation is to count as noise.

    On a grid or in bursts that were not declared fixed, any does. Elsewhere misfit is allowed
    for already.
    """
    if len(which := (sequence.correlation > _CORRELATED).nonzero()[0]):
        which = which[sequence.count[which] >= LEAST_ROWS]
    if not len(which):
        return which
    some, local = sequence.take(which), fitted.local
    found = some.spacing.regular | some.spacing.clumped | ~some.along_input
    found &= fitted.sample.design == "random"
    if len(rest := np.flatnonzero(~found)):
        own = which[rest]
        found[rest] = is_rough(some.take(rest), local.residuals[own], local.roots[own])
    return which[found]


def is_rough(sequence: RowSequence, residuals: Floats, roots: Floats) -> Bools:
    time, count, handicap = sequence.elapsed, sequence.count, HANDICAP * ~sequence.along_input
    residuals, roots = sequence.ordered(residuals), sequence.ordered(roots)
    rough = _roughness(time, residuals, roots, count) > _ROUGH + handicap
    if (several := count >= _LEAST_WANDERING_ROWS).any():
        bins = RowBins(count, _BINS)
        weight, timed, pulled = bins.totals(np.array([roots, time * roots, residuals]) * roots)
        time, residuals, roots = np.nan_to_num([timed / weight, pulled / weight**0.5, weight**0.5])
        coarse = time, residuals, roots, np.count_nonzero(bins.sizes, -1)
        rough |= several & (_wandering(*coarse) > _ROUGH + handicap)
        if (long := count >= _BINS * _LEAST_BIN).any():
            rough |= long & (_roughness(*coarse) > _ROUGH_IN_BINS + handicap)
    return rough


def _combined(scores: Floats, usable: Bools) -> Floats:
    """One normal deviate from those of the stretches (m, k)."""
    scores, used = np.where(usable, np.minimum(scores, _MOST_EVIDENCE), 0.0), usable.sum(-1)
    # Any one stretch could hold a corner of the misfit, so the others must speak up too.
    others = (scores.sum(-1) - scores.max(-1)) / np.sqrt(np.maximum(used - 1, 1))
    return np.where(others > _SECONDED, scores.sum(-1) / np.sqrt(used), 0.0)


def _wandering(time: Floats, residuals: Floats, roots: Floats, count: Ints) -> Floats:
    """The F test of wiggles in each quarter of the record, as a normal deviate.

    A drift has them at every scale and in every quarter. Those of misfit die away with the degree.
    """
    quarters = np.full(len(count), _QUARTERS)
    fits = fit_stretches(time, residuals, roots, count, quarters, _WIGGLES.stop)
    power, dof = fits.power, fits.rows - fits.rank
    ratio = np.cbrt(power[..., _WIGGLES].mean(-1) * dof / fits.rss)
    above, below = 2 / (9 * (_WIGGLES.stop - _WIGGLES.start)), 2 / (9 * dof)
    scores = ((1 - below) * ratio - (1 - above)) / np.sqrt(above + below * ratio**2)  # Paulson's.
    slow, fast = power[..., :CUBIC].mean((1, 2)), np.median(power[..., CUBIC:].mean(-1), -1)
    return _combined(scores, np.isfinite(scores)) * (slow < _STEEPEST * fast)


def _roughness(time: Floats, residuals: Floats, roots: Floats, count: Ints) -> Floats:
    """The Durbin-Watson test of what a cubic leaves in each short stretch, as a normal deviate."""
    stretches = np.maximum(np.rint(count / _STRETCH), 1).astype(int)
    fits = fit_stretches(time, residuals, roots, count, stretches, CUBIC + 2)
    rows, dof = fits.rows, fits.rows - fits.cubic_rank
    squares, expected = fits.rss + fits.power[..., CUBIC:].sum(-1), -fits.cubic_lag / dof
    # The variance with nothing removed, less what goes with the frequencies that were.
    spread = np.sqrt((rows - 1 - 1.8 * (rows - dof) - 2 * dof * expected**2) / (dof * (dof + 2)))
    scores = (fits.left_lag / squares - expected) / spread
    noisy = (fits.rss > (1 - _SMOOTH_SHARE) * squares) & np.isfinite(scores)
    noisy &= fits.rss > _ROUNDING**2 * fits.power.sum(-1)
    # Where many stretches are smooth, the rest hold misfit that is only nearer to the noise.
    return _combined(scores, noisy) * (noisy.sum(-1) > _LEAST_NOISY * stretches)
