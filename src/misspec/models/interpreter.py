"""One compiled kernel that runs any tape of common operations, a vector of rows at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.models.elementary import absolute, exp, log, power, sign, sine, tanh
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import LANES, load, load_within, repeat, square_root, store, store_within

CONSTANT, PARAMETER, INPUT, OUTPUT, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _SCALE = range(9)
_SQRT, _EXP, _LOG, _POWER, _SINE, _TANH, _ABSOLUTE, _SIGN = range(9, 17)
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
    "negative": (_SCALE, -1.0),
    "sqrt": (_SQRT, 0.0),
    "exp": (_EXP, 0.0),
    "log": (_LOG, 1.0),
    "log2": (_LOG, 1 / math.log(2)),
    "log10": (_LOG, 1 / math.log(10)),
    "power": (_POWER, 0.0),
    "sin": (_SINE, 0.0),
    "cos": (_SINE, 0.5),
    "tanh": (_TANH, 0.0),
    "absolute": (_ABSOLUTE, 0.0),
    "sign": (_SIGN, 0.0),
}
_CACHE_LINE = 64
_NO_COLUMNS = np.empty((0, 0, 0))
_STEP = np.dtype(
    [
        ("opcode", np.int64),
        ("result", np.int64),  # This and the operands are registers.
        ("left", np.int64),
        ("right", np.int64),
        ("position", np.int64),  # Of a parameter, an input or an output, among its kind.
        ("value", float),
        ("varies", np.int64),  # By row. The steps that do not come first, and are run once.
    ]
)
# Numba's view of an array of such records has no Python type.
Code = Any


class Step(NamedTuple):
    opcode: int
    result: int
    left: int
    right: int
    position: int
    value: float
    varies: bool


class Program:
    """Steps for the interpreter. With none, it is false: something else must fill the outputs."""

    def __init__(self, steps: list[Step]) -> None:
        self.code: Code = np.array(sorted(steps, key=lambda step: step.varies), _STEP)
        self._room = (2 + max((step.result for step in steps), default=0)) * LANES
        self._inputs = {step.position for step in steps if step.opcode == INPUT}

    def __bool__(self) -> bool:
        return len(self.code) > 0

    def with_columns(self, columns: Floats, problems: int) -> tuple[Code, Floats, Floats]:
        """The code, columns and registers for `interpret`, which itself checks no index."""
        if not self:
            return self.code, _NO_COLUMNS, np.empty(0)
        if not self._inputs.issubset(range(len(columns))):
            raise InputError(f"the model has other inputs than the {len(columns)} given")
        assert columns.shape[1] in (1, problems)
        return self.code, for_kernel(columns), np.empty(self._room)

    def run(self, params: Floats, columns: Floats, out: Floats) -> None:
        """As `Tape.run`, for an `out` in C order."""
        assert len(params) in (1, out.shape[1])
        _run(*self.with_columns(columns, out.shape[1]), for_kernel(params), out)


NO_PROGRAM = Program([])


@routine
def _run(code: Code, columns: Floats, registers: Floats, params: Floats, out: Floats) -> None:
    for problem in range(out.shape[1]):
        own = params[problem if len(params) > 1 else 0]
        interpret(code, own, columns, problem, out, problem, registers)


@routine
def interpret(
    code: Code,
    params: Floats,
    columns: Floats,
    problem: int,
    out: Floats,
    slot: int,
    registers: Floats,
) -> None:
    """Fill out[:, slot] from one problem's `params` (p,) and its part of the `columns`."""
    aligned = -np.int64(registers.ctypes.data) % _CACHE_LINE // registers.itemsize
    source, once = problem if columns.shape[1] > 1 else 0, 0
    for row in range(0, out.shape[2], LANES):
        for index in range(once, len(code)):
            step = code[index]
            once += 1 - step.varies
            opcode, left = step.opcode, load(registers, (aligned + step.left * LANES,))
            right = (aligned + step.right * LANES,)
            if opcode == _MULTIPLY:
                value = left * load(registers, right)
            elif opcode == _ADD:
                value = left + load(registers, right)
            elif opcode == OUTPUT:
                store_within(out, (step.position, slot, row), left)
                continue
            elif opcode == INPUT:
                value = load_within(columns, (step.position, source, row))
            elif opcode == PARAMETER:
                value = repeat(params[step.position])
            elif opcode == CONSTANT:
                value = repeat(step.value)
            elif opcode == _SUBTRACT:
                value = left - load(registers, right)
            elif opcode == _DIVIDE:
                value = left / load(registers, right)
            elif opcode == _SCALE:
                value = left * step.value
            elif opcode == _SQRT:
                value = square_root(left)
            elif opcode == _EXP:
                value = exp(left)
            elif opcode == _LOG:
                value = log(left) * step.value
            elif opcode == _POWER:
                value = power(left, load(registers, right))
            elif opcode == _SINE:
                value = sine(left, step.value)
            elif opcode == _TANH:
                value = tanh(left)
            elif opcode == _ABSOLUTE:
                value = absolute(left)
            else:
                value = sign(left)
            store(registers, (aligned + step.result * LANES,), value)
