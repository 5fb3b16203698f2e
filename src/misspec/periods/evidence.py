"""The evidence for each frequency and shape: one scan, a quick screen, and a few close fits."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.fits import Belief, Fits, T, fit_closely, fit_quickly
from misspec.periods.grid import Frequencies, Grid, frequency_limits, search_grid
from misspec.periods.peaks import highest_peaks
from misspec.periods.population import Population
from misspec.periods.sample import Sample, View, as_magnitudes, standardise
from misspec.periods.scan import scan_evidence, scan_power
from misspec.periods.shapes import FREE, constant_population, general_population

FEWEST_HARMONICS = 2
BAND_SPREAD = 0.3  # The scatter of log amplitude between bands about which nothing is known.
_RELATIVES = np.array([2, 1 / 2, 1, 3, 1 / 3])


def general_belief(curve: LightCurve, flux: bool) -> Belief:
    """Any kind of star, with an amplitude of the order of the scatter of these magnitudes."""
    population, spread = general_population(curve.n_points > 40), np.full(curve.n_bands, BAND_SPREAD)
    sample = standardise(as_magnitudes(curve) if flux else curve, np.zeros(curve.n_bands), spread)
    shapes = len(population.weight)
    # From the weakest variation that this many points could show, up to all of their scatter.
    weakest = 0.5 * np.log(min(20 / curve.n_points, 1.0))
    strongest = 0.0 if sample.dips is None else max(np.log(sample.dips.value.std()), 0.0)
    mean, sd = (weakest + strongest) / 2, T["ampsd"] + (strongest - weakest) / 3
    return Belief(population, sample, np.full((shapes, curve.n_bands), mean), np.full(shapes, sd), spread, 0.005 if flux or ((sample.centre > 2) & (sample.centre < 30)).all() else 0.3)


def fit_constant(belief: Belief) -> Fits:
    """The same noise model with no variation at all."""
    flat = replace(belief, population=constant_population())
    start = np.array([[1.0, 1.0, 0.0, 1.0]])
    return fit_closely(flat, belief.sample.bulk, np.zeros(1, np.int64), start, (1.0, 1.0))


def explore(beliefs: list[Belief], frequencies: Frequencies, threads: int | None) -> list[Fits]:
    """Close fits at the frequencies that could matter. The first belief must be the general one."""
    general, limits = beliefs[0], frequency_limits(frequencies)
    sample = general.sample
    count = _peak_count(sample.curve, frequencies)
    peaks = _scan_peaks(sample, sample.bulk, frequencies, 6 * count, threads)
    T['pk'] = peaks[0]
    first = _follow_up(general, sample.bulk, peaks, count, limits, -np.inf)
    found = [first]
    for belief in beliefs[1:]:
        if sample.curve.n_bands > 1:
            peaks = _scan_peaks(belief.sample, belief.sample.bulk, frequencies, 6 * count, threads)
        found.append(_follow_up(belief, belief.sample.bulk, peaks, T["cboost"] * count, limits, -np.inf))
    if sample.dips is not None:
        if isinstance(frequencies, Grid):  # Narrow dips make narrow peaks.
            frequencies = Grid(frequencies.start, frequencies.step / 2, 2 * frequencies.size - 1)
        peaks = _scan_peaks(sample, sample.dips, frequencies, 6 * count, threads)
        found.append(_follow_up(general, sample.dips, peaks, 2 * count, limits, first.leader))
        first = max(first, found[-1], key=lambda fits: fits.log_mass.max())
    return [*found, _follow_kin(first, limits)]


def explained(sample: Sample, frequencies: Frequencies) -> Floats:
    """The share of the variance that the scan's model explains at each frequency."""
    curve, weight, ridges = _scan_model(sample, sample.dips or sample.bulk)
    return scan_power(curve, weight, frequencies, ridges.shape[1], ridge=ridges[0])


def default_grid(baseline: float, periods: tuple[float, float]) -> Grid:
    return search_grid(baseline, 1 / periods[1], 1 / periods[0], T["spp"])


def fit_every_shape(belief: Belief, frequency: float) -> Fits:
    view = belief.sample.dips or belief.sample.bulk
    start = fit_quickly(belief, view, np.array([frequency]))[1][0]
    return fit_closely(belief, view, np.arange(len(start)), start, (frequency, frequency))


def _scan_model(sample: Sample, view: View) -> tuple[LightCurve, Floats, Floats]:
    weight = 1 / (view.variance + 3 * view.misfit)
    variance = weight @ (view.value - weight @ view.value / weight.sum()) ** 2 / weight.sum()
    shares = T["rho"] if view is sample.bulk else np.full(6, 1 / 6)
    return replace(sample.curve, value=view.value), weight, 1 / (variance + 1e-6) / np.array([shares])


def _scan_peaks(
    sample: Sample, view: View, frequencies: Frequencies, count: int, threads: int | None
) -> tuple[Floats, Floats]:
    """The frequencies and log evidence of the highest peaks of a few harmonics of any shape."""
    curve, weight, ridges = _scan_model(sample, view)
    exponent = (curve.n_points - curve.n_bands + T["floor"]) / 2
    score = scan_evidence(curve, weight, frequencies, ridges, np.zeros(1), T["floor"], exponent, threads)
    index = highest_peaks(score, count)
    before, after = np.maximum(index - 1, 0), np.minimum(index + 1, len(score) - 1)
    bend = np.minimum(score[before] - 2 * score[index] + score[after], -1e-12)
    shift = np.where(after - before == 2, (score[before] - score[after]) / (2 * bend), 0)
    step = (frequencies[after] - frequencies[before]) / 2
    return frequencies[index] + shift * step, score[index]


def _peak_count(curve: LightCurve, frequencies: Frequencies) -> int:
    """Sparse curves and wide searches have more peaks that could be the right one."""
    count = min(max(T["peaks"] // (curve.n_points - curve.n_bands + 1), 40), T["maxpeaks"])
    return int(count * max(len(frequencies) / 100_000, 1) ** 0.5)


def _follow_up(belief, view, peaks, count, limits, leader) -> Fits:
    curve, n = belief.sample.curve, belief.sample.curve.n_points
    frequency, height = peaks
    height = height + belief.population.log_period_density(frequency)
    frequency = frequency[np.argsort(-height)[:count]]
    score, start = fit_quickly(belief, view, frequency)
    if n > T["zoomn"]:
        best = np.argsort(-score.max(axis=1))[: T["zoom"]]
        nearby = np.clip(frequency[best] + np.array(T["offs"])[:, None] / curve.baseline, *limits)
        scores, starts = fit_quickly(belief, view, nearby.ravel())
        for trial in np.split(np.arange(len(scores)), len(nearby)):
            row, shape = np.nonzero(scores[trial] > score[best])
            score[best[row], shape] = scores[trial[row], shape]
            start[best[row], shape] = starts[trial[row], shape]
    priority = _priority(score, n)
    count = int(min(T["fits"] / n + 60 / n**0.25, T["maxfits"]))
    if belief.upside_down > 1e-6:
        priority[: count // 10 + 1, FREE] = priority.max() - 1
    else:
        count *= T["cboost"]
    return _fit_first(belief, view, priority, start, count, limits, leader)


def _follow_kin(fits: Fits, limits: tuple[float, float]) -> Fits:
    """Fit the halves and doubles of the best frequencies, now that those are known exactly."""
    belief, sample = fits.belief, fits.belief.sample
    best = fits.frequency[np.argsort(-fits.log_mass)[:12]]
    apart = abs(best[:, None] - best) * sample.curve.baseline > 0.3
    best = best[(apart | ~np.tri(len(best), k=-1, dtype=bool)).all(axis=1)][: T["kin"]]
    kin = np.append(best[0] * _RELATIVES, best[1:, None] * [1 / 2, 2])
    kin = kin[(kin >= limits[0]) & (kin <= limits[1])]
    view = sample.dips or sample.bulk
    score, start = fit_quickly(belief, view, kin)
    priority = _priority(score, sample.curve.n_points)
    priority -= priority.max(axis=1, keepdims=True)
    priority[:, FREE] = np.maximum(priority[:, FREE], -2.5)
    priority -= np.arange(len(kin))[:, None] * 0.7
    return _fit_first(belief, view, priority, start, T['kinx'], limits, fits.leader)


def _priority(score: Floats, n: int) -> Floats:
    return score * min(1, 30 / n) - T["rank"] * (-score).argsort(axis=1).argsort(axis=1)


def _fit_first(belief, view, priority, start, count, limits, leader) -> Fits:
    peak, shape = np.unravel_index(np.argsort(-priority, axis=None)[:count], priority.shape)
    return fit_closely(belief, view, shape, start[peak, shape], limits, leader)
