"""Products of the small vectors and matrices of one problem, for kernels."""

import math

from misspec.arrays import Floats
from misspec.runtime.kernels import helper


@helper
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@helper
def orthonormalise(rows: Floats, index: int, length: int, least_share: float) -> bool:
    """A step of Gram-Schmidt on the start of one row, against the rows before it.

    If they leave no more than this share of its square, it becomes zero. Returns whether it stays.
    """
    row = rows[index, :length]
    whole = dot(row, row)
    for earlier in range(index):
        add_multiple(row, -dot(rows[earlier, :length], row), rows[earlier, :length])
    left = dot(row, row)
    unit = 1 / math.sqrt(left) if left > least_share * whole else 0.0
    for i in range(length):
        row[i] *= unit
    return unit > 0


@helper
def congruence(outer: Floats, inner: Floats, scratch: Floats, out: Floats) -> None:
    """outer @ inner @ outer', for a symmetric `inner`. `scratch` is a vector."""
    for i in range(len(outer)):
        for k in range(len(outer)):
            scratch[k] = dot(outer[i], inner[k])
        for k in range(i + 1):
            out[i, k] = out[k, i] = dot(outer[k], scratch)
