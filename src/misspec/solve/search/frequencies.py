"""Values for a parameter that sets the pace of a wave, from a periodogram of the residuals."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from misspec.arrays import Floats
from misspec.solve.neighbourhood import rows_by_share
from misspec.solve.problems import Problems, blocks
from misspec.solve.roles import ParameterRoles

# Rows are moved to the nearest of this many cells a cycle, so that an FFT serves uneven inputs too.
_CELLS_A_CYCLE, _MOST_CYCLES = 4, 1 << 16
# Even rows show a wave only up to two rows a cycle. They are even if the lower quartile of their
# gaps is above this share of the mean. Others can show as many cycles as their number squared,
# up to a limit: ten years of a half-day orbit.
_EVEN, _FARTHEST = 0.8, 1 << 13
_IN_PHASE = 0.7  # Of full power. Moving rows to their cells alone can leave as little as 0.8.
_OVERSAMPLING = 4
_SAME_ROW = 1e-9  # A gap, relative to the span, that is only rounding.
# The shares of draws in which two peaks are two waves, a product of two (either way round), and a
# carrier with its sideband.
_WAYS_OF_MIXING = (0.3, 0.25, 0.25, 0.1, 0.1)


@dataclass(frozen=True)
class Pace:
    """A wave's angle is `parameter ** power` times `clock` (m or 1, n), times one of `factors`."""

    parameter: int
    power: float
    clock: Floats
    factors: tuple[float, ...] = (1.0, 1.0, 1.0, 2.0)  # A squared wave is twice as fast.

    def cycles(self, values: Floats) -> Floats:
        """Over the span of the clock, for these values (m, k) of the parameter."""
        return np.abs(values) ** self.power * _span(self.clock) / (2 * np.pi)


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


def slowest_aliases(paces: list[Pace], params: Floats) -> Floats:
    """The fits (m, p) with each wave as slow as it could be, if its rows were on a lattice."""
    params = params.copy()
    for pace in (pace for pace in paces if abs(pace.power) == 1):
        gaps, span = np.diff(np.sort(pace.clock)), _span(pace.clock)
        turn = 2 * np.pi / np.where(gaps > _SAME_ROW * span, gaps, np.inf).min(-1, initial=np.inf)
        own = params[:, pace.parameter]
        turns = np.rint(own**pace.power / turn)
        own[:] = np.where(np.abs(turns) > 0, (own**pace.power - turn * turns) ** pace.power, own)
    return params


def draw_paces(
    paces: list[Pace],
    roles: ParameterRoles,
    residuals: Floats,
    count: int,
    rng: np.random.Generator,
) -> list[Floats]:
    """Values (m, count) of each that put waves at the peaks of the residuals' periodogram."""
    cycles = {pace.parameter: _peaks(pace, residuals, count, rng) for pace in paces}
    for shape in [term.shape for term in roles.summands] or [tuple(roles.nonlinear)]:
        # Waves in one term may be multiplied, and then show at their sum and their difference.
        for first, second in pairwise(j for j in cycles if j in shape):
            one, other = cycles[first], cycles[second]
            middle, gap = (one + other) / 2, np.abs(one - other)
            ways = [(one, other), (middle, gap / 2), (gap / 2, middle), (one, gap), (gap, other)]
            way = rng.choice(len(ways), count, p=_WAYS_OF_MIXING)
            cycles[first], cycles[second] = np.choose(way, np.array(ways))
    return [
        (2 * np.pi * cycles[pace.parameter] / _span(pace.clock) / rng.choice(pace.factors, count))
        ** (1 / pace.power)
        for pace in paces
    ]


def _peaks(pace: Pace, residuals: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Numbers of cycles (m, count) over the span of the pace's clock."""
    quantiles, jitter = rng.uniform(size=count), rng.uniform(-0.5, 0.5, count)
    (size, rows), clock = residuals.shape, pace.clock
    place = (clock - np.fmin.reduce(clock, -1, keepdims=True)) / _span(clock)
    gaps = np.diff(np.sort(place), axis=-1)
    gaps = np.sort(np.where(gaps > 0, gaps, np.inf))
    distinct = np.isfinite(gaps).sum(-1, keepdims=True)
    usual = np.take_along_axis(gaps, distinct // 4, -1)
    even = np.broadcast_to((usual * distinct > _EVEN)[:, 0], size)
    cycles = np.empty((size, count))
    for wide in np.unique(~even).tolist():
        reach = min(max(2 * rows, min(rows**2, _FARTHEST) * wide), _MOST_CYCLES)
        alike = np.flatnonzero(even != wide)
        for part in blocks(len(alike), _CELLS_A_CYCLE * reach):
            own = alike[part] if len(place) > 1 else slice(None)
            limit = _OVERSAMPLING / (2 * usual[own])
            if wide:
                limit = np.maximum(limit, _first_alias(place[own], reach) / 2)
            power = _periodogram(place[own], residuals[alike[part]], reach)
            power *= np.arange(power.shape[1]) <= limit
            peaks = rows_by_share(_favoured(power), quantiles)
            cycles[alike[part]] = np.abs(peaks + jitter) / _OVERSAMPLING
    return cycles


def _favoured(power: Floats) -> Floats:
    """Shares of the draws: half so that many peaks are tried, and half for the highest few.

    Those count every octave alike, so that the slowest of many near aliases is well among them.
    """
    many = (power / power.max(-1, keepdims=True)) ** 2
    few = (many**2) ** 2 / (np.arange(power.shape[1]) + _OVERSAMPLING)
    return many / many.sum(-1, keepdims=True) + few / few.sum(-1, keepdims=True)


def _first_alias(place: Floats, reach: int) -> Floats:
    """The first step (m, 1) of the periodogram at which the rows are all in phase again, if any."""
    window = _periodogram(place, np.isfinite(place) * 1.0, reach)
    high = window > _IN_PHASE * window[:, :1]
    high &= np.logical_or.accumulate(~high, -1)
    return np.where(high.any(-1), high.argmax(-1), np.inf)[:, None]


def _periodogram(place: Floats, values: Floats, reach: int) -> Floats:
    """Power in steps of 1/_OVERSAMPLING cycles over places from 0 to 1, up to `reach` cycles."""
    cells = 1 << (_CELLS_A_CYCLE * reach - 1).bit_length()
    length, size = cells * _OVERSAMPLING, len(values)
    nearest = np.rint(np.nan_to_num(place) * cells).astype(np.int64)
    nearest = nearest + length * np.arange(size)[:, None]
    scaled = np.nan_to_num(values / np.abs(values).max(-1, keepdims=True))
    grid = np.bincount(nearest.ravel(), scaled.ravel(), size * length).reshape(size, length)
    return np.abs(np.fft.rfft(grid)[:, : reach * _OVERSAMPLING]) ** 2


def _span(values: Floats) -> Floats:
    return np.fmax.reduce(values, -1, keepdims=True) - np.fmin.reduce(values, -1, keepdims=True)
