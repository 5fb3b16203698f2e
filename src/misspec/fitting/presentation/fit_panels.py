"""What is drawn of a fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, starmap

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.fitting.intervals.inference import FitInference
from misspec.fitting.presentation.abscissa import Abscissa
from misspec.report.panels import (
    ALARM,
    COLOURS,
    INK,
    MARKERS,
    Axis,
    Cell,
    Dots,
    Histogram,
    Layer,
    Layout,
    Level,
    Line,
    Marks,
    Outline,
    Panel,
    Shade,
    Sheet,
)

_MOST_HISTOGRAMS, _HISTOGRAMS_IN_A_ROW = 12, 3
MOST_SMALL_PANELS, _SMALL_IN_A_ROW = 96, 8
_MOST_IN_A_LEGEND = 14
_REGION_IN_VIEW = 3.0  # Times the reach of the unbent ellipse.
_CURVE_OVER_RESIDUALS = (Cell(0, 0), Cell(1, 0, under=True))


def sheet(fit: FitInference) -> Sheet:
    """The curve, the residuals and the joint region. A batch gets a histogram of each parameter."""
    if fit.is_batch:
        names = fit.model.names
        layout = Layout.even(min(len(names), _MOST_HISTOGRAMS), _HISTOGRAMS_IN_A_ROW, (3.1, 2.7))
        return Sheet("Plots of the fit", layout, (_histogram(fit, n) for n in names), len(names))
    layout = Layout((6, 4.4), (3, 1), (1,), _CURVE_OVER_RESIDUALS)
    if len(_with_errors(fit)) > 1:
        beside = Cell(slice(None), 1, square=True)
        layout = Layout((9.2, 4.4), (3, 1), (7, 4), (*_CURVE_OVER_RESIDUALS, beside))
    return Sheet("Plots of the fit", layout, _panels(fit), 3)


def small_panels(fits: Mapping[str, FitInference]) -> Sheet:
    """The curve of each fit, under its label."""
    in_a_row = int(np.clip(np.ceil(np.sqrt(len(fits))), min(len(fits), 3), _SMALL_IN_A_ROW))
    layout = Layout.even(len(fits), in_a_row, (2.7, 2.1))

    def small(k: int, label: str) -> Panel:
        panel = curve(fits[label], 0.95)
        x = panel.x if k + in_a_row >= len(fits) else replace(panel.x, label="")
        y = panel.y if k % in_a_row == 0 else replace(panel.y, label="")
        return replace(panel, x=x, y=y, title=label, legend=None, few_ticks=True)

    return Sheet("The fit of each group", layout, starmap(small, enumerate(fits)), len(fits))


def _panels(fit: FitInference) -> Iterator[Panel]:
    yield curve(fit, 0.95)
    yield residuals(fit)
    linear = {fit.model.names[j] for j in fit.model.linear}
    shaping = [name for name in _with_errors(fit) if name not in linear]
    yield region(fit, shaping[:2] if len(shaping) > 1 else None, (0.68, 0.95))


def curve(fit: FitInference, level: float) -> Panel:
    """The data, the fitted curve and its pointwise band at `level`.

    Each group, each part of a complex y and each of a second input's few levels gets a curve. With
    more inputs than that, the data are drawn against the fitted values.
    """
    _check_single(fit)
    along, y, sigma = Abscissa.of(fit), fit.y, fit.sigma
    layers: list[Layer] = []
    few, far = len(along.series) <= len(COLOURS), fit.set_aside
    for name, rows, colour, marker in _styled(along):
        kept, ink = rows[~far[rows]], colour if name else INK
        up, across = (None if each is None else each[kept] for each in (sigma, along.sigma))
        layers.append(Dots(along.values[kept], y[kept], up, ink, marker, name or "data", across))
        if not np.isfinite(fit.rss):
            continue
        drawn = along.curve(fit, rows, level if few else None)
        layers.append(
            Line(
                drawn.places, drawn.values, colour, 1.6 if few else 0.9, label="" if name else "fit"
            )
        )
        if drawn.band is not None:
            label = "" if name else f"{100 * level:g}% band"
            layers.append(Shade(drawn.places, drawn.band[0], drawn.band[1], colour, label))
    layers += _set_aside(fit, along, y, "set aside")
    troubles = [] if fit.status == "ok" else [str(fit.status)]
    title = f"the first {len(along.series)} groups" if along.unshown else ""
    panel = Panel(along.axis, Axis(fit.response), layers, title, troubles)
    if few:
        return panel
    return replace(panel, legend="beside" if len(along.series) <= _MOST_IN_A_LEGEND else None)


def residuals(fit: FitInference) -> Panel:
    _check_single(fit)
    along, sigma = Abscissa.of(fit), fit.sigma
    scaled = fit.residuals / (1.0 if sigma is None else sigma)
    layers: list[Layer] = [Level(0)]
    far = fit.set_aside
    for name, rows, colour, marker in _styled(along):
        kept = rows[~far[rows]]
        layers.append(Dots(along.values[kept], scaled[kept], None, colour if name else INK, marker))
    layers += _set_aside(fit, along, scaled, "")
    label = "residual" if sigma is None else "residual / \N{GREEK SMALL LETTER SIGMA}"
    return Panel(along.axis, Axis(label, centred=True), layers)


def region(fit: FitInference, names: Sequence[str] | None, levels: Sequence[float]) -> Panel:
    _check_single(fit)
    names = _with_errors(fit)[:2] if names is None else names
    outlines = {level: fit.region(names, level) for level in sorted(levels, reverse=True)}
    layers: list[Layer] = [
        Outline(outlines[level], 0.4 * depth / len(levels), f"{100 * level:g}% region")
        for depth, level in enumerate(outlines, start=1)
    ]
    x, y = names
    layers.append(Marks([float(fit[x])], [float(fit[y])], INK, "+", 8))
    # A region may be open, and its near end is what the data have to say.
    centre, outline = np.array([fit[x], fit[y]]), outlines[max(levels)]
    reach = _REGION_IN_VIEW * np.abs(fit.region(names, max(levels), method="wald") - centre).max(0)
    low, high = (
        np.maximum(outline.min(0), centre - reach),
        np.minimum(outline.max(0), centre + reach),
    )
    views = np.transpose([low - (high - low) / 10, high + (high - low) / 10])
    across, up = (
        Axis(name, limits=tuple(view) if view[0] < view[1] else None)
        for name, view in zip(names, views, strict=True)
    )
    return Panel(across, up, layers, legend="above", few_ticks=True)


def _histogram(fits: FitInference, name: str) -> Panel:
    sound = fits.status == "ok"
    values, layers = fits[name][sound], []
    if len(values):
        # A few wild fits would squeeze the rest into one bar, so they are piled at the ends.
        low, high = np.quantile(values, [0.05, 0.95])
        values = np.clip(values, low - 2 * (high - low), high + 2 * (high - low))
        slack = 1e-9 * abs(high)  # Fits that agree to rounding still need bins of some width.
        ends = (values.min() - slack, values.max() + slack)
        layers.append(Histogram(values, int(np.clip(np.sqrt(len(values)), 5, 60)), ends))
    troubles = [] if sound.all() else [f"{np.sum(~sound):,} troubled, not shown"]
    return Panel(Axis(name), Axis("fits"), layers, troubles=troubles, few_ticks=True)


def _styled(along: Abscissa) -> Iterator[tuple[str, Ints, str, str]]:
    """Each series' name, rows, colour and marker. The two cycles differ in length."""
    return zip(along.series, along.series.values(), cycle(COLOURS), cycle(MARKERS), strict=False)


def _set_aside(fit: FitInference, along: Abscissa, y: Floats, label: str) -> list[Layer]:
    far = fit.set_aside
    marks = Marks(along.values[far].tolist(), y[far].tolist(), ALARM, "x", 5, label=label)
    return [marks] if far.any() else []


def _with_errors(fit: FitInference) -> list[str]:
    return [] if fit.model.redundant else list(fit.names[(fit.stderr > 0) & (fit.stderr < np.inf)])


def _check_single(fit: FitInference) -> None:
    if fit.is_batch:
        raise InputError("this plot shows one fit: choose it from the batch, as in fits[0]")
