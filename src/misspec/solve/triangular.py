"""Kernels for the small triangular factor of one least-squares problem.

A `factor` is the (p + 1, p + 1) triangle R of the QR decomposition of the Jacobian and the
residuals, so its last column holds Q'r. A column that repeats earlier ones has a row of zeros.
"""

import math

from misspec.arrays import Floats
from misspec.runtime.kernels import helper
from misspec.runtime.matrices import add_multiple, dot


@helper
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


@helper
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


@helper
def deflate(factor: Floats, norms: Floats, precision: float, rows: Floats) -> None:
    """Drop each column that is zero or repeats earlier ones. `rows` is scratch."""
    for j in range(len(factor) - 1):
        if factor[j, j] <= precision * norms[j]:
            for k in range(len(factor)):
                rows[k, 0] = factor[j, k] if k > j else 0.0
                factor[j, k] = 0.0
            absorb(factor, rows, min(len(factor), 1))  # A literal 1 would compile it again.


@helper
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


@helper
def forward_substitute(factor: Floats, vector: Floats) -> None:
    """Solve R' v = vector in place."""
    for j in range(len(vector)):
        for i in range(j):
            vector[j] -= factor[i, j] * vector[i]
        vector[j] = vector[j] / factor[j, j] if factor[j, j] > 0 else 0.0


@helper
def invert_triangle(factor: Floats, inverse: Floats) -> None:
    """Fill the upper triangle of `inverse` (p, p), with zeros for a column that was dropped."""
    for j in range(len(inverse)):
        inverse[j, j] = scale = 1 / factor[j, j] if factor[j, j] > 0 else 0.0
        for i in range(j):
            total = 0.0
            for k in range(i, j):
                total -= inverse[i, k] * factor[k, j] * scale
            inverse[i, j] = total


@helper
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
