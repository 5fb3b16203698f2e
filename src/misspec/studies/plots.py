"""Pictures of a study. Each function draws on the axes given, or on new ones, and returns them."""

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from misspec.errors import InputError
from misspec.report import drawing
from misspec.report.drawing import COLOURS, FAINT, INK, MARKERS

if TYPE_CHECKING:
    from misspec.studies.result import Study

_MOST_LABELS = 12
_DASHES = ("-", "--", ":", "-.")


def plot_methods(study: "Study", axes: Any = None) -> Any:
    """Coverage, width and root-mean-square error for each quantity, with Monte Carlo errors."""
    axes = _three_axes() if axes is None else axes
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
    drawing.add_legend(listed[-1], entries)
    drawing.warn(listed[0], [status for status in study.statuses if status != "ok"])
    return axes


def plot_outputs(study: "Study", axes: Any = None) -> Any:
    """The three panels of Rivals and Personnaz's figures."""
    at = study.quantities.at
    if at is None or (varies := np.ptp(at.columns[:, 0], axis=-1) > 0).sum() != 1:
        raise InputError("this plot needs a study with outputs `at` several values of one input")
    axes = _three_axes() if axes is None else axes
    x, name = at.columns[varies, 0][0], at.names[varies.argmax()]
    order = np.argsort(x)
    # For each panel, each line's values and style by its name.
    panels: list[dict[str, Any]] = [{"truth": (study.quantities.truth, _broad(FAINT))}, {}, {}]
    several = len({weights for weights, _ in study.methods}) > 1
    for (label, rows, colour), dashes in zip(_styled(study), cycle(_DASHES), strict=False):
        rows = rows[rows["kind"] == "output"]
        whose = f", {rows['weights'].iloc[0]}" * several
        own = {"color": colour if several else INK, "linewidth": 1.2}
        panels[0].setdefault(f"mean fit{whose}", (rows["target"] + rows["bias"], own))
        true = _broad(colour if several else FAINT)
        panels[1].setdefault(f"true variance{whose}", (rows["variance"], true))
        style = {"color": colour, "linestyle": dashes, "linewidth": 1.4}
        panels[1][label] = rows["estimated_variance"], style
        panels[2][label] = rows["estimated_variance_sd"], style
    titles = ("y", "variance of the fit, and mean estimate", "sd of the variance estimate")
    for each, lines, title in zip(drawing.listed_axes(axes, 3), panels, titles, strict=False):
        entries = {
            label: each.plot(x[order], np.asarray(values)[order], **style)[0]
            for label, (values, style) in lines.items()
        }
        if title != titles[0]:
            each.set_ylim(bottom=0)
            each.ticklabel_format(axis="y", scilimits=(-2, 3))
        drawing.label(each, name, title)
        drawing.add_legend(each, entries)
    return axes


def _styled(study: "Study") -> Iterator[tuple[str, Any, str]]:
    """Each method's name, rows and colour. A name leaves out the weights where all share them."""
    several = len({weights for weights, _ in study.methods}) > 1
    for method, colour in zip(study.methods, cycle(COLOURS), strict=False):
        yield " / ".join(method) if several else method[1], study.rows(*method), colour


def _broad(colour: str) -> dict[str, Any]:
    return {"color": colour, "linewidth": 4, "alpha": 0.5}


def _three_axes() -> list[Axes]:
    return list(drawing.shown_figure(figsize=(11, 3.6), layout="constrained").subplots(1, 3))
