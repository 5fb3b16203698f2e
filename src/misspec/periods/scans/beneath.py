"""The scan for a period that lies beneath a drift or red noise."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.grid import Frequencies
from misspec.periods.scans.scan import HarmonicScan, ScanPeaks, ScanProposal
from misspec.periods.settings import BUDGET
from misspec.periods.signals.waves import harmonic_waves

_HARMONICS = len(BUDGET.smooth_shares)


@dataclass(frozen=True)
class BeneathScan:
    """Scans the innovations of the fit without a signal, whose spectrum is flat but for periods."""

    null: ShapeFit
    known: float | None = None  # A frequency to propose, in place of scanning.

    @property
    def whitened(self) -> HarmonicScan:
        null, limit = self.null, BUDGET.innovation_limit
        sd = np.sqrt(null.kept / null.weight)
        unit = float(np.median(sd))
        value = null.scaled.by_band(null.innovation.clip(-limit * sd, limit * sd) / unit)
        view = Winsorised(value, null.scaled.by_band((sd / unit) ** 2), 0.0, np.ones(len(sd), bool))
        return HarmonicScan(null.scaled.curve, view)

    def propose(
        self, frequencies: Frequencies, count: int, threads: int | None
    ) -> list[ScanProposal]:
        """All peaks on what the background leaves, then each of the best on a view of its own.

        The background takes up much of any slow signal, unless it is told of that signal.
        """
        if self.known is not None:
            only = ScanPeaks(np.array([self.known]), np.zeros(1))
            return [ScanProposal(self.view_at(self.known), only)]
        null, peaks = self.null, self.whitened.peaks(frequencies, count, threads)
        # A weak wave could pass for an overtone or an alias of one, so it is sought by itself too.
        alone = replace(self.whitened, shares=(1.0,)).peaks(frequencies, BUDGET.lone_peaks, threads)
        frequency = np.append(peaks.frequency[: BUDGET.regressed_peaks], alone.frequency)
        tried = [self._regress(f) for f in frequency]
        proposals = [ScanProposal(null.without_background(), peaks)]
        for index in np.argsort([-evidence for evidence, _ in tried])[: BUDGET.own_views]:
            view = null.without_background(sparing=tried[index][1])
            proposals.append(ScanProposal(view, ScanPeaks(frequency[[index]], np.zeros(1))))
        return proposals

    def view_at(self, frequency: float) -> Winsorised:
        return self.null.without_background(sparing=self._regress(frequency)[1])

    def _regress(self, frequency: float) -> tuple[float, Floats]:
        """The log evidence of a few harmonics at their likeliest size, and their fitted curve."""
        null, shares = self.null, np.repeat(BUDGET.smooth_shares, 2)
        waves = harmonic_waves(null.scaled.in_time_order.time, frequency, _HARMONICS)
        waves *= np.sqrt(shares)[:, None]
        whitened = null.whitener.whiten(waves)
        sizes, directions = np.linalg.eigh(whitened @ whitened.T)
        along = directions.T @ (waves @ null.solved_residual)
        variance = np.array(BUDGET.regressed_variances)[:, None]
        shrunk = along / (sizes.clip(0) + 1 / variance)
        evidence = (shrunk * along - np.log1p(variance * sizes.clip(0))).sum(axis=1) / 2
        return float(evidence.max()), directions @ shrunk[evidence.argmax()] @ waves
