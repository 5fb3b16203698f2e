"""The solver's whole interface: `solve` for the deepest minimum, and `descend` for the nearest."""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.deepest import Search, deepest, descend
from misspec.solve.group_search import solve_groups
from misspec.solve.nesting import leading_labels, split
from misspec.solve.problems import Problems, Solution

__all__ = ["Search", "descend", "solve"]


def solve(problems: Problems, start: Floats, search: Search) -> Solution:
    """The solutions from `start` (m, p), which is NaN where unknown.

    A fit of many groups calls `solve_groups` instead, which leaves out the last, dense, step.
    """
    if leading_labels(problems.model) is None:
        return deepest(problems, start, search)
    near = np.empty(start.shape)
    for k in range(len(problems)):
        one = problems.take([k])
        near[k] = solve_groups(one, split(one), start[k], search).params[0]
    return descend(problems, near, search.tolerance)
