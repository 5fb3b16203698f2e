"""Times on a regular lattice, whose aliases no data can tell apart."""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.signals.population import Population

_JITTER = 0.04  # Times on a lattice stray from it by under this share of the shortest period.
_MOST_DIVISIONS = 500  # Of the shortest gap, in the search for the step.
_MOST_FAMILIES = 20


def lattice_rate(time: Floats, highest: float) -> float | None:
    """One over the step that sorted times keep to, if it gives aliases below `highest`."""
    gaps, since = np.diff(time), time - time[0]
    gaps = gaps[gaps > 0]
    shortest = gaps[gaps < 1.01 * gaps.min()].mean()
    rates = np.arange(1, min(2 * highest * shortest, _MOST_DIVISIONS) + 1e-9) / shortest
    rates = np.rint(rates * since[-1]) / since[-1]
    for some in (since[:: len(since) // 8 + 1], since):
        cycles = rates[:, None] * some
        jitter = abs(cycles - np.rint(cycles)).max(axis=1) / rates
        rates = rates[jitter * highest < _JITTER][:3]
    return float(rates[0]) if len(rates) else None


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
