"""Shapes fitted to a sample at given frequencies, first quickly and then closely."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.belief import Belief
from misspec.periods.model import FIRST_HARMONIC, linearise
from misspec.periods.polish import FREQUENCY, LOG_EVIDENCE, SUMMARY, polish
from misspec.periods.population import PHASES
from misspec.periods.sample import View
from misspec.periods.screen import slide_shapes
from misspec.periods.shapes import constant_population


@dataclass(frozen=True)
class Fits:
    """Close fits, one to a row. `model` describes the parameters, and `polish` the rest."""

    belief: Belief
    shape: Ints
    unit: Floats  # The starting amplitude, with its sign.
    summary: Floats
    params: Floats
    offset_cov: Floats
    residuals: Floats  # (fits, 2, points), in order of time: the innovations and their weights.

    @property
    def frequency(self) -> Floats:
        return self.summary[:, FREQUENCY]

    @property
    def log_evidence(self) -> Floats:
        """For the magnitudes, given the shape and a frequency within a cycle over the baseline."""
        return self.summary[:, LOG_EVIDENCE] + self.belief.sample.log_jacobian

    @cached_property
    def log_prior(self) -> Floats:
        """The log prior probability of each fit's shape, sign and peak."""
        population = self.belief.population
        density = population.log_density(self.frequency)[np.arange(len(self.shape)), self.shape]
        log_prior = density + self.belief.log_side(self.unit)
        return log_prior - np.log(self.belief.sample.curve.baseline)

    @property
    def log_mass(self) -> Floats:
        return self.log_prior + self.log_evidence

    @property
    def leader(self) -> float:
        """The best log evidence, in the sample's units."""
        return float(self.summary[:, LOG_EVIDENCE].max())

    def offsets(self) -> Floats:
        """The mean magnitude of each band: (fits, bands)."""
        sample = self.belief.sample
        return sample.centre + sample.scale * self.params[:, : len(sample.scale)]

    def design(self, row: int, time: Floats, band: Ints) -> Floats:
        """One fit's derivatives, then its curve, at times counted like the sample's."""
        population, curve = self.belief.population, self.belief.sample.curve
        shape, theta, bands = self.shape[row], self.params[row], curve.n_bands
        design, work = np.empty((len(theta) + 1, len(time))), np.empty((5, len(time) + bands))
        linearise(
            time, band, bands, population.tables[shape], population.stretch[shape],
            population.roughness[shape], self.frequency[row], curve.baseline, self.unit[row],
            theta, design, work,
        )  # fmt: skip
        return design

    def cycle(self, row: int) -> Floats:
        """One fit's magnitudes over a cycle that starts at the first time: (bands, PHASES)."""
        sample = self.belief.sample
        time = sample.curve.time.min() + np.arange(PHASES) / PHASES / self.frequency[row]
        curves = [self.design(row, time, np.full(PHASES, b))[-1] for b in range(len(sample.scale))]
        return sample.centre[:, None] + sample.scale[:, None] * np.array(curves)


def fit_quickly(belief: Belief, view: View, frequency: Floats) -> tuple[Floats, Floats]:
    """A rough log posterior, (frequencies, shapes), and a start for each one's close fit."""
    sample, population = belief.sample, belief.population
    curve = sample.curve
    edges, n = curve.band_edges, curve.n_points
    sums = np.add.reduceat([view.weight * view.value, view.weight], edges[:-1], axis=1)
    value = view.value - (sums[0] / sums[1])[curve.band]
    total = view.weight @ value**2
    amplitude = np.exp(belief.log_amplitude.mean(axis=1))
    stiffness = 1 / (amplitude**2 * (belief.amplitude_sd**2 + 1 / (belief.spread**-2).sum()))
    table = population.binned(64 if n < 100 else 128 if n < 400 else 256)
    both = np.empty((2, len(frequency), len(amplitude), 4))
    slide_shapes(
        curve.time, value, view.weight, edges, frequency, table, amplitude, stiffness, both
    )

    # The scale of the weights is integrated out; a steep shape pays for its exact phase.
    left = np.maximum(total - both[..., 0], 0)
    scores = belief.log_side(both[..., 3]) - (n - curve.n_bands + 1) / 2 * np.log(left + 1)
    both[..., 0] = left / view.weight.sum()
    score = np.maximum(scores[0], scores[1]) + population.log_density(frequency)
    score += 0.5 * np.log(stiffness) - 2 * np.log(population.steepness)
    return score, np.where((scores[0] >= scores[1])[..., None], both[0], both[1])


def fit_constant(belief: Belief) -> Fits:
    """The same noise model, with no variation at all."""
    flat, start = replace(belief, population=constant_population()), np.array([[1.0, 1, 0, 1]])
    return fit_closely(flat, belief.sample.bulk, np.zeros(1, np.int64), start, (1.0, 1.0))


def fit_every_shape(belief: Belief, frequency: float) -> Fits:
    view = belief.sample.dips or belief.sample.bulk
    start = fit_quickly(belief, view, np.array([frequency]))[1][0]
    return fit_closely(belief, view, np.arange(len(start)), start, (frequency, frequency))


def fit_closely(
    belief: Belief,
    view: View,
    shape: Ints,
    start: Floats,
    limits: tuple[float, float],
    leader: float = -np.inf,
) -> Fits:
    """Polish each start with its shape, keeping the frequency within `limits`.

    Fits that fall far short of `leader`, or of each other, are not finished.
    """
    sample, population = belief.sample, belief.population
    curve, count = sample.curve, len(shape)
    n, bands = curve.n_points, curve.n_bands
    harmonics = min(4 + n // 40, 12)
    start = np.array(start, order="C")
    # The scatter that the error bars do not explain is the first guess at the misfit.
    noise = view.weight @ sample.variance / view.weight.sum()
    start[:, 0] = np.maximum(start[:, 0] - noise, 0.3 * start[:, 0] + 1e-4)
    fits = Fits(
        belief,
        np.ascontiguousarray(shape),
        start[:, 3].copy(),
        np.zeros((count, SUMMARY)),
        np.zeros((count, 2 * bands + FIRST_HARMONIC + 2 * harmonics)),
        np.zeros((count, bands, bands)),
        np.zeros((count, 2, n)),
    )
    polish(
        *sample.in_time_order,
        np.where(view.value == curve.value, 1.0, 1e-15)[sample.time_order],
        limits,
        7 if n <= 100 else 19,
        leader,
        population.tables,
        population.stretch,
        population.roughness,
        belief.log_amplitude,
        belief.amplitude_sd,
        belief.spread,
        fits.shape,
        start,
        fits.summary,
        fits.params,
        fits.offset_cov,
        fits.residuals,
    )
    return fits
