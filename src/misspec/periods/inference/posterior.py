"""From close fits to odds: of each peak, of the class, and of a false alarm."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.fitters import Limits, fit_constant
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.shape_fits import ShapeFit, ShapeFits
from misspec.periods.inference.aliases import lattice_rate, share_among_aliases
from misspec.periods.inference.significance import false_alarm
from misspec.periods.settings import CALIBRATION, PRIORS

_LARGEST_LOG = 200.0  # Of odds that are about to be exponentiated.


@dataclass(frozen=True)
class Posterior:
    """Distinct peaks, likeliest first, and the best fit on the first."""

    frequency: Floats
    probability: Floats
    false_alarm: float
    class_probability: float
    fit: ShapeFit
    inflation: float  # Of that fit's variances.

    def chance_near(self, frequency: float) -> float:
        """The probability that the true frequency is close enough to this one to call it right."""
        baseline = self.fit.scaled.curve.baseline
        reach = max(CALIBRATION.right_share * frequency, CALIBRATION.right_cycles / baseline)
        return min(float(self.probability[abs(self.frequency - frequency) <= reach].sum()), 1.0)

    def chance_of_peaks(self, frequencies: Floats) -> Floats:
        """The probability of each of some other search's peaks."""
        cycles = abs(self.frequency[:, None] - frequencies) * self.fit.scaled.curve.baseline
        near = self.probability * (cycles.min(axis=1) <= CALIBRATION.right_cycles)
        return np.bincount(cycles.argmin(axis=1), near, len(frequencies)).astype(np.float64)


class _AllFits(NamedTuple):
    """The fits of every group, end to end."""

    groups: list[ShapeFits]
    frequency: Floats
    shape: Ints
    log_prior: Floats
    log_evidence: Floats
    in_class: Bools

    def fit(self, index: int) -> ShapeFit:
        for fits in self.groups:
            if index < len(fits):
                break
            index -= len(fits)
        return fits[index]


class _Peaks(NamedTuple):
    """Likeliest first."""

    frequency: Floats
    mass: Floats
    leader: Ints  # The best fit on each.


def weigh_fits(
    general: Hypothesis, groups: list[ShapeFits], limits: Limits, scanned: Floats
) -> Posterior:
    """The odds, given the close fits and the frequencies of the first scan's peaks."""
    curve, (low, high) = general.scaled.curve, limits
    fits, constant = _gather(groups), fit_constant(general)
    inflation = _inflation(fits.fit(int(np.argmax(fits.log_prior + fits.log_evidence))))
    against = constant.log_evidence + general.scaled.log_jacobian
    log_odds = fits.log_prior + (fits.log_evidence - against) / inflation
    log_mass = log_odds + np.log(PRIORS.class_odds) * fits.in_class

    freedom = curve.n_points - curve.n_bands
    power = np.clip((CALIBRATION.exact_points / freedom) ** 0.25, CALIBRATION.least_power, 1)
    distinct, peaks = _sum_over_peaks(fits, log_mass, curve.baseline, power)
    # A source whose variation the points have missed fits as a constant does, at any period.
    unseen = PRIORS.unseen_share * np.log(high / low) / PRIORS.log_period_span
    unseen *= np.exp(min(-log_mass.max(), _LARGEST_LOG))
    on_a_peak = peaks.mass.sum() / (peaks.mass.sum() + unseen**power)

    if rate := lattice_rate(general.scaled.in_time_order.time, high):
        peaks = _with_aliases(peaks, fits.fit(peaks.leader[0]).hypothesis, rate, limits)
        high = min(high, low + rate / 2)  # The rest repeats this span.
        scanned = scanned[scanned <= max(high, scanned.min())]

    of_any_star = _log_sum(log_odds[distinct[~fits.in_class[distinct]]])
    return Posterior(
        frequency=peaks.frequency,
        probability=on_a_peak * peaks.mass / peaks.mass.sum(),
        false_alarm=false_alarm(constant, scanned, high - low, of_any_star),
        class_probability=_class_probability(fits, distinct, log_odds, curve.n_points),
        fit=fits.fit(peaks.leader[0]),
        inflation=inflation,
    )


def _gather(groups: list[ShapeFits]) -> _AllFits:
    return _AllFits(
        groups,
        frequency=np.concatenate([fits.found.frequency for fits in groups]),
        shape=np.concatenate([fits.starts.shape for fits in groups]),
        log_prior=np.concatenate([fits.log_prior + fits.log_colour_odds() for fits in groups]),
        log_evidence=np.concatenate([fits.log_evidence for fits in groups]),
        in_class=np.repeat([fits.hypothesis.is_learned for fits in groups], [*map(len, groups)]),
    )


def _sum_over_peaks(
    fits: _AllFits, log_mass: Floats, baseline: float, power: float
) -> tuple[Ints, _Peaks]:
    """The fits that are distinct, and each peak's mass raised to `power`."""
    peak, ranked = _number_peaks(fits.frequency * baseline), np.argsort(-log_mass)
    # Two starts that reach one peak with one shape are one hypothesis.
    label = 2 * (peak * (fits.shape.max() + 1) + fits.shape) + fits.in_class
    distinct = _first_of_each(label, ranked)
    relative = np.exp(log_mass[distinct] - log_mass[distinct[0]])
    mass = np.bincount(peak[distinct], relative).astype(np.float64) ** power
    leaders = _first_of_each(peak, distinct)
    leaders = leaders[np.argsort(-mass[peak[leaders]], kind="stable")]
    return distinct, _Peaks(fits.frequency[leaders], mass[peak[leaders]], leaders)


def _with_aliases(peaks: _Peaks, hypothesis: Hypothesis, rate: float, limits: Limits) -> _Peaks:
    resolution = CALIBRATION.same_peak / hypothesis.scaled.curve.baseline
    frequency, mass, source = share_among_aliases(
        peaks.frequency, peaks.mass, rate, limits, resolution, hypothesis.population
    )
    return _Peaks(frequency, mass, peaks.leader[source])


def _class_probability(fits: _AllFits, distinct: Ints, log_odds: Floats, points: int) -> float:
    if not fits.in_class.any():
        return np.nan
    softening = min(CALIBRATION.class_points / points, 1)
    softened = (fits.log_prior + (log_odds - fits.log_prior) * softening)[distinct]
    of_class = _log_sum(softened[fits.in_class[distinct]])
    return float(np.exp(of_class - np.logaddexp(_log_sum(softened), 0)))


def _inflation(fit: ShapeFit) -> float:
    """By how much the misfit near a fit's frequency exceeds what the noise model expects there.

    This is 1 unless the misfit is itself nearly periodic, as when the cycles of a Mira differ.
    """
    if fit.next_law == WHITE:
        return 1.0
    residuals, power = fit.standardised, []
    angle = 2j * np.pi * fit.frequency * fit.scaled.in_time_order.time
    wave = residuals * np.exp(CALIBRATION.excess_from * angle)
    turn = np.exp(CALIBRATION.excess_span / CALIBRATION.excess_samples * angle)
    for _ in range(CALIBRATION.excess_samples):
        power.append(abs(wave.sum()) ** 2)
        wave *= turn
    return max(float(np.mean(power) / (residuals @ residuals + 1e-300)), 1.0)


def _log_sum(logs: Floats) -> float:
    return float(np.logaddexp.reduce(logs))


def _number_peaks(cycles: Floats) -> Ints:
    order = cycles.argsort()
    peak = np.zeros(len(cycles), np.int64)
    peak[order[1:]] = np.cumsum(np.diff(cycles[order]) > CALIBRATION.same_peak)
    return peak


def _first_of_each(label: Ints, rows: Ints) -> Ints:
    """Those of `rows` whose label no earlier one has."""
    return rows[np.sort(np.unique(label[rows], return_index=True)[1])]
