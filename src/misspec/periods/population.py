"""What a search believes before it sees a star: a weighted list of light-curve shapes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Floats

PHASES = 1024  # Samples in one cycle of a shape: twenty across the narrowest eclipse.
MODES = 2  # The ways in which each shape is expected to vary from star to star.
LOG_PERIOD_SPAN = np.log(1e4)  # Strays from a shape's usual periods spread over four decades.


@dataclass(frozen=True, eq=False)
class Population:
    """Shapes in magnitudes (larger is fainter), one to a row.

    A star of shape j is an amplitude times the sum of `shapes[j, 0]`, which has mean 0 and
    variance 1; standard normal multiples of the modes `shapes[j, 1:]`; and harmonics k = 1, 2, ...
    whose coefficients have the standard deviation `roughness[j] / k`. The phase runs faster or
    slower around 0 and 1/2, where eclipses lie, by a share with standard deviation `stretch[j]`.
    """

    shapes: Floats  # (shapes, 1 + MODES, PHASES)
    weight: Floats
    roughness: Floats
    stretch: Floats
    log_period: Floats  # (shapes, 2): mean and standard deviation
    strays: Floats  # The share of a shape's stars that may have any period.

    def log_density(self, frequency: Floats) -> Floats:
        """The log prior density of each frequency (rows) and shape (columns)."""
        centre, width = self.log_period.T
        z = (-np.log(frequency)[:, None] - centre) / width
        usual = np.exp(-0.5 * np.minimum(z * z, 200)) / (width * np.sqrt(2 * np.pi))
        density = (1 - self.strays) * usual + self.strays / LOG_PERIOD_SPAN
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
    def tables(self) -> Floats:
        """The shapes for interpolation: (shapes, PHASES + 1, 1 + MODES), the first phase twice."""
        closed = np.concatenate([self.shapes, self.shapes[:, :, :1]], axis=2)
        return np.ascontiguousarray(closed.transpose(0, 2, 1))

    @cached_property
    def steepness(self) -> Floats:
        """Each shape's root-mean-square slope, which sets how well its phase can be measured."""
        return PHASES * np.diff(self.tables[:, :, 0]).std(axis=1)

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
