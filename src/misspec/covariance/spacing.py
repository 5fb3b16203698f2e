"""What the gaps between rows say of how the inputs were chosen."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.runtime.kernels import routine

_REGULAR_GAPS = 0.3  # The median |log ratio| of successive gaps; for sampled inputs it is 1.1.
_EVEN, _EVENNESS_VARIANCE = 3.0, 0.115  # A normal deviate; over 1/12, as the pairs overlap.
_BREAK, _LEAST_BREAKS = 8.0, 3  # Times both gaps beside it, which one sampled gap in 81 exceeds.
_IDLE = 0.7  # The share of the span in such breaks. Curves laid end to end leave about half.
_GROWTH, _GROWING_SHARE = 1.003, 0.9  # A grid is logarithmic if so many gaps change by so much.


class Spacing(NamedTuple):
    regular: Bools  # The steps are too even to be sampled, as on a grid with skips or jitter.
    clumped: Bools  # Rows come in tight bursts, as at a few visits or near a few levels.
    logarithmic: Bools


def spacing_of(time: Floats, count: Ints) -> Spacing:
    """For the first `count` of each problem's rising times (m, n)."""
    spacing = Spacing(*np.empty((3, len(count)), bool))
    _classify(time, count, *spacing)
    return spacing


@routine
def _classify(
    time: Floats, count: Ints, regular: Bools, clumped: Bools, logarithmic: Bools
) -> None:
    for problem in range(len(count)):
        own, pairs = time[problem], max(count[problem] - 2, 0)
        evenness = idle = 0.0
        growing = shrinking = breaks = 0
        for i in range(pairs):
            before, gap = own[i + 1] - own[i], own[i + 2] - own[i + 1]
            # The lesser of two gaps over their mean is uniform on (0, 1) for sampled inputs.
            evenness += 2 * min(before, gap) / (before + gap) if before + gap > 0 else 0.0
            growing, shrinking = (
                growing + (gap > _GROWTH * before),
                shrinking + (before > _GROWTH * gap),
            )
        for i in range(pairs - 1):
            gap, beside = own[i + 2] - own[i + 1], (own[i + 1] - own[i]) + (own[i + 3] - own[i + 2])
            is_break = (gap > _BREAK * beside) & (beside > 0)
            breaks, idle = breaks + is_break, idle + gap * is_break
        regular[problem] = evenness > pairs / 2 + _EVEN * math.sqrt(pairs * _EVENNESS_VARIANCE)
        clumped[problem] = breaks >= _LEAST_BREAKS and idle > _IDLE * (own[pairs + 1] - own[0])
        logarithmic[problem] = regular[problem] and max(growing, shrinking) > _GROWING_SHARE * pairs


def in_regular_steps(values: Floats) -> Bools:
    """Whether most gaps between sorted values (m, n) are like the one before. NaN is ignored."""
    alike = np.abs(np.diff(np.log(np.diff(values)))) < _REGULAR_GAPS
    return alike.sum(-1) > np.maximum(np.isfinite(values).sum(-1) - 2, 2) / 2
