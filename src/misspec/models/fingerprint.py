"""Telling when a function is sure to do what it did before, so that its record still holds."""

import builtins
import dis
from collections.abc import Hashable
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import numpy as np

_CONSTANTS: set[type] = {int, float, complex, bool, str, type(None), np.float64, np.int64, np.ufunc}
_STEADY_MODULES = {"numpy", "math", "scipy", "scipy.special"}
_STEADY_BUILTINS = {abs, pow, min, max, sum, len, range, zip, enumerate, float, int}
_DEEPEST = 4  # Functions that call functions, which also stops recursion.


class _MayChangeError(Exception):
    pass


def fingerprint(function: object) -> Hashable | None:
    """Its code and every value that it can read; None if one of them could change in place."""
    return _describe(function, _CONSTANTS)


def is_plain(function: object) -> bool:
    """Whether it has only NumPy and numbers to work with, so that a failed call does no harm."""
    return _describe(function, _CONSTANTS | {np.ndarray}) is not None


def _describe(function: object, allowed: set[type]) -> Hashable | None:
    try:
        return _described(function, allowed, _DEEPEST)
    except (_MayChangeError, ValueError):  # The second is for a variable that has no value yet.
        return None


def _described(value: object, allowed: set[type], depth: int) -> Hashable:
    kind = type(value)
    if kind in allowed:
        return kind, value
    if isinstance(value, ModuleType) and value.__name__ in _STEADY_MODULES:
        return value
    if isinstance(value, FunctionType) and depth and not (value.__dict__ or value.__kwdefaults__):
        scope, code = value.__globals__, value.__code__
        read = [scope.get(name, vars(builtins).get(name)) for name in _global_names(code)]
        read += [cell.cell_contents for cell in value.__closure__ or ()]
        read += value.__defaults__ or ()
        return code, *[_described(each, allowed, depth - 1) for each in read]
    if kind is tuple:
        return tuple([_described(each, allowed, depth) for each in value])  # type: ignore[attr-defined]
    if kind in (BuiltinFunctionType, type) and value in _STEADY_BUILTINS:
        return value
    raise _MayChangeError


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> tuple[str, ...]:
    names: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            raise _MayChangeError
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.append(instruction.argval)
    for inner in code.co_consts:
        names += _global_names(inner) if isinstance(inner, CodeType) else ()
    return tuple(dict.fromkeys(names))
