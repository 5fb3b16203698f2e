"""The close look: fit one shape near one frequency, robustly, and integrate over the fit.

Gauss-Newton steps for the curve (see `model`) alternate with scoring steps for the noise (see
`noise`). Laplace's method then gives the evidence.
"""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.model import DRIFT, FIRST_HARMONIC, linearise
from misspec.periods.noise import (
    INNOVATION,
    KEPT,
    POINT_ROWS,
    PRECISION,
    STRAYS,
    score_variances,
    weigh_memories,
    whiten,
)
from misspec.periods.normal import add_priors, add_products, invert, score_roughness, solve_step
from misspec.runtime.kernels import kernel

# Columns of a fit's summary. U and V are those of `noise`.
LOG_EVIDENCE, FREQUENCY, DRIFT_VARIANCE, FREEDOM, MEMORY, _U, _V, SUMMARY = range(8)
NOISE = slice(MEMORY, SUMMARY)

_EARLY_STRAYS = 0.1  # Assumed during the first steps, so that a fit can let go of a stray.
_BLOCK = 256  # Points whose derivatives stay in cache together.
_SETTLED = 0.1  # A change in the log evidence that ends the steps.
_OVERSHOT = 3.0  # A fall in the log evidence that sends a fit halfway back to its best.
_LOST = 20.0  # A fit that cannot come this close to the best log evidence is left as it is.
_LEAST_LOG_MISFIT = -18.0  # About the error of interpolating the shapes.


@kernel
def polish(
    time: Floats,
    value: Floats,
    variance: Floats,
    band: Ints,
    stray: Floats,
    decays: Floats,
    trust: Floats,
    limits: tuple[float, float],
    steps: int,
    leader: float,
    tables: Floats,
    stretch: Floats,
    roughness: Floats,
    log_amplitude: Floats,
    amplitude_sd: Floats,
    spread: Floats,
    shape: Ints,
    start: Floats,
    summary: Floats,
    params: Floats,
    offset_cov: Floats,
    residuals: Floats,
) -> None:
    """Fit each row of `start` (frequency, phase, amplitude, memory, u, v) with its `shape`.

    `trust` weights the points in the first step. A band's log amplitude has the prior mean
    `log_amplitude[shape, band]`, a deviation `amplitude_sd[shape]` that all bands share, and its
    own deviation `spread[band]`. The last four arguments are filled, a row for each fit.
    """
    n, bands, size = len(time), len(spread), params.shape[1]
    at, baseline, block = 2 * bands, time[-1] - time[0], min(n, _BLOCK)
    design, work = np.empty((size + 1, block)), np.empty((5, max(block, bands)))
    normal, inverse = np.empty((size + 1, size + 1)), np.empty((size, size))
    points, filters = np.empty((POINT_ROWS, n)), np.empty((4, decays.shape[1]))
    theta, step, state, weight = np.empty(size), np.empty(size), np.empty(size + 4), np.empty(n)
    settled = _SETTLED * (1 + n / 500)
    for fit in range(len(shape)):
        j, frequency, unit = shape[fit], start[fit, 0], start[fit, 2]
        memory, u, v, previous = int(start[fit, 3]), start[fit, 4], start[fit, 5], -np.inf
        rough, overshot, best = 0.0, 0, summary[fit]
        for a in range(size):
            theta[a] = np.log(abs(unit)) if bands <= a < at else 0.0
        theta[at] = start[fit, 1]
        best[LOG_EVIDENCE], best[FREQUENCY] = -np.inf, frequency
        for iteration in range(steps):
            # The offsets are not known before the first step, so it judges no point a stray.
            strays = 0.0 if iteration == 0 else _EARLY_STRAYS if iteration < 3 else STRAYS
            evidence = 0.0
            normal[:] = 0
            state[:] = 0
            for first in range(0, n, block):
                last = min(first + block, n)
                linearise(
                    time[first:last], band[first:last], bands, tables[j], stretch[j],
                    roughness[j], frequency, baseline, unit, theta, design, work,
                )  # fmt: skip
                for i in range(first, last):
                    design[size, i - first] = value[i] - design[size, i - first]
                evidence += whiten(
                    design, first, last - first, variance, stray, decays, memory, u, v, strays,
                    state, points,
                )  # fmt: skip
                for i in range(first, last):
                    weight[i] = (points[KEPT, i] if iteration else trust[i]) * points[PRECISION, i]
                add_products(design, weight[first:last], work[0], normal)
            evidence += add_priors(normal, theta, log_amplitude[j], amplitude_sd[j], spread, rough)
            evidence -= invert(normal, inverse) / 2
            freedom = solve_step(normal, inverse, bands, rough, step)
            if iteration:
                du, dv, log_noise = score_variances(points, u, v, freedom)
                dr, log_rough = score_roughness(theta, step, inverse, at + FIRST_HARMONIC, rough)
                memory, gain = weigh_memories(variance, decays, points, u, v, memory, filters)
                # A gain from another memory only counts once the next step has realised it.
                evidence += log_noise + log_rough + min(gain, 0.0)
                if evidence > best[LOG_EVIDENCE]:
                    best[LOG_EVIDENCE], best[FREQUENCY] = evidence, frequency
                    best[FREEDOM], best[MEMORY], best[_U], best[_V] = freedom, memory, u, v
                    best[DRIFT_VARIANCE] = inverse[at + DRIFT, at + DRIFT]
                    _copy(theta, params[fit])
                    _copy(points[INNOVATION], residuals[fit, 0])
                    _copy(weight, residuals[fit, 1])
                    for b in range(bands):
                        _copy(inverse[b], offset_cov[fit, b])
                if evidence < previous - _OVERSHOT:
                    if (overshot := overshot + 1) > 2:
                        break
                    for a in range(size):
                        theta[a] = (theta[a] + params[fit, a]) / 2
                    frequency = (frequency + best[FREQUENCY]) / 2
                    u, v = (u + best[_U]) / 2, (v + best[_V]) / 2
                    continue
                leader, change = max(leader, evidence), abs(evidence - previous) + max(gain, 0.0)
                promising = change > settled and evidence + 2 * change > leader - _LOST
                if iteration > 2 and not promising:
                    break
                u, v, rough = u + du, max(v + dv, _LEAST_LOG_MISFIT), rough + dr
                previous = evidence
            for a in range(size):
                theta[a] += min(max(step[a], -1.0), 1.0) if bands <= a < at else step[a]
            frequency = min(max(frequency + theta[at + DRIFT] / baseline, limits[0]), limits[1])
            theta[at + DRIFT] = 0


@kernel
def _copy(source: Floats, target: Floats) -> None:
    # Slice assignment would do, but compiles its error message for seconds.
    for i in range(len(target)):
        target[i] = source[i]
