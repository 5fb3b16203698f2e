"""The order in which rows were probably measured."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.bins import at_rows
from misspec.covariance.correlation import serial_correlation
from misspec.covariance.estimator import Fitted
from misspec.covariance.spacing import Spacing, spacing_of
from misspec.models.ordering import RowOrder, row_order, steps_one_way
from misspec.runtime.records import lazy
from misspec.solve.problems import Problems
from misspec.weights.sharing import distinct_rows

LEAST_ROWS = 20  # Fewer rows cannot tell a memory from misfit.
HANDICAP = 1.2  # Normal deviates: the order of the rows is a guess, so it needs more evidence.


@dataclass
class RowSequence:
    """Each problem's rows in `order`, the missing ones last. It and `clock` are (m or 1, n)."""

    order: Ints
    clock: Floats  # When each row was measured, if not simply in the order given.
    count: Ints
    along_input: Bools
    # How many standard errors the residuals' correlation in this order lies above chance.
    correlation: Floats

    def take(self, which: Ints) -> "RowSequence":
        return RowSequence(
            self.order[which] if len(self.order) > 1 else self.order,
            self.clock[which] if len(self.clock) > 1 else self.clock,
            self.count[which],
            self.along_input[which],
            self.correlation[which],
        )

    @lazy
    def time(self) -> Floats:
        """(m, n), in this order."""
        clock = self.clock if len(self.clock) > 1 else self.clock[0]
        along = at_rows(clock, self.order) if clock.ndim > 1 else clock[self.order]
        return np.where(self.along_input[:, None], along, self.order)

    @lazy
    def spacing(self) -> Spacing:
        return spacing_of(self.time, self.count)

    @property
    def elapsed(self) -> Floats:
        """The time as a share of the whole span, and zero past the end."""
        present = np.arange(self.order.shape[1]) < self.count[:, None]
        elapsed = np.where(present, self.time - self.time[:, :1], 0.0)
        return elapsed / elapsed.max(-1, keepdims=True)

    def ordered(self, values: Floats) -> Floats:
        """(..., m, n) in this order."""
        return at_rows(values, self.order)

    def neighbour_correlation(self, residuals: Floats) -> Floats:
        ordered = self.ordered(residuals)
        return np.vecdot(ordered[:, 1:], ordered[:, :-1]) / np.vecdot(ordered, ordered)


def likely_sequence(fitted: Fitted) -> RowSequence:
    """Along an input, or in the order given where the residuals are more correlated that way."""
    problems, local = fitted.sample.problems, fitted.local
    columns, count = problems.inputs.columns, local.count
    if len(columns) > 1:
        clock, order, timed = _among_several(problems)
        settled = order.monotonic & timed
    else:
        clock, order = columns[0], problems.order
        if order.rising and not order.tied and problems.totals.fewest >= LEAST_ROWS:
            # The usual case, in which there is no other order to try.
            return RowSequence(
                order.rows, clock, count, count > 0, serial_correlation(local, order.rows)
            )
        timed, settled = order.distinct >= LEAST_ROWS, order.monotonic
    along, given = np.full((2, len(count)), -np.inf)
    rows = order.rows
    if timed.any():
        along = np.where(timed, serial_correlation(local, rows), along)
    if not settled.all():
        as_given = row_order(np.zeros((1, rows.shape[1])), problems.root_weights).rows
        given = np.where(settled, given, serial_correlation(local, as_given) - HANDICAP)
        # Sorting by y would put like residuals side by side.
        if len(suspects := np.flatnonzero(given > 0)):
            y = np.where(problems.present[suspects], problems.y[suspects], np.nan)
            given[suspects[steps_one_way(y) > 0]] = -np.inf
        if (given > along).any():
            rows = np.where((given > along)[:, None], as_given, rows)
    return RowSequence(rows, clock, count, along >= given, np.maximum(along, given))


def _among_several(problems: Problems) -> tuple[Floats, RowOrder, Bools]:
    """The input that the rows follow in most steps, its order, and whether it can be the time.

    Inputs that are numbers count, with each label's curve after the last.
    """
    inputs, curves = problems.inputs, 1
    columns = inputs.columns[: len(inputs.names) - len(inputs.labels) or None]
    if len(columns) < len(inputs.columns):
        labels = distinct_rows(np.nan_to_num(inputs.columns[len(columns) :]))
        spans = np.fmax.reduce(columns, -1) - np.fmin.reduce(columns, -1)
        columns, curves = columns + 2 * spans[..., None] * labels, labels.max() + 1
    steps = np.array([steps_one_way(column, problems.root_weights) for column in columns])
    clock = columns[steps.argmax(0), np.arange(columns.shape[1])]
    if len(columns) > 1 and not steps.any():
        clock = np.arange(float(clock.shape[1]))[None]
        return clock, row_order(clock, problems.root_weights), np.zeros(1, bool)
    order = row_order(clock, problems.root_weights)
    timed = (order.distinct >= LEAST_ROWS * curves) & (order.monotonic | (len(columns) == 1))
    return clock, order, timed
