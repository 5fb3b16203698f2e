"""The errors of a periodic fit, and of anything derived from it."""

import math
import sys

import numpy as np

from misspec.arrays import Floats
from misspec.covariance.sandwich import stderr_at_solution
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.inference.robust_errors import robust_errors, widened
from misspec.periods.quick_stats import median
from misspec.periods.settings import CALIBRATION, PRIORS
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.records import lazy, record


@record
class FitErrors:
    """From whitened derivatives and residuals, in order of time, and the prior's precision.

    The sandwich does not need the shape or the error bars to be right, but it is noisy on few
    points, and blind to the shape's own uncertainty. The fit's own error has the opposite faults,
    so the larger is taken. Where whole cycles err together, the sandwich sums over each.
    """

    time: Floats
    frequency: float
    jacobian: Floats
    residuals: Floats
    prior_precision: Floats
    inflation: float = 1.0  # Of the fit's own variances.
    cycles_differ: bool = False  # Whether that is known; otherwise their scatter must show it.

    @lazy
    def deviations(self) -> Floats:
        """Rows that each move the parameters by one error, in independent directions."""
        information = self.jacobian @ self.jacobian.T + self.prior_precision
        size = np.sqrt(information.diagonal()) + 1e-300
        sizes, directions = np.linalg.eigh(information / (size[:, None] * size))
        return directions.T / size / np.sqrt(np.maximum(sizes, sys.float_info.epsilon))[:, None]

    def of_changes(self, changes: Floats) -> Floats:
        """The errors of quantities that change by a row of `changes` along the `deviations`.

        They are widened, so that 1.96 of them make a 95% interval.
        """
        moves, own = self._moves, np.vecdot(changes, changes)
        influence, time, residuals = changes @ moves, *map(for_kernel, (self.time, self.residuals))
        robust = robust_errors(
            time, float(self.frequency), moves, residuals, influence, bool(self.cycles_differ)
        )
        from_prior = np.maximum(own - np.vecdot(influence, influence), 0)
        return np.sqrt(np.fmax(own * self.inflation, robust**2 + from_prior))

    @lazy
    def _moves(self) -> Floats:
        return self.deviations @ self.jacobian


def shape_fit_errors(fit: ShapeFit, inflation: float) -> FitErrors:
    points = fit.scaled.in_time_order
    jacobian = fit.whitener.whiten(fit.design(points.time, points.band)[:-1])
    misfit_dominates = median(fit.white) > CALIBRATION.plain_misfit * median(points.variance) > 0
    is_giant = fit.scaled.cadence is None and fit.frequency * PRIORS.giants_from < 1
    return FitErrors(
        points.time,
        fit.frequency,
        jacobian,
        fit.standardised,
        fit.prior_precision(),
        inflation,
        cycles_differ=fit.noise.law != WHITE or bool(misfit_dominates) or is_giant,
    )


def frequency_error(fit: ShapeFit, errors: FitErrors) -> float:
    steady = errors.of_changes(errors.deviations[None, :, fit.at.drift])[0]
    wandering = 0.0
    if law := fit.wander:
        # The centre of a broad peak is known only so well, unless a steady part towers over it.
        baseline = fit.scaled.curve.baseline
        by_chance = 2 * fit.lasting * law.time_scale / baseline
        doubt = np.exp(-fit.steady_variance / by_chance / CALIBRATION.steady_power)
        share = fit.lasting / fit.signal_variance
        wandering = doubt * np.sqrt(share / (law.time_scale * baseline)) / (2 * np.pi)
    return float(math.hypot(steady / fit.scaled.curve.baseline, wandering))


def last_error(jacobian: Floats, residuals: Floats, weights: Floats) -> float:
    """The sandwich's error alone for the last parameter, widened likewise."""
    stderr, dof = stderr_at_solution(jacobian, residuals, weights)
    return float(widened(stderr[-1], dof[-1]))
