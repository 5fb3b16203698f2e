"""The test of whether a residual resembles those before it."""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    aligned,
    fading_sums,
    last_lane,
    load,
    repeat,
    sum_lanes,
)
from misspec.solve.linearization import Linearization

_MEMORIES = np.array([1.0, 6.0, 40.0])  # In rows: how far back the test looks.
_ROWS_PER_MEMORY = 10
_FADING = np.exp(-np.arange(LANES) / _MEMORIES[:, None])


def serial_correlation(local: Linearization, order: Ints) -> Floats:
    """By how many standard errors it exceeds chance, with the rows in this order (m or 1, n)."""
    best, lines = np.empty(len(local.rss)), np.empty((3, order.shape[1] + LANES & -LANES))
    q, residuals = for_kernel(local.q), for_kernel(local.residuals)
    _correlate(q, residuals, local.rss, order, local.count, lines, best)
    return best


@routine
def _correlate(
    q: Floats,
    residuals: Floats,
    rss: Floats,
    order: Ints,
    count: Ints,
    scratch: Floats,
    best: Floats,
) -> None:
    """Each residual times a fading sum of those before it, standardised by its own terms."""
    lines = aligned(scratch)
    noise, column = lines[0], lines[1]
    for problem in range(len(best)):
        rows = order[problem if len(order) > 1 else 0, : count[problem]]
        # Fourth powers of the residuals themselves could underflow.
        _gather(residuals[problem], rows, 1 / math.sqrt(rss[problem]), noise)
        longest = 0
        for memory in _MEMORIES[1:]:
            longest += memory * _ROWS_PER_MEMORY <= len(rows)
        # Fitting alone would make the products negative, by these amounts.
        short = medium = long = 0.0
        for j in range(len(q)):
            _gather(q[j, problem], rows, 1.0, column)
            short += _overlap(column, noise, len(rows), _FADING[0])
            medium += _overlap(column, noise, len(rows) * (longest > 0), _FADING[1])
            long += _overlap(column, noise, len(rows) * (longest > 1), _FADING[2])
        best[problem], offsets = -math.inf, (short, medium, long)
        for k in range(longest + 1):
            total, squares, carried = repeat(0.0), repeat(0.0), 0.0
            for i in range(0, len(rows), LANES):
                own = load(noise, (i,))
                past, carried = _past(own, _FADING[k], carried)
                total, squares = total + own * past, squares + (own * past) * (own * past)
            spread = math.sqrt(sum_lanes(squares))
            if spread > 0:
                best[problem] = max(best[problem], (sum_lanes(total) + offsets[k]) / spread)


@routine
def _gather(values: Floats, rows: Ints, factor: float, line: Floats) -> None:
    for i in range(len(rows)):
        line[i] = values[np.uint64(rows[i])] * factor
    line[len(rows) : len(rows) + LANES & -LANES] = 0.0


@routine
def _overlap(column: Floats, noise: Floats, points: int, fading: Floats) -> float:
    total, carried = repeat(0.0), 0.0
    for i in range(0, points, LANES):
        own, residual = load(column, (i,)), load(noise, (i,))
        past, carried = _past(own, fading, carried)
        total += (residual * residual) * (own * past)
    return sum_lanes(total)


@routine
def _past(values: Lanes, fading: Floats, carried: float) -> tuple[Lanes, float]:
    """The fading sum before each lane, from the one `carried` in; and the one to carry on."""
    past = fading_sums(values, fading[1]) + load(fading, (0,)) * carried
    return past, last_lane(past) * fading[1] + last_lane(values)
