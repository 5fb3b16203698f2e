"""The signal that the evidence found, in the units and times that were given."""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.fitters import fit_every_shape
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.grid import Frequencies
from misspec.periods.inference.features import FittedCycle, SignalFeatures, describe_cycle
from misspec.periods.inference.fit_errors import FitErrors, shape_fit_errors
from misspec.periods.inference.posterior import Posterior
from misspec.periods.scans.beneath import BeneathScan
from misspec.periods.scans.scan import bulk_scan, dip_scan
from misspec.periods.searches.other_signals import OtherSignals
from misspec.periods.searches.search import SearchTask
from misspec.periods.signals.shape import PHASES
from misspec.runtime.records import lazy, record

_SMOOTH_PHASES = 256  # Enough to describe a shape that has no dips.


@record
class BestShape:
    task: SearchTask
    grid: Frequencies
    posterior: Posterior
    null: ShapeFit  # Of the curve as it was given, with any other signals still in it.
    others: OtherSignals | None = None

    @property
    def fit(self) -> ShapeFit:
        return self.posterior.fit

    @lazy
    def errors(self) -> FitErrors:
        return shape_fit_errors(self.fit, self.posterior.inflation)

    def spectrum(self) -> tuple[Floats, Floats]:
        scaled = self.null.scaled
        scan = dip_scan(scaled) or bulk_scan(scaled)
        if self.null.noise.law != WHITE and self.fit.noise.law != WHITE:
            scan = BeneathScan(self.null).whitened
        return self.grid[:], scan.explained(self.grid)

    def cycle(self, frequency: float) -> Floats:
        fit = self.fit
        if not np.isclose(frequency, fit.frequency, rtol=1e-12):
            fit = fit_every_shape(fit.hypothesis, frequency, fit.view()).best
        return self.task.as_given(fit.cycle())

    def periodic(self, time: Floats, band: Ints) -> Floats:
        return self.task.as_given(self.fit.magnitudes(time - self.task.curve.middle, band))

    def predict(self, time: Floats, band: Ints) -> Floats:
        fit, time = self.fit, time - self.task.curve.middle
        magnitudes = fit.magnitudes(time, band) + fit.scaled.scale[band] * fit.background_at(time)
        magnitudes += fit.scaled.trend_at(time)
        if self.others:
            magnitudes += self.others.magnitudes(time, band)
        return self.task.as_given(magnitudes)

    def describe(self) -> SignalFeatures:
        fit, curve = self.fit, self.task.curve
        has_dips, scale = fit.has_dips, fit.scaled.scale
        phases = PHASES if has_dips else _SMOOTH_PHASES
        time = (np.arange(phases) / phases - 1 / 2) / fit.frequency
        designs = [fit.design(time, np.full(phases, b)) * scale[b] for b in range(curve.n_bands)]
        design = np.stack(designs, axis=1)
        magnitudes = design[-1] + fit.scaled.centre[:, None]
        slope = self.task.given_slope(magnitudes)
        # Dips that point the other way show that undeclared values are fluxes.
        fainter = (-1.0 if self.task.flux else 1.0) * (np.sign(fit.unit) if has_dips else 1.0)
        values = self.task.as_given(magnitudes)
        weights = np.diff(curve.band_edges) / (np.ptp(values, axis=1) + 1e-300)
        cycle = FittedCycle(
            start=curve.middle + time[0],
            period=1 / fit.frequency,
            values=values,
            derivatives=design[:-1] * slope,
            weights=weights / weights.sum(),
            fainter=fainter,
            has_dips=has_dips,
        )
        features = describe_cycle(cycle, self.errors)
        if not has_dips:
            return features
        share, error = self._odd_even(features.epoch - curve.middle)
        return replace(
            features, odd_even=share * features.depth, odd_even_err=error * features.depth
        )

    def _odd_even(self, epoch: float) -> tuple[float, float]:
        """The depth of the dips an odd number of periods from `epoch`, over the others', less 1."""
        fit, points = self.fit, self.fit.scaled.in_time_order
        turns = (points.time - epoch) * fit.frequency
        nearest, wave = np.rint(turns), fit.wave
        dips = (wave - np.median(wave)) * (abs(turns - nearest) < 1 / 4)
        column = fit.whitener.whiten(dips * (nearest % 2 - 1 / 2))
        if not column @ column > 0:  # No point falls in a dip.
            return np.nan, np.nan
        errors = replace(
            self.errors,
            jacobian=np.vstack([self.errors.jacobian, column]),
            prior_precision=np.pad(self.errors.prior_precision, (0, 1)),
        )
        change = errors.deviations[:, -1]
        share = change @ change * (column @ errors.residuals)
        return float(share), float(errors.of_changes(change[None])[0])
