"""A formula as a list of arithmetic steps, whose reading can run nothing but that arithmetic."""

from collections.abc import Sequence

from misspec.errors import InputError
from misspec.models.formula import Formula
from misspec.models.graph import Graph, Term
from misspec.models.operations import OPERATIONS

MOST_STEPS = 100_000

# ["input", name], ["parameter", name], ["constant", text], or an operation and earlier steps.
Step = Sequence[str | int]


def steps_of(formula: Formula, inputs: Sequence[str]) -> list[Step]:
    def step(kind: str, operands: Sequence[int], position: int, value: float) -> Step:
        if kind == "constant":
            return [kind, repr(value)]
        if kind in ("input", "parameter"):
            return [kind, (inputs if kind == "input" else formula.names)[position]]
        return [kind, *operands]

    return [step(node.kind, node.operands, node.position, node.value) for node in formula.nodes]


def formula_of(
    steps: Sequence[Step], inputs: Sequence[str], names: tuple[str, ...], text: str
) -> Formula:
    if not 0 < len(steps) <= MOST_STEPS:
        raise InputError(f"a model has from 1 to {MOST_STEPS:,} steps, not {len(steps):,}")
    graph, terms = Graph(), list[Term]()
    for kind, *operands in steps:
        if kind == "constant":
            terms.append(graph.term(float(operands[0])))
        elif kind == "input":
            terms.append(graph.input(inputs.index(operands[0])))
        elif kind == "parameter":
            terms.append(graph.parameter(names.index(operands[0])))
        elif kind in OPERATIONS and len(operands) == len(OPERATIONS[kind].partials):
            terms.append(graph.apply(kind, *(terms[int(k)] for k in operands)))
        else:
            raise InputError(f"the model has the unknown step {kind!r}")
    return Formula(terms[-1].nodes, names, text)
