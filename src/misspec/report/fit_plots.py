"""A fit's panels, one at a time. Each is drawn on the axes given, or on new ones."""

from collections.abc import Sequence
from typing import Protocol

from matplotlib.axes import Axes

from misspec.report.drawing import draw_panel
from misspec.report.panels import Panel


class FitPanels(Protocol):
    def curve_panel(self, level: float) -> Panel: ...
    def residual_panel(self) -> Panel: ...
    def region_panel(self, names: Sequence[str] | None, levels: Sequence[float]) -> Panel: ...


def plot_curve(fit: FitPanels, axes: Axes | None = None, level: float = 0.95) -> Axes:
    """The data, the fitted curve and its pointwise band at `level`."""
    return draw_panel(fit.curve_panel(level), axes)


def plot_residuals(fit: FitPanels, axes: Axes | None = None) -> Axes:
    """The residuals, in units of sigma if the data have one."""
    return draw_panel(fit.residual_panel(), axes)


def plot_region(
    fit: FitPanels,
    axes: Axes | None = None,
    names: Sequence[str] | None = None,
    levels: Sequence[float] = (0.68, 0.95),
) -> Axes:
    """The joint confidence regions of two parameters, by default the first two with errors."""
    return draw_panel(fit.region_panel(names, levels), axes)
