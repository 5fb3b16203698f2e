"""The scan's interface: power, evidence and penalised fits, in the caller's own units."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies, Grid, frequency_limits
from misspec.periods.scan.lanes import LANES
from misspec.periods.scan.normal_equations import Goal
from misspec.periods.scan.rotations import rotated_fits
from misspec.periods.scan.routes import route_costs, scan_by_sums
from misspec.periods.scan.terms import list_terms
from misspec.runtime.threads import map_threads, thread_count

# Frequencies planned at once, which bounds the memory of a lattice.
_SEGMENT = 2**19
# Nanoseconds of work that pay for starting a thread.
_WORTH_A_THREAD = 500_000
# A direction of the design that is below 1e-10 of the others is the rounding of the phases.
_ROUNDING_RIDGE = 1e-20
# A ridge that stands for infinity.
_LARGEST_RIDGE = 1e20


def scan_power(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    harmonics: int,
    threads: int | None = None,
    fit_offsets: bool = True,
) -> Floats:
    """1 - RSS(f)/RSS(no harmonics) at each frequency. The curve's status must be "ok"."""
    standard = _Standardised(curve, weights, fit_offsets)

    def stable_power(frequency: Floats, threads: int) -> Floats:
        middle = curve.n_points // 2
        # A typical weight sets the scale, since one huge weight only pins the offset.
        typical = np.partition(standard.strengths[0], middle)[middle]
        ridge = np.full(harmonics, _ROUNDING_RIDGE * typical * curve.n_points)
        return (1 - standard.rotated_fits(frequency, ridge, threads)[0]).clip(0, 1)

    goal = Goal(standard.band_shares, np.zeros((1, harmonics)), np.array([harmonics]), np.empty(0))
    power = standard.scan(frequencies, goal, stable_power, threads)
    if math.isnan(power.sum()):
        doubtful = np.flatnonzero(np.isnan(power))
        work = len(doubtful) * curve.n_points * harmonics**2
        power[doubtful] = stable_power(frequencies[doubtful], _threads_for(work, threads))
    return power


def scan_evidence(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    ridges: Floats,
    offsets: Floats,
    floor: float,
    exponent: float,
    threads: int | None = None,
) -> Floats:
    """The largest, over the ridges, of offset - log_det/2 - exponent log(floor + rss).

    `ridges`, `rss` and `log_det` are as in `ridge_fits`. One pass of sums serves every ridge.
    """
    standard = _Standardised(curve, weights)
    scaled, orders = standard.scale_ridges(ridges)

    def stable_score(frequency: Floats, threads: int) -> Floats:
        rss, log_det = standard.ridge_fits(frequency, ridges, threads)
        return (offsets[:, None] - log_det / 2 - exponent * np.log(floor + rss)).max(axis=0)

    unit = standard.sum_of_squares
    constants = standard.log_band_weights / 2 + exponent * math.log(unit)
    shifted = offsets - np.log1p(1 / scaled).sum(axis=1) - constants
    goal = Goal(standard.band_shares, scaled, orders, shifted, floor / unit, float(exponent))
    return standard.scan(frequencies, goal, stable_score, threads)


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
    standard = _Standardised(curve, weights)
    return standard.ridge_fits(frequencies[:], ridges, _threads_for(work, threads))


def _threads_for(nanoseconds: float, threads: int | None) -> int:
    return max(min(thread_count(threads), int(nanoseconds / _WORTH_A_THREAD)), 1)


class _Standardised:
    """A curve with centred times, weights that add up to 1, and values of unit variance."""

    def __init__(self, curve: LightCurve, weights: Floats, fit_offsets: bool = True) -> None:
        earliest, latest = float(curve.time.min()), float(curve.time.max())
        self.baseline = latest - earliest
        self.time = curve.time - (earliest + latest) / 2
        self.edges = curve.band_edges
        band_weights = np.add.reduceat(weights, self.edges[:-1])
        self.log_band_weights = float(np.log(band_weights).sum())
        self.total_weight = float(band_weights.sum())
        # An offset that is not fitted is one that a huge weight holds at 0.
        self.offset_weight = 0.0 if fit_offsets else 1e100
        self.band_shares = band_weights / self.total_weight + self.offset_weight
        self.strengths = np.empty((2, curve.n_points))
        shares = np.divide(weights, self.total_weight, out=self.strengths[0])
        self.value = curve.centred(shares) if fit_offsets else curve.value.copy()
        # Scaling by the largest first keeps the squares of any units within range.
        largest = float(abs(self.value).max()) or 1.0
        self.value /= largest
        spread = math.sqrt((shares * self.value * self.value).sum()) or 1.0
        self.value /= spread
        np.multiply(shares, self.value, out=self.strengths[1])
        self.sum_of_squares = self.total_weight * (largest * spread) * (largest * spread)

    def scale_ridges(self, ridges: Floats) -> tuple[Floats, Ints]:
        """The ridges in these units, and how many harmonics each has."""
        scaled = (ridges / self.total_weight).clip(_ROUNDING_RIDGE, _LARGEST_RIDGE)
        numbers = np.arange(1, ridges.shape[1] + 1)
        return np.ascontiguousarray(scaled), (numbers * (scaled < _LARGEST_RIDGE)).max(axis=1)

    def rotated_fits(self, frequency: Floats, ridge: Floats, threads: int) -> Floats:
        points = self.time, self.value, self.strengths[0], self.edges, self.offset_weight
        return rotated_fits(*points, frequency, ridge, threads)

    def ridge_fits(self, frequency: Floats, ridges: Floats, threads: int) -> tuple[Floats, Floats]:
        rows = zip(*self.scale_ridges(ridges), strict=True)
        fits = np.array([self.rotated_fits(frequency, row[:order], threads) for row, order in rows])
        return fits[:, 0] * self.sum_of_squares, fits[:, 1] + self.log_band_weights

    def scan(
        self,
        frequencies: Frequencies,
        goal: Goal,
        stable_score: Callable[[Floats, int], Floats],
        threads: int | None,
    ) -> Floats:
        """The goal's score by the cheapest route, with `stable_score` as the route of rotations."""
        terms = list_terms(self.time, self.strengths, self.edges, goal.ridges.shape[1])
        size = len(frequencies)
        if isinstance(frequencies, Grid) and frequencies.step < 0:
            rising = Grid(frequency_limits(frequencies)[0], -frequencies.step, size)
            return self.scan(rising, goal, stable_score, threads)[::-1].copy()
        scores = np.empty(size + LANES)

        def scan_segment(first: int, threads: int | None) -> None:
            segment = _part(frequencies, first, min(_SEGMENT, size - first))
            costs = route_costs(terms, self.baseline, segment)
            route = min(costs, key=costs.__getitem__)
            count = _threads_for(costs[route], threads)
            if route == "rotations":
                scores[first : first + len(segment)] = stable_score(segment[:], count)
            else:
                scan_by_sums(route, terms, self.baseline, segment, goal, scores[first:], count)

        # Threads take whole segments where there are enough, and else share each one.
        firsts = range(0, size, _SEGMENT)
        outer, inner = (threads, 1) if len(firsts) >= 4 * thread_count(threads) else (1, threads)
        map_threads(partial(scan_segment, threads=inner), firsts, outer)
        return scores[:size]


def _part(frequencies: Frequencies, first: int, size: int) -> Frequencies:
    if isinstance(frequencies, Grid):
        return Grid(frequencies.start + first * frequencies.step, frequencies.step, size)
    return frequencies[first : first + size]
