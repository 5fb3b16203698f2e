"""The errors of a periodic fit, and of anything derived from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.covariance.sandwich import stderr_at_solution, stderr_of_sums
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.inference.cycles import cycle_blocks
from misspec.periods.settings import CALIBRATION, PRIORS

_LEAST_SLACK = 0.1  # One less a point's leverage; below this its residual says nothing.
_FEWEST_SPARE = 2  # With no more degrees of freedom, residuals say nothing of the noise.


@dataclass(frozen=True)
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

    @cached_property
    def deviations(self) -> Floats:
        """Rows that each move the parameters by one error, in independent directions."""
        information = self.jacobian @ self.jacobian.T + self.prior_precision
        size = np.sqrt(np.diag(information)) + 1e-300
        sizes, directions = np.linalg.eigh(information / np.outer(size, size))
        return directions.T / size / np.sqrt(np.maximum(sizes, np.finfo(float).eps))[:, None]

    def of_changes(self, changes: Floats) -> Floats:
        """The errors of quantities that change by a row of `changes` along the `deviations`.

        They are widened, so that 1.96 of them make a 95% interval.
        """
        moves, n = self.deviations @ self.jacobian, len(self.time)
        own, influence = np.sum(changes**2, axis=1), changes @ moves
        slack = np.maximum(1 - np.sum(moves**2, axis=0), _LEAST_SLACK)
        if slack.sum() <= _FEWEST_SPARE:
            return np.sqrt(own * self.inflation)
        residuals = self.residuals / slack**CALIBRATION.leverage_power
        from_prior = np.maximum(own - np.sum(influence**2, axis=1), 0)
        stderr, dof = stderr_of_sums(influence, residuals)
        robust = _widened(stderr, dof)
        scores = influence * residuals
        for block in cycle_blocks(self.time, self.frequency):
            if not CALIBRATION.fewest_blocks <= block[-1] + 1 <= CALIBRATION.block_share * n:
                continue
            sums = np.add.reduceat(scores, np.flatnonzero(np.diff(block, prepend=-1)), axis=1)
            by_chance = (1 + CALIBRATION.block_sigmas * np.sqrt(2 / block[-1])) * stderr**2
            if (shows := self.cycles_differ | (np.vecdot(sums, sums) > by_chance)).any():
                is_few = block[-1] < CALIBRATION.jackknifed_blocks
                left_out = _left_out(moves, self.residuals, block) if is_few else residuals
                together, dof = stderr_of_sums(influence, left_out, block)
                robust = np.where(shows, np.fmax(robust, _widened(together, dof)), robust)
        robust = np.where(np.isfinite(robust), robust**2 + from_prior, 0.0)
        return np.sqrt(np.maximum(own * self.inflation, robust))


def _left_out(moves: Floats, residuals: Floats, block: Ints) -> Floats:
    """The residuals that each block would have if the fit had not seen it."""
    ends, left_out = np.flatnonzero(np.diff(block)) + 1, []
    for own, seen in zip(np.split(moves, ends, axis=1), np.split(residuals, ends), strict=True):
        rest = (1 + _LEAST_SLACK) * np.eye(len(own)) - own @ own.T
        left_out.append(seen + np.linalg.solve(rest, own @ seen) @ own)
    return np.concatenate(left_out)


def shape_fit_errors(fit: ShapeFit, inflation: float) -> FitErrors:
    points = fit.scaled.in_time_order
    jacobian = fit.whitener.whiten(fit.design(points.time, points.band)[:-1])
    misfit_dominates = (
        np.median(fit.white) > CALIBRATION.plain_misfit * np.median(points.variance) > 0
    )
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
    return float(np.hypot(steady / fit.scaled.curve.baseline, wandering))


def last_error(jacobian: Floats, residuals: Floats, weights: Floats) -> float:
    """The sandwich's error alone for the last parameter, widened likewise."""
    return float(_widened(*stderr_at_solution(jacobian, residuals, weights))[-1])


def _widened(stderr: Floats, dof: Floats) -> Floats:
    # Fisher's expansion of the t quantile over the normal one.
    inverse = 1 / np.fmax(dof, 1)
    return stderr * (1 + inverse * (1.21 + inverse * (1.44 + 1.3 * inverse)))
