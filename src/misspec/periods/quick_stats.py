"""Statistics of one series, without the checks that take NumPy ten times as long on a short one."""

from misspec.arrays import Floats


def median(values: Floats) -> float:
    ordered = values.copy()
    ordered.sort()
    return float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)


def variance_of(values: Floats) -> float:
    centred = values - values.sum() / len(values)
    return float(centred.dot(centred)) / len(values)
