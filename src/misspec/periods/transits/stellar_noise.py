"""Everything in a curve but its dips: white noise, drift, spots, pulsations, flares and strays."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.noise.kalman import Whitener, innovate_transposed
from misspec.noise.processes import transitions
from misspec.periods.transits.binning import BinnedSeries
from misspec.periods.transits.colour import Colour, fit_colour
from misspec.periods.transits.drift_law import choose_law
from misspec.periods.transits.outbursts import (
    block_medians,
    deep_dips,
    local_variance,
    outbursts,
    robust_scatter,
)
from misspec.periods.transits.tuning import DIP_BUDGET

_LEAST_WHITE = 1e-4  # Of the curve's scatter, so that a curve without noise has a covariance.
_FORGETS = 1e4  # Baselines, which a long gap is taken to last, so that no drift outlives it.
_MOST_ASIDE = 0.6
_COMB_LINES = 4
# With its margins, a flare has at least this mean cube of its errors, and lasts fewer days.
_FLARE_SKEW, _LONGEST_FLARE = 3.0, 1.5
_DEEP = 3.0  # Errors.
_STRONG_COLOUR, _SLOW_STEPS = 0.3, 100
_STANDS_OUT = 2.0  # Errors by which a run that was set aside must, margins and all.
_BY_CHANCE = 3.0  # Errors. Neighbours are set aside with a stray where noise leans them its way.


@dataclass(frozen=True)
class StellarNoise:
    """A covariance C of the bins: a Kalman filter, and then the colour of its innovations."""

    level: float
    lasting: float
    whitener: Whitener
    colour: Colour | None
    white: Floats  # Each bin's variance, were it no stray; infinite in a flare.
    lone_events: int = 0

    def coloured(self, bins: BinnedSeries, residual: Floats) -> "StellarNoise":
        assert bins.slot is not None
        innovations = self.whitener.whiten(residual - self.level)
        return replace(self, colour=fit_colour(bins.slot, innovations, self.whitener.precision))

    def with_variance(self, variance: Floats, residual: Floats) -> "StellarNoise":
        whitener, colour = Whitener(self.whitener.table, 0, self.lasting, variance), self.colour
        if colour is not None:
            colour = colour.refilled(whitener.whiten(residual - self.level), whitener.precision)
        return replace(self, whitener=whitener, colour=colour)

    def gram(self, rows: Floats) -> Floats:
        """The products of templates through the inverse of C."""
        whitened = self._whiten(rows)
        return (whitened @ whitened.T).astype(np.float64)

    def information(self, rows: Floats) -> Floats:
        """The diagonal of that."""
        return np.array([row @ row for row in self._whiten(rows)], np.float64)

    def _whiten(self, rows: Floats) -> Floats:
        innovations = self.whitener.whiten(rows)
        return innovations if self.colour is None else self.colour.whiten(innovations)

    def pull(self, residual: Floats, keep_lines: bool = False) -> Floats:
        """The inverse of C times the values less a model. A template times this is its match."""
        whitener = self.whitener
        rows = whitener.whiten(residual - self.level)
        if self.colour is not None:
            rows = self.colour.solve(rows, keep_lines)
        rows = rows * whitener.roots
        innovate_transposed(whitener.table, whitener.law, whitener.gains, rows[None])
        return rows

    def background(self, bins: BinnedSeries, residual: Floats) -> Floats:
        """The values less a model, without their white noise. It passes over flares and strays."""
        kept = self.whitener.white == self.white
        kept &= np.isfinite(self.white)
        floor = 1.0 if self.colour is None else float(np.median(self.colour.power))
        noise = floor * self.white[kept] * self.pull(residual)[kept]
        return np.interp(bins.time, bins.time[kept], residual[kept] - noise)

    @property
    def colour_gain(self) -> float:
        """The log of the factor by which the colour lowers the variance of a prediction."""
        return 0.0 if self.colour is None else -float(np.log(self.colour.power).mean())

    @property
    def deviance(self) -> float:
        """Of a point, up to a constant, once the colour is fitted."""
        precision = self.whitener.precision
        return -float(np.log(precision[precision > 0]).mean()) - self.colour_gain

    @property
    def deep(self) -> float:
        """The depth at which single bins show a dip."""
        floor = 1.0 if self.colour is None else np.median(self.colour.power)
        return _DEEP * float(np.sqrt(floor * np.median(self.white)))

    @property
    def is_comb(self) -> bool:
        """Whether the spectrum has lines enough to be the harmonics of dips."""
        return self.lines >= _COMB_LINES

    @property
    def lines(self) -> int:
        return 0 if self.colour is None else self.colour.lines


def fit_noise(bins: BinnedSeries, residual: Floats, spared: Bools | None = None) -> StellarNoise:
    """Fit the quiet points, in rounds that each set aside what stands out of the last fit.

    Where dips were taken out, their `spared` points are left out from the start, and come back
    whatever they hold.
    """
    dips_are_out = spared is not None
    if spared is None or spared.mean() > _MOST_ASIDE:
        spared = np.zeros(len(residual), bool)
    time = bins.time + _FORGETS * bins.baseline * bins.restarts.cumsum()
    white = bins.variance * _white_scatter(bins, residual) ** 2
    aside = spared | deep_dips(residual, white, DIP_BUDGET.longest_suspect / bins.step)
    aside = aside if aside.mean() < _MOST_ASIDE else spared
    for _ in range(DIP_BUDGET.noise_rounds):
        noise = _fit_drift(bins, time, residual, white, aside)
        white, before = noise.white, aside
        aside = _with_outbursts(aside, noise.pull(residual), white)
        if aside is before:
            break
    # The colour comes last, since it would take deep dips for a pulsation.
    if bins.slot is not None:
        noise = noise.coloured(bins, residual)
        if noise.lines and noise.colour_gain > _STRONG_COLOUR:
            # A filter that chases fast pulsations stumbles at every gap. Leave them to the colour.
            slow = _fit_drift(bins, time, residual, white, spared, slow=True).coloured(
                bins, residual
            )
            if slow.deviance < noise.deviance:
                noise, aside = slow, spared
    pull = noise.pull(residual)
    before, aside = aside, _with_outbursts(aside, pull, noise.white)
    factor = local_variance(pull * np.sqrt(noise.white) * ~aside)
    if factor is not None or aside is not before:
        white = noise.white if factor is None else noise.white * factor
        whitener = Whitener(noise.whitener.table, 0, noise.lasting, np.where(aside, np.inf, white))
        noise = replace(noise, whitener=whitener, white=white)
        noise = noise if bins.slot is None else noise.coloured(bins, residual)
    return _bring_back(bins, noise, residual, aside, spared, dips_are_out) if aside.any() else noise


def _with_outbursts(aside: Bools, pull: Floats, white: Floats) -> Bools:
    """The same array if there are no more, or so many that they must be the star's usual way."""
    marked = aside | outbursts(pull, ~aside / white)
    return aside if marked.mean() > _MOST_ASIDE or (marked == aside).all() else marked


def _fit_drift(
    bins: BinnedSeries,
    time: Floats,
    residual: Floats,
    white: Floats,
    aside: Bools,
    slow: bool = False,
) -> StellarNoise:
    quiet = ~aside
    level = float(np.median(residual[quiet]))
    value, fastest = residual[quiet] - level, bins.step
    if slow:
        fastest *= _SLOW_STEPS
        white = white * np.mean((value - block_medians(value, _SLOW_STEPS)) ** 2 / white[quiet])
    law = choose_law(time[quiet], value, white[quiet], fastest, bins.baseline)
    white = white * law.white_scale
    table = transitions(law.process, time, np.array([law.time_scale]))
    whitener = Whitener(table, 0, law.lasting, np.where(aside, np.inf, white))
    return StellarNoise(level, law.lasting, whitener, None, white)


def _bring_back(
    bins: BinnedSeries,
    noise: StellarNoise,
    residual: Floats,
    aside: Bools,
    spared: Bools,
    dips_are_out: bool,
) -> StellarNoise:
    """Flares stay aside. Faint runs may be the dips that are sought, and so may faint strays."""
    whole = noise.with_variance(noise.white, residual)
    pull = whole.pull(residual)
    rows = np.flatnonzero(aside)
    firsts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    lengths = np.diff(firsts, append=len(rows))
    scatter = robust_scatter(pull * np.sqrt(noise.white) * ~aside) or 1.0
    score = np.add.reduceat(pull[rows], firsts) / scatter
    score /= np.sqrt(np.add.reduceat(1 / noise.white[rows], firsts))
    # Within its margins a run's pull may sum to either sign, so its own values decide.
    beside = np.interp(rows, np.flatnonzero(~aside), residual[~aside])
    errors = (residual[rows] - beside) / np.sqrt(noise.white[rows])
    skew = np.add.reduceat(errors**3, firsts) / lengths
    free = ~np.logical_or.reduceat(spared[rows], firsts)
    is_flare = (skew < -_FLARE_SKEW) & (lengths * bins.step < _LONGEST_FLARE)
    bright = free & (score < -_STANDS_OUT) & (is_flare | (lengths == 1))
    white = noise.white.copy()
    white[rows[np.repeat(bright, lengths)]] = np.inf
    faintest, alone = _faintest_points(errors, firsts, lengths)
    is_stray = free & ((alone & dips_are_out) | ((lengths == 1) & (score > _STANDS_OUT)))
    strays = rows[faintest[is_stray]]
    is_event = free & (lengths > 1) & (skew > 0) & (abs(score) > _STANDS_OUT)
    events = int(np.count_nonzero(is_event | (is_stray & dips_are_out)))
    if not len(strays) and not bright.any():
        return replace(whole, lone_events=events)
    excess = pull[strays] * white[strays] / scatter**2
    variance = white.copy()
    variance[strays] = np.maximum(white[strays], (excess / DIP_BUDGET.stray_worth) ** 2)
    return replace(whole.with_variance(variance, residual), white=white, lone_events=events)


def _faintest_points(errors: Floats, firsts: Ints, lengths: Ints) -> tuple[Ints, Bools]:
    """Of each run, and whether it stands out alone, with neighbours that show nothing."""
    faintest = np.lexsort((-errors, np.arange(len(firsts)).repeat(lengths)))[firsts]
    neighbours = np.add.reduceat(errors, firsts) - errors[faintest]
    is_quiet = neighbours**2 <= _BY_CHANCE**2 * np.maximum(lengths - 1, 1)
    return faintest, is_quiet & (errors[faintest] > DIP_BUDGET.stray_sigmas)


def _white_scatter(bins: BinnedSeries, value: Floats) -> float:
    """From second differences, which a drift hardly enters."""
    variance = bins.variance[2:] + 4 * bins.variance[1:-1] + bins.variance[:-2]
    scatter = robust_scatter(np.diff(value, 2) / np.sqrt(variance))
    sparse = np.count_nonzero(np.diff(value, 2)) < len(value) / 2
    return max(0.0 if sparse else scatter, _LEAST_WHITE * float(bins.value.std()))
