"""What a search believes before it sees a star: a weighted list of light-curve shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Floats
from misspec.periods.settings import PRIORS
from misspec.periods.signals.shape import MODES, PHASES, Shape


class ShapeTables(NamedTuple):
    """What the kernels need of a population."""

    cycles: Floats  # (shapes, PHASES + 1, 1 + MODES), with the first phase twice, to interpolate.
    stretch: Floats
    roughness: Floats


@dataclass(frozen=True, eq=False)
class Population:
    """Shapes in magnitudes (larger is fainter), one to a row.

    A star of shape j is an amplitude times the sum of `shapes[j, 0]`, which has mean 0 and
    variance 1; standard normal multiples of the modes `shapes[j, 1:]`; and harmonics k = 1, 2, ...
    whose coefficients have the standard deviation `roughness[j] / k`. The phase runs faster or
    slower around 0 and 1/2, where eclipses lie, by a share with standard deviation `stretch[j]`.
    """

    names: tuple[str, ...]
    has_dips: tuple[bool, ...]
    shapes: Floats  # (shapes, 1 + MODES, PHASES)
    weight: Floats
    roughness: Floats
    stretch: Floats
    log_period: Floats  # (shapes, 2): mean and standard deviation
    any_period: Floats  # The share of a shape's stars that may have any period.

    def log_density(self, frequency: Floats) -> Floats:
        """The log prior density of each frequency (rows) and shape (columns)."""
        centre, width = self.log_period.T
        z = (-np.log(frequency)[:, None] - centre) / width
        usual = np.exp(-0.5 * np.minimum(z * z, 200)) / (width * np.sqrt(2 * np.pi))
        density = (1 - self.any_period) * usual + self.any_period / PRIORS.log_period_span
        return np.log(density * self.weight / frequency[:, None])

    def log_period_density(self, frequency: Floats) -> Floats:
        """The log prior density of each frequency, whatever the shape."""
        return np.interp(np.log(frequency), *self._period_table) - np.log(frequency)

    @cached_property
    def _period_table(self) -> tuple[Floats, Floats]:
        log_frequency = np.arange(-10, 10, 0.02)
        density = np.exp(self.log_density(np.exp(log_frequency))).sum(axis=1)
        return log_frequency, np.log(density) + log_frequency

    @cached_property
    def tables(self) -> ShapeTables:
        closed = np.concatenate([self.shapes, self.shapes[:, :, :1]], axis=2)
        return ShapeTables(closed.transpose(0, 2, 1).copy(), self.stretch, self.roughness)

    @cached_property
    def steepness(self) -> Floats:
        """Each shape's root-mean-square slope, which sets how well its phase can be measured."""
        return PHASES * np.diff(self.tables.cycles[:, :, 0]).std(axis=1)

    @cached_property
    def humps(self) -> Floats:
        """In each shape's cycle: 2 where its halves are more alike than not, and otherwise 1."""
        first, second = np.split(self.shapes[:, 0], 2, axis=1)
        return 1.0 + ((first * second).sum(axis=1) > 0)

    @cached_property
    def depth(self) -> Floats:
        """Each shape's range, from brightest to faintest."""
        return np.ptp(self.shapes[:, 0], axis=1)

    def binned(self, bins: int) -> NDArray[np.float32]:
        """Two cycles of the shapes, averaged in `bins` phase bins a cycle: (2 * bins, shapes)."""
        if bins not in self._binned:
            cycle = self.shapes[:, 0].reshape(len(self.shapes), bins, -1).mean(axis=2).T
            self._binned[bins] = np.ascontiguousarray(np.tile(cycle, (2, 1)), dtype=np.float32)
        return self._binned[bins]

    @cached_property
    def _binned(self) -> dict[int, NDArray[np.float32]]:
        return {}


def population_of(kinds: Sequence[Shape], total_weight: float) -> Population:
    return Population(
        names=tuple(kind.name for kind in kinds),
        has_dips=tuple(kind.has_dips for kind in kinds),
        shapes=np.array([kind.with_modes() for kind in kinds]),
        weight=np.array([kind.weight for kind in kinds]) / total_weight,
        roughness=np.array([kind.roughness for kind in kinds], float),
        stretch=np.array([kind.stretch for kind in kinds], float),
        log_period=np.array([(np.log(kind.period[0]), kind.period[1]) for kind in kinds]),
        any_period=np.array([kind.any_period for kind in kinds], float),
    )


@cache
def constant_population() -> Population:
    """No variation: what a false alarm really is."""
    flat, one, zero = np.zeros((1, 1 + MODES, PHASES)), np.ones(1), np.zeros(1)
    return Population(("constant",), (False,), flat, one, zero, zero, np.ones((1, 2)), one)
