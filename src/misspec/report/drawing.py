"""What all plots share: colours, points, labels and the choice of axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.report.layout import printable

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^vPX"
INK, FAINT, ALARM = "#262626", "#8c8c8c", "#b3261e"
# Users' names are never read as mathtext or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}

_MOST_ERROR_BARS = 2_000
_LONGEST_LABEL = 60

NewFigure = Callable[..., Figure]


def shown_figure(**options: Any) -> Figure:
    """A figure that notebooks and `pyplot.show` display."""
    from matplotlib import pyplot

    return pyplot.figure(**options)


def one_axes(axes: Axes | None) -> Axes:
    return axes or shown_figure(figsize=(6, 4), layout="constrained").add_subplot()


def listed_axes(axes: Any, most: int) -> list[Axes]:
    listed = list(np.ravel(axes))
    if not 1 <= len(listed) <= most or not all(isinstance(each, Axes) for each in listed):
        raise InputError(f"axes must be from 1 to {most} Matplotlib axes")
    return listed


def draw_points(
    axes: Axes, x: Floats, y: Floats, sigma: Floats | None, colour: str, marker: str = "o"
) -> Any:
    """Points that shrink and fade as they crowd, and lose their error bars in the end."""
    crowding = max(len(x) / 100, 1.0)
    size, alpha = max(4.2 * crowding**-0.22, 0.6), max(0.9 * crowding**-0.2, 0.2)
    few = len(x) <= _MOST_ERROR_BARS
    colour = FAINT if colour == INK and not few else colour  # A black crowd would hide the curve.
    if sigma is not None and few:
        axes.errorbar(x, y, sigma, fmt="none", color=colour, alpha=alpha / 2, elinewidth=0.8)
    style: dict[str, Any] = {"color": colour, "markersize": size, "markeredgewidth": 0}
    return axes.plot(x, y, marker, alpha=alpha, rasterized=not few, zorder=2.5, **style)[0]


def label(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(shortened(x), **LITERAL)
    axes.set_ylabel(shortened(y), **LITERAL)


def add_legend(axes: Axes, entries: dict[str, Any], **options: Any) -> None:
    # Names go in afterwards, since Matplotlib hides those that start with an underscore.
    blanks = [""] * len(entries)
    legend = axes.legend(entries.values(), blanks, frameon=False, fontsize="small", **options)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set(text=shortened(name), **LITERAL)
    for line in legend.get_lines():
        line.set(alpha=1, markersize=max(line.get_markersize(), 4))


def warn(axes: Axes, troubles: Sequence[str]) -> None:
    """Name any trouble on the picture itself, which may travel without its summary."""
    if troubles:
        text = ", ".join(troubles).upper()
        axes.set_title(text, loc="right", color=ALARM, fontweight="bold", fontsize="small")


def shortened(text: str) -> str:
    text = printable(text.replace("`", ""))
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."
