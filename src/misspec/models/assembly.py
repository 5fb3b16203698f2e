"""From the nodes of a graph to the interpreter's steps and registers."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from misspec.models.graph import ON_INPUTS, Graph, Term
from misspec.models.interpreter import (
    NO_PROGRAM,
    NO_REGISTER,
    OPCODES,
    SCALE,
    Program,
    Register,
    Step,
)


def _cosh(u: Term) -> Term:
    return (u.call("exp") + (-u).call("exp")) * 0.5


# Operations that have no opcode, in terms of those that do. None of these loses digits.
_COMPOSED: dict[str, Callable[[Term], Term]] = {
    "cosh": _cosh,
    "sinh": lambda u: u.call("tanh") * _cosh(u),
    "expm1": lambda u: (u * 0.5).call("tanh") * (u.call("exp") + 1),
    "expit": lambda u: 1 / ((-u).call("exp") + 1),
    "tan": lambda u: u.call("sin") / u.call("cos"),
}


class _Fused(NamedTuple):
    """The nodes that one step covers, as in `Step`."""

    operation: int
    factor: int | None = None
    term: int | None = None
    signs: tuple[float, float] = (1.0, 1.0)


def assembled(source: Graph, outputs: list[int], needed: list[int]) -> Program:
    """The program for some nodes, which take the `needed` ones, in rising order."""
    graph, terms = Graph(simplify=False), dict[int, Term]()
    for index in needed:
        node = source.nodes[index]
        operands = [terms[i] for i in node.operands]
        if node.kind in _COMPOSED:
            terms[index] = _COMPOSED[node.kind](*operands)
        elif node.kind in OPCODES:
            terms[index] = graph.apply(node.kind, *operands) if operands else graph.leaf(node)
        else:
            return NO_PROGRAM
    return _allocated(graph, [terms[index].index for index in outputs])


def _allocated(graph: Graph, wanted: list[int]) -> Program:
    fused = _fused(graph, wanted)
    reads = {
        index: {*graph.nodes[own.operation].operands, own.factor, own.term} & fused.keys()
        for index, own in fused.items()
    }
    last_use = {read: index for index in fused for read in reads[index]} | dict.fromkeys(wanted)
    outputs: dict[int, list[Register]] = {}
    for row, index in enumerate(wanted):
        outputs.setdefault(index, []).append(Register(row, varies=True))
    steps: list[Step] = []
    registers: dict[int | None, Register] = {None: NO_REGISTER}
    idle: list[Register] = []
    fresh = count(len(wanted))
    for index, own in fused.items():
        idle += [registers[i] for i in reads[index] if last_use[i] == index and registers[i].varies]
        copies, varies = outputs.get(index, []), _varies(graph, index)
        result = (
            (copies or idle).pop() if varies and (copies or idle) else Register(next(fresh), varies)
        )
        node, registers[index] = graph.nodes[own.operation], result
        (opcode, value), operands = (
            OPCODES[node.kind],
            [registers[i] for i in node.operands] or [result],
        )
        used = operands[0], operands[-1], registers[own.factor], registers[own.term]
        steps.append(Step(opcode, result, *used, node.position, value + node.value, own.signs))
        steps += [Step(SCALE, copy, result, result, value=1.0) for copy in copies]
    return Program(steps, len(wanted))


def _fused(graph: Graph, wanted: list[int]) -> dict[int, _Fused]:
    """A product or a sum takes over the step of an operand that nothing else reads."""
    readers = Counter(wanted + [i for node in graph.nodes for i in node.operands])
    steps: dict[int, _Fused] = {}
    for index, (kind, operands, *_) in enumerate(graph.nodes):
        steps[index] = _Fused(index)
        for side in (1, 0) if kind in ("multiply", "add", "subtract") else ():
            inner, other = operands[side], operands[1 - side]
            own, alike = steps[inner], _varies(graph, inner) == _varies(graph, index)
            if readers[inner] > 1 or not alike or own.term is not None:
                continue
            if kind != "multiply":
                signs = (1.0, 1.0) if kind == "add" else (-1.0, 1.0) if side else (1.0, -1.0)
                steps[index] = steps.pop(inner)._replace(term=other, signs=signs)
                break
            if own.factor is None:
                steps[index] = steps.pop(inner)._replace(factor=other)
                break
    return steps


def _varies(graph: Graph, index: int) -> bool:
    return bool(graph.depends[index] & ON_INPUTS)
