"""A model given by a graph, with exact derivatives."""

import threading
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.graph import ON_INPUTS, Graph, Node, parameter_bit
from misspec.models.inputs import Inputs
from misspec.models.tape import Tape

_CHUNK = 16_384  # Points at a time: a few such arrays fit the second-level cache.
_GROWING_A_GRAPH = threading.Lock()


class _SecondDerivatives(NamedTuple):
    """The entries of the lower triangle that are not zero, and a tape for them if there are any."""

    rows: Ints
    columns: Ints
    tape: Tape | None


class Formula(Model):
    def __init__(self, nodes: tuple[Node, ...], names: tuple[str, ...], text: str) -> None:
        self.names, self.text, self._nodes = names, text, nodes
        self._graph = graph = Graph()
        self._value = graph.replay(nodes, [graph.parameter(j) for j in range(len(names))])
        self.oscillates = any(
            node.kind in ("sin", "cos", "tan") and depends & ON_INPUTS and depends > ON_INPUTS
            for node, depends in zip(graph.nodes, graph.depends, strict=True)
        )
        self._gradient = graph.gradient(self._value, len(names))
        self.linear = self._linear_parameters()
        self._tapes: dict[tuple[int, ...], Tape] = {}
        self._second: _SecondDerivatives | None = None

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        if by not in self._tapes:
            with _GROWING_A_GRAPH:
                outputs = [*(self._gradient[j] for j in by), self._value]
                self._tapes[by] = Tape(self._graph, outputs)
        for points in _chunks(out.shape[-1]):
            self._tapes[by].run(params, inputs.columns[..., points], out[..., points])

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        rows, columns, tape = self._second or self._differentiate_again()
        curvature = np.zeros(basis.shape)
        if tape is None:
            return curvature
        sums = np.zeros((len(rows), len(params)))
        for points in _chunks(multipliers.shape[-1]):
            part = multipliers[:, points]
            second = np.empty((len(rows), *part.shape))
            tape.run(params, inputs.columns[..., points], second)
            total = np.vecdot(second, part)
            if not np.isfinite(total).all():  # Missing rows, or 0 * inf where the model saturates.
                total = np.vecdot(np.nan_to_num(second, posinf=0, neginf=0), part)
            sums += total
        curvature[:, rows, columns] = curvature[:, columns, rows] = sums.T
        return basis.mT @ curvature @ basis

    def holding(self, fixed: Mapping[str, float]) -> "Formula":
        free = tuple(name for name in self.names if name not in fixed)
        graph = Graph()
        parameters = [
            fixed[name] if name in fixed else graph.parameter(free.index(name))
            for name in self.names
        ]
        return cached_formula(graph.replay(self._nodes, parameters).nodes, free, self.text)

    def _linear_parameters(self) -> tuple[int, ...]:
        # A parameter that is compared or rounded moves the value without showing in a derivative.
        steps = 0
        for node, depends in zip(self._graph.nodes, self._graph.depends, strict=True):
            if node.kind in ("less", "less_equal", "equal", "sign", "floor"):
                steps |= depends
        linear, chosen = [], 0
        for j, derivative in enumerate(self._gradient):
            bit = parameter_bit(j)
            if not derivative.depends & (chosen | bit) and not steps & bit:
                linear.append(j)
                chosen |= bit
        return tuple(linear)

    def _differentiate_again(self) -> _SecondDerivatives:
        with _GROWING_A_GRAPH:
            entries = [
                (j, k, term)
                for j, first in enumerate(self._gradient)
                for k, term in enumerate(self._graph.gradient(first, len(self.names))[: j + 1])
                if term.constant != 0
            ]
            rows, columns = (np.array([entry[axis] for entry in entries]) for axis in (0, 1))
            tape = Tape(self._graph, [entry[2] for entry in entries]) if entries else None
            self._second = _SecondDerivatives(rows, columns, tape)
            return self._second


cached_formula = lru_cache(maxsize=256)(Formula)


def _chunks(points: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, points, _CHUNK))
