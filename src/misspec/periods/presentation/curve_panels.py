"""A light curve against time, and how its bands are told apart."""

from itertools import cycle, islice

import numpy as np

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.findings import FittedCurve
from misspec.report.panels import COLOURS, INK, MARKERS, Axis, Dots, Layer, Line, Panel

# No line crosses a gap that is both this share of the baseline and so many mean steps.
_GAP_SHARE, _GAP_STEPS = 0.03, 8
# The usual filters from blue to red, in the colours that astronomers expect.
_FILTERS = {
    **dict.fromkeys(("u", "U", "B", "BP", "c"), COLOURS[0]),
    **dict.fromkeys(("g", "zg", "V", "G"), COLOURS[2]),
    **dict.fromkeys(("r", "zr", "R", "RP", "o"), COLOURS[1]),
    **dict.fromkeys(("i", "zi", "I"), COLOURS[4]),
    "z": COLOURS[3],
    "y": COLOURS[5],
}


def against_time(found: FittedCurve, background: Floats | None = None, title: str = "") -> Panel:
    """The observations, and any `background` at the same points."""
    curve = found.curve
    layers: list[Layer] = []
    for band, colour, marker in styled_bands(curve):
        rows, name = curve.band == band, (curve.band_names or ("",))[band]
        time, sigma = curve.time[rows], None if curve.sigma is None else curve.sigma[rows]
        layers.append(Dots(time, curve.value[rows], sigma, colour, marker, name))
        if background is not None:
            longest = curve.baseline * max(_GAP_SHARE, _GAP_STEPS / len(time))
            gaps = np.flatnonzero(np.diff(time) > longest) + 1
            x, y = (np.insert(each, gaps, np.nan) for each in (time, background[rows]))
            layers.append(Line(x, y, model_colour(curve, colour), 0.7))
    return Panel(Axis("time"), brightness(found), layers, title, legend="beside")


def with_background(found: FittedCurve, title: str) -> Panel:
    """The line runs at each band's median, which is the level between deep eclipses."""
    curve, background = found.curve, found.background()
    levels = [
        np.median(each) for each in np.split(curve.value - background, curve.band_edges[1:-1])
    ]
    return against_time(found, background + np.take(levels, curve.band), title)


def brightness(found: FittedCurve, limits: tuple[float, float] | None = None) -> Axis:
    return Axis(found.quantity, limits=limits, inverted=found.quantity == "magnitude")


def model_colour(curve: LightCurve, of_band: str) -> str:
    return of_band if curve.n_bands > 1 else INK


def styled_bands(curve: LightCurve) -> list[tuple[int, str, str]]:
    """Each band's number, colour and marker, from blue to red."""
    names = curve.band_names or ("",)
    usual = [_FILTERS[name] for name in names if name in _FILTERS]
    colours = usual if len(set(usual)) == len(names) else islice(cycle(COLOURS), len(names))
    styled = zip(range(len(names)), colours, cycle(MARKERS), strict=False)
    return sorted(styled, key=lambda each: "ugrizy".find(names[each[0]][-1:]))
