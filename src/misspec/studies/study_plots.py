"""Pictures of a study. Each function draws on the axes given, or on new ones, and returns them."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.report import drawing
from misspec.report.drawing import LegendEntries, ManyAxes
from misspec.report.panels import COLOURS, FAINT, INK, MARKERS
from misspec.studies.study_tables import StudyTables

if TYPE_CHECKING:
    import pandas as pd

_MOST_LABELS = 12
_DASHES = ("-", "--", ":", "-.")
_BROAD: dict[str, Any] = {"linewidth": 4, "alpha": 0.45}
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_LINEAR_RANGE = 5

# A method's name, its rows of the table, and its colour.
Curve = tuple[str, "pd.DataFrame", str]


def plot_methods(study: StudyTables, axes: ManyAxes | None = None) -> ManyAxes:
    """Coverage, width and, where weightings differ, squared error, with Monte Carlo errors."""
    if axes is None:
        count = 3 if len({weights for weights, _ in study.methods}) > 1 else 2
        figure = drawing.shown_figure((3.2 * count + 1.5, 3.4))
        axes = list(figure.subplots(1, count))
    tables = [study.rows(*method) for method in study.methods]
    least = np.fmin.reduce([rows["squared_error"].to_numpy() for rows in tables])
    panels = (
        ("coverage", 100, 100 * study.level, "coverage (%)"),
        ("relative_width", 1, 1, "width / ideal width"),
        ("squared_error", 1 / least, 1, "squared error / least"),
    )
    places = np.arange(len(least))
    offsets = np.linspace(-0.3, 0.3, len(tables) + 2)[1:-1]
    named = places[:: -(-len(places) // _MOST_LABELS)]
    listed, entries = drawing.listed_axes(axes, 3), {}
    for each, (column, scale, goal, name) in zip(listed, panels, strict=False):
        each.axhline(goal, color=FAINT, linewidth=0.8)
        for (label, rows, colour), offset, marker in zip(
            _styled(study), offsets, cycle(MARKERS), strict=False
        ):
            value, error = (scale * rows[key].to_numpy() for key in (column, f"{column}_mc"))
            error = np.where(np.isfinite(error), error, np.nan)
            entries[label] = each.errorbar(
                places + offset, value, error, fmt=marker, color=colour, markersize=4, linewidth=1
            )
        ticks = [drawing.shortened(label) for label in tables[0].index[named]]
        each.set_xticks(named, ticks, rotation=45, ha="right", **drawing.LITERAL)
        each.set_xlim(-0.5, len(places) - 0.5)
        drawing.label(each, "", name)
    drawing.add_legend(listed[-1], entries, **_BESIDE)
    drawing.warn(listed[0], [status for status in study.statuses if status != "ok"])
    return axes


def plot_outputs(study: StudyTables, axes: ManyAxes | None = None) -> ManyAxes:
    """The three panels of Rivals and Personnaz's figures, then the coverage."""
    at = study.quantities.at
    if at is None or (varies := np.ptp(at.columns[:, 0], axis=-1) > 0).sum() != 1:
        raise InputError("this plot needs a study with outputs `at` several values of one input")
    if axes is None:
        figure = drawing.shown_figure((8.4, 5.2))
        axes = list(figure.subplots(2, 2).flat)
    x, name = at.columns[varies, 0][0], at.names[varies.argmax()]
    order = np.argsort(x)
    curves = [
        (label, rows[rows["kind"] == "output"].iloc[order], colour)
        for label, rows, colour in _styled(study)
    ]
    panels: list[Callable[[Axes, Floats, list[Curve]], str]]
    panels = [_plot_curve, _plot_variance, _plot_spread, partial(_plot_coverage, study.level)]
    for each, plot in zip(drawing.listed_axes(axes, 4), panels, strict=False):
        drawing.label(each, name, plot(each, x[order], curves))
    return axes


def _plot_curve(axes: Axes, x: Floats, curves: list[Curve]) -> str:
    entries = {"truth": axes.plot(x, curves[0][1]["truth"], color=FAINT, **_BROAD)[0]}
    for whose, rows, colour in _by_weights(curves, INK):
        (entries[f"mean fit{whose}"],) = axes.plot(x, rows["target"] + rows["bias"], color=colour)
    drawing.add_legend(axes, entries)
    return "y"


def _plot_variance(axes: Axes, x: Floats, curves: list[Curve]) -> str:
    entries: LegendEntries = {
        f"true{whose}": axes.plot(x, rows["variance"], color=colour, **_BROAD)[0]
        for whose, rows, colour in _by_weights(curves, FAINT)
    }
    entries |= _draw_column(axes, x, curves, "estimated_variance")
    drawing.add_legend(axes, entries, **_BESIDE)
    axes.set_ylim(bottom=0)
    axes.ticklabel_format(axis="y", scilimits=(-2, 3))
    return "mean variance estimate"


def _plot_spread(axes: Axes, x: Floats, curves: list[Curve]) -> str:
    _draw_column(axes, x, curves, "estimated_variance_sd")
    peaks = np.array([rows["estimated_variance_sd"].max() for _, rows, _ in curves])
    # One heavy-tailed estimator would flatten all the others.
    if peaks.max() > _LINEAR_RANGE * peaks.min() > 0:
        least = min(rows["estimated_variance_sd"].min() for _, rows, _ in curves)
        axes.set(yscale="log", ylim=(max(least / 1.5, peaks.min() / 30), peaks.max() * 2))
    else:
        axes.set_ylim(bottom=0)
        axes.ticklabel_format(axis="y", scilimits=(-2, 3))
    return "sd of variance estimate"


def _plot_coverage(level: float, axes: Axes, x: Floats, curves: list[Curve]) -> str:
    axes.axhline(100 * level, color=FAINT, **_BROAD)
    _draw_column(axes, x, curves, "coverage", 100)
    # A narrower range would make Monte Carlo noise look like a fault.
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 100 * level - 6), max(high, min(100 * level + 5.5, 100.5)))
    return "coverage (%)"


def _draw_column(
    axes: Axes, x: Floats, curves: list[Curve], column: str, scale: float = 1.0
) -> LegendEntries:
    """A line for each method, in a band of one Monte Carlo error."""
    entries: LegendEntries = {}
    for (label, rows, colour), dashes in zip(curves, cycle(_DASHES), strict=False):
        value, error = scale * rows[column], scale * rows[f"{column}_mc"]
        axes.fill_between(x, value - error, value + error, color=colour, alpha=0.15, linewidth=0)
        (entries[label],) = axes.plot(x, value, color=colour, linestyle=dashes, linewidth=1.4)
    return entries


def _by_weights(curves: list[Curve], alone: str) -> list[Curve]:
    """One curve for each weighting, since the estimates do not depend on the covariance."""
    first = {rows["weights"].iloc[0]: (rows, colour) for _, rows, colour in reversed(curves)}
    if len(first) == 1:
        return [("", curves[0][1], alone)]
    return [(f", {weights}", *first[weights]) for weights in reversed(first)]


def _styled(study: StudyTables) -> Iterator[Curve]:
    """A name leaves out the weights where all share them."""
    several = len({weights for weights, _ in study.methods}) > 1
    for method, colour in zip(study.methods, cycle(COLOURS), strict=False):
        yield " / ".join(method) if several else method[1], study.rows(*method), colour
