"""Evaluating chosen terms of a graph over a block of problems."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.models.assembly import assembled
from misspec.models.graph import ON_INPUTS, Graph, Term
from misspec.models.operations import OPERATIONS

NUMPY_CHUNK = 16_384  # Points at a time for NumPy: a few such arrays fit the second-level cache.


class Instruction(NamedTuple):
    """One operation. `result` and `arguments` are places in the tape's list of values."""

    operation: str
    result: int
    arguments: list[int]
    buffer: int | None  # Where a result of full size is written. The outputs come first.


class Tape:
    """The operations that some terms need, with buffers reused so that they stay in cache.

    The interpreter runs its `program`. NumPy runs a tape with an operation that this lacks.
    """

    def __init__(self, graph: Graph, outputs: Sequence[Term]) -> None:
        wanted = [term.index for term in outputs]
        last_use = _last_uses(graph, wanted)
        order = sorted(last_use)
        self.program = assembled(graph, wanted, order)
        place = {index: position for position, index in enumerate(order)}
        self._initial = [graph.nodes[index].value for index in order]
        self._parameters, self._inputs = (
            [(place[i], graph.nodes[i].position) for i in order if graph.nodes[i].kind == kind]
            for kind in ("parameter", "input")
        )
        self._steps: list[Instruction] = []
        self._scratch = 0
        buffers: dict[int, int] = {}
        idle: list[int] = []
        for index in order:
            kind, operands = graph.nodes[index].kind, graph.nodes[index].operands
            if not operands:
                continue
            idle += [buffers[i] for i in set(operands) if i in buffers and last_use[i] == index]
            if graph.depends[index] & ON_INPUTS and graph.depends[index] > ON_INPUTS:
                if index in wanted:
                    buffers[index] = wanted.index(index)
                elif idle:
                    buffers[index] = idle.pop()
                else:
                    buffers[index] = len(wanted) + self._scratch
                    self._scratch += 1
            self._steps.append(
                Instruction(kind, place[index], [place[i] for i in operands], buffers.get(index))
            )
        self._copies = [(row, place[i]) for row, i in enumerate(wanted) if buffers.get(i) != row]

    def run(self, params: Floats, columns: Floats, out: Floats) -> None:
        """Fill `out` (outputs, m, n) from `params` (m, p) and `columns` (inputs, m or 1, n)."""
        if self.program and out.flags.carray:
            self.program.run(params, columns, out)
            return
        for start in range(0, out.shape[-1], NUMPY_CHUNK):
            some = slice(start, start + NUMPY_CHUNK)
            self.run_in_numpy(params, columns[..., some], out[..., some])

    def run_in_numpy(self, params: Floats, columns: Floats, out: Floats) -> None:
        values: list[Floats | float] = [*self._initial]
        single = len(params) == 1  # NumPy starts up faster on scalars than on broadcast arrays.
        for position, index in self._parameters:
            values[position] = params[0, index] if single else params[:, index, None]
        for position, index in self._inputs:
            values[position] = columns[index]
        buffers = [*out, *np.empty((self._scratch, *out.shape[1:]))]
        for kind, result, arguments, buffer in self._steps:
            values[result] = OPERATIONS[kind].evaluate(
                *[values[argument] for argument in arguments],
                out=None if buffer is None else buffers[buffer],
            )
        for row, position in self._copies:
            buffers[row][...] = values[position]


def _last_uses(graph: Graph, wanted: list[int]) -> dict[int, int]:
    """Every node that the wanted ones need, with the last node that reads it."""
    last_use = dict.fromkeys(wanted, len(graph.nodes))
    for index in range(max(wanted), -1, -1):
        if index in last_use:
            for operand in graph.nodes[index].operands:
                last_use.setdefault(operand, index)
    return last_use
