"""Weights that follow the fit itself, iterated until the two agree.

One loop serves a variance that follows the fitted value, a robust loss and errors in the inputs,
alone or together. Each round is a plain weighted problem for the solver.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints, Objects
from misspec.solve.linearization import linearize
from misspec.solve.problems import Solution
from misspec.solve.solver import approach, descend, solve
from misspec.solve.status import Status
from misspec.weights.losses import SET_ASIDE
from misspec.weights.objective import ROUNDING, Objective, where_present
from misspec.weights.robust_start import robust_start, running_median
from misspec.weights.variance_law import VarianceLaw
from misspec.weights.weighting import (
    FitSample,
    NoiseModel,
    Weighted,
    Weighting,
    WeightRule,
    with_variances,
)

# The distance left, in standard errors: where to stop, and past which the fit has failed.
_SETTLED, _UNSETTLED = 1e-5, 0.05
# In a round's own steps. After so many rounds it is 1, which is slow but seldom swings.
_LONGEST_STRIDE, _BOLD_ROUNDS = 4.0, 50
_BEST_RATE = 0.03  # No faster convergence is counted on.
# After the first so many rounds, each is solved in full: untried steps would bounce across a kink.
_QUICK_ROUNDS, _MOST_ROUNDS = 12, 200
_PILOT_TOLERANCE = 0.1


@dataclass(frozen=True)
class Reweighted(Weighting):
    """Another weighting's noise, under the sample's loss and errors in the inputs."""

    base: Weighting
    replaces_sigma: bool = False

    def fit(self, sample: FitSample) -> Weighted:
        return reweighted(sample, self.base.noise_model(sample))


def reweighted(sample: FitSample, noise: NoiseModel) -> Weighted:
    solution = _pilot(sample, noise.law)
    objective = Objective(sample, noise.law, noise.absolute, np.zeros((len(solution.rss), 1)))
    if sample.loss:
        objective = objective.with_least_scale(solution.params)
    _iterate(objective, solution)
    params, problems = solution.params, sample.problems
    last = objective.round_at(params)
    return Weighted(
        last.problems,
        solution,
        _rules(sample, noise),
        np.full(len(params), np.nan),
        feedback=objective.feedback(last, params),
        residuals=where_present(problems, problems.y - last.fitted),
        sigma=where_present(problems, np.sqrt(last.variance), 1.0) if noise.absolute else None,
        trust=last.judged.trust if last.judged else None,
        set_aside=last.judged.excess > SET_ASIDE if last.judged else None,
        law=noise.law,
        noise_variance=None if sample.x_sigma is None else last.dispersion * last.lawful,
    )


def _pilot(sample: FitSample, law: VarianceLaw) -> Solution:
    problems = sample.problems
    level = problems.y
    if law.varies.any():  # A row that fell low by chance must not get a high weight.
        nearby = running_median(level, problems, 5)
        level = np.where(np.abs(nearby) > np.abs(level), nearby, level)
    problems = with_variances(problems, np.fmax(law.at(level), law.least))
    if sample.loss:
        return robust_start(problems, sample.start, sample.search)
    return solve(problems, sample.start, replace(sample.search, tolerance=_PILOT_TOLERANCE))


class _Course(NamedTuple):
    """Of the problems that are still running."""

    which: Ints
    params: Floats
    metric: Floats  # (m, p, p): how a step would move the first round's weighted curve.
    points: Ints
    least_noise: Floats
    stride: Floats
    last_move: Floats


def _iterate(objective: Objective, solution: Solution) -> None:
    """Move `solution` to the fixed point, in strides that make up for how the rounds fall short."""
    if not len(which := np.flatnonzero(solution.status < Status.NOT_FINITE)):
        return
    objective = objective if len(which) == len(solution.rss) else objective.take(which)
    params, x_sigma = solution.params[which], objective.sample.x_sigma
    at = objective.round_at(params, None if x_sigma is None else np.zeros(x_sigma.shape))
    metric = linearize(at.problems, params, rows=False).factor[:, :-1, :-1]
    data = where_present(objective.sample.problems, at.problems.y * at.problems.roots)
    least_noise = ROUNDING / _SETTLED * np.sqrt(np.vecdot(data, data))
    unknown, strides = np.full(params.shape, np.nan), np.ones(len(which))
    course = _Course(which, params, metric, at.problems.count, least_noise, strides, unknown)
    for number in range(_MOST_ROUNDS):
        found = (approach if number < _QUICK_ROUNDS else descend)(at.problems, course.params)
        solution.put(course.which, found)
        step, before = found.params - course.params, course.last_move
        move = np.einsum("mjk,mk->mj", course.metric, step)
        square, last = _products(move, move), _products(before, before)
        errors = np.sqrt(square) / (np.sqrt(found.rss / course.points) + course.least_noise)
        # The next round would move as much less than this one as this one did than the last.
        shrinking = np.fmin(np.maximum(np.sqrt(square / last), _BEST_RATE), 1.0)
        left = errors * shrinking * np.maximum(course.stride, 1)
        if not (going := (left > _SETTLED) & (found.status < Status.NOT_FINITE)).any():
            return
        if number == _MOST_ROUNDS - 1:
            solution.status[course.which[errors > _UNSETTLED]] = Status.NOT_CONVERGED
            return
        rate = _products(move, before) / last if number else 0.0
        longest = _LONGEST_STRIDE if number < _BOLD_ROUNDS else 1.0
        stride = np.clip(course.stride / np.fmax(1 - rate, 0.5), 0.01, longest)
        params, shifts = course.params + stride[:, None] * step, at.shifts
        course = course._replace(params=params, stride=stride, last_move=move)
        if not going.all():
            course, objective = _Course._make(own[going] for own in course), objective.take(going)
            shifts = None if shifts is None else shifts[:, going]
        at = objective.round_at(course.params, shifts)


def _products(first: Floats, second: Floats) -> Floats:
    """As `vecdot`, which is slower on short rows."""
    return np.asarray(np.einsum("mj,mj->m", first, second))


def _rules(sample: FitSample, noise: NoiseModel) -> Objects:
    """Each problem's rule, with words added for errors in the inputs and for the loss."""
    words = "" if sample.x_sigma is None else ", with the errors in x added through the slope"
    if sample.loss:
        words += f", and lowered for rows far from the curve by {sample.loss.title}"
    kinds = noise.steady_rule or noise.rule, noise.rule
    rules = np.array([WeightRule(rule.name, rule.description + words) for rule in kinds])
    return rules[noise.law.varies.astype(np.int64)]
