"""The pictures that only Long's paper needs."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from misspec.arrays import Floats
from misspec.report import drawing
from misspec.report.panels import COLOURS, FAINT, INK, MARKERS, Dots

if TYPE_CHECKING:
    import pandas as pd

    from misspec.report.drawing import ManyAxes


def plot_clouds(
    clouds: dict[str, "pd.DataFrame"], target: Floats, ellipses: dict[str, tuple[Floats, Floats]]
) -> "ManyAxes":
    """Each weighting's estimates, with the 95% ellipse of a (centre, covariance) if it has one."""
    figure = drawing.shown_figure((10, 3.1))
    axes = figure.subplots(1, len(clouds), sharex=True, sharey=True)
    angle = np.linspace(0, 2 * np.pi, 200)
    circle = np.sqrt(chdtri(2, 0.05)) * np.array([np.cos(angle), np.sin(angle)])
    entries = {}
    for each, (name, cloud) in zip(axes, clouds.items(), strict=True):
        x, y = cloud.to_numpy().T
        entries["estimates"] = drawing.draw_dots(each, Dots(x, y, colour=COLOURS[0]))
        if name in ellipses:
            centre, cov = ellipses[name]
            outline = centre[:, None] + np.linalg.cholesky(cov) @ circle
            (entries["asymptotic 95% region"],) = each.plot(*outline, color=COLOURS[1], zorder=3)
        (entries["best approximation"],) = each.plot(*target, "+", color=INK, ms=10, zorder=4)
        each.set_title(f"{name.replace('sigma^2', 'σ²')} weights", fontsize="medium")
        drawing.label(each, *cloud.columns)
        each.label_outer()
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=3, frameon=False)
    return axes


def plot_shares(
    least_squares: "pd.DataFrame", published: Floats, ours: "pd.DataFrame", count: int
) -> "ManyAxes":
    """The share of periods found against the number of points."""
    axes, points = drawing.one_axes(None), ours.index
    entries: drawing.LegendEntries = {}
    for name, colour, marker in zip(ours.columns[::-1], COLOURS[1::-1], MARKERS, strict=False):
        error = np.sqrt(ours[name] * (1 - ours[name]) / count)
        entries[name] = axes.errorbar(points, ours[name], error, color=colour, marker=marker)
    lines = axes.plot(points, least_squares, color=FAINT, linewidth=0.8, zorder=1)
    entries["least squares, nine variants"] = lines[0]
    entries["as published"] = axes.plot(points, published, ".", color=INK, ms=4, zorder=1.5)[0]
    axes.set(xticks=points, ylim=(0, 1.02))
    drawing.label(axes, "points in the light curve", "share of periods found within 1%")
    drawing.add_legend(axes, entries, loc="lower right")
    return axes
