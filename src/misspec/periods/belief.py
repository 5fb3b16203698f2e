"""A population's prior, put into the units of one light curve."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.population import Population
from misspec.periods.sample import MAGNITUDES, Sample, standardise
from misspec.periods.shapes import general_population

BAND_SPREAD = 0.3  # The scatter of log amplitude between bands about which nothing is known.
WELL_SAMPLED = 40  # With no more points than this, a narrow eclipse holds only one or two.
_MAGNITUDE_RANGE = (2.0, 30.0)
# The chance that values grow with brightness, where they look like magnitudes and where not.
_UPSIDE_DOWN_MAGNITUDES, _UPSIDE_DOWN_OTHERS = 0.005, 0.3


@dataclass(frozen=True)
class Belief:
    """A population, a sample, and the amplitudes that the one expects of the other."""

    population: Population
    sample: Sample
    log_amplitude: Floats  # (shapes, bands): the mean
    amplitude_sd: Floats  # (shapes,): the deviation that all bands share
    spread: Floats  # (bands,): each band's own deviation
    upside_down: float

    def log_side(self, amplitude: Floats) -> Floats:
        """The log prior probability of each amplitude's sign."""
        return np.log(np.where(amplitude < 0, self.upside_down, 1 - self.upside_down))


def general_belief(curve: LightCurve, flux: bool) -> Belief:
    """Any kind of star. Its amplitude is judged by the curve's scatter, so units do not matter."""
    spread = np.full(curve.n_bands, BAND_SPREAD)
    sample = standardise(curve, flux, np.zeros(curve.n_bands), spread)
    depth = _flux_depth(sample) if flux and sample.in_magnitudes else 0.0
    population = general_population(curve.n_points > WELL_SAMPLED, depth)
    # From the weakest variation that this many points could show, up to all of their scatter.
    weakest = 0.5 * np.log(min(20 / curve.n_points, 1.0))
    strongest = 0.0 if sample.dips is None else np.log(max(sample.dips.value.std(), 1.0))
    shapes, (low, high) = len(population.weight), _MAGNITUDE_RANGE
    magnitudes = flux or low < sample.centre.min() <= sample.centre.max() < high
    return Belief(
        population,
        sample,
        log_amplitude=np.full((shapes, curve.n_bands), (weakest + strongest) / 2),
        amplitude_sd=np.full(shapes, 0.5 + (strongest - weakest) / 3),
        spread=spread,
        upside_down=_UPSIDE_DOWN_MAGNITUDES if magnitudes else _UPSIDE_DOWN_OTHERS,
    )


def _flux_depth(sample: Sample) -> float:
    """The semi-amplitude over the mean of a sinusoid in flux with the sample's range.

    It is rounded, so that curves share a few populations.
    """
    magnitudes = np.ptp(sample.bulk.value) * np.median(sample.scale)
    return min(round(20 * float(np.tanh(magnitudes / MAGNITUDES / 2))), 19) / 20
