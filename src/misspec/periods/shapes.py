"""The general population: variable stars of every common kind, from a few formulas."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.population import MODES, PHASES, Population

FREE = 0  # The row whose harmonics are so loosely held that it can take any smooth shape.
_PHASE = np.arange(PHASES) / PHASES


def _wave(skew: float, peak: float) -> Floats:
    """A sinusoid with some of its first overtone: spots, tides and gentle pulsation."""
    angle = 2 * np.pi * _PHASE
    return np.cos(angle) + skew * np.sin(2 * angle) + peak * np.cos(2 * angle)


def _wave_in_flux(depth: float, skew: float) -> Floats:
    """A sinusoid in flux. In magnitudes its minima are sharp, as a contact binary's are."""
    return -np.log1p(-depth * _wave(skew, 0))


def _sawtooth(rise: float, sag: float) -> Floats:
    """A pulsator: it brightens in `rise` of a cycle, then fades, at first quickly if it sags."""
    fading = _PHASE / (1 - rise)
    faded = np.expm1(-sag * fading) / np.expm1(-sag)
    corners = np.where(fading < 1, faded, (1 - _PHASE) / rise)
    harmonic = np.arange(PHASES // 2 + 1)
    rounding = np.exp(-0.5 * (2 * np.pi * harmonic * rise / 6) ** 2)
    return np.fft.irfft(np.fft.rfft(corners) * rounding)


def _dip(centre: float, width: float, boxiness: float = 2.0) -> Floats:
    distance = np.abs((_PHASE - centre + 0.5) % 1 - 0.5)
    return np.exp(-((distance / (0.3 * width)) ** boxiness))


def _pulse(width: float, boxiness: float) -> Floats:
    """One even hump. Only twin eclipses, upside down at twice the period, are like it."""
    return -_dip(0, width, boxiness)


def _contact(eclipse: float, secondary: float) -> Floats:
    """Two stars that touch: a tidal wave at twice the frequency, sharpened by broad eclipses."""
    tide = 0.5 * np.cos(4 * np.pi * _PHASE)
    first, second = eclipse + 1 - secondary, eclipse - 1 + secondary
    return tide + first * _dip(0, 0.2) + second * _dip(0.5, 0.2)


def _eclipses(width: float, secondary: float, boxiness: float) -> Floats:
    """Two stars apart, or a planet: flat but for dips that last about `width` of a cycle."""
    tide = 2 * width**2 * np.cos(4 * np.pi * _PHASE)  # Wide eclipses mean close, distorted stars.
    return _dip(0, width, boxiness) + secondary * _dip(0.5, width, boxiness) + tide


def _eccentric(secondary: float, delay: float) -> Floats:
    """Two stars in an eccentric orbit, whose second eclipse comes `delay` after mid-cycle."""
    return _dip(0, 0.11) + secondary * _dip(0.5 + delay, 0.11)


class _Kind(NamedTuple):
    formula: Callable[[float, float], Floats]
    first: tuple[float, float]  # The formula's first argument: its mean and standard deviation.
    second: tuple[float, float]
    weight: float
    roughness: float
    stretch: float = 0.0
    period: tuple[float, float] = (1.0, 1.0)  # The usual period in days, and its spread in log.
    strays: float = 1.0


def _detached(width: float, family: tuple[tuple[float, float], ...], weight: float) -> _Kind:
    # By Kepler's third law, eclipses of like stars narrow as the period to the power -2/3.
    period = (0.8 * (0.2 / width) ** 1.5, 1.0)
    return _Kind(partial(_eclipses, width), family[0], family[1], weight, 0.05, 0.25, period, 0.2)


# The depth of the second eclipse over the first's, and the boxiness of both.
_TWINS = ((0.85, 0.15), (2.0, 0.4))
_UNEQUAL = ((0.2, 0.2), (2.0, 0.4))
_TRANSIT = ((0.0, 0.02), (6.0, 2.0))

_BROAD = (
    _Kind(_wave, (0, 0.3), (0, 0.3), 0.08, 0.35),
    _Kind(_wave, (0, 0.07), (0, 0.07), 0.22, 0.03),
    _Kind(_sawtooth, (0.36, 0.05), (0.5, 0.8), 0.12, 0.08),
    _Kind(_sawtooth, (0.23, 0.04), (1.5, 0.8), 0.12, 0.10),
    _Kind(_sawtooth, (0.14, 0.025), (2.5, 0.8), 0.12, 0.10),
    _Kind(_wave, (0, 0.1), (0.25, 0.15), 0.06, 0.08, 0.0, (5.0, 1.2), 0.05),  # Dark spots.
    _Kind(_contact, (0.35, 0.25), (0.96, 0.04), 0.09, 0.035, 0.1, (0.38, 0.45), 0.01),
    _Kind(_contact, (0.7, 0.4), (0.6, 0.25), 0.03, 0.06, 0.1, (0.7, 0.8), 0.02),
    _Kind(_pulse, (0.36, 0.08), (2.0, 0.3), 0.01, 0.04, 0.25),
    _detached(0.2, _TWINS, 0.025),
    _detached(0.2, _UNEQUAL, 0.025),
    _detached(0.11, _TWINS, 0.025),
    _detached(0.11, _UNEQUAL, 0.025),
)
_NARROW = (
    _detached(0.055, _TWINS, 0.015),
    _detached(0.055, _UNEQUAL, 0.015),
    _detached(0.025, _TWINS, 0.01),
    _detached(0.025, _UNEQUAL, 0.01),
    _detached(0.11, _TRANSIT, 0.005),
    _detached(0.05, _TRANSIT, 0.005),
    _detached(0.02, _TRANSIT, 0.005),
    *(
        _Kind(_eccentric, (0.6, 0.25), (delay, 0.02), 0.001, 0.05, 0.25, (5.0, 1.0), 0.2)
        for delay in (-0.13, -0.06, 0.06, 0.13)
    ),
)


def _with_modes(kind: _Kind) -> Floats:
    """The kind's mean shape, and its change when each argument moves by a standard deviation."""

    def standard(first: float, second: float) -> Floats:
        shape = kind.formula(first, second)
        return (shape - shape.mean()) / shape.std()

    (first, first_sd), (second, second_sd) = kind.first, kind.second
    return np.array(
        [
            standard(first, second),
            standard(first + first_sd / 2, second) - standard(first - first_sd / 2, second),
            standard(first, second + second_sd / 2) - standard(first, second - second_sd / 2),
        ]
    )


@cache
def general_population(narrow: bool, flux_depth: float = 0.0) -> Population:
    """With `narrow`, it also holds the eclipses that only a well-sampled curve can show.

    With a `flux_depth`, it holds a sinusoid in flux whose semi-amplitude is that share of its mean.
    """
    kinds = _BROAD + _NARROW if narrow else _BROAD
    if flux_depth:
        spread = min(0.05, (1 - flux_depth) / 2)
        kinds += (_Kind(_wave_in_flux, (flux_depth, spread), (0, 0.005), 0.05, 0.01),)
    return _population(kinds, sum(kind.weight for kind in kinds))


@cache
def sinusoid_population() -> Population:
    """The small share of all sources that are exact sinusoids."""
    return _population((_Kind(_wave, (0, 0), (0, 0), 0.05, 0.001),), 1.0)


def _population(kinds: tuple[_Kind, ...], total_weight: float) -> Population:
    return Population(
        shapes=np.array([_with_modes(kind) for kind in kinds]),
        weight=np.array([kind.weight for kind in kinds]) / total_weight,
        roughness=np.array([kind.roughness for kind in kinds]),
        stretch=np.array([kind.stretch for kind in kinds]),
        log_period=np.array([(np.log(kind.period[0]), kind.period[1]) for kind in kinds]),
        strays=np.array([kind.strays for kind in kinds]),
    )


@cache
def constant_population() -> Population:
    """No variation: what a false alarm really is."""
    one, zero = np.ones(1), np.zeros(1)
    return Population(np.zeros((1, 1 + MODES, PHASES)), one, zero, zero, np.ones((1, 2)), one)
