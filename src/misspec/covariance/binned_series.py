"""A fit's residuals and Jacobian as short series of even noise, for weighing laws of its memory.

Long data are averaged in bins: slow noise is what moves an estimate, and fast noise would drown it.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.covariance.bins import RowBins
from misspec.covariance.sequence import RowSequence
from misspec.runtime.kernels import helper, routine
from misspec.solve.linearization import Linearization

_BINS, _BINS_PER_PARAMETER = 200, 4
# In typical steps, so that one grid of memories serves bursts and their breaks.
_LONGEST_GAP = 20.0
_SCALE_WINDOW, _LEAST_SCALE_ROWS = 1 / 8, 10  # To each side: a share of the rows, and a number.
_LEAST_SCALE, _TIED_GAP = 1e-6, 1e-9  # Shares of the usual scale, and of the longest gap.


class ScaledSeries(NamedTuple):
    bins: RowBins
    scale: Floats  # (m, n): the noise's size around each row, in order.
    series: Floats  # (p + 1, m, bins): the means of the columns and residuals over the scale.
    loadings: Floats  # (p, m, bins): the sums of the columns times the scale.
    gaps: Floats  # The time since the bin before, in typical steps; 0 if first or empty.


def binned_series(local: Linearization, which: Ints, sequence: RowSequence) -> ScaledSeries:
    """For `which` problems, which alone the sequence covers."""
    bins = RowBins(sequence.count, max(_BINS, _BINS_PER_PARAMETER * len(local.q)))
    shape, points = bins.sizes.shape, sequence.order.shape[1]
    scale, gaps = np.ones((len(which), points)), np.zeros(shape)
    series, loadings = np.zeros((len(local.q) + 1, *shape)), np.zeros((len(local.q), *shape))
    rows = local.q, local.residuals, which, sequence.order, sequence.count
    clock = sequence.time, sequence.spacing.logarithmic
    _gather(*rows, *clock, bins.sizes, np.empty(points + 1), scale, series, loadings, gaps)
    _in_typical_steps(np.sort(gaps), gaps)
    return ScaledSeries(bins, scale, series, loadings, gaps)


@routine
def _gather(
    q: Floats,
    residuals: Floats,
    which: Ints,
    order: Ints,
    count: Ints,
    time: Floats,
    logarithmic: Bools,
    sizes: Ints,
    scratch: Floats,
    scales: Floats,
    series: Floats,
    loadings: Floats,
    gaps: Floats,
) -> None:
    size = len(q)
    for own, problem in enumerate(which):
        rows, scale = order[own if len(order) > 1 else 0, : count[own]], scales[own]
        _local_scale(residuals[problem], rows, scratch, scale)
        first, last_time, longest = 0, 0.0, 0.0
        for k, width in enumerate(sizes[own]):
            if not width:
                break
            mean_time = 0.0
            for i in range(first, min(first + width, len(rows))):
                row, share = np.uint64(rows[i]), 1 / (scale[i] * width)
                for j in range(size):
                    series[j, own, k] += q[j, problem, row] * share
                    loadings[j, own, k] += q[j, problem, row] * scale[i]
                series[size, own, k] += residuals[problem, row] * share
                # A sweep through decades takes about as long for each point.
                mean_time += (i if logarithmic[own] else time[own, i] - time[own, 0]) / width
            gaps[own, k] = max(mean_time - last_time, 0.0) if k else 0.0
            first, last_time, longest = first + width, mean_time, max(longest, gaps[own, k])
        for k in range(gaps.shape[1]):
            gaps[own, k] *= gaps[own, k] >= _TIED_GAP * longest


@routine
def _in_typical_steps(ordered: Floats, gaps: Floats) -> None:
    """Divide by the median of the gaps that are not zero."""
    last = gaps.shape[1] - 1
    for own in range(len(gaps)):
        zeros = 0
        for k in range(last):
            zeros += ordered[own, k] == 0
        median = (ordered[own, (zeros + last) // 2] + ordered[own, (zeros + last + 1) // 2]) / 2
        for k in range(gaps.shape[1] if median > 0 else 0):
            gaps[own, k] = min(gaps[own, k] / median, _LONGEST_GAP)


@helper
def _local_scale(residuals: Floats, rows: Ints, running: Floats, scale: Floats) -> None:
    """A moving mean of the sizes of the residuals and of their steps, each over its own mean."""
    count = len(rows)
    sizes = steps = 0.0
    for i in range(count):
        own = residuals[np.uint64(rows[i])]
        scale[i] = abs(own - residuals[np.uint64(rows[i - 1 if i else min(1, count - 1)])])
        sizes, steps, running[i + 1] = sizes + abs(own), steps + scale[i], abs(own)
    running[0] = total = 0.0
    for i in range(count):
        running[i + 1] = total = total + (running[i + 1] / sizes + scale[i] / steps)
    reach = max(round(count * _SCALE_WINDOW), _LEAST_SCALE_ROWS)
    for i in range(count):
        first, last = max(i - reach, 0), min(i + reach + 1, count)
        mean = (running[last] - running[first]) * count / (last - first)
        scale[i] = mean if mean > _LEAST_SCALE else _LEAST_SCALE
