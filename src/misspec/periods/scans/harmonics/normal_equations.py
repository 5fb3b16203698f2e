"""From sums to a score, by an LDL' factorisation with one frequency in each lane.

The unknowns are the cosine and sine of each harmonic in turn, with the offsets eliminated. The
values border the matrix as a last row, whose pivot is then the residual sum of squares.
"""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import helper
from misspec.runtime.lane_math import lane_array, log, maximum, minimum
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    if_less,
    load,
    repeat,
    store,
    zeros_like,
)

# The largest error in a power that is let through, by a first-order bound.
_POWER_TOLERANCE = 5e-6
# That bound holds while the least eigenvalue is this many times the error of the sums.
_LEAST_MARGIN = 300.0

# Ridges far above the rounding of float32 sums, and whose cubes are within its range.
_FLOAT32_RIDGES = 1e-4, 1e10
_FLOAT32_WEIGHT = 0.4  # Where one point has more of the weight, most powers would be redone.
_FLOAT32_GRID = 30_000  # A smaller one is quick in float64 too.
_FLOAT32_POWER = 0.9  # Above it, what is left unexplained would lose a digit.

# The layers of the workspace.
_GRAM, _FACTORS, _VECTORS = range(3)


class Goal(NamedTuple):
    """What to report at each frequency.

    With no `exponent`: the power, or NaN where sums that are wrong by `sum_error` cannot give it.
    Otherwise constant - log(determinant)/2 - exponent log(floor + residual). Each harmonic has a
    `ridge`, and a pivot counts relative to 1 + its ridge.
    """

    band_shares: Floats
    ridge: Floats
    constant: float = 0.0
    floor: float = 0.0
    exponent: float = 0.0
    sum_error: float = 0.0


def suits_float32(goal: Goal, weights: Floats, frequencies: int) -> bool:
    """Whether the equations are so well conditioned that float32 will do, at most frequencies.

    For the evidence, the ridges see to that. So do weights that no point dominates, for the power
    of one harmonic, which is checked; but only a large grid repays the digits lost.
    """
    if not goal.exponent:
        is_worthwhile = len(goal.ridge) == 1 and frequencies >= _FLOAT32_GRID
        return is_worthwhile and bool(weights.max() < _FLOAT32_WEIGHT)
    least, most = _FLOAT32_RIDGES
    return all(least < ridge < most for ridge in goal.ridge.tolist())


def solver_workspace(goal: Goal, dtype: type) -> Floats:
    size = 2 * len(goal.ridge) + 1
    return lane_array(3, size, size, dtype=dtype)


@helper
def solve_chunk(
    sums: Floats, count: int, goal: Goal, work: Floats, scores: Floats, first: int
) -> None:
    """Write the scores of `count` frequencies, rounded up to whole vectors, from index `first`."""
    groups, shares, ridge = (count + LANES - 1) // LANES, goal.band_shares, goal.ridge
    if goal.exponent:
        for group in range(groups):
            _fill_gram(sums, group, len(ridge), shares, work)
            explained, determinant = _factorise(work, len(ridge), ridge)
            fit = goal.exponent * log(goal.floor + maximum(1.0 - explained, repeat(0.0)))
            # A score lost to rounding counts as the worst.
            score = maximum(goal.constant - 0.5 * log(determinant) - fit, repeat(-np.inf))
            store(scores, (first + group * LANES,), score)
    elif len(ridge) == 1 == len(shares):  # Told these sizes, the compiler unrolls every loop.
        _solve_powers(sums, groups, 1, shares[:1], goal, work, scores[first:])
    else:
        _solve_powers(sums, groups, len(ridge), shares, goal, work, scores[first:])


@helper
def _solve_powers(
    sums: Floats, groups: int, harmonics: int, shares: Floats, goal: Goal, work: Floats, out: Floats
) -> None:
    for group in range(groups):
        _fill_gram(sums, group, harmonics, shares, work)
        explained, _ = _factorise(work, harmonics, goal.ridge)
        store(out, (group * LANES,), _checked_power(work, harmonics, explained, goal.sum_error))


@helper
def _fill_gram(sums: Floats, group: int, harmonics: int, band_shares: Floats, work: Floats) -> None:
    """The lower triangle, by the product-to-sum identities."""
    border = 2 * harmonics
    first_band_term = 3 * harmonics if len(band_shares) > 1 else 0
    for j in range(harmonics):
        for k in range(j + 1):
            cos_sum, sin_sum = _term(sums, group, j + k + 1, 0.5)
            cos_gap, sin_gap = zeros_like(work) + 0.5, zeros_like(work)
            if k < j:
                cos_gap, sin_gap = _term(sums, group, j - k - 1, 0.5)
            cos_cos, cos_sin = cos_gap + cos_sum, sin_sum - sin_gap
            sin_cos, sin_sin = sin_sum + sin_gap, cos_gap - cos_sum
            for band in range(len(band_shares)):
                term = first_band_term + band * harmonics
                cos_j, sin_j = _term(sums, group, term + j, 1 / band_shares[band])
                cos_k, sin_k = _term(sums, group, term + k, 1.0)
                cos_cos, cos_sin = cos_cos - cos_j * cos_k, cos_sin - cos_j * sin_k
                sin_cos, sin_sin = sin_cos - sin_j * cos_k, sin_sin - sin_j * sin_k
            _store_pair(work, _GRAM, 2 * j, 2 * k, cos_cos, cos_sin)
            _store_pair(work, _GRAM, 2 * j + 1, 2 * k, sin_cos, sin_sin)
        _store_pair(work, _GRAM, border, 2 * j, *_term(sums, group, border + j, 1.0))


@helper
def _factorise(work: Floats, harmonics: int, ridges: Floats) -> tuple[Lanes, Lanes]:
    """Eliminate a harmonic at a time, and give the share explained and the determinant.

    Inverse pivots are left on the diagonal, and row i's multiplier for unknown h at [h, i].
    """
    border = 2 * harmonics
    explained, determinant = zeros_like(work), repeat(1.0)
    source = _GRAM
    for h in range(0, border, 2):
        ridge = ridges[h // 2]
        first = load(work, (source, h, h)) + ridge
        cross, corner = _load_pair(work, source, h + 1, h)
        product = first * (corner + ridge) - cross * cross
        reciprocal = 1.0 / (first * product)  # One division serves both pivots.
        over_first, over_second = reciprocal * product, reciprocal * first * first
        slope = cross * over_first
        determinant *= product * (1 / (1 + ridge) ** 2)
        _store_pair(work, _FACTORS, h, h, over_first, slope)
        store(work, (_FACTORS, h + 1, h + 1), over_second)
        for i in range(h + 2, border + 1):
            on_cosine, on_sine = _load_pair(work, source, i, h)
            by_sine = (on_sine - slope * on_cosine) * over_second
            by_cosine = on_cosine * over_first - slope * by_sine
            store(work, (_FACTORS, h, i), by_cosine)
            store(work, (_FACTORS, h + 1, i), by_sine)
            if i == border:
                explained = explained + by_cosine * on_cosine + by_sine * on_sine
            for j in range(h + 2, min(i + 1, border)):
                cosine, sine = _load_pair(work, source, j, h)
                entry = load(work, (source, i, j)) - by_cosine * cosine - by_sine * sine
                store(work, (_FACTORS, i, j), entry)
        source = _FACTORS
    return explained, determinant


@helper
def _checked_power(work: Floats, harmonics: int, explained: Lanes, sum_error: float) -> Lanes:
    """The power, which is wrong by about sum_error |coefficients|^2, or NaN if that is too much.

    Pivots alone overstate the least eigenvalue, by more for each harmonic. So the same
    back-substitution also makes a step of inverse iteration, whose Rayleigh quotient estimates it.
    """
    border = 2 * harmonics
    coefficients = probe = inverse_pivots = zero = zeros_like(work)
    for h in range(border - 1, -1, -1):
        coefficient, direction = load(work, (_FACTORS, h, border)), load(work, (_FACTORS, h, h))
        inverse_pivots += if_less(0.0, direction, direction, np.nan)
        if h % 2 == 0:  # A cosine's multipliers already allow for its sine.
            direction -= load(work, (_FACTORS, h, h + 1)) * load(work, (_FACTORS, h + 1, h + 1))
        for i in range((h | 1) + 1, border):
            multiplier = load(work, (_FACTORS, h, i))
            later = _load_pair(work, _VECTORS, i, 0)
            coefficient -= multiplier * later[0]
            direction -= multiplier * later[1]
        _store_pair(work, _VECTORS, h, 0, coefficient, direction)
        coefficients += coefficient * coefficient
        probe += direction * direction
    power = minimum(maximum(explained, zero), zero + 1.0)
    if work.itemsize == 4:  # What a close fit leaves is wanted to as many digits as ever.
        power = if_less(power, _FLOAT32_POWER, power, np.nan)
    power = if_less(coefficients, _POWER_TOLERANCE / sum_error, power, np.nan)
    return if_less(probe * (_LEAST_MARGIN * sum_error), inverse_pivots, power, np.nan)


@helper
def _term(sums: Floats, group: int, term: int, scale: float) -> tuple[Lanes, Lanes]:
    return load(sums, (group, term, 0)) * scale, load(sums, (group, term, 1)) * scale


@helper
def _load_pair(work: Floats, layer: int, i: int, j: int) -> tuple[Lanes, Lanes]:
    return load(work, (layer, i, j)), load(work, (layer, i, j + 1))


@helper
def _store_pair(work: Floats, layer: int, i: int, j: int, left: Lanes, right: Lanes) -> None:
    store(work, (layer, i, j), left)
    store(work, (layer, i, j + 1), right)
