"""A callable that can only be called: its derivatives are finite differences."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints
from misspec.models.base import Function, Model, unbounded
from misspec.models.caller import Caller
from misspec.models.inputs import Inputs

_MOST_VALUES = 1 << 18  # Held at a time for second differences.
# The share of their variation by which a step should move the values: about the cube root of the
# rounding, which balances it against the error of a central difference.
_STEP_SHARE, _SINGLE_PRECISION_SHARE = 1e-5, 3e-3
_TOO_SHORT, _TOO_LONG = 1e-3, 30  # Multiples of that aim at which a step is tried again.
_STEP_TRIES = 5
# With more parameters than the first, the curvature is measured in full along only so many axes.
_MOST_FOR_EVERY_PAIR, _AXES = 20, 4
# Two steps for second differences, in standard errors, and how far their whitened results may part.
_SHORT_BEND, _SHORTER_BEND, _BENDS_AGREE = 0.01, 0.002, 0.02


class BlackBox(Model):
    precision = 1e-7
    pointwise = False

    def __init__(
        self, function: Function, names: tuple[str, ...], text: str, *, batched: bool = True
    ) -> None:
        self.names, self.text, self._caller = names, text, Caller(function, broadcasts=batched)
        self._lower, self._upper = unbounded(len(names))

    @property
    def mixed_up(self) -> bool:
        return self._caller.mixed_up

    @property
    def last_error(self) -> Exception | None:
        return self._caller.last_error

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        """Steps aim to move the values by a set share of their variation, in any units."""
        out[-1] = centre = self._caller(params[None], inputs)[0]
        if not by:
            return
        share = _SINGLE_PRECISION_SHARE if self._caller.single_precision else _STEP_SHARE
        top, bottom = np.fmax.reduce(centre, -1), np.fmin.reduce(centre, -1)
        target = share * np.maximum(top - bottom, 0.01 * np.abs(top))
        rows, chosen = np.arange(len(by)), np.array(by)
        steps = share * (np.abs(params) + (params == 0)).T[chosen]
        was_flat = np.zeros(steps.shape, bool)
        for attempt in range(_STEP_TRIES):
            slopes = self._differences(params, inputs, chosen, steps, centre)
            change = np.fmax.reduce(np.abs(slopes), -1) * steps
            too_long = change > target * _TOO_LONG
            if attempt:  # A step that changed nothing, and then far too much, has crossed a jump.
                slopes[was_flat & too_long] = 0.0
            out[rows] = slopes
            poor = ((change < target * _TOO_SHORT) | too_long) & (target > 0)
            if not poor.any():
                break
            was_flat |= change == 0
            scaled = steps * np.where(poor, np.clip(target / change, 1e-4, 1e3), 1.0)
            # No change at all: a parameter that is zero but for rounding has no useful size.
            least = np.where(change == 0, np.minimum(steps * 1e12, 1e-8), 0.0)
            least = np.maximum(least, 4 * np.spacing(np.abs(params.T[chosen])))
            again = poor.any(-1)
            rows, chosen, steps = rows[again], chosen[again], np.maximum(scaled, least)[again]
            was_flat = was_flat[again]

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        """Short steps serve where two lengths agree. At a kink, or with a solver's noise in the
        values, they do not, and what counts is the average bend over a standard error."""
        centre = self._caller(params[None], inputs)
        # In a nearly exact fit, a standard error is too short a step to see past rounding.
        rounding = np.spacing(np.fmax.reduce(np.abs(multipliers * centre[0]), -1))
        noise = np.maximum(noise, 1e5 * np.sqrt(rounding))
        count = len(self.names)

        def bends(errors: float, axes: Floats, rows: int) -> Floats:
            """The diagonal and the first `rows` of the curvature along these axes (m, p, p)."""
            first, second = _pairs(count, rows)
            length, sums = errors * noise[:, None], np.zeros(basis.shape)
            stride = max(_MOST_VALUES // multipliers.size, 1)
            for start in range(0, len(first), stride):
                j, k = first[start : start + stride], second[start : start + stride]
                steps = length * (axes[..., j] + axes[..., k]).transpose(2, 0, 1) / 2
                trials = params + np.concatenate([steps, -steps])
                trials[(trials < self._lower) | (trials > self._upper)] = np.nan
                ends = self._caller(trials, inputs)
                bend = np.where(multipliers, ends[: len(j)] + ends[len(j) :] - 2 * centre, 0)
                sums[:, j, k] = sums[:, k, j] = np.vecdot(bend, multipliers).T / length**2
            own = sums.diagonal(axis1=1, axis2=2)
            sums[:, first, second] = (
                2 * sums[:, first, second] - (own[:, first] + own[:, second]) / 2
            )
            sums[:, second, first] = sums[:, first, second]
            return sums

        def whole(errors: float) -> Floats:
            if count <= _MOST_FOR_EVERY_PAIR:
                return bends(errors, basis, count)
            # Every pair would take p^2 calls. Random axes find where the curvature is largest.
            turn = np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
            largest = turn @ np.nan_to_num(bends(errors, basis @ turn, _AXES))[..., :_AXES]
            turn = np.linalg.qr(largest, "complete")[0]
            return turn @ bends(errors, basis @ turn, _AXES) @ turn.mT

        rows = count if count <= _MOST_FOR_EVERY_PAIR else 0
        short = bends(_SHORT_BEND, basis, rows)
        gaps = np.abs(bends(_SHORTER_BEND, basis, rows) - short)
        smooth = (gaps < _BENDS_AGREE).all((1, 2), keepdims=True)
        short = whole(_SHORT_BEND) if not rows and smooth.any() else short
        return short if smooth.all() else np.where(smooth, short, np.nan_to_num(whole(1.0)))

    def holding(self, fixed: Mapping[str, float]) -> "BlackBox":
        whole, names = self._caller.function, self.names
        free = tuple(name for name in names if name not in fixed)

        def function(x: object, *values: float) -> ArrayLike:
            known = {**fixed, **dict(zip(free, values, strict=True))}
            return whole(x, *(known[name] for name in names))

        return BlackBox(function, free, self.text, batched=self._caller.broadcasts)

    def within(self, lower: Floats, upper: Floats) -> "BlackBox":
        caller = self._caller
        model = BlackBox(caller.function, self.names, self.text, batched=caller.broadcasts)
        model._lower, model._upper = lower, upper
        return model

    def unbatched(self) -> "BlackBox":
        model = self.within(self._lower, self._upper)
        model._caller.broadcasts = False
        return model

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        self._caller.confirm(params, inputs)

    def _differences(
        self, params: Floats, inputs: Inputs, chosen: Ints, steps: Floats, centre: Floats
    ) -> Floats:
        """Central differences (k, m, n) by the chosen parameters, with `steps` (k, m)."""
        shifts = steps[..., None] * (chosen[:, None, None] == np.arange(params.shape[1]))
        ahead, behind = (
            np.minimum(params + shifts, self._upper),
            np.maximum(params - shifts, self._lower),
        )
        ends = self._caller(np.concatenate([ahead, behind]), inputs)
        above, below = ends[: len(steps)], ends[len(steps) :]
        slopes = (above - below) / (ahead - behind).sum(-1, keepdims=True)
        if np.isfinite(slopes).all():
            return slopes
        # At the edge of the model's domain only one side exists.
        one_sided = np.where(np.isfinite(above), above - centre, centre - below) / steps[..., None]
        return np.where(np.isfinite(slopes), slopes, one_sided)


@cache
def _pairs(count: int, rows: int) -> tuple[Ints, Ints]:
    """The entries of an upper triangle that are on its diagonal or in its first rows."""
    first, second = np.triu_indices(count)
    chosen = (first < rows) | (first == second)
    return first[chosen], second[chosen]
