"""The standard error of a frequency, from the fitting layer's robust covariance."""

import numpy as np

from misspec.arrays import Floats
from misspec.covariance import stderr_at_solution
from misspec.periods.evidence.shape_fits import ShapeFit


def last_error(jacobian: Floats, residuals: Floats, weights: Floats) -> float:
    """The robust error of the last parameter, widened so that 1.96 of them make a 95% interval."""
    stderr, dof = stderr_at_solution(jacobian, residuals, weights)
    # Fisher's expansion of the t quantile over the normal one.
    inverse = 1 / dof[-1] if dof[-1] >= 1 else 1.0
    return float(stderr[-1] * (1 + inverse * (1.21 + inverse * (1.44 + 1.3 * inverse))))


def frequency_error(fit: ShapeFit, inflation: float) -> float:
    """The error of one close fit's frequency.

    The sandwich does not need the shape or the error bars to be right, but it is noisy on few
    points, and blind to lasting misfit and to the shape's own uncertainty. The fit's own error
    has the opposite faults, so the larger is taken.
    """
    points, count = fit.scaled.in_time_order, fit.at.drift + 1
    own, spare = np.sqrt(fit.drift_variance * inflation), len(points.time) - fit.freedom
    robust = 0.0
    if spare > 2 and len(points.time) > 2 * count:
        jacobian = fit.design(points.time, points.band)[:count]
        robust = last_error(jacobian, fit.innovation, fit.weight)
        robust *= np.sqrt((len(points.time) - count) / spare)
    return float(max(own, robust) if np.isfinite(robust) else own) / fit.scaled.curve.baseline
