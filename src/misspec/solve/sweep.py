"""Kernels that pass over one problem's rows, a tile at a time, and reduce them to a triangle.

A tile's first rows are the weighted Jacobian's columns and then the weighted residuals, with zeros
past the last point. It stays in the first-level cache, however long the data are.
"""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.models.elementary import absolute
from misspec.models.interpreter import Code, Program, copying, interpret
from misspec.runtime.kernels import helper, subroutine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import (
    LANES,
    aligned,
    if_less,
    lane_numbers,
    load,
    load_within,
    repeat,
    store,
    sum_lanes,
)
from misspec.solve.problems import Problems
from misspec.solve.triangular import absorb, cholesky, deflate

NOTHING_HELD = np.empty((0, 0), bool)
# Below this share of a column's square left by the earlier ones, Cholesky loses too many digits.
_CHOLESKY_PIVOT = 1e-4
# Beyond the first, or its inverse, a column is rescaled to be squared, as for exp(b*x) on calendar
# years. Beyond the second, not even its parameter could be stored.
_LARGEST_SLOPE, _FLAT_SLOPE = 1e140, 1e295
_VECTORS = 4  # Rows of scratch, each with a value for each parameter.

# What Python hands to a kernel, for `laid_out`.
Supplies = tuple[Code, Floats, Floats, Floats, float, int, Floats]


class Sweep(NamedTuple):
    code: Code
    columns: Floats
    y: Floats
    root_weights: Floats
    precision: float
    tile: Floats
    spare: Floats  # As large as the tile's outputs. Anything may overwrite it.
    norms: Floats  # Of the columns, as `triangulate` last found them.
    units: Floats  # What each column is divided by, or 0 if it is left as it comes.
    step: Floats  # This and `other` are the caller's to use.
    other: Floats


def supplies(
    program: Program, columns: Floats, y: Floats, root_weights: Floats, precision: float
) -> Supplies:
    """For a program whose outputs are a Jacobian's columns and then the model's values."""
    count = program.outputs - 1
    scratch = program.tile(y.shape[1], count + 1 + _VECTORS, least_width=count + 1)
    columns, y = program.checked(columns, len(y)), for_kernel(y)
    return program.code, columns, y, for_kernel(root_weights), precision, count, scratch


def supplies_at(problems: Problems, params: Floats, by: tuple[int, ...]) -> Supplies:
    """For one sweep of each problem. A model that has no program is evaluated beforehand."""
    model, columns = problems.model, problems.inputs.columns
    if not (program := model.program(by)):
        alike = len(params) > 1 and problems.inputs.shared and (params == params[0]).all()
        columns = model.evaluate(params[:1] if alike else params, problems.inputs, by)
        program = copying(len(by) + 1)
    return supplies(program, columns, problems.y, problems.root_weights, model.precision)


def for_hold(held: Bools | None) -> Bools:
    return NOTHING_HELD if held is None else np.array(held, order="C")


@helper
def laid_out(given: Supplies) -> Sweep:
    code, columns, y, root_weights, precision, count, scratch = given
    room = aligned(scratch)
    vectors = len(room) - _VECTORS
    return Sweep(
        code,
        columns,
        y,
        root_weights,
        precision,
        tile=room,
        spare=room[vectors - count - 1 : vectors],
        norms=room[vectors, :count],
        units=room[vectors + 1, :count],
        step=room[vectors + 2, :count],
        other=room[vectors + 3, :count],
    )


@helper
def hold(sweep: Sweep, held: Bools, problem: int) -> int:
    """Begin a problem, with no column for a parameter that is held. Returns their number."""
    count = 0
    for j in range(len(sweep.units)):
        is_held = held.size > 0 and held[problem, j]
        sweep.units[j] = math.inf if is_held else 0.0
        count += is_held
    return count


@subroutine
def fill(sweep: Sweep, params: Floats, problem: int, start: int) -> None:
    """The tile from row `start` on."""
    tile, count, left = sweep.tile, len(sweep.units), sweep.y.shape[1] - start
    interpret(sweep.code, params, sweep.columns, problem, start, tile)
    for i in range(0, filled(sweep, start), LANES):
        observed = load_within(sweep.y, (problem, start + i))
        store(tile, (count, i), observed - load(tile, (count, i)))
        if sweep.root_weights.size:
            root = load_within(sweep.root_weights, (problem, start + i))
        elif left - i < LANES:
            root = if_less(lane_numbers(), left - i, 1.0, 0.0)
        else:
            continue
        for j in range(count + 1):
            store(tile, (j, i), if_less(0.0, root, load(tile, (j, i)) * root, 0.0))
    for j in range(count):
        if sweep.units[j]:
            for i in range(0, filled(sweep, start), LANES):
                # A finite value with an undefined slope is 0 * inf, as for x**b at 0: it is flat.
                slope = load(tile, (j, i))
                size = absolute(slope)
                slope = if_less(1 / _FLAT_SLOPE, size, if_less(size, _FLAT_SLOPE, slope, 0.0), 0.0)
                store(tile, (j, i), slope * (1 / sweep.units[j]))


@helper
def refill(sweep: Sweep, params: Floats, problem: int, start: int) -> None:
    """As `fill`, for a later pass at the same point. A short problem's one tile is still there."""
    if sweep.y.shape[1] > sweep.tile.shape[1]:
        fill(sweep, params, problem, start)


@helper
def filled(sweep: Sweep, start: int) -> int:
    """The number of points in the tile that begins at this row."""
    return min(sweep.y.shape[1] - start, sweep.tile.shape[1])


@helper
def cross_products(sweep: Sweep, params: Floats, problem: int, products: Floats) -> float:
    """Fill the upper triangle for the columns and the residuals. Returns the sum of squares."""
    tile, size = sweep.tile, len(products)
    for start in range(0, sweep.y.shape[1], tile.shape[1]):
        fill(sweep, params, problem, start)
        for j in range(size):
            for k in range(j + 1):
                total = repeat(0.0)
                for i in range(0, filled(sweep, start), LANES):
                    total += load(tile, (j, i)) * load(tile, (k, i))
                products[k, j] = sum_lanes(total) + (products[k, j] if start else 0.0)
    return products[size - 1, size - 1]


@helper
def triangulate(
    sweep: Sweep, params: Floats, problem: int, products: Floats, factor: Floats
) -> None:
    """The factor and the norms after `cross_products`: by Cholesky if safe, else by Householder."""
    norms, count = sweep.norms, len(sweep.norms)
    wild = False
    for j in range(count):
        wild |= _is_wild(sweep, products, j)
    if wild:
        _tame(sweep, params, problem, products)
    for j in range(count + 1):
        for k in range(count + 1):
            factor[j, k] = products[j, k] if j <= k and j < count else 0.0
    for j in range(count):
        norms[j] = math.sqrt(factor[j, j])
        factor[j, j] += factor[j, j] == 0  # An empty column need not stop the factoring.
    if not cholesky(factor, count, _CHOLESKY_PIVOT):
        _reflect(sweep, params, problem, factor)
    for j in range(count):
        factor[j, j] *= norms[j] != 0
    if wild:
        _restore_units(sweep, params, problem, factor)


@helper
def _is_wild(sweep: Sweep, products: Floats, column: int) -> bool:
    is_safe = _LARGEST_SLOPE**-2 < products[column, column] < _LARGEST_SLOPE**2
    return not is_safe and sweep.units[column] != math.inf


@subroutine
def _tame(sweep: Sweep, params: Floats, problem: int, products: Floats) -> None:
    """Form the products again, with each wild column in units of its largest value."""
    largest, units = sweep.norms, sweep.units
    for j in range(len(units)):
        largest[j], units[j] = 0.0, 1.0 if _is_wild(sweep, products, j) else units[j]
    for start in range(0, sweep.y.shape[1], sweep.tile.shape[1]):
        fill(sweep, params, problem, start)
        for j in range(len(units)):
            for i in range(filled(sweep, start) if units[j] == 1 else 0):
                largest[j] = max(largest[j], abs(sweep.tile[j, i]))
    for j in range(len(units)):
        units[j] = largest[j] if largest[j] else units[j]
    cross_products(sweep, params, problem, products)


@subroutine
def _restore_units(sweep: Sweep, params: Floats, problem: int, factor: Floats) -> None:
    """Undo `_tame`, except that its columns stay free of what is not finite."""
    for j, unit in enumerate(sweep.units):
        if 0 < unit < math.inf:
            sweep.norms[j], sweep.units[j] = sweep.norms[j] * unit, 1.0
            for i in range(j + 1):
                factor[i, j] *= unit
    fill(sweep, params, problem, 0 * problem)  # A literal 0 would compile it again.


@subroutine
def _reflect(sweep: Sweep, params: Floats, problem: int, factor: Floats) -> None:
    factor[:] = 0.0
    for start in range(0, sweep.y.shape[1], sweep.tile.shape[1]):
        refill(sweep, params, problem, start)
        for j in range(len(factor)):
            for i in range(0, filled(sweep, start), LANES):
                store(sweep.spare, (j, i), load(sweep.tile, (j, i)))
        absorb(factor, sweep.spare, filled(sweep, start))
    deflate(factor, sweep.norms, sweep.precision, sweep.spare)
