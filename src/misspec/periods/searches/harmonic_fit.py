"""The least-squares method's choice of harmonics, its fitted curve and its error."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies
from misspec.periods.inference.period_error import last_error
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.searches.least_squares import harmonic_design
from misspec.periods.signals.shape import PHASES


@dataclass(frozen=True)
class HarmonicFit:
    """An offset for each band and some harmonics, fitted by weighted least squares."""

    curve: LightCurve
    weights: Floats
    harmonics: int
    grid: Frequencies

    def spectrum(self) -> tuple[Floats, Floats]:
        return self.grid[:], scan_power(self.curve, self.weights, self.grid, self.harmonics, None)

    def solve(self, frequency: float) -> tuple[Floats, Floats, Floats]:
        """The design, the coefficients and the residuals."""
        design, root = harmonic_design(self.curve, frequency, self.harmonics), np.sqrt(self.weights)
        coefficients = np.linalg.lstsq((design * root).T, self.curve.value * root)[0].astype(float)
        return design, coefficients, self.curve.value - coefficients @ design

    def schwarz(self, frequency: float) -> float:
        """Schwarz's criterion, with three parameters a harmonic: extra ones also fit at 2P."""
        n, residuals = self.curve.n_points, self.solve(frequency)[2]
        floor = 1e-10 * self.curve.value.var()
        return n * np.log(np.mean(residuals**2) + floor) + 3 * self.harmonics * np.log(n)

    def frequency_error(self, frequency: float) -> float:
        design, coefficients, residuals = self.solve(frequency)
        curve, order = self.curve, np.arange(1, self.harmonics + 1)
        cos, sin = design[curve.n_bands :: 2], design[curve.n_bands + 1 :: 2]
        even, odd = coefficients[curve.n_bands :: 2], coefficients[curve.n_bands + 1 :: 2]
        slope = 2 * np.pi * ((order * odd) @ cos - (order * even) @ sin)
        jacobian = np.vstack([design, slope * (curve.time - curve.time.mean())])
        return last_error(jacobian, residuals, self.weights)

    def cycle(self, frequency: float) -> Floats:
        """The fitted values over a cycle that starts at the first time: (bands, PHASES)."""
        curve, coefficients = self.curve, self.solve(frequency)[1]
        first = -frequency * curve.baseline / 2
        angle = (
            2
            * np.pi
            * np.outer(np.arange(1, self.harmonics + 1), first + np.arange(PHASES) / PHASES)
        )
        even, odd = coefficients[curve.n_bands :: 2], coefficients[curve.n_bands + 1 :: 2]
        return coefficients[: curve.n_bands, None] + even @ np.cos(angle) + odd @ np.sin(angle)
