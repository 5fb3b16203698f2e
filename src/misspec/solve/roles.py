"""What each parameter means, found by probing how the model answers to changes.

If shifting x is undone by shifting a parameter alike, that parameter is a place. If stretching x
is undone by stretching it to the power k, it has the units of x^k. Both are linear relations
between derivatives, so one small regression finds them, for any kind of model.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.models.base import Model
from misspec.models.inputs import Inputs
from misspec.solve.problems import UNWEIGHTED, Problems

_STEP = 1e-6  # Of inputs of about 1, for central differences.
_WHOLE = 0.02  # How near to a whole number a fitted power must come.
_STEADY = 1e-6  # The relative change in a derivative that is put down to differencing.
_ROWS_A_PARAMETER = 8
_PROBED_RANGES = ((0.6, 1.8), (0.3, 0.7))  # The second is for a model with a share, at most 1.


@dataclass(frozen=True)
class Summand:
    """A term of a sum: the linear parameters that scale it, and the others that shape it."""

    amplitudes: tuple[int, ...]
    shape: tuple[int, ...]
    own: tuple[int, ...]  # The part of `shape` that no other term has.


@dataclass(frozen=True, eq=False)
class ParameterRoles:
    linear: tuple[int, ...]
    known: Bools  # Whether the next three say anything about this parameter.
    input: Ints
    power: Floats
    is_place: Bools
    summands: tuple[Summand, ...] = ()
    jumps: tuple[int, ...] = ()
    # The model on inputs and parameters of about 1, with its own values there as data.
    probe: Problems | None = None
    probed: Floats | None = None

    @property
    def nonlinear(self) -> list[int]:
        return [j for j in range(len(self.known)) if j not in self.linear]

    @property
    def scales(self) -> list[int]:
        """Widths, rates and pure numbers: the nonlinear parameters for which zero is special."""
        return [j for j in self.nonlinear if not self.is_place[j]]

    @property
    def peaks(self) -> list[Summand]:
        """The terms that have a place of their own, if there are several."""
        peaks = [term for term in self.summands if self.is_place[list(term.own)].any()]
        return peaks if len(peaks) > 1 else []

    @property
    def has_place(self) -> bool:
        return len(self.scales) < len(self.nonlinear)


def find_roles(problems: Problems) -> ParameterRoles:
    """The roles; none is known if the model works only on the data's own inputs."""
    model = problems.model
    if model.pointwise:
        return _of_formula(model.current, len(problems.inputs.names))
    inputs = problems.inputs.take([int(problems.count.argmax())])
    return _roles(model, inputs, problems.lower, problems.upper)


@lru_cache(maxsize=256)
def _of_formula(model: Model, inputs: int) -> ParameterRoles:
    count = len(model.names)
    columns = np.random.default_rng(0).uniform(size=(inputs, 1, _ROWS_A_PARAMETER * (count + 1)))
    unbounded = np.full(count, np.inf)
    return _roles(model, Inputs(("x",) * inputs, columns), -unbounded, unbounded)


def _roles(model: Model, inputs: Inputs, lower: Floats, upper: Floats) -> ParameterRoles:
    low, high = (f.reduce(inputs.columns, -1, keepdims=True) for f in (np.fmin, np.fmax))
    inputs = replace(inputs, columns=0.2 + 3 * (inputs.columns - low) / (high - low))
    try:
        for least, most in _PROBED_RANGES:
            params = np.random.default_rng(0).uniform(least, most, (2, len(lower)))
            model.confirm(params := np.clip(params, lower, upper), inputs)
            values = model.evaluate(params, inputs)[0]
            if np.isfinite(values).any(-1).all():
                break
        roots = UNWEIGHTED if np.isfinite(values).all() else np.isfinite(values) * 1.0
        return _probed(Problems(model, inputs, values, roots, lower, upper), params)
    except (LookupError, np.linalg.LinAlgError):
        return _unknown(model)


def _probed(probe: Problems, params: Floats) -> ParameterRoles:
    model = probe.model
    jacobian = _slopes(probe, params, model.every)
    flat = ~jacobian.any((1, 2))
    jumps = model.jumps if model.pointwise else tuple(np.flatnonzero(flat).tolist())
    linear = model.linear if model.pointwise else _linear(probe, params, jacobian)
    summands = _summands(probe, params, linear, jacobian)
    roles = replace(_unknown(model), linear=linear, summands=summands, jumps=jumps)
    # Like terms of a long sum could stand in for each other, so each is probed alone.
    for term in summands if len(summands) > 1 else (Summand((), (), ()),):
        others = [other for other in summands if other is not term and len(summands) > 1]
        alone = params.copy()
        alone[:, [j for other in others for j in other.amplitudes]] = 0.0
        absent = {j for other in others for j in (*other.amplitudes, *other.own)}
        _find_units(probe, alone, [j for j in model.every if j not in absent], roles)
    roles.known[flat] = False
    return replace(roles, probe=probe, probed=params)


def _unknown(model: Model) -> ParameterRoles:
    count = len(model.names)
    known, is_place = np.zeros((2, count), bool)
    source = np.zeros(count, np.int64)
    return ParameterRoles(model.linear, known, source, np.zeros(count), is_place, (), model.jumps)


def _find_units(probe: Problems, params: Floats, chosen: list[int], roles: ParameterRoles) -> None:
    """Fill in what shifting and stretching each input says about the chosen parameters."""
    inputs, which = probe.inputs, np.array(chosen)
    jacobian = _slopes(probe, params, tuple(chosen))

    def values(columns: Floats) -> Floats:
        return probe.model.evaluate(params, replace(inputs, columns=columns))[0]

    known = np.ones(len(chosen), bool)
    for k, step in enumerate(_STEP * np.eye(len(inputs.columns))[..., None, None]):
        slope = (values(inputs.columns + step) - values(inputs.columns - step)) / (2 * _STEP)
        stretched = jacobian * params.T[chosen, :, None]
        stretch = _whole_coefficients(stretched, -slope * inputs.columns[k])
        known &= np.isfinite(stretch) & np.nan_to_num(slope).any()
        scales = np.isfinite(stretch) & (stretch != 0)
        places = _whole_coefficients(jacobian, -slope) == 1
        roles.input[which[scales | places]], roles.power[which[scales]] = k, stretch[scales]
        roles.is_place[which] |= places
    roles.known[which] |= known | roles.is_place[which]


def _slopes(probe: Problems, params: Floats, by: tuple[int, ...]) -> Floats:
    work = probe.model.evaluate(np.clip(params, probe.lower, probe.upper), probe.inputs, by)
    return np.nan_to_num(work[:-1], posinf=0, neginf=0)


def _steady(slopes: Floats, before: Floats) -> Bools:
    """For each of the derivatives (k, 2, n), whether it is as it was."""
    return np.abs(slopes - before).max((1, 2)) < _STEADY * np.abs(before).max((1, 2))


def _linear(probe: Problems, params: Floats, jacobian: Floats) -> tuple[int, ...]:
    """A black box's parameters whose derivatives stay the same when all of them change."""
    linear: list[int] = []
    for j in probe.model.every:
        moved = params.copy()
        moved[:, [*linear, j]] *= [[-0.7], [2.3]]
        may_vanish = probe.lower[j] <= 0 <= probe.upper[j]
        if may_vanish and _steady(_slopes(probe, moved, (j,)), jacobian[[j]])[0]:
            linear.append(j)
    return tuple(linear)


def _summands(
    probe: Problems, params: Floats, linear: tuple[int, ...], jacobian: Floats
) -> tuple[Summand, ...]:
    """The terms that have a shape to search for. Amplitudes of one shape make one term."""
    shapes: dict[int, list[int]] = {j: [] for j in linear}
    before = jacobian[list(linear)]
    for k in (k for k in probe.model.every if linear and k not in linear):
        moved = params.copy()
        moved[:, k] *= [0.7, 1.4]
        changed = ~_steady(_slopes(probe, moved, linear), before) & before.any((1, 2))
        for j in np.array(linear)[changed].tolist():
            shapes[j].append(k)
    terms: dict[tuple[int, ...], list[int]] = {}
    for j, shape in shapes.items():
        if shape:
            terms.setdefault(tuple(shape), []).append(j)
    uses = np.bincount([k for shape in terms for k in shape])
    return tuple(
        Summand(tuple(amplitudes), shape, tuple(k for k in shape if uses[k] == 1))
        for shape, amplitudes in terms.items()
    )


def _whole_coefficients(columns: Floats, target: Floats) -> Floats:
    """Of `target` (2, n) on `columns` (p, 2, n), where both give one whole number; else NaN."""
    target = np.nan_to_num(target, posinf=0, neginf=0)
    fitted = np.array([np.linalg.lstsq(columns[:, k].T, target[k])[0] for k in range(2)])
    whole = np.rint(fitted[0])
    return np.where((np.abs(fitted - whole) < _WHOLE).all(0), whole, np.nan)
