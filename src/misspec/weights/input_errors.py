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

LEAST_NOISE_SHARE = 1e-8  # Of the residuals' variance, left to y where x's errors explain it all.
_ROUNDING = 1e-12  # Of a distance.
_STEP = 0.01  # For derivatives by an input, in units of its sigma.
# Steps, in sigmas, after which to stop: from scratch, and from the last round's points.
_CLOSE_ENOUGH, _CLOSE_FOR_NOW, _MOST_STEPS = 1e-7, 1e-2, 60


@dataclass(frozen=True)
class NearestPoints:
    inputs: Inputs
    shifts: Floats  # (inputs, m, n): from the measured ones, in their sigmas.
    curve: Floats
    y: Floats  # What each row would have if it slid along the tangent to these inputs.
    added_variance: Floats


def nearest_points(
    problems: Problems, params: Floats, x_sigma: Floats, variance: Floats, earlier: Floats | None
) -> NearestPoints:
    """Gauss-Newton steps for each row, cut short wherever one would lengthen the distance.

    From the `earlier` shifts it takes few, and the rounds do the rest.
    """

    def moved(shifts: Floats) -> Inputs:
        return replace(problems.inputs, columns=problems.inputs.columns + shifts * x_sigma)

    def tangent(shifts: Floats) -> tuple[Floats, Floats, Floats]:
        values, slopes = input_slopes(problems, params, moved(shifts), x_sigma)
        distance = (problems.y - values[0]) ** 2 / variance + (shifts * shifts).sum(0)
        return values[0], slopes[:, 0], distance

    shifts = np.zeros(x_sigma.shape) if earlier is None else earlier
    enough = _CLOSE_ENOUGH if earlier is None else _CLOSE_FOR_NOW
    (curve, slopes, distance), stride = tangent(shifts), 1.0 * problems.present
    if shifts.any() and (np.isnan(curve) & problems.present).any():  # The domain has moved.
        return nearest_points(problems, params, x_sigma, variance, None)
    for _ in range(_MOST_STEPS):
        misses = problems.y - curve + (slopes * shifts).sum(0)
        step = stride * (slopes * (misses / (variance + (slopes * slopes).sum(0))) - shifts)
        step[~np.isfinite(step)] = 0.0
        new_curve, new_slopes, new_distance = tangent(shifts + step)
        if (worse := ~(new_distance * (1 - _ROUNDING) <= distance)).any():
            new_slopes[:, worse] = slopes[:, worse]
            new_curve[worse], new_distance[worse] = curve[worse], distance[worse]
            stride[worse] /= 4
        shifts, curve, slopes, distance = (
            shifts + step * ~worse,
            new_curve,
            new_slopes,
            new_distance,
        )
        if np.abs(step).max() < enough:
            break
    slid = problems.y + (slopes * shifts).sum(0)
    return NearestPoints(moved(shifts), shifts, curve, slid, (slopes * slopes).sum(0))


def input_slopes(
    problems: Problems, params: Floats, inputs: Inputs, x_sigma: Floats, by: tuple[int, ...] = ()
) -> tuple[Floats, Floats]:
    """The model's `evaluate` (len(by) + 1, m, n), and its change per sigma of each input."""
    centre = problems.model.evaluate(params, inputs, by)
    slopes = np.zeros((len(x_sigma), *centre.shape))
    for k in (k for k, own in enumerate(x_sigma) if own.any()):
        step = np.zeros(x_sigma.shape)
        step[k] = _STEP * x_sigma[k]
        ahead, behind = (
            problems.model.evaluate(params, replace(inputs, columns=columns), by)
            for columns in (inputs.columns + step, inputs.columns - step)
        )
        slopes[k] = (ahead - behind) * (0.5 / _STEP)
        if not (known := np.isfinite(slopes[k])).all():  # The edge of the model's domain.
            one_sided = np.where(np.isfinite(ahead), ahead - centre, centre - behind) / _STEP
            slopes[k] = np.nan_to_num(np.where(known, slopes[k], one_sided), posinf=0, neginf=0)
    return centre, slopes


def noise_factor(squares: Floats, variance: Floats, added: Floats, dof: Floats) -> Floats:
    """The factor (m, 1) on y's variance at which, with the added, chi-square equals `dof`.

    The inverse of chi-square is all but linear in it, so Newton's method takes few steps.
    """
    most = (squares / variance).sum(-1, keepdims=True) / dof
    factor = most = np.where(most > 0, most, 1.0)
    for _ in range(_MOST_STEPS):
        weights = 1 / (factor * variance + added)
        chi2 = np.vecdot(squares, weights)[:, None]
        step = chi2 * (chi2 / dof - 1) / np.vecdot(squares * weights, variance * weights)[:, None]
        factor, before = np.fmax(factor + step, LEAST_NOISE_SHARE * most), factor
        if not (np.abs(factor - before) > _CLOSE_ENOUGH * factor).any():
            break
    return factor


def input_feedback(
    problems: Problems, params: Floats, x_sigma: Floats, pulls: Floats
) -> Iterator[Feedback]:
    """What the nearest points' motion takes from the Hessian; `pulls` is residual / variance."""
    work, changes = input_slopes(problems, params, problems.inputs, x_sigma, problems.model.every)
    jacobian = np.where(np.isfinite(work[:-1]) & problems.present, work[:-1], 0.0)
    tilts, slopes, weights = pulls * changes[:, :-1], changes[:, -1:], problems.roots**2
    yield Feedback(jacobian, weights)
    yield Feedback(jacobian + (tilts * slopes).sum(0), -weights)
    for tilt in tilts[x_sigma.any((1, 2))]:
        yield Feedback(tilt, np.ones(weights.shape))
