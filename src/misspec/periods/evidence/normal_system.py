"""The normal equations of a close fit, with the priors of its parameters.

`normal` holds their matrix's upper triangle, and its extra last column is their right-hand side.
`log_roughness` is the log of the factor by which a star's harmonics exceed the variance that its
shape expects.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.hypothesis import AmplitudePrior
from misspec.periods.evidence.waveform import ParameterPlaces, Waveform
from misspec.periods.settings import PRIORS
from misspec.runtime.kernels import routine
from misspec.solve.triangular import cholesky

CYCLE_PRECISION = 2 * np.pi  # That of a normal density with the height of a uniform phase.
OFFSET_PRECISION = 1e-9  # Keeps a band of strays solvable.
_ROUGHNESS_SD = PRIORS.log_roughness_sd


@routine
def add_products(design: Floats, weight: Floats, weighted: Floats, normal: Floats) -> None:
    """Add the weighted products of the rows of `design` to the upper triangle of `normal`."""
    for a in range(len(design)):
        for i in range(len(weight)):
            weighted[i] = weight[i] * design[a, i]
        for b in range(0, a + 1, 2):
            c = min(b + 1, a)
            one = other = 0.0
            for i in range(len(weight)):
                one += weighted[i] * design[b, i]
                other += weighted[i] * design[c, i]
            normal[b, a] += one
            if c > b:
                normal[c, a] += other


@routine
def add_priors(
    normal: Floats, at: ParameterPlaces, wave: Waveform, prior: AmplitudePrior, log_roughness: float
) -> float:
    """Add the priors to the normal equations; return the log prior, less its factors of 2 pi."""
    theta, mean, shared_sd = wave.theta, prior.mean[wave.shape], prior.shared_sd[wave.shape]
    first, band_sd = at.log_amplitude, prior.band_sd
    total, pull, log_prior = 1 / shared_sd**2, 0.0, np.log(CYCLE_PRECISION / shared_sd)
    for b in range(len(band_sd)):
        total += 1 / band_sd[b] ** 2
        pull += (theta[first + b] - mean[b]) / band_sd[b] ** 2
    for b in range(len(band_sd)):
        gap, precision = theta[first + b] - mean[b], 1 / band_sd[b] ** 2
        force = precision * (gap - pull / total)
        normal[first + b, at.size] -= force
        normal[first + b, first + b] += precision
        for other in range(b + 1):
            normal[first + other, first + b] -= precision / band_sd[other] ** 2 / total
        log_prior -= 0.5 * gap * force + np.log(band_sd[b])
        normal[b, b] += OFFSET_PRECISION
    smoothness = np.exp(-log_roughness)
    for a in range(at.phase, at.size):
        precision = _prior_precision(a, at, smoothness)
        normal[a, a] += precision
        if a >= at.stretch:  # The phase and its drift are held to no value.
            normal[a, at.size] -= precision * theta[a]
            log_prior -= 0.5 * precision * theta[a] ** 2
    return log_prior - 0.5 * (np.log(total) + log_roughness * (at.size - at.harmonic))


@routine
def solve_normal(normal: Floats, root: Floats, step: Floats, variance: Floats) -> float:
    """Fill in the step and each parameter's variance; return the log determinant, or infinity.

    `root` becomes a lower triangle such that the covariance is root' root.
    """
    size = len(step)
    if not cholesky(normal, size, 0.0):
        return np.inf
    log_det = 0.0
    for a in range(size):
        row = root[a]
        for c in range(size):
            row[c] = a == c
        for b in range(a):
            factor = normal[b, a]
            for c in range(size):
                row[c] -= factor * root[b, c]
        log_det += 2 * np.log(normal[a, a])
        step[a] = variance[a] = 0.0
        scale, along = 1 / normal[a, a], normal[a, size]
        for c in range(a + 1):
            row[c] *= scale
            step[c] += row[c] * along
            variance[c] += row[c] ** 2
    return log_det


@routine
def effective_parameters(variance: Floats, at: ParameterPlaces, log_roughness: float) -> float:
    """The number of parameters that the data determine, rather than the priors."""
    freedom, smoothness = 0.0, np.exp(-log_roughness)
    for a in range(at.size):
        freedom += 1 - _prior_precision(a, at, smoothness) * variance[a]
    return freedom


@routine
def score_roughness(
    theta: Floats, step: Floats, variance: Floats, at: ParameterPlaces, log_roughness: float
) -> tuple[float, float]:
    """A scoring step for the log roughness, and the log of its prior integrated about it."""
    smoothness = np.exp(-log_roughness)
    slope, information = -log_roughness / _ROUGHNESS_SD**2, 1 / _ROUGHNESS_SD**2
    for a in range(at.harmonic, at.size):
        used = 1 - smoothness * variance[a]
        slope += (smoothness * (theta[a] + step[a]) ** 2 - used) / 2
        information += used**2 / 2
    deviance = (log_roughness / _ROUGHNESS_SD) ** 2 + np.log(information * _ROUGHNESS_SD**2)
    return min(max(slope / information, -1.0), 1.0), -deviance / 2


@routine
def _prior_precision(place: int, at: ParameterPlaces, smoothness: float) -> float:
    if place < at.stretch:
        return 0.0 if place < at.phase else CYCLE_PRECISION
    return 1.0 if place < at.harmonic else smoothness
