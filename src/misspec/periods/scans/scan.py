"""What a scan is, and the one that fits a few harmonics of any shape."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.scaled_curve import ScaledCurve, Winsorised
from misspec.periods.grid import MAX_FREQUENCIES, Frequencies, Grid
from misspec.periods.scans.harmonics import RidgeEvidence, scan_power
from misspec.periods.scans.peaks import NEIGHBOURS, highest_peaks, parabola_summit
from misspec.periods.settings import BUDGET
from misspec.runtime.records import record

_LEAST_VARIANCE = 1e-6  # Keeps the ridge finite on a curve that is flat once winsorised.
_CYCLES = 1021  # Cycles are numbered modulo this prime, which few of them then share.


class ScanPeaks(NamedTuple):
    """Highest first."""

    frequency: Floats
    log_evidence: Floats  # Over that of a constant.


class ScanProposal(NamedTuple):
    view: Winsorised  # The values on which the peaks are to be screened.
    peaks: ScanPeaks


class Scan(Protocol):
    """Proposes frequencies. The close fits judge them, so a scan need only be about right."""

    def propose(
        self, frequencies: Frequencies, count: int, threads: int | None
    ) -> list[ScanProposal]:
        """`count` peaks in all, or fewer."""


@record
class HarmonicScan:
    """A ridge fit of harmonics, each of which is expected to hold its share of the variance."""

    curve: LightCurve
    view: Winsorised
    shares: tuple[float, ...] = BUDGET.smooth_shares
    # More harmonics make more and narrower peaks: the grid is finer by this, and the screen wider.
    breadth: int = 1
    rough_share: float = 0.0  # Of a rough pass's highest power, under which nothing is fitted.

    def propose(
        self, frequencies: Frequencies, count: int, threads: int | None
    ) -> list[ScanProposal]:
        return [ScanProposal(self.view, self.peaks(frequencies, count, threads))]

    def peaks(self, frequencies: Frequencies, count: int, threads: int | None) -> ScanPeaks:
        if isinstance(frequencies, Grid) and self.breadth * frequencies.size < MAX_FREQUENCIES:
            start, step, size = frequencies.start, frequencies.step, frequencies.size
            frequencies = Grid(start, step / self.breadth, self.breadth * (size - 1) + 1)
        curve, weight, ridge = self._model()
        floor = BUDGET.scale_points
        exponent = (curve.n_points - curve.n_bands + floor) / 2
        evidence = RidgeEvidence(curve, weight, ridge, floor, exponent)
        index, tried = None, frequencies
        if isinstance(frequencies, Grid) and self._suits_rough_pass(frequencies, weight):
            most = min(max(BUDGET.rough_points // curve.n_points, BUDGET.rough_fewest), 2 * count)
            index = evidence.promising(frequencies, self.rough_share, most, threads)
            tried = frequencies[index]
        frequency, height = self._summits(frequencies, evidence.at(tried, threads), count, index)
        return ScanPeaks(frequency, height - evidence.without_harmonics)

    def _suits_rough_pass(self, grid: Grid, weight: Floats) -> bool:
        """Whether harmonics are nearly orthogonal, and the grid is large and of a usual step."""
        curve, (coarsest, finest) = self.curve, BUDGET.rough_samples
        is_usual = coarsest < 1 / (grid.step * curve.baseline) < finest
        is_large = grid.size >= BUDGET.rough_grid
        if not (is_usual and is_large and curve.n_points - curve.n_bands >= BUDGET.rough_from):
            return False
        cycle = (curve.time * grid[grid.size // 2] % _CYCLES).astype(np.int64)
        by_cycle = np.bincount(cycle, weight)
        return bool(weight.sum() ** 2 >= BUDGET.rough_cycles * (by_cycle @ by_cycle))

    def _summits(
        self, frequencies: Frequencies, score: Floats, count: int, index: Ints | None
    ) -> ScanPeaks:
        """The highest peaks of the scores at these indices, or at all."""
        around = np.minimum(np.maximum(highest_peaks(score, count) + NEIGHBOURS, 0), len(score) - 1)
        (before, here, after), around = score[around], around if index is None else index[around]
        summit = parabola_summit(before, here, after) * (around[2] - around[0] == 2)
        lower, frequency, higher = frequencies[around]
        spacing = np.minimum((higher - lower) / 2, 1 / self.curve.baseline)
        return ScanPeaks(frequency + summit * spacing, here + summit * (after - before) / 4)

    def explained(self, frequencies: Frequencies) -> Floats:
        """The share of the variance that the harmonics explain at each frequency."""
        curve, weight, ridge = self._model()
        return scan_power(curve, weight, frequencies, len(ridge), ridge=ridge)

    def _model(self) -> tuple[LightCurve, Floats, Floats]:
        view = self.view
        weight = 1 / (view.variance + (BUDGET.scan_misfit_factor - 1) * view.misfit)
        share = weight / weight.sum()
        variance = share @ (view.value - share @ view.value) ** 2 + _LEAST_VARIANCE
        return replace(self.curve, value=view.value), weight, 1 / (variance * np.array(self.shares))


def bulk_scan(scaled: ScaledCurve, rough_share: float = 0.0) -> HarmonicScan:
    return HarmonicScan(scaled.curve, scaled.bulk, rough_share=rough_share)


def dip_scan(scaled: ScaledCurve) -> HarmonicScan | None:
    """Keeps the points that lie far to one side, since they may be eclipses."""
    if scaled.dips is None:
        return None
    return HarmonicScan(scaled.curve, scaled.dips, BUDGET.dip_shares, breadth=2)
