"""The evidence for each frequency and shape: one scan, a quick screen, and a few close fits."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.fits import Belief, Fits, T, fit_closely, fit_quickly
from misspec.periods.grid import Frequencies, frequency_limits
from misspec.periods.peaks import highest_peaks
from misspec.periods.population import Population
from misspec.periods.sample import Sample, View, standardise
from misspec.periods.scan import ridge_fits, scan_evidence
from misspec.periods.shapes import FREE, constant_population, general_population

BAND_SPREAD = 0.3  # The scatter of log amplitude between bands about which nothing is known.
_RELATIVES = np.array([1 / 2, 2, 1 / 3, 3])


def general_belief(curve: LightCurve) -> Belief:
    """Any kind of star, with an amplitude of the order of the scatter of these magnitudes."""
    population, spread = general_population(), np.full(curve.n_bands, BAND_SPREAD)
    sample = standardise(curve, np.zeros(curve.n_bands), spread)
    shapes = len(population.weight)
    return Belief(population, sample, np.zeros((shapes, curve.n_bands)), np.full(shapes, T["ampsd"]), spread)


def fit_constant(belief: Belief) -> Fits:
    """The same noise model with no variation at all."""
    flat = replace(belief, population=constant_population())
    start = np.array([[1.0, 0.0, 1.0, 0.5]])
    return fit_closely(flat, belief.sample.bulk, np.zeros(1, np.int64), start, (1.0, 1.0))


def explore(beliefs: list[Belief], frequencies: Frequencies, threads: int | None) -> list[Fits]:
    """Close fits at the frequencies that could matter. The first belief must be the general one."""
    general, limits = beliefs[0], frequency_limits(frequencies)
    found = []
    peaks = _scan_peaks(general.sample, general.sample.bulk, frequencies, threads)
    found.append(_follow_up(general, general.sample.bulk, peaks, limits, 1))
    for belief in beliefs[1:]:
        if belief.sample.curve.n_bands > 1:
            peaks = _scan_peaks(belief.sample, belief.sample.bulk, frequencies, threads)
        found.append(_follow_up(belief, belief.sample.bulk, peaks, limits, T["cboost"]))
    if (dips := general.sample.dips) is not None:
        peaks = _scan_peaks(general.sample, dips, frequencies, threads)
        found.append(_follow_up(general, dips, peaks, limits, 1))
    return found


def scan_power(curve: LightCurve, frequencies: Frequencies) -> tuple[Floats, Floats]:
    """The share of the magnitudes' variance that the scan's model explains at each frequency."""
    sample = general_belief(curve).sample
    scanned, weight, ridges = _scan_model(sample, sample.dips or sample.bulk)
    rss = ridge_fits(scanned, weight, frequencies, ridges)[0][0]
    flat = ridge_fits(scanned, weight, np.ones(1), ridges * 1e12)[0][0]
    return frequencies[:], np.clip(1 - rss / flat, 0, 1)


def _scan_model(sample: Sample, view: View) -> tuple[LightCurve, Floats, Floats]:
    weight = 1 / (1 / view.weight + T["noise"])
    variance = weight @ (view.value - weight @ view.value / weight.sum()) ** 2 / weight.sum()
    shares = T["rho"] if view is sample.bulk else np.full(6, 1 / 6)
    return replace(sample.curve, value=view.value), weight, 1 / (variance + 1e-6) / np.array([shares])


def _scan_peaks(
    sample: Sample, view: View, frequencies: Frequencies, threads: int | None
) -> tuple[Floats, Floats]:
    """The frequencies and log evidence of the highest peaks of a few harmonics of any shape."""
    curve, weight, ridges = _scan_model(sample, view)
    exponent = (curve.n_points - curve.n_bands + T["floor"]) / 2
    score = scan_evidence(curve, weight, frequencies, ridges, np.zeros(1), T["floor"], exponent, threads)
    index = highest_peaks(score, 6 * _peak_count(curve))
    before, after = np.maximum(index - 1, 0), np.minimum(index + 1, len(score) - 1)
    bend = np.minimum(score[before] - 2 * score[index] + score[after], -1e-12)
    shift = np.where(after - before == 2, (score[before] - score[after]) / (2 * bend), 0)
    step = (frequencies[after] - frequencies[before]) / 2
    return frequencies[index] + shift * step, score[index]


def _peak_count(curve: LightCurve) -> int:
    return min(max(T["peaks"] // (curve.n_points - curve.n_bands + 1), 40), T["maxpeaks"])


def _follow_up(
    belief: Belief, view: View, peaks: tuple[Floats, Floats], limits: tuple[float, float], effort
) -> Fits:
    curve, population = belief.sample.curve, belief.population
    frequency, height = peaks
    height = height + population.log_period_density(frequency)
    frequency = frequency[np.argsort(-height)[: effort * _peak_count(curve)]]
    score, start = fit_quickly(belief, view, frequency, limits)

    kin = (frequency[np.argsort(-score.max(axis=1))[:6], None] * _RELATIVES).ravel()
    kin = kin[(kin >= limits[0]) & (kin <= limits[1])]
    kin = kin[abs(kin[:, None] - frequency).min(axis=1) > 0.05 / curve.baseline]
    if len(kin):
        more = fit_quickly(belief, view, kin, limits)
        score, start = np.concatenate([score, more[0]]), np.concatenate([start, more[1]])

    n = curve.n_points
    priority = score * min(1, 30 / n) - T["rank"] * (-score).argsort(axis=1).argsort(axis=1)
    count = effort * min(max(T["fits"] // n, 30), T["maxfits"])
    if population is general_population():
        priority[: count // 10, FREE] = np.inf
    peak, shape = np.unravel_index(np.argsort(-priority, axis=None)[:count], score.shape)
    return fit_closely(belief, view, shape, start[peak, shape], limits)
