"""What the calls of named models in one expression bring to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from misspec.errors import InputError
from misspec.models.base import Domain
from misspec.models.families import NamedModel, check_size
from misspec.models.graph import Term


@dataclass
class NamedCall:
    """As in Peaks(x, 3, width=w, area[sample]). A name without its number means every peak's."""

    kind: type[NamedModel]
    x: Term
    options: dict[str, Any] = field(default_factory=dict)
    replacements: dict[str, Term] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # With their brackets.


class Scope:
    """The names of an expression: those that it writes, and those that named models bring."""

    def __init__(self, resolve: Callable[[str], Term]) -> None:
        self._resolve = resolve
        self._stems: dict[int, str] = {}  # The names so far, by their nodes.
        self.brought: set[str] = set()
        self.limits: list[Domain] = []

    def name(self, stem: str, label: str = "") -> Term:
        term = self._resolve(stem + label)
        self._stems[term.index] = stem
        return term

    def call(self, call: NamedCall) -> Term:
        taken, kind = set(self._stems.values()), call.kind
        known: dict[str, None] = {}

        def unknown(name: str, lower: float = -math.inf, upper: float = math.inf) -> Term:
            stem = name.rstrip("0123456789")
            known.update({name: None, stem: None})
            if (term := call.replacements.get(name, call.replacements.get(stem))) is None:
                own = next(n for k in count(1) if (n := name + f"_{k}" * (k > 1)) not in taken)
                label = call.labels.get(name, call.labels.get(stem, ""))
                self.brought.add(own + label)
                check_size(len(self.brought), "the number of parameters")
                term = self.name(own, label)
            if term.index in self._stems:
                self.limits.append(Domain(self._stems[term.index], lower, upper))
            return term

        try:
            value = call.x.graph.term(kind(**call.options).term(call.x, unknown))
        except TypeError as error:
            raise InputError(f"the options of {kind.__name__} cannot be used: {error}") from error
        if strangers := [name for name in (*call.replacements, *call.labels) if name not in known]:
            raise InputError(
                f"{kind.__name__} has no option or parameter {strangers[0]!r}; "
                f"its parameters are {', '.join(known)}"
            )
        return value
