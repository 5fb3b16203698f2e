"""The quick second look: slide every shape over the curve folded at each promising frequency."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Floats, Ints
from misspec.periods.settings import BUDGET
from misspec.runtime.kernels import kernel

Singles = NDArray[np.float32]

_TRIMS_BELOW = BUDGET.screen_trims_below


class Alignments(NamedTuple):
    """Each shape's best phase, upright and upside down: arrays of (2, frequencies, shapes)."""

    fall: Floats  # In the sum of squares.
    phase: Floats
    amplitude: Floats
    further_fall: Floats  # Without the worst point.


@kernel
def slide_shapes(
    time: Floats,
    value: Floats,
    weight: Floats,
    band_edges: Ints,
    frequency: Floats,
    table: Singles,
    amplitude: Floats,
    stiffness: Floats,
    out: Alignments,
) -> None:
    """Fit an amplitude and band offsets at every phase bin; keep each shape's best phase.

    Points are grouped by band, and `value` has weighted mean zero in each. The size of each
    shape's amplitude is held to `amplitude` with the precision `stiffness`.
    """
    bins, shapes = len(table) // 2, table.shape[1]
    lanes = bins * shapes
    flat = table.reshape(2 * lanes)
    sums = np.empty((3, lanes), np.float32)
    pull, hold = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for lane in range(lanes):
        hold[lane] = stiffness[lane % shapes]
        pull[lane] = hold[lane] * amplitude[lane % shapes]
    folded = np.empty((2, bins + 4), np.float32)
    start = np.zeros(bins + 4, np.int64)
    slot, place = np.empty(bins, np.int64), np.empty(len(time), np.int64)
    cross, square, total = sums[0], sums[1], sums[2]
    for row in range(len(frequency)):
        for lane in range(lanes):
            cross[lane], square[lane], total[lane] = 0, hold[lane], 0
        for band in range(len(band_edges) - 1):
            used, band_weight = 0, 0.0
            slot[:] = -1
            folded[:] = 0
            for i in range(band_edges[band], band_edges[band + 1]):
                cycles = frequency[row] * time[i]
                k = min(int((cycles - np.floor(cycles)) * bins), bins - 1)
                place[i] = k * shapes
                if slot[k] < 0:
                    slot[k], start[used] = used, k * shapes
                    used += 1
                folded[0, slot[k]] += weight[i] * value[i]
                folded[1, slot[k]] += weight[i]
                band_weight += weight[i]
            for first in range(0, used, 4):
                _add_four_bins(flat, start, folded, first, cross, square, total)
            inverse = np.float32(1 / band_weight)
            for lane in range(lanes):
                square[lane] -= total[lane] * total[lane] * inverse
                total[lane] = 0
        for lane in range(lanes):
            size = abs(cross[lane]) + pull[lane]
            square[lane] = np.copysign(size, cross[lane]) / max(square[lane], hold[lane])
            total[lane] = size * square[lane]
        for j in range(shapes):
            high, low, highest, lowest = j, j, total[j], total[j]
            for lane in range(j + shapes, lanes, shapes):
                fall = total[lane]
                high, highest = (lane, fall) if fall > highest else (high, highest)
                low, lowest = (lane, fall) if fall < lowest else (low, lowest)
            for side, lane in enumerate((high, low)):
                out.fall[side, row, j] = abs(total[lane]) - stiffness[j] * amplitude[j] ** 2
                out.phase[side, row, j] = (lane // shapes) / bins
                out.amplitude[side, row, j] = square[lane]
                out.further_fall[side, row, j] = 0
            if len(time) <= _TRIMS_BELOW:
                side, lane = (0, high) if highest >= -lowest else (1, low)
                shape = flat[lane:]
                out.further_fall[side, row, j] = _worst(
                    value, weight, band_edges, shape, place, square[lane]
                )


@kernel
def _worst(
    value: Floats, weight: Floats, band_edges: Ints, shape: Singles, place: Ints, amplitude: float
) -> float:
    """About how far the sum of squares would fall if the worst point were left out."""
    worst = 0.0
    for band in range(len(band_edges) - 1):
        first, last, mean, total = band_edges[band], band_edges[band + 1], 0.0, 0.0
        for i in range(first, last):
            mean += weight[i] * shape[place[i]]
            total += weight[i]
        mean /= total
        freedom = max(1 - 1 / (last - first) - 2 / len(value), 0.3)
        for i in range(first, last):
            residual = value[i] - amplitude * (shape[place[i]] - mean)
            worst = max(worst, weight[i] * residual * residual / freedom)
    return worst


@kernel
def _add_four_bins(
    flat: Singles,
    start: Ints,
    folded: Singles,
    first: int,
    cross: Singles,
    square: Singles,
    total: Singles,
) -> None:
    # Four at a time, so that the sums are loaded and stored a quarter as often.
    a, b = flat[start[first] :], flat[start[first + 1] :]
    c, d = flat[start[first + 2] :], flat[start[first + 3] :]
    ya, yb = folded[0, first], folded[0, first + 1]
    yc, yd = folded[0, first + 2], folded[0, first + 3]
    wa, wb = folded[1, first], folded[1, first + 1]
    wc, wd = folded[1, first + 2], folded[1, first + 3]
    for lane in range(len(cross)):
        ta, tb, tc, td = a[lane], b[lane], c[lane], d[lane]
        cross[lane] += ya * ta + yb * tb + yc * tc + yd * td
        square[lane] += wa * ta * ta + wb * tb * tb + wc * tc * tc + wd * td * td
        total[lane] += wa * ta + wb * tb + wc * tc + wd * td
