"""What a hypothesis expects of a signal, in the form that the kernels take."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.settings import PRIORS
from misspec.periods.signals.population import ShapeTables, period_density
from misspec.runtime.kernels import helper

RULED_OUT = -1e9  # A log density that no evidence outweighs, but that can still be ranked.
_IN_PACE, _DEEPEST_SIGMAS = PRIORS.in_pace, PRIORS.deepest_sigmas
_LOG_DEEPEST, _LOG_DEEPEST_SD = PRIORS.log_deepest, PRIORS.log_deepest_sd


class AmplitudePrior(NamedTuple):
    """The log amplitude of each band is normal."""

    mean: Floats  # (shapes, bands)
    shared_sd: Floats  # (shapes,): the deviation that all bands share
    band_sd: Floats  # (bands,): each band's own


class SignalPrior(NamedTuple):
    shapes: ShapeTables
    amplitudes: AmplitudePrior
    log_upright: float
    log_upside_down: float
    cadence: float  # That of an instrument's clock, or 0.
    range_seen: float  # Of the values.


@helper
def log_density(prior: SignalPrior, shape: int, frequency: float) -> float:
    """The log prior density of a shape and a frequency.

    Humps that keep pace with a steady cadence are seen as a slow change, and are left to that.
    """
    a_step = prior.cadence * frequency * prior.shapes.humps[shape]
    if abs(a_step - max(np.rint(a_step), 1.0)) < _IN_PACE:
        return RULED_OUT
    return np.log(period_density(prior.shapes.periods, shape, frequency))


@helper
def log_side(prior: SignalPrior, amplitude: float) -> float:
    """The log prior probability of an amplitude's sign."""
    return prior.log_upside_down if amplitude < 0 else prior.log_upright


@helper
def log_depth_prior(prior: SignalPrior, shape: int, log_amplitude: float) -> float:
    """Against fits that hide an eclipse far deeper than anything seen in a gap of the fold."""
    log_depth = log_amplitude + np.log(prior.shapes.depth[shape] / prior.range_seen)
    sigmas = max(log_depth - _LOG_DEEPEST, 0.0) / _LOG_DEEPEST_SD
    return -(sigmas**2) / 2 if sigmas < _DEEPEST_SIGMAS else RULED_OUT
