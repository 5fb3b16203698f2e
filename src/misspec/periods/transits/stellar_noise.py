"""Everything in a curve but its dips: white noise, drift, spots, pulsations, flares and strays."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.noise.kalman import Whitener, innovate_transposed
from misspec.noise.processes import transitions
from misspec.periods.transits.binning import Bins
from misspec.periods.transits.colour import Colour, fit_colour
from misspec.periods.transits.drift_law import choose_law
from misspec.periods.transits.outbursts import local_variance, outbursts, robust_scatter
from misspec.periods.transits.tuning import DIP_BUDGET

_LEAST_WHITE = 1e-4  # Of the curve's scatter, so that a curve without noise has a covariance.
_BREAK_STEPS = 12  # An instrument may come back from a longer gap at another level.
_FORGETS = 1e4  # Baselines, after which even the slowest drift has.
_MOST_ASIDE = 0.5


@dataclass(frozen=True)
class StellarNoise:
    """A covariance C of the bins: a Kalman filter, and then the colour of its innovations."""

    level: float
    lasting: float
    whitener: Whitener
    colour: Colour | None
    white: Floats  # Each bin's variance, were it no stray; infinite in a flare.
    lone_events: int = 0

    def coloured(self, bins: Bins, residual: Floats) -> "StellarNoise":
        assert bins.slot is not None
        innovations = self.whitener.whiten(residual - self.level)
        return replace(self, colour=fit_colour(bins.slot, innovations, self.whitener.precision))

    def with_variance(self, variance: Floats, residual: Floats) -> "StellarNoise":
        whitener, colour = Whitener(self.whitener.table, 0, self.lasting, variance), self.colour
        if colour is not None:
            colour = colour.refilled(whitener.whiten(residual - self.level), whitener.precision)
        return replace(self, whitener=whitener, colour=colour)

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


def fit_noise(bins: Bins, residual: Floats, spared: Bools | None = None) -> StellarNoise:
    """Fit the quiet points, in rounds that each set aside what stands out of the last fit.

    The `spared` points are left out from the start, and come back whatever they hold.
    """
    spared = np.zeros(len(residual), bool) if spared is None else spared
    time, aside = _restarting_time(bins), spared.copy()
    white = bins.variance * _white_scatter(bins, residual) ** 2
    # The colour comes last, since it would take deep dips for a pulsation.
    for coloured in (False, True)[: 1 + (bins.slot is not None)]:
        for rounds_left in reversed(range(DIP_BUDGET.noise_rounds[coloured])):
            if not coloured or rounds_left < DIP_BUDGET.noise_rounds[coloured] - 1:
                noise = _fit_drift(bins, time, residual, white, aside)
            white = noise.white
            if coloured:
                noise = noise.coloured(bins, residual)
            if not rounds_left:
                break
            pull = noise.pull(residual)
            marked = aside | outbursts(pull, ~aside / white)
            factor = local_variance(pull * np.sqrt(white) * ~marked)
            settled = factor is None and (marked == aside).all()
            if settled or marked.mean() > _MOST_ASIDE:
                break
            aside, white = marked, white if factor is None else white * factor
    return _bring_back(noise, residual, aside, spared) if aside.any() else noise


def _restarting_time(bins: Bins) -> Floats:
    """Times in which every break of an even series is so long that nothing is remembered."""
    if bins.slot is None:
        return bins.time
    breaks = np.diff(bins.slot, prepend=0) > _BREAK_STEPS
    return bins.time + _FORGETS * bins.baseline * breaks.cumsum()


def _fit_drift(
    bins: Bins, time: Floats, residual: Floats, white: Floats, aside: Bools
) -> StellarNoise:
    quiet = ~aside
    level = float(np.median(residual[quiet]))
    law = choose_law(time[quiet], residual[quiet] - level, white[quiet], bins.step, bins.baseline)
    white = white * law.white_scale
    table = transitions(law.process, time, np.array([law.time_scale]))
    whitener = Whitener(table, 0, law.lasting, np.where(aside, np.inf, white))
    return StellarNoise(level, law.lasting, whitener, None, white)


def _bring_back(noise: StellarNoise, residual: Floats, aside: Bools, spared: Bools) -> StellarNoise:
    """Flares stay aside. Faint runs may be the dips that are sought, and so may faint strays."""
    whole = noise.with_variance(noise.white, residual)
    pull = whole.pull(residual)
    rows = np.flatnonzero(aside)
    firsts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    lengths = np.diff(firsts, append=len(rows))
    bright = np.add.reduceat(pull[rows], firsts) < 0
    free = ~np.logical_or.reduceat(spared[rows], firsts)
    white, strays = noise.white.copy(), rows[firsts[free & ~bright & (lengths == 1)]]
    white[rows[np.repeat(free & bright, lengths)]] = np.inf
    events = int(np.count_nonzero(free & ~bright & (lengths > 1)))
    if not len(strays) and not (free & bright).any():
        return replace(whole, lone_events=events)
    scatter = robust_scatter(pull * np.sqrt(noise.white) * ~aside) or 1.0
    excess = pull[strays] * white[strays] / scatter**2
    variance = white.copy()
    variance[strays] = np.maximum(white[strays], (excess / DIP_BUDGET.stray_worth) ** 2)
    return replace(whole.with_variance(variance, residual), white=white, lone_events=events)


def _white_scatter(bins: Bins, value: Floats) -> float:
    """From second differences, which a drift hardly enters."""
    variance = bins.variance[2:] + 4 * bins.variance[1:-1] + bins.variance[:-2]
    scatter = robust_scatter(np.diff(value, 2) / np.sqrt(variance))
    sparse = np.count_nonzero(np.diff(value, 2)) < len(value) / 2
    return max(0.0 if sparse else scatter, _LEAST_WHITE * float(bins.value.std()))
