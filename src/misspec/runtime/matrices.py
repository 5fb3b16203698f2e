"""Products of the small vectors and matrices of one problem, for kernels."""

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
def congruence(outer: Floats, inner: Floats, scratch: Floats, out: Floats) -> None:
    """outer @ inner @ outer', for a symmetric `inner`. `scratch` is a vector."""
    for i in range(len(outer)):
        for k in range(len(outer)):
            scratch[k] = dot(outer[i], inner[k])
        for k in range(i + 1):
            out[i, k] = out[k, i] = dot(outer[k], scratch)
