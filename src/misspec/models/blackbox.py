"""A callable that can only be called: its derivatives are finite differences."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints
from misspec.models.base import Model, no_bounds
from misspec.models.caller import Caller
from misspec.models.differences import TRIES, place_bends, place_slopes, take_bends, take_slopes
from misspec.models.inputs import Inputs
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.records import lazy

_MOST_VALUES = 1 << 18  # Held at a time for second differences.
# The share of their variation by which a step should move the values: about the cube root of the
# rounding, which balances it against the error of a central difference.
_STEP_SHARE, _SINGLE_PRECISION_SHARE = 1e-5, 3e-3
# With more parameters than the first, the curvature is measured in full along only so many axes.
_MOST_FOR_EVERY_PAIR, _AXES = 20, 4
# Two steps for second differences, in standard errors, and how far their whitened results may part.
_SHORT_BEND, _SHORTER_BEND, _BENDS_AGREE = 0.01, 0.002, 0.02


class BlackBox(Model):
    precision = 1e-7
    pointwise = False

    def __init__(self, caller: Caller, names: tuple[str, ...], text: str) -> None:
        self.names, self.text, self._caller = names, text, caller
        self._bounds = no_bounds(len(names))

    @lazy
    def _ends(self) -> Floats:
        return np.array(self._bounds, float)

    @property
    def mixed_up(self) -> bool:
        return self._caller.mixed_up

    @property
    def last_error(self) -> Exception | None:
        return self._caller.last_error

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        """Steps aim to move the values by a set share of their variation, in any units."""
        caller, params = self._caller, for_kernel(params)
        if not by:
            out[0] = caller(params[None], inputs)[0]
            return
        single = caller.single_precision
        share = _SINGLE_PRECISION_SHARE if single else _STEP_SHARE
        chosen, rows = np.array(by), np.arange(len(by))
        steps = np.zeros((params.shape[1], len(params), 2))
        for attempt in range(TRIES):
            trials = np.empty((2 * len(chosen) + 1, *params.shape))
            place_slopes(params, chosen, share, self._ends, steps, trials)
            values = caller(trials[:-1] if attempt else trials, inputs)
            if caller.single_precision != single:
                self.linearize(params, inputs, by, out)
                return
            if not attempt:
                out[-1] = values[-1]
            if not (again := take_slopes(values, trials, chosen, rows, share, steps, out)):
                break
            chosen, rows = chosen[:again], rows[:again]

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        """Short steps serve where two lengths agree. At a kink, or with a solver's noise in the
        values, they do not, and what counts is the average bend over a standard error."""
        centre, count = self._caller(params[None], inputs)[0], len(self.names)
        params, multipliers = for_kernel(params), for_kernel(multipliers)
        # In a nearly exact fit, a standard error is too short a step to see past rounding.
        rounding = np.spacing(np.fmax.reduce(np.abs(multipliers * centre), -1))
        noise = np.maximum(noise, 1e5 * np.sqrt(rounding))

        def bends(errors: tuple[float, ...], axes: Floats, rows: int) -> Floats:
            """For each step: the diagonal and the first `rows` along these axes (m, p, p)."""
            lengths, sums = np.multiply.outer(errors, noise), np.zeros((len(errors), *basis.shape))
            every, stride = _pairs(count, rows), max(_MOST_VALUES // multipliers.size, 1)
            for start in range(0, len(every), stride):
                pairs = every[start : start + stride]
                trials = np.empty((len(errors), len(pairs), 2, *params.shape))
                place_bends(params, for_kernel(axes), lengths, pairs, self._ends, trials)
                ends = self._caller(trials.reshape(-1, *params.shape), inputs)
                take_bends(
                    ends.reshape(*trials.shape[:-1], -1), centre, multipliers, lengths, pairs, sums
                )
            return sums

        def whole(errors: float) -> Floats:
            if count <= _MOST_FOR_EVERY_PAIR:
                return bends((errors,), basis, count)[0]
            # Every pair would take p^2 calls. Random axes find where the curvature is largest.
            turn = np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
            largest = turn @ np.nan_to_num(bends((errors,), basis @ turn, _AXES)[0])[..., :_AXES]
            turn = np.linalg.qr(largest, "complete")[0]
            return turn @ bends((errors,), basis @ turn, _AXES)[0] @ turn.mT

        rows = count if count <= _MOST_FOR_EVERY_PAIR else 0
        short, shorter = bends((_SHORT_BEND, _SHORTER_BEND), basis, rows)
        smooth = np.abs(shorter - short).max((1, 2), keepdims=True) < _BENDS_AGREE
        short = whole(_SHORT_BEND) if not rows and smooth.any() else short
        return short if smooth.all() else np.where(smooth, short, np.nan_to_num(whole(1.0)))

    def holding(self, fixed: Mapping[str, float]) -> "BlackBox":
        whole, names = self._caller.function, self.names
        free = tuple(name for name in names if name not in fixed)

        def function(x: object, *values: float) -> ArrayLike:
            known = {**fixed, **dict(zip(free, values, strict=True))}
            return whole(x, *(known[name] for name in names))

        return BlackBox(self._caller.fresh(function), free, self.text)

    def within(self, lower: Floats, upper: Floats) -> "BlackBox":
        model = BlackBox(self._caller.fresh(self._caller.function), self.names, self.text)
        model._bounds = lower, upper
        return model

    def unbatched(self) -> "BlackBox":
        model = self.within(*self._bounds)
        model._caller.broadcasts = False
        return model

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        if len(params) == 1 and self._caller.plain:
            if not math.isfinite(np.vdot(params, params)):
                return
            params = np.array([params[0], self._beside(params[0].tolist())])
        self._caller.confirm(params, inputs)

    def _beside(self, params: list[float]) -> list[float]:
        """A point within the bounds, with each parameter moved by a share of its own."""
        moved = []
        for j, (value, lower, upper) in enumerate(zip(params, *self._ends.tolist(), strict=True)):
            step = _STEP_SHARE * math.sqrt(j + 1) * (abs(value) or 1.0)
            moved.append(value + step if value + step <= upper else max(value - step, lower))
        return moved


@cache
def _pairs(count: int, rows: int) -> Ints:
    """The diagonal's entries (k, 2), and then those above it in the first rows."""
    above = [(j, k) for j in range(rows) for k in range(j + 1, count)]
    return np.array([(j, j) for j in range(count)] + above)
