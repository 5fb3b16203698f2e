"""The scan's interface: power, evidence and penalised fits, in the caller's own units."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies, Grid, frequency_limits
from misspec.periods.scans.harmonics.normal_equations import Goal, suits_float32
from misspec.periods.scans.harmonics.rough import RoughSeries, shortlist
from misspec.periods.scans.harmonics.routes import route_costs, scan_by_sums
from misspec.periods.scans.harmonics.standardised import Standardised
from misspec.periods.scans.harmonics.terms import list_terms
from misspec.runtime.lanes import LANES
from misspec.runtime.threads import map_threads, thread_count

# Frequencies planned at once, which bounds the memory of a lattice.
_SEGMENT = 2**19
# Nanoseconds of work that pay for starting a thread.
_WORTH_A_THREAD = 500_000
# A rough power's noise, in mean squares over points: several times its mean, as the highest are.
_ROUGH_NOISE = 8.0
_LEAST_SQUARES = 1e-200  # Stands in for those of equal values.


def scan_power(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    harmonics: int,
    threads: int | None = None,
    *,
    fit_offsets: bool = True,
    ridge: Floats | None = None,
) -> Floats:
    """1 - RSS(f)/RSS(no harmonics) at each frequency. The curve's status must be "ok".

    With a `ridge` for each harmonic, as in `ridge_fits`, RSS(f) includes the penalty.
    """
    standard = Standardised(curve, weights, fit_offsets)
    scaled = np.zeros(harmonics) if ridge is None else standard.scale_ridge(ridge)
    stable_power = partial(standard.stable_power, scaled)
    power = _scan(standard, frequencies, Goal(standard.band_shares, scaled), stable_power, threads)
    if math.isnan(power.max()):
        doubtful = np.flatnonzero(np.isnan(power))
        work = len(doubtful) * curve.n_points * harmonics**2
        power[doubtful] = stable_power(frequencies[doubtful], _threads_for(work, threads))
    return power


class RidgeEvidence:
    """-log_det/2 - exponent log(floor + rss), as `ridge_fits` defines those for one finite ridge.

    Where the ridge allows it this works in float32, and scores are good to about 0.01.
    """

    def __init__(
        self, curve: LightCurve, weights: Floats, ridge: Floats, floor: float, exponent: float
    ) -> None:
        self._standard = standard = Standardised(curve, weights)
        self._ridge, self._floor = ridge, floor
        scaled, unit = standard.scale_ridge(ridge), max(standard.sum_of_squares, _LEAST_SQUARES)
        units = standard.log_band_weights / 2 + exponent * math.log(unit)
        constant = -sum(math.log1p(1 / each) for each in scaled.tolist()) - units
        self.without_harmonics = -units - exponent * math.log1p(floor / unit)
        self._goal = Goal(standard.band_shares, scaled, constant, floor / unit, float(exponent))

    def at(self, frequencies: Frequencies, threads: int | None = None) -> Floats:
        return _scan(self._standard, frequencies, self._goal, self._stable_score, threads)

    def promising(self, grid: Grid, least_share: float, most: int, threads: int | None) -> Ints:
        """The rising indices of a grid around at most `most` places where a rough power is high."""
        standard = self._standard
        # The rest of the signal is noise to each harmonic, so those expected to be weak count less.
        noise = _ROUGH_NOISE * standard.sum_of_squares / len(standard.time)
        gains = 1 / (1 + noise * self._goal.ridge)
        series = RoughSeries(standard.time, standard.strengths[1], gains)
        return shortlist(series, grid, least_share, most, _threads_for(2 * grid.size, threads))

    def _stable_score(self, frequency: Floats, threads: int) -> Floats:
        rss, log_det = self._standard.ridge_fits(frequency, self._ridge[None], threads)
        return -log_det[0] / 2 - self._goal.exponent * np.log(self._floor + rss[0])


def ridge_fits(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    ridges: Floats,
    threads: int | None = None,
) -> tuple[Floats, Floats]:
    """The penalised residual sum of squares and the log determinant, each (ridges, frequencies).

    A row of `ridges` holds the prior precision L of each harmonic's two coefficients; infinity
    leaves that harmonic out. The determinant is det(X'WX + L)/det(L), offsets included. This takes
    the stable route, which suits a few thousand frequencies.
    """
    work = len(frequencies) * curve.n_points * ridges.size * ridges.shape[1]
    standard = Standardised(curve, weights)
    return standard.ridge_fits(frequencies[:], ridges, _threads_for(work, threads))


def _threads_for(nanoseconds: float, threads: int | None) -> int:
    return min(thread_count(threads), max(int(nanoseconds / _WORTH_A_THREAD), 1))


def _scan(
    standard: Standardised,
    frequencies: Frequencies,
    goal: Goal,
    stable_score: Callable[[Floats, int], Floats],
    threads: int | None,
) -> Floats:
    """The goal's score by the cheapest route, with `stable_score` as the route of rotations."""
    terms = list_terms(standard.time, standard.strengths, standard.edges, len(goal.ridge))
    size, threads = len(frequencies), thread_count(threads)
    if isinstance(frequencies, Grid) and frequencies.step < 0:
        rising = Grid(frequency_limits(frequencies)[0], -frequencies.step, size)
        return _scan(standard, rising, goal, stable_score, threads)[::-1].copy()
    scores, single = np.empty(size + LANES), suits_float32(goal, terms.strengths[0], size)

    def scan_segment(first: int, threads: int | None) -> None:
        segment = _part(frequencies, first, min(_SEGMENT, size - first))
        costs = route_costs(terms, standard.baseline, segment, single)
        route = min(costs, key=costs.__getitem__)
        count = _threads_for(costs[route], threads)
        if route == "rotations":
            scores[first : first + len(segment)] = stable_score(segment[:], count)
        else:
            scan_by_sums(
                route, terms, standard.baseline, segment, goal, single, scores[first:], count
            )

    # Threads take whole segments where there are enough, and else share each one.
    firsts = range(0, size, _SEGMENT)
    outer, inner = (threads, 1) if len(firsts) >= 4 * threads else (1, threads)
    map_threads(partial(scan_segment, threads=inner), firsts, outer)
    return scores[:size]


def _part(frequencies: Frequencies, first: int, size: int) -> Frequencies:
    if isinstance(frequencies, Grid):
        return Grid(frequencies.start + first * frequencies.step, frequencies.step, size)
    return frequencies[first : first + size]
