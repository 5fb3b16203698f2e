"""Formulas as graphs of shared operations, and their exact derivatives."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from misspec.models.operations import INTERNAL, OPERATIONS

Operand: TypeAlias = "Term | float"

ON_INPUTS = 1
_LARGEST_EXPANDED_POWER = 16
_NUMBERS = (float, int, Real, np.bool_)  # The abstract class is slow to ask.


class Node(NamedTuple):
    """A "constant", a "parameter", an "input", or an operation on earlier nodes."""

    kind: str
    operands: tuple[int, ...] = ()
    position: int = 0  # Of a parameter or an input, among its kind.
    value: float = 0.0  # Of a constant.


def parameter_bit(position: int) -> int:
    """The bit that marks a node as depending on this parameter."""
    return 2 << position


class UntraceableError(TypeError):
    """A callable did something to a term that a graph cannot record."""


class Graph:
    """Nodes in order of evaluation. An operation that is asked for twice is stored once."""

    def __init__(self, *, simplify: bool = True) -> None:
        self._simplify = simplify
        self.nodes: list[Node] = []
        # Bit 0: the node depends on an input. Bit j + 1: it depends on parameter j.
        self.depends: list[int] = []
        self._known: dict[Node, int] = {}

    def parameter(self, index: int) -> "Term":
        return self._store(Node("parameter", position=index), parameter_bit(index))

    def input(self, index: int) -> "Term":
        return self._store(Node("input", position=index), ON_INPUTS)

    def leaf(self, node: Node) -> "Term":
        """Another graph's constant, parameter or input."""
        if node.kind == "constant":
            return self.term(node.value)
        return (self.input if node.kind == "input" else self.parameter)(node.position)

    def term(self, value: object) -> "Term":
        if isinstance(value, Term):
            return value
        if isinstance(value, _NUMBERS) or (isinstance(value, np.ndarray) and value.shape == ()):
            return self._store(Node("constant", value=float(value)), 0)
        raise UntraceableError

    def apply(self, operation: str, *arguments: object) -> "Term":
        terms = [self.term(argument) for argument in arguments]
        depends = 0
        for term in terms:
            depends |= term.depends
        if not depends:
            with np.errstate(all="ignore"):
                return self.term(OPERATIONS[operation].evaluate(*(t.constant for t in terms)))
        if self._simplify:
            if operation == "negative" and depends & ON_INPUTS:
                return terms[0] * -1.0
            if len(terms) == 2 and (simpler := _simplified(operation, *terms)) is not None:
                return self.term(simpler)
            if operation in ("add", "multiply"):
                terms.sort(key=lambda term: term.index)
        return self._store(Node(operation, tuple(term.index for term in terms)), depends)

    def gradient(self, of: "Term", count: int) -> list["Term"]:
        """The derivatives by the first `count` parameters, by reverse accumulation."""
        gradient = [self.term(0.0)] * count
        adjoints = {of.index: self.term(1.0)}
        for index in range(of.index, -1, -1):
            if index not in adjoints or self.depends[index] <= ON_INPUTS:
                continue
            node = self.nodes[index]
            if node.kind == "parameter":
                gradient[node.position] = adjoints[index]
                continue
            arguments = [Term(self, operand) for operand in node.operands]
            for argument, partial in zip(arguments, OPERATIONS[node.kind].partials, strict=True):
                if argument.depends > ON_INPUTS:
                    share = adjoints[index] * partial(Term(self, index), *arguments)
                    adjoints[argument.index] = adjoints.get(argument.index, 0.0) + share
        return gradient

    def replay(self, nodes: Sequence[Node], parameters: Sequence[Operand]) -> "Term":
        """The last of another graph's nodes, with terms or numbers in place of its parameters."""
        terms: list[Term] = []
        for node in nodes:
            if node.kind == "parameter":
                terms.append(self.term(parameters[node.position]))
            elif node.operands:
                terms.append(self.apply(node.kind, *(terms[k] for k in node.operands)))
            else:
                terms.append(self.leaf(node))
        return terms[-1]

    def _store(self, node: Node, depends: int) -> "Term":
        if node not in self._known:
            self._known[node] = len(self.nodes)
            self.nodes.append(node)
            self.depends.append(depends)
        return Term(self, self._known[node])


def _simplified(operation: str, left: "Term", right: "Term") -> "Operand | None":
    """A cheaper form of the operation, or None."""
    if operation in ("add", "multiply") and left.constant is not None:
        left, right = right, left
    constant = right.constant
    if operation in ("add", "subtract") and constant == 0:
        return left
    if operation in ("multiply", "divide", "power") and constant == 1:
        return left
    if operation == "multiply" and constant == 0:
        return 0.0
    per_problem = right.depends and not right.depends & ON_INPUTS
    if operation == "divide" and per_problem and left.depends & ON_INPUTS:
        return left * (1 / right)
    if operation == "multiply":
        return _gathered(left, right)
    if operation == "power" and constant is not None:
        return _expanded_power(left, constant)
    return None


def _gathered(left: "Term", right: "Term") -> "Operand | None":
    """A product with all its factors that are the same in every row joined into one, or None.

    The chain rule makes long runs of them, and each would cost a pass over the data.
    """
    factors = [*_factors(left), *_factors(right)]
    if len(factors) == 2:
        return None
    varying = math.prod(factor for factor in factors if factor.depends & ON_INPUTS)
    return varying * math.prod(factor for factor in factors if not factor.depends & ON_INPUTS)


def _factors(term: "Term") -> list["Term"]:
    """The two factors of a product in which only one varies by row; else the term itself."""
    factors = term.operands
    if term.node.kind != "multiply" or sum(each.depends & ON_INPUTS for each in factors) != 1:
        return [term]
    return factors


def _expanded_power(base: "Term", exponent: float) -> "Operand | None":
    if exponent == 0.5:
        return base.call("sqrt")
    if not exponent.is_integer() or abs(exponent) > _LARGEST_EXPANDED_POWER:
        return None
    if exponent <= 0:
        return 1 / base**-exponent if exponent else 1.0
    half = (base ** (exponent // 2)).call("square")
    return half * base if exponent % 2 else half


def _binary(operation: str, *, swapped: bool = False) -> Callable[["Term", Operand], "Term"]:
    def method(self: "Term", other: Operand) -> "Term":
        return self.graph.apply(operation, *((other, self) if swapped else (self, other)))

    return method


class Term:
    """A node that arithmetic and NumPy's ufuncs extend into a larger formula."""

    __slots__ = ("graph", "index")

    def __init__(self, graph: Graph, index: int) -> None:
        self.graph, self.index = graph, index

    @property
    def depends(self) -> int:
        return self.graph.depends[self.index]

    @property
    def node(self) -> Node:
        return self.graph.nodes[self.index]

    @property
    def operands(self) -> list["Term"]:
        return [Term(self.graph, index) for index in self.node.operands]

    @property
    def constant(self) -> float | None:
        return None if self.depends else self.node.value

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Everything up to this term, which identifies the formula."""
        return tuple(self.graph.nodes[: self.index + 1])

    def call(self, operation: str, *others: Operand) -> "Term":
        return self.graph.apply(operation, self, *others)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swapped=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", swapped=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swapped=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", swapped=True)
    __lt__, __gt__ = _binary("less"), _binary("less", swapped=True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", swapped=True)

    def __neg__(self) -> "Term":
        return self.call("negative")

    def __pos__(self) -> "Term":
        return self

    def __abs__(self) -> "Term":
        return self.call("absolute")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *arguments: object, **options: object
    ) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options or name not in OPERATIONS or name in INTERNAL:
            raise UntraceableError
        return self.graph.apply(name, *arguments)
