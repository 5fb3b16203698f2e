"""Values for a parameter that sets the pace of a wave, from a periodogram of the residuals."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.solve.neighbourhood import rows_by_share
from misspec.solve.problems import Problems, blocks
from misspec.solve.roles import ParameterRoles

# Rows are moved to the nearest of this many cells a row, so that an FFT serves uneven inputs too.
_CELLS_A_ROW, _MOST_CELLS = 8, 1 << 18
_OVERSAMPLING = 4


@dataclass(frozen=True)
class Pace:
    """A wave's angle is `parameter ** power` times `clock` (m or 1, n), times one of `factors`."""

    parameter: int
    power: float
    clock: Floats
    factors: tuple[float, ...] = (1.0, 1.0, 1.0, 2.0)  # A squared wave is twice as fast.


def find_paces(problems: Problems, roles: ParameterRoles, chosen: list[int]) -> list[Pace]:
    """A formula shows its angles. In a black box, any rate or time may be in one."""
    model, inputs, paces = problems.model, problems.inputs, []
    if model.pointwise and not model.oscillates:
        return []
    ones = np.ones((inputs.columns.shape[1], len(model.names)))
    for j in chosen:
        slopes = model.angles(ones, inputs, j)
        if slopes is None and abs(roles.power[j]) == 1 and not roles.is_place[j]:
            clock = inputs.columns[roles.input[j]]
            paces.append(Pace(j, -roles.power[j], clock, (1.0, 2 * np.pi)))
        elif slopes is not None and len(slopes):
            doubled = model.angles(ones + np.eye(len(model.names))[j], inputs, j)
            assert doubled is not None
            slowest = _span(slopes).sum((1, 2)).argmin()  # Of several harmonics.
            growth = _span(doubled[slowest]).sum() / _span(slopes[slowest]).sum()
            power = np.round(1 + np.log2(growth), 1)
            if np.isfinite(power) and power != 0:
                paces.append(Pace(j, power, slopes[slowest] / power))
    return paces


def draw_pace(pace: Pace, residuals: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Values (m, count) at the peaks of the periodogram of the residuals (m, n)."""
    quantiles, jitter = rng.uniform(size=count), rng.uniform(-0.5, 0.5, count)
    clock = np.broadcast_to(pace.clock, residuals.shape)
    cells = min(_CELLS_A_ROW * residuals.shape[1], _MOST_CELLS)
    cycles = np.empty((len(residuals), count))
    for part in blocks(len(residuals), cells):
        # The square favours the highest peaks, and still lets others be tried.
        peaks = rows_by_share(_periodogram(clock[part], residuals[part], cells) ** 2, quantiles)
        cycles[part] = np.abs(peaks + jitter) / _OVERSAMPLING
    rates = 2 * np.pi * cycles / _span(clock) / rng.choice(pace.factors, count)
    return rates ** (1 / pace.power)


def _periodogram(clock: Floats, residuals: Floats, cells: int) -> Floats:
    """Power by cycles over the whole span, up to two rows a cycle: beyond that lie aliases."""
    place = (clock - np.fmin.reduce(clock, -1, keepdims=True)) / _span(clock)
    gaps = np.diff(np.sort(place), axis=-1)
    gaps = np.sort(np.where(gaps > 0, gaps, np.inf))
    usual = np.take_along_axis(gaps, np.isfinite(gaps).sum(-1, keepdims=True) // 4, -1)
    length, size = cells * _OVERSAMPLING, len(residuals)
    nearest = np.rint(np.nan_to_num(place) * cells).astype(np.int64)
    nearest += length * np.arange(size)[:, None]
    scaled = np.nan_to_num(residuals / np.abs(residuals).max(-1, keepdims=True))
    grid = np.bincount(nearest.ravel(), scaled.ravel(), size * length).reshape(size, length)
    power = np.abs(np.fft.rfft(grid)[:, : length // 4]) ** 2
    return np.where(np.arange(power.shape[1]) <= _OVERSAMPLING / (2 * usual), power, 0.0)


def _span(values: Floats) -> Floats:
    return np.fmax.reduce(values, -1, keepdims=True) - np.fmin.reduce(values, -1, keepdims=True)
