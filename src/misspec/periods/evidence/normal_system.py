"""The normal equations of a close fit, with the priors of its parameters.

`normal` holds their matrix's upper triangle, bordered by their right-hand side and the sum of
squares. Its rows are whole vectors, and there is one to spare.
`log_roughness` is the log of the factor by which a star's harmonics exceed the variance that its
shape expects.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.signal_prior import AmplitudePrior
from misspec.periods.evidence.waveform import ParameterPlaces, Waveform
from misspec.periods.settings import PRIORS
from misspec.runtime.kernels import helper, subroutine
from misspec.runtime.lanes import LANES, load, pick, repeat, square_root, store, sum_lanes

CYCLE_PRECISION = 2 * np.pi  # That of a normal density with the height of a uniform phase.
OFFSET_PRECISION = 1e-9  # Keeps a band of strays solvable.
_PIVOT_RUN = 6  # Logarithms are slow, so pivots are multiplied in runs that cannot overflow.
_ROUGHNESS_SD = PRIORS.log_roughness_sd


@helper
def add_products(design: Floats, weight: Floats, normal: Floats) -> None:
    """Add the weighted products of an even number of rows, which are used up, to `normal`."""
    for i in range(0, len(weight), LANES):
        root = square_root(load(weight, (i,)))
        for a in range(len(design)):
            store(design, (a, i), load(design, (a, i)) * root)
    for a in range(0, len(design), 2):
        for b in range(a, len(design), 2):
            ab = ad = cb = cd = repeat(0.0)
            for i in range(0, len(weight), LANES):
                left, below = load(design, (a, i)), load(design, (a + 1, i))
                right, beside = load(design, (b, i)), load(design, (b + 1, i))
                ab, ad = ab + left * right, ad + left * beside
                cb, cd = cb + below * right, cd + below * beside
            normal[a, b] += sum_lanes(ab)
            normal[a, b + 1] += sum_lanes(ad)
            normal[a + 1, b] += sum_lanes(cb)
            normal[a + 1, b + 1] += sum_lanes(cd)


@subroutine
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


@helper
def solve_normal(normal: Floats, step: Floats, variance: Floats) -> float:
    """Fill in the step and each parameter's variance; return the log determinant, or infinity.

    Sweeping each pivot in turn (Goodnight 1979) leaves the negative of the covariance in `normal`.
    """
    size, log_det, product = len(step), 0.0, 1.0
    for a in range(size + 1):
        for b in range(a):
            normal[a, b] = normal[b, a]
    for k in range(size):
        pivot = normal[k, k]
        if not pivot > 0:
            return np.inf
        inverse, product = 1 / pivot, product * pivot
        if k % _PIVOT_RUN == 0 or k + 1 == size:
            log_det, product = log_det + np.log(product), 1.0
        # The matrix stays symmetric, so the pivot's row is its column too.
        for first in range(0, size + 1, LANES):
            store(normal, (size + 1, first), load(normal, (k, first)))
        for first in range(0, size + 1, LANES):
            row = load(normal, (k, first)) * inverse
            for a in range(size):
                entry = pick(normal, (size + 1, 0), a)
                store(normal, (a, first), load(normal, (a, first)) - row * entry)
            store(normal, (k, first), row)
        for a in range(size):
            normal[a, k] = pick(normal, (size + 1, 0), a) * inverse
        normal[k, k] = -inverse
    for a in range(size):
        step[a], variance[a] = normal[a, size], -normal[a, a]
    return log_det


@helper
def effective_parameters(variance: Floats, at: ParameterPlaces, log_roughness: float) -> float:
    """The number of parameters that the data determine, rather than the priors."""
    freedom, smoothness = 0.0, np.exp(-log_roughness)
    for a in range(at.size):
        freedom += 1 - _prior_precision(a, at, smoothness) * variance[a]
    return freedom


@helper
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


@helper
def _prior_precision(place: int, at: ParameterPlaces, smoothness: float) -> float:
    if place < at.stretch:
        return 0.0 if place < at.phase else CYCLE_PRECISION
    return 1.0 if place < at.harmonic else smoothness
