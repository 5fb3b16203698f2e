"""Reading a standard curve backwards: the input at which a new response was observed.

The interval holds the inputs whose band for a new observation contains the reading (Fieller 1954).
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Objects
from misspec.errors import InputError
from misspec.fitting.block import Block
from misspec.fitting.intervals.bands import curve_band, new_noise
from misspec.fitting.intervals.estimates import Estimate
from misspec.models.inputs import Inputs

_STEPS = 48  # Across the standards: evenly, and again by their quantiles for log-spaced ones.
_BEYOND = np.geomspace(1e-2, 1e4, 19)  # In ranges of the standards.
_TOWARDS_ZERO = np.append(np.geomspace(0.5, 1e-6, 10), 0.0)
_HALVINGS = 12  # Of a step of the grid, before a last secant.
_ROUNDING = 1e-9
_SAME_CURVE = 1e-3  # Of its range, which allows for the tolerance of an ODE solver.
_SLOPE_STEP = 1e-3  # Of a step of the grid.


class Reach(IntEnum):
    OK = 0
    BELOW_RANGE = 1
    ABOVE_RANGE = 2
    AMBIGUOUS = 3
    MISSING = 4


REACH_LABELS = np.array([reach.name.lower().replace("_", "-") for reach in Reach], object)


@dataclass(frozen=True)
class Reading(Estimate):
    """Inputs read from a curve.

    `status` is "ok"; "below-range" or "above-range" of the standards' inputs, where `value` is
    extrapolated, or NaN if the curve never gets there; "ambiguous" where the curve has that
    response more than once, and the interval spans them all; or "missing".
    """

    status: Objects

    @property
    def in_range(self) -> Bools:
        return np.array(self.status, object) == "ok"

    def caution(self) -> str:
        """A sentence on the readings that the standards do not settle; empty if there are none."""
        counts = Counter(np.ravel(np.array(self.status, object)))
        named = [f"{n:,} {name}" for name, n in counts.items() if name not in ("ok", "missing")]
        return f"Not within the standard curve: {', '.join(named)}." if named else ""


class StandardCurve:
    """A block's curves along one input, with the others held at `others` (inputs,)."""

    def __init__(self, block: Block, along: int, others: Floats, level: float) -> None:
        self._block, self._along, self._others, self._level = block, along, others, level
        x = np.sort(np.where(block.sample.problems.present, block.columns[along], np.nan))
        last = np.maximum(block.sample.problems.count[:, None] - 1, 0)
        low, high = x[:, :1], np.take_along_axis(x, last, -1)
        shares = np.linspace(0, 1, _STEPS)
        quantiles = np.take_along_axis(x, np.rint(last * shares).astype(np.int64), -1)
        inside = np.sort(np.hstack([quantiles, np.minimum(low + (high - low) * shares, high)]))
        below = np.hstack([low - (high - low) * _BEYOND, low - np.abs(low) * (1 - _TOWARDS_ZERO)])
        self._grid = np.hstack([np.sort(below), inside, high + (high - low) * _BEYOND])
        self._first, self._last = below.shape[1], below.shape[1] + inside.shape[1] - 1
        self._band = self._band_at(self._grid)
        self._usable = self._continuation(self._band[0])
        if not block.sample.problems.model.pointwise:
            self._check_rows_stand_alone(inside[:, :: _STEPS // 2])

    def read(self, y: Floats, sigma: Floats | None, replicates: int) -> Floats:
        """The value, error, lower end, upper end and `Reach` (5, m, k) of readings (m, k)."""
        gaps = np.where(self._usable[:, None], self._band[0][:, None] - y[..., None], np.nan)
        above = gaps > 0
        crossed = (above[..., 1:] != above[..., :-1]) & np.isfinite(np.diff(gaps))
        within = crossed[..., self._first : self._last].sum(-1)
        crossed[..., : self._first] &= (within == 0)[..., None]
        crossed[..., self._last :] &= (within == 0)[..., None]
        found, cells = crossed.any(-1), (crossed.argmax(-1), _last_true(crossed))
        roots = [np.where(found, self._root(y, cell), np.nan) for cell in cells]

        nearest = np.nan_to_num(np.abs(gaps), nan=np.inf).argmin(-1)
        place = np.where(found, roots[0], self._places(nearest))
        place = np.clip(place, self._grid[:, self._first, None], self._grid[:, self._last, None])
        noise = new_noise(self._block, y, self._inputs(place), sigma)
        margin = noise.margin(self._level) / np.sqrt(replicates)
        higher = np.where(found, cells[0], nearest - 1) >= self._first
        held = self._holding(y, margin, found, higher)
        ends = self._end(y, margin, held, roots[0], -1), self._end(y, margin, held, roots[1], 1)

        value = np.where(crossed.sum(-1) == 1, roots[0], np.nan)
        step = _SLOPE_STEP * (self._places(cells[0] + 1) - self._places(cells[0]))
        slope = (self._curve(value + step) - self._curve(value - step)) / (2 * step)
        spread = np.sqrt(self._band_at(value)[1] ** 2 + noise.variance / replicates)
        low, high = (self._grid[:, edge, None] for edge in (self._first, self._last))
        on_an_end = np.minimum(np.abs(value - low), np.abs(value - high)) <= _ROUNDING * (
            high - low
        )
        reach = np.select(
            [~np.isfinite(gaps).any(-1), crossed.sum(-1) > 1, (within == 1) | on_an_end],
            [Reach.MISSING, Reach.AMBIGUOUS, Reach.OK],
            np.where(higher, Reach.ABOVE_RANGE, Reach.BELOW_RANGE),
        )
        return np.array([value, spread / np.abs(slope), *ends, reach])

    def _check_rows_stand_alone(self, x: Floats) -> None:
        among_others = self._band[0][:, self._first : self._last + 1 : _STEPS // 2]
        spread = np.ptp(among_others, axis=-1, keepdims=True)
        if (np.abs(self._curve(x) - among_others) > _SAME_CURVE * spread).any():
            raise InputError(
                "this model's value at one input depends on the others: it has no inverse"
            )

    def _continuation(self, values: Floats) -> Bools:
        """The grid as far out as the curve keeps the direction that it has at either end."""
        usable = np.isfinite(values)
        for edge, outward in ((self._first, -1), (self._last, 1)):
            steps = np.diff(values[:, edge::outward])
            leading = np.take_along_axis(steps, (steps != 0).argmax(-1)[:, None], -1)
            onward = np.logical_and.accumulate(
                steps * np.sign(np.nan_to_num(leading)) >= 0, axis=-1
            )
            usable[:, edge + outward :: outward] &= onward
        return usable

    def _root(self, y: Floats, cell: Ints) -> Floats:
        start, stop = self._places(cell), self._places(cell + 1)
        sign = np.where(self._curve(start) > y, -1, 1)
        return _crossing(lambda x: sign * (self._curve(x) - y), start, stop)

    def _holding(self, y: Floats, margin: Floats, found: Bools, higher: Bools) -> Bools:
        """The places (m, k, grid) whose band holds each reading."""
        excess = _excess(self._band[:, :, None], y[..., None], margin[..., None])
        held = ~(excess > 0) & self._usable[:, None] & np.isfinite(y)[..., None]
        # A reading that nothing near the standards explains lies to the side that comes closest.
        lost = ~found & ~held[..., self._first : self._last + 1].any(-1)
        held[lost & higher, : self._first] = held[lost & ~higher, self._last :] = False
        return held

    def _end(self, y: Floats, margin: Floats, held: Bools, root: Floats, side: int) -> Floats:
        """The farthest input to one side whose band holds the reading."""
        order = slice(None, None, side)
        grid, held = self._grid[:, None, order], held[..., order]
        # Far beyond the standards a band widens to hold anything, so only unbroken runs count.
        edge = self._last if side > 0 else grid.shape[-1] - 1 - self._first
        passed = side * grid <= side * root[..., None]
        start = np.maximum(_last_true(passed), _last_true(held[..., : edge + 1]))
        start = np.where(start < 0, np.where(held.any(-1), held.argmax(-1), -1), start)
        refused = ~held & (np.arange(grid.shape[-1]) > start[..., None])
        stop = refused.argmax(-1)
        outer, inner = (np.take_along_axis(grid[:, 0], k, -1) for k in (stop, stop - 1))
        inner = side * np.fmax(side * inner, side * root)
        end = _crossing(lambda x: _excess(self._band_at(x), y, margin), inner, outer)
        # Past a turn or a pole the curve says nothing, whereas its domain's edge is a limit.
        turned = (~self._usable & ~np.isnan(self._band[0]))[:, order]
        unlimited = ~refused.any(-1) | np.take_along_axis(turned, stop, -1)
        return np.where(start < 0, np.nan, np.where(unlimited, side * np.inf, end))

    def _places(self, steps: Ints) -> Floats:
        return np.take_along_axis(self._grid, np.clip(steps, 0, self._grid.shape[1] - 1), -1)

    def _inputs(self, x: Floats) -> Inputs:
        columns = np.multiply.outer(self._others, np.ones(x.shape))
        columns[self._along] = x
        return replace(self._block.sample.problems.inputs, columns=columns)

    def _curve(self, x: Floats) -> Floats:
        return self._block.curve(self._inputs(x))

    def _band_at(self, x: Floats) -> Floats:
        return curve_band(self._block, self._inputs(x), self._level)


def _excess(band: Floats, y: Floats, margin: Floats) -> Floats:
    """How far the readings lie outside the band, once it is widened by their own margin."""
    value, _, lower, upper = band
    return np.abs(y - value) - np.hypot(np.where(y > value, upper - value, value - lower), margin)


def _last_true(flags: Bools) -> Ints:
    """Along the last axis; -1 where there is none."""
    return np.where(flags.any(-1), flags.shape[-1] - 1 - flags[..., ::-1].argmax(-1), -1)


def _crossing(function: Callable[[Floats], Floats], inner: Floats, outer: Floats) -> Floats:
    """Where a function that is at most 0 at `inner` turns positive or NaN, towards `outer`."""
    for _ in range(_HALVINGS):
        middle = (inner + outer) / 2
        below = function(middle) <= 0
        inner, outer = np.where(below, middle, inner), np.where(below, outer, middle)
    low, high = function(inner), function(outer)
    return inner + (outer - inner) * np.clip(np.nan_to_num(low / (low - high)), 0, 1)
