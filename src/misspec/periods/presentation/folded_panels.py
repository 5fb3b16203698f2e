"""A light curve folded at a period: whole, and close to its dip."""

from math import isnan

import numpy as np

from misspec.arrays import Floats
from misspec.errors import FitError
from misspec.periods.findings import PeriodFindings
from misspec.periods.presentation.curve_panels import brightness, model_colour, styled_bands
from misspec.periods.presentation.period_wording import may_be_noise, period_text
from misspec.report.digits import chance
from misspec.report.panels import COLOURS, Axis, Dots, Layer, Line, Marks, Panel

_NARROW = 0.05  # A dip that takes less of the cycle is a mere spike in the whole fold.
_DURATIONS_SHOWN = 2.5  # On either side of a dip's middle.
_MODEL_POINTS = 400
_BINS, _LEAST_IN_A_BIN = 40, 8
_SCATTERS_SHOWN = 8  # Median deviations. Strays beyond them would flatten a shallow dip.


def folded(found: PeriodFindings, rank: int) -> Panel:
    """Two cycles of each band, folded at the period of `candidates[rank]`, with the model."""
    bands = found.fold(rank)
    layers: list[Layer] = []
    for index, colour, marker in styled_bands(found.curve):
        band = bands[index]
        phase, model_phase = (np.append(p, p + 1) for p in (band.phase, band.model_phase))
        sigma = None if band.sigma is None else np.tile(band.sigma, 2)
        layers += [
            Dots(phase, np.tile(band.value, 2), sigma, colour, marker, band.name),
            Line(model_phase, np.tile(band.model_value, 2), model_colour(found.curve, colour), 1),
        ]
    title = f"period {period_text(found, rank)}"
    if may_be_noise(found.false_alarm):
        title += ", not significant"
    elif not isnan(probability := found.candidates[rank].probability):
        title += f", probability {chance(probability)}"
    x, y = Axis("phase", limits=(0, 2)), brightness(found)
    return Panel(x, y, layers, title, legend="beside" if rank == 0 else None)


def has_narrow_dip(found: PeriodFindings) -> bool:
    return 0 < found.duration < _NARROW * found.period


def dip(found: PeriodFindings) -> Panel:
    """The points near the deepest dip, less the background, with the model."""
    if not found.duration > 0:
        raise FitError("there is no dip to draw: the fitted shape has none")
    curve, half = found.curve, found.period / 2
    reach = min(_DURATIONS_SHOWN * found.duration, half)
    offset = (curve.time - found.epoch + half) % found.period - half
    value, grid = curve.value - found.background(), np.linspace(-reach, reach, _MODEL_POINTS)
    layers: list[Layer] = []
    extremes = []
    for band, colour, marker in styled_bands(curve):
        rows = (curve.band == band) & (abs(offset) <= reach)
        name = (curve.band_names or ("",))[band]
        model = found.predict(found.epoch + grid, name, background=False)
        x, y, sigma = offset[rows], value[rows], None if curve.sigma is None else curve.sigma[rows]
        is_crowd = len(x) >= _BINS * _LEAST_IN_A_BIN
        layers += [
            Dots(x, y, None if is_crowd else sigma, colour, marker, name),
            Line(grid, model, model_colour(curve, colour), 1),
        ]
        if is_crowd and curve.n_bands == 1:
            layers.append(Marks(*_bin_means(x, y), COLOURS[1], "o", 3))
        room = _SCATTERS_SHOWN * np.median(abs(y - np.interp(x, grid, model))) if len(x) else 0.0
        room += np.ptp(model) / 10
        extremes += [model.min() - room, model.max() + room]
    along = Axis("time from mid-dip", limits=(-reach, reach))
    up = brightness(found, (min(extremes), max(extremes)))
    return Panel(along, up, layers, f"dip at period {period_text(found, 0)}", legend=None)


def _bin_means(x: Floats, y: Floats) -> tuple[list[float], list[float]]:
    bins = np.array_split(x.argsort(), _BINS)
    return [x[rows].mean() for rows in bins], [y[rows].mean() for rows in bins]
