"""A callable that can only be called: its derivatives are finite differences."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.models.base import Model
from misspec.models.inputs import Inputs

# Steps aim to move the values by this share of their variation, whatever a parameter's units.
_CHANGE = 1e-5
_SECOND_ORDER_STEP = 30.0
_ROUNDING = 1e-9  # The least change, relative to the values themselves, that can be measured.


class BlackBox(Model):
    precision = 1e-7
    pointwise = False

    def __init__(self, function: Callable[..., Any], names: tuple[str, ...], text: str) -> None:
        self.function, self.names, self.text = function, names, text
        self._broadcasts = True

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        out[-1] = self._values(params, inputs)
        for row, j in enumerate(by):
            out[row], _ = self._slope(params, inputs, j, out[-1])

    def curvature(self, params: Floats, inputs: Inputs, multipliers: Floats) -> Floats:
        centre = self._values(params, inputs)
        steps = np.stack([self._slope(params, inputs, j, centre)[1] for j in self.every], -1)
        steps *= _SECOND_ORDER_STEP

        def bend(direction: Floats) -> Floats:
            ahead, behind = (self._values(params + s * direction * steps, inputs) for s in (1, -1))
            return np.vecdot(np.nan_to_num(ahead + behind - 2 * centre), multipliers)

        unit = np.eye(len(self.names))
        bends = np.empty((*params.shape, len(unit)))
        for j in self.every:
            bends[:, j, j] = bend(unit[j])
            for k in range(j):
                mixed = bend(unit[j] + unit[k]) - bends[:, j, j] - bends[:, k, k]
                bends[:, j, k] = bends[:, k, j] = mixed / 2
        return bends / (steps[:, :, None] * steps[:, None, :])

    def holding(self, fixed: Mapping[str, float]) -> "BlackBox":
        free = tuple(name for name in self.names if name not in fixed)

        def function(x: Any, *values: Any) -> Any:
            known = {**fixed, **dict(zip(free, values, strict=True))}
            return self.function(x, *(known[name] for name in self.names))

        return BlackBox(function, free, self.text)

    def confirm(self, params: Floats, inputs: Inputs) -> bool:
        if not self._broadcasts or len(params) == 1:
            return True
        together, apart = self._values(params, inputs), self._one_by_one(params, inputs)
        scale = np.abs(np.nan_to_num(apart)).max(-1, keepdims=True)
        agrees = np.isclose(together, apart, rtol=0, atol=1e-12 * scale, equal_nan=True).all()
        self._broadcasts &= bool(agrees)
        return bool(agrees)

    def _slope(self, params: Floats, inputs: Inputs, j: int, centre: Floats) -> tuple[Floats, Any]:
        """The central difference by one parameter, and the step that suited it."""
        known = np.isfinite(centre)
        top, bottom = np.fmax.reduce(centre, -1), np.fmin.reduce(centre, -1)
        size = np.maximum(np.abs(top), np.abs(bottom))
        target = np.maximum(_CHANGE * (top - bottom), 100 * _ROUNDING * size)
        step = _CHANGE * np.where(params[:, j] != 0, np.abs(params[:, j]), 1.0)
        for attempt in range(4):
            ahead, behind = params.copy(), params.copy()
            ahead[:, j] += step
            behind[:, j] -= step
            slope = self._difference(ahead, behind, inputs, j, centre)
            change = np.abs(np.where(known, slope, 0.0)).max(-1) * step
            poor = (target > 0) & ((change < target * 1e-3) | (change > target * 30))
            if attempt == 3 or not poor.any():
                break
            scaled = step * np.where(poor, np.clip(target / change, 1e-4, 1e3), 1.0)
            step = np.maximum(scaled, 4 * np.spacing(np.abs(params[:, j])))
        return slope, step

    def _difference(
        self, ahead: Floats, behind: Floats, inputs: Inputs, j: int, centre: Floats
    ) -> Floats:
        width = (ahead - behind)[:, j, None]
        above, below = self._values(ahead, inputs), self._values(behind, inputs)
        slope = (above - below) / width
        if np.isfinite(slope).all():
            return slope
        # At the edge of the model's domain only one side exists.
        one_sided = np.where(np.isfinite(above), above - centre, centre - below) / (width / 2)
        return np.where(np.isfinite(slope), slope, one_sided)

    def _values(self, params: Floats, inputs: Inputs) -> Floats:
        if self._broadcasts and len(params) > 1:
            columns = inputs.columns[:, 0] if inputs.shared else inputs.columns
            try:
                values = self.function(inputs.arranged(columns.copy()), *params.T.copy()[..., None])
                if values.shape == (len(params), columns.shape[-1]) and values.dtype == np.float64:
                    return np.array(values)
            except Exception:  # Any failure here only shows that the callable takes no batch.
                pass
            self._broadcasts = False
        return self._one_by_one(params, inputs)

    def _one_by_one(self, params: Floats, inputs: Inputs) -> Floats:
        values = np.full((len(params), inputs.columns.shape[-1]), np.nan)
        present = np.isfinite(inputs.columns).all(0)
        for problem in np.flatnonzero(np.isfinite(params).all(-1)):
            own = 0 if inputs.shared else problem
            rows = present[own]
            x = inputs.arranged(inputs.columns[:, own].compress(rows, axis=-1))
            try:
                value = np.asarray(self.function(x, *params[problem]))
            except (ArithmeticError, ValueError) as error:
                self.last_error = error  # Often just a trial outside the domain: math.log(-1).
                continue
            if value.size not in (1, rows.sum()) or np.iscomplexobj(value):
                raise InputError(
                    f"the model must return {rows.sum()} real values, one for each row, "
                    f"but returned {value.dtype} of shape {value.shape}"
                )
            values[problem, rows] = value.ravel()
        return values
