"""A block's rows gathered into cells that all its problems share."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Ints, Subset
from misspec.models.inputs import Inputs
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles

_CELLS, _CELLS_FOR_OWN = 128, 40  # For shared inputs, and for each problem's own.
_POOLED = 4096  # Inputs that are looked at to place the cells.
_MOST_ROWS = 4096  # Of several inputs, a wave or a black box, where each row is a cell.


@dataclass(frozen=True)
class SharedCells:
    """Each problem's input is `origin + unit * inputs`."""

    inputs: Inputs  # (inputs, 1, c)
    weights: Floats  # (m, c), or (1, c) where all problems have the same.
    totals: Floats  # (m, c): the sums of weight times y.
    squares: Floats  # (m,): the sum of weight times y^2.
    origin: Floats  # (m,)
    unit: Floats

    def take(self, which: Subset) -> "SharedCells":
        weights = self.weights[which] if len(self.weights) > 1 else self.weights
        own = (each[which] for each in (self.totals, self.squares, self.origin, self.unit))
        return SharedCells(self.inputs, weights, *own)

    @property
    def variation(self) -> Floats:
        """The sum of squares (m,) about a constant."""
        return self.squares - self.totals.sum(-1) ** 2 / self.weights.sum(-1)

    def in_own_units(self, shapes: Floats, roles: ParameterRoles) -> Floats:
        """Parameters (m, k, p) for the cells' inputs, as those for each problem's own."""
        if (self.unit == 1).all():
            return shapes
        origin, unit = self.origin[:, None, None], self.unit[:, None, None]
        return shapes * unit**roles.power + origin * roles.is_place

    def in_shared_units(self, params: Floats, roles: ParameterRoles) -> Floats:
        """The reverse, for parameters (m, p)."""
        return (params - self.origin[:, None] * roles.is_place) / self.unit[:, None] ** roles.power


def may_be_wave(problems: Problems) -> bool:
    return problems.model.oscillates or not problems.model.pointwise


def has_cells(problems: Problems) -> bool:
    inputs, rows = problems.inputs, problems.y.shape[1]
    return _can_merge(problems) or (inputs.shared and rows <= _MOST_ROWS)


def _can_merge(problems: Problems) -> bool:
    return len(problems.inputs.names) == 1 and not may_be_wave(problems)


def gathered(problems: Problems, roles: ParameterRoles) -> SharedCells:
    inputs, (size, rows) = problems.inputs, problems.y.shape
    origin, unit = np.zeros(size), np.ones(size)
    if not _can_merge(problems):
        centres = np.arange(rows, dtype=float)
        places, columns = centres[None], inputs.columns
    else:
        places, most = inputs.columns[0], _CELLS
        if not inputs.shared:
            places, most = np.where(problems.present, places, np.nan), _CELLS_FOR_OWN
            if roles.known[roles.nonlinear].all():
                places = _aligned(places, roles, origin, unit)
        centres = _centres(places, most)
        columns = centres[None, None]
    weights, totals = np.zeros((2, size, len(centres)))
    edges, squares = (centres[1:] + centres[:-1]) / 2, np.empty(size)
    cells: Ints = np.empty(rows, np.uint64)  # Unsigned indices are quicker.
    _gather(for_kernel(places), edges, *problems.for_kernels, cells, weights, totals, squares)
    weights = weights[:1] if (weights == weights[0]).all() else weights
    return SharedCells(replace(inputs, columns=columns), weights, totals, squares, origin, unit)


def _aligned(x: Floats, roles: ParameterRoles, origin: Floats, unit: Floats) -> Floats:
    """Inputs (m, n) whose ranges differ, on one range. Fills in the `origin` and `unit` of each."""
    low, high = np.fmin.reduce(x, -1), np.fmax.reduce(x, -1)
    if not roles.has_place:
        low, high = np.zeros(len(x)), np.maximum(-low, high)
    usable = high > low
    if not usable.any() or 2 * np.median((high - low)[usable]) > np.ptp(
        [low[usable], high[usable]]
    ):
        return x
    origin[usable], unit[usable] = low[usable], (high - low)[usable]
    return (x - origin[:, None]) / unit[:, None]


def _centres(places: Floats, most: int) -> Floats:
    pool = places[:: -(-places.size // _POOLED)] if len(places) > 1 else places
    pool = np.unique(pool[np.isfinite(pool)])
    if len(pool) > most:
        return pool[(np.arange(1, 2 * most, 2) * len(pool)) // (2 * most)]
    return pool if len(pool) else np.zeros(1)


@routine
def _gather(
    places: Floats,
    edges: Floats,
    y: Floats,
    root_weights: Floats,
    cells: Ints,
    weights: Floats,
    totals: Floats,
    squares: Floats,
) -> None:
    for problem in range(len(y)):
        if problem < len(places):
            cells[:], size = 0, len(edges) + 1
            while size > 1:  # All rows abreast, with no branch to mispredict.
                half = np.uint64(size // 2)
                for i in range(len(cells)):
                    beyond = edges[cells[i] + half - np.uint64(1)] < places[problem, i]
                    cells[i] += half * np.uint64(beyond)
                size -= size // 2
        total = 0.0
        for i in range(len(cells)):
            weight = root_weights[problem, i] ** 2 if root_weights.size else 1.0
            value = y[problem, i] if weight > 0 else 0.0
            weights[problem, cells[i]] += weight
            totals[problem, cells[i]] += weight * value
            total += weight * value * value
        squares[problem] = total
