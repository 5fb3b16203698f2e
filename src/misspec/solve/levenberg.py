"""Levenberg-Marquardt for a block of problems, as a trust region in scaled parameters.

One kernel evaluates the model's program, judges the trial and proposes the next. A model without a
program is evaluated from Python for all running problems at once, and that kernel takes one step.
Every test compares like with like, so nothing depends on units.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.records import record
from misspec.solve.linear import solve_linear
from misspec.solve.problems import Problems, Solution
from misspec.solve.status import Status
from misspec.solve.steps import damp, extrapolate, hold_at_bounds, scaled_length
from misspec.solve.sweep import (
    Supplies,
    cross_products,
    for_hold,
    hold,
    laid_out,
    supplies_at,
    triangulate,
)
from misspec.solve.triangular import back_substitute, promised_gain

TOLERANCE = 1e-7  # The distance left to the minimum, in standard errors.
MAX_STEPS = 2_000
_FIRST_RADIUS = 1.0  # Relative to the start: a longer first step may land where the model is flat.
# Of the promised fall in rss: above the first share the radius grows, below the second it shrinks,
# and below the third the trial is refused (More 1978).
_GOOD_RATIO, _POOR_RATIO, _LEAST_RATIO = 0.75, 0.25, 1e-4
_NEAR_GAIN = 0.2  # With less than this share of rss left to gain, convergence is close to linear.
_BEST_RATE = 0.03  # No faster convergence is counted on.
_LONGEST_EXTRAPOLATION = 10.0  # In Gauss-Newton steps.
_MOST_STALLS = 4
_STINT = 1 << 24  # Points times steps in one call of the kernel, which Ctrl-C cannot interrupt.
_EPSILON = float(np.finfo(np.float64).eps)
_OK, _NOT_CONVERGED = int(Status.OK), int(Status.NOT_CONVERGED)
_NOT_FINITE, _UNIDENTIFIABLE = int(Status.NOT_FINITE), int(Status.UNIDENTIFIABLE)
_RUNNING = -1

_STATE = np.dtype(
    [
        ("rss", float),
        ("points", float),
        ("radius", float),
        ("length", float),  # Of the step on trial.
        ("promised", float),  # The fall in rss that it promised.
        ("gain", float),  # The fall that a full Gauss-Newton step promised, at the last point.
        ("rounding", float),  # The length of the rounding error in the residuals.
        ("started", np.int64),
        ("stalls", np.int64),
        ("extrapolated", np.int64),
        ("missing", np.int64),  # The number of parameters that the data do not determine.
    ]
)
# Numba's view of one such record, or of an array of them, has no Python type.
_Progress = Any
# Rows of each problem's vectors. A unit is the longest that a parameter's column has been, and a
# scale is that unit where the trust region limits the parameter, and else zero.
_UNITS, _SCALES, _LAST_STEP, _LAST_MOVE = range(4)


@record
class Descent:
    """How far to go. Linear parameters that are `eliminated` are solved afresh at every trial.

    That is variable projection: a step costs twice as much, but valleys are wider and straighter.
    """

    tolerance: float = TOLERANCE
    max_steps: int = MAX_STEPS
    eliminated: tuple[int, ...] = ()
    untried_gain: float = 1e-6  # In variances: a last step that gains less needs no trial.


def minimize(
    problems: Problems, start: Floats, descent: Descent, held: Bools | None = None
) -> Solution:
    """The local minimum below each start (m, p), with the `held` (m, p) parameters kept there."""
    model, (size, count) = problems.model, start.shape
    lower, upper, every = for_kernel(problems.lower), for_kernel(problems.upper), model.every
    trials, running = problems.clipped(start), np.arange(size)
    solution = Solution(np.zeros(start.shape), np.empty(size), np.empty(size, np.int64))
    states, vectors = np.zeros(size, _STATE), np.zeros((size, 4, count))
    factors, trusted = (
        np.empty((size + 1, count + 1, count + 1)),
        _trusted(count, descent.eliminated),
    )
    limits = problems.count, lower, upper, trusted, descent.tolerance, descent.untried_gain
    kept = states, vectors, factors, solution.params, solution.rss, solution.status
    alone = model.program(every) and not descent.eliminated
    stint = max(_STINT // max(problems.y.size, 1), 1) if alone else 1
    active, still = problems, held  # Of the running problems.
    for step in range(0, descent.max_steps, stint):
        if descent.eliminated:
            trials = solve_linear(active, trials, descent.eliminated, still)[0]
        given, steps = supplies_at(active, trials, every), min(stint, descent.max_steps - step)
        left = _advance(steps, running, trials, given, for_hold(still), *limits, *kept)
        if left == 0:
            break
        if left < len(running):
            running, trials = running[:left], trials[:left]
            active, still = problems.take(running), None if held is None else held[running]
    return solution


@lru_cache(maxsize=64)
def _trusted(count: int, eliminated: tuple[int, ...]) -> Floats:
    """1 for each parameter that the trust region limits, and else 0."""
    return np.array([float(j not in eliminated) for j in range(count)])


@routine
def _advance(
    steps: int,
    running: Ints,
    trials: Floats,
    given: Supplies,
    held: Bools,
    points: Ints,
    lower: Floats,
    upper: Floats,
    trusted: Floats,
    tolerance: float,
    untried_gain: float,
    states: _Progress,
    vectors: Floats,
    factors: Floats,
    solved: Floats,
    sums_of_squares: Floats,
    statuses: Ints,
) -> int:
    """Some steps for each running problem. Those that go on move to the front; returns how many.

    `trials`, `given` and `held` cover the running problems alone. The last factor is scratch.
    """
    sweep, count, left = laid_out(given), trials.shape[1], 0
    step, scratch = sweep.step, factors[len(states)]
    for place in range(len(running)):
        problem, trial = running[place], trials[place]
        state, factor, own = states[problem], factors[problem], vectors[problem]
        params, units, scales = solved[problem], own[_UNITS], own[_SCALES]
        status = _RUNNING
        for _ in range(steps):
            kept, first = hold(sweep, held, place), not state.started
            rss = cross_products(sweep, trial, place, scratch)
            if first and not math.isfinite(rss):
                status, state.rss = _NOT_FINITE, math.inf
                params[:] = math.nan
                break
            state.started, state.points = 1, points[problem]
            accepted = first or _judge(state, rss)
            if accepted:
                triangulate(sweep, trial, place, scratch, factor)
                if _move(
                    state, own, params, trial, rss, factor, sweep.norms, trusted, lower, upper
                ):
                    hold_at_bounds(factor, params, lower, upper, step, sweep.spare)
            gain = back_substitute(factor, step)
            length = scaled_length(step, scales)
            if first:
                state.radius = _FIRST_RADIUS * max(scaled_length(params, scales), math.sqrt(rss))
            status = _verdict(state, accepted, gain, length, tolerance, count)
            if status != _RUNNING:
                if status == _OK and gain <= untried_gain * state.rss / state.points:
                    for j in range(count):
                        params[j] = min(max(params[j] + step[j], lower[j]), upper[j])
                status = _UNIDENTIFIABLE if status == _OK and state.missing > kept else status
                break
            near = accepted and not first and gain < _NEAR_GAIN * rss and length < 2 * state.radius
            _propose(state, factor, own, step, accepted, near)
            if scaled_length(step, scales) > state.radius:
                state.extrapolated = 0
                damp(factor, units, trusted, state.radius, step, scratch, sweep.spare)
            for j in range(count):
                trial[j] = min(max(params[j] + step[j], lower[j]), upper[j])
                step[j] = trial[j] - params[j]
            state.length, state.gain = scaled_length(step, scales), gain
            state.promised = gain if state.extrapolated else promised_gain(factor, step)
        sums_of_squares[problem] = state.rss
        statuses[problem] = _NOT_CONVERGED if status == _RUNNING else status
        if status == _RUNNING:
            for j in range(count):
                trials[left, j] = trial[j]
            running[left] = problem
            left += 1
    return left


@helper
def _move(
    state: _Progress,
    own: Floats,
    params: Floats,
    trial: Floats,
    rss: float,
    factor: Floats,
    norms: Floats,
    trusted: Floats,
    lower: Floats,
    upper: Floats,
) -> bool:
    """Make the trial the current point. Returns whether it touches a bound."""
    rounding, bounded, missing = math.sqrt(rss), False, 0
    for j in range(len(trial)):
        own[_LAST_MOVE, j] = trial[j] - params[j]
        params[j], own[_UNITS, j] = trial[j], max(own[_UNITS, j], norms[j])
        own[_SCALES, j] = own[_UNITS, j] * trusted[j]
        rounding += abs(trial[j]) * norms[j]
        bounded |= trial[j] <= lower[j] or trial[j] >= upper[j]
        missing += not factor[j, j] > 0
    state.rss, state.rounding, state.missing = rss, rounding * _EPSILON, missing
    return bounded


@helper
def _noise(state: _Progress) -> float:
    """The change in the sum of squares that rounding alone can cause."""
    return 4 * state.rounding * (math.sqrt(state.rss) + state.rounding) + 16 * _EPSILON * state.rss


@helper
def _judge(state: _Progress, rss: float) -> bool:
    """Whether to accept the trial. Adjusts the trust radius."""
    fall, noise = state.rss - rss, _noise(state)
    if abs(state.promised) <= noise and fall >= -noise:
        return True  # Too small to check, but the gradient still knows the way.
    ratio = fall / state.promised if state.promised > 0 else -1.0
    if ratio > _GOOD_RATIO:
        state.radius = max(state.radius, 2 * state.length)
    elif not ratio > _POOR_RATIO and not state.extrapolated:
        state.radius = min(state.radius, state.length) * (0.5 if ratio > -1 else 0.25)
    return ratio > _LEAST_RATIO


@helper
def _verdict(
    state: _Progress, accepted: bool, gain: float, length: float, tolerance: float, count: int
) -> int:
    variance = state.rss / max(state.points - count, 1.0)
    if not math.isfinite(length):
        return _NOT_CONVERGED
    if gain <= state.rounding**2:
        return _OK
    if accepted:
        # What the coming step leaves is its length times the rate. Noise alone bends the
        # problem by about 1/sqrt(n), so a better rate than that is luck.
        best = min(_BEST_RATE, 3 / math.sqrt(state.points))
        rate = max(math.sqrt(gain / state.gain), best) if state.gain > 0 else 1.0
        if gain * min(rate, 1.0) ** 2 <= tolerance**2 * variance * max(1 - rate, 0.1) ** 2:
            return _OK
    # Progress that rounding hides, or a kink where no step helps.
    if state.gain > 0 and abs(state.promised) <= _noise(state) and not gain < 0.9 * state.gain:
        state.stalls += 1
    if state.stalls < _MOST_STALLS:
        return _RUNNING
    return _OK if gain <= variance + _noise(state) else _NOT_CONVERGED


@helper
def _propose(
    state: _Progress, factor: Floats, own: Floats, step: Floats, accepted: bool, near: bool
) -> None:
    """Remember the Gauss-Newton step and, near the minimum, correct it by the last one."""
    weight = extrapolate(factor, step, own[_LAST_STEP]) if near else 0.0
    state.extrapolated = 1 if weight != 0 and -_LONGEST_EXTRAPOLATION < weight < 1 else 0
    if accepted:
        for j in range(len(step)):
            change = own[_LAST_MOVE, j] + step[j] - own[_LAST_STEP, j]
            own[_LAST_STEP, j] = step[j]
            if state.extrapolated:
                step[j] -= weight * change
