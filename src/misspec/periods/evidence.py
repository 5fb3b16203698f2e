"""Finding the fits that could matter: one scan, a quick look at its peaks, a close look at few."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.belief import WELL_SAMPLED, Belief
from misspec.periods.curve import LightCurve
from misspec.periods.fits import Fits, fit_again, fit_closely, fit_quickly
from misspec.periods.grid import MAX_FREQUENCIES, Frequencies, Grid, frequency_limits, search_grid
from misspec.periods.peaks import highest_peaks
from misspec.periods.polish import MEMORY, NOISE
from misspec.periods.sample import Sample, View
from misspec.periods.scan import scan_evidence, scan_power
from misspec.periods.shapes import FREE, sinusoid_population

FEWEST_HARMONICS = 2  # A curve with too few points for this many says nothing about its shape.
SAME_PEAK = 0.3  # Fits this many cycles apart over the baseline, or fewer, lie on one peak.

_SAMPLES_A_PEAK = 6.5  # Peaks are then interpolated; a finer grid recovers no more periods.
# The share of the variance that the scan expects in each harmonic, of smooth curves and of dips.
_SMOOTH_SHARES, _DIP_SHARES = (0.6, 0.25, 0.08, 0.04), (1 / 6,) * 6
_SCALE_POINTS = 4.0  # The scan trusts the scale of its weights as it would this many points.
# The scan's peak is not quite a sharp shape's. These are tried too, in cycles over the baseline.
_NEARBY_SPARSE, _NEARBY_DENSE = (-0.07, 0.07), (-0.12, -0.08, -0.04, 0.04, 0.08, 0.12)
_CLEAN = 0.07  # A clean fit's median residual, in standard deviations of the curve.
_KIN, _KIN_FITS = np.array([2, 1 / 2, 1, 3, 1 / 3]), 16


def default_grid(baseline: float, periods: tuple[float, float]) -> Grid:
    return search_grid(baseline, 1 / periods[1], 1 / periods[0], _SAMPLES_A_PEAK)


def explore(
    general: Belief, learned: Belief | None, frequencies: Frequencies, threads: int | None
) -> tuple[list[Fits], Floats]:
    """Groups of close fits, and the frequencies of the scan's peaks, highest first."""
    sample, limits = general.sample, frequency_limits(frequencies)
    curve = sample.curve
    # Sparse curves and wide searches have more peaks that could be the right one.
    width = max(len(frequencies) / 100_000, 1) ** 0.5
    count = int(width * np.clip(4000 / (curve.n_points - curve.n_bands + 1), 40, 600))
    peaks = first_peaks = _scan(sample, sample.bulk, frequencies, 12 * count, threads)
    groups = [_follow_up(general, sample.bulk, peaks, count, limits, free=True)]
    if sample.dips is not None:
        fine = frequencies
        if isinstance(fine, Grid) and 2 * fine.size < MAX_FREQUENCIES:  # Dips make narrow peaks.
            fine = Grid(fine.start, fine.step / 2, 2 * fine.size - 1)
        dips = _scan(sample, sample.dips, fine, 12 * count, threads)
        groups.append(_follow_up(general, sample.dips, dips, 2 * count, limits, free=True))
    if (detrended := sample.without_trend()) is not None:
        beneath = _scan(sample, detrended, frequencies, 12 * count, threads)
        groups.append(_follow_up(general, detrended, beneath, count, limits, free=True))
    groups.append(_follow_kin(max(groups, key=lambda fits: fits.log_mass.max()), frequencies))
    if learned is not None:
        view = learned.sample.bulk
        if curve.n_bands > 1:  # The class knows better how to scale the bands.
            peaks = _scan(learned.sample, view, frequencies, 12 * count, threads)
        groups.append(_follow_up(learned, view, peaks, 2 * count, limits, free=False))
    if curve.n_points > WELL_SAMPLED:
        groups += _level(groups, limits)
        groups += _try_sinusoid(general, groups, limits)
    return groups, first_peaks[0]


def explained(sample: Sample, frequencies: Frequencies) -> Floats:
    """The share of the variance that the scan's model explains at each frequency."""
    curve, weight, ridge = _scan_model(sample, sample.dips or sample.bulk)
    return scan_power(curve, weight, frequencies, len(ridge), ridge=ridge)


def _scan_model(sample: Sample, view: View) -> tuple[LightCurve, Floats, Floats]:
    weight = 1 / (view.variance + 3 * view.misfit)  # A few harmonics miss more than a shape does.
    mean = weight @ view.value / weight.sum()
    variance = weight @ (view.value - mean) ** 2 / weight.sum() + 1e-6
    shares = np.array(_DIP_SHARES if view is sample.dips else _SMOOTH_SHARES)
    return replace(sample.curve, value=view.value), weight, 1 / (variance * shares)


def _scan(
    sample: Sample, view: View, frequencies: Frequencies, count: int, threads: int | None
) -> tuple[Floats, Floats]:
    """The frequencies and log evidence of the highest peaks for a few harmonics of any shape."""
    curve, weight, ridge = _scan_model(sample, view)
    exponent = (curve.n_points - curve.n_bands + _SCALE_POINTS) / 2
    score = scan_evidence(curve, weight, frequencies, ridge, _SCALE_POINTS, exponent, threads)
    index = highest_peaks(score, count)
    before, after = np.maximum(index - 1, 0), np.minimum(index + 1, len(score) - 1)
    left, height, right = score[before], score[index], score[after]
    summit = (left - right) / (2 * np.minimum(left - 2 * height + right, -1e-12))
    step = np.minimum((frequencies[after] - frequencies[before]) / 2, 1 / curve.baseline)
    summit[after - before < 2] = 0
    return frequencies[index] + summit * step, height + summit * (right - left) / 4


def _follow_up(
    belief: Belief,
    view: View,
    peaks: tuple[Floats, Floats],
    count: int,
    limits: tuple[float, float],
    free: bool,
) -> Fits:
    """Screen `count` peaks with every shape, and fit the likeliest pairs closely.

    With `free`, the scan's best peaks get the free shape too, in case no other is like the star.
    """
    curve, (frequency, height) = belief.sample.curve, peaks
    height = height + belief.population.log_period_density(frequency)
    frequency = frequency[np.argsort(-height)[:count]]
    score, start = fit_quickly(belief, view, frequency)

    n = curve.n_points
    best = np.argsort(-score.max(axis=1))[: max(count // 8, 20)]
    cycles = np.array([0, *(_NEARBY_DENSE if n > WELL_SAMPLED else _NEARBY_SPARSE)])
    nearby = np.clip(frequency[best] + cycles[:, None] / curve.baseline, *limits)
    scores, starts = fit_quickly(belief, view, nearby.ravel())
    scores, starts = scores.reshape(*nearby.shape, -1), starts.reshape(*nearby.shape, -1, 4)
    score[best] = scores.max(axis=0)
    start[best] = np.take_along_axis(starts, scores.argmax(axis=0)[None, ..., None], axis=0)[0]

    # Close fits cost in proportion to the points, and more points leave fewer rivals.
    fits = int(min(700 / n + 60 / n**0.25, 160)) * (1 if free else 2)
    priority = _priority(score, n)
    if free:
        priority[: fits // 10 + 1, FREE] = priority.max() - 1
    return _fit_foremost(belief, view, priority, start, fits, limits, -np.inf)


def _follow_kin(fits: Fits, frequencies: Frequencies) -> Fits:
    """Fit the halves and doubles of the best frequencies, now that those are known exactly."""
    belief, sample, limits = fits.belief, fits.belief.sample, frequency_limits(frequencies)
    best, baseline = fits.frequency[np.argsort(-fits.log_mass)[:12]], sample.curve.baseline
    repeated = np.tril(abs(best[:, None] - best) * baseline <= SAME_PEAK, -1).any(axis=1)
    kin = np.append(best[0] * _KIN, best[~repeated][1:3, None] * [1 / 2, 2])
    kin = kin[(kin >= limits[0]) & (kin <= limits[1])]
    if not isinstance(frequencies, Grid):  # A user's grid may leave some frequencies out.
        kin = kin[[f == best[0] or abs(frequencies - f).min() * baseline < 1 for f in kin]]
    view = sample.dips or sample.bulk
    score, start = fit_quickly(belief, view, kin)
    # Every relative gets its best shapes and the free one, and the nearer ones get more.
    priority = _priority(score, sample.curve.n_points)
    priority -= priority.max(axis=1, keepdims=True)
    priority[:, FREE] = np.maximum(priority[:, FREE], -2.5)
    priority -= 0.7 * np.arange(len(kin))[:, None]
    return _fit_foremost(belief, view, priority, start, _KIN_FITS, limits, fits.leader)


def _level(groups: list[Fits], limits: tuple[float, float]) -> list[Fits]:
    """Give the leader's noise to its rivals, lest it win only by having found a better noise."""
    winner = max(groups, key=lambda fits: fits.log_mass.max())
    noise, again = winner.summary[winner.best, NOISE], []
    for fits in groups:
        rows = np.argsort(-fits.log_mass)[:4]
        rows = rows[fits.summary[rows, MEMORY] != winner.summary[winner.best, MEMORY]]
        if len(rows):
            again.append(fit_again(fits, rows, noise, limits))
    return again


def _try_sinusoid(general: Belief, groups: list[Fits], limits: tuple[float, float]) -> list[Fits]:
    """On a clean curve, fit an exact sinusoid at the leader's period and at half of it.

    A binary's shape can bend into a sinusoid too, and would otherwise win or lose by chance.
    """
    winner = max(groups, key=lambda fits: fits.log_mass.max())
    if np.median(abs(winner.residuals[winner.best, 0])) > _CLEAN:
        return []
    view = general.sample.bulk
    belief = replace(
        general,
        population=sinusoid_population(),
        log_amplitude=general.log_amplitude[:1],
        amplitude_sd=general.amplitude_sd[:1],
    )
    best, tried = winner.frequency[winner.best], np.concatenate([fits.frequency for fits in groups])
    has_half = abs(tried - 2 * best).min() * general.sample.curve.baseline < 1
    frequency = np.clip(best * np.arange(1, 2 + has_half), *limits)
    start = fit_quickly(belief, view, frequency)[1][:, 0]
    fits = fit_closely(belief, view, np.zeros(len(start), np.int64), start, limits)
    noise = winner.summary[winner.best, NOISE]
    return [fits, fit_again(fits, np.array([fits.best]), noise, limits)]


def _priority(score: Floats, n: int) -> Floats:
    """Quick scores exaggerate on long curves, and one peak must not take all the close fits."""
    return score * min(1, 30 / n) - (-score).argsort(axis=1).argsort(axis=1)


def _fit_foremost(
    belief: Belief,
    view: View,
    priority: Floats,
    start: Floats,
    count: int,
    limits: tuple[float, float],
    leader: float,
) -> Fits:
    peak, shape = np.unravel_index(np.argsort(-priority, axis=None)[:count], priority.shape)
    return fit_closely(belief, view, shape, start[peak, shape], limits, leader)
