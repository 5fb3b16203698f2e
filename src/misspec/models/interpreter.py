"""One compiled kernel that runs any tape of common operations, a tile of rows at a time."""

import math
from copy import copy
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.models.elementary import absolute, arctan, erf, erfc, exp, log, power, sign, sine, tanh
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import (
    LANES,
    aligned,
    load,
    load_within,
    repeat,
    square_root,
    store,
    store_within,
)

CONSTANT, PARAMETER, INPUT, SCALE, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = range(8)
_SQRT, _EXP, _LOG, _POWER, _SINE, _TANH, _ABSOLUTE, _SIGN = range(8, 16)
_ARCTAN, _ERF, _ERFC = range(16, 19)
# Each operation's opcode, and the `value` that goes with it. Comparisons are left to NumPy, since
# the last bit of a logarithm decides on which side of a threshold a round number falls.
OPCODES = {
    "constant": (CONSTANT, 0.0),
    "parameter": (PARAMETER, 0.0),
    "input": (INPUT, 0.0),
    "add": (_ADD, 0.0),
    "subtract": (_SUBTRACT, 0.0),
    "multiply": (_MULTIPLY, 0.0),
    "square": (_MULTIPLY, 0.0),
    "divide": (_DIVIDE, 0.0),
    "negative": (SCALE, -1.0),
    "sqrt": (_SQRT, 0.0),
    "exp": (_EXP, 0.0),
    "log": (_LOG, 1.0),
    "log2": (_LOG, 1 / math.log(2)),
    "log10": (_LOG, 1 / math.log(10)),
    "power": (_POWER, 0.0),
    "sin": (_SINE, 0.0),
    "cos": (_SINE, 0.5),
    "tanh": (_TANH, 0.0),
    "arctan": (_ARCTAN, 0.0),
    "erf": (_ERF, 0.0),
    "erfc": (_ERFC, 0.0),
    "absolute": (_ABSOLUTE, 0.0),
    "sign": (_SIGN, 0.0),
}
_TILE = 256  # Rows at a time, so that a few dozen registers fit the first-level cache.
_STEP = np.dtype(
    [
        ("opcode", np.int64),
        ("result", np.int64),  # This and the operands are registers, the rows of a tile.
        ("left", np.int64),
        ("right", np.int64),
        ("factor", np.int64),  # This and the next are -1 if there is none.
        ("term", np.int64),
        ("position", np.int64),  # Of a parameter or an input, among its kind.
        ("value", float),
        ("own_sign", float),
        ("term_sign", float),
        # Masks for the place in a register: all ones if it varies by row, and else zero.
        ("varies", np.int64),
        ("left_varies", np.int64),
        ("right_varies", np.int64),
        ("factor_varies", np.int64),
        ("term_varies", np.int64),
    ]
)
# Numba's view of an array of such records has no Python type.
Code = Any


class Register(NamedTuple):
    """One that does not vary by row holds a single vector, which is computed once."""

    number: int
    varies: bool


NO_REGISTER = Register(-1, varies=False)


class Step(NamedTuple):
    """An operation, times any factor, plus any term: storing each result would cost more."""

    opcode: int
    result: Register
    left: Register
    right: Register
    factor: Register = NO_REGISTER
    term: Register = NO_REGISTER
    position: int = 0
    value: float = 0.0
    signs: tuple[float, float] = (1.0, 1.0)  # Of the product and of the term, where there is one.


class Program:
    """Steps that leave their `outputs` in the first registers. With no step, it is false."""

    def __init__(self, steps: list[Step], outputs: int) -> None:
        records = [
            (opcode, *(r.number for r in used), position, value, *signs, *(-r.varies for r in used))
            for opcode, *used, position, value, signs in sorted(
                steps, key=lambda s: s.result.varies
            )
        ]
        self.code: Code = np.array(records, _STEP)
        self.outputs = outputs
        self._registers = 1 + max((step.result.number for step in steps), default=0)
        self._inputs = 1 + max((s.position for s in steps if s.opcode == INPUT), default=-1)

    def __bool__(self) -> bool:
        return self.outputs > 0

    def rearranged(self, places: Ints, last: Floats) -> "Program":
        """The same steps with the parameters in other places, and values for the `last` places."""
        program = copy(self)
        program.code = code = self.code.copy()
        for index in np.flatnonzero(code["opcode"] == PARAMETER).tolist():
            step = code[index]
            step["position"] = place = places[step["position"]]
            if place >= len(places) - len(last):
                step["opcode"], step["value"] = CONSTANT, last[place - len(places)]
        return program

    def checked(self, columns: Floats, problems: int) -> Floats:
        """The columns for `interpret`, which itself checks no index."""
        if self._inputs > len(columns):
            raise InputError(f"the model has other inputs than the {len(columns)} given")
        assert columns.shape[1] in (1, problems)
        return for_kernel(columns)

    def tile(self, points: int, more_rows: int = 0, least_width: int = 1) -> Floats:
        """Room for the registers, which a kernel must first make `aligned`."""
        return np.empty((self._registers + more_rows + 1, _tile_width(points, least_width)))

    def run(self, params: Floats, columns: Floats, out: Floats) -> None:
        """As `Tape.run`, for an `out` in C order."""
        assert len(params) in (1, out.shape[1])
        columns = self.checked(columns, out.shape[1])
        _run(self.code, for_kernel(params), columns, self.tile(out.shape[2]), out)


@lru_cache(maxsize=1024)
def _tile_width(points: int, least: int) -> int:
    return -max(min(points, _TILE), least) // LANES * -LANES


NO_PROGRAM = Program([], 0)


@cache
def copying(inputs: int, zeros: int = 0) -> Program:
    """The program whose outputs are its inputs, and then some zeros."""
    registers = [Register(k, varies=True) for k in range(inputs + zeros)]
    steps = [
        Step(INPUT if k < inputs else CONSTANT, r, r, r, position=k)
        for k, r in enumerate(registers)
    ]
    return Program(steps, len(steps))


@routine
def _run(code: Code, params: Floats, columns: Floats, scratch: Floats, out: Floats) -> None:
    tile, (outputs, problems, points) = aligned(scratch), out.shape
    for problem in range(problems):
        own = params[problem if len(params) > 1 else 0]
        for start in range(0, points, tile.shape[1]):
            interpret(code, own, columns, problem, start, tile)
            for k in range(outputs):
                for i in range(0, min(points - start, tile.shape[1]), LANES):
                    store_within(out, (k, problem, start + i), load(tile, (k, i)))


@helper
def interpret(
    code: Code, params: Floats, columns: Floats, problem: int, start: int, tile: Floats
) -> None:
    """Run one problem's `params` (p,) on the rows from `start` on. Tiles must come in order."""
    source = problem if columns.shape[1] > 1 else 0
    width = min(columns.shape[2] - start, tile.shape[1])
    for index in range(len(code)):
        step = code[index]
        opcode, result, first, second = step.opcode, step.result, step.left, step.right
        first_varies, second_varies = step.left_varies, step.right_varies
        factor, factor_varies, term, term_varies = (
            step.factor,
            step.factor_varies,
            step.term,
            step.term_varies,
        )
        i, stop = 0, width if step.varies else 1 - start
        while i < stop:
            left, right = load(tile, (first, i & first_varies)), (second, i & second_varies)
            if opcode == _MULTIPLY:
                value = left * load(tile, right)
            elif opcode == _ADD:
                value = left + load(tile, right)
            elif opcode == INPUT:
                value = load_within(columns, (step.position, source, start + i))
            elif opcode == PARAMETER:
                value = repeat(params[step.position])
            elif opcode == CONSTANT:
                value = repeat(step.value)
            elif opcode == _SUBTRACT:
                value = left - load(tile, right)
            elif opcode == _DIVIDE:
                value = left / load(tile, right)
            elif opcode == SCALE:
                value = left * step.value
            elif opcode == _SQRT:
                value = square_root(left)
            elif opcode == _EXP:
                value = exp(left)
            elif opcode == _LOG:
                value = log(left) * step.value
            elif opcode == _POWER:
                value = power(left, load(tile, right))
            elif opcode == _SINE:
                value = sine(left, step.value)
            elif opcode == _TANH:
                value = tanh(left)
            elif opcode == _ARCTAN:
                value = arctan(left)
            elif opcode == _ERF:
                value = erf(left)
            elif opcode == _ERFC:
                value = erfc(left)
            elif opcode == _ABSOLUTE:
                value = absolute(left)
            else:
                value = sign(left)
            if factor >= 0:
                value *= load(tile, (factor, i & factor_varies))
            if term >= 0:
                value = value * step.own_sign + load(tile, (term, i & term_varies)) * step.term_sign
            store(tile, (result, i), value)
            i += LANES
