"""The test of whether a residual resembles those before it."""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    fading_sums,
    last_lane,
    load,
    load_within,
    repeat,
    sum_lanes,
)
from misspec.solve.linearization import Linearization

_MEMORIES = np.array([1.0, 6.0, 40.0])  # In rows: how far back the test looks.
_ROWS_PER_MEMORY = 10
_FADING = np.exp(-np.arange(LANES) / _MEMORIES[:, None])


def serial_correlation(local: Linearization, order: Ints) -> Floats:
    """By how many standard errors it exceeds chance, with the rows in this order (m or 1, n)."""
    best, lines = np.empty(len(local.rss)), np.empty((2, order.shape[1]))
    q, residuals = local.q, local.residuals
    _correlate(q, residuals, local.rss, order, local.count, lines, np.empty(len(_MEMORIES)), best)
    return best


@routine
def _correlate(
    q: Floats,
    residuals: Floats,
    rss: Floats,
    order: Ints,
    count: Ints,
    lines: Floats,
    offsets: Floats,
    best: Floats,
) -> None:
    """Each residual times a fading sum of those before it, standardised by its own terms."""
    in_place = False
    for problem in range(len(best)):
        rows = order[problem if len(order) > 1 else 0, : count[problem]]
        if len(order) > 1 or not problem:
            in_place = _is_identity(order[problem])
        noise = (
            residuals[problem]
            if in_place
            else _gathered(residuals[problem], rows, lines[0, : len(rows)])
        )
        unit = 1 / math.sqrt(rss[problem])  # Fourth powers of the residuals could underflow.
        tried = 1
        for memory in _MEMORIES[1:]:
            tried += memory * _ROWS_PER_MEMORY <= len(rows)
        offsets[:] = 0.0  # Fitting alone would make the products negative, by these amounts.
        for j in range(len(q)):
            column = (
                q[j, problem] if in_place else _gathered(q[j, problem], rows, lines[1, : len(rows)])
            )
            for k in range(tried):
                total, carried = repeat(0.0), 0.0
                for i in range(0, len(rows), LANES):
                    own, residual = load_within(column, (i,)), load_within(noise, (i,)) * unit
                    past, carried = _past(own, _FADING[k], carried)
                    total += (residual * residual) * (own * past)
                offsets[k] += sum_lanes(total)
        best[problem] = -math.inf
        for k in range(tried):
            total, squares, carried = repeat(0.0), repeat(0.0), 0.0
            for i in range(0, len(rows), LANES):
                own = load_within(noise, (i,)) * unit
                past, carried = _past(own, _FADING[k], carried)
                total, squares = total + own * past, squares + (own * past) * (own * past)
            spread = math.sqrt(sum_lanes(squares))
            if spread > 0:
                best[problem] = max(best[problem], (sum_lanes(total) + offsets[k]) / spread)


@helper
def _is_identity(rows: Ints) -> bool:
    moved = 0
    for i in range(len(rows)):
        moved += rows[i] != i
    return moved == 0


@helper
def _gathered(values: Floats, rows: Ints, room: Floats) -> Floats:
    for i in range(len(rows)):
        room[i] = values[np.uint64(rows[i])]
    return room


@helper
def _past(values: Lanes, fading: Floats, carried: float) -> tuple[Lanes, float]:
    """The fading sum before each lane, from the one `carried` in; and the one to carry on."""
    past = fading_sums(values, fading[1]) + load(fading, (0,)) * carried
    return past, last_lane(past) * fading[1] + last_lane(values)
