"""The order in which rows were probably measured, and whether their noise has a memory."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.covariance.estimator import Fitted
from misspec.runtime.kernels import kernel
from misspec.solve.linearization import regression

LEAST_ROWS = 20  # Fewer rows cannot tell a memory from misfit.
# Normal deviates at which correlation counts. Row order is a guess, so it needs more evidence.
_ALONG_INPUT, _ROUGH, _HANDICAP = 1.65, 2.05, 1.2
_MEMORIES = (1.0, 6.0, 40.0)  # In rows: how far back the test of correlation looks.
_ROWS_PER_MEMORY = 10
_STRETCH, _CUBIC = 20, 4  # A cubic through 20 rows takes away the lowest fifth of frequencies.
_MOST_EVIDENCE = 2.5  # Of one stretch, since steep misfit is confined to a few.
_SMOOTH_SHARE = 0.8  # In the next two polynomials. A random walk has about 0.45 there.
_ROUNDING = 1e-7  # What a cubic leaves of exact data, as a share of the residuals, at most.
_REGULAR_GAPS = 0.3  # The median |log ratio| of successive gaps; for sampled inputs it is 1.1.
_GROWING_GAPS = 0.003  # Their median log ratio, from which on a grid is logarithmic.


@dataclass(frozen=True)
class RowSequence:
    """Each problem's rows in `order` (m, n), the missing ones last, and their `time`."""

    order: Ints
    time: Floats
    count: Ints
    along_input: Bools
    # How many standard errors the residuals' correlation in this order lies above chance.
    correlation: Floats

    def take(self, which: Subset) -> "RowSequence":
        return RowSequence(*(values[which] for values in vars(self).values()))

    @property
    def present(self) -> Bools:
        return np.arange(self.order.shape[1]) < self.count[:, None]

    def ordered(self, values: Floats) -> Floats:
        """(..., m, n) in this order."""
        return np.take_along_axis(values, np.broadcast_to(self.order, values.shape), -1)

    def neighbour_correlation(self, residuals: Floats) -> Floats:
        ordered = self.ordered(residuals)
        return np.vecdot(ordered[:, 1:], ordered[:, :-1]) / np.vecdot(ordered, ordered)

    def gap_ratios(self) -> Floats:
        """The log of each gap over the one before; infinite beside a tie, NaN past the end."""
        ratios = np.nan_to_num(np.diff(np.log(np.diff(self.time))), nan=np.inf, posinf=np.inf)
        return np.where(self.present[:, 2:], ratios, np.nan)

    @property
    def regular(self) -> Bools:
        """Whether the steps are even, or change gradually: such inputs were not sampled."""
        return (np.abs(self.gap_ratios()) < _REGULAR_GAPS).sum(-1) > (self.count - 2) / 2

    @property
    def logarithmic(self) -> Bools:
        ratios = self.gap_ratios()
        leaning = np.maximum((ratios > _GROWING_GAPS).sum(-1), (ratios < -_GROWING_GAPS).sum(-1))
        return self.regular & (leaning > 0.9 * (self.count - 2))


def likely_sequence(fitted: Fitted) -> RowSequence:
    """Along an input, or in the order given where the residuals are more correlated that way."""
    problems, count = fitted.sample.problems, fitted.local.count
    present, rows = problems.present, np.arange(problems.y.shape[1])
    complete = count.min() == len(rows)
    as_given = rows[None] if complete else np.argsort(~present, kind="stable")
    columns = problems.inputs.columns
    if not complete:
        columns = np.where(present, columns, np.nan)
    in_order = _monotonic(np.take_along_axis(columns, as_given[None], -1))
    # Of several inputs, the time is one that the rows follow in many steps.
    time = np.take_along_axis(columns, in_order.argmax(0)[None, :, None], 0)[0]
    order = np.argsort(time, kind="stable")
    time = np.take_along_axis(time, order, -1)
    timed = (np.diff(time) > 0).sum(-1) + 1 >= LEAST_ROWS
    timed &= (len(columns) == 1) | (in_order.max(0) > 0)
    shape = problems.y.shape
    order, as_given = np.broadcast_to(order, shape), np.broadcast_to(as_given, shape)
    along = np.where(timed, _correlation(fitted, order), -np.inf)
    sorted_already = (in_order.max(0) > 0) & (timed | (len(columns) == 1))
    given = np.full(len(count), -np.inf)
    if not sorted_already.all():
        given = np.where(sorted_already, -np.inf, _correlation(fitted, as_given) - _HANDICAP)
        # Sorting by y would put like residuals side by side.
        suspects = np.flatnonzero(given > 0)
        y = np.take_along_axis(
            np.where(present, problems.y, np.nan)[suspects], as_given[suspects], -1
        )
        given[suspects[_monotonic(y) > 0]] = -np.inf
    by_input = along >= given
    if not by_input.all():
        order = np.where(by_input[:, None], order, as_given)
        time = np.where(by_input[:, None], time, as_given)
    time = np.broadcast_to(time, shape)
    return RowSequence(order, time, count, by_input, np.maximum(along, given))


def _monotonic(values: Floats) -> Ints:
    """The number of steps along the last axis, if all go one way, and else 0. NaN is ignored."""
    steps = np.diff(values)
    up, down = np.count_nonzero(steps > 0, -1), np.count_nonzero(steps < 0, -1)
    return (up + down) * (np.minimum(up, down) == 0)


def correlated(sequence: RowSequence) -> Bools:
    """Whether neighbouring residuals resemble each other, be it from noise or from misfit."""
    return (sequence.correlation > _ALONG_INPUT) & (sequence.count >= LEAST_ROWS)


def with_memory(fitted: Fitted, sequence: RowSequence) -> Ints:
    """The problems whose correlation is to count as noise.

    On a grid that was not declared fixed, any does. Elsewhere misfit is allowed for already, and
    must not count; it is smooth, and noise is rough.
    """
    which = np.flatnonzero(correlated(sequence))
    if not len(which):
        return which
    some = sequence.take(which)
    found = (fitted.sample.design == "random") & (some.regular | ~some.along_input)
    if not found.all():
        found |= is_rough(some, fitted.local.residuals[which], fitted.local.roots[which])
    return which[found]


def _correlation(fitted: Fitted, order: Ints) -> Floats:
    local = fitted.local
    best = np.empty(len(order))
    memories = np.array(_MEMORIES)
    _correlate(local.q, local.residuals, np.array(order), local.count, memories, best)
    return best


@kernel
def _correlate(
    q: Floats, residuals: Floats, order: Ints, count: Ints, memories: Floats, best: Floats
) -> None:
    """Each residual times a fading mean of those before it, standardised by its own terms."""
    past_q = np.empty(len(q))
    for problem in range(len(best)):
        best[problem] = -np.inf
        for memory in memories:
            if memory * _ROWS_PER_MEMORY > count[problem] and memory > memories[0]:
                break
            decay, past, total, squares = np.exp(-1 / memory), 0.0, 0.0, 0.0
            past_q[:] = 0.0
            for place in range(count[problem]):
                i = order[problem, place]
                residual, overlap = residuals[problem, i], 0.0
                for j in range(len(q)):
                    overlap += q[j, problem, i] * past_q[j]
                    past_q[j] = decay * past_q[j] + q[j, problem, i]
                # Fitting alone would make the product negative, by the second term.
                total += residual * (past + residual * overlap)
                squares += (residual * past) ** 2
                past = decay * past + residual
            if squares > 0:
                best[problem] = max(best[problem], total / np.sqrt(squares))


def is_rough(sequence: RowSequence, residuals: Floats, roots: Floats) -> Bools:
    """Whether what a cubic leaves in each short stretch is still correlated (Durbin-Watson)."""
    size, points = residuals.shape
    stretches = np.maximum(np.rint(sequence.count / _STRETCH), 1).astype(int)[:, None, None]
    edges = np.arange(stretches.max() + 1)[:, None] * sequence.count[:, None, None] // stretches
    places = edges[:, :-1] + np.arange(np.diff(edges, axis=1).max())
    inside = (places < edges[:, 1:]) & (places < sequence.count[:, None, None])

    def cut(values: Floats) -> Floats:
        taken = np.take_along_axis(values, np.minimum(places, points - 1).reshape(size, -1), -1)
        return np.where(inside, taken.reshape(places.shape), 0.0).reshape(-1, places.shape[-1])

    time, roots, rows = cut(sequence.time), cut(sequence.ordered(roots)), inside.sum(-1).ravel()
    time = (time - time.sum(-1, keepdims=True) / np.maximum(rows, 1)[:, None]) * (roots > 0)
    powers = roots * time ** np.arange(_CUBIC + 2)[:, None, None]
    local = regression(np.nan_to_num(powers), cut(sequence.ordered(residuals)), roots, rows)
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
    # One stretch alone could be a corner of the misfit.
    enough = (used := noisy.reshape(size, -1).sum(-1)) > 1
    handicap = _HANDICAP * ~sequence.along_input
    return enough * scores.sum(-1) / np.sqrt(np.maximum(used, 1)) - handicap > _ROUGH
