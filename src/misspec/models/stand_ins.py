"""What a function gets in place of its arrays and numbers while it is being recorded.

A stand-in carries a term of the graph and an example of the real thing. Every operation is also
done on the examples, so NumPy itself decides what is boolean, an array or an error.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from misspec.models.graph import Graph, Term, UntraceableError
from misspec.models.operations import INTERNAL, OPERATIONS


def _is_zero(value: Term) -> Term:
    return value.call("equal", 0)


def _nonzero(value: Term) -> Term:
    return _is_zero(_is_zero(value))


# NumPy's functions that are not operations of a graph, in terms of those that are.
_COMPOSED: dict[str, Callable[..., Term]] = {
    "greater": lambda u, v: u > v,
    "greater_equal": lambda u, v: u >= v,
    "not_equal": lambda u, v: _is_zero(u.call("equal", v)),
    "logical_not": _is_zero,
    "logical_and": lambda u, v: _nonzero(u) * _nonzero(v),
    "logical_or": lambda u, v: _nonzero(u) + _nonzero(v),
    "logical_xor": lambda u, v: _nonzero(u) - _nonzero(v),
    "positive": lambda u: u,
    "fabs": abs,
    "reciprocal": lambda u: 1 / u,
    "float_power": lambda u, v: u**v,
    "deg2rad": lambda u: u * (np.pi / 180),
    "radians": lambda u: u * (np.pi / 180),
    "heaviside": lambda u, at_zero: _is_zero(u).call("where", at_zero, u > 0),
    "clip": lambda u, low, high: u.call("maximum", low).call("minimum", high),
}
_ON_BOOLEANS = {
    "invert": "logical_not",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
}
_FUNCTIONS = (np.where, np.clip)


class StandIn(np.lib.mixins.NDArrayOperatorsMixin):
    """Python's operators all come to `__array_ufunc__`, those that work in place with an `out`."""

    __slots__ = ("example", "term")

    def __init__(self, term: Term, example: Any) -> None:
        self.term, self.example = term, example

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *arguments: object, **options: Any
    ) -> "StandIn":
        (target,) = options.pop("out", (None,))
        if method != "__call__" or options or not isinstance(target, StandIn | None):
            raise UntraceableError
        result = self._recorded(ufunc, arguments)
        # A number never changes: `a *= 2` gives the name a new one.
        if target is None or not isinstance(target.example, np.ndarray):
            return result
        if target.example.dtype != result.example.dtype:
            raise UntraceableError
        target.term = result.term
        return target

    def __array_function__(
        self, function: Any, types: object, arguments: Sequence[object], options: object
    ) -> "StandIn":
        if function not in _FUNCTIONS or len(arguments) != 3 or options:
            raise UntraceableError
        return self._recorded(function, arguments)

    def astype(self, kind: type) -> "StandIn":
        if self.example.dtype.kind == "f" and np.dtype(kind).kind != "f":
            raise UntraceableError
        return _typed(self.term, self.example.astype(kind))

    def copy(self) -> "StandIn":
        return StandIn(self.term, self.example)

    def _recorded(self, function: Callable[..., Any], arguments: Sequence[object]) -> "StandIn":
        graph, name = self.term.graph, function.__name__
        terms = [a.term if isinstance(a, StandIn) else graph.term(a) for a in arguments]
        example = function(*(a.example if isinstance(a, StandIn) else a for a in arguments))
        name = _ON_BOOLEANS.get(name, name) if example.dtype == bool else name
        if name in _COMPOSED:
            return _typed(_COMPOSED[name](*terms), example)
        if name not in OPERATIONS or name in INTERNAL:
            raise UntraceableError
        return _typed(graph.apply(name, *terms), example)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UntraceableError

    # Anything that would let a function branch on a value ends the record.
    __bool__ = __hash__ = __array__ = _refuse


def _typed(term: Term, example: Any) -> StandIn:
    """A boolean is 0 or 1 whatever made it: to NumPy, True + True is True."""
    if example.dtype not in (np.float64, np.int64, np.bool_):
        raise UntraceableError
    is_test = term.node.kind in ("less", "less_equal", "equal")
    return StandIn(_nonzero(term) if example.dtype == bool and not is_test else term, example)


def for_parameters(graph: Graph, count: int) -> list[StandIn]:
    return [StandIn(graph.parameter(j), np.float64(1)) for j in range(count)]


def for_inputs(graph: Graph, count: int) -> list[StandIn]:
    return [StandIn(graph.input(k), np.ones(1)) for k in range(count)]


class Columns:
    """Columns by key or attribute, as from a data frame, noting which are asked for."""

    def __init__(self, table: Mapping[str, object]) -> None:
        self._table = table
        self.used: set[str] = set()

    def __getitem__(self, name: str) -> object:
        self.used.add(name)
        return self._table[name]

    __getattr__ = __getitem__


class InputMatrix:
    """A two-dimensional x, from which a function may pick whole inputs."""

    def __init__(self, inputs: list[StandIn], input_axis: int) -> None:
        self._inputs, self._axis = inputs, input_axis

    @property
    def T(self) -> "InputMatrix":
        return InputMatrix(self._inputs, 1 - self._axis)

    def __iter__(self) -> Iterator[StandIn]:
        return (self[k] for k in range(len(self._inputs)))

    def __getitem__(self, key: object) -> StandIn:
        pair = key if isinstance(key, tuple) else (key, slice(None))
        if pair[1 - self._axis] != slice(None) or not isinstance(pair[self._axis], int):
            raise UntraceableError
        return self._inputs[pair[self._axis]]
