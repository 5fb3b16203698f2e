"""Weights that follow the fit itself, iterated until the two agree.

One loop serves a variance that follows the fitted value, a robust loss and errors in the inputs,
alone or together. Each round is a plain weighted problem for the solver.
"""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Objects, Subset
from misspec.solve.problems import Problems, Solution
from misspec.solve.solver import descend, solve
from misspec.solve.status import Status
from misspec.weights.dependence import size_trend
from misspec.weights.input_errors import input_feedback, input_slopes, nearest_points
from misspec.weights.losses import SET_ASIDE, robust_scale, row_medians
from misspec.weights.robust_start import robust_start, running_median
from misspec.weights.variance_law import VarianceLaw
from misspec.weights.weighting import (
    Feedback,
    FitSample,
    NoiseModel,
    Weighted,
    Weighting,
    WeightRule,
)

# The last round's step, in standard errors: where to stop, and past which the fit has failed.
_SETTLED, _UNSETTLED = 1e-5, 0.05
_MOST_ROUNDS = 200
_PILOT_TOLERANCE = 0.01
# The level of the test for uneven noise, the rows that then give a row's scale, and how far that
# may exceed the common one: a run of strays looks like loud noise too.
_UNEVEN, _NOISE_WINDOW, _MOST_UNEVEN = 0.1, 15, 5.0
_SCALE_LUCK = 1.5
_ORDINARY_COUNTS = 2.0  # Deviations, plus the skewness, within which a loss spares a count.
_ROUNDING = 1e-10  # Of the data's size: a residual or a step below this means nothing.
_LEAST_NOISE_SHARE = 1e-8  # Of the residuals' variance, left to y where x's errors explain it all.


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
    params = solution.params
    last, problems = objective.round_at(params), sample.problems
    return Weighted(
        last.problems,
        solution,
        _rules(sample, np.full(len(params), noise.rule)),
        np.full(len(params), np.nan),
        feedback=objective.feedback(last, params),
        residuals=np.where(problems.present, problems.y - last.fitted, 0.0),
        sigma=np.sqrt(last.variance) if noise.absolute else None,
        trust=last.trust if sample.loss else None,
        set_aside=last.excess > SET_ASIDE if sample.loss else None,
        law=noise.law,
        noise_variance=None
        if sample.x_sigma is None
        else last.dispersion * noise.law.at(last.fitted),
    )


@dataclass(frozen=True)
class _Round:
    """The weighted problems that stand for the objective near some parameters."""

    problems: Problems
    fitted: Floats  # At the inputs as they were measured.
    residuals: Floats  # Of `problems`, without weights; zero in missing rows.
    variance: Floats
    dispersion: Floats | float  # The factor on the law's variance.
    excess: Floats  # What a loss judges: the residual's size in robust standard deviations.
    trust: Floats  # The loss's weights.
    slopes: Floats  # The derivative of trust times residual.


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
        roots = start.variance**-0.5
        scale = robust_scale(start.residuals * roots, present, params.shape[1])
        # Where the noise is uneven, one scale would set aside the sound rows of its loud stretch.
        sizes = np.abs(start.residuals * roots)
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

    def round_at(self, params: Floats) -> _Round:
        problems, x_sigma, loss = self.sample.problems, self.sample.x_sigma, self.sample.loss
        model, present = problems.model, problems.present
        fitted = curve = model.evaluate(params, problems.inputs)[0]
        variance, dispersion = self.law.at(fitted), np.ones((len(params), 1))
        if x_sigma is not None:
            if not self.absolute:
                dispersion = self._dispersion(params, x_sigma, fitted, variance)
            nearest = nearest_points(problems, params, x_sigma, dispersion * variance)
            problems = replace(problems, inputs=nearest.inputs, y=nearest.y)
            curve = model.evaluate(params, nearest.inputs)[0]
            variance = dispersion * variance + nearest.added_variance
        variance = np.where(present, variance, 1.0)
        residuals = np.where(present, problems.y - curve, 0.0)
        excess = np.zeros(variance.shape)
        trust = slopes = np.ones(variance.shape)
        if loss:
            deviations = residuals / np.sqrt(variance)
            scale = np.fmax(robust_scale(deviations, present), self.least_scale)
            deviations /= np.where(scale > 0, scale, np.inf)
            # Counts are skewed, so trimming their ordinary tail would bias the fit low.
            skew = self.law.linear / np.sqrt(variance)
            spared = np.where(skew > 0, _ORDINARY_COUNTS + skew, 0.0)
            excess = np.maximum(np.abs(deviations) - spared, 0.0)
            trust = loss.weights(excess)
            growth = np.abs(deviations) / np.where(excess > 0, excess, np.inf)
            slopes = trust + (loss.slopes(excess) - trust) * growth
        problems = problems.weighted(trust / variance)
        return _Round(problems, fitted, residuals, variance, dispersion, excess, trust, slopes)

    def feedback(self, at: _Round, params: Floats) -> tuple[Feedback, ...]:
        """The part of the Hessian that is due to the weights moving with the parameters."""
        problems, x_sigma = at.problems, self.sample.x_sigma
        jacobian = problems.model.evaluate(params, problems.inputs, problems.model.every)[:-1]
        jacobian[~(np.isfinite(jacobian) & problems.present)] = 0.0  # As at a dose of zero.
        stretch = at.residuals * at.dispersion * self.law.slope(at.fitted) / (2 * at.variance)
        lost = at.trust - at.slopes - (at.trust + at.slopes) * stretch
        own = Feedback(jacobian, np.where(problems.present, lost / at.variance, 0.0))
        if x_sigma is None:
            return (own,)
        pulls = np.sqrt(at.trust) * at.residuals / at.variance
        return own, *input_feedback(problems, params, x_sigma, jacobian, pulls)

    def _dispersion(
        self, params: Floats, x_sigma: Floats, fitted: Floats, variance: Floats
    ) -> Floats:
        """The factor on y's variance that, with the errors in x, accounts for the residuals."""
        problems = self.sample.problems
        present, dof = problems.present, np.maximum(problems.count - params.shape[1], 1)[:, None]
        residuals = np.where(present, problems.y - fitted, 0.0)
        added = (input_slopes(problems, params, problems.inputs, x_sigma)[:, 0] ** 2).sum(0)

        def spread(variance: Floats) -> Floats:
            if self.sample.loss:
                return robust_scale(residuals / np.sqrt(variance), present) ** 2
            return np.sum(residuals**2 / variance, -1, keepdims=True, where=present) / dof

        most = spread(variance)
        dispersion, factor = np.where(most > 0, most, 1.0), _LEAST_NOISE_SHARE
        while (factor := factor**0.5) < 1 - 1e-8:  # Bisection of its logarithm.
            lower = dispersion * factor
            dispersion = np.where(spread(lower * variance + added) < 1, lower, dispersion)
        return dispersion


def _pilot(sample: FitSample, law: VarianceLaw) -> Solution:
    problems = sample.problems
    level = problems.y
    if law.varies.any():  # A row that fell low by chance must not get a high weight.
        nearby = running_median(level, problems, 5)
        level = np.where(np.abs(nearby) > np.abs(level), nearby, level)
    problems = problems.weighted(1 / np.fmax(law.at(level), law.least))
    if sample.loss:
        return robust_start(problems, sample.start, sample.search)
    return solve(problems, sample.start, replace(sample.search, tolerance=_PILOT_TOLERANCE))


def _iterate(objective: _Objective, solution: Solution) -> None:
    """Move `solution` to the fixed point, in shorter strides wherever the rounds overshoot it."""
    running = np.flatnonzero(solution.status < Status.NOT_FINITE)
    strides, moves = np.ones(len(solution.rss)), np.zeros(objective.sample.problems.y.shape)
    for left in reversed(range(_MOST_ROUNDS)):
        if not len(running):
            break
        params = solution.params[running]
        problems = (at := objective.take(running).round_at(params)).problems
        found = descend(problems, params)
        solution.put(running, found)
        curve = problems.model.evaluate(found.params, problems.inputs)[0]
        move = np.where(problems.present, curve - problems.y + at.residuals, 0.0) * problems.roots
        size = np.linalg.norm(np.where(problems.present, curve, 0.0) * problems.roots, axis=-1)
        noise = np.sqrt(found.rss / problems.count) + _ROUNDING / _SETTLED * size
        errors = np.linalg.norm(move, axis=-1) / noise
        going = (errors > _SETTLED) & (found.status < Status.NOT_FINITE)
        if not left:
            solution.status[running[errors > _UNSETTLED]] = Status.NOT_CONVERGED
            break
        before = moves[running]
        rate = np.nan_to_num(np.vecdot(move, before) / np.vecdot(before, before))
        stride = np.clip(strides[running] / np.maximum(1 - rate, 0.5), 0.01, 1.0)
        strides[running], moves[running] = stride, move
        running = running[going]
        solution.params[running] = (params + stride[:, None] * (found.params - params))[going]


def _rules(sample: FitSample, rules: Objects) -> Objects:
    """The rules, with words added for errors in the inputs and for the loss."""
    words = "" if sample.x_sigma is None else ", with the errors in x added through the slope"
    if sample.loss:
        words += f", and lowered for rows far from the curve by {sample.loss.title}"
    kinds = {id(rule): rule for rule in rules}  # A rule's own hash is slow.
    longer = {key: WeightRule(rule.name, rule.description + words) for key, rule in kinds.items()}
    return np.fromiter((longer[id(rule)] for rule in rules), object, len(rules))
