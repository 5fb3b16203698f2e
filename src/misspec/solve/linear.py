"""The direct solution for parameters in which a model is linear."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.models.interpreter import Code, interpret
from misspec.runtime.kernels import routine, strict_kernel
from misspec.solve.problems import Problems
from misspec.solve.triangular import (
    CHUNK,
    back_substitute,
    forward_substitute,
    promised_gain,
    triangulate,
    weigh,
)

# Of a column's length, the share that the earlier ones leave. Below the first, a digit is lost and
# one refinement wins it back; below the second it takes two.
_REFINE_BELOW, _REFINE_TWICE_BELOW = 0.1, 1e-4
_SPLITTER = 2.0**27 + 1  # Splits a double into halves whose products are exact.


def solve_linear(
    problems: Problems,
    params: Floats,
    by: tuple[int, ...],
    held: Bools | None = None,
    *,
    refine: bool = False,
) -> tuple[Floats, Floats]:
    """`params` with those in `by` at their best, clipped to the bounds, and the sums of squares."""
    model, chosen = problems.model, np.array(by, np.int64)
    params, program = params.copy(), model.program(by)
    kept = np.zeros((len(params), len(by)), bool) if held is None else held.take(chosen, 1)
    params[:, chosen] = 0.0 if held is None else np.where(kept, params[:, chosen], 0.0)
    if program:
        work = np.empty((len(by) + 1, 1, problems.y.shape[1]))
    else:
        work = model.evaluate(params, problems.inputs, by)
    rss = np.empty(len(params))
    space = np.empty((2, len(by) + 1, len(by) + 1)), np.empty((len(by) + 5, CHUNK))
    data = problems.for_kernels
    running = program.with_columns(problems.inputs.columns, len(params))
    _solve_each(work, *running, *data, chosen, kept, model.precision, refine, params, rss, *space)
    return params, rss


@routine
def hold(work: Floats, slot: int, held: Bools) -> int:
    """Clear the columns of the held parameters, and count them."""
    count = 0
    for j in range(len(held)):
        if held[j]:
            work[j, slot, :] = 0.0
            count += 1
    return count


@routine
def _solve_each(
    work: Floats,
    code: Code,
    columns: Floats,
    registers: Floats,
    y: Floats,
    root_weights: Floats,
    lower: Floats,
    upper: Floats,
    chosen: Ints,
    held: Bools,
    precision: float,
    refine: bool,
    solved: Floats,
    rss: Floats,
    factors: Floats,
    scratch: Floats,
) -> None:
    """Without `code`, `work` holds each problem's linearization."""
    count = len(work) - 1
    factor, refinement, lost, rows = factors[0], factors[1], scratch[3], scratch[4:]
    norms, step, params = scratch[0, :count], scratch[1, :count], scratch[2, :count]
    for problem in range(len(y)):
        slot = 0 if len(code) else problem
        if len(code):
            interpret(code, solved[problem], columns, problem, work, slot, registers)
        hold(work, slot, held[problem])
        total = weigh(work, slot, y, root_weights, problem)
        triangulate(work, slot, precision, factor, norms, rows)
        back_substitute(factor, params)
        pivot = 1.0
        for j in range(count):
            pivot = min(pivot, factor[j, j] / norms[j])
        if refine and pivot < _REFINE_BELOW:
            for j in range(count):
                for k in range(count):
                    refinement[j, k] = factor[j, k]
            for _ in range(1 if pivot > _REFINE_TWICE_BELOW else 2):
                _exact_gradient(work, slot, params, step, lost)
                forward_substitute(factor, step)
                for j in range(count):
                    refinement[j, count] = step[j]
                back_substitute(refinement, step)
                for j in range(count):
                    params[j] += step[j]
        for j, own in enumerate(chosen):
            params[j] = min(max(params[j], lower[own]), upper[own])
            if not held[problem, j]:
                solved[problem, own] = params[j]
        rss[problem] = abs(total - promised_gain(factor, params))


@strict_kernel
def _exact_gradient(
    work: Floats, problem: int, params: Floats, gradient: Floats, lost: Floats
) -> None:
    """J'(y - J params) in twice the working precision, which wins back what conditioning cost."""
    count = len(params)
    lost[:count] = 0.0
    gradient[:] = 0.0
    for i in range(work.shape[2]):
        residual, rest = work[count, problem, i], 0.0
        for j in range(count):
            residual, error = _add_product(residual, -params[j], work[j, problem, i])
            rest += error
        for j in range(count):
            gradient[j], error = _add_product(gradient[j], residual, work[j, problem, i])
            lost[j] += error + rest * work[j, problem, i]
    for j in range(count):
        gradient[j] += lost[j]


@strict_kernel
def _add_product(total: float, left: float, right: float) -> tuple[float, float]:
    """total + left * right as rounded, and the rounding error (Dekker's and Knuth's identities)."""
    product = left * right
    left_high, right_high = left * _SPLITTER, right * _SPLITTER
    left_high, right_high = left_high - (left_high - left), right_high - (right_high - right)
    left_low, right_low = left - left_high, right - right_high
    error = left_high * right_high - product + left_high * right_low + left_low * right_high
    error += left_low * right_low
    result = total + product
    added = result - total
    return result, error + (total - (result - added)) + (product - added)
