"""Recording a NumPy callable as a formula, which gives it exact derivatives and safe batches."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from misspec.models.base import Function
from misspec.models.formula import Formula, cached_formula
from misspec.models.graph import Graph, Term, UntraceableError
from misspec.models.inputs import Inputs

_MAX_NODES = 2_000  # A longer record is an unrolled loop, and faster to call than to differentiate.


def trace(function: Function, names: tuple[str, ...], inputs: Inputs, text: str) -> Formula | None:
    """The callable as a formula, or None where it does more than element-wise arithmetic."""
    if inputs.layout == "foreign":
        return None
    graph = Graph()
    terms = [graph.input(k) for k in range(len(inputs.names))]
    x: object = terms[0]
    if inputs.layout in ("mapping", "frame"):
        x = Columns(dict(zip(inputs.names, terms, strict=True)))
    elif inputs.layout != "vector":
        x = _Matrix(terms, input_axis=int(inputs.layout == "columns"))
    try:
        value = function(x, *(graph.parameter(j) for j in range(len(names))))
    except Exception:  # If the fault is the callable's own, it returns when called on numbers.
        return None
    if not isinstance(value, Term) or value.index > _MAX_NODES:
        return None
    formula = cached_formula(value.nodes, names, text)
    return formula if _agree(formula, function, inputs) else None


def _agree(formula: Formula, function: Function, inputs: Inputs) -> bool:
    """A callable that asks for the type of x may have taken another path than it does on arrays."""
    params = np.linspace(0.9, 0.6, len(formula.names))[None]
    columns = np.linspace(0.4, 1.7, 3 * len(inputs.names)).reshape(-1, 1, 3)
    with np.errstate(all="ignore"):
        recorded = formula.evaluate(params, replace(inputs, columns=columns))[0, 0]
        try:
            actual = np.asarray(function(inputs.arranged(columns[:, 0]), *params[0]))
            return not (np.abs(actual - recorded) > 1e-9 * np.abs(recorded)).any()
        except Exception:
            return False


class Columns:
    """Columns by key or attribute, as from a data frame, noting which are asked for."""

    def __init__(self, table: Mapping[str, object]) -> None:
        self._table = table
        self.used: set[str] = set()

    def __getitem__(self, name: str) -> object:
        self.used.add(name)
        return self._table[name]

    __getattr__ = __getitem__


class _Matrix:
    """A two-dimensional x, from which a callable may pick whole inputs."""

    def __init__(self, terms: list[Term], input_axis: int) -> None:
        self._terms, self._axis = terms, input_axis

    @property
    def T(self) -> "_Matrix":
        return _Matrix(self._terms, 1 - self._axis)

    def __iter__(self) -> Iterator[Term]:
        return (self[k] for k in range(len(self._terms)))

    def __getitem__(self, key: object) -> Term:
        pair = key if isinstance(key, tuple) else (key, slice(None))
        if pair[1 - self._axis] != slice(None) or not isinstance(pair[self._axis], int):
            raise UntraceableError
        return self._terms[pair[self._axis]]
