"""The close look: fit one shape near one frequency, robustly, and integrate over the fit.

Gauss-Newton steps for the curve (see `model`) alternate with scoring steps for the noise (see
`noise`). Laplace's method then gives the evidence.
"""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.model import DRIFT, FIRST_HARMONIC, STRETCH, linearise
from misspec.periods.noise import INNOVATION, KEPT, POINT_ROWS, PRECISION, STRAYS, score_variances, weigh_memories, whiten
from misspec.runtime.kernels import inline, kernel

# Columns of a fit's summary.
LOG_EVIDENCE, FREQUENCY, DRIFT_VARIANCE, FREEDOM, MEMORY, LOG_ERROR_SCALE, LOG_MISFIT, SUMMARY = range(8)

_EARLY_STRAYS = 0.1  # Assumed during the first steps, so that a fit can let go of a stray.
_CYCLE = 2 * np.pi  # The precision of a normal density with the height of a uniform phase.
_BLOCK = 256  # Points whose derivatives stay in cache together.
_SETTLED = 0.1  # A change in the log evidence that ends the steps.
_OVERSHOT = 3.0  # A fall in the log evidence that sends a fit halfway back to its best.
_ROUGH_SD = 1.0  # Of the log of the factor by which a star's harmonics exceed their shape's variance.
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
    """Fit each row of `start` (misfit variance, frequency, phase, amplitude) with its `shape`.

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
        j, frequency, unit = shape[fit], start[fit, 1], start[fit, 3]
        u, v, memory, previous = 0.0, np.log(start[fit, 0]), 0, -np.inf
        rough, overshot = 0.0, 0
        for a in range(size):
            theta[a] = np.log(abs(unit)) if bands <= a < at else 0.0
        theta[at] = start[fit, 2]
        summary[fit, LOG_EVIDENCE], summary[fit, FREQUENCY] = -np.inf, frequency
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
                _add_products(design, weight[first:last], work[0], normal)
            evidence += _add_priors(normal, theta, log_amplitude[j], amplitude_sd[j], spread, rough)
            evidence -= _invert(normal, inverse) / 2
            freedom = float(size)
            for a in range(size):
                step[a] = 0
                for b in range(size):
                    step[a] += inverse[a, b] * normal[size, b]
                if at <= a < at + FIRST_HARMONIC:
                    freedom -= inverse[a, a] * (_CYCLE if a < at + STRETCH else 1.0)
            unused, change_rough, log_rough = _score_roughness(theta, step, inverse, at + FIRST_HARMONIC, rough)
            freedom -= unused
            if iteration:
                du, dv, log_noise = score_variances(points, u, v, freedom)
                memory, log_odds = weigh_memories(variance, decays, points, u, v, memory, filters)
                evidence += log_noise + min(log_odds, 0.0) + log_rough
                if evidence > summary[fit, LOG_EVIDENCE]:
                    summary[fit, LOG_EVIDENCE], summary[fit, FREQUENCY] = evidence, frequency
                    summary[fit, DRIFT_VARIANCE] = inverse[at + DRIFT, at + DRIFT]
                    summary[fit, FREEDOM], summary[fit, MEMORY] = freedom, memory
                    summary[fit, LOG_ERROR_SCALE], summary[fit, LOG_MISFIT] = u, v
                    for a in range(size):
                        params[fit, a] = theta[a]
                    for a in range(bands * bands):
                        offset_cov[fit, a // bands, a % bands] = inverse[a // bands, a % bands]
                    for i in range(n):
                        residuals[fit, 0, i], residuals[fit, 1, i] = points[INNOVATION, i], weight[i]
                if evidence < previous - _OVERSHOT:
                    if (overshot := overshot + 1) > 2:
                        break
                    for a in range(size):
                        theta[a] = (theta[a] + params[fit, a]) / 2
                    frequency = (frequency + summary[fit, FREQUENCY]) / 2
                    u, v = (u + summary[fit, LOG_ERROR_SCALE]) / 2, (v + summary[fit, LOG_MISFIT]) / 2
                    continue
                leader, change = max(leader, evidence), abs(evidence - previous) + max(log_odds, 0.0)
                if iteration > 2 and not (change > settled and evidence + 2 * change > leader - _LOST):
                    break
                u, v, previous = u + du, max(v + dv, _LEAST_LOG_MISFIT), evidence
                rough += change_rough
            for a in range(size):
                theta[a] += min(max(step[a], -1.0), 1.0) if bands <= a < at else step[a]
            frequency = min(max(frequency + theta[at + DRIFT] / baseline, limits[0]), limits[1])
            theta[at + DRIFT] = 0


@inline
def _add_products(design: Floats, weight: Floats, weighted: Floats, normal: Floats) -> None:
    """Add the weighted products of the rows of `design` to the lower triangle of `normal`."""
    for a in range(len(design)):
        for i in range(len(weight)):
            weighted[i] = weight[i] * design[a, i]
        for b in range(0, a + 1, 2):
            c = min(b + 1, a)
            one = other = 0.0
            for i in range(len(weight)):
                one += weighted[i] * design[b, i]
                other += weighted[i] * design[c, i]
            normal[a, b] += one
            if c > b:
                normal[a, c] += other


@inline
def _add_priors(
    normal: Floats, theta: Floats, log_amplitude: Floats, amplitude_sd: float, spread: Floats, rough: float
) -> float:
    """Add the priors to the normal equations; return the log prior, less its factors of 2 pi."""
    bands, size = len(spread), len(theta)
    total, pull, log_prior = 1 / amplitude_sd**2, 0.0, np.log(_CYCLE / amplitude_sd)
    for b in range(bands):
        total += 1 / spread[b] ** 2
        pull += (theta[bands + b] - log_amplitude[b]) / spread[b] ** 2
    for b in range(bands):
        gap, precision = theta[bands + b] - log_amplitude[b], 1 / spread[b] ** 2
        force = precision * (gap - pull / total)
        normal[size, bands + b] -= force
        normal[bands + b, bands + b] += precision
        for other in range(b + 1):
            normal[bands + b, bands + other] -= precision / spread[other] ** 2 / total
        log_prior -= 0.5 * gap * force + np.log(spread[b])
        normal[b, b] += 1e-9  # Keeps a band of strays solvable.
    for a in range(2 * bands, 2 * bands + STRETCH):
        normal[a, a] += _CYCLE
    first, smoothness = 2 * bands + FIRST_HARMONIC, np.exp(-rough)
    for a in range(2 * bands + STRETCH, size):
        precision = 1.0 if a < first else smoothness
        normal[a, a] += precision
        normal[size, a] -= precision * theta[a]
        log_prior -= 0.5 * precision * theta[a] ** 2
    return log_prior - 0.5 * (np.log(total) + rough * (size - first))


@inline
def _score_roughness(
    theta: Floats, step: Floats, inverse: Floats, first: int, rough: float
) -> tuple[float, float, float]:
    """The harmonics' unused freedom, a step for their log variance, and its integrated prior."""
    smoothness = np.exp(-rough)
    unused, slope, information = 0.0, -rough / _ROUGH_SD**2, 1 / _ROUGH_SD**2
    for a in range(first, len(theta)):
        used = 1 - smoothness * inverse[a, a]
        unused += 1 - used
        slope += (smoothness * (theta[a] + step[a]) ** 2 - used) / 2
        information += used**2 / 2
    log_prior = -0.5 * ((rough / _ROUGH_SD) ** 2 + np.log(information * _ROUGH_SD**2))
    return unused, min(max(slope / information, -1.0), 1.0), log_prior


@inline
def _invert(normal: Floats, inverse: Floats) -> float:
    """Invert the positive definite matrix in `normal`'s lower triangle; return its log det."""
    size = len(inverse)
    for a in range(size):
        for b in range(a + 1):
            inverse[a, b] = inverse[b, a] = normal[a, b]
    log_det = 0.0
    for a in range(size):
        pivot = inverse[a, a]
        log_det += np.log(pivot)
        inverse[a, a] = 1
        for c in range(size):
            normal[0, c] = inverse[a, c] / pivot
        for b in range(size):
            factor = inverse[b, a]
            inverse[b, a] = 0
            for c in range(size):
                inverse[b, c] -= factor * normal[0, c]
        for c in range(size):
            inverse[a, c] = normal[0, c]
    return log_det
