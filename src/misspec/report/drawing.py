"""Panels and sheets on Matplotlib's axes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter
from numpy.typing import NDArray

from misspec.errors import InputError
from misspec.report import panels
from misspec.report.panels import (
    ALARM,
    COLOURS,
    FAINT,
    INK,
    Axis,
    Dots,
    Layer,
    Layout,
    Panel,
    Sheet,
)
from misspec.report.phrases import printable

# Users' names are never read as mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_IN_FULL = "{x:.10g}"
_ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}

_MOST_ERROR_BARS = 2_000
_LONGEST_LABEL = 60
# Matplotlib's own search for a free place for the legend takes seconds among more points.
_MOST_TO_SEARCH = 10_000

ManyAxes = Axes | Sequence[Axes] | NDArray[np.object_]
LegendEntries = dict[str, Artist | Container]


def shown_figure(size: tuple[float, float]) -> Figure:
    """A figure that notebooks and `pyplot.show` display."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def hidden_figure(size: tuple[float, float]) -> Figure:
    return Figure(figsize=size, layout="constrained")


def one_axes(axes: Axes | None) -> Axes:
    return axes or shown_figure((6, 4)).add_subplot()


def listed_axes(axes: ManyAxes, most: int) -> list[Axes]:
    listed = list(np.ravel(np.asarray(axes, object)))
    if not 1 <= len(listed) <= most or not all(isinstance(each, Axes) for each in listed):
        raise InputError(f"axes must be from 1 to {most} Matplotlib axes")
    return listed


def empty_axes(
    layout: Layout, new_figure: Callable[[tuple[float, float]], Figure] = shown_figure
) -> NDArray[np.object_]:
    figure = new_figure(layout.size)
    spec = figure.add_gridspec(
        len(layout.heights),
        len(layout.widths),
        height_ratios=layout.heights,
        width_ratios=layout.widths,
    )
    axes: list[Axes] = []
    for cell in layout.cells:
        above = axes[-1] if cell.under else None
        aspect = 1 if cell.square else None
        axes.append(
            figure.add_subplot(spec[cell.row, cell.column], sharex=above, box_aspect=aspect)
        )
        if above:
            above.tick_params(labelbottom=False)
    return np.array(axes)


def draw_sheet(sheet: Sheet, axes: ManyAxes) -> None:
    """Fill the axes in order, and blank those that are left over."""
    listed, remaining = listed_axes(axes, sheet.most_axes), iter(sheet.panels)
    for each in listed:
        if panel := next(remaining, None):
            draw_panel(panel, each)
        else:
            each.set_axis_off()
    if len(listed) > 1 and listed[0].get_shared_x_axes().joined(*listed[:2]):
        listed[0].set_xlabel("")


def draw_panel(panel: Panel, axes: Axes | None = None) -> Axes:
    axes = one_axes(axes)
    _set_scale(axes, panel.x)
    entries: LegendEntries = {}
    for layer in panel.layers:
        artist = _draw_layer(axes, layer)
        entries |= {layer.label: artist} if layer.label else {}
    _set_ranges(axes, panel.x, panel.y)
    if panel.few_ticks:
        axes.locator_params(axis="both" if panel.x.scale == "linear" else "y", nbins=4)
    if panel.legend == "above":  # It stands where a common factor would be written.
        axes.yaxis.set_major_formatter(_IN_FULL)
    label(axes, panel.x.label, panel.y.label)
    axes.set_title(shortened(panel.title), loc="left", fontsize="small", **LITERAL)
    if entries and panel.legend:
        add_legend(axes, entries, **_legend_options(panel, len(entries)))
    warn(axes, panel.troubles)
    return axes


def _draw_layer(axes: Axes, layer: Layer) -> Artist | Container:
    match layer:
        case Dots():
            return draw_dots(axes, layer)
        case panels.Line(x, y, colour, width, behind):
            return axes.plot(x, y, color=colour, linewidth=width, zorder=2 if behind else 3)[0]
        case panels.Shade(x, lower, upper, colour):
            return axes.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0)
        case panels.Outline(corners, opacity):
            shade = (COLOURS[0], opacity)
            return axes.fill(*corners.T, facecolor=shade, edgecolor=COLOURS[0], linewidth=0.8)[0]
        case panels.Marks(x, y, colour, marker, size, stems):
            if stems:
                axes.vlines(x, 0, y, color=colour, linewidth=0.6, alpha=0.45, zorder=1)
            return axes.plot(x, y, marker, color=colour, markersize=size)[0]
        case panels.Tags(x, y, texts):
            style = {"textcoords": "offset points", "ha": "center", "fontsize": "small", **LITERAL}
            tags = zip(texts, zip(x, y, strict=True), strict=False)
            return Container([axes.annotate(*tag, xytext=(0, 4), **style) for tag in tags])
        case panels.Histogram(values, bins, ends):
            axes.hist(values, bins, range=ends, color=COLOURS[0], alpha=0.8)
            return axes.containers[-1]
        case panels.Level(height):
            return axes.axhline(height, color=FAINT, linewidth=0.8, zorder=3)


def draw_dots(axes: Axes, dots: Dots) -> Artist:
    """Points that shrink and fade as they crowd, and lose their error bars in the end."""
    x, y, colour = dots.x, dots.y, dots.colour
    crowding = max(len(x) / 100, 1.0)
    size, alpha = max(4.2 * crowding**-0.22, 0.6), max(0.9 * crowding**-0.2, 0.2)
    few = len(x) <= _MOST_ERROR_BARS
    colour = FAINT if colour == INK and not few else colour  # A black crowd would hide the curve.
    if few and not (dots.sigma is None and dots.x_sigma is None):
        errors = dots.sigma, dots.x_sigma
        axes.errorbar(x, y, *errors, fmt="none", color=colour, alpha=alpha / 2, elinewidth=0.8)
    style: dict[str, Any] = {"color": colour, "markersize": size, "markeredgewidth": 0}
    return axes.plot(x, y, dots.marker, alpha=alpha, rasterized=not few, zorder=2.5, **style)[0]


def _set_scale(axes: Axes, x: Axis) -> None:
    if x.linear_below is not None:
        axes.set_xscale("symlog", linthresh=x.linear_below, linscale=0.7)
    elif x.scale != "linear":
        axes.set_xscale("log")


def _set_ranges(axes: Axes, x: Axis, y: Axis) -> None:
    if x.limits:
        axes.set_xlim(x.limits)
    if x.scale == "plain-log":
        axes.margins(x=0.01)
        _number_decades_plainly(axes, axes.dataLim.x1 / axes.dataLim.x0)
    if y.scale == "log":
        axes.set_yscale("log")
    if y.limits:
        axes.set_ylim(y.limits)
    if y.centred:
        reach = 1.1 * np.abs(axes.get_ylim()).max()
        axes.set_ylim(-reach, reach)
    if y.highest_tick is not None:
        axes.set_yticks([tick for tick in axes.get_yticks() if tick <= y.highest_tick])
    axes.yaxis.set_inverted(y.inverted)


def _number_decades_plainly(axes: Axes, span: float) -> None:
    steps = (1.0,) if span > 1e3 else (1.0, 2.0, 5.0)
    axes.xaxis.set_major_locator(LogLocator(subs=steps) if span > 10 else AutoLocator())
    axes.xaxis.set_major_formatter(_IN_FULL)
    axes.xaxis.set_minor_formatter(NullFormatter())


def _legend_options(panel: Panel, count: int) -> dict[str, Any]:
    if panel.legend == "above":
        return _ABOVE | {"ncols": count, "handlelength": 1.2, "handletextpad": 0.4}
    if panel.legend == "beside":
        return _BESIDE | {"handlelength": 0.8}
    dots = [np.array([each.x, each.y]) for each in panel.layers if isinstance(each, Dots)]
    if sum(each.shape[1] for each in dots) <= _MOST_TO_SEARCH:
        return {"loc": "best"}
    return {"loc": "upper left" if np.cov(np.hstack(dots))[0, 1] > 0 else "upper right"}


def label(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(shortened(x), **LITERAL)
    axes.set_ylabel(shortened(y), **LITERAL)


def add_legend(axes: Axes, entries: Mapping[str, Artist | Container], **options: Any) -> None:
    # Names go in afterwards, since Matplotlib hides those that start with an underscore.
    blanks = [""] * len(entries)
    legend = axes.legend(entries.values(), blanks, frameon=False, fontsize="small", **options)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set(text=shortened(name), **LITERAL)
    for line in legend.get_lines():
        line.set(alpha=1, markersize=max(line.get_markersize(), 4))


def warn(axes: Axes, troubles: Sequence[str]) -> None:
    if troubles:
        text = ", ".join(troubles).upper()
        axes.set_title(text, loc="right", color=ALARM, fontweight="bold", fontsize="small")


def shortened(text: str) -> str:
    text = printable(text.replace("`", ""))
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."
