"""Values of the nonlinear parameters that cover, evenly, what the inputs could show."""

from functools import lru_cache
from itertools import product

import numpy as np

from misspec.arrays import Floats
from misspec.models.inputs import Inputs
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles
from misspec.solve.search.cells import may_be_wave
from misspec.solve.search.heats import eliminable
from misspec.solve.symmetries import find_symmetries

# For each choice of signs, by the number of nonlinear parameters. A place takes more than a scale.
_SHAPES, _SHAPES_WITH_PLACE = (24, 80, 256, 512), (96, 160, 384, 768)
_LINES = {1: 4, 2: 4, 4: 2, 8: 1}  # For each choice of signs, by the number of choices.
_LONGEST = 3.0  # The largest scale, in ranges of the input.
_NUMBERS = (0.2, 6.0)


def can_spread(problems: Problems, roles: ParameterRoles) -> bool:
    few = len(roles.nonlinear) <= len(_SHAPES)
    return few and not may_be_wave(problems) and len(_signs(problems, roles)) in _LINES


def spread(problems: Problems, roles: ParameterRoles, inputs: Inputs) -> Floats:
    """Lines of shapes (lines, k, p). Each has one choice of signs, and covers all sizes."""
    chosen, signs = roles.nonlinear, _signs(problems, roles)
    lines = _LINES[len(signs)]
    count = (_SHAPES_WITH_PLACE if roles.has_place else _SHAPES)[len(chosen) - 1]
    shapes = np.zeros((count, len(roles.known)))
    shares = _even_shares(count, len(chosen))
    for j, share in zip(chosen, shares, strict=True):
        x = inputs.columns[roles.input[j], 0]
        x = np.unique(x[np.isfinite(x)])
        if roles.is_place[j]:
            shapes[:, j] = np.interp(share * (len(x) - 1), np.arange(len(x)), x)
        else:
            least, most = _lengths(x, roles) if roles.power[j] else _NUMBERS
            shapes[:, j] = (least * (most / least) ** share) ** (roles.power[j] or 1.0)
    return (signs[:, None] * shapes).reshape(len(signs) * lines, -1, shapes.shape[1])


def _lengths(x: Floats, roles: ParameterRoles) -> tuple[float, float]:
    """The shortest and longest scale. With no place to measure from, they count from zero too."""
    gap, span = np.sort(np.diff(x, append=np.inf))[(len(x) - 1) // 2], x[-1] - x[0]
    if roles.has_place:
        return gap / 2, span
    sizes = np.sort(np.abs(x))
    return min(gap / 2, sizes[min(1, len(x) - 1)]), _LONGEST * max(span, sizes[-1])


def _signs(problems: Problems, roles: ParameterRoles) -> Floats:
    """The choices (2^s, p) of signs that the bounds allow, and that give different curves."""
    free = eliminable(problems, roles.linear) == roles.linear
    moves = [move for move in find_symmetries(roles) if free or move.is_plain]
    idle = {j for move in moves for j in move.flipped}
    choices: list[tuple[float, ...]] = [(1.0,)] * len(roles.known)
    for j in roles.scales:
        if problems.upper[j] <= 0:
            choices[j] = (-1.0,)
        elif problems.lower[j] < 0 and j not in idle:
            choices[j] = (1.0, -1.0)
    return np.array(list(product(*choices)))


@lru_cache(maxsize=2 * len(_SHAPES))
def _even_shares(count: int, dimensions: int) -> Floats:
    """Points (dimensions, count) in the unit cube, of which every run is evenly spread.

    They step by powers of the root of x^(d + 1) = x + 1, which for one dimension is golden.
    """
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps = root ** -np.arange(1.0, dimensions + 1)
    return np.asarray(0.5 + np.outer(steps, np.arange(count))) % 1
