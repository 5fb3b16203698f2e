"""From close fits to odds: of each peak, of the class, and of a false alarm."""

import math
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.fitters import fit_every_shape
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.grid import Limits
from misspec.periods.inference.aliases import calendar_frequency, share_among_aliases
from misspec.periods.inference.candidates import MOST_CANDIDATES
from misspec.periods.inference.cycles import (
    excess_power,
    is_double_wave,
    overstated_evidence,
)
from misspec.periods.inference.dips_unseen import log_evidence_of_eclipses
from misspec.periods.inference.fit_pool import CloseFitSet, FitPool
from misspec.periods.inference.significance import false_alarm, owed_to_events
from misspec.periods.settings import CALIBRATION, PRIORS
from misspec.runtime.records import record

_LARGEST_LOG = 200.0  # Of odds that are about to be exponentiated.


@record
class Posterior:
    """Distinct peaks, likeliest first, and the best fit on the first."""

    frequency: Floats
    probability: Floats
    false_alarm: float
    class_probability: float
    fit: ShapeFit
    inflation: float  # Of that fit's variances.
    log_mass: float  # The greatest of any fit, to compare with other accounts of the curve.

    def chance_near(self, frequency: float, error: float) -> float:
        """The probability that the true frequency is close enough to this one to call it right."""
        baseline = self.fit.scaled.curve.baseline
        reach = max(CALIBRATION.right_share * frequency, CALIBRATION.right_cycles / baseline)
        on_peak = min(float(self.probability[abs(self.frequency - frequency) <= reach].sum()), 1.0)
        return on_peak * math.erf(reach / (math.sqrt(2) * error + 1e-300))

    def chance_of_peaks(self, frequencies: Floats) -> Floats:
        """The probability of each of some other search's peaks."""
        cycles = abs(self.frequency[:, None] - frequencies) * self.fit.scaled.curve.baseline
        near = self.probability * (cycles.min(axis=1) <= CALIBRATION.right_cycles)
        return np.bincount(cycles.argmin(axis=1), near, len(frequencies)).astype(np.float64)


class _PeakMasses(NamedTuple):
    """Likeliest first."""

    frequency: Floats
    mass: Floats
    leader: Ints  # The best fit on each that has one.


def weigh_fits(found: CloseFitSet) -> Posterior:
    general, null, limits, scanned = found.general, found.null, found.limits, found.scanned
    curve, (low, high), fits = general.scaled.curve, limits, FitPool(found.groups, null)
    plain = fits.log_prior + fits.log_evidence
    leader = fits[plain.argmax()]
    inflation = excess_power(leader)
    log_odds = fits.log_odds(inflation)
    log_mass = log_odds + math.log(PRIORS.class_odds) * fits.in_class
    log_mass += _against_doubling(fits, log_mass) / inflation

    freedom = curve.n_points - curve.n_bands
    power = min(max((CALIBRATION.exact_points / freedom) ** 0.25, CALIBRATION.least_power), 1.0)
    distinct, peaks = _sum_over_peaks(fits, log_mass, curve.baseline, power)
    on_a_peak = 1 / (1 + _odds_of_no_peak(found, log_mass[distinct], peaks, power, inflation))

    best = fits[peaks.leader[0]]
    if found.fundamental is not None and not fits.in_class[peaks.leader[0]]:
        best = found.fundamental
        peaks = _merge_multiples(
            peaks, best.frequency, 2 * CALIBRATION.overtone_reach * peaks.frequency
        )
    elif rate := general.scaled.gaps.grid_rate(high, exact_to=high):
        if (whole := calendar_frequency(best, rate)) and whole >= low:
            if whole != best.frequency:
                best = fit_every_shape(best.hypothesis, whole, best.view()).best
            peaks = _merge_multiples(peaks, whole, CALIBRATION.same_peak / curve.baseline)
        else:
            peaks = _with_aliases(peaks, best.hypothesis, rate, limits)
            best = fits[peaks.leader[0]]
        high = min(high, low + rate / 2)  # The rest repeats this span.
        scanned = scanned[scanned <= max(high, scanned.min())]

    peaks = _with_runners_up(peaks, scanned, curve.baseline)
    of_any_star = _log_sum(log_odds[distinct[~fits.in_class[distinct]]])
    of_any_star -= owed_to_events(found, fits, inflation) if of_any_star > 0 else 0.0
    return Posterior(
        frequency=peaks.frequency,
        probability=on_a_peak * peaks.mass / peaks.mass.sum(),
        false_alarm=false_alarm(null, scanned, high - low, of_any_star, inflation),
        class_probability=_class_probability(fits, distinct, log_odds, curve.n_points),
        fit=best,
        inflation=inflation,
        log_mass=float(plain.max()),
    )


def _odds_of_no_peak(
    found: CloseFitSet, log_mass: Floats, peaks: _PeakMasses, power: float, inflation: float
) -> float:
    """Against the peaks: the points have missed the variation, or caught only a few eclipses."""
    low, high = found.limits
    in_range = math.log(high / low) / PRIORS.log_period_span
    unseen = PRIORS.unseen_share * in_range * math.exp(min(-log_mass.max(), _LARGEST_LOG))
    gain = log_evidence_of_eclipses(found.general.scaled) - found.null.log_evidence
    eclipses = math.exp(min(gain / inflation - _log_sum(log_mass), _LARGEST_LOG))
    return float(unseen**power / peaks.mass.sum() + PRIORS.eclipse_odds * in_range * eclipses)


def _against_doubling(fits: FitPool, log_mass: Floats) -> Floats:
    """What to add to the fits at half the leading period, for what a double wave overstates."""
    best, correction = int(log_mass.argmax()), np.zeros(len(log_mass))
    leader = fits[best]
    reach = min(CALIBRATION.relative_cycles / leader.scaled.curve.baseline, leader.frequency)
    near = abs(fits.frequency - 2 * leader.frequency) < reach
    rows = (near & (fits.in_class == fits.in_class[best])).nonzero()[0]
    if len(rows) and is_double_wave(leader):
        rival = fits[rows[log_mass[rows].argmax()]]
        correction[rows] = max(overstated_evidence(leader, rival), 0.0)
    return correction


def _sum_over_peaks(
    fits: FitPool, log_mass: Floats, baseline: float, power: float
) -> tuple[Ints, _PeakMasses]:
    """The fits that are distinct, and each peak's mass raised to `power`."""
    peak, ranked = _number_peaks(fits.frequency * baseline), (-log_mass).argsort()
    # Two starts that reach one peak with one shape are one hypothesis.
    label = 2 * (peak * (fits.shape.max() + 1) + fits.shape) + fits.in_class
    distinct = _first_of_each(label, ranked)
    relative = np.exp(log_mass[distinct] - log_mass[distinct[0]])
    mass = np.bincount(peak[distinct], relative).astype(np.float64)
    leaders = _first_of_each(peak, distinct)
    leaders = leaders[(-mass[peak[leaders]]).argsort(kind="stable")]
    frequency, mass = fits.frequency[leaders], mass[peak[leaders]]
    # The half and the double fold the points alike, so their odds are not overstated.
    cycles_off = abs(frequency[:, None] - frequency[0] * np.array([1, 2, 1 / 2])) * baseline
    is_relative = cycles_off.min(axis=1) < CALIBRATION.same_peak
    tempered = np.where(is_relative, mass * mass[is_relative].sum() ** (power - 1), mass**power)
    behind = -tempered
    behind[0] = -np.inf
    order = behind.argsort(kind="stable")
    return distinct, _PeakMasses(frequency[order], tempered[order], leaders[order])


def _with_aliases(
    peaks: _PeakMasses, hypothesis: Hypothesis, rate: float, limits: Limits
) -> _PeakMasses:
    resolution = CALIBRATION.same_peak / hypothesis.scaled.curve.baseline
    frequency, mass, source = share_among_aliases(
        peaks.frequency, peaks.mass, rate, limits, resolution, hypothesis.population
    )
    return _PeakMasses(frequency, mass, peaks.leader[source])


def _with_runners_up(peaks: _PeakMasses, scanned: Floats, baseline: float) -> _PeakMasses:
    """Where few peaks were worth a fit, the scan's next ones are listed too, with no mass."""
    if len(peaks.frequency) >= MOST_CANDIDATES:
        return peaks
    others = scanned[:MOST_CANDIDATES]
    others = others[abs(others[:, None] - peaks.frequency).min(axis=1) * baseline > 1 / 2]
    frequency, mass = np.append(peaks.frequency, others), np.append(peaks.mass, 0 * others)
    return _PeakMasses(frequency, mass, peaks.leader)


def _merge_multiples(peaks: _PeakMasses, frequency: float, reach: Floats | float) -> _PeakMasses:
    """Make one peak, the first, of those within `reach` of a multiple of this frequency."""
    multiple = peaks.frequency / frequency
    other = abs(multiple - np.rint(multiple)) * frequency > reach
    first = frequency, peaks.mass[~other].sum(), peaks.leader[0]
    return _PeakMasses(
        *(np.append(one, rest[other]) for one, rest in zip(first, peaks, strict=True))
    )


def _class_probability(fits: FitPool, distinct: Ints, log_odds: Floats, points: int) -> float:
    if not fits.in_class.any():
        return np.nan
    softening = min(CALIBRATION.class_points / points, 1)
    softened = (fits.log_prior + (log_odds - fits.log_prior) * softening)[distinct]
    of_class = _log_sum(softened[fits.in_class[distinct]])
    return float(np.exp(of_class - np.logaddexp(_log_sum(softened), 0)))


def _log_sum(logs: Floats) -> float:
    return float(np.logaddexp.reduce(logs))


def _number_peaks(cycles: Floats) -> Ints:
    order = cycles.argsort()
    peak = np.zeros(len(cycles), np.int64)
    peak[order[1:]] = (cycles[order[1:]] - cycles[order[:-1]] > CALIBRATION.same_peak).cumsum()
    return peak


def _first_of_each(label: Ints, rows: Ints) -> Ints:
    """Those of `rows` whose label no earlier one has."""
    first = dict(zip(label[rows[::-1]].tolist(), range(len(rows) - 1, -1, -1), strict=True))
    return rows[sorted(first.values())]
