"""Shapes fitted to a sample at given frequencies, first quickly and then closely."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods import polish as close
from misspec.periods.population import MODES, PHASES, Population
from misspec.periods.sample import Sample, View
from misspec.periods.screen import slide_shapes

T = dict(peaks=6000, fits=2400, rho=(0.6, 0.25, 0.08, 0.04), trials=(0.0,), noise=0.15, steps=7, K=4, maxpeaks=600, maxfits=160, rank=1.0, floor=4.0, spp=8, cls=0.5, temper=1.0, cboost=2, ampsd=1.0)


@dataclass(frozen=True)
class Belief:
    """A population, a sample, and what the one says of amplitudes in the units of the other."""

    population: Population
    sample: Sample
    log_amplitude: Floats  # (shapes, bands)
    amplitude_sd: Floats  # (shapes,): the deviation that all bands share
    spread: Floats  # (bands,): each band's own


@dataclass(frozen=True)
class Fits:
    """Close fits, one to a row; `polish` describes the arrays."""

    belief: Belief
    shape: Ints
    summary: Floats
    params: Floats
    offset_cov: Floats
    points: Floats

    @property
    def frequency(self) -> Floats:
        return self.summary[:, close.FREQUENCY]

    def offsets(self) -> Floats:
        """The mean magnitude of each band: (fits, bands)."""
        sample = self.belief.sample
        return sample.centre + sample.scale * self.params[:, : len(sample.scale)]

    def variation(self, row: int) -> Floats:
        """One fit's curve about its offsets, in the sample's units: (bands, PHASES)."""
        population, bands = self.belief.population, len(self.belief.spread)
        params, shape = self.params[row], self.shape[row]
        modes, harmonics = np.split(params[2 * bands + 2 :], [MODES])
        order = np.arange(1, len(harmonics) // 2 + 1)
        spectrum = np.zeros(PHASES // 2 + 1, complex)
        spectrum[order] = (harmonics[::2] - 1j * harmonics[1::2]) / order
        shared = np.fft.irfft(spectrum) * (population.roughness[shape] * PHASES / 2)
        shared += modes @ population.shapes[shape, 1:]
        return np.exp(params[bands : 2 * bands, None]) * population.shapes[shape, 0] + shared

    def phase(self, row: int, time: Floats) -> Floats:
        """Where times, counted from the sample's epoch, fall in the cycle of `variation`."""
        return (self.frequency[row] * time + self.params[row, 2 * len(self.belief.spread)]) % 1


def fit_quickly(
    belief: Belief, view: View, frequency: Floats, limits: tuple[float, float]
) -> tuple[Floats, Floats]:
    """A rough log posterior, (frequencies, shapes), and a start for each one's close fit."""
    sample, population = belief.sample, belief.population
    curve = sample.curve
    edges, n = curve.band_edges, curve.n_points
    sums = np.add.reduceat([view.weight * view.value, view.weight], edges[:-1], axis=1)
    value = view.value - (sums[0] / sums[1])[curve.band]
    total = view.weight @ value**2
    amplitude = np.exp(belief.log_amplitude.mean(axis=1))
    stiffness = 1 / (amplitude**2 * (belief.amplitude_sd**2 + 1 / (belief.spread**-2).sum()))
    trials = np.clip(frequency[:, None] + np.array(T["trials"]) / curve.baseline, *limits)
    table = population.binned(64 if n < 100 else 128 if n < 400 else 256)
    start = np.empty((4, len(frequency), len(amplitude)))
    slide_shapes(curve.time, value, view.weight, edges, trials, table, amplitude, stiffness, start)

    left = np.maximum(total - start[0], 0)
    score = population.log_density(frequency) - (n - curve.n_bands + 1) / 2 * np.log(left + 1)
    score += 0.5 * np.log(stiffness) - 2 * np.log(population.steepness)
    scatter = left / view.weight.sum()
    noise = view.weight @ sample.variance / view.weight.sum()
    start[0] = np.maximum(scatter - noise, 0.3 * scatter + 1e-4)
    start[3] = np.maximum(start[3], 0.02)
    return score, start[[1, 2, 3, 0]].transpose(1, 2, 0)


def fit_closely(
    belief: Belief, view: View, shape: Ints, start: Floats, limits: tuple[float, float]
) -> Fits:
    """Polish each start with its shape, keeping the frequency within `limits`."""
    sample, population = belief.sample, belief.population
    curve, count = sample.curve, len(shape)
    n, bands = curve.n_points, curve.n_bands
    harmonics = min(T["K"] + n // 40, 12)
    fits = Fits(
        belief,
        np.ascontiguousarray(shape),
        np.zeros((count, close.SUMMARY)),
        np.zeros((count, 2 * bands + 2 + MODES + 2 * harmonics)),
        np.zeros((count, bands, bands)),
        np.zeros((count, 2, n)),
    )
    close.polish(
        curve.time,
        curve.value,
        sample.variance,
        curve.band,
        np.where(view.value == curve.value, 1.0, 1e-15),
        limits,
        T["steps"] + (5 if n > 100 else 0),
        population.tables,
        population.roughness,
        belief.log_amplitude,
        belief.amplitude_sd,
        belief.spread,
        fits.shape,
        np.ascontiguousarray(start),
        fits.summary,
        fits.params,
        fits.offset_cov,
        fits.points,
    )
    return fits
