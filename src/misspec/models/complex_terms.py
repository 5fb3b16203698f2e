"""Complex formulas as real ones, so that everything that works on a formula works on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from misspec.errors import InputError
from misspec.models.graph import Term

# The name of the imaginary unit. As an input, it is 0 in real rows and 1 in imaginary ones.
IMAGINARY = "1j"


@dataclass(frozen=True)
class ComplexTerm:
    real: Term
    imag: Term

    def __add__(self, other: "ComplexTerm") -> "ComplexTerm":
        return ComplexTerm(self.real + other.real, self.imag + other.imag)

    def __neg__(self) -> "ComplexTerm":
        return ComplexTerm(-self.real, -self.imag)

    def __mul__(self, other: "ComplexTerm") -> "ComplexTerm":
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return ComplexTerm(a * c - b * d, a * d + b * c)

    def inverse(self) -> "ComplexTerm":
        if self.imag.constant == 0:
            return ComplexTerm(1 / self.real, self.imag)
        scale = 1 / (self.real**2 + self.imag**2)
        return ComplexTerm(self.real * scale, -self.imag * scale)

    def turned(self, sign: int) -> "ComplexTerm":
        """Times i, or times -i."""
        return ComplexTerm(-sign * self.imag, sign * self.real)

    def size(self) -> Term:
        return self.real.call("hypot", self.imag)

    def angle(self) -> Term:
        return self.imag.call("arctan2", self.real)


def _polar(size: Term, angle: Term) -> ComplexTerm:
    return ComplexTerm(size * angle.call("cos"), size * angle.call("sin"))


def _exp(z: ComplexTerm) -> ComplexTerm:
    return _polar(z.real.call("exp"), z.imag)


def _log(z: ComplexTerm) -> ComplexTerm:
    return ComplexTerm(z.size().call("log"), z.angle())


def _sinh(z: ComplexTerm) -> ComplexTerm:
    turn = z.imag
    return ComplexTerm(
        z.real.call("sinh") * turn.call("cos"), z.real.call("cosh") * turn.call("sin")
    )


def _cosh(z: ComplexTerm) -> ComplexTerm:
    turn = z.imag
    return ComplexTerm(
        z.real.call("cosh") * turn.call("cos"), z.real.call("sinh") * turn.call("sin")
    )


def _tanh(z: ComplexTerm) -> ComplexTerm:
    """In a form that cannot overflow."""
    level, sine, cosine = z.real.call("tanh"), z.imag.call("sin"), z.imag.call("cos")
    scale = 1 / (cosine**2 + (level * sine) ** 2)
    return ComplexTerm(level * scale, (1 - level**2) * sine * cosine * scale)


_OPERATIONS: dict[str, Callable[..., ComplexTerm]] = {
    "add": lambda u, v: u + v,
    "subtract": lambda u, v: u + -v,
    "multiply": lambda u, v: u * v,
    "divide": lambda u, v: u * v.inverse(),
    "power": lambda u, v: _exp(v * _log(u)),
    "negative": lambda u: -u,
    "square": lambda u: u * u,
    "sqrt": lambda u: _polar(u.size().call("sqrt"), u.angle() / 2),
    "absolute": lambda u: ComplexTerm(u.size(), u.imag * 0),
    "exp": _exp,
    "log": _log,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sin": lambda u: _sinh(u.turned(1)).turned(-1),
    "cos": lambda u: _cosh(u.turned(1)),
    "tan": lambda u: _tanh(u.turned(1)).turned(-1),
}


def by_parts(term: Term, inputs: Sequence[str]) -> Term:
    """The term's real or imaginary part as the input `IMAGINARY` asks; itself without that one."""
    if IMAGINARY not in inputs:
        return term
    graph = term.graph
    unit, zero = graph.input(inputs.index(IMAGINARY)), graph.term(0.0)
    found: list[ComplexTerm] = []
    for index, node in enumerate(term.nodes):
        operands = [found[k] for k in node.operands]
        if index == unit.index:
            found.append(ComplexTerm(zero, graph.term(1.0)))
        elif not operands:
            found.append(ComplexTerm(Term(graph, index), zero))
        elif all(each.imag.constant == 0 for each in operands):
            found.append(ComplexTerm(graph.apply(node.kind, *(z.real for z in operands)), zero))
        elif node.kind in _OPERATIONS:
            found.append(_OPERATIONS[node.kind](*operands))
        else:
            raise InputError(f"{node.kind} is not defined here for complex numbers")
    return unit.call("where", found[-1].imag, found[-1].real)
