"""The close look: fit one shape near one frequency, robustly, and integrate over the fit.

The parameters are an offset and a log amplitude for each band, the phase, the drift of the phase
over the baseline, the shape's modes and its extra harmonics. A point's variance is
exp(u) sigma^2 + exp(v), and any point may instead be a stray that ignores the model. Gauss-Newton
steps alternate with scoring steps for (u, v); Laplace's method then gives the evidence.
"""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.population import MODES, PHASES
from misspec.runtime.kernels import inline, kernel

# Columns of a fit's summary.
LOG_EVIDENCE, LOG_LIKELIHOOD, FREEDOM, FREQUENCY, FREQUENCY_VARIANCE, SUMMARY = range(6)

_STRAYS = 0.01  # The prior share of stray points.
_EARLY_STRAYS = 0.1  # The share during the first steps, so that a fit can let go of a stray.
_STRAY_WIDTH = 3.0  # The scale of their Cauchy distribution, in standard deviations of the curve.
_LOG_MISFIT = (np.log(0.02), 1.7)  # Mean and standard deviation of v.
_LOG_ERROR_SD = 1.0  # Of u: error bars are often wrong by a factor of 1.6.
_CYCLE = 2 * np.pi  # The precision of a normal density with the height of a uniform phase.
_BLOCK = 256  # Rows whose columns stay in cache together.
_COSINE = np.cos(2 * np.pi * np.arange(PHASES + PHASES // 4 + 2) / PHASES - np.pi / 2)


@kernel
def polish(
    time: Floats,
    value: Floats,
    variance: Floats,
    band: Ints,
    trust: Floats,
    limits: tuple[float, float],
    steps: int,
    tables: Floats,
    roughness: Floats,
    log_amplitude: Floats,
    amplitude_sd: Floats,
    spread: Floats,
    shape: Ints,
    start: Floats,
    summary: Floats,
    params: Floats,
    offset_cov: Floats,
    points: Floats,
) -> None:
    """Fit each row of `start` (frequency, phase, amplitude, misfit variance) with its `shape`.

    `trust` weights the points in the first step. A band's log amplitude has the prior mean
    `log_amplitude[shape, band]`, a deviation `amplitude_sd[shape]` that all bands share, and its
    own deviation `spread[band]`. Fills `summary`, `params`, the covariance of the offsets, and
    `points` (fits, 2, n) with each point's residual and weight.
    """
    n, bands, size = len(time), len(spread), params.shape[1]
    phase_at = 2 * bands
    baseline = 2 * time.max()
    stray = np.empty(n)
    for i in range(n):
        width = np.sqrt(_STRAY_WIDTH**2 + variance[i])
        stray[i] = width / (np.pi * (width**2 + value[i] ** 2))
    design, weighted = np.zeros((size + 1, min(n, _BLOCK))), np.empty(min(n, _BLOCK))
    scratch = np.empty((7, min(n, _BLOCK)))
    normal, inverse = np.empty((size + 1, size + 1)), np.empty((size, size))
    theta, step = np.empty(size), np.empty(size)
    residual, weight = np.empty(n), np.empty(n)
    for fit in range(len(shape)):
        j = shape[fit]
        frequency, first_amplitude = start[fit, 0], start[fit, 2]
        theta[:] = 0
        theta[bands:phase_at] = np.log(first_amplitude)
        theta[phase_at] = start[fit, 1]
        _centre_offsets(time, value, band, trust, tables[j], frequency, theta, step, bands)
        u, v = 0.0, np.log(start[fit, 3])
        summary[fit, LOG_EVIDENCE] = -np.inf
        previous = -np.inf
        for iteration in range(steps):
            strays = _EARLY_STRAYS if iteration < 2 else _STRAYS
            error_scale, misfit = np.exp(u), np.exp(v)
            log_likelihood, product = 0.0, 1.0
            normal[:] = 0
            for first in range(0, n, _BLOCK):
                count = min(_BLOCK, n - first)
                _linearise(
                    time[first : first + count], value[first:], band[first:], bands, tables[j],
                    roughness[j], frequency, baseline, first_amplitude, theta, design, scratch,
                )  # fmt: skip
                for row in range(count):
                    i = first + row
                    residual[i] = design[size, row]
                    precision = 1 / (error_scale * variance[i] + misfit)
                    density = np.sqrt(precision / (2 * np.pi)) * np.exp(
                        -0.5 * min(precision * residual[i] ** 2, 200.0)
                    )
                    kept = density / (density + strays * stray[i])
                    weight[i] = precision * (kept * trust[i] if iteration == 0 else kept)
                    product *= (1 - _STRAYS) * density + _STRAYS * stray[i]
                    if row % 8 == 7 or row == count - 1:
                        log_likelihood += np.log(product)
                        product = 1.0
                _add_products(design, weight[first : first + count], weighted, normal)
            log_prior = _add_priors(normal, theta, log_amplitude[j], amplitude_sd[j], spread)
            log_det = _invert(normal, inverse)
            freedom = float(size)
            for a in range(size):
                step[a] = 0
                for b in range(size):
                    step[a] += inverse[a, b] * normal[size, b]
                if a >= phase_at:
                    freedom -= inverse[a, a] * (_CYCLE if a < phase_at + 2 else 1.0)
            du, dv, log_noise = _score_noise(variance, residual, weight, u, v, freedom)
            evidence = log_likelihood + log_prior - log_det / 2 + log_noise
            if iteration > 0 and evidence > summary[fit, LOG_EVIDENCE]:
                summary[fit, LOG_EVIDENCE] = evidence
                summary[fit, LOG_LIKELIHOOD] = log_likelihood
                summary[fit, FREEDOM] = freedom
                summary[fit, FREQUENCY] = frequency
                summary[fit, FREQUENCY_VARIANCE] = inverse[phase_at + 1, phase_at + 1] / baseline**2
                for a in range(size):
                    params[fit, a] = theta[a] * (first_amplitude if a > phase_at + 1 else 1.0)
                for a in range(bands):
                    for b in range(bands):
                        offset_cov[fit, a, b] = inverse[a, b]
                for i in range(n):
                    points[fit, 0, i], points[fit, 1, i] = residual[i], weight[i]
            if iteration > 2 and not abs(evidence - previous) > 0.1:
                break
            previous = evidence
            for a in range(size):
                theta[a] += min(max(step[a], -1.0), 1.0) if bands <= a < phase_at else step[a]
            frequency = min(max(frequency + theta[phase_at + 1] / baseline, limits[0]), limits[1])
            theta[phase_at + 1] = 0
            u, v = u + du, max(v + dv, -18.0)


@inline
def _centre_offsets(
    time: Floats,
    value: Floats,
    band: Ints,
    trust: Floats,
    table: Floats,
    frequency: float,
    theta: Floats,
    totals: Floats,
    bands: int,
) -> None:
    totals[:] = 0
    amplitude = np.exp(theta[bands])
    for i in range(len(time)):
        cycles = frequency * time[i] + theta[2 * bands]
        k = int((cycles - np.floor(cycles)) * PHASES)
        theta[band[i]] += trust[i] * (value[i] - amplitude * table[k, 0])
        totals[band[i]] += trust[i]
    for b in range(bands):
        theta[b] /= totals[b]


@inline
def _linearise(
    time: Floats,
    value: Floats,
    band: Ints,
    bands: int,
    table: Floats,
    roughness: float,
    frequency: float,
    baseline: float,
    unit: float,
    theta: Floats,
    design: Floats,
    scratch: Floats,
) -> None:
    """Fill `design` with the model's derivatives, and its last row with the residuals."""
    size, count, phase_at = len(theta), len(time), 2 * bands
    cos1, sin1, cos, sin, amplitude = scratch[0], scratch[1], scratch[2], scratch[3], 0.0
    residual, slope = design[size], design[phase_at]
    design[:phase_at] = 0
    for i in range(count):
        b = band[i]
        if i == 0 or b != band[i - 1]:
            amplitude = np.exp(theta[bands + b])
        cycles = frequency * time[i] + theta[phase_at]
        position = (cycles - np.floor(cycles)) * PHASES
        k = int(position) if 0 <= position < PHASES else 0
        part = position - k
        model = rate = 0.0
        for m in range(1 + MODES):
            rise = table[k + 1, m] - table[k, m]
            column = (table[k, m] + part * rise) * (unit if m else amplitude)
            design[phase_at + 1 + m if m else bands + b, i] = column
            model += column * theta[phase_at + 1 + m] if m else column
            rate += rise * (unit * theta[phase_at + 1 + m] if m else amplitude)
        design[b, i] = 1
        residual[i], slope[i] = value[i] - theta[b] - model, rate * PHASES
        sin[i] = sin1[i] = _COSINE[k] + part * (_COSINE[k + 1] - _COSINE[k])
        k += PHASES // 4
        cos[i] = cos1[i] = _COSINE[k] + part * (_COSINE[k + 1] - _COSINE[k])
    for harmonic in range(1, (size - phase_at - MODES) // 2):
        at = phase_at + MODES + 2 * harmonic
        sd = unit * roughness / harmonic
        a, c, turn = theta[at], theta[at + 1], 2 * np.pi * harmonic
        for i in range(count):
            x, y = sd * cos[i], sd * sin[i]
            design[at, i], design[at + 1, i] = x, y
            residual[i] -= a * x + c * y
            slope[i] += turn * (c * x - a * y)
            cos[i], sin[i] = cos[i] * cos1[i] - sin[i] * sin1[i], sin[i] * cos1[i] + cos[i] * sin1[i]
    for i in range(count):
        design[phase_at + 1, i] = slope[i] * time[i] / baseline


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
    normal: Floats, theta: Floats, log_amplitude: Floats, amplitude_sd: float, spread: Floats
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
    for a in range(2 * bands, 2 * bands + 2):
        normal[a, a] += _CYCLE
    for a in range(2 * bands + 2, size):
        normal[a, a] += 1
        normal[size, a] -= theta[a]
        log_prior -= 0.5 * theta[a] ** 2
    return log_prior - 0.5 * np.log(total)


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


@inline
def _score_noise(
    variance: Floats, residual: Floats, weight: Floats, u: float, v: float, freedom: float
) -> tuple[float, float, float]:
    """A scoring step for (u, v), and the log of their prior integrated around this point."""
    error_scale, misfit = np.exp(u), np.exp(v)
    left = max(1 - freedom / len(variance), 0.02)
    uu, vv, uv = 1 / _LOG_ERROR_SD**2, 1 / _LOG_MISFIT[1] ** 2, 0.0
    gu, gv = -u * uu, (_LOG_MISFIT[0] - v) * vv
    log_prior = 0.5 * (u * gu + (v - _LOG_MISFIT[0]) * gv) - np.log(_LOG_ERROR_SD * _LOG_MISFIT[1])
    for i in range(len(variance)):
        total = error_scale * variance[i] + misfit
        share, expected = misfit / total, 0.5 * left * weight[i] * total
        excess = 0.5 * weight[i] * residual[i] ** 2 - expected
        gu += (1 - share) * excess
        gv += share * excess
        uu += (1 - share) ** 2 * expected
        uv += (1 - share) * share * expected
        vv += share**2 * expected
    det = uu * vv - uv**2
    du, dv = (vv * gu - uv * gv) / det, (uu * gv - uv * gu) / det
    shrink = 1.5 / max(abs(du), abs(dv), 1.5)
    return shrink * du, shrink * dv, log_prior - 0.5 * np.log(det)
