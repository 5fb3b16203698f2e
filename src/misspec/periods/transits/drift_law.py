"""The process that best describes how a star drifts, from a bank that is filtered at once."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.bank import BankSeries, run_laws, side_by_side
from misspec.noise.processes import Process, matern32, ornstein_uhlenbeck, transitions_over
from misspec.periods.transits.tuning import DIP_BUDGET

_PROCESSES = (matern32, ornstein_uhlenbeck)
_SCALES = 32  # For each process: whole vectors on any machine.
_GAPS_AN_E_FOLD = 32  # Gaps this alike share a transition.
_STRETCHES = 6
_LEAST_LASTING = 0.02  # Of the white variance.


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
    gaps = np.append(np.inf, step * np.exp(kinds / _GAPS_AN_E_FOLD))
    scales = np.geomspace(step, 10 * span, _SCALES)
    table = side_by_side([transitions_over(each, gaps, scales) for each in _PROCESSES])
    squares, log_det = np.empty((2, table.shape[2]))
    series = BankSeries(value, white, 1.0, np.ones(len(time)), np.append(0, kind + 1))
    run_laws(table, np.full(len(squares), lasting), series, squares, log_det)
    scale = np.maximum(squares / len(time), 1e-6)
    best = int(np.argmin(len(time) * np.log(scale) + log_det))
    process, time_scale = _PROCESSES[best // _SCALES], scales[best % _SCALES]
    return DriftLaw(process, time_scale, lasting * scale[best], scale[best])
