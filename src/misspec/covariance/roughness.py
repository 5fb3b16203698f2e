"""Telling noise with a memory from misfit, which correlates residuals too but is smooth."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.bins import RowBins
from misspec.covariance.estimator import Fitted
from misspec.covariance.sequence import HANDICAP, LEAST_ROWS, RowSequence
from misspec.solve.linearization import regression

# Normal deviates at which correlation counts: any, what is rough, and what is so in long bins.
_CORRELATED, _ROUGH, _ROUGH_IN_BINS = 1.65, 2.4, 2.8
_BINS, _LEAST_BIN = 200, 2  # Slow noise under white shows only once rows are averaged.
_STRETCH, _CUBIC = 20, 4  # A cubic through 20 rows takes away the lowest fifth of frequencies.
_MOST_EVIDENCE = 2.5  # Of one stretch, since steep misfit is confined to a few.
_SECONDED = 1.5  # The normal deviate of all stretches but the most correlated.
_SMOOTH_SHARE = 0.8  # In the next two polynomials. A random walk has about 0.45 there.
_LEAST_NOISY = 0.6
_ROUNDING = 1e-7  # What a cubic leaves of exact data, as a share of the residuals, at most.


def with_memory(fitted: Fitted, sequence: RowSequence) -> Ints:
    """The problems whose correlation is to count as noise.

    On a grid that was not declared fixed, any does. Elsewhere misfit is allowed for already.
    """
    which = np.flatnonzero((sequence.correlation > _CORRELATED) & (sequence.count >= LEAST_ROWS))
    if not len(which):
        return which
    some = sequence.take(which)
    found = (fitted.sample.design == "random") & (some.regular | ~some.along_input)
    if not found.all():
        found |= is_rough(some, fitted.local.residuals[which], fitted.local.roots[which])
    return which[found]


def is_rough(sequence: RowSequence, residuals: Floats, roots: Floats) -> Bools:
    time, count, handicap = sequence.elapsed, sequence.count, HANDICAP * ~sequence.along_input
    residuals, roots = sequence.ordered(residuals), sequence.ordered(roots)
    rough = _roughness(time, residuals, roots, count) > _ROUGH + handicap
    if (long := count >= _BINS * _LEAST_BIN).any():
        bins = RowBins(count, _BINS)
        weight, timed, pulled = bins.totals(np.array([roots, time * roots, residuals]) * roots)
        time, residuals, roots = np.nan_to_num([timed / weight, pulled / weight**0.5, weight**0.5])
        coarse = _roughness(time, residuals, roots, np.count_nonzero(bins.sizes, -1))
        rough |= long & (coarse > _ROUGH_IN_BINS + handicap)
    return rough


def _roughness(time: Floats, residuals: Floats, roots: Floats, count: Ints) -> Floats:
    """The Durbin-Watson test of what a cubic leaves in each short stretch, as a normal deviate."""
    size, points = residuals.shape
    stretches = np.maximum(np.rint(count / _STRETCH), 1).astype(int)[:, None, None]
    edges = np.arange(stretches.max() + 1)[:, None] * count[:, None, None] // stretches
    places = edges[:, :-1] + np.arange(np.diff(edges, axis=1).max())
    inside = (places < edges[:, 1:]) & (places < count[:, None, None])

    def cut(values: Floats) -> Floats:
        taken = np.take_along_axis(values, np.minimum(places, points - 1).reshape(size, -1), -1)
        return np.where(inside, taken.reshape(places.shape), 0.0).reshape(-1, places.shape[-1])

    time, roots, rows = cut(time), cut(roots), inside.sum(-1).ravel()
    time = (time - time.sum(-1, keepdims=True) / np.maximum(rows, 1)[:, None]) * (roots > 0)
    powers = roots * time ** np.arange(_CUBIC + 2)[:, None, None]
    local = regression(np.nan_to_num(powers), cut(residuals), roots, rows)
    cubic, smooth = local.q[:_CUBIC], local.factor[:, _CUBIC:-1, -1]
    left = local.residuals + np.einsum("sk,ksn->sn", smooth, local.q[_CUBIC:])
    squares, dof = np.vecdot(left, left), rows - local.determined[:, :_CUBIC].sum(-1)
    expected = -np.vecdot(cubic[..., 1:], cubic[..., :-1]).sum(0) / dof
    # The variance with nothing removed, less what goes with the frequencies that were.
    spread = np.sqrt((rows - 1 - 1.8 * (rows - dof) - 2 * dof * expected**2) / (dof * (dof + 2)))
    scores = (np.vecdot(left[:, 1:], left[:, :-1]) / squares - expected) / spread
    noisy = (local.rss > (1 - _SMOOTH_SHARE) * squares) & np.isfinite(scores)
    noisy &= local.rss > _ROUNDING**2 * (local.factor[:, :-1, -1] ** 2).sum(-1)
    scores = np.where(noisy, np.minimum(scores, _MOST_EVIDENCE), 0.0).reshape(size, -1)
    used = noisy.reshape(size, -1).sum(-1)
    # Any one stretch could hold a corner of the misfit, so the others must speak up too.
    others = (scores.sum(-1) - scores.max(-1)) / np.sqrt(np.maximum(used - 1, 1))
    # Where many stretches are smooth, the rest hold misfit that is only nearer to the noise.
    noise = (others > _SECONDED) & (used > _LEAST_NOISY * stretches.ravel())
    return np.where(noise, scores.sum(-1) / np.sqrt(used), 0.0)
