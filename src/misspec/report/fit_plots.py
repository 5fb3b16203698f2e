"""Pictures of fits. Each function draws on the axes given, or on new ones, and returns them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from misspec.errors import InputError
from misspec.report import drawing
from misspec.report.abscissa import Abscissa
from misspec.report.drawing import COLOURS, FAINT, INK, MARKERS, NewFigure

if TYPE_CHECKING:
    from misspec.fitting.fit_result import Fit

_MOST_HISTOGRAMS, _HISTOGRAMS_IN_A_ROW = 12, 3


def plot_fit(fit: "Fit", axes: Any = None) -> Any:
    """The curve, the residuals and the joint region, on as many axes as are given.

    A batch gets a histogram of each parameter instead.
    """
    axes = fit_axes(fit, drawing.shown_figure) if axes is None else axes
    if fit.is_batch:
        for each, name in zip(
            drawing.listed_axes(axes, len(fit.model.names)), fit.model.names, strict=False
        ):
            _plot_histogram(fit, each, name)
        return axes
    listed = drawing.listed_axes(axes, 3)
    plots: list[Callable[..., Axes]] = [plot_curve, plot_residuals, plot_region]
    for each, plot in zip(listed, plots, strict=False):
        plot(fit, each)
    if len(listed) > 1 and listed[0].get_shared_x_axes().joined(*listed[:2]):
        listed[0].set_xlabel("")
    return axes


def fit_axes(fit: "Fit", new_figure: NewFigure) -> Any:
    """The empty axes that suit this fit, in a new figure."""
    if fit.is_batch:
        count = min(len(fit.model.names), _MOST_HISTOGRAMS)
        columns = min(count, _HISTOGRAMS_IN_A_ROW)
        rows = -(-count // columns)
        figure = new_figure(figsize=(3.1 * columns, 2.7 * rows), layout="constrained")
        return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])
    joint = len(_with_errors(fit)) > 1
    figure = new_figure(figsize=(9.2 if joint else 6, 4.4), layout="constrained")
    grid = figure.add_gridspec(2, 1 + joint, height_ratios=(3, 1), width_ratios=(7, 4)[: 1 + joint])
    curve = figure.add_subplot(grid[0, 0])
    curve.tick_params(labelbottom=False)
    axes = [curve, figure.add_subplot(grid[1, 0], sharex=curve)]
    return np.array([*axes, figure.add_subplot(grid[:, 1], box_aspect=1)] if joint else axes)


def plot_curve(fit: "Fit", axes: Axes | None = None, level: float = 0.95) -> Axes:
    """The data, the fitted curve and its pointwise band at `level`.

    A second input with a few levels gets a curve for each. With more inputs than that, the data
    are drawn against the fitted values.
    """
    axes, along = _prepared(fit, axes, fit.response)
    y, sigma, entries = fit.y, fit.sigma, {}
    for (name, rows), colour, marker in zip(along.series.items(), COLOURS, MARKERS, strict=False):
        errors = None if sigma is None else sigma[rows]
        entries[name or "data"] = drawing.draw_points(
            axes, along.values[rows], y[rows], errors, colour if name else INK, marker
        )
        if not np.isfinite(fit.rss):
            continue
        places, values, *ends = along.curve(fit, rows, level)
        (line,) = axes.plot(places, values, color=colour, linewidth=1.6, zorder=3)
        entries |= {} if name else {"fit": line}
        if ends and np.isfinite(ends).any():
            band = axes.fill_between(places, *ends, color=colour, alpha=0.22, linewidth=0)
            entries |= {} if name else {f"{100 * level:g}% band": band}
    drawing.add_legend(axes, entries, loc=_emptier_corner(along, y))
    drawing.warn(axes, [] if fit.status == "ok" else [str(fit.status)])
    return axes


def plot_residuals(fit: "Fit", axes: Axes | None = None) -> Axes:
    """The residuals, in units of sigma if the data have one."""
    sigma = fit.sigma
    axes, along = _prepared(
        fit, axes, "residual" if sigma is None else "residual / \N{GREEK SMALL LETTER SIGMA}"
    )
    residuals = fit.residuals / (1.0 if sigma is None else sigma)
    axes.axhline(0, color=FAINT, linewidth=0.8, zorder=3)
    for (name, rows), colour, marker in zip(along.series.items(), COLOURS, MARKERS, strict=False):
        colour = colour if name else INK
        drawing.draw_points(axes, along.values[rows], residuals[rows], None, colour, marker)
    reach = 1.1 * np.abs(axes.get_ylim()).max()
    axes.set_ylim(-reach, reach)
    return axes


def plot_region(
    fit: "Fit",
    axes: Axes | None = None,
    names: Sequence[str] | None = None,
    levels: Sequence[float] = (0.68, 0.95),
) -> Axes:
    """The joint confidence regions of two parameters, by default the first two with errors."""
    _check_single(fit)
    names = _with_errors(fit)[:2] if names is None else names
    outlines = {level: fit.region(names, level) for level in sorted(levels, reverse=True)}
    axes, entries = drawing.one_axes(axes), {}
    for depth, (level, outline) in enumerate(outlines.items(), start=1):
        shade = (COLOURS[0], 0.4 * depth / len(outlines))
        (patch,) = axes.fill(*outline.T, facecolor=shade, edgecolor=COLOURS[0], linewidth=0.8)
        entries[f"{100 * level:g}% region"] = patch
    chosen = [list(fit.names).index(name) for name in names]
    axes.plot(*fit.params[chosen], "+", color=INK, markersize=8)
    axes.margins(0.1)
    axes.locator_params(nbins=4)
    drawing.label(axes, *names)
    drawing.add_legend(axes, entries, ncols=2, handlelength=1.2, **drawing.ABOVE)
    return axes


def _plot_histogram(fits: "Fit", axes: Axes, name: str) -> None:
    sound = fits.status == "ok"
    values = fits.params[sound, list(fits.names).index(name)]
    if len(values):
        # A few wild fits would squeeze the rest into one bar, so they are piled at the ends.
        low, high = np.quantile(values, [0.05, 0.95])
        values = np.clip(values, low - 2 * (high - low), high + 2 * (high - low))
        slack = 1e-9 * abs(high)  # Fits that agree to rounding still need bins of some width.
        ends = (values.min() - slack, values.max() + slack)
        bins = int(np.clip(np.sqrt(len(values)), 5, 60))
        axes.hist(values, bins, range=ends, color=COLOURS[0], alpha=0.8)
    axes.locator_params(nbins=4)
    drawing.label(axes, name, "fits")
    drawing.warn(axes, [] if sound.all() else [f"{np.sum(~sound):,} troubled, not shown"])


def _prepared(fit: "Fit", axes: Axes | None, quantity: str) -> tuple[Axes, Abscissa]:
    _check_single(fit)
    axes, along = drawing.one_axes(axes), Abscissa.of(fit)
    along.set_scale(axes)
    drawing.label(axes, along.title, quantity)
    return axes, along


def _emptier_corner(along: Abscissa, y: Any) -> str:
    """Matplotlib's own search for a free place takes seconds among many points."""
    if len(y) <= 10_000:
        return "best"
    known = np.isfinite(along.values + y)
    rising = known.sum() > 1 and np.cov(along.values[known], y[known])[0, 1] > 0
    return "upper left" if rising else "upper right"


def _with_errors(fit: "Fit") -> list[str]:
    return [] if fit.model.redundant else list(fit.names[(fit.stderr > 0) & (fit.stderr < np.inf)])


def _check_single(fit: "Fit") -> None:
    if fit.is_batch:
        raise InputError("this plot shows one fit: choose it from the batch, as in fits[0]")
