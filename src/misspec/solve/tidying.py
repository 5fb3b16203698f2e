"""Among parameters that give the same curve, choosing those that a user would expect."""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.problems import Problems, Solution


def unwound(problems: Problems, params: Floats, preferred: Floats | None) -> Floats:
    """Each phase moved by whole turns to lie near its preferred value, or else near zero."""
    model = problems.model
    if model.pointwise and not model.oscillates:
        return params

    def curve(params: Floats) -> Floats:
        return np.nan_to_num(model.evaluate(params, problems.inputs)[0])

    centre = 0.0 if preferred is None else np.nan_to_num(preferred)
    turned = params - 2 * np.pi * np.rint((params - centre) / (2 * np.pi))
    turned = np.clip(turned, problems.lower, problems.upper)
    values = curve(params)
    for j in np.flatnonzero((turned != params).any(0)):
        trial = np.where(np.arange(params.shape[1]) == j, turned, params)
        same = np.abs(curve(trial) - values).max(-1) < 1e-7 * np.ptp(values, -1)
        params = np.where(same[:, None], trial, params)
    return params


def clear_rounding(problems: Problems, solution: Solution) -> None:
    """Zero the amplitudes that are only rounding error, or their shapes would seem well known."""
    linear = problems.model.linear
    heights = np.fmax.reduce(problems.y[:, :8] * problems.roots[:, :8], -1)
    exact = np.flatnonzero(solution.rss < 1e-24 * problems.count * heights**2)
    if not linear or not len(exact):
        return
    params = solution.params[exact]
    work = problems.model.evaluate(params, problems.inputs.take(exact), linear)
    sizes = np.abs(np.nan_to_num(work)).max(-1).T
    params[:, linear] *= np.abs(params[:, linear]) * sizes[:, :-1] > 1e-14 * sizes[:, -1:]
    solution.params[exact] = np.clip(params, problems.lower, problems.upper)
