"""A joint fit with the noise that it leaves, and the spectrum of what is left."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from misspec.arrays import Floats
from misspec.noise.kalman import Whitener
from misspec.noise.likeliest import FittedNoise
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies
from misspec.periods.modes.multiperiodic import Multiperiodic
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.settings import BUDGET, CALIBRATION, PRIORS
from misspec.periods.signals.waves import waves_at

_STRETCHES = 1024  # Of the baseline. Over the furthest offset, they lose 1% of the power.
_ROUNDING = 1e-14  # Beside a noise near zero, a smaller ridge would be lost.


@dataclass(frozen=True)
class Prewhitened:
    """A model, the noise that it leaves, and how rare each of its terms would be as noise."""

    model: Multiperiodic
    noise: FittedNoise
    whitener: Whitener
    log_rarity: tuple[float, ...] = ()

    @cached_property
    def innovations(self) -> LightCurve:
        points = self.model.points
        value = self.whitener.innovations(self.model.residual)
        return LightCurve(points.time, value, None, np.zeros(len(value), np.int64))

    @cached_property
    def mean_square(self) -> float:
        return float(np.mean(self.innovations.value**2 * self.whitener.precision)) + 1e-300

    @cached_property
    def log_likelihood(self) -> float:
        """With the common scale of the noise fitted, and up to a constant."""
        count = len(self.model.total)
        return -(self.whitener.log_det + count * math.log(self.mean_square)) / 2

    @property
    def is_small(self) -> bool:
        """Whether every term can be taken into account at every step."""
        terms = len(self.model.terms) + BUDGET.mode_peaks
        return terms * len(self.model.total) < BUDGET.joint_size

    def exact_power(self, frequency: Floats) -> Floats:
        """As `power`, but by least squares, with the terms so far free to adjust."""
        model = self.model
        local = model.linearise([*range(len(model.modes))], [*range(len(model.terms))])[0]
        basis = np.linalg.qr(self.whitener.whiten(local.rows).T)[0]
        rows = np.vstack([waves_at(model.points.time, frequency), model.residual])
        rows = self.whitener.whiten(rows)
        rows -= rows @ basis @ basis.T
        pairs = rows[:-1].reshape(len(frequency), 2, -1)
        pull = (pairs @ rows[-1])[..., None]
        normal = pairs @ pairs.mT
        ridge = np.maximum(_ROUNDING * np.trace(normal, axis1=1, axis2=2), 1 / PRIORS.term_variance)
        normal += ridge[:, None, None] * np.eye(2)
        return (pull * np.linalg.solve(normal, pull)).sum(axis=(1, 2)) / (2 * self.mean_square)

    @property
    def newest(self) -> float:
        """The frequency of the last term."""
        return abs(self.model.frequency_of(self.model.terms[-1]))

    def level_near(self, frequency: float) -> float:
        """Of what is left around a frequency, both close by and further off."""
        baseline, near = self.model.baseline, CALIBRATION.level_cycles[0]
        far = level_reach(frequency * baseline)
        cycles = np.linspace([1, near], [near, far], CALIBRATION.level_samples, axis=1)
        offsets = np.hstack([cycles, -cycles]) / baseline
        power = self._power_near(frequency, offsets.ravel())
        return max(map(spectrum_level, power.reshape(offsets.shape)))

    def _power_near(self, frequency: float, offsets: Floats) -> Floats:
        """Schuster's periodogram close to a frequency, in the units of `power`.

        Turned back at that frequency the innovations change slowly, and are summed in stretches.
        """
        time, precision = self.model.points.time, self.whitener.precision
        edges = np.linspace(time[0], time[-1], _STRETCHES + 1)
        firsts = time.searchsorted(edges[:-1])
        filled = np.diff(firsts, append=len(time)) > 0
        turned = waves_at(time, np.array([frequency]))
        turned *= precision * self.innovations.value
        sums = np.add.reduceat(turned, firsts[filled], axis=1)
        waves = waves_at(((edges[1:] + edges[:-1]) / 2)[filled], offsets)
        cosine, sine = (waves @ sums.T @ [1, 1j]).reshape(-1, 2).T
        return abs(cosine + 1j * sine) ** 2 / (precision.sum() * self.mean_square)

    def is_plain_sinusoid(self) -> bool:
        """Whether the last term has no overtone or subharmonic to speak of, and leaves no dips."""
        relatives = self.newest * np.array([1 / 2, 3 / 2, 2, 3])
        sums = waves_at(self.model.points.time, relatives) @ self.model.residual
        amplitude = 2 * np.hypot(sums[::2], sums[1::2]) / len(self.model.total)
        is_small = amplitude < BUDGET.plain_overtone * abs(self.model.terms[-1].coefficient)
        is_pure = (is_small | (self.power(relatives, 1) < BUDGET.plain_power)).all()
        tails = [BUDGET.dip_tail, 1 / 2, 1 - BUDGET.dip_tail]
        bright, faint = np.diff(np.quantile(self.model.residual, tails))
        return bool(is_pure and faint < BUDGET.plain_skew * bright)

    def power(self, frequencies: Frequencies, threads: int) -> Floats:
        """The periodogram of the innovations, in units where noise has a mean of 1."""
        share = scan_power(self.innovations, self.whitener.precision, frequencies, 1, threads)
        return share * (self.innovations.n_points / 2)


def level_reach(cycles: float) -> float:
    """How far to either side of a peak its level is measured, in cycles over the baseline."""
    near, far = CALIBRATION.level_cycles
    return min(max(cycles / 2, near), far)


def spectrum_level(power: Floats) -> float:
    """The mean of exponential powers from their median, less an allowance for its error."""
    return max(CALIBRATION.level_shrink * float(np.median(power)) / math.log(2), 1.0)
