"""Changes of the parameters that leave a model's curve as it is.

Examples are a width's sign, the order of two peaks, and a dose curve's top and bottom. Each is a
simple move of a few parameters, for which the others can make up. Moves are found by trying them.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from misspec.arrays import Floats
from misspec.solve.levenberg import Descent, minimize
from misspec.solve.linear import solve_linear
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles, Summand

_MAKING_UP = Descent(max_steps=30)
_SAME_CURVE = 1e-13  # The sum of squared differences, relative to the curve's own.
_SAME_VALUE = 1e-4  # Relative; a black box's derivatives allow no better.


@dataclass(frozen=True)
class Move:
    """Exchange the `pairs`, negate `flipped`, or add half a turn to `turned`."""

    pairs: tuple[tuple[int, int], ...] = ()
    flipped: tuple[int, ...] = ()
    turned: tuple[int, ...] = ()
    # Whether the linear parameters alone can make up for it.
    is_simple: bool = True
    # All that it is seen to exchange, places first, and with those that do so in making up.
    exchanges: tuple[tuple[int, int], ...] = ()
    # Whether those exchanges and the flips are all of it, so that nothing needs fitting again.
    is_plain: bool = False

    def moved(self, params: Floats) -> Floats:
        """Without any half turn, whose size depends on the model."""
        moved = params.copy()
        for first, second in self.pairs:
            moved[:, [first, second]] = params[:, [second, first]]
        moved[:, self.flipped] *= -1
        return moved

    def apply(self, problems: Problems, params: Floats, linear: tuple[int, ...]) -> Floats:
        """The parameters (m, p) after the move, with the others fitted to the data again."""
        if self.is_plain:
            return Move(self.exchanges, self.flipped).moved(params)
        moved = self.moved(params)
        for j in self.turned:
            half = whole_turn(problems, params, j) / 2
            moved[:, j] += np.where(moved[:, j] + half > problems.upper[j], -half, half)
        moved = np.clip(moved, problems.lower, problems.upper)
        if self.is_simple:
            return solve_linear(problems, moved, linear)[0] if linear else moved
        held = np.zeros(params.shape, bool)
        held[:, [*np.ravel(self.pairs).astype(int), *self.flipped, *self.turned]] = True
        return minimize(problems, moved, replace(_MAKING_UP, eliminated=linear), held).params


def whole_turn(problems: Problems, params: Floats, which: int) -> Floats:
    """The change (m,) in a parameter that takes a wave through one cycle, if it is a phase."""
    slopes = problems.model.angles(params, problems.inputs, which)
    if slopes is None or not len(slopes):
        return np.full(len(params), 2 * np.pi)
    return 2 * np.pi / np.fmin.reduce(np.abs(slopes), (0, 2))


@lru_cache(maxsize=256)
def find_symmetries(roles: ParameterRoles) -> tuple[Move, ...]:
    """The moves that keep the curve, at both of the probe's sets of parameters."""
    probe, params, found = roles.probe, roles.probed, []
    if probe is None or params is None:
        return ()
    total = np.nansum(probe.y**2, -1)
    for move in _plausible(roles, probe):
        moved = move.moved(params)
        if ((moved < probe.lower) | (moved > probe.upper)).any():
            continue
        # Like terms have no other parameters that could help.
        for is_simple in (True, False)[: 1 if len(roles.summands) > 3 else 2]:
            after = replace(move, is_simple=is_simple).apply(probe, params, roles.linear)
            misses = probe.residuals(after)
            if (np.vecdot(misses, misses) <= _SAME_CURVE * total).all():
                exchanges = _exchanges(roles, params, after)
                plain = Move(exchanges, move.flipped).moved(params)
                is_plain = not move.turned and np.allclose(after, plain, _SAME_VALUE, 0)
                found.append(
                    replace(move, is_simple=is_simple, exchanges=exchanges, is_plain=is_plain)
                )
                break
    return tuple(found)


def _plausible(roles: ParameterRoles, probe: Problems) -> list[Move]:
    shapes, terms = roles.nonlinear, [term for term in roles.summands if term.own]
    moves = [Move(flipped=(j,)) for j in shapes]
    if probe.model.oscillates or not probe.model.pointwise:
        moves += [Move(turned=(j,)) for j in shapes if not roles.power[j] or roles.is_place[j]]
    for first, second in combinations(terms, 2):
        pairs = tuple(zip(_by_role(roles, first), _by_role(roles, second), strict=False))
        if len(first.own) == len(second.own) and all(_alike(roles, *pair) for pair in pairs):
            moves.append(Move(pairs))
    for shape in {term.shape for term in terms} if len(terms) > 1 else [shapes]:
        moves += [Move((pair,)) for pair in combinations(shape, 2) if _alike(roles, *pair)]
    return moves


def _by_role(roles: ParameterRoles, term: Summand) -> list[int]:
    return sorted(term.own, key=lambda j: (not roles.is_place[j], -roles.power[j]))


def _alike(roles: ParameterRoles, first: int, second: int) -> bool:
    same = roles.power[first] == roles.power[second]
    return bool(same and roles.is_place[first] == roles.is_place[second])


def _exchanges(roles: ParameterRoles, before: Floats, after: Floats) -> tuple[tuple[int, int], ...]:
    close = np.asarray(np.isclose(after[:, :, None], before[:, None], _SAME_VALUE, 0).all(0))
    pairs = [(int(j), int(k)) for j, k in np.argwhere(np.triu(close & close.T, 1))]

    def rank(pair: tuple[int, int]) -> tuple[bool, ...]:
        # Peaks are told apart by their places, and waves by their periods.
        j, waves = pair[0], roles.probe is not None and roles.probe.model.oscillates
        return j in roles.linear, roles.is_place[j] == waves, not roles.power[j]

    return tuple(sorted(pairs, key=rank))
