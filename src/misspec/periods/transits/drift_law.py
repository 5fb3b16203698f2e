"""The process that best describes how a star drifts, from a bank that is filtered at once."""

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
from misspec.noise.processes import Process, matern32, ornstein_uhlenbeck, transitions
from misspec.periods.transits.tuning import DIP_BUDGET
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import log
from misspec.runtime.lanes import LANES, load, repeat, store

_PROCESSES = (matern32, ornstein_uhlenbeck)
_SCALES = 32  # For each process: whole vectors on any machine.
_GAPS_AN_E_FOLD = 32  # Gaps this alike share a transition.
_STRETCHES = 6
_LEAST_LASTING = 0.02  # Of the white variance.
_VARIANCE_RUN = 8  # Logarithms are slow, so variances are multiplied in runs that cannot overflow.


class DriftLaw(NamedTuple):
    process: Process
    time_scale: float
    lasting: float
    white_scale: float  # The factor that the white variances lacked.


def choose_law(time: Floats, value: Floats, white: Floats, step: float, span: float) -> DriftLaw:
    """The process holds whatever variance is not white, so only its time scale is searched."""
    usual = float(np.median(white))
    lasting = max(float(np.average(value**2, weights=1 / white)) - usual, _LEAST_LASTING * usual)
    if len(time) > DIP_BUDGET.law_points:
        length = DIP_BUDGET.law_points // _STRETCHES
        firsts = np.linspace(0, len(time) - length, _STRETCHES).astype(np.int64)
        rows = (firsts[:, None] + np.arange(length)).ravel()
        time, value, white = time[rows], value[rows], white[rows]
    rounded = np.rint(_GAPS_AN_E_FOLD * np.log(np.maximum(np.diff(time) / step, 1e-6)))
    kinds, kind = np.unique(rounded, return_inverse=True)
    ladder = np.concatenate([[0.0], step * np.exp(kinds / _GAPS_AN_E_FOLD).cumsum()])
    scales = np.geomspace(step, 10 * span, _SCALES)
    table = np.concatenate([transitions(each, ladder, scales) for each in _PROCESSES], axis=2)
    squares, log_det = np.empty((2, table.shape[2]))
    _filter_bank(table, np.concatenate([[0], kind + 1]), value, white, lasting, squares, log_det)
    scale = np.maximum(squares / len(time), 1e-6)
    best = int(np.argmin(len(time) * np.log(scale) + log_det))
    process, time_scale = _PROCESSES[best // _SCALES], scales[best % _SCALES]
    return DriftLaw(process, time_scale, lasting * scale[best], scale[best])


@routine
def _filter_bank(
    table: Floats,
    gap: Ints,
    value: Floats,
    white: Floats,
    lasting: float,
    squares: Floats,
    log_det: Floats,
) -> None:
    for law in range(0, table.shape[2], LANES):
        zero = repeat(0.0)
        mean, cov = StateVector(zero, zero), StateCovariance(zero, zero, zero)
        square, logs, product = zero, zero, repeat(1.0)
        for i in range(len(value)):
            step = Transition(
                StateVector(load(table, (gap[i], 0, law)), load(table, (gap[i], 1, law))),
                StateVector(load(table, (gap[i], 2, law)), load(table, (gap[i], 3, law))),
            )
            mean, cov = predict_mean(step, mean), predict_covariance(step, cov, lasting)
            total, innovation = cov.level + white[i], value[i] - mean.level
            precision = 1.0 / total
            gain = kalman_gain(cov, precision)
            mean, cov = update_mean(mean, gain, innovation), update_covariance(cov, gain, cov)
            square += innovation * innovation * precision
            product *= total
            if (i + 1) % _VARIANCE_RUN == 0:
                logs += log(product)
                product = repeat(1.0)
        store(squares, (law,), square)
        store(log_det, (law,), logs + log(product))
