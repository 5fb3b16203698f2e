"""The sum over rows of a formula's second derivatives, each row times a multiplier."""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.elementary import absolute
from misspec.models.graph import Graph, Term
from misspec.models.interpreter import Code, Program, copying, interpret
from misspec.models.tape import NUMPY_CHUNK, Tape
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, aligned, if_less, load, load_within, repeat, sum_lanes
from misspec.runtime.matrices import congruence


class SecondDerivatives:
    """Of the lower triangle, those that are not zero."""

    def __init__(self, graph: Graph, gradient: list[Term]) -> None:
        terms = {
            (j, k): term
            for j, first in enumerate(gradient)
            for k, term in enumerate(graph.gradient(first, len(gradient))[: j + 1])
            if term.constant != 0
        }
        self._entries = np.array([*terms])
        self._tape = Tape(graph, [*terms.values()]) if terms else None

    def summed(self, params: Floats, columns: Floats, multipliers: Floats, basis: Floats) -> Floats:
        """As `Model.curvature`."""
        if self._tape is None:
            return np.zeros(basis.shape)
        if self._tape.program:
            return self._sum(self._tape.program, params, columns, multipliers, basis)
        total = np.zeros(basis.shape)
        for start in range(0, multipliers.shape[1], NUMPY_CHUNK):
            part = multipliers[:, start : start + NUMPY_CHUNK]
            second = np.empty((len(self._entries), *part.shape))
            self._tape.run(params, columns[..., start : start + NUMPY_CHUNK], second)
            total += self._sum(copying(len(second)), params, second, part, basis)
        return total

    def _sum(
        self, program: Program, params: Floats, columns: Floats, multipliers: Floats, basis: Floats
    ) -> Floats:
        (size, points), count = multipliers.shape, params.shape[1]
        out, scratch = np.empty(basis.shape), np.empty((3, count, count))
        given = for_kernel(params), program.checked(columns, size), for_kernel(multipliers)
        tile = program.tile(points)
        _sum_each(program.code, self._entries, *given, for_kernel(basis), tile, scratch, out)
        return out


@routine
def _sum_each(
    code: Code,
    entries: Ints,
    params: Floats,
    columns: Floats,
    multipliers: Floats,
    basis: Floats,
    room: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    tile, points, sums, axes = aligned(room), multipliers.shape[1], scratch[0], scratch[1]
    for problem in range(len(out)):
        for j in range(len(sums)):
            for k in range(len(sums)):
                sums[j, k], axes[j, k] = 0.0, basis[problem, k, j]
        for start in range(0, points, tile.shape[1]):
            interpret(code, params[problem], columns, problem, start, tile)
            for entry in range(len(entries)):
                total = repeat(0.0)
                for i in range(0, min(points - start, tile.shape[1]), LANES):
                    # Not finite are missing rows, and 0 * inf where the model saturates.
                    own = load(tile, (entry, i))
                    own = if_less(absolute(own), math.inf, own, 0.0)
                    total += own * load_within(multipliers, (problem, start + i))
                j, k = entries[entry, 0], entries[entry, 1]
                sums[j, k] = sums[k, j] = sums[j, k] + sum_lanes(total)
        congruence(axes, sums, scratch[2, 0], out[problem])
