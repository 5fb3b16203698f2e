"""A light curve in the units of the search: magnitudes of order one, about each band's median."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import NoiseLevels
from misspec.periods.evidence.band_scales import fences, scale_bands
from misspec.periods.quick_stats import variance_of
from misspec.periods.sampling import Gaps
from misspec.periods.settings import BUDGET, PRIORS
from misspec.runtime.records import lazy, record

MAGNITUDES = 2.5 / np.log(10)  # In one e-fold of flux.
_LOST_IN_LOGS = 1e-11  # Logarithms would round away a variation under this share of the flux.
_RIDGE = 1e-13  # For times that cannot fix a parabola.
_ROUNDING = 1e-9


@record
class Winsorised:
    """Values and weights for a plain least-squares fit that wild points cannot sway."""

    value: Floats
    variance: Floats  # Of each point about a first fit.
    misfit: float  # The part of it that all points share.
    trusted: Bools  # The points that were not moved.
    noise: NoiseLevels | None = None  # Where a background was taken from the values, its own.

    @lazy
    def weight(self) -> Floats:
        return 1 / self.variance


class OrderedPoints(NamedTuple):
    """What a close fit needs to know of each point, in order of time."""

    time: Floats
    value: Floats
    variance: Floats
    band: Ints
    stray_density: Floats


@record
class ScaledCurve:
    """`curve` holds (magnitude - centre) / scale, by band, at times counted from their middle.

    Points far from the rest may be blunders or eclipses. `bulk` discounts them;
    `dips` keeps them, and is None where there are too few to matter.

    Where there are very many bands, `curve` pools them, and only `centre` and `scale` know them.
    """

    curve: LightCurve
    variance: Floats  # Zeros where the curve has no errors.
    in_magnitudes: bool  # False for fluxes that could only be turned upside down.
    centre: Floats
    scale: Floats
    bulk: Winsorised
    dips: Winsorised | None
    log_jacobian: float  # Turns a log evidence for the scaled values into one for the magnitudes.
    trend: Floats  # The coefficients of any parabola that was taken from the magnitudes.

    def fitted_band(self, band: Ints) -> Ints:
        """The fits' numbers for the bands that were given: all 0 where those are pooled."""
        return band if len(self.scale) == self.curve.n_bands else np.zeros_like(band)

    def trend_at(self, time: Floats) -> Floats:
        return np.polyval(self.trend, time / self.curve.baseline).astype(np.float64)

    @property
    def with_dips(self) -> Winsorised:
        return self.dips or self.bulk

    @lazy
    def time_order(self) -> Ints:
        return self.curve.time.argsort(kind="stable")

    @lazy
    def in_time_order(self) -> OrderedPoints:
        curve, order = self.curve, self.time_order
        time, value, variance = curve.time[order], curve.value[order], self.variance[order]
        width = np.sqrt(PRIORS.stray_width**2 + variance)
        cauchy = width / (np.pi * (width**2 + value**2))
        return OrderedPoints(time, value, variance, curve.band[order], cauchy)

    @lazy
    def gaps(self) -> Gaps:
        return Gaps(self.in_time_order.time)

    @lazy
    def cadence(self) -> float | None:
        return self.gaps.clockwork_cadence()

    @lazy
    def value_range(self) -> float:
        return float(self.curve.value.max() - self.curve.value.min())

    def by_band(self, in_time_order: np.ndarray) -> np.ndarray:
        """Values for each point, put back into the curve's own order."""
        restored = np.empty_like(in_time_order)
        restored[self.time_order] = in_time_order
        return restored


def _is_logarithmic(curve: LightCurve) -> bool:
    """Whether fluxes stand so far above zero that they can be turned into magnitudes."""
    floor = 0.0 if curve.sigma is None else BUDGET.positive_sigmas * curve.sigma
    positive = curve.value.min() > 0 and np.mean(curve.value > floor) > BUDGET.positive_share
    return bool(positive) and curve.varies_by(_LOST_IN_LOGS)


def _in_magnitudes(curve: LightCurve) -> LightCurve:
    """Fluxes as magnitudes where they allow it, and otherwise just upside down."""
    value = as_magnitudes(curve.value, curve)
    sigma = None if curve.sigma is None else abs(curve.sigma / flux_slope(value, curve))
    return replace(curve, value=value, sigma=sigma)


def as_magnitudes(fluxes: Floats, curve: LightCurve) -> Floats:
    """Any fluxes, converted as those of `curve` are."""
    return -MAGNITUDES * np.log(fluxes) if _is_logarithmic(curve) else -fluxes


def as_fluxes(magnitudes: Floats, curve: LightCurve) -> Floats:
    """Undo `as_magnitudes`."""
    return np.exp(-magnitudes / MAGNITUDES) if _is_logarithmic(curve) else -magnitudes


def flux_slope(magnitudes: Floats, curve: LightCurve) -> Floats | float:
    """The derivative of `as_fluxes`."""
    return -as_fluxes(magnitudes, curve) / MAGNITUDES if _is_logarithmic(curve) else -1.0


def standardise(
    curve: LightCurve, flux: bool, log_ratio: Floats, spread: Floats, less: Floats | float = 0.0
) -> ScaledCurve:
    """Scale a curve whose bands should have the log amplitudes `log_ratio`, within `spread`.

    Other signals, of `less` magnitudes at each point, are taken from it first.
    """
    in_magnitudes = not flux or _is_logarithmic(curve)
    curve = _in_magnitudes(curve) if flux else curve
    if isinstance(less, np.ndarray) or less:
        curve = replace(curve, value=curve.value - less)
    curve, trend = _without_steep_trend(curve)
    centre, scale, value, variance = scale_bands(curve, log_ratio, spread)

    ordered, sigma, edges = np.sort(value), np.sqrt(variance), curve.band_edges
    low, high = fences(ordered)
    bulk, dips = _winsorise(value, variance, low, high, (high - low) * BUDGET.doubt), None
    below, above = (int(np.count_nonzero(gap > sigma)) for gap in (low - value, value - high))
    if max(below, above) >= BUDGET.fewest_dips:
        # The deepest few may still be blunders.
        low = min(low, ordered[max(BUDGET.fewest_dips, below // BUDGET.blunder_share) - 1])
        high = max(high, ordered[-max(BUDGET.fewest_dips, above // BUDGET.blunder_share)])
        dips = _winsorise(value, variance, low, high, 0.0)
    scaled = replace(curve, time=curve.time - curve.middle, value=value, sigma=None)
    if curve.n_bands > BUDGET.most_fitted_bands:
        scaled = replace(scaled, band=0 * curve.band, band_names=())
    log_jacobian = -float((edges[1:] - edges[:-1] - 1) @ np.log(scale))
    return ScaledCurve(
        scaled, variance, in_magnitudes, centre, scale, bulk, dips, log_jacobian, trend
    )


def _without_steep_trend(curve: LightCurve) -> tuple[LightCurve, Floats]:
    if curve.n_points < BUDGET.steep_trend_from:
        return curve, np.zeros(1)
    time = (curve.time - curve.middle) / curve.baseline
    rows = np.array([time**2, time, curve.value])
    edges = curve.band_edges
    sizes = edges[1:] - edges[:-1]
    rows -= (np.add.reduceat(rows, edges[:-1], axis=1) / sizes).repeat(sizes, axis=1)
    size = abs(rows[2]).max() or 1.0
    rows[2] /= size
    (bends, cross, on_bend), (_, slopes, on_slope), (_, _, total) = (rows @ rows.T).tolist()
    bends, slopes = bends + _RIDGE, slopes + _RIDGE
    bend = (on_bend - on_slope * cross / slopes) / max(bends - cross**2 / slopes, _RIDGE)
    slope = (on_slope - bend * cross) / slopes
    if not bend * on_bend + slope * on_slope > (1 - BUDGET.steep_trend_left) * total:
        return curve, np.zeros(1)
    trend = size * np.array([bend, slope, 0.0])
    # What an exact parabola leaves is rounding, which is no signal however regular.
    sigma = np.hypot(0 * time if curve.sigma is None else curve.sigma, _ROUNDING * size)
    return replace(curve, value=curve.value - np.polyval(trend, time), sigma=sigma), trend


def _winsorise(
    value: Floats, variance: Floats, low: float, high: float, margin: float
) -> Winsorised:
    """Values held between `low` and `high`, and doubted from `margin` inside those."""
    kept = np.minimum(np.maximum(value, low), high)
    misfit = BUDGET.screen_misfit * max(variance_of(kept), 1.0)
    beyond = value - np.minimum(np.maximum(value, low + margin), high - margin)
    return Winsorised(kept, variance + misfit + beyond**2 / 2, misfit, kept == value)
