"""Rows of box-shaped dips, and the climb to the one that matches best."""

from typing import NamedTuple

import numpy as np

from misspec.periods.transits.matches import Matches, box_sums, factors_at
from misspec.periods.transits.tuning import DIP_BUDGET, DIP_PRIORS
from misspec.runtime.kernels import routine

_WIDEST_DUTY = DIP_PRIORS.widest_duty
_POLISH_STEPS, _FIRST_MOVE, _LAST_MOVE = 24, 0.24, 0.05  # Moves are shares of the width.
_WORTH_A_MOVE = 0.05  # In the signal-to-noise ratio.
_MOVES = ((0.0, 0.0, 2.0), (0.5, 1.0, 0.0), (-0.5, 1.0, 0.0))  # Shift, widening and stretch.
_LOUDEST, _LOUD_SLOPE = DIP_BUDGET.loudest_event, 0.5
_PHASES_A_WIDTH, _WIDTH_RATIO = 3, 1.5
_WIDENING = 0.04


class Box(NamedTuple):
    """A row of box-shaped dips."""

    period: float
    epoch: float
    width: float


@routine
def _box_snr(matches: Matches, period: float, epoch: float, width: float) -> float:
    """Loud events count only as their logarithm, so that none draws the row to itself."""
    to_pull, to_information = factors_at(matches, width)
    pull = weight = 0.0
    end = len(matches.sums) * matches.cell + width
    middle = (epoch + width) % period - width
    while middle < end:
        summed, weighed = box_sums(matches, middle, width)
        square_limit = _LOUDEST**2 * to_information / to_pull**2 * weighed
        if summed**2 > square_limit > 0:
            limit = np.copysign(np.sqrt(square_limit), summed)
            summed = limit * (1 + _LOUD_SLOPE * np.log(summed / limit))
        pull, weight, middle = pull + summed, weight + weighed, middle + period
    return to_pull * pull / np.sqrt(to_information * weight + 1e-300)


@routine
def polish_box(matches: Matches, box: Box, shortest: float, longest: float) -> Box:
    """Climb to the nearest peak, by moving either edge of the dips or stretching their row."""
    period, epoch, width = box
    span = len(matches.sums) * matches.cell
    epoch += np.rint((span / 2 - epoch) / period) * period
    best, move = _box_snr(matches, period, epoch, width), _FIRST_MOVE
    for _ in range(_POLISH_STEPS):
        before = best
        for shift, widening, stretch in _MOVES:
            for signed in (move, -move):
                new_period = period * (1 + stretch * signed * width / span)
                new_period = min(max(new_period, shortest), longest)
                new_epoch = epoch + shift * signed * width
                new_width = min(width * (1 + widening * signed), _WIDEST_DUTY * new_period)
                new_width = max(new_width, 2 * matches.cell)
                snr = _box_snr(matches, new_period, new_epoch, new_width)
                if snr > best:
                    best, period, epoch, width = snr, new_period, new_epoch, new_width
                    break
        if best < before + _WORTH_A_MOVE:
            move /= 2
            if move < _LAST_MOVE:
                break
    return Box(period, epoch, width)


@routine
def best_box(
    matches: Matches, period: float, narrowest: float, widest: float, apart_from: Box
) -> Box:
    """The best of all phases and of these widths at one period, among those clear of other dips."""
    best, found = -np.inf, Box(period, apart_from.epoch + period / 2, narrowest)
    width = narrowest
    while width <= min(widest, _WIDEST_DUTY * period):
        clear = apart_from.width + width if apart_from.width else 0.0
        step = max(width / _PHASES_A_WIDTH, matches.cell)
        for k in range(int((period - 2 * clear) / step) + 1):
            epoch = apart_from.epoch + clear + k * step
            snr = _box_snr(matches, period, epoch, width)
            if snr > best:
                best, found = snr, Box(period, epoch, width)
        width *= _WIDTH_RATIO
    return found


@routine
def widened_box(matches: Matches, box: Box, widest: float) -> Box:
    """The best of the boxes that share an edge with this one, and reach further the other way.

    Under a strong background a dip is matched mostly by its edges, so one alone makes a peak.
    """
    period, epoch, narrowest = box
    best, found, width = -np.inf, box, narrowest
    while width <= min(widest, _WIDEST_DUTY * period):
        for shift in ((narrowest - width) / 2, (width - narrowest) / 2):
            snr = _box_snr(matches, period, epoch + shift, width)
            if snr > best:
                best, found = snr, Box(period, epoch + shift, width)
        width += max(_WIDENING * width, matches.cell)
    return found


@routine
def same_period(one: Box, other: Box, baseline: float) -> bool:
    """Whether two rows of dips drift apart by less than their width over the data."""
    return abs(one.period / other.period - 1) * baseline < one.width + other.width
