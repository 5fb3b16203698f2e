"""Errors in the inputs: each row is judged at the point of the curve that is nearest to it.

Distances count both coordinates, each in its own sigma. Around those points the problem is one of
plain weighted least squares, with the same gradient (Britt and Luecke 1973).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.models.inputs import Inputs
from misspec.solve.problems import Problems
from misspec.weights.weighting import Feedback

_STEP = 0.01  # For derivatives by an input, in units of its sigma.
_CLOSE_ENOUGH, _MOST_STEPS = 1e-7, 60


@dataclass(frozen=True)
class NearestPoints:
    """`slopes` (inputs, m, n) are the curve's there, per sigma of each input."""

    inputs: Inputs
    slopes: Floats
    # The y that each row would have if it slid along the tangent to these inputs.
    y: Floats

    @property
    def added_variance(self) -> Floats:
        return (self.slopes**2).sum(0)


def nearest_points(
    problems: Problems, params: Floats, x_sigma: Floats, variance: Floats
) -> NearestPoints:
    """Gauss-Newton steps for each row, halved wherever one would lengthen the distance."""

    def moved(shifts: Floats) -> Inputs:
        return replace(problems.inputs, columns=problems.inputs.columns + shifts * x_sigma)

    def residuals_at(shifts: Floats) -> Floats:
        return problems.y - problems.model.evaluate(params, moved(shifts))[0]

    shifts, stride = np.zeros(x_sigma.shape), np.ones(problems.y.shape)
    residuals = residuals_at(shifts)
    for left in reversed(range(_MOST_STEPS)):
        slopes = input_slopes(problems, params, moved(shifts), x_sigma)[:, 0]
        slid = (slopes * shifts).sum(0)
        aim = slopes * (residuals + slid) / (variance + (slopes**2).sum(0))
        step = np.nan_to_num(stride * (aim - shifts)) * problems.present
        if not left or np.abs(step).max() < _CLOSE_ENOUGH:
            break
        trial = residuals_at(shifts + step)
        gain = (residuals**2 - trial**2) / variance - (step * (2 * shifts + step)).sum(0)
        better = gain > 0
        shifts, residuals = shifts + better * step, np.where(better, trial, residuals)
        stride[~better] /= 4
    return NearestPoints(moved(shifts), slopes, problems.y + slid)


def input_slopes(
    problems: Problems, params: Floats, inputs: Inputs, x_sigma: Floats, by: tuple[int, ...] = ()
) -> Floats:
    """The change of the model's `evaluate` per sigma of each input: (inputs, len(by) + 1, m, n)."""
    slopes = np.zeros((len(x_sigma), len(by) + 1, *problems.y.shape))
    for k in np.flatnonzero(x_sigma.any((1, 2))):
        step = _STEP * x_sigma * (np.arange(len(x_sigma)) == k)[:, None, None]
        ahead, behind = (
            problems.model.evaluate(params, replace(inputs, columns=columns), by)
            for columns in (inputs.columns + step, inputs.columns - step)
        )
        slopes[k] = (ahead - behind) / (2 * _STEP)
        if not (known := np.isfinite(slopes[k])).all():  # The edge of the model's domain.
            centre = problems.model.evaluate(params, inputs, by)
            one_sided = np.where(np.isfinite(ahead), ahead - centre, centre - behind) / _STEP
            slopes[k] = np.nan_to_num(np.where(known, slopes[k], one_sided), posinf=0, neginf=0)
    return slopes


def input_feedback(
    problems: Problems, params: Floats, x_sigma: Floats, jacobian: Floats, pulls: Floats
) -> Iterator[Feedback]:
    """What the nearest points' motion takes from the Hessian; `pulls` is residual / variance."""
    changes = input_slopes(problems, params, problems.inputs, x_sigma, problems.model.every)
    tilts, slopes, weights = pulls * changes[:, :-1], changes[:, -1:], problems.roots**2
    yield Feedback(jacobian, weights)
    yield Feedback(jacobian + (tilts * slopes).sum(0), -weights)
    for tilt in tilts[x_sigma.any((1, 2))]:
        yield Feedback(tilt, np.ones(weights.shape))
