"""Kernels that place a black box's trials, and turn its values there into derivatives."""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import routine

TRIES = 5
_TOO_SHORT, _TOO_LONG = 1e-3, 30  # Multiples of a step's aim at which it is tried again.
_MOST_SHRINKING, _MOST_GROWTH = 1e-4, 1e3
# A parameter that is zero but for rounding has no useful size: its step leaps, up to a limit.
_LEAP, _LONGEST_LEAP = 1e12, 1e-8
_LEAST_VARIATION = 0.01  # Of the values, as a share of their size.
_STEP, _WAS_FLAT = range(2)


@routine
def place_slopes(
    params: Floats,
    by: Ints,
    share: float,
    bounds: Floats,
    steps: Floats,
    trials: Floats,
) -> None:
    """For each parameter in `by`, a trial ahead and one behind; then the centre.

    `steps` is (p, m, 2), with zeros before the first try.
    """
    for problem in range(len(params)):
        for trial in range(2 * len(by) + 1):
            for j in range(params.shape[1]):
                trials[trial, problem, j] = params[problem, j]
        for k, j in enumerate(by):
            own = params[problem, j]
            step = steps[j, problem, _STEP] or share * (abs(own) or 1.0)
            steps[j, problem, _STEP] = step
            trials[2 * k, problem, j] = min(own + step, bounds[1, j])
            trials[2 * k + 1, problem, j] = max(own - step, bounds[0, j])


@routine
def take_slopes(
    values: Floats, trials: Floats, by: Ints, rows: Ints, share: float, steps: Floats, out: Floats
) -> int:
    """Fill these `rows` of `out`, whose last holds the centre. Steps aim to move it by a `share`.

    Parameters to try again move to the front of `by` and `rows`. Returns their number.
    """
    again = 0
    for k in range(len(by)):
        j, poor = by[k], False
        for problem in range(out.shape[1]):
            centre, slopes, step = out[-1, problem], out[rows[k], problem], steps[j, problem]
            width = trials[2 * k, problem, j] - trials[2 * k + 1, problem, j]
            top, bottom, change = -math.inf, math.inf, -math.inf
            for i in range(len(centre)):
                above, below = values[2 * k, problem, i], values[2 * k + 1, problem, i]
                slope = (above - below) / width
                if not math.isfinite(slope):  # At the edge of the domain only one side exists.
                    rise = above - centre[i] if math.isfinite(above) else centre[i] - below
                    slope = rise / step[_STEP]
                slopes[i], change = slope, abs(slope) if abs(slope) > change else change
                top = centre[i] if centre[i] > top else top
                bottom = centre[i] if centre[i] < bottom else bottom
            change, aim = (
                change * step[_STEP],
                share * max(top - bottom, _LEAST_VARIATION * abs(top)),
            )
            # A step that changed nothing, and then far too much, has crossed a jump.
            if step[_WAS_FLAT] and change > aim * _TOO_LONG:
                slopes[:] = 0.0
            if aim > 0 and (0 <= change < aim * _TOO_SHORT or change > aim * _TOO_LONG):
                poor, size = True, abs(trials[2 * len(by), problem, j])
                least = max(
                    min(step[_STEP] * _LEAP, _LONGEST_LEAP) * (change == 0), 4 * np.spacing(size)
                )
                factor = min(max(aim / change, _MOST_SHRINKING), _MOST_GROWTH)
                step[_STEP], step[_WAS_FLAT] = (
                    max(step[_STEP] * factor, least),
                    step[_WAS_FLAT] or change == 0,
                )
        if poor:
            by[again], rows[again] = j, rows[k]
            again += 1
    return again


@routine
def place_bends(
    params: Floats,
    axes: Floats,
    lengths: Floats,
    pairs: Ints,
    bounds: Floats,
    trials: Floats,
) -> None:
    """Trials (lengths, pairs, 2, m, p) both ways along the mean of two axes, or NaN."""
    for length in range(len(lengths)):
        for pair in range(len(pairs)):
            for problem in range(len(params)):
                for j in range(params.shape[1]):
                    along = axes[problem, j, pairs[pair, 0]] + axes[problem, j, pairs[pair, 1]]
                    for side in range(2):
                        own = params[problem, j] + (0.5 - side) * lengths[length, problem] * along
                        outside = own < bounds[0, j] or own > bounds[1, j]
                        trials[length, pair, side, problem, j] = math.nan if outside else own


@routine
def take_bends(
    values: Floats, centre: Floats, multipliers: Floats, lengths: Floats, pairs: Ints, out: Floats
) -> None:
    """Fill the pairs' entries of `out` (lengths, m, p, p). The diagonal's must come first."""
    for length in range(len(lengths)):
        for pair in range(len(pairs)):
            j, k = pairs[pair, 0], pairs[pair, 1]
            for problem in range(len(centre)):
                ends, sums, total = values[length, pair, :, problem], out[length, problem], 0.0
                for i in range(centre.shape[1]):
                    if multipliers[problem, i]:
                        bend = (ends[0, i] - centre[problem, i]) + (ends[1, i] - centre[problem, i])
                        total += bend * multipliers[problem, i]
                total /= lengths[length, problem] ** 2
                sums[j, k] = total if j == k else 2 * total - (sums[j, j] + sums[k, k]) / 2
                sums[k, j] = sums[j, k]
