"""A stack of curves of any shape, labelled by xarray or not, as a plain batch."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import FitOptions, ModelLike
from misspec.io.values import is_from
from misspec.models.parser import names_in, split_formula
from misspec.runtime.records import record


@dataclass(frozen=True)
class Stack:
    """How the fits are laid out. From xarray, the axes have names and perhaps coordinates."""

    shape: tuple[int, ...]
    dims: tuple[str, ...] = ()
    coords: Mapping[Hashable, Any] = field(default_factory=dict)

    def rows(self, values: Any) -> Any:
        """Whatever has a last axis for each fit, as (m, n); anything that they share, unchanged."""
        if isinstance(values, Mapping):
            return {name: self.rows(each) for name, each in values.items()}
        if isinstance(values, tuple):
            return tuple(map(self.rows, values))
        if getattr(values, "ndim", 0) != len(self.shape) + 1:
            return values
        return self._spread(values, values.shape[-1:])

    def starts(self, start: Any) -> Any:
        if not isinstance(start, Mapping):
            return self.rows(start)
        return {
            name: self._spread(value, ()) if np.ndim(value) == len(self.shape) else value
            for name, value in start.items()
        }

    def _spread(self, values: Any, tail: tuple[int, ...]) -> Any:
        values, whole = np.asanyarray(values), (*self.shape, *tail)
        if any(own not in (1, size) for own, size in zip(values.shape, whole, strict=True)):
            raise InputError(f"an array of shape {values.shape} does not match the stack {whole}")
        spread = values if values.shape == whole else np.broadcast_to(values, whole, subok=True)
        return spread.reshape(prod(self.shape), *tail)


@record
class Unstacked:
    x: Any
    y: Any
    sigma: Any
    options: FitOptions
    stack: Stack | None = None


def unstacked(model: ModelLike, x: Any, y: Any, sigma: Any, options: FitOptions) -> Unstacked:
    """The arguments of `fit_many` with one axis of fits, and how to lay the results out again."""
    given = Unstacked(x, y, sigma, options)
    if is_from(x, "xarray") and isinstance(x, Mapping):
        given = _from_dataset(model, given)
    if is_from(given.y, "xarray"):
        given = _from_labelled(model, given)
    elif getattr(y, "ndim", 0) > 2:
        given = replace(given, stack=Stack(y.shape[:-1]))
    if (stack := given.stack) is None or len(stack.shape) < 2:
        return given
    own = vars(given.options)
    changed = {k: (stack.starts if k == "start" else stack.rows)(v) for k, v in own.items()}
    x, y, sigma = stack.rows((given.x, given.y, given.sigma))
    return Unstacked(x, y, sigma, replace(options, **changed), stack)


def _from_dataset(model: ModelLike, given: Unstacked) -> Unstacked:
    data = given.x
    if not isinstance(model, str):
        raise InputError("a function takes one variable of a Dataset as its x, or a tuple of them")
    y, sigma = (_variable(data, each) for each in (given.y, given.sigma))
    x = {name: data[name] for name in names_in(split_formula(model)[1]) if name in data.variables}
    return Unstacked(x, y, sigma, given.options)


def _variable(data: Any, name: Any) -> Any:
    try:
        return data[name] if isinstance(name, str) else name
    except KeyError:
        raise InputError(f"the data have no variable or coordinate {name!r}") from None


def _from_labelled(model: ModelLike, given: Unstacked) -> Unstacked:
    """The curves run along the dimension of a one-dimensional input, or else along the last."""
    import xarray

    y, x = given.y, _variable(given.y, given.x)
    if isinstance(model, str) and getattr(x, "name", None) in names_in(split_formula(model)[1]):
        x = {x.name: x}
    inputs = x.values() if isinstance(x, Mapping) else x if isinstance(x, tuple) else [x]
    lines = {each.dims[0] for each in inputs if is_from(each, "xarray") and each.ndim == 1}
    along = [dim for dim in y.dims if dim in lines] or y.dims[-1:]
    if len(along) != 1:
        raise InputError(f"the inputs lie along {along}: give them one dimension of y")
    y = y.transpose(..., along[0])

    def plain(values: Any, like: Any) -> Any:
        if isinstance(values, Mapping):
            return {name: plain(each, like) for name, each in values.items()}
        if isinstance(values, tuple):
            return tuple(plain(each, like) for each in values)
        if not isinstance(values, xarray.DataArray):
            return values
        try:
            xarray.align(values, like, join="exact", copy=False)
            shared = values.dims in ((), y.dims[-1:])
            return (values if shared else values.broadcast_like(like).transpose(*like.dims)).values
        except ValueError as error:
            raise InputError(f"an argument's coordinates do not match y's: {error}") from error

    one = y.isel({along[0]: 0}, drop=True)
    own = vars(given.options)
    changed = {name: plain(value, one if name == "start" else y) for name, value in own.items()}
    options = replace(given.options, **changed)
    stack = Stack(one.shape, tuple(map(str, one.dims)), dict(one.coords))
    return Unstacked(plain(x, y), y.values, plain(given.sigma, y), options, stack)
