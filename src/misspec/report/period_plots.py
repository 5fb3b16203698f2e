"""Pictures of periods. Each function draws on the axes given, or on new ones, and returns them."""

from itertools import cycle, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator, FuncFormatter, LogLocator, NullFormatter

from misspec.arrays import Floats
from misspec.report import drawing, layout
from misspec.report.digits import chance
from misspec.report.drawing import ABOVE, COLOURS, FAINT, INK, MARKERS, NewFigure

if TYPE_CHECKING:
    from misspec.periods.result import PeriodResult

_MOST_FOLDS = 3
_WORTH_FOLDING = 0.01  # The least probability of a rival that is folded unasked.
_COLUMNS = 3_000  # More than a printed page resolves.
_MARKS = {
    "best": ("v", COLOURS[1]),
    "daily alias": ("o", COLOURS[0]),
    "yearly alias": ("s", COLOURS[2]),
    "multiple or fraction": ("D", COLOURS[3]),
    "other candidate": ("x", INK),
}
# The usual filters from blue to red, in the colours that astronomers expect.
_FILTERS = {
    **dict.fromkeys(("u", "U", "B", "BP", "c"), COLOURS[0]),
    **dict.fromkeys(("g", "zg", "V", "G"), COLOURS[2]),
    **dict.fromkeys(("r", "zr", "R", "RP", "o"), COLOURS[1]),
    **dict.fromkeys(("i", "zi", "I"), COLOURS[4]),
    "z": COLOURS[3],
    "y": COLOURS[5],
}


def plot_period(found: "PeriodResult", axes: Any = None) -> Any:
    """The periodogram on the first axes, and a candidate's folded curve on each of the others.

    A result without a period shows its observations against time.
    """
    axes = period_axes(found, drawing.shown_figure) if axes is None else axes
    first, *others = drawing.listed_axes(axes, 100)
    if found.status == "ok":
        plot_periodogram(found, first)
    else:
        _plot_observations(found, first)
    for rank, each in enumerate(others):
        if rank < len(found.candidates):
            plot_folded(found, each, rank)
        else:
            each.set_axis_off()
    return axes


def period_axes(found: "PeriodResult", new_figure: NewFigure) -> Any:
    """The empty axes that suit this result, in a new figure."""
    if found.status != "ok":
        return np.array([new_figure(figsize=(8, 3.5), layout="constrained").add_subplot()])
    rivals = enumerate(found.candidates[:_MOST_FOLDS], start=1)
    count = max((k for k, rival in rivals if rival.probability >= _WORTH_FOLDING), default=1)
    figure = new_figure(figsize=(7 + count, 6.4), layout="constrained")
    grid = figure.add_gridspec(2, count, height_ratios=(2, 3))
    cells = [grid[0, :], *(grid[1, column] for column in range(count))]
    return np.array([figure.add_subplot(cell) for cell in cells])


def plot_periodogram(found: "PeriodResult", axes: Axes | None = None) -> Axes:
    """The share of the variance explained at each period, with the candidates marked by kind."""
    periods, power = _outline(*found.spectrum())
    axes, entries = drawing.one_axes(axes), {}
    axes.plot(periods, power, color=FAINT, linewidth=0.6)
    top = power.max() or 1.0
    # Each kind has its own height, as a yearly alias would otherwise hide behind the best peak.
    kinds = [_kind(candidate.relation) for candidate in found.candidates]
    for row, kind in enumerate(kind for kind in _MARKS if kind in kinds):
        marker, colour = _MARKS[kind]
        places = [c.period for c, own in zip(found.candidates, kinds, strict=True) if own == kind]
        height = top * (1.07 + 0.06 * (len(set(kinds)) - 1 - row))
        axes.vlines(places, 0, height, color=colour, linewidth=0.6, alpha=0.45, zorder=1)
        (entries[kind],) = axes.plot(
            places, [height] * len(places), marker, color=colour, markersize=7 if row == 0 else 4
        )
    axes.set(xscale="log", ylim=(0, top * (1.1 + 0.06 * len(entries))))
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(1.1 * top, 1.001)])
    axes.margins(x=0.01)
    _label_decades_plainly(axes, periods[-1] / periods[0])
    drawing.label(axes, "period", "variance explained")
    drawing.add_legend(axes, entries, ncols=len(entries), handletextpad=0, columnspacing=1, **ABOVE)
    drawing.warn(axes, [name for name, _ in layout.period_alerts(found)])
    return axes


def plot_folded(found: "PeriodResult", axes: Axes | None = None, rank: int = 0) -> Axes:
    """Two cycles of each band, folded at the period of `candidates[rank]`, with the model."""
    bands = found.fold(rank)
    axes, entries = drawing.one_axes(axes), {}
    for band, (colour, marker) in zip(bands, _styles(found), strict=True):
        phase, model_phase = (np.append(p, p + 1) for p in (band.phase, band.model_phase))
        sigma = None if band.sigma is None else np.tile(band.sigma, 2)
        entries[band.name] = drawing.draw_points(
            axes, phase, np.tile(band.value, 2), sigma, colour, marker
        )
        line = colour if len(bands) > 1 else INK
        axes.plot(model_phase, np.tile(band.model_value, 2), color=line, linewidth=1, zorder=3)
    candidate = found.candidates[rank]
    title = f"period {layout.period_text(found, rank)}"
    if not np.isnan(candidate.probability):
        title += f", probability {chance(candidate.probability)}"
    axes.set_title(title, loc="left", fontsize="small")
    axes.set_xlim(0, 2)
    _label_brightness(found, axes, "phase", entries if rank == 0 else {})
    return axes


def _plot_observations(found: "PeriodResult", axes: Axes) -> None:
    curve, entries = found.curve, {}
    for band, (name, style) in enumerate(
        zip(curve.band_names or ("",), _styles(found), strict=True)
    ):
        rows = curve.band == band
        sigma = None if curve.sigma is None else curve.sigma[rows]
        entries[name] = drawing.draw_points(
            axes, curve.time[rows], curve.value[rows], sigma, *style
        )
    _label_brightness(found, axes, "time", entries)
    drawing.warn(axes, [f"no period: {found.status}"])


def _label_brightness(found: "PeriodResult", axes: Axes, x: str, bands: dict[str, Any]) -> None:
    drawing.label(axes, x, "flux" if found.flux else "magnitude")
    axes.yaxis.set_inverted(not found.flux)
    if any(bands):
        names = sorted(bands, key=lambda name: ("ugrizy".find(name[-1:]), name))
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}
        drawing.add_legend(axes, {n: bands[n] for n in names}, handlelength=0.8, **place)


def _styles(found: "PeriodResult") -> list[tuple[str, str]]:
    names = found.curve.band_names or ("",)
    usual = [_FILTERS[name] for name in names if name in _FILTERS]
    colours = usual if len(set(usual)) == len(names) else cycle(COLOURS)
    return list(islice(zip(colours, cycle(MARKERS), strict=False), len(names)))


def _kind(relation: str) -> str:
    if relation in _MARKS:
        return relation
    return "multiple or fraction" if relation else "other candidate"


def _outline(frequency: Floats, power: Floats) -> tuple[Floats, Floats]:
    """Periods in rising order, keeping only the extremes wherever many share a column."""
    order = np.argsort(-frequency, kind="stable")
    periods, power = 1 / frequency[order], np.nan_to_num(power[order])
    if len(periods) <= 2 * _COLUMNS:
        return periods, power
    edges = np.geomspace(periods[0], periods[-1], _COLUMNS, endpoint=False)
    firsts = np.unique(periods.searchsorted(edges))
    extremes = [extreme.reduceat(power, firsts) for extreme in (np.minimum, np.maximum)]
    return periods[firsts].repeat(2), np.column_stack(extremes).ravel()


def _label_decades_plainly(axes: Axes, span: float) -> None:
    steps = (1.0,) if span > 1e3 else (1.0, 2.0, 5.0)
    axes.xaxis.set_major_locator(LogLocator(subs=steps) if span > 10 else AutoLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda period, _: f"{period:.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
