"""Models and responses written as text."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, cast

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.io.values import as_floats
from misspec.models.complex_terms import IMAGINARY, by_parts
from misspec.models.formula import Formula
from misspec.models.graph import Graph
from misspec.models.parser import names_in, parse, vocabulary
from misspec.models.tape import Tape


@lru_cache(maxsize=256)
def expression_model(text: str, inputs: tuple[str, ...], names: tuple[str, ...]) -> Formula:
    """The expression as a model of these inputs and parameters, which cover all that it names."""
    graph = Graph()
    terms = {name: graph.input(k) for k, name in enumerate(inputs)}
    terms |= {name: graph.parameter(j) for j, name in enumerate(names)}
    if IMAGINARY in names:
        raise InputError("the model is complex, but y is not")
    value = by_parts(parse(text, graph, terms.__getitem__), inputs)
    return Formula(value.nodes, names, text, vocabulary(text).limits)


def evaluate_text(text: str, columns: Mapping[str, object]) -> Floats:
    """An expression of columns alone, such as the response `log(y)`, or one column's name.

    The values are complex if that column or the expression is.
    """
    if text in columns:
        column: Any = columns[text]
        return np.asarray(column) if np.iscomplexobj(column) else as_floats(column, text)
    used = names_in(text)
    if IMAGINARY in used and IMAGINARY not in columns:
        real, imaginary = (evaluate_text(text, {**columns, IMAGINARY: k}) for k in (0, 1))
        return cast(Floats, real + 1j * imaginary)
    if missing := [name for name in used if name not in columns] or ([] if used else [text]):
        raise InputError(f"there is no column {missing[0]!r}; the columns are {list(columns)}")
    values = np.stack(np.broadcast_arrays(*(as_floats(columns[name], name) for name in used)))
    graph = Graph()
    term = by_parts(parse(text, graph, lambda name: graph.input(used.index(name))), used)
    out = np.empty((1, *values.shape[1:]))
    with np.errstate(all="ignore"):
        Tape(graph, [term]).run_in_numpy(np.empty((1, 0)), values, out)
    # Dropping such rows as missing would bias the fit unnoticed.
    if (undefined := np.isfinite(values).all(0) & ~np.isfinite(out[0])).any():
        raise InputError(f"{text} is not finite in row {np.argwhere(undefined)[0, -1]}")
    return out[0]
