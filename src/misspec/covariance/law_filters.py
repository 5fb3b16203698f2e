"""Kernels that try many laws of a lasting noise abreast, one in each lane.

What the filter needs of the gaps is tabulated once for all successive problems that share them.
"""

import math

from misspec.arrays import Floats, Ints
from misspec.covariance.mixture import restricted_deviance
from misspec.models.elementary import exp, log
from misspec.noise.kalman import (
    StateCovariance,
    StateVector,
    Transition,
    kalman_gain,
    predict_covariance,
    predict_mean,
    update_covariance,
    update_mean,
)
from misspec.runtime.kernels import helper, routine
from misspec.runtime.lanes import (
    LANES,
    Lanes,
    load,
    load_within,
    repeat,
    square_root,
    store,
    store_within,
)

STRIP = 16  # Points whose innovations are kept at a time, in the first-level cache.
_LOG_EVERY = 32  # Points over which a product of precisions cannot overflow.
_DECAY, _GAIN, _ROOT_PRECISION = range(3)


@routine
def weigh_laws(
    gaps: Floats,
    white: Floats,
    rates: Floats,
    shares: Floats,
    series: Floats,
    dof: Ints,
    table: Floats,
    space: Floats,
    deviance: Floats,
    rss: Floats,
) -> None:
    """Fill each law's deviance and sum of squares (m, laws). Infinite `white` ends the data.

    `table` is (points, 3) lanes of scratch, and `space` (1 + columns + STRIP, columns).
    """
    columns = len(series)
    means, sums, strip = space[0], space[1 : 1 + columns], space[1 + columns :]
    for first in range(0, len(shares), LANES):
        points, log_det = 0, repeat(0.0)
        for problem in range(len(gaps)):
            if not (_repeats(gaps, problem) and _repeats(white, problem)):
                share, rate = load_within(shares, (first,)), load_within(rates, (first,))
                points, log_det = _tabulate(gaps[problem], white[problem], rate, share, table)
            space[: 1 + columns] = 0.0
            for start in range(0, points, STRIP):
                some = min(STRIP, points - start)
                for j in range(columns):
                    mean, values = StateVector(load(means, (j,)), 0.0), series[j, problem, start:]
                    for i in range(some):
                        ahead = predict_mean(_fading(load(table, (start + i, _DECAY))), mean)
                        innovation = values[i] - ahead.level
                        gain = StateVector(load(table, (start + i, _GAIN)), 0.0)
                        mean = StateVector(update_mean(ahead, gain, innovation).level, 0.0)
                        store(strip, (i, j), innovation * load(table, (start + i, _ROOT_PRECISION)))
                    store(means, (j,), mean.level)
                    for k in range(j + 1):
                        total = load(sums, (j, k))
                        for i in range(some):
                            total += load(strip, (i, j)) * load(strip, (i, k))
                        store(sums, (j, k), total)
            own, squares = restricted_deviance(sums, dof[problem])
            store_within(deviance, (problem, first), own + log_det)
            store_within(rss, (problem, first), squares)


@helper
def _repeats(values: Floats, problem: int) -> bool:
    """Whether a problem's row equals that of the one before."""
    changes = 0
    for i in range(values.shape[1] if problem else 0):
        changes += values[problem, i] != values[problem - 1, i]
    return problem > 0 and changes == 0


@helper
def _fading(decay: Lanes) -> Transition:
    return Transition(StateVector(decay, 0.0), StateVector(0.0, 0.0))


@helper
def _tabulate(
    gaps: Floats, white: Floats, rate: Lanes, share: Lanes, table: Floats
) -> tuple[int, Lanes]:
    """The Kalman filter's steps. Returns their number, and the log determinant of the law."""
    unknown, product, log_det, points = share, repeat(1.0), repeat(0.0), 0
    while points < len(white) and white[points] < math.inf:
        points += 1
    for i in range(points):
        decay = exp(rate * -gaps[i])
        cov = predict_covariance(_fading(decay), StateCovariance(unknown, 0.0, 0.0), share)
        precision = 1 / (cov.level + (1 - share) * white[i])
        gain = kalman_gain(cov, precision)
        unknown, product = update_covariance(cov, gain, cov).level, product * precision
        store(table, (i, _DECAY), decay)
        store(table, (i, _GAIN), gain.level)
        store(table, (i, _ROOT_PRECISION), square_root(precision))
        if i % _LOG_EVERY == _LOG_EVERY - 1 or i == points - 1:
            log_det, product = log_det - log(product), repeat(1.0)
    return points, log_det


@routine
def lagged_products(
    gaps: Floats, rates: Floats, loadings: Floats, table: Floats, space: Floats, out: Floats
) -> None:
    """The products (m, p, p, memories) of the loadings through each process's correlations."""
    size, points = len(loadings), gaps.shape[1]
    pasts, halves, strip = space[0], space[1 : 1 + size], space[1 + size :]
    for first in range(0, len(rates), LANES):
        for problem in range(len(gaps)):
            for i in range(0 if _repeats(gaps, problem) else points):
                store(table, (i, _DECAY), exp(load_within(rates, (first,)) * -gaps[problem, i]))
            space[: 1 + size] = 0.0
            for start in range(0, points, STRIP):
                some = min(STRIP, points - start)
                for j in range(size):
                    past, values = load(pasts, (j,)), loadings[j, problem, start:]
                    for i in range(some):
                        past = past * load(table, (start + i, _DECAY)) + values[i]
                        store(strip, (i, 0), past - values[i] / 2)
                    store(pasts, (j,), past)
                    for k in range(size):
                        total, other = load(halves, (j, k)), loadings[k, problem, start:]
                        for i in range(some):
                            total += load(strip, (i, 0)) * other[i]
                        store(halves, (j, k), total)
            for j in range(size):
                for k in range(size):
                    whole = load(halves, (j, k)) + load(halves, (k, j))
                    store_within(out, (problem, j, k, first), whole)
