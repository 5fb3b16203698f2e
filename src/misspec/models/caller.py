"""Calling a user's function for many parameter vectors: as a batch where that is right."""

import math
import pickle

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.models.base import Function
from misspec.models.inputs import Inputs

# How a model says that a trial lies outside its domain: math.log(-1), an assert, a failed ODE.
_OUTSIDE = (ArithmeticError, AssertionError, RuntimeError, ValueError)
_ROUNDING = 1e-12  # By this share, vector and scalar arithmetic may differ.
_MOST_STACKED = 1 << 14  # Values from one call for several trials. With more, calls cost little.
CALLING_HINT = (
    "The model is called as f(x, a, b, ...) with x an array: use np.exp and np.where rather than "
    "math.exp and if, or wrap it in np.vectorize."
)


class Caller:
    """Maps `trials` (k, m, p) to values (k, m, n), which are NaN where the function fails.

    A `plain` function does no harm by failing. Once it has been confirmed on a batch, it gets even
    one problem's trials as one.
    """

    def __init__(self, function: Function, *, plain: bool = False, broadcasts: bool = True) -> None:
        self.function, self.plain = function, plain
        self.last_error: Exception | None = None
        self.mixed_up = self.single_precision = self._stacks = False
        self.broadcasts = broadcasts

    def fresh(self, function: Function) -> "Caller":
        """For a function that is as safe to call as this one."""
        return Caller(function, plain=self.plain, broadcasts=self.broadcasts)

    def __getstate__(self) -> bytes:
        import cloudpickle  # Unlike pickle, it can store a lambda or a local function.

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __call__(self, trials: Floats, inputs: Inputs) -> Floats:
        values = np.empty((*trials.shape[:2], inputs.columns.shape[-1]))
        batches, outs = trials, values
        if len(trials) > 1 and self._stacks and inputs.shared and values.size <= _MOST_STACKED:
            batches = trials.reshape(1, -1, trials.shape[2])
            outs = values.reshape(1, -1, values.shape[2])
        if not self.broadcasts or batches.shape[1] == 1:
            return self._one_by_one(trials, inputs, values)
        columns = inputs.columns[:, 0] if inputs.shared else inputs.columns
        try:
            for k in range(len(batches)):
                batch = self.function(
                    inputs.arranged(columns.copy()), *batches[k].T.copy()[..., None]
                )
                if not isinstance(batch, np.ndarray):
                    raise TypeError
                if batch.shape != outs.shape[1:] or batch.dtype != np.float64:
                    raise TypeError
                outs[k] = batch
        except Exception:  # Any failure here only shows that the function takes no batch.
            self.broadcasts = False
            return self._one_by_one(trials, inputs, values)
        if math.isnan(np.vdot(values, values)):  # It may have spread from another, or from padding.
            redo = np.flatnonzero(np.isnan(values).any((0, 2)))
            values[:, redo] = self._one_by_one(trials[:, redo], inputs.take(redo), values[:, redo])
        return values

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        if not self.broadcasts or len(params) == 1:
            return
        together = self(params[None], inputs)
        apart = self._one_by_one(params[None], inputs, np.empty(together.shape))
        if np.count_nonzero(together != apart):
            allowed = _ROUNDING * np.abs(np.nan_to_num(apart)).max(-1, keepdims=True)
            if not np.isclose(together, apart, rtol=0, atol=allowed, equal_nan=True).all():
                self.broadcasts, self.mixed_up = False, True
        self._stacks = self.plain

    def _one_by_one(self, trials: Floats, inputs: Inputs, values: Floats) -> Floats:
        complete = inputs.finite
        if not complete:
            values.fill(np.nan)
        for problem in range(trials.shape[1]):
            columns = inputs.columns[:, 0 if inputs.shared else problem]
            rows = slice(None) if complete else np.isfinite(columns).all(0)
            columns = columns[:, rows]
            for k, params in enumerate(trials[:, problem].tolist()):
                if all(map(math.isfinite, params)):
                    x = inputs.arranged(columns.copy())  # The function may write to it.
                    values[k, problem, rows] = self._call(x, params, columns.shape[1])
                else:
                    values[k, problem] = np.nan
        return values

    def _call(self, x: object, params: list[float], rows: int) -> Floats | float:
        try:
            value = np.asarray(self.function(x, *map(np.float64, params)))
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
        self.single_precision |= value.dtype.char == "f"
        return value.ravel()
