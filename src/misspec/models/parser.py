"""Expressions to graphs. The text is only ever matched against this grammar, never run."""

import math
import re
from collections.abc import Callable
from functools import lru_cache

from misspec.errors import InputError
from misspec.models.complex_terms import IMAGINARY
from misspec.models.graph import Graph, Term
from misspec.models.operations import INTERNAL, OPERATIONS

MAX_LENGTH = 10_000
MAX_NESTING = 50

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:j\b)?)
    |(?:(?:np|numpy|math)\.)?(?P<name>[^\W\d]\w*)
    |`(?P<quoted>[^`]+)`
    |(?P<symbol>\*\*|<=|>=|==|\S))""",
    re.VERBOSE,
)
_ALIASES = {
    "abs": "absolute", "ln": "log", "pow": "power", "max": "maximum", "min": "minimum",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh", "lgamma": "gammaln",
}  # fmt: skip
_COMPARISONS: dict[str, Callable[[Term, Term], Term]] = {
    "<": Term.__lt__,
    "<=": Term.__le__,
    ">": Term.__gt__,
    ">=": Term.__ge__,
    "==": lambda left, right: left.call("equal", right),
}


def parse(text: str, graph: Graph, resolve: Callable[[str], Term]) -> Term:
    """The expression as a term, with `resolve` giving the term for each name."""
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"the expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}"
        )
    return _Parser(text, graph, resolve).whole()


@lru_cache(maxsize=256)
def names_in(text: str) -> tuple[str, ...]:
    """The inputs and parameters that an expression names, in order of first appearance."""
    graph = Graph()
    seen: dict[str, int] = {}
    parse(text, graph, lambda name: graph.input(seen.setdefault(name, len(seen))))
    return tuple(seen)


def split_formula(text: str) -> tuple[str, str]:
    """The two sides of "y ~ model" or "y = model". The first is empty where there is none."""
    sides = re.fullmatch(r"((?:`[^`]*`|[^`~=<>])*)(?:~|=(?!=))(.*)", text, re.DOTALL)
    return (sides[1].strip(), sides[2].strip()) if sides else ("", text.strip())


class _Parser:
    def __init__(self, text: str, graph: Graph, resolve: Callable[[str], Term]) -> None:
        self._graph, self._resolve, self._depth = graph, resolve, 0
        self._tokens = [
            (kind, match[kind], match.start(kind))
            for match in _TOKEN.finditer(text.rstrip())
            if (kind := match.lastgroup)
        ]
        self._tokens.append(("end", "", len(text)))
        self._tokens.reverse()

    def whole(self) -> Term:
        term = self._comparison()
        if self._tokens[-1][0] != "end":
            raise self._unexpected("an operator such as * or +")
        return term

    def _comparison(self) -> Term:
        term = self._sum()
        symbol = self._accept(*_COMPARISONS)
        return _COMPARISONS[symbol](term, self._sum()) if symbol else term

    def _sum(self) -> Term:
        term = self._product()
        while symbol := self._accept("+", "-"):
            term = term.call("add" if symbol == "+" else "subtract", self._product())
        return term

    def _product(self) -> Term:
        term = self._signed()
        while symbol := self._accept("*", "/"):
            term = term.call("multiply" if symbol == "*" else "divide", self._signed())
        return term

    def _signed(self) -> Term:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"the expression is nested more than {MAX_NESTING} deep")
        if symbol := self._accept("+", "-"):
            term = -self._signed() if symbol == "-" else self._signed()
        else:
            term = self._atom()
            if self._accept("**", "^"):
                term = term ** self._signed()
        self._depth -= 1
        return term

    def _atom(self) -> Term:
        if self._accept("("):
            term = self._comparison()
            self._close()
            return term
        kind, word, _ = self._tokens[-1]
        if kind in ("symbol", "end"):
            raise self._unexpected("a name, a number or (")
        self._tokens.pop()
        if kind == "number":
            number = self._graph.term(float(word.removesuffix("j")))
            return number * self._resolve(IMAGINARY) if word.endswith("j") else number
        if kind == "name" and self._accept("("):
            return self._call(word)
        return self._graph.term(math.pi) if (kind, word) == ("name", "pi") else self._resolve(word)

    def _call(self, function: str) -> Term:
        operation = _ALIASES.get(function, function)
        if operation not in OPERATIONS or operation in INTERNAL:
            raise InputError(
                f"the expression calls {function!r}, which is not a known function; "
                f"for a product, write {function}*(...)"
            )
        arguments = [self._comparison()]
        while self._accept(","):
            arguments.append(self._comparison())
        self._close()
        if len(arguments) != (expected := len(OPERATIONS[operation].partials)):
            raise InputError(f"{function} takes {expected} argument(s), not {len(arguments)}")
        return self._graph.apply(operation, *arguments)

    def _close(self) -> None:
        if not self._accept(")"):
            raise self._unexpected("an operator or )")

    def _accept(self, *symbols: str) -> str | None:
        kind, word, _ = self._tokens[-1]
        return self._tokens.pop()[1] if kind == "symbol" and word in symbols else None

    def _unexpected(self, expected: str) -> InputError:
        kind, word, position = self._tokens[-1]
        found = "its end" if kind == "end" else f"{word!r} at character {position + 1}"
        return InputError(f"the expression needs {expected}, but has {found}")
