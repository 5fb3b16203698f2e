"""What a user's function takes: which parameters, and which columns of a table."""

import inspect
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from types import FunctionType

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import (
    Function,
    ValuesLike,
)
from misspec.models.families import check_size
from misspec.models.stand_ins import Columns


@dataclass(frozen=True)
class NamedFunction:
    """A function f(x, *params) with the names of those, which need not be read from it."""

    function: Function
    names: tuple[str, ...]

    def __call__(self, x: object, *params: ArrayLike) -> ArrayLike:
        return self.function(x, *params)


def positional(function: Function, start: ValuesLike | None) -> tuple[Function, tuple[str, ...]]:
    """The function as f(x, *params), and the names of those.

    As for `curve_fit`, they are the arguments after x, or as many as a sequence of starts has.
    """
    if isinstance(function, NamedFunction):
        check_size(len(function.names), "the number of parameters")
        return function.function, function.names
    started = tuple(start) if isinstance(start, Mapping) else None
    count = None if start is None or started is not None else np.array(start, ndmin=1).shape[-1]
    known: list[tuple[tuple[str, ...], bool]] = []
    if isinstance(function, FunctionType) and not (vars(function) or function.__kwdefaults__):
        known = _known(function.__code__, started, count, *map(type, function.__defaults__ or ()))
    if not known:
        known.append(_parameters(function, started, count))
    names, by_position = known[0]

    def with_keywords(x: object, *params: ArrayLike) -> ArrayLike:
        return function(x, **dict(zip(names, params, strict=True)))

    return (function if by_position else with_keywords), names


@lru_cache(maxsize=256)
def _known(*_: Hashable) -> list[tuple[tuple[str, ...], bool]]:
    """A place to keep what `_parameters`, which is slow, says of some plain code."""
    return []


def _parameters(
    function: Function, started: tuple[str, ...] | None, count: int | None
) -> tuple[tuple[str, ...], bool]:
    """Their names, and whether they come in order. A start has names, or a `count` of values."""
    try:
        arguments = [*inspect.signature(getattr(function, "pyfunc", function)).parameters.values()]
    except ValueError:  # A builtin that hides its signature.
        arguments = [inspect.Parameter("x", inspect.Parameter.VAR_POSITIONAL)]
    named = [a for a in arguments[1:] if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
    in_order = [a.name for a in named if a.kind != a.KEYWORD_ONLY]
    by_name, started = started is not None, started or ()

    def is_parameter(position: int, argument: inspect.Parameter) -> bool:
        default = argument.default
        if default is argument.empty or argument.name in started:
            return True
        if argument.name not in in_order or isinstance(default, bool):
            return False
        return position < count if count else isinstance(default, float if by_name else Real)

    names = [a.name for position, a in enumerate(named) if is_parameter(position, a)]
    by_position = names == in_order[: len(names)]
    if any(a.kind == a.VAR_POSITIONAL for a in arguments) and names == in_order:
        names += [name for name in started if name not in names]
        names += [f"p{j}" for j in range(len(names), count or 0)]
    if not names:
        raise InputError(
            "the function must take x and then its parameters: f(x, a, b), or f(x, *p) with a start"
        )
    check_size(len(names), "the number of parameters")
    return tuple(names), by_position


def columns_used(
    function: Function, table: dict[str, ArrayLike], params: Floats
) -> list[str] | None:
    """The columns that one call reads, so that gaps in the others drop no rows. None if unsure."""
    columns = Columns(table)
    try:
        with np.errstate(all="ignore"):
            function(columns, *params)
    except Exception:  # It needs more of a data frame than its columns, or other parameters.
        return None
    return [name for name in table if name in columns.used] or None
