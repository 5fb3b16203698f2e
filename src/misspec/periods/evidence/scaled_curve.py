"""A light curve in the units of the search: magnitudes of order one, about each band's median."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import NoiseLevels
from misspec.periods.sampling import clockwork_cadence
from misspec.periods.settings import BUDGET, PRIORS

MAGNITUDES = 2.5 / np.log(10)  # In one e-fold of flux.
_LOST_IN_LOGS = 1e-11  # Logarithms would round away a variation under this share of the flux.
_RIDGE = 1e-13  # For times that cannot fix a parabola.
_ROUNDING = 1e-9
_LARGEST = 1e6  # Values and errors are cut off at this many standard deviations.


@dataclass(frozen=True)
class Winsorised:
    """Values and weights for a plain least-squares fit that wild points cannot sway."""

    value: Floats
    variance: Floats  # Of each point about a first fit.
    misfit: float  # The part of it that all points share.
    trusted: Bools  # The points that were not moved.
    noise: NoiseLevels | None = None  # Where a background was taken from the values, its own.

    @cached_property
    def weight(self) -> Floats:
        return 1 / self.variance


class OrderedPoints(NamedTuple):
    """What a close fit needs to know of each point, in order of time."""

    time: Floats
    value: Floats
    variance: Floats
    band: Ints
    stray_density: Floats


@dataclass(frozen=True)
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

    @cached_property
    def time_order(self) -> Ints:
        return self.curve.time.argsort(kind="stable")

    @cached_property
    def in_time_order(self) -> OrderedPoints:
        curve, order = self.curve, self.time_order
        time, value, variance = curve.time[order], curve.value[order], self.variance[order]
        width = np.sqrt(PRIORS.stray_width**2 + variance)
        cauchy = width / (np.pi * (width**2 + value**2))
        return OrderedPoints(time, value, variance, curve.band[order], cauchy)

    @cached_property
    def cadence(self) -> float | None:
        return clockwork_cadence(self.in_time_order.time)

    @cached_property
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
    curve, trend = _without_steep_trend(replace(curve, value=curve.value - less))
    edges, band = curve.band_edges, curve.band
    sigma = np.zeros(curve.n_points) if curve.sigma is None else curve.sigma
    ordered, ends = curve.value[np.lexsort((curve.value, band))], edges[:-1] + edges[1:]
    centre = ordered[(ends - 1) // 2] / 2 + ordered[ends // 2] / 2
    value = curve.value - centre[band]
    scale = np.exp(log_ratio + _log_scales(value, sigma, curve, log_ratio, spread))
    value = _ratio(value, scale[band])
    variance = _ratio(sigma, scale[band]) ** 2

    ordered = np.sort(value)
    low, high = _fences(ordered)
    bulk, dips = _winsorise(value, variance, low, high, (high - low) * BUDGET.doubt), None
    below, above = (
        int(np.count_nonzero(gap > np.sqrt(variance))) for gap in (low - value, value - high)
    )
    if max(below, above) >= BUDGET.fewest_dips:
        # The deepest few may still be blunders.
        low = min(low, ordered[max(BUDGET.fewest_dips, below // BUDGET.blunder_share) - 1])
        high = max(high, ordered[-max(BUDGET.fewest_dips, above // BUDGET.blunder_share)])
        dips = _winsorise(value, variance, low, high, 0.0)
    scaled = replace(curve, time=curve.time - curve.middle, value=value, sigma=None)
    if curve.n_bands > BUDGET.most_fitted_bands:
        scaled = replace(scaled, band=np.zeros_like(band), band_names=())
    log_jacobian = -float((np.diff(edges) - 1) @ np.log(scale))
    return ScaledCurve(
        scaled, variance, in_magnitudes, centre, scale, bulk, dips, log_jacobian, trend
    )


def _without_steep_trend(curve: LightCurve) -> tuple[LightCurve, Floats]:
    if curve.n_points < BUDGET.steep_trend_from:
        return curve, np.zeros(1)
    time = (curve.time - curve.middle) / curve.baseline
    rows = np.array([time**2, time, curve.value])
    rows -= (np.add.reduceat(rows, curve.band_edges[:-1], axis=1) / np.diff(curve.band_edges))[
        :, curve.band
    ]
    size = abs(rows[2]).max() or 1.0
    rows[2] /= size
    products = rows @ rows.T
    slopes = np.linalg.solve(products[:2, :2] + _RIDGE * np.eye(2), products[:2, 2])
    if not slopes @ products[:2, 2] > (1 - BUDGET.steep_trend_left) * products[2, 2]:
        return curve, np.zeros(1)
    trend = np.append(size * slopes, 0.0)
    # What an exact parabola leaves is rounding, which is no signal however regular.
    sigma = np.hypot(0 * time if curve.sigma is None else curve.sigma, _ROUNDING * size)
    return replace(curve, value=curve.value - np.polyval(trend, time), sigma=sigma), trend


def _winsorise(
    value: Floats, variance: Floats, low: float, high: float, margin: float
) -> Winsorised:
    """Values held between `low` and `high`, and doubted from `margin` inside those."""
    kept = np.clip(value, low, high)
    misfit = BUDGET.screen_misfit * max(kept.var(), 1.0)
    return Winsorised(
        kept,
        variance + misfit + (value - np.clip(value, low + margin, high - margin)) ** 2 / 2,
        misfit,
        kept == value,
    )


def _ratio(values: Floats, scale: Floats | float) -> Floats:
    return np.clip(values, -_LARGEST * scale, _LARGEST * scale) / scale


def _fences(ordered: Floats) -> tuple[float, float]:
    skip = max(int(BUDGET.bulk_tail * len(ordered)), 1)
    low, high = ordered[skip], ordered[-1 - skip]
    if low == high:  # Noiseless and flat but for a few points.
        return ordered[0], ordered[-1]
    return low - (high - low), high + (high - low)


def _log_scales(
    value: Floats, sigma: Floats, curve: LightCurve, log_ratio: Floats, spread: Floats
) -> Floats:
    """Each band's log standard deviation, less `log_ratio`, drawn towards that of the others."""
    edges = curve.band_edges
    freedom = np.diff(edges) - 1.0
    own = np.full(len(freedom), np.nan)
    for b in np.flatnonzero(freedom):
        rows = slice(edges[b], edges[b + 1])
        part = value[rows]
        if len(part) >= BUDGET.fewest_fenced:
            part = np.clip(part, *_fences(np.sort(part)))
        if (size := abs(part).max()) > 0:
            part, noise = part / size, _ratio(sigma[rows], size) ** 2
            weight = 1 / (noise + BUDGET.scale_misfit)
            weight /= weight.sum()
            scatter = weight @ (part - weight @ part) ** 2 * (1 + 1 / freedom[b])
            own[b] = (
                np.log(size)
                + np.log(max(scatter - weight @ noise, BUDGET.least_intrinsic * scatter)) / 2
            )
    known = np.isfinite(own)
    if not known.any():  # Flat but for a stray or two.
        return np.full(len(own), np.log(abs(value).max() or 1.0))
    error = np.where(known, np.sqrt(0.5 / np.maximum(freedom, 1)), np.inf)
    own = np.where(known, own - log_ratio, 0.0)
    precision = 1 / (error**2 + spread**2)
    common = precision @ own / precision.sum()
    reach = BUDGET.scale_pull * error
    return own + np.clip((common - own) * (1 - spread**2 * precision), -reach, reach)
