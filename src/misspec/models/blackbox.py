"""A callable that can only be called: its derivatives are finite differences."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.models.base import Model
from misspec.models.inputs import Inputs

# How a model says that a trial lies outside its domain: math.log(-1), an assert, a failed ODE.
_OUTSIDE = (ArithmeticError, AssertionError, RuntimeError, ValueError)
CALLING_HINT = (
    "The model is called as f(x, a, b, ...) with x an array: use np.exp and np.where rather than "
    "math.exp and if, or wrap it in np.vectorize."
)


class BlackBox(Model):
    precision = 1e-7
    pointwise = False

    def __init__(self, function: Callable[..., Any], names: tuple[str, ...], text: str) -> None:
        self.function, self.names, self.text = function, names, text
        self._broadcasts = True
        self._limits = np.array([[-np.inf], [np.inf]]).repeat(len(names), axis=1)
        # Steps aim to move the values by this share of their variation, in any units.
        self._change = 1e-5

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        out[-1] = self._values(params, inputs)
        for row, j in enumerate(by):
            out[row] = self._slope(params, inputs, j, out[-1])

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        """Short steps serve where two lengths agree. At a kink, or with a solver's noise in the
        values, they do not, and what counts is the average bend over a standard error."""
        centre, unit = self._values(params, inputs), np.eye(len(self.names))

        def bends(errors: float) -> Floats:
            length = errors * noise[:, None]

            def along(direction: Floats) -> Floats:
                step = length * (basis @ direction)
                second = self._inside(params + step, inputs) + self._inside(params - step, inputs)
                return np.where(multipliers != 0, (second - 2 * centre) * multipliers, 0).sum(-1)

            sums = np.empty(basis.shape)
            for j in self.every:
                sums[:, j, j] = along(unit[j])
                for k in range(j):
                    mixed = along(unit[j] + unit[k]) - sums[:, j, j] - sums[:, k, k]
                    sums[:, j, k] = sums[:, k, j] = mixed / 2
            return sums / length[..., None] ** 2

        short = bends(0.01)
        smooth = (np.abs(bends(0.002) - short) < 0.02).all((1, 2), keepdims=True)
        return short if smooth.all() else np.where(smooth, short, np.nan_to_num(bends(1.0)))

    def holding(self, fixed: Mapping[str, float]) -> "BlackBox":
        free = tuple(name for name in self.names if name not in fixed)

        def function(x: Any, *values: Any) -> Any:
            known = {**fixed, **dict(zip(free, values, strict=True))}
            return self.function(x, *(known[name] for name in self.names))

        return BlackBox(function, free, self.text)

    def within(self, lower: Floats, upper: Floats) -> "BlackBox":
        model = BlackBox(self.function, self.names, self.text)
        model._limits = np.array([lower, upper])
        return model

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        if not self._broadcasts or len(params) == 1:
            return
        together, apart = self._values(params, inputs), self._one_by_one(params, inputs)
        scale = np.abs(np.nan_to_num(apart)).max(-1, keepdims=True)
        if not np.isclose(together, apart, rtol=0, atol=1e-12 * scale, equal_nan=True).all():
            self._broadcasts, self.mixed_up = False, True

    def _slope(self, params: Floats, inputs: Inputs, j: int, centre: Floats) -> Floats:
        """The central difference by one parameter, at a step that suits it."""
        top, bottom = np.fmax.reduce(centre, -1), np.fmin.reduce(centre, -1)
        target = self._change * np.maximum(top - bottom, 0.01 * np.abs(top))
        step = self._change * np.where(params[:, j] != 0, np.abs(params[:, j]), 1.0)
        for _ in range(5):
            slope = self._difference(params, step, inputs, j, centre)
            change = np.fmax.reduce(np.abs(slope), -1) * step
            poor = (target > 0) & ((change < target * 1e-3) | (change > target * 30))
            if not poor.any():
                break
            scaled = step * np.where(poor, np.clip(target / change, 1e-4, 1e3), 1.0)
            # No change at all: a parameter that is zero but for rounding has no useful size.
            scaled = np.where(
                change == 0, np.maximum(scaled, np.minimum(step * 1e12, 1e-8)), scaled
            )
            step = np.maximum(scaled, 4 * np.spacing(np.abs(params[:, j])))
        return slope

    def _difference(
        self, params: Floats, step: Floats, inputs: Inputs, j: int, centre: Floats
    ) -> Floats:
        ahead, behind = params.copy(), params.copy()
        ahead[:, j] = np.minimum(params[:, j] + step, self._limits[1, j])
        behind[:, j] = np.maximum(params[:, j] - step, self._limits[0, j])
        above, below = self._values(ahead, inputs), self._values(behind, inputs)
        slope = (above - below) / (ahead - behind)[:, j, None]
        if np.isfinite(slope).all():
            return slope
        # At the edge of the model's domain only one side exists.
        one_sided = np.where(np.isfinite(above), above - centre, centre - below) / step[:, None]
        return np.where(np.isfinite(slope), slope, one_sided)

    def _inside(self, params: Floats, inputs: Inputs) -> Floats:
        """The values, and NaN beyond the bounds, where the callable is never asked."""
        allowed = np.clip(params, *self._limits)
        inside = (allowed == params).all(-1, keepdims=True)
        return np.where(inside, self._values(allowed, inputs), np.nan)

    def _values(self, params: Floats, inputs: Inputs) -> Floats:
        if self._broadcasts and len(params) > 1:
            columns = inputs.columns[:, 0] if inputs.shared else inputs.columns
            try:
                values = self.function(inputs.arranged(columns.copy()), *params.T.copy()[..., None])
                shape = (len(params), columns.shape[-1])
                self._broadcasts &= values.shape == shape and values.dtype == np.float64
            except Exception:  # Any failure here only shows that the callable takes no batch.
                self._broadcasts = False
            if self._broadcasts:
                values = np.array(values)
                # NaN may have spread from another problem, or from padding.
                if len(redo := np.flatnonzero(np.isnan(values.sum(-1)))):
                    values[redo] = self._one_by_one(params[redo], inputs.take(redo))
                return values
        return self._one_by_one(params, inputs)

    def _one_by_one(self, params: Floats, inputs: Inputs) -> Floats:
        values = np.full((len(params), inputs.columns.shape[-1]), np.nan)
        present = np.all(np.isfinite(inputs.columns), axis=0)
        for problem in np.flatnonzero(np.isfinite(params).all(-1)):
            own = 0 if inputs.shared else problem
            x = inputs.arranged(inputs.columns[:, own].compress(present[own], axis=-1))
            values[problem, present[own]] = self._call(x, params[problem], present[own].sum())
        return values

    def _call(self, x: Any, params: Floats, rows: int) -> Any:
        try:
            value = np.asarray(self.function(x, *params))
        except _OUTSIDE as error:
            self.last_error = error
            return np.nan
        except TypeError as error:
            error.add_note(CALLING_HINT)
            raise
        if value.size not in (1, rows) or value.dtype.kind not in "biuf":
            raise InputError(
                f"the model must return {rows} real values, one for each row, "
                f"but returned {value.dtype} of shape {value.shape}"
            )
        if value.dtype == np.float32:
            self._change = 3e-3
        return value.ravel()
