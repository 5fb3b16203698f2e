"""Delta: the variance that the model's misfit adds to each sigma^2."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.runtime.kernels import routine
from misspec.runtime.lane_math import for_kernel, lane_array, minimum
from misspec.runtime.lanes import LANES, if_less, load, load_within, repeat, store, sum_lanes
from misspec.solve.linearization import FULL_LEVERAGE, Linearization
from misspec.solve.triangular import back_substitute, cholesky

_ROUNDS, _BALANCINGS = 3, 3
_MOST_WEIGHT = 1e12  # Relative to the pilot's. Such a row is fitted exactly in any case.
# Rows of scratch. Variances are in units of their median, and so are squared residuals.
_VARIANCE, _WEIGHT, _EQUAL_LEVERAGE, _LEVERAGE, _SQUARE = range(5)


class Misfit(NamedTuple):
    delta: Floats  # Minimises the average variance of the fitted curve.
    rss: Floats  # Under weights of 1/(sigma^2 + Delta).
    chi2: Floats  # Of the pilot itself.


def misfit_of(pilot: Linearization, variance: Floats, median: Floats) -> Misfit:
    """From a fit under weights of 1/(variance + median).

    The refits that it takes are linearised: Delta needs no precision, as the optimum is flat.
    """
    (count, size, _), vectors = pilot.q.shape, -(-variance.shape[1] // LANES)
    misfit, rows = Misfit(*np.empty((3, size))), lane_array(5, vectors).reshape(5, -1)
    scratch = rows, np.empty((count + 1, count + 1)), lane_array(count)
    q, residuals, variance = map(for_kernel, (pilot.q, pilot.residuals, variance))
    _find_misfit(q, residuals, variance, median, np.maximum(pilot.dof, 1), *scratch, *misfit)
    return misfit


def chi2_beyond(dof: Ints, share: float) -> Floats:
    """The chi-square that is exceeded with this probability."""
    if dof.min() == dof.max():
        return np.full(len(dof), _chi2_beyond(int(dof[0]), share))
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
    deltas: Floats,
    sums: Floats,
    chi2: Floats,
) -> None:
    for problem in range(len(median)):
        total, unit = repeat(0.0), 1 / median[problem]
        for i in range(0, rows.shape[1], LANES):
            own = load_within(variance, (problem, i)) * unit
            own, residual = if_less(0.0, own, own, 1.0), load_within(residuals, (problem, i))
            store(rows, (_VARIANCE, i), own)
            store(rows, (_WEIGHT, i), own + 1.0)
            total += residual * residual * (own + 1.0) / own
        chi2[problem], delta, ceiling, rss = sum_lanes(total), 1.0, 0.0, 0.0
        for round_ in range(1 + _ROUNDS):  # The first has equal weights.
            rss = _refit(q, residuals, problem, rows, factor, solved)
            if round_:
                before, delta = delta, _balanced(rows, delta, ceiling)
                if round_ > 1 and delta == before:
                    break
            else:
                ceiling = rss / dof[problem]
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


@routine
def _refit(
    q: Floats, residuals: Floats, problem: int, rows: Floats, factor: Floats, solved: Floats
) -> float:
    """The rss under the weights. Fills in leverages, and squared residuals freed of them."""
    count, step = len(q), factor[len(q), : len(q)]
    for j in range(count):
        for k in range(j, count + 1):
            total = repeat(0.0)
            for i in range(0, rows.shape[1], LANES):
                pulled = load_within(q, (j, problem, i)) * load(rows, (_WEIGHT, i))
                if k < count:
                    total += pulled * load_within(q, (k, problem, i))
                else:
                    total += pulled * load_within(residuals, (problem, i))
            factor[j, k] = sum_lanes(total)
        factor[j, j] += factor[j, j] == 0  # A direction that the data do not determine.
    cholesky(factor, count, 0.0)
    back_substitute(factor, step)
    rss = repeat(0.0)
    for i in range(0, rows.shape[1], LANES):
        residual, leverage = load_within(residuals, (problem, i)), repeat(0.0)
        for j in range(count):
            column = load_within(q, (j, problem, i))
            residual -= step[j] * column
            for k in range(j):
                column -= factor[k, j] * load(solved, (k,))
            column *= 1 / factor[j, j]
            store(solved, (j,), column)
            leverage += column * column
        weight, square = load(rows, (_WEIGHT, i)), residual * residual
        slack = 1.0 - weight * leverage
        rss += weight * square
        square *= load(rows, (_VARIANCE, i)) + 1.0
        store(rows, (_LEVERAGE, i), weight * leverage)
        store(rows, (_SQUARE, i), if_less(slack, FULL_LEVERAGE, 0.0, square / slack))
    return sum_lanes(rss)


@routine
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
