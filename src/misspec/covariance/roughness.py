"""Telling noise with a memory from misfit, which correlates residuals too but is smooth."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.bins import RowBins
from misspec.covariance.estimator import Fitted
from misspec.covariance.sequence import HANDICAP, LEAST_ROWS, RowSequence
from misspec.solve.linearization import Linearization, regression

# Normal deviates at which correlation counts: any, what is rough, and what is so in long bins.
_CORRELATED, _ROUGH, _ROUGH_IN_BINS = 1.65, 2.4, 2.8
_BINS, _LEAST_BIN = 200, 2  # Slow noise under white shows only once rows are averaged.
_STRETCH, _CUBIC = 20, 4  # A cubic through 20 rows takes away the lowest fifth of frequencies.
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
    which = np.flatnonzero((sequence.correlation > _CORRELATED) & (sequence.count >= LEAST_ROWS))
    if not len(which):
        return which
    some = sequence.take(which)
    found = (fitted.sample.design == "random") & (some.regular | some.clumped | ~some.along_input)
    if not found.all():
        found |= is_rough(some, fitted.local.residuals[which], fitted.local.roots[which])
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


def _polynomials(
    time: Floats, residuals: Floats, roots: Floats, count: Ints, stretches: Ints, terms: int
) -> Linearization:
    """A polynomial fit to each stretch of each problem. Those with fewer end in empty ones."""
    size, points = residuals.shape
    edges = (
        np.arange(stretches.max() + 1)[:, None] * count[:, None, None] // stretches[:, None, None]
    )
    places = edges[:, :-1] + np.arange(np.diff(edges, axis=1).max())
    inside = (places < edges[:, 1:]) & (places < count[:, None, None])

    def cut(values: Floats) -> Floats:
        taken = np.take_along_axis(values, np.minimum(places, points - 1).reshape(size, -1), -1)
        return np.where(inside, taken.reshape(places.shape), 0.0).reshape(-1, places.shape[-1])

    time, roots, rows = cut(time), cut(roots), inside.sum(-1).ravel()
    time = (time - time.sum(-1, keepdims=True) / np.maximum(rows, 1)[:, None]) * (roots > 0)
    powers = roots * time ** np.arange(terms)[:, None, None]
    return regression(np.nan_to_num(powers), cut(residuals), roots, rows)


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
    local = _polynomials(time, residuals, roots, count, quarters, _WIGGLES.stop)
    power = local.factor[:, :-1, -1] ** 2
    ratio = np.cbrt(power[:, _WIGGLES].mean(-1) * local.dof / local.rss)
    above, below = 2 / (9 * (_WIGGLES.stop - _WIGGLES.start)), 2 / (9 * local.dof)
    scores = ((1 - below) * ratio - (1 - above)) / np.sqrt(above + below * ratio**2)  # Paulson's.
    scores, power = scores.reshape(-1, _QUARTERS), power.reshape(len(count), _QUARTERS, -1)
    slow, fast = power[..., :_CUBIC].mean((1, 2)), np.median(power[..., _CUBIC:].mean(-1), -1)
    return _combined(scores, np.isfinite(scores)) * (slow < _STEEPEST * fast)


def _roughness(time: Floats, residuals: Floats, roots: Floats, count: Ints) -> Floats:
    """The Durbin-Watson test of what a cubic leaves in each short stretch, as a normal deviate."""
    stretches = np.maximum(np.rint(count / _STRETCH), 1).astype(int)
    local = _polynomials(time, residuals, roots, count, stretches, _CUBIC + 2)
    rows = local.count
    cubic, smooth = local.q[:_CUBIC], local.factor[:, _CUBIC:-1, -1]
    left = local.residuals + np.einsum("sk,ksn->sn", smooth, local.q[_CUBIC:])
    squares, dof = np.vecdot(left, left), rows - local.determined[:, :_CUBIC].sum(-1)
    expected = -np.vecdot(cubic[..., 1:], cubic[..., :-1]).sum(0) / dof
    # The variance with nothing removed, less what goes with the frequencies that were.
    spread = np.sqrt((rows - 1 - 1.8 * (rows - dof) - 2 * dof * expected**2) / (dof * (dof + 2)))
    scores = (np.vecdot(left[:, 1:], left[:, :-1]) / squares - expected) / spread
    noisy = (local.rss > (1 - _SMOOTH_SHARE) * squares) & np.isfinite(scores)
    noisy &= local.rss > _ROUNDING**2 * (local.factor[:, :-1, -1] ** 2).sum(-1)
    scores, noisy = scores.reshape(len(count), -1), noisy.reshape(len(count), -1)
    # Where many stretches are smooth, the rest hold misfit that is only nearer to the noise.
    return _combined(scores, noisy) * (noisy.sum(-1) > _LEAST_NOISY * stretches)
