"""The Kalman filter for white noise plus a lasting process, in time linear in the points.

It turns correlated values into independent innovations. `table` is that of `processes.transitions`,
and `law` picks one of its last axis. The steps come first; the loops over points, here and in the
period search, are all built from them. They take floats, or lanes that hold a filter each.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import routine, strict_kernel
from misspec.runtime.lane_math import for_kernel

_BLOCK = 512  # Points whose transitions stay in cache while each row passes.


class StateVector(NamedTuple):
    """A mean of the two states, or a gain for each."""

    level: float
    slope: float


class StateCovariance(NamedTuple):
    level: float
    cross: float
    slope: float


class Transition(NamedTuple):
    """The rows of the matrix that carries the states across a gap."""

    to_level: StateVector
    to_slope: StateVector


@routine
def transition_at(table: Floats, point: int, law: int) -> Transition:
    return Transition(
        StateVector(table[point, 0, law], table[point, 1, law]),
        StateVector(table[point, 2, law], table[point, 3, law]),
    )


@routine
def predict_mean(step: Transition, mean: StateVector) -> StateVector:
    return StateVector(
        step.to_level.level * mean.level + step.to_level.slope * mean.slope,
        step.to_slope.level * mean.level + step.to_slope.slope * mean.slope,
    )


@routine
def predict_covariance(step: Transition, cov: StateCovariance, lasting: float) -> StateCovariance:
    """What is known of a process of variance `lasting` fades as its mean does."""
    first = predict_mean(step, StateVector(cov.level - lasting, cov.cross))
    second = predict_mean(step, StateVector(cov.cross, cov.slope - lasting))
    upper = predict_mean(step, StateVector(first.level, second.level))
    lower = predict_mean(step, StateVector(first.slope, second.slope))
    return StateCovariance(lasting + upper.level, upper.slope, lasting + lower.slope)


@routine
def kalman_gain(cov: StateCovariance, precision: float) -> StateVector:
    return StateVector(cov.level * precision, cov.cross * precision)


@routine
def update_mean(mean: StateVector, gain: StateVector, innovation: float) -> StateVector:
    return StateVector(mean.level + gain.level * innovation, mean.slope + gain.slope * innovation)


@routine
def update_covariance(
    cov: StateCovariance, gain: StateVector, prior: StateCovariance
) -> StateCovariance:
    """`cov` less the gain times the first row of `prior`, which is `cov` but for derivatives."""
    return StateCovariance(
        cov.level - gain.level * prior.level,
        cov.cross - gain.level * prior.cross,
        cov.slope - gain.slope * prior.cross,
    )


@routine
def fill_gains(
    table: Floats, law: int, lasting: float, white: Floats, gains: Floats, precision: Floats
) -> None:
    """Fill `gains` (points, 2) and each innovation's `precision`. Infinite `white` skips a row."""
    cov = StateCovariance(lasting, 0.0, lasting)
    for i in range(len(white)):
        cov = predict_covariance(transition_at(table, i, law), cov, lasting)
        precision[i] = 1 / (cov.level + white[i])
        gain = kalman_gain(cov, precision[i])
        gains[i, 0], gains[i, 1] = gain
        cov = update_covariance(cov, gain, cov)


@routine
def innovate(
    table: Floats, law: int, gains: Floats, first: int, count: int, series: Floats, means: Floats
) -> None:
    """Replace the first `count` entries of each row of `series` by its innovations.

    They are the points from `first` on. `means` (2, rows) starts at zero and carries the filter
    from one block of points to the next.
    """
    for column in range(count):
        i = first + column
        step, gain = transition_at(table, i, law), StateVector(gains[i, 0], gains[i, 1])
        for row in range(len(series)):
            mean = predict_mean(step, StateVector(means[0, row], means[1, row]))
            series[row, column] -= mean.level
            means[0, row], means[1, row] = update_mean(mean, gain, series[row, column])


@strict_kernel
def _scaled_innovations(
    table: Floats,
    law: int,
    gains: Floats,
    scale: Floats,
    series: Floats,
    means: Floats,
    out: Floats,
) -> None:
    """`means` (rows, 2) starts at zero, and is each row's prediction for the next block.

    A prediction is linear in the last one and the value. So their factors can be worked out while
    the last one is still on its way, which halves the time that a long row takes.
    """
    count = series.shape[1]
    for first in range(0, count, _BLOCK):
        for row in range(len(series)):
            level, slope = means[row, 0], means[row, 1]
            for i in range(np.uint64(first), np.uint64(min(first + _BLOCK, count))):
                value, gain = series[row, i], StateVector(gains[i, 0], gains[i, 1])
                out[row, i] = (value - level) * scale[i]
                step = transition_at(table, min(int(i) + 1, count - 1), law)
                of_value = predict_mean(step, gain)
                level, slope = (
                    (step.to_level.level - of_value.level) * level
                    + (step.to_level.slope * slope + of_value.level * value),
                    (step.to_slope.level - of_value.slope) * level
                    + (step.to_slope.slope * slope + of_value.slope * value),
                )
            means[row, 0], means[row, 1] = level, slope


@routine
def innovate_transposed(table: Floats, law: int, gains: Floats, series: Floats) -> None:
    """Apply the transpose of `innovate` to each row, in place: the smoother's backward pass."""
    for row in range(len(series)):
        level = slope = 0.0
        for i in range(series.shape[1] - 1, -1, -1):
            series[row, i] += gains[i, 0] * level + gains[i, 1] * slope
            level -= series[row, i]
            level, slope = (
                table[i, 0, law] * level + table[i, 2, law] * slope,
                table[i, 1, law] * level + table[i, 3, law] * slope,
            )


class Whitener:
    """The covariance C = diag(white) + lasting K of one series, factored by the filter."""

    def __init__(self, table: Floats, law: int, lasting: float, white: Floats) -> None:
        self.table, self.law, self.white = table, law, white
        self.gains, self.precision = np.empty((len(white), 2)), np.empty(len(white))
        fill_gains(table, law, lasting, white, self.gains, self.precision)

    @cached_property
    def roots(self) -> Floats:
        return np.sqrt(self.precision)

    @cached_property
    def log_det(self) -> float:
        return -float(np.log(self.precision).sum())

    def innovations(self, series: Floats) -> Floats:
        """Of each row of `series`. They are independent, with the variances 1 / `precision`."""
        return self._filtered(series, np.ones(len(self.white)))

    def whiten(self, series: Floats, out: Floats | None = None) -> Floats:
        """Rows whose plain products are those through the inverse of C. `out` may be `series`."""
        return self._filtered(series, self.roots, out)

    def solve(self, series: Floats) -> Floats:
        """The inverse of C times each row. Times `white`, that is what the smoother leaves."""
        rows = np.atleast_2d(self._filtered(series, self.precision))
        innovate_transposed(self.table, self.law, self.gains, rows)
        return rows.reshape(series.shape)

    def _filtered(self, series: Floats, scale: Floats, out: Floats | None = None) -> Floats:
        rows = for_kernel(np.atleast_2d(series))
        out, means = np.empty(rows.shape) if out is None else out, np.zeros((len(rows), 2))
        _scaled_innovations(self.table, self.law, self.gains, scale, rows, means, out)
        return out.reshape(series.shape)
