"""Formulas as graphs of shared operations, and their exact derivatives."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from misspec.models.operations import INTERNAL, OPERATIONS

# ("constant", value), ("parameter", index), ("input", index) or (operation, *earlier nodes).
Node = tuple[Any, ...]

ON_INPUTS = 1
_LARGEST_EXPANDED_POWER = 16


class UntraceableError(TypeError):
    """A callable did something to a term that a graph cannot record."""


class Graph:
    """Nodes in order of evaluation. An operation that is asked for twice is stored once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        # Bit 0: the node depends on an input. Bit j + 1: it depends on parameter j.
        self.depends: list[int] = []
        self._known: dict[Node, int] = {}

    def parameter(self, index: int) -> "Term":
        return self._store(("parameter", index), 2 << index)

    def input(self, index: int) -> "Term":
        return self._store(("input", index), ON_INPUTS)

    def term(self, value: Any) -> "Term":
        if isinstance(value, Term):
            return value
        if isinstance(value, Real) or (isinstance(value, np.ndarray) and value.shape == ()):
            return self._store(("constant", float(value)), 0)
        raise UntraceableError

    def apply(self, operation: str, *arguments: Any) -> "Term":
        terms = [self.term(argument) for argument in arguments]
        depends = 0
        for term in terms:
            depends |= term.depends
        if not depends:
            with np.errstate(all="ignore"):
                return self.term(OPERATIONS[operation].evaluate(*(t.constant for t in terms)))
        if operation == "negative" and depends & ON_INPUTS:
            return terms[0] * -1.0
        if len(terms) == 2 and (simpler := _simplified(operation, *terms)) is not None:
            return self.term(simpler)
        if operation in ("add", "multiply"):
            terms.sort(key=lambda term: term.index)
        return self._store((operation, *(term.index for term in terms)), depends)

    def gradient(self, of: "Term", count: int) -> list["Term"]:
        """The derivatives by the first `count` parameters, by reverse accumulation."""
        gradient = [self.term(0.0)] * count
        adjoints = {of.index: self.term(1.0)}
        for index in range(of.index, -1, -1):
            if index not in adjoints or self.depends[index] <= ON_INPUTS:
                continue
            kind, *operands = self.nodes[index]
            if kind == "parameter":
                gradient[operands[0]] = adjoints[index]
                continue
            arguments = [Term(self, operand) for operand in operands]
            for argument, partial in zip(arguments, OPERATIONS[kind].partials, strict=True):
                if argument.depends > ON_INPUTS:
                    share = adjoints[index] * partial(Term(self, index), *arguments)
                    adjoints[argument.index] = adjoints.get(argument.index, 0.0) + share
        return gradient

    def replay(self, nodes: Sequence[Node], parameters: Sequence[Any]) -> "Term":
        """The last of another graph's nodes, with terms or numbers in place of its parameters."""
        terms: list[Term] = []
        for kind, *operands in nodes:
            if kind == "constant":
                terms.append(self.term(operands[0]))
            elif kind == "parameter":
                terms.append(self.term(parameters[operands[0]]))
            elif kind == "input":
                terms.append(self.input(operands[0]))
            else:
                terms.append(self.apply(kind, *(terms[operand] for operand in operands)))
        return terms[-1]

    def _store(self, node: Node, depends: int) -> "Term":
        if node not in self._known:
            self._known[node] = len(self.nodes)
            self.nodes.append(node)
            self.depends.append(depends)
        return Term(self, self._known[node])


def _simplified(operation: str, left: "Term", right: "Term") -> Any:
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


def _gathered(left: "Term", right: "Term") -> Any:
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
    kind, *operands = term.graph.nodes[term.index]
    if kind != "multiply" or sum(term.graph.depends[k] & ON_INPUTS for k in operands) != 1:
        return [term]
    return [Term(term.graph, operand) for operand in operands]


def _expanded_power(base: "Term", exponent: float) -> Any:
    if exponent == 0.5:
        return base.call("sqrt")
    if not exponent.is_integer() or abs(exponent) > _LARGEST_EXPANDED_POWER:
        return None
    if exponent <= 0:
        return 1 / base**-exponent if exponent else 1.0
    half = (base ** (exponent // 2)).call("square")
    return half * base if exponent % 2 else half


def _binary(operation: str, *, swapped: bool = False) -> Any:
    def method(self: "Term", other: Any) -> "Term":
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
    def constant(self) -> float | None:
        return None if self.depends else self.graph.nodes[self.index][1]

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Everything up to this term, which identifies the formula."""
        return tuple(self.graph.nodes[: self.index + 1])

    def call(self, operation: str, *others: Any) -> "Term":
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

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options or name not in OPERATIONS or name in INTERNAL:
            raise UntraceableError
        return self.graph.apply(name, *arguments)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is not np.where or len(arguments) != 3:
            raise UntraceableError
        return self.graph.apply("where", *arguments)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UntraceableError

    # Anything that would let a callable branch on a value ends the trace.
    __bool__ = __eq__ = __ne__ = __hash__ = __array__ = _refuse
