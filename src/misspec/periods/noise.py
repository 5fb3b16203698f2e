"""The noise of a close fit: error bars of unknown scale, misfit with a memory, and strays.

A point's variance is exp(u) sigma^2 + exp(v). The second term is the model's misfit, most of which
may persist for a time: cycles of a Mira differ, and the exposures of one visit err together.
Counting such points as independent would make chance patterns, like a doubled period, look certain.
A Kalman filter turns the residuals into independent innovations. Any point may instead be a stray,
which ignores the model. Points are in order of time.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.runtime.kernels import kernel

# Rows of the table of points. KEPT is the chance that a point is no stray.
RESIDUAL, INNOVATION, PRECISION, KEPT, _MISFIT_SHARE, _MEAN_RATE, POINT_ROWS = range(7)

STRAYS = 0.01  # The prior share of stray points.
_STRAY_WIDTH = 3.0  # The scale of their Cauchy distribution, in standard deviations of the curve.
_LOG_MISFIT, _LOG_MISFIT_SD = np.log(0.02), 1.7  # The prior of v, where the curve has variance 1.
_LOG_ERROR_SD = 1.0  # The prior of u: error bars are often wrong by a factor of 1.6.
# Each memory is a time in days, and the share of the misfit that lasts so long. The first is none.
_TIMES = np.array([1.0, *[0.02, 0.1, 0.5, 3.0, 15.0, 80.0, 400.0] * 2, 2000.0])
_SHARES = np.array([0.0, *[0.7] * 7, *[0.99] * 8])
WANDERING = 13  # The memory in which nearly all of the misfit lasts for months.
_MEMORY_PRIOR = np.array([0.7, *[0.02] * 15])


def memory_decays(time: Floats) -> Floats:
    """How much of the misfit survives from each point's predecessor: (points, memories)."""
    return np.exp(-np.minimum(np.diff(time, prepend=-np.inf)[:, None] / _TIMES, 50))


def stray_density(value: Floats, variance: Floats) -> Floats:
    width = np.sqrt(_STRAY_WIDTH**2 + variance)
    return width / (np.pi * (width**2 + value**2))


@kernel
def whiten(
    design: Floats,
    first: int,
    count: int,
    variance: Floats,
    stray: Floats,
    decays: Floats,
    memory: int,
    u: float,
    v: float,
    strays: float,
    state: Floats,
    points: Floats,
) -> float:
    """Turn `count` columns of `design`, from point `first` on, into innovations.

    The last row of `design` holds the residuals. `state` carries the filter between calls: each
    row's prediction, its variance, and the derivatives by v of the last two. Fills those columns of
    `points`, and returns their log likelihood.
    """
    last = len(design) - 1
    error_scale, misfit = np.exp(u), np.exp(v)
    lasting = _SHARES[memory] * misfit
    unknown, mean_rate, unknown_rate = state[last + 1], state[last + 2], state[last + 3]
    log_likelihood, product = 0.0, 1.0
    for column in range(count):
        i = first + column
        points[RESIDUAL, i] = design[last, column]
        if memory:
            decay = decays[i, memory]
            unknown = lasting + decay * decay * (unknown - lasting)
            unknown_rate = lasting + decay * decay * (unknown_rate - lasting)
            mean_rate *= decay
            for row in range(last + 1):
                state[row] *= decay
                design[row, column] -= state[row]
        precision = 1 / (error_scale * variance[i] + misfit - lasting + unknown)
        innovation, share = design[last, column], (misfit - lasting + unknown_rate) * precision
        density = np.exp(-0.5 * min(innovation**2 * precision, 200.0))
        density *= np.sqrt(precision / (2 * np.pi))
        kept = density / (density + strays * stray[i])
        points[INNOVATION, i], points[PRECISION, i], points[KEPT, i] = innovation, precision, kept
        points[_MISFIT_SHARE, i], points[_MEAN_RATE, i] = share, mean_rate
        if memory:
            gain = kept * unknown * precision
            gain_rate = kept * unknown_rate * precision - gain * share
            mean_rate += gain_rate * innovation - gain * mean_rate
            unknown_rate -= gain * unknown_rate + gain_rate * unknown
            unknown -= gain * unknown
            for row in range(last + 1):
                state[row] += gain * design[row, column]
        product *= (1 - STRAYS) * density + STRAYS * stray[i]
        if column % 8 == 7 or column == count - 1:
            log_likelihood += np.log(product)
            product = 1.0
    state[last + 1], state[last + 2], state[last + 3] = unknown, mean_rate, unknown_rate
    return log_likelihood


@kernel
def weigh_memories(
    variance: Floats, decays: Floats, points: Floats, u: float, v: float, memory: int, work: Floats
) -> tuple[int, float]:
    """The likeliest memory of the residuals, and the log odds of all memories against `memory`."""
    error_scale, misfit = np.exp(u), np.exp(v)
    mean, unknown, product, deviance = work[0], work[1], work[2], work[3]
    for m in range(len(mean)):
        mean[m], unknown[m], product[m], deviance[m] = 0.0, 0.0, 1.0, 0.0
    for i in range(len(variance)):
        residual, kept, marginal = (
            points[RESIDUAL, i],
            points[KEPT, i],
            error_scale * variance[i] + misfit,
        )
        inflation, typical = 1 / kept, kept / marginal
        for m in range(len(mean)):
            decay, lasting = decays[i, m], _SHARES[m] * misfit
            white = (marginal - lasting) * inflation
            before = lasting + decay * decay * (unknown[m] - lasting)
            precision, innovation = 1 / (white + before), residual - decay * mean[m]
            mean[m] = decay * mean[m] + before * precision * innovation
            unknown[m] = before * white * precision
            deviance[m] += innovation * innovation * precision
            product[m] *= (white + before) * typical
        if i % 64 == 63 or i == len(variance) - 1:
            for m in range(len(mean)):
                deviance[m] += np.log(product[m])
                product[m] = 1.0
    best, most, total, least = 0, 0.0, 0.0, deviance[0]
    for m in range(len(mean)):
        least = min(least, deviance[m])
    for m in range(len(mean)):
        odds = _MEMORY_PRIOR[m] * np.exp((least - deviance[m]) / 2)
        total += odds
        if odds > most:
            best, most = m, odds
    return best, np.log(total) + (deviance[memory] - least) / 2


@kernel
def score_variances(
    points: Floats, u: float, v: float, freedom: float
) -> tuple[float, float, float]:
    """A scoring step for (u, v), and the log of their prior integrated around this point."""
    left = max(1 - freedom / points.shape[1], 0.02)
    uu, vv, uv = 1 / _LOG_ERROR_SD**2, 1 / _LOG_MISFIT_SD**2, 0.0
    gu, gv = -u * uu, (_LOG_MISFIT - v) * vv
    log_prior = 0.5 * (u * gu + (v - _LOG_MISFIT) * gv) - np.log(_LOG_ERROR_SD * _LOG_MISFIT_SD)
    for i in range(points.shape[1]):
        innovation, kept, share = points[INNOVATION, i], points[KEPT, i], points[_MISFIT_SHARE, i]
        weight, expected = kept * points[PRECISION, i], 0.5 * left * kept
        excess = 0.5 * weight * innovation**2 - expected
        # Raising u and v together leaves the filter's prediction as it is.
        pull, hold = (
            weight * points[_MEAN_RATE, i] * innovation,
            weight * points[_MEAN_RATE, i] ** 2,
        )
        gu += (1 - share) * excess - pull
        gv += share * excess + pull
        uu += (1 - share) ** 2 * expected + hold
        uv += share * (1 - share) * expected - hold
        vv += share**2 * expected + hold
    det = uu * vv - uv**2
    du, dv = (vv * gu - uv * gv) / det, (uu * gv - uv * gu) / det
    shrink = 1.5 / max(abs(du), abs(dv), 1.5)
    return shrink * du, shrink * dv, log_prior - 0.5 * np.log(det)
