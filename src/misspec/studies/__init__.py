"""Monte Carlo studies of weights and error bars, and the theory that they approach."""

from misspec.studies.designs import Fixed, Jittered, Random, Resampled
from misspec.studies.monte_carlo import study
from misspec.studies.oracles import KnownDelta, KnownMisfit
from misspec.studies.simulated_noise import Noise
from misspec.studies.study_result import Study
from misspec.studies.theory import (
    asymptotic_variance,
    best_approximation,
    misfit_matrices,
    optimal_delta,
    weighted_limit,
)

__all__ = [
    "Fixed",
    "Jittered",
    "KnownDelta",
    "KnownMisfit",
    "Noise",
    "Random",
    "Resampled",
    "Study",
    "asymptotic_variance",
    "best_approximation",
    "misfit_matrices",
    "optimal_delta",
    "study",
    "weighted_limit",
]
