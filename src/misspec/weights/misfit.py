"""Delta: the variance that the model's misfit adds to each sigma^2."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lane_math import for_kernel, minimum
from misspec.runtime.lanes import (
    LANES,
    aligned,
    if_less,
    load,
    load_within,
    repeat,
    store,
    sum_lanes,
)
from misspec.solve.linearization import FULL_LEVERAGE, Linearization
from misspec.solve.triangular import back_substitute, cholesky

_ROUNDS, _BALANCINGS = 3, 3
_MOST_WEIGHT = 1e12  # Relative to the pilot's. Such a row is fitted exactly in any case.
# Rows of scratch. Variances are in units of their median, and so are squared residuals. The last
# is the first of the pilot's whitened columns, which its residuals follow.
_VARIANCE, _WEIGHT, _EQUAL_LEVERAGE, _LEVERAGE, _SQUARE, _COLUMNS = range(6)


class Misfit(NamedTuple):
    delta: Floats  # Minimises the average variance of the fitted curve.
    rss: Floats  # Under weights of 1/(sigma^2 + Delta).
    chi2: Floats  # Of the pilot itself.


def misfit_of(pilot: Linearization, variance: Floats, median: Floats, dof: Ints) -> Misfit:
    """From a fit under weights of 1/(variance + median).

    The refits that it takes are linearised: Delta needs no precision, as the optimum is flat.
    """
    count, size, points = pilot.q.shape
    found, factor = np.empty((3, size)), np.empty((count + 1, count + 1))
    rows = np.empty((_COLUMNS + count + 2, -points // LANES * -LANES))
    solved = np.empty((count + 2, -count // LANES * -LANES))
    q, residuals, variance = for_kernel(pilot.q), for_kernel(pilot.residuals), for_kernel(variance)
    _find_misfit(q, residuals, variance, median, dof, rows, factor, solved, found)
    return Misfit(*found)


def chi2_beyond(dof: Ints, share: float) -> Floats:
    """The chi-square that is exceeded with this probability."""
    if len(dof) == 1 or dof.min() == dof.max():
        return np.array([_chi2_beyond(int(dof[0]), share)]).repeat(len(dof))
    distinct, which = np.unique(dof, return_inverse=True)
    return np.array([_chi2_beyond(own, share) for own in distinct.tolist()])[which]


@lru_cache(maxsize=4096)
def _chi2_beyond(dof: int, share: float) -> float:
    from scipy.special import chdtri

    return float(chdtri(max(dof, 1), share))


@routine
def _find_misfit(
    q: Floats,
    residuals: Floats,
    variance: Floats,
    median: Floats,
    dof: Ints,
    rows: Floats,
    factor: Floats,
    solved: Floats,
    found: Floats,
) -> None:
    rows, solved, deltas, sums, chi2 = aligned(rows), aligned(solved), found[0], found[1], found[2]
    for problem in range(len(median)):
        total, unit = repeat(0.0), 1 / median[problem]
        for i in range(0, rows.shape[1], LANES):
            own = load_within(variance, (problem, i)) * unit
            own, residual = if_less(0.0, own, own, 1.0), load_within(residuals, (problem, i))
            for j in range(len(q)):
                store(rows, (_COLUMNS + j, i), load_within(q, (j, problem, i)))
            store(rows, (_COLUMNS + len(q), i), residual)
            store(rows, (_VARIANCE, i), own)
            store(rows, (_WEIGHT, i), own + 1.0)
            total += residual * residual * (own + 1.0) / own
        chi2[problem], delta, ceiling, rss = sum_lanes(total), 1.0, 0.0, 0.0
        for round_ in range(1 + _ROUNDS):  # The first has equal weights.
            rss = _refit(rows, factor, solved)
            if round_:
                before, delta = delta, _balanced(rows, delta, ceiling)
                if round_ > 1 and delta == before:
                    break
            else:
                ceiling = rss / max(dof[problem], 1)
                delta = min(delta, ceiling)
            for i in range(0, rows.shape[1], LANES):
                if round_:
                    own = load(rows, (_VARIANCE, i))
                    weight = minimum((own + 1.0) / (own + delta), repeat(_MOST_WEIGHT))
                else:
                    weight = repeat(1.0)
                    store(rows, (_EQUAL_LEVERAGE, i), load(rows, (_LEVERAGE, i)))
                store(rows, (_WEIGHT, i), weight)
        deltas[problem], sums[problem] = delta * median[problem], rss


@helper
def _refit(rows: Floats, factor: Floats, solved: Floats) -> float:
    """The rss under the weights. Fills in leverages, and squared residuals freed of them."""
    count = len(factor) - 1
    step, inverses = solved[count, :count], factor[count]
    for j in range(count):
        for k in range(j, count + 1):
            total = repeat(0.0)
            for i in range(0, rows.shape[1], LANES):
                pulled = load(rows, (_COLUMNS + j, i)) * load(rows, (_WEIGHT, i))
                total += pulled * load(rows, (_COLUMNS + k, i))
            factor[j, k] = sum_lanes(total)
        factor[j, j] += factor[j, j] == 0  # A direction that the data do not determine.
    cholesky(factor, count, 0.0)
    back_substitute(factor, step)
    for j in range(count):
        inverses[j] = 1 / factor[j, j]
    rss = repeat(0.0)
    for i in range(0, rows.shape[1], LANES):
        residual, leverage = load(rows, (_COLUMNS + count, i)), repeat(0.0)
        for j in range(count):
            column = load(rows, (_COLUMNS + j, i))
            residual -= step[j] * column
            for k in range(j):
                column -= factor[k, j] * load(solved, (k, 0))
            column *= inverses[j]
            store(solved, (j, 0), column)
            leverage += column * column
        weight, square = load(rows, (_WEIGHT, i)), residual * residual
        slack = 1.0 - weight * leverage
        rss += weight * square
        square *= load(rows, (_VARIANCE, i)) + 1.0
        store(rows, (_LEVERAGE, i), weight * leverage)
        store(rows, (_SQUARE, i), if_less(slack, FULL_LEVERAGE, 0.0, square / slack))
    return sum_lanes(rss)


@helper
def _balanced(rows: Floats, delta: float, ceiling: float) -> float:
    """Delta moved towards the weighted mean excess of the squared residuals over sigma^2."""
    for _ in range(_BALANCINGS):
        excess = total = repeat(0.0)
        for i in range(0, rows.shape[1], LANES):
            own = load(rows, (_VARIANCE, i))
            weight = load(rows, (_EQUAL_LEVERAGE, i)) / ((own + delta) * (own + delta))
            excess += weight * (load(rows, (_SQUARE, i)) - own)
            total += weight
        before, weights = delta, sum_lanes(total)
        delta = min(max(sum_lanes(excess) / weights, 0.0), ceiling) if weights > 0 else 0.0
        if delta == before:
            break
    return delta
