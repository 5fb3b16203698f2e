"""The distinct inputs of each problem: which rows are replicates, and which are neighbours."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.models.inputs import standardized
from misspec.models.ordering import lexical_order
from misspec.runtime.kernels import routine

if TYPE_CHECKING:
    from scipy.spatial import KDTree

EXACT_ROWS = 5_000
_REPLICATES = 8  # Larger sets of replicates are split, which keeps the matrix sparse.


class Places:
    """The distinct inputs of each problem. Rows are numbered through all problems."""

    def __init__(self, columns: Floats, roots: Floats) -> None:
        self.coordinates = standardized(columns, roots > 0).reshape(len(columns), -1)
        (problems, self._points), present = roots.shape, roots > 0
        order = lexical_order(np.where(present, self.coordinates.reshape(-1, *roots.shape), np.inf))
        order += np.arange(problems)[:, None] * self._points
        self._order = order[np.arange(self._points) < present.sum(-1, keepdims=True)]
        places, problem = self.coordinates.take(self._order, 1), self._order // self._points
        moved = np.diff(places, prepend=np.nan).any(0) | (np.diff(problem, prepend=0) > 0)
        self._first = np.flatnonzero(moved)
        self._sizes = np.diff(self._first, append=len(self._order))
        self._places, self._problem = places.take(self._first, 1), problem[self._first]
        self._leader = self._order[self._first]  # The first row at each place.

    def replicates(self) -> tuple[Ints, Bools]:
        """The set of each row that has replicates, with itself first, and which members exist."""
        sizes, first = np.repeat(self._sizes, self._sizes), np.repeat(self._first, self._sizes)
        position = np.flatnonzero(sizes > 1)
        sizes, first = sizes[position], first[position]
        parts = -(-sizes // _REPLICATES)
        part, place = (position - first) % parts, (position - first) // parts
        length = (-(-(sizes - part) // parts))[:, None]
        turn = np.arange(length.max(initial=1))
        members = (first + part)[:, None] + (place[:, None] + turn) % length * parts[:, None]
        return self._order[members], turn < length

    def lone(self, at_a_time: int) -> list[Ints]:
        """The places that have one row."""
        places = np.flatnonzero(self._sizes == 1)
        return [places[first : first + at_a_time] for first in range(0, len(places), at_a_time)]

    def nearest(self, places: Ints, count: int) -> tuple[Ints, Bools]:
        """A row from each place, then from the `count` nearest to it, and which of those exist."""
        found = np.empty((len(places), count + 1), np.int64)
        if len(self._places) == 1:
            _nearest_on_a_line(self._places[0], self._problem, places, found)
        else:
            # In many dimensions an exact search visits every row, so long data take near ones.
            slack = max(len(self._places) - 3, 0) / 2 if self._points > EXACT_ROWS else 0.0
            distance, found = self._tree.query(
                self._tree.data[places], count + 1, eps=slack, distance_upper_bound=self._reach
            )
            found[np.isinf(distance)] = -1
        return self._leader[np.where(found < 0, places[:, None], found)], found >= 0

    @property
    def _reach(self) -> float:
        return 4 * float(np.sqrt(self._points * len(self._places)))

    @cached_property
    def _tree(self) -> "KDTree":
        """An extra coordinate puts the problems out of each other's reach."""
        from scipy.spatial import KDTree

        apart = np.vstack([self._places, self._problem * 2 * self._reach])
        return KDTree(apart.T, balanced_tree=False)


@routine
def _nearest_on_a_line(x: Floats, problem: Ints, own: Ints, found: Ints) -> None:
    """Each place, and then the nearest of its problem among the sorted `x`; -1 past the last."""
    for k in range(len(own)):
        here = below = above = found[k, 0] = own[k]
        for rank in range(1, found.shape[1]):
            left = right = np.inf
            if below > 0 and problem[below - 1] == problem[here]:
                left = x[here] - x[below - 1]
            if above + 1 < len(x) and problem[above + 1] == problem[here]:
                right = x[above + 1] - x[here]
            below, above = below - (left <= right and left < np.inf), above + (right < left)
            found[k, rank] = -1 if min(left, right) == np.inf else below if left <= right else above
