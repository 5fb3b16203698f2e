"""Shapes fitted to a sample at given frequencies, first quickly and then closely."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.belief import Belief
from misspec.periods.model import FIRST_HARMONIC, linearise
from misspec.periods.noise import WANDERING
from misspec.periods.polish import FREQUENCY, LOG_EVIDENCE, SUMMARY, polish
from misspec.periods.population import PHASES
from misspec.periods.sample import View
from misspec.periods.screen import slide_shapes
from misspec.periods.shapes import constant_population

_LOG_STRAY = -6.0  # The log density of a stray point, in the units of a quick fit's weights.
# A fit's range is seldom over twice that of the points.
_LOG_DEEPEST, _LOG_DEEPEST_SD = np.log(2), 0.3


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
        """The log prior probability of each fit's shape, sign, depth and peak."""
        population = self.belief.population
        density = population.log_density(self.frequency)[np.arange(len(self.shape)), self.shape]
        log_prior = density + self.belief.log_side(self.unit) + self._log_depth_prior()
        return log_prior - np.log(self.belief.sample.curve.baseline)

    def _log_depth_prior(self) -> Floats:
        """Against fits that hide an eclipse far deeper than anything seen in a gap of the fold."""
        curve = self.belief.sample.curve
        amplitude = self.params[:, curve.n_bands : 2 * curve.n_bands].mean(axis=1)
        depth = amplitude + np.log(self.belief.population.depth[self.shape] / np.ptp(curve.value))
        return -0.5 * (np.maximum(depth - _LOG_DEEPEST, 0) / _LOG_DEEPEST_SD) ** 2

    @property
    def log_mass(self) -> Floats:
        return self.log_prior + self.log_evidence

    @property
    def best(self) -> int:
        return int(np.argmax(self.log_mass))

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
    both = np.empty((2, len(frequency), len(amplitude), 5))
    slide_shapes(
        curve.time, value, view.weight, edges, frequency, table, amplitude, stiffness, both
    )

    # The scale of the weights is integrated out; a steep shape pays for its exact phase.
    left, freedom = np.maximum(total - both[..., 0], 0), n - curve.n_bands
    trimmed = np.maximum(left - both[..., 4], 0.1 * left)
    whole = -(freedom + 1) / 2 * np.log(left + 1)
    but_one = -freedom / 2 * np.log(trimmed + 1) + _LOG_STRAY - np.log(freedom) / 2
    scores = np.maximum(whole, but_one) + belief.log_side(both[..., 3])
    both[..., 0] = np.where(but_one > whole, trimmed, left) / view.weight.sum()
    score = np.maximum(scores[0], scores[1]) + population.log_density(frequency)
    score += 0.5 * np.log(stiffness) - 2 * np.log(population.steepness)
    return score, np.where((scores[0] >= scores[1])[..., None], both[0], both[1])[..., :4]


def fit_constant(belief: Belief) -> Fits:
    """The same noise model with no variation, from a white start and from a wandering one."""
    flat = replace(belief, population=constant_population())
    start = np.array([[1.0, 0, 1, 0, 0, 0], [1.0, 0, 1, WANDERING, 0, 0]])
    return _polish(flat, belief.sample.bulk, np.zeros(2, np.int64), start, (1.0, 1.0), -np.inf)


def fit_again(fits: Fits, rows: Ints, noise: Floats, limits: tuple[float, float]) -> Fits:
    """Polish some fits once more, starting from another fit's `summary[NOISE]`."""
    sample = fits.belief.sample
    curves = fits.frequency[rows], fits.params[rows, 2 * sample.curve.n_bands], fits.unit[rows]
    start = np.column_stack([*curves, np.tile(noise, (len(rows), 1))])
    view = sample.dips or sample.bulk
    return _polish(fits.belief, view, fits.shape[rows], start, limits, -np.inf)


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
    # The scatter that the error bars do not explain is the first guess at the misfit.
    scatter, noise = start[:, 0], view.weight @ belief.sample.variance / view.weight.sum()
    misfit = np.maximum(scatter - noise, 0.3 * scatter + 1e-4) + view.drift
    # A close fit meets any trend again, as misfit that lasts.
    memory, view = (WANDERING, belief.sample.bulk) if view.drift else (0, view)
    start = np.column_stack([start[:, 1:], np.tile([memory, 0], (len(shape), 1)), np.log(misfit)])
    return _polish(belief, view, shape, start, limits, leader)


def _polish(
    belief: Belief,
    view: View,
    shape: Ints,
    start: Floats,
    limits: tuple[float, float],
    leader: float,
) -> Fits:
    sample, population = belief.sample, belief.population
    curve, count = sample.curve, len(shape)
    n, bands = curve.n_points, curve.n_bands
    harmonics = min(4 + n // 40, 12)
    fits = Fits(
        belief,
        np.ascontiguousarray(shape),
        start[:, 2].copy(),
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
        np.ascontiguousarray(start),
        fits.summary,
        fits.params,
        fits.offset_cov,
        fits.residuals,
    )
    return fits
