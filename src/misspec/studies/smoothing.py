"""A smooth function through residuals, which stands in for the misfit of a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats

_SIZES = (3, 5, 8, 12, 18, 27, 40)
_POINTS_A_BUMP = 3
# Plain cross-validation overfits small samples, so each bump counts for more than one parameter.
_COST = 1.4


@dataclass(frozen=True)
class Bumps:
    """A sum of Gaussian bumps at `centres` (k, inputs), with a `width` (inputs,) in each input."""

    centres: Floats
    width: Floats
    heights: Floats

    def __call__(self, columns: Floats) -> Floats:
        """The sum at the points (inputs, n)."""
        parts = zip(self.heights, self.each(columns), strict=True)
        return sum((height * bump for height, bump in parts), np.zeros(columns.shape[1]))

    def each(self, columns: Floats) -> Iterator[Floats]:
        for centre in self.centres:
            yield np.exp(-0.5 * (((columns.T - centre) / self.width) ** 2).sum(-1))


def smooth(columns: Floats, values: Floats, roots: Floats) -> Bumps:
    """The bumps, as many as generalised cross-validation prefers, under weights `roots`^2."""
    spread = np.where(np.ptp(columns, axis=-1) > 0, columns.std(-1), 1.0)
    places, count = columns.T / spread, len(values)
    chosen, distance = [], np.linalg.norm(places - places.mean(0), axis=-1)
    best, least = (
        Bumps(columns.T[:1], spread, np.zeros(1)),
        np.sum((values * roots) ** 2) / count**2,
    )
    # Each centre is the point farthest from those before it, which spreads them evenly.
    for size in range(1, min(_SIZES[-1], count // _POINTS_A_BUMP) + 1):
        chosen.append(distance.argmax())
        if not (reach := distance.max()):
            break
        to_new = np.linalg.norm(places - places[chosen[-1]], axis=-1)
        distance = to_new if size == 1 else np.minimum(distance, to_new)
        if size in _SIZES:
            bumps = replace(best, centres=columns.T[chosen], width=spread * reach * 1.5)
            design = np.array(list(bumps.each(columns))).T * roots[:, None]
            heights = np.linalg.lstsq(design, values * roots, rcond=1e-6)[0]
            score = np.sum((values * roots - design @ heights) ** 2) / (count - _COST * size) ** 2
            if score < least:
                best, least = replace(bumps, heights=heights), score
    return best
