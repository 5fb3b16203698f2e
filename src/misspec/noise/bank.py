"""Many Kalman filters on one series, side by side in vector lanes."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.kalman import (
    StateCovariance,
    StateVector,
    Transition,
    kalman_gain,
    predict_covariance,
    predict_mean,
    update_covariance,
    update_mean,
)
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import log
from misspec.runtime.lanes import LANES, Lanes, load, repeat, store, sum_lanes

_RUN = 16  # Logarithms are slow, so variances are multiplied in runs that cannot overflow.


class BankSeries(NamedTuple):
    """A point's white variance is (`scale` times its `variance`, plus the law's) over `kept`."""

    value: Floats
    variance: Floats
    scale: float
    kept: Floats
    row: Ints  # Of the table of transitions, for each point.


def side_by_side(tables: list[Floats]) -> Floats:
    """Tables of transitions joined along their laws, with room at the end to read whole vectors."""
    rows, laws = len(tables[0]), sum(table.shape[2] for table in tables)
    joined = np.zeros((rows + LANES, 4, laws))
    np.concatenate(tables, axis=2, out=joined[:rows])
    return joined


@helper
def run_bank(
    table: Floats,
    first: int,
    lasting: Lanes,
    white: Lanes,
    typical: float,
    series: BankSeries,
    has_slope: bool,
) -> tuple[Lanes, Lanes]:
    """The sum of squared standardised innovations, and the log determinant, from law `first` on.

    The determinant is relative to that of white noise with `typical` in place of the law's own.
    Processes without a slope take a third of the time, if that is known of all in the lanes.
    """
    zero = repeat(0.0)
    mean, cov = StateVector(zero, zero), StateCovariance(zero, zero, zero)
    squares, log_det, product = zero, zero, repeat(1.0)
    for i in range(len(series.value)):
        row, own, kept = series.row[i], series.scale * series.variance[i], series.kept[i]
        step = Transition(
            StateVector(load(table, (row, 0, first)), load(table, (row, 1, first))),
            StateVector(load(table, (row, 2, first)), load(table, (row, 3, first))),
        )
        noise = (own + white) * (1 / kept)
        if has_slope:
            mean, cov = predict_mean(step, mean), predict_covariance(step, cov, lasting)
            total, innovation = noise + cov.level, series.value[i] - mean.level
            precision = 1.0 / total
            gain = kalman_gain(cov, precision)
            mean, cov = update_mean(mean, gain, innovation), update_covariance(cov, gain, cov)
        else:
            decay = step.to_level.level
            level = lasting + decay * decay * (cov.level - lasting)
            total, innovation = noise + level, series.value[i] - decay * mean.level
            precision = 1.0 / total
            mean = StateVector(series.value[i] - noise * innovation * precision, zero)
            cov = StateCovariance(level * noise * precision, zero, zero)
        squares += innovation * innovation * precision
        product *= total * (kept / (own + typical))
        if (i + 1) % _RUN == 0 or i + 1 == len(series.value):
            log_det += log(product)
            product = repeat(1.0)
    return squares, log_det


@routine
def run_laws(
    table: Floats, lasting: Floats, series: BankSeries, squares: Floats, log_det: Floats
) -> None:
    """`run_bank` for every law, with no white noise of its own. The arrays hold whole vectors."""
    for first in range(0, table.shape[2], LANES):
        # Any row will do, since no gap is so long that its transition underflows.
        to_level, to_slope = load(table, (0, 1, first)), load(table, (0, 3, first))
        has_slope = sum_lanes(to_level * to_level + to_slope * to_slope) > 0
        sums = run_bank(table, first, load(lasting, (first,)), repeat(0.0), 0.0, series, has_slope)
        store(squares, (first,), sums[0])
        store(log_det, (first,), sums[1])
