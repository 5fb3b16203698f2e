"""The plain weighted problems that stand for a variance law, a loss and errors in the inputs."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Subset
from misspec.solve.problems import Problems
from misspec.weights.dependence import size_trend
from misspec.weights.input_errors import (
    LEAST_NOISE_SHARE,
    input_feedback,
    input_slopes,
    nearest_points,
    noise_factor,
)
from misspec.weights.losses import NORMAL_QUARTILE, Loss, robust_scale, row_medians
from misspec.weights.robust_start import running_median
from misspec.weights.variance_law import VarianceLaw
from misspec.weights.weighting import Feedback, FitSample, with_variances

# The level of the test for uneven noise, the rows that then give a row's scale, and how far that
# may exceed the common one: a run of strays looks like loud noise too.
_UNEVEN, _NOISE_WINDOW, _MOST_UNEVEN = 0.1, 15, 5.0
_SCALE_LUCK = 1.5
_ORDINARY_COUNTS = 2.0  # Deviations, plus the skewness, within which a loss spares a count.
ROUNDING = 1e-10  # Of the data's size: a residual or a step below this means nothing.


def where_present(problems: Problems, values: Floats, otherwise: float = 0.0) -> Floats:
    return np.where(problems.present, values, otherwise) if problems.root_weights.size else values


@dataclass(frozen=True)
class _Judged:
    """The residuals' sizes in robust standard deviations, and what a loss makes of them."""

    sizes: Floats
    excess: Floats  # The part that the loss judges.
    trust: Floats  # Its weights.


@dataclass(frozen=True)
class Round:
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
class Objective:
    sample: FitSample
    law: VarianceLaw
    absolute: bool
    least_scale: Floats

    def take(self, which: Subset) -> "Objective":
        sample, law = self.sample.take(which), self.law.take(which)
        return Objective(sample, law, self.absolute, self.least_scale[which])

    def with_least_scale(self, params: Floats) -> "Objective":
        """The scale may not shrink from the start's: on few rows it would set sound ones aside."""
        start, present = self.round_at(params), self.sample.problems.present
        roots = 1 / np.sqrt(start.variance)
        sizes = where_present(self.sample.problems, np.abs(start.problems.y - start.curve) * roots)
        scale = robust_scale(sizes, present, params.shape[1])
        # Where the noise is uneven, one scale would set aside the sound rows of its loud stretch.
        if (uneven := size_trend(sizes, self.sample.problems) < _UNEVEN).any():
            nearby = running_median(sizes, self.sample.problems, _NOISE_WINDOW)
            nearby = np.fmin(nearby / row_medians(sizes, present), _MOST_UNEVEN)
            scale = scale * np.where(uneven[:, None], np.fmax(nearby, 1.0), 1.0)
        if self.absolute:  # A median of few rows is often low by chance, and sigma says otherwise.
            scale = np.fmax(scale, np.minimum(_SCALE_LUCK * scale, 1.0))
        rounding = ROUNDING * robust_scale(start.fitted * roots, present)
        # Where most counts are zero, their median says nothing of their spread.
        counted = self.law.linear > 0
        return replace(self, least_scale=np.fmax(np.fmax(scale, rounding), counted))

    def round_at(self, params: Floats, shifts: Floats | None = None) -> Round:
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
            variance = where_present(problems, dispersion * lawful + nearest.added_variance, 1.0)
        judged = self._judged(loss, problems.y - curve, variance) if loss else None
        problems = with_variances(problems, variance / judged.trust if judged else variance)
        return Round(problems, fitted, curve, lawful, dispersion, variance, judged, shifts)

    def _judged(self, loss: Loss, residuals: Floats, variance: Floats) -> _Judged:
        deviation = np.sqrt(variance)
        excess = sizes = where_present(self.sample.problems, np.abs(residuals) / deviation)
        scale = np.fmax(robust_scale(sizes, self.sample.problems.present), self.least_scale)
        sizes /= np.where(scale > 0, scale, np.inf)
        if self.law.linear.any():
            # Counts are skewed, so trimming their ordinary tail would bias the fit low.
            skew = self.law.linear / deviation
            excess = np.maximum(sizes - np.where(skew > 0, _ORDINARY_COUNTS + skew, 0.0), 0.0)
        return _Judged(sizes, excess, loss.weights(excess))

    def feedback(self, at: Round, params: Floats) -> tuple[Feedback, ...]:
        """The part of the Hessian that is due to the weights moving with the parameters."""
        problems, x_sigma, loss = at.problems, self.sample.x_sigma, self.sample.loss
        pulls = where_present(self.sample.problems, (problems.y - at.curve) / at.variance)
        lost = pulls * self.law.slope(at.fitted, at.lawful) * -at.dispersion
        if loss and (judged := at.judged):
            growth = judged.sizes / np.where(judged.excess > 0, judged.excess, np.inf)
            # The derivative of trust times residual.
            slopes = judged.trust + (loss.slopes(judged.excess) - judged.trust) * growth
            lost = (judged.trust - slopes + (judged.trust + slopes) / 2 * lost) / judged.trust
            pulls = pulls * np.sqrt(judged.trust)
        own = Feedback(None, where_present(self.sample.problems, lost))
        if x_sigma is None:
            return (own,)
        return own, *input_feedback(problems, params, x_sigma, pulls)

    def _dispersion(self, params: Floats, x_sigma: Floats, variance: Floats) -> Floats:
        """The factor on y's variance that, with the errors in x, accounts for the residuals."""
        problems = self.sample.problems
        fitted, slopes = input_slopes(problems, params, problems.inputs, x_sigma)
        squares, added = (
            where_present(problems, problems.y - fitted[0]) ** 2,
            (slopes[:, 0] ** 2).sum(0),
        )
        if not self.sample.loss:
            dof = np.maximum(problems.count - params.shape[1], 1.0)[:, None]
            return noise_factor(squares, variance, added, dof)
        # Each row is at the normal quartile for some factor, and half must need more.
        alone = squares / (NORMAL_QUARTILE**2 * variance)
        most = row_medians(alone, problems.present)
        least = LEAST_NOISE_SHARE * np.where(most > 0, most, 1.0)
        return np.fmax(row_medians(alone - added / variance, problems.present), least)
