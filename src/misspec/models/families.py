"""Ready-made models, which take their size from the inputs."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from misspec.errors import InputError, checked_count
from misspec.models.base import Model
from misspec.models.formula import cached_formula
from misspec.models.graph import Graph, Operand, Term

MAX_PARAMETERS = 500


class Family(ABC):
    @abstractmethod
    def build(self, inputs: tuple[str, ...]) -> Model:
        """The model for inputs of these names."""


def check_size(count: object, what: str, least: int = 1) -> None:
    checked_count(count, what, MAX_PARAMETERS, least)


def _combination(graph: Graph, basis: dict[str, Operand], text: str, *others: str) -> Model:
    check_size(len(basis), "the number of parameters")
    total = sum(graph.parameter(j) * term for j, term in enumerate(basis.values()))
    return cached_formula(graph.term(total).nodes, (*basis, *others), text)


def _only_input(family: Family, graph: Graph, inputs: tuple[str, ...]) -> Term:
    if len(inputs) != 1:
        raise InputError(f"{family} takes one input, not {len(inputs)}")
    return graph.input(0)


@dataclass(frozen=True)
class Linear(Family):
    """An intercept, then one coefficient for each input, named after it."""

    intercept: bool = True

    def build(self, inputs: tuple[str, ...]) -> Model:
        if self.intercept and "intercept" in inputs:
            raise InputError("an input is named 'intercept'; use Linear(intercept=False)")
        graph = Graph()
        basis: dict[str, Operand] = {"intercept": 1.0} if self.intercept else {}
        basis |= {name: graph.input(k) for k, name in enumerate(inputs)}
        return _combination(graph, basis, repr(self))


@dataclass(frozen=True)
class Polynomial(Family):
    """c0 + c1 x + ... up to `degree`."""

    degree: int

    def build(self, inputs: tuple[str, ...]) -> Model:
        check_size(self.degree, "the degree", least=0)
        graph = Graph()
        x = _only_input(self, graph, inputs)
        return _combination(graph, {f"c{k}": x**k for k in range(self.degree + 1)}, repr(self))


@dataclass(frozen=True)
class Harmonic(Family):
    """mean + cos1 cos(2 pi x / period) + sin1 sin(2 pi x / period) + ... up to `harmonics`.

    Without a `period`, it is the last parameter. Over many cycles, start it from `find_period`.
    """

    harmonics: int = 1
    period: float | None = None

    def build(self, inputs: tuple[str, ...]) -> Model:
        check_size(self.harmonics, "the number of harmonics")
        if self.period is not None and not 0 < self.period < math.inf:
            raise InputError(f"the period must be positive, not {self.period!r}")
        graph = Graph()
        period = self.period or graph.parameter(2 * self.harmonics + 1)
        phase = _only_input(self, graph, inputs) * (2 * math.pi / period)
        basis: dict[str, Operand] = {"mean": 1.0}
        for k in range(1, self.harmonics + 1):
            basis |= {f"cos{k}": (k * phase).call("cos"), f"sin{k}": (k * phase).call("sin")}
        return _combination(graph, basis, repr(self), *([] if self.period else ["period"]))
