"""A signal's prior and a background, put into the units of one light curve."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import Background
from misspec.periods.evidence.scaled_curve import MAGNITUDES, ScaledCurve, standardise
from misspec.periods.evidence.signal_prior import AmplitudePrior, SignalPrior
from misspec.periods.settings import PRIORS
from misspec.periods.signals.population import Population
from misspec.periods.signals.shape import Shape
from misspec.periods.signals.star_shapes import general_population
from misspec.runtime.records import lazy, record

_DEPTH_STEPS = 20  # A flux's depth is rounded to these, so that curves share a few populations.


class ColourPrior(NamedTuple):
    """The mean magnitudes of some bands are normal, up to a constant."""

    bands: Ints
    mean: Floats
    cov: Floats


@record
class Hypothesis:
    """That a curve is a signal from this population, plus this background."""

    scaled: ScaledCurve
    population: Population
    background: Background
    amplitudes: AmplitudePrior
    upside_down: float  # The chance that the values grow with brightness.
    is_learned: bool = False
    colours: ColourPrior | None = None

    def with_population(self, population: Population) -> "Hypothesis":
        """For a general hypothesis, whose shapes all have the same amplitudes."""
        first, prior = np.zeros(len(population.weight), int), self.amplitudes
        amplitudes = prior._replace(mean=prior.mean[first], shared_sd=prior.shared_sd[first])
        return replace(self, population=population, amplitudes=amplitudes)

    @lazy
    def prior(self) -> SignalPrior:
        sides = math.log1p(-self.upside_down), math.log(self.upside_down)
        seen = self.scaled.cadence or 0.0, self.scaled.value_range
        return SignalPrior(self.population.tables, self.amplitudes, *sides, *seen)


def general_hypothesis(
    curve: LightCurve, flux: bool, extra: tuple[Shape, ...] = (), less: Floats | float = 0.0
) -> Hypothesis:
    """Any kind of star. Its amplitude is judged by the curve's scatter, so units do not matter."""
    band_sd = np.full(curve.n_bands, PRIORS.band_spread)
    scaled = standardise(curve, flux, np.zeros(curve.n_bands), band_sd, less)
    depth = _flux_depth(scaled) if flux and scaled.in_magnitudes else 0.0
    population = general_population(shows_narrow_shapes(curve), depth, extra)
    # From the weakest variation that this many points could show, up to all of their scatter.
    weakest = weakest_log_amplitude(curve)
    strongest = 0.0 if scaled.dips is None else np.log(max(scaled.dips.value.std(), 1.0))
    shapes = len(population.weight)
    amplitudes = AmplitudePrior(
        mean=np.full((shapes, scaled.curve.n_bands), (weakest + strongest) / 2),
        shared_sd=np.full(shapes, PRIORS.least_amplitude_sd + (strongest - weakest) / 3),
        band_sd=band_sd[: scaled.curve.n_bands],
    )
    magnitudes = flux or looks_like_magnitudes(scaled)
    upside_down = PRIORS.upside_down_magnitudes if magnitudes else PRIORS.upside_down_others
    background = Background(scaled.in_time_order.time)
    return Hypothesis(scaled, population, background, amplitudes, upside_down)


def looks_like_magnitudes(scaled: ScaledCurve) -> bool:
    low, high = PRIORS.magnitude_range
    return bool(low < scaled.centre.min() <= scaled.centre.max() < high)


def weakest_log_amplitude(curve: LightCurve, white_variance: float = 1.0) -> float:
    return math.log(white_variance * min(PRIORS.weakest_variance / curve.n_points, 1.0)) / 2


def shows_narrow_shapes(curve: LightCurve) -> bool:
    return curve.n_points > PRIORS.narrow_shapes_above


def _flux_depth(scaled: ScaledCurve) -> float:
    """The semi-amplitude over the mean of a sinusoid in flux with the curve's range."""
    magnitudes = np.ptp(scaled.bulk.value) * np.median(scaled.scale)
    steps = round(_DEPTH_STEPS * float(np.tanh(magnitudes / MAGNITUDES / 2)))
    return min(steps, _DEPTH_STEPS - 1) / _DEPTH_STEPS
