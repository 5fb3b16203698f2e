"""The solver's whole interface: `solve` for the deepest minimum, and `descend` for the nearest."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.solve.deepest import Search, deepest
from misspec.solve.groups.group_batches import leading_labels, split
from misspec.solve.groups.group_search import solve_groups
from misspec.solve.levenberg import MAX_STEPS, TOLERANCE, Descent, minimize
from misspec.solve.nearest import nearest
from misspec.solve.problems import Problems, Solution
from misspec.solve.search.thresholds import scan
from misspec.solve.status import Status

__all__ = ["Search", "approach", "descend", "solve"]

_APPROACH = Descent(tolerance=0.3, untried_gain=0.1)
_STEPS_TOGETHER = 50  # For all groups as one problem. Past them, one group is holding up the rest.


def solve(problems: Problems, start: Floats, search: Search) -> Solution:
    """The solutions from `start` (m, p), which is NaN where unknown.

    A fit of many groups calls `solve_groups` instead, which leaves out the last, dense, step.
    """
    if leading_labels(problems.model) is None:
        return deepest(problems, start, search)
    near = [_by_groups(problems.take([k]), own, search).params for k, own in enumerate(start)]
    params, model = np.concatenate(near), problems.model
    own = np.concatenate([*model.stems.values()])
    if shared := tuple(j for j in (*model.jumps, *model.corners) if j not in own):
        params = scan(problems, params, shared, model.linear).params[:, 0]
    return descend(problems, params, search.tolerance)


def descend(
    problems: Problems,
    start: Floats,
    tolerance: float = TOLERANCE,
    held: Bools | None = None,
    max_steps: int = MAX_STEPS,
) -> Solution:
    """The nearest minimum, with any `held` (m, p) parameters kept at their starts."""
    if held is not None or leading_labels(problems.model) is None:
        return nearest(problems, start, tolerance, held, max_steps)
    solution = nearest(problems, start, tolerance, None, min(max_steps, _STEPS_TOGETHER))
    for k in np.flatnonzero(solution.status == Status.NOT_CONVERGED).tolist():
        # A group whose parameters run off, as an inactive drug's do, leaves just those unknown.
        apart = _by_groups(problems.take([k]), solution.params[k], Search(0, 0, tolerance))
        status = np.maximum(apart.status, Status.UNIDENTIFIABLE)
        solution.put([k], replace(apart, status=status))
    return solution


def approach(problems: Problems, start: Floats) -> Solution:
    """Most of the way to the nearest minimum, for a loop that will change the weights again.

    A short step is taken without a trial, so that a late round evaluates the model once.
    """
    model = problems.model
    if model.is_linear or model.redundant or leading_labels(model) is not None:
        return descend(problems, start)
    return minimize(problems, start, _APPROACH)


def _by_groups(problem: Problems, start: Floats, search: Search) -> Solution:
    return solve_groups(problem, split(problem), start, search)
