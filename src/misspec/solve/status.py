"""How a problem ended."""

from enum import IntEnum

from misspec.runtime.records import lazy


class Status(IntEnum):
    """In order of gravity. From NOT_CONVERGED on there are no error bars."""

    OK = 0
    AT_BOUND = 1
    FULL_LEVERAGE = 2
    UNIDENTIFIABLE = 3
    SINGULAR_HESSIAN = 4
    NOT_CONVERGED = 5
    NOT_FINITE = 6
    TOO_FEW_POINTS = 7
    INVALID_SIGMA = 8

    @lazy
    def label(self) -> str:
        return self.name.lower().replace("_", "-")
