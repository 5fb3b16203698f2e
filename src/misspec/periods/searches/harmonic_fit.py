"""The least-squares method's choice of harmonics, its fitted curve and its error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies
from misspec.periods.inference.features import FittedCycle, SignalFeatures, describe_cycle
from misspec.periods.inference.fit_errors import FitErrors, last_error
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.signals.shape import PHASES
from misspec.periods.signals.waves import harmonic_waves

_EXACT = 1e-10  # Residuals under this share of the variance are rounding.


@dataclass(frozen=True)
class HarmonicFit:
    """An offset for each band and some harmonics, fitted by weighted least squares."""

    curve: LightCurve
    flux: bool
    weights: Floats
    harmonics: int
    grid: Frequencies
    frequency: float

    @cached_property
    def coefficients(self) -> Floats:
        design, root = self._design(self.curve.time, self.curve.band), np.sqrt(self.weights)
        return np.linalg.lstsq((design * root).T, self.curve.value * root)[0].astype(float)

    @cached_property
    def residuals(self) -> Floats:
        return self.curve.value - self.periodic(self.curve.time, self.curve.band)

    def schwarz(self) -> float:
        """Schwarz's criterion, with three parameters a harmonic: extra ones also fit at 2P."""
        n, floor = self.curve.n_points, _EXACT * self.curve.value.var()
        return n * np.log(np.mean(self.residuals**2) + floor) + 3 * self.harmonics * np.log(n)

    def frequency_error(self) -> float:
        jacobian = self._jacobian(self.curve.time, self.curve.band)
        return last_error(jacobian, self.residuals, self.weights)

    def spectrum(self) -> tuple[Floats, Floats]:
        return self.grid[:], scan_power(self.curve, self.weights, self.grid, self.harmonics, None)

    def cycle(self, frequency: float) -> Floats:
        fit, bands = replace(self, frequency=frequency), range(self.curve.n_bands)
        time = self.curve.time.min() + np.arange(PHASES) / PHASES / frequency
        return np.array([fit.periodic(time, np.full(PHASES, b)) for b in bands])

    def periodic(self, time: Floats, band: Ints) -> Floats:
        return self.coefficients @ self._design(time, band)

    predict = periodic  # This method has no background.

    def describe(self) -> SignalFeatures:
        curve, order = self.curve, self.curve.time.argsort()
        root = np.sqrt(self.weights / (np.mean(self.weights * self.residuals**2) + 1e-300))
        jacobian = (self._jacobian(curve.time, curve.band) * root)[:, order]
        no_prior = np.zeros((len(jacobian),) * 2)
        residuals = (self.residuals * root)[order]
        errors = FitErrors(curve.time[order], self.frequency, jacobian, residuals, no_prior)
        time = curve.middle + (np.arange(PHASES) / PHASES - 1 / 2) / self.frequency
        bands = [np.full(PHASES, b) for b in range(curve.n_bands)]
        cycle = FittedCycle(
            start=time[0],
            period=1 / self.frequency,
            values=np.array([self.periodic(time, band) for band in bands]),
            derivatives=np.stack([self._jacobian(time, band) for band in bands], axis=1),
            weights=np.diff(curve.band_edges) / curve.n_points,
            fainter=-1.0 if self.flux else 1.0,
            has_dips=False,
        )
        return describe_cycle(cycle, errors)

    def _design(self, time: Floats, band: Ints) -> Floats:
        waves = harmonic_waves(time - self.curve.middle, self.frequency, self.harmonics)
        return np.vstack([band == np.arange(self.curve.n_bands)[:, None], waves])

    def _jacobian(self, time: Floats, band: Ints) -> Floats:
        """The design, and last the derivative by the frequency."""
        design, bands = self._design(time, band), self.curve.n_bands
        order = np.arange(1, self.harmonics + 1)
        even, odd = self.coefficients[bands::2], self.coefficients[bands + 1 :: 2]
        slope = (order * odd) @ design[bands::2] - (order * even) @ design[bands + 1 :: 2]
        return np.vstack([design, 2 * np.pi * slope * (time - self.curve.middle)])
