"""Ready-made models, which take their size from the inputs."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from misspec.errors import InputError, checked_count
from misspec.models.base import Domain, Model
from misspec.models.formula import cached_formula
from misspec.models.graph import Graph, Operand, Term

MAX_PARAMETERS = 500


class Family(ABC):
    @abstractmethod
    def build(self, inputs: tuple[str, ...]) -> Model:
        """The model for inputs of these names."""


class Unknown(Protocol):
    def __call__(self, name: str, lower: float = -math.inf, upper: float = math.inf) -> Term:
        """The parameter of this name, which means nothing beyond these bounds."""


class NamedModel(Family):
    """A model of one input, which an expression may also call by its name."""

    @abstractmethod
    def term(self, x: Term, p: Unknown) -> Operand:
        """The model at x. Its parameters are listed in the order in which `p` is asked for them."""

    def build(self, inputs: tuple[str, ...]) -> Model:
        if len(inputs) != 1:
            name = type(self).__name__
            raise InputError(
                f'{name} takes one input, not {len(inputs)}: write "y ~ {name}(column)"'
            )
        graph = Graph()
        limits: dict[str, Domain] = {}

        def unknown(name: str, lower: float = -math.inf, upper: float = math.inf) -> Term:
            limits.setdefault(name, Domain(name, lower, upper))
            check_size(len(limits), "the number of parameters")
            return graph.parameter(list(limits).index(name))

        value = graph.term(self.term(graph.input(0), unknown))
        return cached_formula(value.nodes, tuple(limits), repr(self), tuple(limits.values()))


def check_size(count: object, what: str, least: int = 1) -> int:
    return checked_count(count, what, MAX_PARAMETERS, least)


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
        check_size(len(basis), "the number of parameters")
        total = sum(graph.parameter(j) * term for j, term in enumerate(basis.values()))
        return cached_formula(graph.term(total).nodes, tuple(basis), repr(self))


@dataclass(frozen=True)
class Polynomial(NamedModel):
    """c0 + c1 x + ... up to `degree`."""

    degree: int

    def term(self, x: Term, p: Unknown) -> Operand:
        degree = check_size(self.degree, "the degree", least=0)
        return sum(p(f"c{k}") * x**k for k in range(degree + 1))


@dataclass(frozen=True)
class Harmonic(NamedModel):
    """mean + cos1 cos(2 pi x / period) + sin1 sin(2 pi x / period) + ... up to `harmonics`.

    Without a `period`, it is the last parameter.
    """

    harmonics: int = 1
    period: float | None = None

    def term(self, x: Term, p: Unknown) -> Operand:
        numbers = range(1, check_size(self.harmonics, "the number of harmonics") + 1)
        if self.period is not None and not 0 < self.period < math.inf:
            raise InputError(f"the period must be positive, not {self.period!r}")
        mean = p("mean")
        waves = [(k, wave, p(f"{wave}{k}")) for k in numbers for wave in ("cos", "sin")]
        phase = x * (2 * math.pi / (self.period or p("period")))
        return sum((size * (k * phase).call(wave) for k, wave, size in waves), mean)
