"""Expressions to graphs. The text is only ever matched against this grammar, never run."""

import inspect
import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from misspec.errors import InputError
from misspec.models.base import Domain
from misspec.models.complex_terms import IMAGINARY
from misspec.models.families import NamedModel
from misspec.models.graph import Graph, Term
from misspec.models.named import NAMED_MODELS
from misspec.models.named_calls import NamedCall, Scope
from misspec.models.operations import INTERNAL, OPERATIONS

MAX_LENGTH = 10_000
MAX_NESTING = 50

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:j\b)?)
    |(?:(?:np|numpy|math)\.)?(?P<name>[^\W\d]\w*)
    |`(?P<quoted>[^`]+)`
    |\[(?P<label>[^\]]+)\]
    |(?P<symbol>\*\*|<=|>=|==|\S))""",
    re.VERBOSE,
)
_ALIASES = {
    "abs": "absolute", "ln": "log", "pow": "power", "max": "maximum", "min": "minimum",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh", "lgamma": "gammaln",
}  # fmt: skip
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_COMPARISONS: dict[str, Callable[[Term, Term], Term]] = {
    "<": Term.__lt__,
    "<=": Term.__le__,
    ">": Term.__gt__,
    ">=": Term.__ge__,
    "==": lambda left, right: left.call("equal", right),
}


def parse(text: str, graph: Graph, resolve: Callable[[str], Term]) -> Term:
    """The expression as a term, with `resolve` giving the term for each name."""
    return _Parser(text, graph, resolve).whole()


class Vocabulary(NamedTuple):
    """An expression's inputs and parameters in order, and those that its named models brought."""

    names: tuple[str, ...]
    brought: frozenset[str]
    limits: tuple[Domain, ...]


@lru_cache(maxsize=256)
def vocabulary(text: str) -> Vocabulary:
    graph = Graph()
    seen: dict[str, int] = {}
    parser = _Parser(text, graph, lambda name: graph.input(seen.setdefault(name, len(seen))))
    parser.whole()
    return Vocabulary(tuple(seen), frozenset(parser.scope.brought), tuple(parser.scope.limits))


def names_in(text: str) -> tuple[str, ...]:
    """The inputs and parameters that an expression names, in order of first appearance."""
    return vocabulary(text).names


def split_name(name: str) -> tuple[str, str]:
    """ec50[drug] as ("ec50", "drug"). The second is empty for a plain name."""
    parts = re.fullmatch(r"([^\[]+)\[(.+)\]", name, re.DOTALL)
    return (parts[1], parts[2]) if parts else (name, "")


def split_formula(text: str) -> tuple[str, str]:
    """The two sides of "y ~ model" or "y = model". The first is empty where there is none."""
    depth = 0
    for token in re.finditer(r"`[^`]*`|\[[^\]]*\]|[<>=]=|[()~=]", text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "~" or (token[0] == "=" and depth <= 0):
            return text[: token.start()].strip(), text[token.end() :].strip()
    return "", text.strip()


class _Token(NamedTuple):
    kind: str
    word: str
    position: int


class _Parser:
    def __init__(self, text: str, graph: Graph, resolve: Callable[[str], Term]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"the expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}"
            )
        self._graph, self.scope, self._depth = graph, Scope(resolve), 0
        self._tokens = [
            _Token(kind, match[kind], match.start(kind))
            for match in _TOKEN.finditer(text.rstrip())
            if (kind := match.lastgroup)
        ]
        self._tokens.append(_Token("end", "", len(text)))
        self._tokens.reverse()

    def whole(self) -> Term:
        term = self._comparison()
        if self._tokens[-1].kind != "end":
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
        if kind in ("symbol", "label", "end"):
            raise self._unexpected("a name, a number or (")
        self._tokens.pop()
        if kind == "number":
            number = self._graph.term(float(word.removesuffix("j")))
            return number * self.scope.name(IMAGINARY) if word.endswith("j") else number
        if kind == "name" and self._accept("("):
            return self._call(word)
        if (kind, word) == ("name", "pi"):
            return self._graph.term(math.pi)
        return self.scope.name(word, self._label())

    def _label(self) -> str:
        """The brackets that follow a name, if any."""
        if self._tokens[-1].kind != "label":
            return ""
        label = self._tokens.pop().word.strip()
        return f"[{label[1:-1] if re.fullmatch('`[^`]+`', label) else label}]"

    def _call(self, function: str) -> Term:
        if named := NAMED_MODELS.get(function.lower().replace("_", "")):
            return self.scope.call(self._named_call(named))
        operation = _ALIASES.get(function, function)
        if operation not in OPERATIONS or operation in INTERNAL:
            raise InputError(
                f"the expression calls {function!r}, which is not a known function; "
                f"for a product, write {function}*(...). The named models are "
                + ", ".join(model.__name__ for model in NAMED_MODELS.values())
            )
        arguments = [self._comparison()]
        while self._accept(","):
            arguments.append(self._comparison())
        self._close()
        if len(arguments) != (expected := len(OPERATIONS[operation].partials)):
            raise InputError(f"{function} takes {expected} argument(s), not {len(arguments)}")
        return self._graph.apply(operation, *arguments)

    def _named_call(self, kind: type[NamedModel]) -> NamedCall:
        call = NamedCall(kind, self._comparison())
        options = list(inspect.signature(kind).parameters)
        while self._accept(","):
            word, after = self._tokens[-1].word, self._tokens[-2:][0]
            if after.kind == "label":
                self._tokens.pop()
                call.labels[word] = self._label()
            elif after.word == "=":
                del self._tokens[-2:]
                if word in options:
                    call.options[word] = self._option()
                else:
                    call.replacements[word] = self._comparison()
            elif len(call.options) < len(options):
                call.options[options[len(call.options)]] = self._option()
            else:
                raise self._unexpected(f"no more than {len(options)} option(s) for {kind.__name__}")
        self._close()
        return call

    def _option(self) -> object:
        quote = self._accept("'", '"')
        if self._tokens[-1].kind not in ("number", "name"):
            raise self._unexpected("a number or a word")
        kind, word, _ = self._tokens.pop()
        if quote and not self._accept(quote):
            raise self._unexpected(quote)
        if kind == "number":
            return int(word) if word.isdigit() else float(word)
        return _WORDS.get(word.lower(), word.lower())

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
