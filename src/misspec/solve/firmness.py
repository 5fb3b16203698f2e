"""How firmly the data hold a fit in its valley."""

from functools import lru_cache

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linear import solve_linear
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles
from misspec.solve.symmetries import find_symmetries


def least_stake(problems: Problems, roles: ParameterRoles, params: Floats) -> Floats:
    """The least rise (m,) in rss from losing any one width, rate or term, by the tangent plane."""
    chosen = sizes_of(roles)
    # Without a place or another term, the amplitude goes with the rates, and may span decades.
    if roles.has_place or len(roles.summands) > 1 or problems.model.oscillates:
        chosen = chosen + [
            term.amplitudes[0] for term in roles.summands if len(term.amplitudes) == 1
        ]
    basis = linearize(problems, params, rows=False).basis[:, chosen] / params[:, chosen, None]
    return 1 / np.vecdot(basis, basis).max(-1, initial=0.0)


def baseline_rss(problems: Problems, roles: ParameterRoles, params: Floats) -> Floats | float:
    """What a sloping or curved baseline leaves (m,) for the shapes to explain; inf with none."""
    if not (baseline := _uneven_baseline(roles)):
        return np.inf
    bare = params.copy()
    bare[:, roles.linear] = 0.0
    return solve_linear(problems, bare, baseline)[1]


@lru_cache(maxsize=256)
def _uneven_baseline(roles: ParameterRoles) -> tuple[int, ...]:
    """The linear parameters of no shape, unless they only add a constant or a shape would stay."""
    amplitudes = {j for term in roles.summands for j in term.amplitudes}
    baseline = tuple(j for j in roles.linear if j not in amplitudes)
    shaped = {j for term in roles.summands for j in term.shape} == set(roles.nonlinear)
    if not (baseline and shaped) or roles.probe is None or roles.probed is None:
        return ()
    columns = roles.probe.model.evaluate(roles.probed, roles.probe.inputs, baseline)[:-1]
    return () if np.allclose(columns, columns[..., :1]) else baseline


@lru_cache(maxsize=256)
def sizes_of(roles: ParameterRoles) -> list[int]:
    """The scales, less any phase, for which zero is a value like others."""
    waves = roles.probe is not None and roles.probe.model.oscillates
    return sorted(set(roles.scales) - _phases(roles)) if waves else roles.scales


@lru_cache(maxsize=256)
def is_plain_wave(roles: ParameterRoles) -> bool:
    """Whether the model has one frequency and a free phase, so that side minima explain little."""
    phases = _phases(roles)
    others = [j for j in roles.nonlinear if j not in phases]
    plain = (
        len(roles.summands) == 1 and roles.known[others].all() and not roles.is_place[others].any()
    )
    return bool(plain) and len(phases) == sum(_in_angle(roles, j) for j in others) == 1


def _phases(roles: ParameterRoles) -> set[int]:
    return {j for move in find_symmetries(roles) for j in move.turned if _in_angle(roles, j)}


def _in_angle(roles: ParameterRoles, parameter: int) -> bool:
    if (probe := roles.probe) is None or roles.probed is None:
        return False
    angles = probe.model.angles(roles.probed, probe.inputs, parameter)
    return angles is not None and len(angles) > 0
