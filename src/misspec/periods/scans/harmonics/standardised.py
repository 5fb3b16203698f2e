"""A curve in the scan's own units, and its stable fits."""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.scans.harmonics.rotations import WeightedPoints, rotated_fits
from misspec.runtime.kernels import strict_kernel

# A direction of the design that is below 1e-11 of the others is the rounding of the phases.
_ROUNDING_RIDGE = 1e-22
# A ridge that stands for infinity.
_LARGEST_RIDGE = 1e20


class Standardised:
    """A curve with centred times, weights that add up to 1, and values of unit variance."""

    def __init__(self, curve: LightCurve, weights: Floats, fit_offsets: bool = True) -> None:
        self.edges = curve.band_edges
        rows, band_weights = np.empty((4, curve.n_points)), np.empty(curve.n_bands)
        time, value, weights = map(np.ascontiguousarray, (curve.time, curve.value, weights))
        self.baseline, self.total_weight, self.sum_of_squares = _standardise(
            time, value, weights, self.edges, fit_offsets, rows, band_weights
        )
        self.time, self.value, self.strengths = rows[0], rows[1], rows[2:]
        self.log_band_weights = sum(map(math.log, band_weights))
        # An offset that is not fitted is one that a huge weight holds at 0.
        self.offset_weight = 0.0 if fit_offsets else 1e100
        self.band_shares = band_weights / self.total_weight + self.offset_weight

    def scale_ridge(self, ridge: Floats) -> Floats:
        """A ridge in these units, without the last harmonics where it leaves them out."""
        scaled = np.minimum(np.maximum(ridge / self.total_weight, _ROUNDING_RIDGE), _LARGEST_RIDGE)
        used = (scaled < _LARGEST_RIDGE).nonzero()[0]
        return scaled[: used[-1] + 1 if len(used) else 1]

    def _fits(self, frequency: Floats, ridge: Floats, threads: int) -> Floats:
        points = WeightedPoints(
            self.time, self.value, self.strengths[0], self.edges, self.offset_weight
        )
        return rotated_fits(points, frequency, ridge, threads)

    def ridge_fits(self, frequency: Floats, ridges: Floats, threads: int) -> tuple[Floats, Floats]:
        fits = np.array([self._fits(frequency, self.scale_ridge(row), threads) for row in ridges])
        return fits[:, 0] * self.sum_of_squares, fits[:, 1] + self.log_band_weights

    def stable_power(self, ridge: Floats, frequency: Floats, threads: int) -> Floats:
        # A typical weight sets the scale, since one huge weight only pins the offset.
        middle = len(self.time) // 2
        typical = np.partition(self.strengths[0], middle)[middle] * len(self.time)
        ridge = ridge + _ROUNDING_RIDGE * typical
        return (1 - self._fits(frequency, ridge, threads)[0]).clip(0, 1)


@strict_kernel
def _standardise(
    time: Floats,
    value: Floats,
    weights: Floats,
    edges: Ints,
    fit_offsets: bool,
    rows: Floats,
    band_weights: Floats,
) -> tuple[float, float, float]:
    """Fill `rows` with t, y, w and w y. Gives the baseline, total weight and sum of squares."""
    earliest, latest, total, largest = np.inf, -np.inf, 0.0, 1e-300
    for band in range(len(band_weights)):
        # Differences from a typical value are exact, however large the offset.
        typical = value[edges[band]] if fit_offsets else 0.0
        weight = moment = 0.0
        for i in range(edges[band], edges[band + 1]):
            weight += weights[i]
            moment += weights[i] * (value[i] - typical)
            earliest, latest = min(earliest, time[i]), max(latest, time[i])
        mean = moment / weight if fit_offsets else 0.0
        for i in range(edges[band], edges[band + 1]):
            rows[1, i] = value[i] - typical - mean
            largest = max(largest, abs(rows[1, i]))
        band_weights[band] = weight
        total += weight
    # Scaling by the largest first keeps the squares of any units within range.
    variance, over_total, over_largest = 1e-300, 1 / total, 1 / largest
    for i in range(len(time)):
        rows[0, i] = time[i] - (earliest + latest) / 2
        rows[2, i] = weights[i] * over_total
        variance += rows[2, i] * (rows[1, i] * over_largest) ** 2
    over_spread = 1 / math.sqrt(variance)
    for i in range(len(time)):
        rows[1, i] = rows[1, i] * over_largest * over_spread
        rows[3, i] = rows[2, i] * rows[1, i]
    return latest - earliest, total, total * variance * largest * largest
