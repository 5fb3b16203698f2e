"""Weights that follow the fit itself, iterated until the two agree.

One loop serves a variance that follows the fitted value, a robust loss and errors in the inputs,
alone or together. Each round is a plain weighted problem for the solver.
"""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Objects, Subset
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems, Solution
from misspec.solve.solver import approach, descend, solve
from misspec.solve.status import Status
from misspec.weights.dependence import size_trend
from misspec.weights.input_errors import (
    LEAST_NOISE_SHARE,
    input_feedback,
    input_slopes,
    nearest_points,
    noise_factor,
)
from misspec.weights.losses import NORMAL_QUARTILE, SET_ASIDE, Loss, robust_scale, row_medians
from misspec.weights.robust_start import robust_start, running_median
from misspec.weights.variance_law import VarianceLaw
from misspec.weights.weighting import (
    Feedback,
    FitSample,
    NoiseModel,
    Weighted,
    Weighting,
    WeightRule,
    with_variances,
)

# The distance left, in standard errors: where to stop, and past which the fit has failed.
_SETTLED, _UNSETTLED = 1e-5, 0.05
_LONGEST_STRIDE = 4.0
_BEST_RATE = 0.03  # No faster convergence is counted on.
# After the first so many rounds, each is solved in full: untried steps would bounce across a kink.
_QUICK_ROUNDS, _MOST_ROUNDS = 12, 200
_PILOT_TOLERANCE = 0.1
# The level of the test for uneven noise, the rows that then give a row's scale, and how far that
# may exceed the common one: a run of strays looks like loud noise too.
_UNEVEN, _NOISE_WINDOW, _MOST_UNEVEN = 0.1, 15, 5.0
_SCALE_LUCK = 1.5
_ORDINARY_COUNTS = 2.0  # Deviations, plus the skewness, within which a loss spares a count.
_ROUNDING = 1e-10  # Of the data's size: a residual or a step below this means nothing.


@dataclass(frozen=True)
class Reweighted(Weighting):
    """Another weighting's noise, under the sample's loss and errors in the inputs."""

    base: Weighting
    replaces_sigma: bool = False

    def fit(self, sample: FitSample) -> Weighted:
        return reweighted(sample, self.base.noise_model(sample))


def reweighted(sample: FitSample, noise: NoiseModel) -> Weighted:
    solution = _pilot(sample, noise.law)
    objective = _Objective(sample, noise.law, noise.absolute, np.zeros((len(solution.rss), 1)))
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
        residuals=_present(problems, problems.y - last.fitted),
        sigma=_present(problems, np.sqrt(last.variance), 1.0) if noise.absolute else None,
        trust=last.judged.trust if last.judged else None,
        set_aside=last.judged.excess > SET_ASIDE if last.judged else None,
        law=noise.law,
        noise_variance=None if sample.x_sigma is None else last.dispersion * last.lawful,
    )


def _present(problems: Problems, values: Floats, otherwise: float = 0.0) -> Floats:
    return np.where(problems.present, values, otherwise) if problems.root_weights.size else values


@dataclass(frozen=True)
class _Judged:
    """The residuals' sizes in robust standard deviations, and what a loss makes of them."""

    sizes: Floats
    excess: Floats  # The part that the loss judges.
    trust: Floats  # Its weights.


@dataclass(frozen=True)
class _Round:
    """The weighted problems that stand for the objective near some parameters."""

    problems: Problems
    fitted: Floats  # At the inputs as they were measured.
    curve: Floats  # At those of `problems`.
    lawful: Floats  # The law's variance.
    dispersion: Floats | float  # The factor on that.
    variance: Floats
    judged: _Judged | None
    shifts: Floats | None  # Of the inputs, where they have errors.


@dataclass(frozen=True)
class _Objective:
    sample: FitSample
    law: VarianceLaw
    absolute: bool
    least_scale: Floats

    def take(self, which: Subset) -> "_Objective":
        sample, law = self.sample.take(which), self.law.take(which)
        return _Objective(sample, law, self.absolute, self.least_scale[which])

    def with_least_scale(self, params: Floats) -> "_Objective":
        """The scale may not shrink from the start's: on few rows it would set sound ones aside."""
        start, present = self.round_at(params), self.sample.problems.present
        roots = 1 / np.sqrt(start.variance)
        sizes = _present(self.sample.problems, np.abs(start.problems.y - start.curve) * roots)
        scale = robust_scale(sizes, present, params.shape[1])
        # Where the noise is uneven, one scale would set aside the sound rows of its loud stretch.
        if (uneven := size_trend(sizes, self.sample.problems) < _UNEVEN).any():
            nearby = running_median(sizes, self.sample.problems, _NOISE_WINDOW)
            nearby = np.fmin(nearby / row_medians(sizes, present), _MOST_UNEVEN)
            scale = scale * np.where(uneven[:, None], np.fmax(nearby, 1.0), 1.0)
        if self.absolute:  # A median of few rows is often low by chance, and sigma says otherwise.
            scale = np.fmax(scale, np.minimum(_SCALE_LUCK * scale, 1.0))
        rounding = _ROUNDING * robust_scale(start.fitted * roots, present)
        # Where most counts are zero, their median says nothing of their spread.
        counted = self.law.linear > 0
        return replace(self, least_scale=np.fmax(np.fmax(scale, rounding), counted))

    def round_at(self, params: Floats, shifts: Floats | None = None) -> _Round:
        problems, x_sigma, loss = self.sample.problems, self.sample.x_sigma, self.sample.loss
        fitted = curve = problems.model.evaluate(params, problems.inputs)[0]
        lawful = variance = self.law.at(fitted)
        dispersion: Floats | float = 1.0
        if x_sigma is not None:
            if not self.absolute:
                dispersion = self._dispersion(params, x_sigma, lawful)
            nearest = nearest_points(problems, params, x_sigma, dispersion * lawful, shifts)
            problems = replace(problems, inputs=nearest.inputs, y=nearest.y)
            curve, shifts = nearest.curve, nearest.shifts
            variance = _present(problems, dispersion * lawful + nearest.added_variance, 1.0)
        judged = self._judged(loss, problems.y - curve, variance) if loss else None
        problems = with_variances(problems, variance / judged.trust if judged else variance)
        return _Round(problems, fitted, curve, lawful, dispersion, variance, judged, shifts)

    def _judged(self, loss: Loss, residuals: Floats, variance: Floats) -> _Judged:
        deviation = np.sqrt(variance)
        excess = sizes = _present(self.sample.problems, np.abs(residuals) / deviation)
        scale = np.fmax(robust_scale(sizes, self.sample.problems.present), self.least_scale)
        sizes /= np.where(scale > 0, scale, np.inf)
        if self.law.linear.any():
            # Counts are skewed, so trimming their ordinary tail would bias the fit low.
            skew = self.law.linear / deviation
            excess = np.maximum(sizes - np.where(skew > 0, _ORDINARY_COUNTS + skew, 0.0), 0.0)
        return _Judged(sizes, excess, loss.weights(excess))

    def feedback(self, at: _Round, params: Floats) -> tuple[Feedback, ...]:
        """The part of the Hessian that is due to the weights moving with the parameters."""
        problems, x_sigma, loss = at.problems, self.sample.x_sigma, self.sample.loss
        pulls = _present(self.sample.problems, (problems.y - at.curve) / at.variance)
        lost = pulls * self.law.slope(at.fitted, at.lawful) * -at.dispersion
        if loss and (judged := at.judged):
            growth = judged.sizes / np.where(judged.excess > 0, judged.excess, np.inf)
            # The derivative of trust times residual.
            slopes = judged.trust + (loss.slopes(judged.excess) - judged.trust) * growth
            lost = (judged.trust - slopes + (judged.trust + slopes) / 2 * lost) / judged.trust
            pulls = pulls * np.sqrt(judged.trust)
        own = Feedback(None, _present(self.sample.problems, lost))
        if x_sigma is None:
            return (own,)
        return own, *input_feedback(problems, params, x_sigma, pulls)

    def _dispersion(self, params: Floats, x_sigma: Floats, variance: Floats) -> Floats:
        """The factor on y's variance that, with the errors in x, accounts for the residuals."""
        problems = self.sample.problems
        fitted, slopes = input_slopes(problems, params, problems.inputs, x_sigma)
        squares, added = _present(problems, problems.y - fitted[0]) ** 2, (slopes[:, 0] ** 2).sum(0)
        if not self.sample.loss:
            dof = np.maximum(problems.count - params.shape[1], 1.0)[:, None]
            return noise_factor(squares, variance, added, dof)
        # Each row is at the normal quartile for some factor, and half must need more.
        alone = squares / (NORMAL_QUARTILE**2 * variance)
        most = row_medians(alone, problems.present)
        least = LEAST_NOISE_SHARE * np.where(most > 0, most, 1.0)
        return np.fmax(row_medians(alone - added / variance, problems.present), least)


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


def _iterate(objective: _Objective, solution: Solution) -> None:
    """Move `solution` to the fixed point, in strides that make up for how the rounds fall short."""
    running = np.flatnonzero(solution.status < Status.NOT_FINITE)
    if not len(running):
        return
    objective = objective if len(running) == len(solution.rss) else objective.take(running)
    params = solution.params[running]
    at = objective.round_at(
        params, None if (x_sigma := objective.sample.x_sigma) is None else 0 * x_sigma
    )
    problems, shifts = at.problems, at.shifts
    # Steps are measured by how far they would move the first round's weighted curve.
    metric, count = linearize(problems, params, rows=False).factor[:, :-1, :-1], problems.count
    data = _present(objective.sample.problems, problems.y * problems.roots)
    least_noise = _ROUNDING / _SETTLED * np.sqrt(np.vecdot(data, data))
    stride, before = np.ones(len(running)), np.full(params.shape, np.nan)
    for number in range(_MOST_ROUNDS):
        found = (approach if number < _QUICK_ROUNDS else descend)(problems, params)
        solution.put(running, found)
        move = np.einsum("mjk,mk->mj", metric, found.params - params)
        square, last = np.einsum("mj,mj->m", move, move), np.einsum("mj,mj->m", before, before)
        errors = np.sqrt(square) / (np.sqrt(found.rss / count) + least_noise)
        # The next round would move as much less than this one as this one did than the last.
        going = (
            errors
            * np.maximum(stride, 1)
            * np.fmin(np.maximum(np.sqrt(square / last), _BEST_RATE), 1.0)
            > _SETTLED
        )
        if not (going := going & (found.status < Status.NOT_FINITE)).any():
            return
        if number == _MOST_ROUNDS - 1:
            solution.status[running[errors > _UNSETTLED]] = Status.NOT_CONVERGED
            return
        longest = _LONGEST_STRIDE if number < _MOST_ROUNDS // 4 else 1.0
        rate = np.einsum("mj,mj->m", move, before) / last if number else 0.0
        stride = np.clip(stride / np.fmax(1 - rate, 0.5), 0.01, longest)
        params, before = params + stride[:, None] * (found.params - params), move
        if not going.all():
            objective, shifts = objective.take(going), None if shifts is None else shifts[:, going]
            state = running, params, metric, count, least_noise, stride, before
            running, params, metric, count, least_noise, stride, before = (s[going] for s in state)
        at = objective.round_at(params, shifts)
        problems, shifts = at.problems, at.shifts


def _rules(sample: FitSample, noise: NoiseModel) -> Objects:
    """Each problem's rule, with words added for errors in the inputs and for the loss."""
    words = "" if sample.x_sigma is None else ", with the errors in x added through the slope"
    if sample.loss:
        words += f", and lowered for rows far from the curve by {sample.loss.title}"
    kinds = noise.steady_rule or noise.rule, noise.rule
    rules = np.array([WeightRule(rule.name, rule.description + words) for rule in kinds])
    return rules[noise.law.varies.astype(np.int64)]
