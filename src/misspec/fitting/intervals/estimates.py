"""Values with their errors and intervals."""

from dataclasses import dataclass

from misspec.arrays import Floats
from misspec.errors import InputError


@dataclass(frozen=True)
class Estimate:
    """Values with their standard errors and the ends of their intervals."""

    value: Floats
    stderr: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class TestedEstimate(Estimate):
    __test__ = False  # Not for pytest to collect.

    pvalue: Floats


def check_level(level: float | None) -> None:
    if level is None or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
