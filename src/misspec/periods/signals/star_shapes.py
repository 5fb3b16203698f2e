"""The general population: variable stars of every common kind, from a few formulas."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from misspec.arrays import Floats
from misspec.periods.signals.population import Population, population_of
from misspec.periods.signals.shape import Shape

FREE = 0  # The row whose harmonics are so loosely held that it can take any smooth shape.


def _dip(phase: Floats, centre: float, width: float, boxiness: float = 2.0) -> Floats:
    distance = np.abs((phase - centre + 0.5) % 1 - 0.5)
    return np.exp(-((distance / (0.3 * width)) ** boxiness))


class Wave(Shape):
    """A sinusoid with some of its first overtone: tides and gentle pulsation."""

    name = "wave"

    def profile(self, phase: Floats, skew: float, peak: float) -> Floats:
        angle = 2 * np.pi * phase
        return np.cos(angle) + skew * np.sin(2 * angle) + peak * np.cos(2 * angle)


class Spots(Wave):
    """Dark spots leave a flat top and a broad dip."""

    name = "spots"


class WaveInFlux(Shape):
    """A sinusoid in flux. In magnitudes its minima are sharp, as a contact binary's are."""

    name = "wave"

    def profile(self, phase: Floats, depth: float, skew: float) -> Floats:
        return -np.log1p(-depth * Wave().profile(phase, skew, 0))


class Sawtooth(Shape):
    """A pulsator: it brightens in `rise` of a cycle, then fades, at first quickly if it sags."""

    name = "sawtooth"

    def profile(self, phase: Floats, rise: float, sag: float) -> Floats:
        fading = phase / (1 - rise)
        faded = np.expm1(-sag * fading) / np.expm1(-sag)
        corners = np.where(fading < 1, faded, (1 - phase) / rise)
        harmonic = np.arange(len(phase) // 2 + 1)
        rounding = np.exp(-0.5 * (2 * np.pi * harmonic * rise / 6) ** 2)
        return np.fft.irfft(np.fft.rfft(corners) * rounding)


class Pulse(Shape):
    """One even hump. Only twin eclipses, upside down at twice the period, are like it."""

    name = "pulse"

    def profile(self, phase: Floats, width: float, boxiness: float) -> Floats:
        return -_dip(phase, 0, width, boxiness)


class ContactBinary(Shape):
    """Two stars that touch: a tidal wave at twice the frequency, sharpened by broad eclipses."""

    name = "contact binary"
    has_dips = True

    def profile(self, phase: Floats, eclipse: float, secondary: float) -> Floats:
        tide = 0.5 * np.cos(4 * np.pi * phase)
        first, second = eclipse + 1 - secondary, eclipse - 1 + secondary
        return tide + first * _dip(phase, 0, 0.2) + second * _dip(phase, 0.5, 0.2)


class Ellipsoidal(Shape):
    """Two stars that touch but hardly eclipse: a tidal wave with somewhat sharper minima."""

    name = "contact binary"
    has_dips = True

    def profile(self, phase: Floats, sharpness: float, uneven: float) -> Floats:
        angle = 2 * np.pi * phase
        return np.cos(2 * angle) + sharpness * np.cos(4 * angle) + uneven * np.cos(angle)


@dataclass(frozen=True, kw_only=True)
class DetachedBinary(Shape):
    """Two stars apart: flat but for dips that last about `width` of a cycle."""

    has_dips = True
    width: float

    @property
    def name(self) -> str:
        return "detached binary"

    def profile(self, phase: Floats, secondary: float, boxiness: float) -> Floats:
        tide = 2 * self.width**2 * np.cos(4 * np.pi * phase)  # Wide eclipses mean distorted stars.
        first, second = (_dip(phase, centre, self.width, boxiness) for centre in (0, 0.5))
        return first + secondary * second + tide


class Transit(DetachedBinary):
    """A planet: one flat-bottomed dip."""

    name = "transit"


class EccentricBinary(Shape):
    """Two stars in an eccentric orbit, whose second eclipse comes `delay` after mid-cycle."""

    name = "eccentric binary"
    has_dips = True

    def profile(self, phase: Floats, secondary: float, delay: float) -> Floats:
        return _dip(phase, 0, 0.11) + secondary * _dip(phase, 0.5 + delay, 0.11)


def _sized(kind: DetachedBinary, width: float, weight: float) -> DetachedBinary:
    # By Kepler's third law, eclipses of like stars narrow as the period to the power -2/3.
    period = (0.8 * (0.2 / width) ** 1.5, 1.0)
    return replace(kind, width=width, weight=weight, period=period, stretch=0.25, any_period=0.2)


_TWINS = DetachedBinary(first=(0.85, 0.15), second=(2.0, 0.4), width=0)
_UNEQUAL = DetachedBinary(first=(0.2, 0.2), second=(2.0, 0.4), width=0)
_TRANSIT = Transit(first=(0.0, 0.02), second=(6.0, 2.0), width=0)

# fmt: off
_BROAD = (
    Wave(first=(0, 0.3), second=(0, 0.3), weight=0.08, roughness=0.35),
    Wave(first=(0, 0.07), second=(0, 0.07), weight=0.22, roughness=0.03),
    Sawtooth(first=(0.36, 0.05), second=(0.5, 0.8), weight=0.12, roughness=0.08),
    Sawtooth(first=(0.23, 0.04), second=(1.5, 0.8), weight=0.12, roughness=0.10),
    Sawtooth(first=(0.14, 0.025), second=(2.5, 0.8), weight=0.12, roughness=0.10),
    Spots(first=(0, 0.1), second=(0.25, 0.15), weight=0.06, roughness=0.08,
          period=(5.0, 1.2), any_period=0.2),
    ContactBinary(first=(0.35, 0.25), second=(0.96, 0.04), weight=0.06, roughness=0.035,
                  stretch=0.1, period=(0.38, 0.45), any_period=0.01),
    Ellipsoidal(first=(0.2, 0.08), second=(0.05, 0.05), weight=0.035, roughness=0.02,
                period=(0.5, 0.36), any_period=0.01),
    ContactBinary(first=(0.7, 0.4), second=(0.6, 0.25), weight=0.03, roughness=0.06,
                  stretch=0.1, period=(0.7, 0.8), any_period=0.02),
    Pulse(first=(0.36, 0.08), second=(2.0, 0.3), weight=0.01, roughness=0.04, stretch=0.25),
    *(_sized(kind, width, 0.025) for width in (0.2, 0.11) for kind in (_TWINS, _UNEQUAL)),
)
_NARROW = (
    *(_sized(kind, 0.055, 0.015) for kind in (_TWINS, _UNEQUAL)),
    *(_sized(kind, 0.025, 0.01) for kind in (_TWINS, _UNEQUAL)),
    *(_sized(_TRANSIT, width, 0.005) for width in (0.11, 0.05, 0.02)),
    *(EccentricBinary(first=(0.6, 0.25), second=(delay, 0.02), weight=0.001, stretch=0.25,
                      period=(5.0, 1.0), any_period=0.2) for delay in (-0.13, -0.06, 0.06, 0.13)),
)
# fmt: on


@lru_cache(maxsize=64)
def general_population(
    narrow: bool, flux_depth: float = 0.0, extra: tuple[Shape, ...] = ()
) -> Population:
    """With `narrow`, it also holds the eclipses that only a well-sampled curve can show.

    With a `flux_depth`, it holds a sinusoid in flux whose semi-amplitude is that share of its mean.
    """
    kinds: tuple[Shape, ...] = _BROAD + _NARROW if narrow else _BROAD
    if flux_depth:
        depth = (flux_depth, min(0.05, (1 - flux_depth) / 2))
        kinds += (WaveInFlux(first=depth, second=(0, 0.005), weight=0.05, roughness=0.01),)
    kinds += extra
    return population_of(kinds, sum(kind.weight for kind in kinds))


@lru_cache(maxsize=1)
def sinusoid_population() -> Population:
    """The small share of all sources that are exact sinusoids."""
    return population_of([Wave(weight=0.05, roughness=0.001)], 1.0)


@lru_cache(maxsize=1)
def wandering_population() -> Population:
    """What stays of a signal whose cycles differ: spots on both sides may outshine the rotation."""
    kinds = [
        Spots(first=(0, 0.8), second=(0.25, 0.8), weight=0.3, roughness=0.03),
        Spots(first=(0, 0.1), second=(0.25, 0.15), weight=0.2, roughness=0.03),
        Wave(first=(0, 0.1), second=(0, 0.1), weight=0.3, roughness=0.01),
        Sawtooth(first=(0.36, 0.05), second=(0.5, 0.8), weight=0.2, roughness=0.03),
    ]
    return population_of(kinds, 1.0)
