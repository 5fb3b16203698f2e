"""Everything in a curve but its dips: white noise, drift, spots, pulsations, flares and strays."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats
from misspec.noise.kalman import Whitener, innovate_transposed
from misspec.noise.processes import transitions
from misspec.periods.transits.binning import Bins
from misspec.periods.transits.colour import Colour, fit_colour
from misspec.periods.transits.drift_law import choose_law
from misspec.periods.transits.outbursts import (
    BRIGHT,
    FAINT_RUN,
    FAINT_STRAY,
    QUIET,
    local_variance,
    mark_outbursts,
    robust_scatter,
)
from misspec.periods.transits.tuning import DIP_BUDGET

_LEAST_WHITE = 1e-4  # Of the curve's scatter, so that a curve without noise has a covariance.
_BREAK_STEPS = 12  # An instrument may come back from a longer gap at another level.
_FORGETS = 1e4  # Baselines, after which even the slowest drift has.
_LEAST_QUIET = 0.5


@dataclass(frozen=True)
class StellarNoise:
    """A covariance C of the bins: a Kalman filter, and then the colour of its innovations."""

    level: float
    whitener: Whitener
    colour: Colour | None
    white: Floats  # Each bin's variance, were it no stray; infinite in a flare.
    lone_events: int = 0

    def whiten(self, rows: Floats) -> Floats:
        """Rows whose plain products are the products through the inverse of C."""
        innovations = self.whitener.whiten(rows)
        return innovations if self.colour is None else self.colour.whiten(innovations)

    def whiten_data(self, residual: Floats) -> Floats:
        """As `whiten`, for the values less a model, which go on unseen through the gaps."""
        innovations = self.whitener.whiten(residual - self.level)
        return innovations if self.colour is None else self.colour.whiten(innovations, filled=True)

    def pull(self, residual: Floats, keep_lines: bool = False) -> Floats:
        """The inverse of C times the values less a model. A template times this is its match."""
        whitener = self.whitener
        rows = whitener.whiten(residual - self.level)
        if self.colour is not None:
            rows = self.colour.solve(rows, keep_lines)
        rows *= np.sqrt(whitener.precision)
        innovate_transposed(whitener.table, whitener.law, whitener.gains, rows[None])
        return rows

    def background(self, bins: Bins, residual: Floats) -> Floats:
        """The values less a model, without their white noise. It passes over flares and strays."""
        kept = self.whitener.white == self.white
        kept &= np.isfinite(self.white)
        floor = 1.0 if self.colour is None else float(np.median(self.colour.power))
        noise = floor * self.white[kept] * self.pull(residual)[kept]
        return np.interp(bins.time, bins.time[kept], residual[kept] - noise)

    @property
    def lines(self) -> int:
        return 0 if self.colour is None else self.colour.lines


def fit_noise(bins: Bins, residual: Floats) -> StellarNoise:
    """Fit the quiet points, in rounds that each set aside what stands out of the last fit.

    Flares stay aside. Faint runs come back, since they may be the dips that are sought.
    """
    time = bins.time
    if bins.slot is not None:
        breaks = np.diff(bins.slot, prepend=0) > _BREAK_STEPS
        gaps = np.where(breaks, _FORGETS * bins.baseline, np.diff(time, prepend=time[0]))
        time = gaps.cumsum()
    white = bins.variance * _white_scatter(bins, residual) ** 2
    kind, excess, events = np.full(len(time), QUIET), np.zeros(len(time)), 0
    for rounds_left in reversed(range(DIP_BUDGET.noise_rounds)):
        quiet = kind == QUIET
        level = float(np.median(residual[quiet]))
        value = residual - level
        law = choose_law(time[quiet], value[quiet], white[quiet], bins.step, bins.baseline)
        white = white * law.white_scale
        table = transitions(law.process, time, np.array([law.time_scale]))
        whitener = Whitener(table, 0, law.lasting, np.where(quiet, white, np.inf))
        colour = None
        if bins.slot is not None:
            colour = fit_colour(bins.slot, whitener.whiten(value), whitener.precision)
        noise = StellarNoise(level, whitener, colour, white)
        if not rounds_left:
            break
        pull, marked = noise.pull(residual) * quiet, kind.copy()
        found = mark_outbursts(pull, quiet / white, marked, excess)
        factor = local_variance(pull * np.sqrt(white) * (marked == QUIET))
        if (not found and factor is None) or np.mean(marked == QUIET) < _LEAST_QUIET:
            break
        kind, events = marked, events + found
        white = white if factor is None else white * factor
    if not events:
        return noise
    white = np.where(kind == BRIGHT, np.inf, white)
    doubted = np.where(kind == FAINT_STRAY, (excess / DIP_BUDGET.stray_worth) ** 2, 0.0)
    whitener = Whitener(table, 0, law.lasting, np.maximum(white, doubted))
    if colour is not None:
        colour = colour.refilled(whitener.whiten(value), whitener.precision)
    runs = np.count_nonzero(np.diff((kind == FAINT_RUN).astype(np.int8)) > 0)
    return replace(noise, whitener=whitener, colour=colour, white=white, lone_events=int(runs))


def _white_scatter(bins: Bins, value: Floats) -> float:
    """From second differences, which a drift hardly enters."""
    variance = bins.variance[2:] + 4 * bins.variance[1:-1] + bins.variance[:-2]
    scatter = robust_scatter(np.diff(value, 2) / np.sqrt(variance))
    sparse = np.count_nonzero(np.diff(value, 2)) < len(value) / 2
    return max(0.0 if sparse else scatter, _LEAST_WHITE * float(bins.value.std()))
