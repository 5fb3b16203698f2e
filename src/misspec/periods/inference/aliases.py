"""Times on a regular grid, whose aliases no data can tell apart."""

from fractions import Fraction

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.settings import CALIBRATION
from misspec.periods.signals.population import Population

_MOST_FAMILIES = 20


def share_among_aliases(
    frequency: Floats,
    mass: Floats,
    rate: float,
    limits: tuple[float, float],
    resolution: float,
    population: Population,
) -> tuple[Floats, Floats, Ints]:
    """Replace peaks by all their aliases, likeliest first, with odds set by the prior alone.

    Exact aliases have the same evidence, so any difference between their fits is rounding.
    Returns the frequencies, their masses, and the peak from which each came.
    """
    principal = abs((frequency + rate / 2) % rate - rate / 2)
    evidence = np.log(mass + 1e-300) - population.log_period_density(frequency)
    peaks = np.argsort(-evidence, kind="stable")[: 10 * _MOST_FAMILIES]
    repeated = np.tril(abs(principal[peaks, None] - principal[peaks]) <= resolution, -1).any(axis=1)
    peaks = peaks[~repeated][:_MOST_FAMILIES]

    zones = rate * (np.floor(limits[0] / rate) + np.arange((limits[1] - limits[0]) / rate + 2))
    aliases = np.hstack([zones + principal[peaks, None], zones + rate - principal[peaks, None]])
    inside = (aliases >= limits[0] - 1e-9 * rate) & (aliases <= limits[1] * (1 + 1e-9))
    source, aliases = peaks[np.nonzero(inside)[0]], aliases[inside]
    log_mass = evidence[source] + population.log_period_density(aliases)
    order = np.argsort(-log_mass, kind="stable")
    return aliases[order], np.exp(log_mass[order] - log_mass.max()), source[order]


def calendar_frequency(fit: ShapeFit, rate: float) -> float | None:
    """That of a whole number of steps, where a fit is a harmonic of their pattern.

    A weekly pattern in daily values also repeats every 7/2 and 7/3 days, as far as they can show.
    """
    curve = fit.scaled.curve
    ratio = Fraction(fit.frequency / rate).limit_denominator(CALIBRATION.calendar_steps)
    cycles_off = abs(fit.frequency - float(ratio) * rate) * curve.baseline
    if not 0 < ratio < 1 or cycles_off > CALIBRATION.calendar_cycles:
        return None
    time = curve.time[0] + np.arange(ratio.denominator) / rate
    pattern = abs(np.fft.rfft(fit.design(time, np.zeros(len(time), np.int64))[-1]))[1:]
    is_plain = pattern[0] > CALIBRATION.calendar_fundamental * pattern.max()
    return fit.frequency / ratio.numerator if is_plain else None
