"""What a search believes before it sees a star: a weighted list of light-curve shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.settings import PRIORS
from misspec.periods.signals.shape import MODES, PHASES, Shape
from misspec.runtime.kernels import helper
from misspec.runtime.records import lazy


class PeriodPrior(NamedTuple):
    """For each shape, the log period is normal, or else anything."""

    centre: Floats
    width: Floats
    usual: Floats  # The density of the first kind at its centre, times the shape's weight.
    anywhere: Floats


@helper
def period_density(prior: PeriodPrior, shape: Any, frequency: Any) -> Any:
    """The prior density of a shape and a frequency, or of arrays of them."""
    z = (np.log(frequency) + prior.centre[shape]) / prior.width[shape]
    usual = prior.usual[shape] * np.exp(-0.5 * np.minimum(z * z, 200.0))
    return (usual + prior.anywhere[shape]) / frequency


class ShapeTables(NamedTuple):
    """What the kernels need of a population."""

    cycles: Floats  # (shapes, PHASES + 1, 1 + MODES), with the first phase twice, to interpolate.
    stretch: Floats
    roughness: Floats
    steepness: Floats  # The root-mean-square slope, which sets how well a phase can be measured.
    humps: Floats  # In a cycle: 2 where its halves are more alike than not, and otherwise 1.
    depth: Floats  # The range, from brightest to faintest.
    periods: PeriodPrior


class BinnedShapes(NamedTuple):
    """The shapes averaged in phase bins, in float32."""

    cycles: Floats  # Two of each.
    spectra: Floats  # (shapes, of the shape or of its square, bins, real or imaginary)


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

    def log_period_density(self, frequency: Floats) -> Floats:
        """The log prior density of each frequency, whatever the shape."""
        log_frequency = np.log(frequency)
        return np.interp(log_frequency, *self._period_table) - log_frequency

    @lazy
    def _period_table(self) -> tuple[Floats, Floats]:
        log_frequency = np.arange(-10, 10, 0.02)
        density = period_density(self.tables.periods, slice(None), np.exp(log_frequency)[:, None])
        return log_frequency, np.log(density.sum(axis=1)) + log_frequency

    @lazy
    def tables(self) -> ShapeTables:
        closed = np.concatenate([self.shapes, self.shapes[:, :, :1]], axis=2)
        first, second = np.split(self.shapes[:, 0], 2, axis=1)
        centre, width = np.array(self.log_period.T, order="C")
        usual = self.weight * (1 - self.any_period) / (width * np.sqrt(2 * np.pi))
        anywhere = self.weight * self.any_period / PRIORS.log_period_span
        return ShapeTables(
            closed.transpose(0, 2, 1).copy(),
            self.stretch,
            self.roughness,
            steepness=PHASES * np.diff(closed[:, 0]).std(axis=1),
            humps=1.0 + ((first * second).sum(axis=1) > 0),
            depth=np.ptp(self.shapes[:, 0], axis=1),
            periods=PeriodPrior(centre, width, usual, anywhere),
        )

    def binned(self, bins: int) -> BinnedShapes:
        if bins not in self._binned:
            cycle = self.shapes[:, 0].reshape(len(self.shapes), bins, -1).mean(axis=2)
            spectra = np.fft.fft(np.stack([cycle, cycle**2], axis=1), norm="forward")
            parts = np.tile(cycle, 2), np.stack([spectra.real, spectra.imag], axis=-1)
            self._binned[bins] = BinnedShapes._make(part.astype(np.float32) for part in parts)
        return self._binned[bins]

    @lazy
    def _binned(self) -> dict[int, BinnedShapes]:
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
