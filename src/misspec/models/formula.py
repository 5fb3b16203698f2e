"""A model given by a graph, with exact derivatives."""

import threading
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from misspec.arrays import Floats
from misspec.models.base import Domain, Model
from misspec.models.curvature import SecondDerivatives
from misspec.models.graph import ON_INPUTS, Graph, Node, Term, parameter_bit
from misspec.models.inputs import Inputs
from misspec.models.interpreter import Program
from misspec.models.tape import Tape
from misspec.runtime.records import lazy

_GROWING_A_GRAPH = threading.Lock()
_STEPS = ("less", "less_equal", "equal", "sign", "floor")


class Formula(Model):
    def __init__(
        self,
        nodes: tuple[Node, ...],
        names: tuple[str, ...],
        text: str,
        limits: tuple[Domain, ...] = (),
    ) -> None:
        self.names, self.text, self.nodes, self.limits = names, text, nodes, limits
        self._graph = graph = Graph()
        self._value = graph.replay(nodes, [graph.parameter(j) for j in range(len(names))])
        self._waves = self._calls("kepler") or self._calls("sin", "cos", "tan")
        self.oscillates = bool(self._waves)
        self.jumps = self._parameters_of(self._calls(*_STEPS))
        self.corners = self._parameters_of(self._calls("maximum", "minimum", "absolute"))
        self._gradient = graph.gradient(self._value, len(names))
        self.linear = self._linear_parameters()
        self._tapes: dict[tuple[int, ...], Tape] = {}

    def __reduce__(self) -> tuple[type["Formula"], tuple[object, ...]]:
        return type(self), (self.nodes, self.names, self.text, self.limits)

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        self._tape(by).run(params, inputs.columns, out)

    def program(self, by: tuple[int, ...]) -> Program:
        return self._tape(by).program

    def _tape(self, by: tuple[int, ...]) -> Tape:
        if by not in self._tapes:
            with _GROWING_A_GRAPH:
                outputs = [*(self._gradient[j] for j in by), self._value]
                self._tapes[by] = Tape(self._graph, outputs)
        return self._tapes[by]

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        return self._second.summed(params, inputs.columns, multipliers, basis)

    @lazy
    def _second(self) -> SecondDerivatives:
        with _GROWING_A_GRAPH:
            return SecondDerivatives(self._graph, self._gradient)

    def holding(self, fixed: Mapping[str, float]) -> "Formula":
        return _holding(self, tuple(fixed.items()))

    def angles(self, params: Floats, inputs: Inputs, by: int) -> Floats:
        with _GROWING_A_GRAPH:
            angles = [wave.operands[0] for wave in self._waves if wave.depends & parameter_bit(by)]
            slopes = [self._graph.gradient(angle, len(self.names))[by] for angle in angles]
            tape = Tape(self._graph, slopes) if slopes else None
        out = np.empty((len(slopes), len(params), inputs.columns.shape[-1]))
        if tape:
            tape.run(params, inputs.columns, out)
        return out

    def _calls(self, *operations: str) -> list[Term]:
        """The model's uses of these operations on both inputs and parameters."""
        terms = (Term(self._graph, index) for index in range(self._value.index + 1))
        return [
            term
            for term in terms
            if term.node.kind in operations
            and term.depends & ON_INPUTS
            and term.depends > ON_INPUTS
        ]

    def _parameters_of(self, terms: list[Term]) -> tuple[int, ...]:
        return tuple(j for j in self.every if any(t.depends & parameter_bit(j) for t in terms))

    def _linear_parameters(self) -> tuple[int, ...]:
        # A parameter that is compared or rounded moves the value without showing in a derivative.
        steps = 0
        for node, depends in zip(self._graph.nodes, self._graph.depends, strict=True):
            if node.kind in _STEPS:
                steps |= depends
        linear, chosen = [], 0
        for j, derivative in enumerate(self._gradient):
            bit = parameter_bit(j)
            if not derivative.depends & (chosen | bit) and not steps & bit:
                linear.append(j)
                chosen |= bit
        return tuple(linear)


cached_formula = lru_cache(maxsize=256)(Formula)


@lru_cache(maxsize=256)
def _holding(formula: Formula, values: tuple[tuple[str, float], ...]) -> Formula:
    fixed, graph = dict(values), Graph()
    free = tuple(name for name in formula.names if name not in fixed)
    parameters = [
        fixed[name] if name in fixed else graph.parameter(free.index(name))
        for name in formula.names
    ]
    return cached_formula(
        graph.replay(formula.nodes, parameters).nodes, free, formula.text, formula.limits
    )
