"""The minimum below a start, by the method that suits the model."""

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.solve.levenberg import MAX_STEPS, TOLERANCE, Descent, minimize
from misspec.solve.linear import solve_linear
from misspec.solve.problems import Problems, Solution
from misspec.solve.status import Status

# A network's surplus weights drift without end while its outputs stand still. So it descends in
# legs, and has converged once a leg lowers the sum of squares by less than a variance.
_NETWORK_LEG, _NETWORK_LEGS = Descent(1e-4, 100), 10


def nearest(
    problems: Problems,
    start: Floats,
    tolerance: float = TOLERANCE,
    held: Bools | None = None,
    max_steps: int = MAX_STEPS,
) -> Solution:
    """The nearest minimum, with any `held` (m, p) parameters kept at their starts."""
    model = problems.model
    if held is not None:
        return minimize(problems, start, Descent(tolerance, max_steps), held)
    if model.redundant:
        return _train(problems, start)
    if not model.is_linear:
        return minimize(problems, start, Descent(tolerance, max_steps))
    params, rss = solve_linear(problems, start, model.every, refine=True)
    solution = Solution(params, rss, np.where(np.isfinite(rss), Status.OK, Status.NOT_FINITE))
    clipped = np.flatnonzero(((params == problems.lower) | (params == problems.upper)).any(-1))
    if len(clipped):
        solution.put(clipped, minimize(problems.take(clipped), params[clipped], Descent()))
    return solution


def _train(problems: Problems, start: Floats) -> Solution:
    solution = minimize(problems, start, _NETWORK_LEG)
    for _ in range(_NETWORK_LEGS):
        if not len(which := np.flatnonzero(solution.status == Status.NOT_CONVERGED)):
            break
        some, old = problems.take(which), solution.take(which)
        new = minimize(some, old.params, _NETWORK_LEG)
        new.status[old.rss - new.rss < new.rss / some.count + some.rounding] = Status.OK
        solution.put(which, new)
    solution.status[solution.status == Status.UNIDENTIFIABLE] = Status.OK
    return solution
