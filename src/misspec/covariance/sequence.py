"""The order in which rows were probably measured, and how alike successive residuals are."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.covariance.bins import at_rows
from misspec.covariance.estimator import Fitted
from misspec.models.inputs import Inputs
from misspec.runtime.kernels import kernel
from misspec.weights.sharing import distinct_rows

LEAST_ROWS = 20  # Fewer rows cannot tell a memory from misfit.
HANDICAP = 1.2  # Normal deviates: the order of the rows is a guess, so it needs more evidence.
_MEMORIES = (1.0, 6.0, 40.0)  # In rows: how far back the test of correlation looks.
_ROWS_PER_MEMORY = 10
_REGULAR_GAPS = 0.3  # The median |log ratio| of successive gaps; for sampled inputs it is 1.1.
_EVEN, _EVENNESS_VARIANCE = 3.0, 0.115  # A normal deviate; over 1/12, as the pairs overlap.
_BREAK, _LEAST_BREAKS = 8.0, 3  # Times both gaps beside it, which one sampled gap in 81 exceeds.
_IDLE = 0.7  # The share of the span in such breaks. Curves laid end to end leave about half.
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

    @property
    def elapsed(self) -> Floats:
        """The time as a share of the whole span, and zero past the end."""
        elapsed = np.where(self.present, self.time - self.time[:, :1], 0.0)
        return elapsed / elapsed.max(-1, keepdims=True)

    def ordered(self, values: Floats) -> Floats:
        """(..., m, n) in this order."""
        return at_rows(values, self.order)

    def neighbour_correlation(self, residuals: Floats) -> Floats:
        ordered = self.ordered(residuals)
        return np.vecdot(ordered[:, 1:], ordered[:, :-1]) / np.vecdot(ordered, ordered)

    def gap_ratios(self) -> Floats:
        """The log of each gap over the one before; infinite beside a tie, NaN past the end."""
        ratios = np.nan_to_num(np.diff(np.log(np.diff(self.time))), nan=np.inf, posinf=np.inf)
        return np.where(self.present[:, 2:], ratios, np.nan)

    @property
    def regular(self) -> Bools:
        """Whether the steps are too even to be sampled, as on a grid with skips or jitter."""
        # The lesser of two successive gaps over their mean is uniform on (0, 1) for sampled inputs.
        evenness = np.nansum(2 / (1 + np.exp(np.abs(self.gap_ratios()))), -1)
        pairs = np.maximum(self.count - 2, 1)
        return evenness > pairs / 2 + _EVEN * np.sqrt(pairs * _EVENNESS_VARIANCE)

    @property
    def clumped(self) -> Bools:
        """Whether rows come in tight bursts, as at a few visits or near a few levels."""
        gaps = np.diff(self.elapsed)
        beside = gaps[:, :-2] + gaps[:, 2:]
        breaks = (gaps[:, 1:-1] > _BREAK * beside) & (beside > 0) & self.present[:, 3:]
        return (breaks.sum(-1) >= _LEAST_BREAKS) & (np.vecdot(gaps[:, 1:-1], breaks) > _IDLE)

    @property
    def logarithmic(self) -> Bools:
        ratios = self.gap_ratios()
        leaning = np.maximum((ratios > _GROWING_GAPS).sum(-1), (ratios < -_GROWING_GAPS).sum(-1))
        return self.regular & (leaning > 0.9 * (self.count - 2))


def likely_sequence(fitted: Fitted) -> RowSequence:
    """Along an input, or in the order given where the residuals are more correlated that way."""
    problems, count = fitted.sample.problems, fitted.local.count
    present, rows = problems.present, np.arange(problems.y.shape[1])
    complete, x = count.min() == len(rows), problems.inputs.columns
    if complete and len(x) == 1 and len(rows) >= LEAST_ROWS and (x[..., 1:] > x[..., :-1]).all():
        # The usual case, in which there is nothing to sort and no other order to try.
        order, time = rows[None].repeat(len(count), 0), x[0].repeat(len(count) // len(x[0]), 0)
        return RowSequence(order, time, count, count > 0, _correlation(fitted, order))
    as_given = rows[None] if complete else np.argsort(~present, kind="stable")
    columns, curves = _end_to_end(problems.inputs)
    if not complete:
        columns = np.where(present, columns, np.nan)
    in_order = _monotonic(columns if complete else np.take_along_axis(columns, as_given[None], -1))
    # Of several inputs, the time is one that the rows follow in many steps.
    time = columns[in_order.argmax(0), np.arange(columns.shape[1])]
    order = np.argsort(time, kind="stable")
    time = np.take_along_axis(time, order, -1)
    timed = (np.diff(time) > 0).sum(-1) + 1 >= LEAST_ROWS * curves
    timed &= (len(columns) == 1) | (in_order.max(0) > 0)
    shape = problems.y.shape
    order, as_given = np.broadcast_to(order, shape), np.broadcast_to(as_given, shape)
    along = np.where(timed, _correlation(fitted, order), -np.inf)
    sorted_already = (in_order.max(0) > 0) & (timed | (len(columns) == 1))
    given = np.full(len(count), -np.inf)
    if not sorted_already.all():
        given = np.where(sorted_already, -np.inf, _correlation(fitted, as_given) - HANDICAP)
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


def in_regular_steps(values: Floats) -> Bools:
    """Whether most gaps between sorted values (m, n) are like the one before. NaN is ignored."""
    alike = np.abs(np.diff(np.log(np.diff(values)))) < _REGULAR_GAPS
    return alike.sum(-1) > np.maximum(np.isfinite(values).sum(-1) - 2, 2) / 2


def _end_to_end(inputs: Inputs) -> tuple[Floats, int]:
    """The inputs that are numbers, with each label's curve after the last; and how many curves."""
    numbers = inputs.columns[: len(inputs.names) - len(inputs.labels)]
    if not inputs.labels or not len(numbers):
        return inputs.columns, 1
    curves = distinct_rows(np.nan_to_num(inputs.columns[len(numbers) :]))
    spans = np.fmax.reduce(numbers, -1) - np.fmin.reduce(numbers, -1)
    return numbers + 2 * spans[..., None] * curves, curves.max() + 1


def _monotonic(values: Floats) -> Ints:
    """The number of steps along the last axis, if all go one way, and else 0. NaN is ignored."""
    steps = np.diff(values)
    up, down = np.count_nonzero(steps > 0, -1), np.count_nonzero(steps < 0, -1)
    return (up + down) * (np.minimum(up, down) == 0)


def _correlation(fitted: Fitted, order: Ints) -> Floats:
    local = fitted.local
    best = np.empty(len(order))
    memories = np.array(_MEMORIES)
    units = 1 / np.sqrt(local.rss)  # Fourth powers of the residuals themselves could underflow.
    _correlate(local.q, local.residuals, units, np.array(order), local.count, memories, best)
    return best


@kernel
def _correlate(
    q: Floats,
    residuals: Floats,
    units: Floats,
    order: Ints,
    count: Ints,
    memories: Floats,
    best: Floats,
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
                residual, overlap = residuals[problem, i] * units[problem], 0.0
                for j in range(len(q)):
                    overlap += q[j, problem, i] * past_q[j]
                    past_q[j] = decay * past_q[j] + q[j, problem, i]
                # Fitting alone would make the product negative, by the second term.
                total += residual * (past + residual * overlap)
                squares += (residual * past) ** 2
                past = decay * past + residual
            if squares > 0:
                best[problem] = max(best[problem], total / np.sqrt(squares))
