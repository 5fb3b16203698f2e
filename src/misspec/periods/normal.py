"""The normal equations of a close fit, with the priors of its parameters.

`normal` is their matrix's lower triangle, and its extra last row is their right-hand side. `rough`
is the log of the factor by which a star's harmonics exceed the variance that its shape expects.
"""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.model import FIRST_HARMONIC, STRETCH
from misspec.runtime.kernels import kernel

_CYCLE = 2 * np.pi  # The precision of a normal density with the height of a uniform phase.
_ROUGH_SD = 1.0


@kernel
def add_products(design: Floats, weight: Floats, weighted: Floats, normal: Floats) -> None:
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


@kernel
def add_priors(
    normal: Floats,
    theta: Floats,
    log_amplitude: Floats,
    amplitude_sd: float,
    spread: Floats,
    rough: float,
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
    first, smoothness = 2 * bands + FIRST_HARMONIC, np.exp(-rough)
    for a in range(2 * bands, size):
        precision = _precision(a - 2 * bands, smoothness)
        normal[a, a] += precision
        if a >= 2 * bands + STRETCH:  # The phase and its drift are held to no value.
            normal[size, a] -= precision * theta[a]
            log_prior -= 0.5 * precision * theta[a] ** 2
    return log_prior - 0.5 * (np.log(total) + rough * (size - first))


@kernel
def score_roughness(
    theta: Floats, step: Floats, inverse: Floats, first: int, rough: float
) -> tuple[float, float]:
    """A scoring step for `rough`, and the log of its prior integrated around this point."""
    smoothness = np.exp(-rough)
    slope, information = -rough / _ROUGH_SD**2, 1 / _ROUGH_SD**2
    for a in range(first, len(theta)):
        used = 1 - smoothness * inverse[a, a]
        slope += (smoothness * (theta[a] + step[a]) ** 2 - used) / 2
        information += used**2 / 2
    log_prior = -0.5 * ((rough / _ROUGH_SD) ** 2 + np.log(information * _ROUGH_SD**2))
    return min(max(slope / information, -1.0), 1.0), log_prior


@kernel
def invert(normal: Floats, inverse: Floats) -> float:
    """Invert the positive definite matrix in `normal`'s lower triangle; return its log det.

    The first row of `normal` is used as scratch.
    """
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


@kernel
def solve_step(normal: Floats, inverse: Floats, bands: int, rough: float, step: Floats) -> float:
    """Fill in the Gauss-Newton step; return the number of parameters that the data determine."""
    size, freedom, smoothness = len(step), 0.0, np.exp(-rough)
    for a in range(size):
        step[a] = 0
        for b in range(size):
            step[a] += inverse[a, b] * normal[size, b]
        freedom += 1 - _precision(a - 2 * bands, smoothness) * inverse[a, a]
    return freedom


@kernel
def _precision(place: int, smoothness: float) -> float:
    """The prior precision of the parameter so many places after the phase."""
    if place < STRETCH:
        return 0.0 if place < 0 else _CYCLE
    return 1.0 if place < FIRST_HARMONIC else smoothness
