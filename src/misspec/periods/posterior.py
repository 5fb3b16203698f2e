"""From close fits to odds: of each peak, of the class, and of a false alarm."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.evidence import explore, fit_constant, general_belief
from misspec.periods.fits import Fits, T
from misspec.periods.significance import false_alarm
from misspec.periods.grid import Frequencies, frequency_limits
from misspec.periods.polish import MEMORY
from misspec.periods.prior import Prior
from misspec.periods.sample import is_logarithmic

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
    debug: object
    inflation: float

    def chance_near(self, frequency: float) -> float:
        """The probability that the true frequency is close enough to this one to call it right."""
        reach = max(_TOLERANCE * frequency, _CYCLES / self.fits.belief.sample.curve.baseline)
        return min(float(self.probability[abs(self.frequency - frequency) <= reach].sum()), 1.0)

    def chance_of_peaks(self, frequencies: Floats) -> Floats:
        """The probability of each of some other search's peaks."""
        cycles = abs(self.frequency[:, None] - frequencies) * self.fits.belief.sample.curve.baseline
        near = self.probability * (cycles.min(axis=1) <= _CYCLES)
        return np.bincount(cycles.argmin(axis=1), near, len(frequencies))


def weigh(
    curve: LightCurve, frequencies: Frequencies, prior: Prior | None, flux: bool, threads: int | None
) -> Posterior:
    """Search magnitudes for their period."""
    general = general_belief(curve, flux)
    null = fit_constant(general)
    beliefs = [general] if prior is None else [general, prior.belief(curve, flux)]
    groups = explore(beliefs, frequencies, threads)
    owner = np.repeat(np.arange(len(groups)), [len(fits.shape) for fits in groups])
    rows = np.concatenate([np.arange(len(fits.shape)) for fits in groups])
    in_class = np.array([fits.belief is not general for fits in groups])[owner]
    frequency = np.concatenate([fits.frequency for fits in groups])
    shape = np.concatenate([fits.shape for fits in groups])
    log_mass = np.concatenate([fits.log_prior for fits in groups])
    if prior is not None:
        log_mass[in_class] += np.log(T["cls"] / (1 - T["cls"]))
        if not flux or is_logarithmic(curve):
            log_mass[in_class] += prior.log_colour_odds(groups[1])

    log_evidence = np.concatenate([fits.log_evidence for fits in groups])
    top = np.argmax(log_mass + log_evidence)
    inflation = _inflation(groups[owner[top]], rows[top])
    log_mass += (log_evidence - null.log_evidence[0]) / inflation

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
    log_odds = np.logaddexp.reduce(log_mass[kept[anyone]])
    lo, hi = frequency_limits(frequencies)
    fa = false_alarm(null, T['pk'], hi - lo, log_odds)
    constant = np.exp(min(-highest, 700.0))
    return Posterior(
        frequency[leader[order]],
        peak_mass[order] / peak_mass.sum(),
        fa,
        np.nan if prior is None else float(mass[~anyone].sum() / (mass.sum() + constant)),
        groups[owner[best]],
        rows[best],
        (log_odds, log_mass, frequency, shape, in_class),
        inflation,
    )


def _inflation(fits: Fits, row: int) -> float:
    """By how much the misfit near a fit's frequency exceeds what the noise model expects there.

    This is 1 unless the misfit is itself nearly periodic, as when the cycles of a Mira differ.
    """
    if not fits.summary[row, MEMORY]:
        return 1.0
    scaled = fits.residuals[row, 0] * np.sqrt(fits.residuals[row, 1])
    phase = 2 * np.pi * fits.frequency[row] * fits.belief.sample.in_time_order[0]
    turn = np.exp(1j * phase * 3 / 32)
    wave, power = scaled * np.exp(0.55j * phase), []
    for _ in range(32):
        power.append(abs(wave.sum()) ** 2)
        wave *= turn
    return max(np.mean(power) / (scaled @ scaled + 1e-300), 1.0)


def _number_peaks(cycles: Floats) -> Floats:
    order = cycles.argsort()
    peak = np.zeros(len(cycles), np.int64)
    peak[order[1:]] = np.cumsum(np.diff(cycles[order]) > _SAME_PEAK)
    return peak
