"""Walks along profiles: each moves one quantity away from its estimate, refitting all else."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from misspec.arrays import Bools, Floats, Ints, Subset
from misspec.fitting.intervals.pinning import ParameterFunctions, pinned_fit, sums_of_squares
from misspec.solve.problems import Problems
from misspec.solve.status import Status

# Within this share of the goal's height, a secant finds the end to about a thousandth.
_CLOSE_ENOUGH = 0.01
_STIFFNESS = 30.0  # A pinned quantity then stops a thousandth of its distance short.
_GROWTH = 4.0  # Of the distance in one step. Longer steps lose the valley.
_SHARES = (0.1, 0.98)  # Of the way from a point below the goal to one above it.
_FAR = (
    1e3  # Times the first step and the estimate's size. A profile that is level there has no end.
)
_RESOLUTION = 1e-4  # Relative to the distance: no wall or cliff is located more finely.
_MOST_STEPS = 60


@dataclass
class Walks:
    """Each field has a row for each walk. A height is the root of the rise in the sum of squares.

    Attributes:
        problem, which: The fit and the quantity.
        estimate, floor: The quantity and the sum of squares at the minimum.
        sign, goal, farthest: A walk goes this way until it reaches that height or that distance.
        trial: The distance to try next.
        inner, inner_height, params: The farthest point known to lie below the goal.
        heading: The parameters' change per distance, there.
        outer: The nearest distance found to lie above it; infinite while there is none.
    """

    problem: Ints
    which: Ints
    estimate: Floats
    floor: Floats
    sign: Floats
    goal: Floats
    farthest: Floats
    trial: Floats
    params: Floats
    heading: Floats
    inner: Floats
    inner_height: Floats
    outer: Floats

    def take(self, some: Subset) -> Self:
        return type(self)(*(getattr(self, field.name)[some] for field in fields(self)))


def walk(problems: Problems, functions: ParameterFunctions, walks: Walks) -> tuple[Floats, Floats]:
    """The distance and height at which each walk ends. The distance is infinite without an end.

    The height is below the goal where a wall, or the walk's farthest distance, came first.
    """
    distances, heights = np.empty((2, len(walks.trial)))
    running, far = np.arange(len(distances)), _FAR * (walks.trial + np.abs(walks.estimate))
    for _ in range(_MOST_STEPS):
        before = walks.inner_height.copy()
        done, distances[running], heights[running] = _step(
            problems.take(walks.problem), functions, walks
        )
        level = walks.inner_height - before < _CLOSE_ENOUGH * walks.goal
        endless = ~done & (walks.inner > far[running]) & level & np.isinf(walks.outer)
        distances[running[endless]] = np.inf
        walks, running = walks.take(~done & ~endless), running[~done & ~endless]
        if not len(running):
            break
    distances[running] = walks.outer
    return distances, heights


def _step(
    problems: Problems, functions: ParameterFunctions, walks: Walks
) -> tuple[Bools, Floats, Floats]:
    """Try each walk's next distance. Returns which have ended, where, and at what height."""
    trial = np.minimum(_short_of_zero(walks), walks.farthest)
    params, reached, height, settled = _refit(problems, functions, walks, trial)
    inside, advance = height < walks.goal, reached - walks.inner
    slope = (height - walks.inner_height) / advance
    secant = np.where(slope > 0, walks.inner + (walks.goal - walks.inner_height) / slope, np.inf)
    arrived = (np.abs(height / walks.goal - 1) < _CLOSE_ENOUGH) & (
        np.abs(secant - reached) < 10 * _CLOSE_ENOUGH * reached
    )
    arrived &= settled  # Otherwise the profile may lie anywhere below that height.
    # A bound, or the edge of what the model or the quantity can do.
    walled = inside & (advance < _RESOLUTION * (trial - walks.inner))
    at_farthest = inside & (trial == walks.farthest) & (reached > (1 - _CLOSE_ENOUGH) * trial)
    retried = trial >= walks.outer

    moved = inside & ~walled
    walks.heading[moved] = ((params - walks.params) / advance[:, None])[moved]
    walks.params[moved], walks.inner[moved] = params[moved], reached[moved]
    walks.inner_height[moved] = height[moved]
    walks.outer[~inside] = np.where(advance > 0, reached, trial)[~inside]
    walks.outer[inside & retried] = np.inf
    walks.trial = _next_trial(walks, secant, inside, retried)

    nearness = np.clip(np.abs(_position(walks, walks.inner)) / walks.inner, _RESOLUTION, 1)
    cliff = walks.outer - walks.inner < _RESOLUTION * nearness * walks.inner
    heights = np.select(
        [at_farthest, arrived | cliff],
        [height + slope * (trial - reached), walks.goal],
        walks.inner_height,
    )
    return arrived | walled | cliff | at_farthest, np.where(arrived, secant, walks.inner), heights


def _next_trial(walks: Walks, secant: Floats, inside: Bools, retried: Bools) -> Floats:
    """Where the secant points, within reason.

    A refit from afar may lose the valley. So if the slope says that the goal lies beyond the outer
    point, that point is tried again from nearer by; if it stands, there is a cliff to bisect.
    """
    onward = np.clip(secant, (1 + _CLOSE_ENOUGH) * walks.inner, _GROWTH * walks.inner)
    gap = walks.outer - walks.inner
    share = np.clip((secant - walks.inner) / gap, *_SHARES)
    share = np.where(retried | np.isinf(secant), 0.5, share)
    return np.where(inside, np.minimum(onward, walks.outer), walks.inner + share * gap)


def _position(walks: Walks, distance: Floats) -> Floats:
    return walks.estimate + walks.sign * distance


def _short_of_zero(walks: Walks) -> Floats:
    """The trial, unless it would leap over zero, where many models have a pole or a mirror."""
    near_zero = (1 - _RESOLUTION) * np.abs(walks.estimate)
    approaching = (walks.sign * walks.estimate < 0) & (walks.inner < 0.99 * near_zero)
    # From afar the valley would be lost in one step, so a walk first goes most of the way.
    stop = np.where(walks.inner < 0.75 * near_zero, 0.8 * near_zero, near_zero)
    return np.where(approaching & (walks.trial > near_zero), stop, walks.trial)


def _refit(
    problems: Problems, functions: ParameterFunctions, walks: Walks, trial: Floats
) -> tuple[Floats, Floats, Floats, Bools]:
    """The parameters near the trial, their distance and height, and whether they converged."""
    ahead = walks.params + walks.heading * (trial - walks.inner)[:, None]
    ahead = np.clip(ahead, problems.lower, problems.upper)
    pull = _STIFFNESS * walks.goal
    # Going straight on may leave the model's domain; the spring then pulls from the last point.
    aim = _position(walks, trial)
    miss = (functions(ahead, walks.which)[0] - aim) / trial
    cost = sums_of_squares(problems, ahead) - walks.floor + (pull * miss) ** 2
    staying = walks.inner_height**2 + (pull * (1 - walks.inner / trial)) ** 2
    start = np.where((cost < staying)[:, None], ahead, walks.params)
    refit = pinned_fit(problems, functions, walks.which, aim, pull / trial, start)
    params = refit.params
    reached = walks.sign * (functions(params, walks.which)[0] - walks.estimate)
    height = np.sqrt(np.maximum(sums_of_squares(problems, params) - walks.floor, 0))
    return params, reached, height, refit.status != Status.NOT_CONVERGED
