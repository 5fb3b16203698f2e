"""The spectrum that is left in a series after its Kalman filter, and the filter that flattens it.

Two states cannot describe the lines of a pulsator, or how steeply the power of a spotted star
ends. But their innovations span little range and know about gaps, so a Fourier transform can.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from misspec.arrays import Floats, Ints
from misspec.periods.transits.tuning import DIP_BUDGET
from misspec.runtime.kernels import kernel

# Room, as a share of the slots and at most, for a line to drift from its last phase to its first.
_PADDING, _MOST_PADDING = 0.8, 3000
_FILLED = 5e-4  # A step that gains less chi-square a point ends the filling of gaps.
_MOST_ROUNDS, _WORTH_A_ROUND = 5, 0.06  # The gain is in the mean log of the power.
_LEAST_POWER = 1e-9  # Of the mean.
_NEIGHBOURS, _DEEPEST_HOLE = 4, 0.1
_TOGETHER = 4  # SciPy transforms so many rows in little more than the time of one.
_INHERITED = 3
_CONTINUUM_CELLS = 64
_LINE, _CLIPPED_LINE = 4.0, 15.0  # Powers over the continuum.


@dataclass(frozen=True)
class Colour:
    """`power` at each frequency of an even grid. Single precision halves the transforms' cost."""

    slot: Ints
    power: Floats
    fill: Floats  # What the gaps most likely held; 0 elsewhere.

    def whiten(self, rows: Floats) -> Floats:
        """Rows whose plain products are the products through the inverse covariance."""
        spare = -len(rows) % _TOGETHER if len(rows) % _TOGETHER > 1 else 0
        grid = np.zeros((len(rows) + spare, len(self.fill)), np.float32)
        for row, values in zip(grid, rows, strict=False):
            row[self.slot] = values
        spectra = fft.rfft(grid)[: len(rows)]
        spectra *= self._root
        return spectra.view(np.float32)

    def solve(self, series: Floats, keep_lines: bool = False) -> Floats:
        """The inverse covariance times the series, which all but removes lines unless kept."""
        gain = self._clipping if keep_lines else self._gain
        return _filter(_filled(self.fill, self.slot, series), gain)[self.slot]

    def refilled(self, series: Floats, observed: Floats) -> "Colour":
        """With the fill that makes the series likeliest, by conjugate gradients."""
        missing = np.ones_like(self.fill)
        missing[self.slot] = observed == 0
        fill = self.fill * missing
        slope = -missing * _filter(_filled(fill, self.slot, series), self._gain)
        direction, size = slope, slope @ slope
        for _ in range(DIP_BUDGET.fill_steps if size else 0):
            curved = missing * _filter(direction, self._gain)
            length = size / (direction @ curved)
            fill += length * direction
            if length * size < _FILLED * len(series):
                break
            slope = slope - length * curved
            size, previous = slope @ slope, size
            direction = slope + size / previous * direction
        return Colour(self.slot, self.power, fill)

    @cached_property
    def _gain(self) -> Floats:
        return (1 / self.power).astype(np.float32)

    @cached_property
    def lines(self) -> int:
        is_line = self.power > _LINE * self._continuum
        return int(np.count_nonzero(is_line[1:] > is_line[:-1]))

    @cached_property
    def _root(self) -> Floats:
        copies = np.full(len(self.power), 2.0)
        copies[0] = copies[-1] = 1.0
        return np.sqrt(copies / (len(self.fill) * self.power)).astype(np.float32)

    @cached_property
    def _continuum(self) -> Floats:
        cells = min(_CONTINUUM_CELLS, len(self.power))
        blocks = self.power[: len(self.power) // cells * cells].reshape(-1, cells)
        middles = (np.arange(len(blocks)) + 0.5) * cells
        return np.interp(np.arange(len(self.power)), middles, np.median(blocks, axis=1))

    @property
    def _clipping(self) -> Floats:
        """Leaves each line its phase and a modest height, so that only a comb stands out."""
        excess = self.power / self._continuum
        clipped = np.sqrt(np.minimum(_CLIPPED_LINE / excess, 1)) / self._continuum
        return np.where(excess > _LINE, clipped, 1 / self.power)


def fit_colour(slot: Ints, series: Floats, observed: Floats) -> Colour | None:
    """None for white noise. Gaps smear lines, so the spectrum and the fill are found in turns."""
    padded = int(slot[-1] + min(_PADDING * slot[-1], _MOST_PADDING))
    size = 2 * fft.next_fast_len(padded // 2 + 1, real=True)
    fill: Floats = np.zeros(size, np.float32)
    colour, level = None, 0.0
    for _ in range(_MOST_ROUNDS):
        amplitude = abs(fft.rfft(_filled(fill, slot, series))).astype(np.float64)
        periodogram = amplitude**2 / np.count_nonzero(observed)
        periodogram += _LEAST_POWER * (periodogram.mean() or 1.0)
        power = step_spectrum(_without_holes(periodogram), DIP_BUDGET.step_penalty)
        # The points that were set aside will come back, with the noise that the fill leaves out.
        power = np.maximum(power, np.mean(observed == 0) * np.median(power))
        if not np.ptp(power):
            break
        colour = Colour(slot, power, fill).refilled(series, observed)
        fill, level, previous = colour.fill, np.log(power).mean(), level
        if previous - level < _WORTH_A_ROUND:
            break
    return colour


def _filled(fill: Floats, slot: Ints, series: Floats) -> Floats:
    grid = np.zeros_like(fill)
    grid[slot] = series
    grid += fill
    return grid


def _filter(grid: Floats, gain: Floats) -> Floats:
    spectrum = fft.rfft(grid)
    spectrum *= gain
    return fft.irfft(spectrum, len(grid))


@kernel
def _without_holes(periodogram: Floats) -> Floats:
    """The fill can cancel a lone frequency, which would then seem free of noise."""
    raised, last = periodogram.copy(), len(periodogram) - 1
    for k in range(last + 1):
        below = above = 0.0
        for apart in range(1, _NEIGHBOURS + 1):
            below += periodogram[abs(k - apart)]
            above += periodogram[last - abs(last - k - apart)]
        raised[k] = max(raised[k], _DEEPEST_HOLE * min(below, above) / _NEIGHBOURS)
    return raised


@kernel
def step_spectrum(periodogram: Floats, penalty: float) -> Floats:
    """The likeliest spectrum of level stretches, each of which costs `penalty`.

    It is as sharp as a line where the data demand that, and flat for white noise. To keep the cost
    linear, a stretch is tried only at a few lengths that double, or as the continuation of one
    that was best a cell before.
    """
    count = len(periodogram)
    total, cost = np.zeros(count + 1), np.zeros(count + 1)
    start = np.zeros(count + 1, np.int64)
    for end in range(1, count + 1):
        total[end] = total[end - 1] + periodogram[end - 1]
        cost[end], first, length, inherited = np.inf, end - 1, 1, 0
        while True:
            if inherited < _INHERITED and first:
                first, inherited = start[first], inherited + 1
            elif length <= end and (2 * end) % length == 0:
                first, length, inherited = end - length, 2 * length, _INHERITED
            else:
                break
            cells = end - first
            trial = cost[first] + penalty + cells * np.log((total[end] - total[first]) / cells)
            if trial < cost[end]:
                cost[end], start[end] = trial, first
    power, end = np.empty(count), count
    while end:
        first = start[end]
        level = (total[end] - total[first]) / (end - first)
        for cell in range(first, end):
            power[cell] = level
        end = first
    return power
