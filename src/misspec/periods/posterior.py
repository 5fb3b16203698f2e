"""From close fits to odds: of each peak, of the class, and of a false alarm."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.periods import polish as close
from misspec.periods.curve import LightCurve
from misspec.periods.evidence import explore, fit_constant, general_belief
from misspec.periods.fits import Fits, T
from misspec.periods.grid import Frequencies
from misspec.periods.prior import Prior

_SAME_PEAK = 0.3  # Fits this many cycles apart over the baseline, or fewer, lie on one peak.
_TOLERANCE = 0.01  # A frequency is right to within this share of itself...
_CYCLES = 0.5  # ...or to within this many cycles over the baseline.


@dataclass(frozen=True)
class Posterior:
    """Distinct peaks, likeliest first, and the best fit on the first: row `row` of `fits`."""

    frequency: Floats
    probability: Floats
    false_alarm: float
    class_probability: float
    fits: Fits
    row: int
    independence: float  # The effective number of points, as a share of their count.
    debug: object = None

    def chance_near(self, frequency: float) -> float:
        """The probability that the true frequency is close enough to this one to call it right."""
        reach = max(_TOLERANCE * frequency, _CYCLES / self.fits.belief.sample.curve.baseline)
        return min(float(self.probability[abs(self.frequency - frequency) <= reach].sum()), 1.0)


def weigh(
    curve: LightCurve, frequencies: Frequencies, prior: Prior | None, true_magnitudes: bool, threads: int | None
) -> Posterior:
    """Search magnitudes for their period."""
    general = general_belief(curve)
    beliefs = [general] if prior is None else [general, prior.belief(curve, true_magnitudes)]
    groups = explore(beliefs, frequencies, threads)
    owner = np.repeat(np.arange(len(groups)), [len(fits.shape) for fits in groups])
    rows = np.concatenate([np.arange(len(fits.shape)) for fits in groups])
    in_class = np.array([fits.belief is not general for fits in groups])[owner]
    frequency = np.concatenate([fits.frequency for fits in groups])
    shape = np.concatenate([fits.shape for fits in groups])
    log_prior = np.concatenate([_log_prior(fits) for fits in groups]) - np.log(curve.baseline)
    if prior is not None:
        log_prior[in_class] += np.log(T["cls"] / (1 - T["cls"]))
        if true_magnitudes:
            log_prior[in_class] += prior.log_colour_odds(groups[1])

    top = np.argmax(log_prior + np.concatenate([_log_evidence(fits, 1.0) for fits in groups]))
    independence = _independence(curve, groups[owner[top]].points[rows[top]])
    log_mass = log_prior + np.concatenate([_log_evidence(fits, independence) for fits in groups])
    log_mass -= _log_evidence(fit_constant(general), independence)[0]

    peak = _number_peaks(frequency * curve.baseline)
    best_first = np.argsort(-log_mass)
    # Two starts that reach one peak with one shape are one hypothesis.
    kind = 2 * (peak * (shape.max() + 1) + shape) + in_class
    kept = best_first[np.sort(np.unique(kind[best_first], return_index=True)[1])]
    highest = log_mass[kept[0]]
    mass = np.exp(log_mass[kept] - highest)
    leader = kept[np.unique(peak[kept], return_index=True)[1]]
    peak_mass = np.bincount(peak[kept], mass) ** T["temper"]
    order = np.lexsort((-log_mass[leader], -peak_mass))
    best = leader[order[0]]

    anyone = ~in_class[kept]
    strongest = np.bincount(peak[kept], mass * anyone).max()
    log_odds = highest + np.log(strongest) if strongest > 0 else log_mass[~in_class].max()
    constant = np.exp(min(-highest, 700.0))
    return Posterior(
        frequency[leader[order]],
        peak_mass[order] / peak_mass.sum(),
        _false_alarm(log_odds, independence * (curve.n_points - curve.n_bands)),
        np.nan if prior is None else float(mass[~anyone].sum() / (mass.sum() + constant)),
        groups[owner[best]],
        rows[best],
        independence,
        (log_odds, log_mass, frequency, shape, in_class),
    )


def _log_prior(fits: Fits) -> Floats:
    density = fits.belief.population.log_density(np.maximum(fits.frequency, 1e-300))
    return density[np.arange(len(fits.shape)), fits.shape]


def _log_evidence(fits: Fits, independence: float) -> Floats:
    """The log evidence where each point counts as `independence` of one."""
    likelihood = fits.summary[:, close.LOG_LIKELIHOOD]
    occam = fits.summary[:, close.LOG_EVIDENCE] - likelihood
    occam = occam - 0.5 * np.log(independence) * fits.summary[:, close.FREEDOM]
    return independence * (likelihood + fits.belief.sample.log_jacobian) + occam


def _independence(curve: LightCurve, points: Floats) -> float:
    """(1 - r) / (1 + r), where r is the part of the residuals' serial correlation beyond chance.

    Cycles of a Mira differ, and exposures of one visit share their misfit. Counting such points as
    independent would make chance patterns, like a doubled period, look certain.
    """
    residual = (points[0] * np.sqrt(points[1]))[curve.time.argsort()]
    serial = residual[1:] @ residual[:-1] / (residual @ residual + 1e-300)
    serial = max(serial - 1.5 * (1 - serial**2) / np.sqrt(len(residual)), 0.0)
    return float((1 - serial) / (1 + serial))


def _number_peaks(cycles: Floats) -> Floats:
    order = cycles.argsort()
    peak = np.zeros(len(cycles), np.int64)
    peak[order[1:]] = np.cumsum(np.diff(cycles[order]) > _SAME_PEAK)
    return peak


def _false_alarm(log_odds: float, freedom: float) -> float:
    rate = 0.4 / (freedom * -np.expm1(-30 / freedom))
    return float(-np.expm1(-rate * np.exp(min(-log_odds, 700.0))))
