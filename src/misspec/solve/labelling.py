"""Among parameters that give the same curve, choosing those that a user would expect.

The start decides first, then names such as top and bottom, then positive values, and last the
order: of two like terms, the first has the lower place, time or rate.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles, find_roles
from misspec.solve.symmetries import Move, find_symmetries, whole_turn

_EVERYTHING = np.empty((0, 0), bool)
_TIE = 1e-6  # Relative, between two labellings' distances from the start.
_SAME_FIT = 1e-7  # The relative rise in rss that making up for a move may leave.
_LARGER = re.compile(r"top|high|hi(?![a-z])|max|upper|^k_?a$|^k_?abs", re.IGNORECASE)
_SMALLER = re.compile(r"bot|(?<!s)low|lo(?![a-z])|min|^k_?el?$", re.IGNORECASE)
_FASTER, _SLOWER = re.compile("fast", re.IGNORECASE), re.compile("slow", re.IGNORECASE)


def relabelled(problems: Problems, params: Floats, start: Floats) -> Floats:
    """Each fit (m, p) in the equivalent form that is most like its `start`, or else the usual."""
    roles = find_roles(problems)
    moves, params = find_symmetries(roles), params.copy()
    for _ in range(len(moves) + 1):
        changed = False
        for move in moves:
            if not len(which := np.flatnonzero(_may_help(move, roles, params, start))):
                continue
            some = problems.take(which)
            moved = move.apply(some, params[which], roles.linear)
            better = _as_good(some, moved, params[which])
            better &= _preferred(move, roles, moved, params[which], start[which])
            params[which[better]], changed = moved[better], changed or bool(better.any())
        if not changed:
            break
    phases = {j for move in moves for j in move.turned}
    phases |= {j for j in roles.nonlinear if roles.is_place[j] and problems.model.oscillates}
    return _unwound(problems, params, start, phases)


def strays_from(problems: Problems, start: Floats, params: Floats) -> Bools:
    """Whether a sign or an order that a symmetry could restore is the reverse of the start's."""
    strays, start, params = np.empty(len(start), bool), for_kernel(start), for_kernel(params)
    # Most fits reverse nothing, and their model's symmetries need never be found.
    if _find_strays(start, params, _EVERYTHING, strays) and not problems.model.oscillates:
        _find_strays(start, params, _reversible(find_roles(problems)), strays)
    return strays


@lru_cache(maxsize=256)
def _reversible(roles: ParameterRoles) -> Bools:
    """The pairs (p, p) that some move exchanges, and on the diagonal the signs that it changes."""
    pairs = np.zeros((len(roles.known),) * 2, bool)
    for move in find_symmetries(roles):
        for j, k in move.exchanges:
            pairs[j, k] = pairs[k, j] = True
        signs = [*move.flipped, *(roles.linear if move.turned else ())]
        pairs[signs, signs] = True
    return pairs


@routine
def _find_strays(start: Floats, params: Floats, pairs: Bools, strays: Bools) -> bool:
    some = False
    for problem in range(len(start)):
        stray = False
        for j in range(start.shape[1]):
            given, found = start[problem, j], params[problem, j]
            for k in range(start.shape[1]):
                if j == k:
                    is_reversed = (given < 0 < found) or (found < 0 < given)
                else:
                    is_reversed = (given < start[problem, k]) & (found > params[problem, k])
                stray |= is_reversed and (not pairs.size or pairs[j, k])
        strays[problem], some = stray, some or stray
    return some


def _as_good(problems: Problems, new: Floats, old: Floats) -> Bools:
    within = ((new >= problems.lower) & (new <= problems.upper)).all(-1)
    misses = (
        problems.residuals(np.clip(own, problems.lower, problems.upper)) for own in (new, old)
    )
    after, before = (np.vecdot(own, own) for own in misses)
    return within & (after <= before * (1 + _SAME_FIT) + problems.rounding)


def _unwound(problems: Problems, params: Floats, start: Floats, phases: set[int]) -> Floats:
    """Each phase moved by whole turns: near its start, else near zero or into the first cycle."""
    roles = find_roles(problems)
    for j in sorted(phases):
        turn, moved = whole_turn(problems, params, j), params.copy()
        x = np.where(problems.present, problems.inputs.columns[roles.input[j]], np.nan)
        usual = np.fmin.reduce(x, -1) + turn / 2 if roles.is_place[j] else 0.0
        moved[:, j] -= turn * np.rint(
            (params[:, j] - np.where(np.isnan(start[:, j]), usual, start[:, j])) / turn
        )
        params = np.where(_as_good(problems, moved, params)[:, None], moved, params)
    return params


def _may_help(move: Move, roles: ParameterRoles, params: Floats, start: Floats) -> Bools:
    """A guess from the move alone, which spares making up for most that would not be kept."""
    known = np.asarray(np.isfinite(params).all(-1))
    if move.turned or (move.flipped and move.exchanges and not move.is_plain):
        return known
    exchanged = Move(move.exchanges, move.flipped).moved(params)
    return known & _preferred(move, roles, exchanged, params, start)


def _preferred(move: Move, roles: ParameterRoles, new: Floats, old: Floats, start: Floats) -> Bools:
    """Whether the first of the costs that differs between the two is lower for the new."""
    better, decided = np.zeros((2, len(new)), bool)
    costs = (_costs(move, roles, params, start) for params in (new, old))
    for after, before in zip(*costs, strict=True):
        differs = np.abs(after - before) > _TIE * (np.abs(after) + np.abs(before))
        better |= differs & ~decided & (after < before)
        decided |= differs
    return better


def _costs(move: Move, roles: ParameterRoles, params: Floats, start: Floats) -> Iterator[Floats]:
    assert roles.probe is not None
    names = roles.probe.model.names
    for pair in move.exchanges:
        # Of two values, the larger start's parameter takes the larger; a lone start, the nearer.
        own, given = params[:, pair], start[:, pair]
        in_order = -np.sign(np.diff(own) * np.diff(given))[:, 0]
        yield np.where(np.isnan(in_order), np.nansum(np.abs(own - given), -1), in_order)
    signed = [list(move.flipped), list(roles.linear) if move.turned else []]
    for chosen in signed:
        yield (params[:, chosen] * start[:, chosen] < 0).sum(-1)
    for first, second in move.exchanges:
        hint = _size(names[first], roles.power[first]) - _size(names[second], roles.power[second])
        yield hint * np.sign(params[:, second] - params[:, first])
    for chosen in signed:
        yield (params[:, chosen] < 0).sum(-1)
    for first, second in move.exchanges:
        yield np.sign(params[:, first] - params[:, second])


def _size(name: str, power: float) -> float:
    """1 if the name says that this is the larger of two values, -1 if the smaller, else 0."""
    size = bool(_LARGER.search(name)) - bool(_SMALLER.search(name))
    return size or float(np.sign(power)) * (bool(_SLOWER.search(name)) - bool(_FASTER.search(name)))
