"""Kernels that reduce one least-squares problem to a small triangular factor.

`work` is (p + 1, m, n): the Jacobian's columns, then the model's values, which `weigh` turns into
residuals. A `factor` is the (p + 1, p + 1) triangle R of its QR decomposition, so the last column
holds Q'r. A column that repeats earlier ones has a row of zeros.
"""

import math

from misspec.arrays import Floats
from misspec.runtime.kernels import routine
from misspec.runtime.lanes import LANES, if_less, load_within, repeat, store_within, sum_lanes

CHUNK = 512  # Rows at a time, to keep every column's share in the first-level cache.
# Below this share of a column's square left by the earlier ones, Cholesky loses too many digits.
_CHOLESKY_PIVOT = 1e-4
# Beyond the first, or its inverse, a column is rescaled to be squared, as for exp(b*x) on calendar
# years. Beyond the second, not even its parameter could be stored.
_LARGEST_SLOPE, _FLAT_SLOPE = 1e140, 1e295


@routine
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@routine
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@routine
def weigh(work: Floats, slot: int, y: Floats, root_weights: Floats, problem: int) -> float:
    """Turn values into residuals, weight every column, and return the sum of squares."""
    last, total = work.shape[0] - 1, repeat(0.0)
    for i in range(0, work.shape[2], LANES):
        residual = load_within(y, (problem, i)) - load_within(work, (last, slot, i))
        if root_weights.size:
            root = load_within(root_weights, (problem, i))
            residual = if_less(0.0, root, residual * root, 0.0)
            for j in range(last):
                slope = load_within(work, (j, slot, i))
                store_within(work, (j, slot, i), if_less(0.0, root, slope * root, 0.0))
        store_within(work, (last, slot, i), residual)
        total += residual * residual
    return sum_lanes(total)


@routine
def triangulate(
    work: Floats, slot: int, precision: float, factor: Floats, norms: Floats, rows: Floats
) -> None:
    """Fill the factor and the columns' norms: by Cholesky where that is safe, else Householder.

    `rows` is scratch of shape (p + 1, CHUNK).
    """
    count, points = work.shape[0] - 1, work.shape[2]
    triangle, units = factor[:count], factor[count]  # The last row is free until the end.
    units[:] = 1.0
    for attempt in range(2):
        triangle[:] = 0.0
        for start in range(0, points, CHUNK):
            stop = min(start + CHUNK, points)
            for j in range(count):
                for k in range(j, count + 1):
                    total = repeat(0.0)
                    for i in range(start, stop, LANES):
                        total += load_within(work, (j, slot, i)) * load_within(work, (k, slot, i))
                    factor[j, k] += sum_lanes(total)
        changed = False
        for j in range(count):
            norms[j] = math.sqrt(factor[j, j])
            if attempt == 0 and not 1 / _LARGEST_SLOPE < norms[j] < _LARGEST_SLOPE:
                units[j] = _tame(work[j, slot])
                changed |= units[j] != 1.0 or norms[j] != 0
        if not changed:
            break
    if not cholesky(factor, count, _CHOLESKY_PIVOT):
        triangle[:] = 0.0
        for start in range(0, points, CHUNK):
            some = min(CHUNK, points - start)
            for j in range(count + 1):
                for i in range(some):
                    rows[j, i] = work[j, slot, start + i]
            absorb(factor, rows, some)
        deflate(factor, norms, precision, rows)
    for j in range(count):
        if units[j] != 1.0:
            norms[j] *= units[j]
            for i in range(j + 1):
                factor[i, j] *= units[j]
            for i in range(points):
                work[j, slot, i] *= units[j]
    units[:] = 0.0


@routine
def _tame(column: Floats) -> float:
    """Make a column safe to square. Returns the unit that it is now in."""
    largest = 0.0
    for i in range(len(column)):
        # A finite value with an undefined slope is 0 * inf, as for x**b at x = 0: it is flat.
        if not 1 / _FLAT_SLOPE < abs(column[i]) < _FLAT_SLOPE:
            column[i] = 0.0
        largest = max(largest, abs(column[i]))
    if largest == 0:
        return 1.0
    for i in range(len(column)):
        column[i] /= largest
    return largest


@routine
def cholesky(matrix: Floats, count: int, least_pivot: float) -> bool:
    """Factor the first `count` rows of an upper triangle in place, unless a pivot is too small."""
    for j in range(count):
        diagonal = matrix[j, j]
        for i in range(j):
            for k in range(j, matrix.shape[1]):
                matrix[j, k] -= matrix[i, j] * matrix[i, k]
        if not matrix[j, j] > least_pivot * abs(diagonal):
            return False
        scale = 1.0 / math.sqrt(matrix[j, j])
        for k in range(j, matrix.shape[1]):
            matrix[j, k] *= scale
    return True


@routine
def absorb(factor: Floats, rows: Floats, count: int) -> None:
    """Add the first `count` of `rows` (p + 1, any) by Householder reflections, destroying them."""
    for j in range(len(factor) - 1):
        column = rows[j, :count]
        below = dot(column, column)
        if below == 0:
            continue
        top = factor[j, j]
        norm = math.sqrt(top * top + below)
        for k in range(j + 1, len(factor)):
            other = rows[k, :count]
            reflected = (top * factor[j, k] + dot(column, other)) / norm
            add_multiple(other, -(reflected + factor[j, k]) / (norm + top), column)
            factor[j, k] = reflected
        factor[j, j] = norm


@routine
def deflate(factor: Floats, norms: Floats, precision: float, rows: Floats) -> None:
    """Drop each column that is zero or repeats earlier ones. `rows` is scratch."""
    for j in range(len(factor) - 1):
        if factor[j, j] <= precision * norms[j]:
            for k in range(len(factor)):
                rows[k, 0] = factor[j, k] if k > j else 0.0
                factor[j, k] = 0.0
            absorb(factor, rows, min(len(factor), 1))  # A literal 1 would compile it again.


@routine
def back_substitute(factor: Floats, step: Floats) -> float:
    """Solve R step = Q'r. Returns the fall in the sum of squares that the step promises."""
    count = len(step)
    gain = 0.0
    for j in range(count - 1, -1, -1):
        total = factor[j, count]
        gain += total * total
        for k in range(j + 1, count):
            total -= factor[j, k] * step[k]
        step[j] = total / factor[j, j] if factor[j, j] > 0 else 0.0
    return gain


@routine
def forward_substitute(factor: Floats, vector: Floats) -> None:
    """Solve R' v = vector in place."""
    for j in range(len(vector)):
        for i in range(j):
            vector[j] -= factor[i, j] * vector[i]
        vector[j] = vector[j] / factor[j, j] if factor[j, j] > 0 else 0.0


@routine
def promised_gain(factor: Floats, step: Floats) -> float:
    """The fall in the linearised sum of squares for any step."""
    count = len(step)
    gain = 0.0
    for j in range(count):
        moved = 0.0
        for k in range(j, count):
            moved += factor[j, k] * step[k]
        gain += moved * (2 * factor[j, count] - moved)
    return gain
