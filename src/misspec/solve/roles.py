"""What each parameter means, found by probing how the model answers to changes of its inputs.

If shifting x is undone by shifting a parameter alike, that parameter is a place. If stretching x
is undone by stretching it to the power k, it has the units of x^k. Both are linear relations
between derivatives, so one small regression finds them, for any kind of model.
"""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.solve.problems import Problems

_STEP = 1e-6


@dataclass(frozen=True)
class ParameterRoles:
    linear: tuple[int, ...]
    known: Bools  # Whether the next three say anything about this parameter.
    input: Ints
    power: Floats
    is_place: Bools


def probe(problems: Problems) -> ParameterRoles:
    """The roles; none is known if the model works only on the data's own inputs."""
    model = problems.model
    try:
        return _probed(problems)
    except (LookupError, np.linalg.LinAlgError):
        nothing = np.zeros(len(model.names), np.int64)
        return ParameterRoles(
            model.linear, nothing > 0, nothing, nothing.astype(float), nothing > 0
        )


def _probed(problems: Problems) -> ParameterRoles:
    model, count = problems.model, len(problems.model.names)
    rng = np.random.default_rng(0)
    columns = problems.inputs.take([int(problems.count.argmax())]).columns
    if model.pointwise:
        columns = rng.uniform(size=(len(columns), 1, 8 * count))
    low, high = (f.reduce(columns, -1, keepdims=True) for f in (np.fmin, np.fmax))
    inputs = replace(problems.inputs, columns=0.2 + 3 * (columns - low) / (high - low))
    params = np.clip(rng.uniform(0.6, 1.8, (2, count)), problems.lower, problems.upper)
    model.confirm(params, inputs)
    jacobian = np.nan_to_num(model.evaluate(params, inputs, model.every)[:-1], posinf=0, neginf=0)

    def values(columns: Floats) -> Floats:
        return model.evaluate(params, replace(inputs, columns=columns))[0]

    source, power, is_place = np.zeros(count, np.int64), np.zeros(count), np.zeros(count, bool)
    known = np.ones(count, bool)
    for k, step in enumerate(_STEP * np.eye(len(columns))[..., None, None]):
        slope = (values(inputs.columns + step) - values(inputs.columns - step)) / (2 * _STEP)
        if len(columns) == 1 and not np.nan_to_num(slope).any():
            raise LookupError
        stretch = _whole_coefficients(jacobian * params.T[..., None], -slope * inputs.columns[k])
        known &= np.isfinite(stretch)
        scales = np.isfinite(stretch) & (stretch != 0)
        places = _whole_coefficients(jacobian, -slope) == 1
        source[scales | places], power[scales] = k, stretch[scales]
        is_place |= places

    linear = list(model.linear)
    for j in () if model.pointwise else model.every:
        moved = params.copy()
        moved[:, [*linear, j]] *= [[-0.7], [2.3]]
        moved = np.clip(moved, problems.lower, problems.upper)
        column = np.nan_to_num(model.evaluate(moved, inputs, (j,))[0])
        steady = np.abs(column - jacobian[j]).max() < 1e-6 * np.abs(jacobian[j]).max()
        if steady and problems.lower[j] <= 0 <= problems.upper[j]:
            linear.append(j)
    return ParameterRoles(tuple(linear), known | is_place, source, power, is_place)


def _whole_coefficients(columns: Floats, target: Floats) -> Floats:
    """Of `target` (2, n) on `columns` (p, 2, n), where both give one whole number; else NaN."""
    target = np.nan_to_num(target, posinf=0, neginf=0)
    fitted = np.array([np.linalg.lstsq(columns[:, k].T, target[k])[0] for k in range(2)])
    whole = np.rint(fitted[0])
    return np.where((np.abs(fitted - whole) < 0.02).all(0), whole, np.nan)
