"""A complex response as twice as many real rows: the real parts, then the imaginary ones."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.callables import columns_used, positional
from misspec.fitting.arguments.fit_options import FitOptions, InputsLike, ModelLike
from misspec.fitting.arguments.observations import read_inputs
from misspec.io.values import named_columns
from misspec.models.blackbox import BlackBox
from misspec.models.caller import Caller
from misspec.models.complex_terms import IMAGINARY
from misspec.models.inputs import Inputs
from misspec.models.parser import names_in, split_formula


def is_complex(values: object) -> bool:
    if isinstance(values, list | tuple):
        return any(map(is_complex, values))
    kind = getattr(getattr(values, "dtype", None), "kind", None)
    return kind == "c" or isinstance(values, complex)


def parts(values: Any) -> Floats:
    """Real parts, then imaginary ones, along the last axis. Both are NaN where either is."""
    values = np.ma.filled(np.ma.asarray(values, complex), np.nan)
    values = np.where(np.isfinite(values), values, complex(np.nan, np.nan))
    return np.concatenate([values.real, values.imag], axis=-1)


def joined(values: Floats) -> Any:
    """The inverse of `parts`."""
    real, imaginary = np.split(values, 2, axis=-1)
    whole = real.astype(complex)
    whole.imag = imaginary
    return whole


def twice(values: Any, rows: int) -> Any:
    """Anything that has a value for each of the `rows`, repeated for their imaginary parts."""
    if isinstance(values, Mapping):
        return {name: twice(each, rows) for name, each in values.items()}
    if isinstance(values, str) or np.shape(values)[-1:] != (rows,):
        return values
    return np.ma.concatenate([np.ma.asarray(values)] * 2, axis=-1)


def sigma_of_parts(sigma: Any, shape: tuple[int, ...]) -> Any:
    """A real sigma serves both parts."""
    return parts(np.broadcast_to(sigma, shape)) if is_complex(sigma) else twice(sigma, shape[-1])


def with_parts(inputs: Inputs) -> Inputs:
    """The inputs twice over, with `IMAGINARY` among them to tell the halves apart."""
    columns = np.tile(inputs.columns, 2)
    columns[inputs.names.index(IMAGINARY)] = _halves(inputs.columns.shape[-1])
    return replace(inputs, columns=columns)


def complex_model(
    model: ModelLike, x: InputsLike, shape: tuple[int, int], options: FitOptions
) -> tuple[ModelLike, InputsLike]:
    """The model and inputs of the real rows, for a complex y of this shape."""
    if options.x_sigma is not None or not isinstance(options.inputs, str):
        raise InputError("a complex y takes neither x_sigma nor setpoints")
    table, rows = named_columns(x), shape[1]
    if isinstance(model, str):
        if table is None:
            inputs, label = read_inputs(x, shape, None), getattr(x, "name", None)
            names = (label,) if label in names_in(split_formula(model)[1]) else inputs.names
            columns = inputs.columns[:, 0] if inputs.shared else inputs.columns
            table = dict(zip(map(str, names), columns, strict=True))
        return _with_unit(model, table), twice(table, rows) | {IMAGINARY: _halves(rows)}
    if not callable(model):
        raise InputError("a complex y needs an expression or a function as its model")
    function, names = positional(model, options.start)
    used = table and columns_used(function, table, np.linspace(0.9, 0.6, len(names)))
    own = read_inputs(x, shape, used or None)

    def by_parts(columns: Floats, *params: Any) -> Floats:
        first, second = np.array_split(columns[:-1], 2, axis=-1)
        paired = np.array_equal(first, second, equal_nan=True)
        values = np.asarray(function(own.arranged(first if paired else columns[:-1]), *params))
        values = np.tile(values, 1 + paired)
        return np.where(columns[-1], values.imag, values.real)

    columns = np.concatenate([own.columns, np.zeros((1, *own.columns.shape[1:]))])
    both = with_parts(Inputs((*own.names, IMAGINARY), columns, "rows"))
    return BlackBox(Caller(by_parts), names, getattr(model, "__name__", "function")), both


def _halves(rows: int) -> Floats:
    return np.repeat([0.0, 1.0], rows)


def _with_unit(formula: str, table: Mapping[str, object]) -> str:
    """Where a model has no 1j, its i or j can only be meant as that."""
    text = split_formula(formula)[1]
    if IMAGINARY in (used := names_in(text)):
        return text
    units = [name for name in ("i", "j") if name in used and name not in table]
    if len(units) != 1:
        raise InputError("y is complex, so the model needs the imaginary unit: write it as 1j")
    return re.sub(rf"(`[^`]*`|\[[^]]*\])|\b{units[0]}\b", lambda found: found[1] or IMAGINARY, text)
