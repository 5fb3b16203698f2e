"""A stable fit at any frequencies: QR by square-root-free Givens rotations (Gentleman 1973).

It forms no normal equations, so it holds where the design is nearly singular. Points stream
through one at a time, so its memory does not grow with the curve.
"""

from typing import NamedTuple

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import helper, kernel
from misspec.runtime.lane_math import lane_array, log, phasor, rotate
from misspec.runtime.lanes import LANES, Lanes, load, repeat, store
from misspec.runtime.threads import map_threads

# Rows of the workspace, after those of the triangle.
_POINT, _MEANS = 0, 1


class WeightedPoints(NamedTuple):
    """`offset_weight` is the weight of an extra point, at 0, in the mean of each band."""

    time: Floats
    value: Floats
    weights: Floats
    band_edges: Ints
    offset_weight: float


def rotated_fits(points: WeightedPoints, frequency: Floats, ridge: Floats, threads: int) -> Floats:
    """Two rows: the penalised residual sum of squares, and log det(X'WX + ridge)/det(ridge).

    X holds the harmonics, less their mean in each band. Every ridge must be above 0.
    """
    groups = -(-len(frequency) // LANES)
    padded, fits = lane_array(groups), lane_array(2, groups)
    padded[-1:] = 0.0
    padded.ravel()[: len(frequency)] = frequency

    def work_on(share: int) -> None:
        work = lane_array(2 * len(ridge) + 2, 2 * len(ridge) + 1)
        mine = groups * share // threads, groups * (share + 1) // threads
        _fit_groups(points, padded, *mine, ridge, work, fits)

    map_threads(work_on, range(threads), threads)
    return fits.reshape(2, -1)[:, : len(frequency)]


@kernel
def _fit_groups(
    points: WeightedPoints,
    frequency: Floats,
    begin: int,
    end: int,
    ridge: Floats,
    work: Floats,
    fits: Floats,
) -> None:
    """The workspace holds a unit triangle with the pivots on its diagonal, a point, and means."""
    time, value, weights, band_edges, offset_weight = points
    size = 2 * len(ridge)
    for group in range(begin, end):
        for i in range(size):
            for j in range(i, size + 1):
                store(work, (i, j), repeat(ridge[i // 2] if i == j else 0.0))
        residual = repeat(0.0)
        for band in range(len(band_edges) - 1):
            for j in range(size + 1):
                store(work, (size + _MEANS, j), repeat(0.0))
            seen = offset_weight
            for point in range(band_edges[band], band_edges[band + 1]):
                share = weights[point] / (seen + weights[point])
                cosine, sine = phasor(load(frequency, (group,)) * time[point])
                real, imaginary = cosine, sine
                for j in range(0, size, 2):
                    _centre(work, size, j, real, share)
                    _centre(work, size, j + 1, imaginary, share)
                    real, imaginary = rotate(real, imaginary, cosine, sine)
                _centre(work, size, size, repeat(value[point]), share)
                residual += _absorb(work, size, repeat(seen * share))
                seen += weights[point]
        log_determinant = repeat(0.0)
        for i in range(size):
            log_determinant += log(load(work, (i, i)) * (1 / ridge[i // 2]))
        store(fits, (0, group), residual)
        store(fits, (1, group), log_determinant)


@helper
def _centre(work: Floats, size: int, j: int, entry: Lanes, share: float) -> None:
    """Welford's update, which is the rotation against the band's offset."""
    mean = load(work, (size + _MEANS, j))
    store(work, (size + _POINT, j), entry - mean)
    store(work, (size + _MEANS, j), mean + (entry - mean) * share)


@helper
def _absorb(work: Floats, size: int, weight: Lanes) -> Lanes:
    """Rotate the point into the triangle, and give its weighted squared residual."""
    for i in range(size):
        entry, pivot = load(work, (size + _POINT, i)), load(work, (i, i))
        grown = pivot + weight * entry * entry
        reciprocal = 1.0 / grown
        keep, take = pivot * reciprocal, weight * entry * reciprocal
        weight *= keep
        store(work, (i, i), grown)
        for j in range(i + 1, size + 1):
            later, known = load(work, (size + _POINT, j)), load(work, (i, j))
            store(work, (size + _POINT, j), later - entry * known)
            store(work, (i, j), keep * known + take * later)
    residual = load(work, (size + _POINT, size))
    return weight * residual * residual
