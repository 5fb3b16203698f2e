"""Each band's centre and scale, judged so that wild points cannot sway them."""

from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.settings import BUDGET
from misspec.runtime.kernels import helper, subroutine

_LARGEST = 1e6  # Values and errors are cut off at this many standard deviations.
_BULK_TAIL, _FEWEST_FENCED = BUDGET.bulk_tail, BUDGET.fewest_fenced
_MISFIT, _LEAST_INTRINSIC, _PULL = BUDGET.scale_misfit, BUDGET.least_intrinsic, BUDGET.scale_pull


class BandScales(NamedTuple):
    centre: Floats
    scale: Floats
    value: Floats  # Of each point, in those units; and so is its error's variance.
    variance: Floats


def scale_bands(curve: LightCurve, log_ratio: Floats, spread: Floats) -> BandScales:
    """For bands that should have the log amplitudes `log_ratio`, within `spread`."""
    n, bands, value = curve.n_points, curve.n_bands, curve.value
    sigma = np.zeros(n) if curve.sigma is None else curve.sigma
    ordered = value[np.lexsort((value, curve.band))]
    scales = BandScales(np.empty(bands), np.empty(bands), np.empty(n), np.empty(n))
    _fill_scales(value, sigma, ordered, curve.band_edges, log_ratio, spread, scales)
    return scales


@helper
def fences(ordered: Floats) -> tuple[float, float]:
    """They stand the range of the bulk beyond it."""
    skip = max(int(_BULK_TAIL * len(ordered)), 1)
    low, high = ordered[skip], ordered[-1 - skip]
    if low == high:  # Noiseless and flat but for a few points.
        return ordered[0], ordered[-1]
    return low - (high - low), high + (high - low)


@subroutine
def _fill_scales(
    value: Floats,
    sigma: Floats,
    ordered: Floats,
    edges: Ints,
    log_ratio: Floats,
    spread: Floats,
    out: BandScales,
) -> None:
    """Each band's own log scale, less `log_ratio`, is drawn towards that of the others."""
    own, total, moment, largest = out.scale, 0.0, 0.0, 0.0
    for b in range(len(own)):
        first, last = edges[b], edges[b + 1]
        centre = ordered[(first + last - 1) // 2] / 2 + ordered[(first + last) // 2] / 2
        for i in range(first, last):
            out.value[i], ordered[i] = value[i] - centre, ordered[i] - centre
            largest = max(largest, abs(ordered[i]))
        own[b] = _log_scale(out.value[first:last], sigma[first:last], ordered[first:last])
        out.centre[b], own[b] = centre, own[b] - log_ratio[b]
        if np.isfinite(own[b]):
            precision = 1 / (0.5 / (last - first - 1) + spread[b] ** 2)
            total, moment = total + precision, moment + precision * own[b]
    for b in range(len(own)):
        # With no band known, the curve is flat but for a stray or two.
        log_scale = moment / total if total else np.log(largest if largest else 1.0)
        if np.isfinite(own[b]):
            error = np.sqrt(0.5 / (edges[b + 1] - edges[b] - 1))
            pull = (log_scale - own[b]) * error**2 / (error**2 + spread[b] ** 2)
            log_scale = own[b] + min(max(pull, -_PULL * error), _PULL * error)
        out.scale[b] = scale = np.exp(log_scale + log_ratio[b])
        for i in range(edges[b], edges[b + 1]):
            out.value[i], out.variance[i] = (
                _ratio(out.value[i], scale),
                _ratio(sigma[i], scale) ** 2,
            )


@helper
def _log_scale(value: Floats, sigma: Floats, ordered: Floats) -> float:
    """The log of the part of a band's standard deviation that is the star's own, or NaN."""
    low, high = fences(ordered) if len(value) >= _FEWEST_FENCED else (-np.inf, np.inf)
    size = max(-max(low, ordered[0]), min(high, ordered[-1]))
    if not size > 0:
        return np.nan
    total = mean = squares = noise = 0.0
    for i in range(len(value)):
        part, variance = min(max(value[i], low), high) / size, _ratio(sigma[i], size) ** 2
        weight, gap = 1 / (variance + _MISFIT), part - mean
        total, noise = total + weight, noise + weight * variance
        mean += gap * weight / total
        squares += weight * gap * (part - mean)
    scatter = squares * len(value) / (len(value) - 1)
    return np.log(size) + np.log(max(scatter - noise, _LEAST_INTRINSIC * scatter) / total) / 2


@helper
def _ratio(value: float, scale: float) -> float:
    return min(max(value, -_LARGEST * scale), _LARGEST * scale) / scale
