"""From close fits to odds: of each peak, of the class, and of a false alarm."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.belief import WELL_SAMPLED, general_belief
from misspec.periods.curve import LightCurve
from misspec.periods.evidence import SAME_PEAK, explore
from misspec.periods.fits import Fits, fit_constant
from misspec.periods.grid import Frequencies, frequency_limits
from misspec.periods.lattice import lattice_rate, share_among_aliases
from misspec.periods.polish import MEMORY
from misspec.periods.population import LOG_PERIOD_SPAN
from misspec.periods.prior import Prior
from misspec.periods.significance import false_alarm

# A frequency is right to within this share of itself, or this many cycles over the baseline.
_TOLERANCE, _CYCLES = 0.01, 0.5
_CLASS_ODDS = 19.0  # Who gives a prior expects the star to be of its class.
_BOLDEST = 0.6  # The power to which the odds between peaks are raised, on long curves.
_UNSEEN = 0.3  # The share of periodic sources whose points show no more than noise would.


@dataclass(frozen=True)
class Posterior:
    """Distinct peaks, likeliest first, and the best fit on the first: row `row` of `fits`."""

    frequency: Floats
    probability: Floats
    false_alarm: float
    class_probability: float
    fits: Fits
    row: int
    inflation: float  # Of that fit's variances.

    def chance_near(self, frequency: float) -> float:
        """The probability that the true frequency is close enough to this one to call it right."""
        reach = max(_TOLERANCE * frequency, _CYCLES / self.fits.belief.sample.curve.baseline)
        return min(float(self.probability[abs(self.frequency - frequency) <= reach].sum()), 1.0)

    def chance_of_peaks(self, frequencies: Floats) -> Floats:
        """The probability of each of some other search's peaks."""
        cycles = abs(self.frequency[:, None] - frequencies) * self.fits.belief.sample.curve.baseline
        near = self.probability * (cycles.min(axis=1) <= _CYCLES)
        return np.bincount(cycles.argmin(axis=1), near, len(frequencies)).astype(np.float64)


def find_posterior(
    curve: LightCurve,
    frequencies: Frequencies,
    prior: Prior | None,
    flux: bool,
    threads: int | None,
) -> Posterior:
    """Search a curve whose status is "ok"."""
    general = general_belief(curve, flux)
    learned = None if prior is None else prior.belief(curve, flux)
    groups, scanned = explore(general, learned, frequencies, threads)
    places = [(fits, row) for fits in groups for row in range(len(fits.shape))]
    frequency, shape, log_prior, log_evidence = (
        np.concatenate([getattr(fits, name) for fits in groups])
        for name in ("frequency", "shape", "log_prior", "log_evidence")
    )
    in_class = np.array([fits.belief is learned for fits, _ in places])
    if prior is not None:
        log_prior[in_class] += np.concatenate(
            [prior.log_colour_odds(fits) for fits in groups if fits.belief is learned]
        )

    constant = fit_constant(general)
    inflation = _inflation(*places[np.argmax(log_prior + log_evidence)])
    log_odds = log_prior + (log_evidence - constant.log_evidence.max()) / inflation
    log_mass = log_odds + np.log(_CLASS_ODDS) * in_class

    # Two starts that reach one peak with one shape are one hypothesis.
    peak, ranked = _number_peaks(frequency * curve.baseline), np.argsort(-log_mass)
    kept = _first_of_each(2 * (peak * (shape.max() + 1) + shape) + in_class, ranked)
    mass: Floats = np.bincount(peak[kept], np.exp(log_mass[kept] - log_mass[kept[0]])).astype(float)
    # No shape is exact, and the more points there are, the more that overstates the odds.
    boldness = np.clip((10 / (curve.n_points - curve.n_bands)) ** 0.25, _BOLDEST, 1)
    mass **= boldness
    # A source whose variation the points have missed fits as a constant does, at any period.
    low, high = frequency_limits(frequencies)
    unseen = _UNSEEN * np.log(high / low) / LOG_PERIOD_SPAN * np.exp(min(-log_mass.max(), 200))
    on_a_peak = mass.sum() / (mass.sum() + unseen**boldness)
    leaders = _first_of_each(peak, kept)
    leaders = leaders[np.argsort(-mass[peak[leaders]], kind="stable")]

    peaks, mass = frequency[leaders], mass[peak[leaders]]
    if rate := lattice_rate(general.sample.in_time_order.time, high):
        population = places[leaders[0]][0].belief.population
        peaks, mass, source = share_among_aliases(
            peaks, mass, rate, (low, high), SAME_PEAK / curve.baseline, population
        )
        leaders, high = leaders[source], min(high, low + rate / 2)  # The rest repeats this span.
        scanned = scanned[scanned <= max(high, scanned.min())]

    # A class and its rivals both fit a long curve imperfectly, so there the likelihood is softened.
    softened = log_prior + (log_odds - log_prior) * min(WELL_SAMPLED / curve.n_points, 1)
    member, other = kept[in_class[kept]], kept[~in_class[kept]]
    membership = np.exp(_log_sum(softened[member]) - np.logaddexp(_log_sum(softened[kept]), 0))
    fits, row = places[leaders[0]]
    return Posterior(
        peaks,
        on_a_peak * mass / mass.sum(),
        false_alarm(constant, scanned, high - low, _log_sum(log_odds[other])),
        np.nan if prior is None else float(membership),
        fits,
        row,
        inflation,
    )


def _inflation(fits: Fits, row: int) -> float:
    """By how much the misfit near a fit's frequency exceeds what the noise model expects there.

    This is 1 unless the misfit is itself nearly periodic, as when the cycles of a Mira differ.
    """
    if not fits.summary[row, MEMORY]:
        return 1.0
    scaled = fits.residuals[row, 0] * np.sqrt(fits.residuals[row, 1])
    angle = 2j * np.pi * fits.frequency[row] * fits.belief.sample.in_time_order.time
    wave, turn, power = scaled * np.exp(0.55 * angle), np.exp(3 / 32 * angle), []
    for _ in range(32):  # From about half the frequency to three and a half times it.
        power.append(abs(wave.sum()) ** 2)
        wave *= turn
    return max(float(np.mean(power) / (scaled @ scaled + 1e-300)), 1.0)


def _log_sum(logs: Floats) -> float:
    return float(np.logaddexp.reduce(logs))


def _number_peaks(cycles: Floats) -> Ints:
    order = cycles.argsort()
    peak = np.zeros(len(cycles), np.int64)
    peak[order[1:]] = np.cumsum(np.diff(cycles[order]) > SAME_PEAK)
    return peak


def _first_of_each(label: Ints, rows: Ints) -> Ints:
    """Those of `rows` whose label no earlier one has."""
    return rows[np.sort(np.unique(label[rows], return_index=True)[1])]
