"""One set of shapes, compared with all the problems of a block by matrix products.

A shape is a value for each nonlinear parameter. Its curves are evaluated once, on the shared cells,
and the linear parameters are projected out of every pairing of a problem with a shape.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles
from misspec.solve.search.cells import SharedCells
from misspec.solve.search.heats import Rivals

_PAIRINGS = 32_768  # Of problems and shapes at a time: a few such arrays fit the cache.
_NEGLIGIBLE = 1e-50  # Of a curve's height. Products of smaller numbers are slow.
_REPEATED = 1e-9  # The share of a column's square below which the earlier ones account for it.


def best_shapes(
    problems: Problems, roles: ParameterRoles, cells: SharedCells, lines: Floats
) -> Rivals:
    """Each problem's best of each line of shapes (lines, k, p), with zero for what is linear."""
    size, (count, length, parameters) = len(cells.squares), lines.shape
    shapes = lines.reshape(-1, parameters).copy()
    shapes[:, roles.linear] = 0.0
    curves = _Curves(problems.model.evaluate(shapes, cells.inputs, roles.linear))
    winners, rss = np.empty((size, count), np.int64), np.empty((size, count))
    step = max(_PAIRINGS // len(shapes), 1)
    for part in (slice(first, first + step) for first in range(0, size, step)):
        gains, left = curves.gains(cells.take(part))
        gains = gains.reshape(-1, length)
        best = gains.argmax(-1)
        winners[part] = best.reshape(-1, count)
        rss[part] = left - gains[np.arange(len(best)), best].reshape(-1, count)
    chosen = cells.in_own_units(shapes[winners + length * np.arange(count)], roles)
    return Rivals(chosen, np.where(np.isnan(rss), np.inf, rss))


class _Curves:
    """Each shape's derivatives by the linear parameters, and its value where those are zero.

    A column is (c, shapes), or (c, 1) if it is the same for all, as a baseline is. Those go first.
    """

    def __init__(self, work: Floats) -> None:
        heights = np.abs(work).max(-1, keepdims=True)
        usable = np.isfinite(heights[:-1]).all(0) & np.isfinite(heights[-1] ** 2)
        self.unusable = np.flatnonzero(~usable)
        work[:-1] /= heights[:-1]
        work[:-1][~(np.abs(work[:-1]) > _NEGLIGIBLE)] = 0.0
        work[:, self.unusable] = work[:, [usable.argmax()]]
        columns = [own[:1] if (own == own[0]).all() else own for own in work]
        self.columns = [own.T for own in (*sorted(columns[:-1], key=len), columns[-1])]
        self.has_offset = bool(columns[-1].any())
        self.count, self._products = work.shape[1], dict[tuple[int, int], Floats]()

    def _overlap(self, weights: Floats, j: int, k: int) -> Floats:
        """The weighted products (m or 1, shapes or 1) of two columns; -1 is the offset."""
        if (j, k) not in self._products:
            self._products[j, k] = self.columns[j] * self.columns[k]
        return weights @ self._products[j, k]

    def gains(self, cells: SharedCells) -> tuple[Floats, Floats]:
        """What each shape explains (m, shapes), and the sum of squares (m, 1) before it does."""
        weights, left = cells.weights, cells.squares[:, None]
        parts = []
        if self.has_offset:
            parts.append(2 * cells.totals @ self.columns[-1] - self._overlap(weights, -1, -1))
        # Gaussian elimination of the normal equations, for every pairing at once.
        pulls: list[Floats] = []
        multiples: list[list[Floats]] = []
        inverses: list[Floats] = []
        for j, column in enumerate(self.columns[:-1]):
            pull, row = cells.totals @ column, [self._overlap(weights, j, k) for k in range(j + 1)]
            if self.has_offset:
                pull = pull - self._overlap(weights, j, -1)
            least, own = _REPEATED * row[j], []
            for k in range(j):
                own.append(row[k] * inverses[k])
                for i in range(k + 1, j + 1):
                    row[i] = row[i] - row[k] * (own if i == j else multiples[i])[k]
                pull -= own[k] * pulls[k]
            pulls.append(pull)
            multiples.append(own)
            inverses.append(1 / np.where(row[j] > least, row[j], np.inf))
            parts.append(pull * pull * inverses[j])
        left = left - sum(part for part in parts if part.shape[1] < self.count)
        varying = [part for part in parts if part.shape[1] == self.count]
        gains = sum(varying[1:], varying[0]) if varying else np.zeros((len(left), self.count))
        gains[:, self.unusable] = -np.inf
        return gains, left
