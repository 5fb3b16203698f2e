"""The direct solution for parameters in which a model is linear."""

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine, subroutine
from misspec.runtime.lane_math import for_kernel
from misspec.solve.problems import Problems
from misspec.solve.sweep import (
    NOTHING_HELD,
    Supplies,
    Sweep,
    cross_products,
    filled,
    hold,
    laid_out,
    refill,
    supplies_at,
    triangulate,
)
from misspec.solve.triangular import back_substitute, forward_substitute, promised_gain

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
    params, chosen = params.copy(), np.array(by, np.int64)
    kept = NOTHING_HELD if held is None else held.take(chosen, 1)
    params[:, chosen] = 0.0 if held is None else np.where(kept, params[:, chosen], 0.0)
    given, rss = supplies_at(problems, params, by), np.empty(len(params))
    lower, upper = for_kernel(problems.lower), for_kernel(problems.upper)
    matrices = np.empty((2, len(by) + 1, len(by) + 1))
    _solve_each(given, lower, upper, chosen, kept, refine, params, rss, matrices)
    return params, rss


@routine
def _solve_each(
    given: Supplies,
    lower: Floats,
    upper: Floats,
    chosen: Ints,
    held: Bools,
    refine: bool,
    solved: Floats,
    rss: Floats,
    matrices: Floats,
) -> None:
    sweep, factor, products = laid_out(given), matrices[0], matrices[1]
    count, step, best = len(chosen), sweep.step, sweep.other
    for problem in range(len(solved)):
        params = solved[problem]
        hold(sweep, held, problem)
        total = cross_products(sweep, params, problem, products)
        triangulate(sweep, params, problem, products, factor)
        back_substitute(factor, best)
        pivot = 1.0
        for j in range(count):
            pivot = min(pivot, factor[j, j] / sweep.norms[j])
        if refine and pivot < _REFINE_BELOW:
            for j in range(count):
                for k in range(count):
                    products[j, k] = factor[j, k]
            for _ in range(1 if pivot > _REFINE_TWICE_BELOW else 2):
                _exact_gradient(sweep, params, problem, best, step)
                forward_substitute(factor, step)
                for j in range(count):
                    products[j, count] = step[j]
                back_substitute(products, step)
                for j in range(count):
                    best[j] += step[j]
        for j, own in enumerate(chosen):
            best[j] = min(max(best[j], lower[own]), upper[own])
            if not (held.size and held[problem, j]):
                params[own] = best[j]
        rss[problem] = abs(total - promised_gain(factor, best))


@subroutine
def _exact_gradient(
    sweep: Sweep, params: Floats, problem: int, best: Floats, gradient: Floats
) -> None:
    """J'(y - J best) in twice the working precision, which wins back what conditioning cost."""
    count, tile, lost = len(best), sweep.tile, sweep.spare[0]
    lost[:count] = 0.0
    gradient[:] = 0.0
    for start in range(0, sweep.y.shape[1], tile.shape[1]):
        refill(sweep, params, problem, start)
        for i in range(filled(sweep, start)):
            residual, rest = tile[count, i], 0.0
            for j in range(count):
                residual, error = _add_product(residual, -best[j], tile[j, i])
                rest += error
            for j in range(count):
                gradient[j], error = _add_product(gradient[j], residual, tile[j, i])
                lost[j] += error + rest * tile[j, i]
    for j in range(count):
        gradient[j] += lost[j]


@subroutine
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
