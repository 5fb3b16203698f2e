"""A period's panels, one at a time. Each is drawn on the axes given, or on new ones."""

from typing import Protocol

from matplotlib.axes import Axes

from misspec.report.drawing import draw_panel
from misspec.report.panels import Panel


class PeriodPanels(Protocol):
    def periodogram_panel(self) -> Panel: ...
    def folded_panel(self, rank: int) -> Panel: ...
    def dip_panel(self) -> Panel: ...
    def background_panel(self) -> Panel: ...


def plot_periodogram(found: PeriodPanels, axes: Axes | None = None) -> Axes:
    """The share of the variance explained at each period, with the candidates marked by kind."""
    return draw_panel(found.periodogram_panel(), axes)


def plot_folded(found: PeriodPanels, axes: Axes | None = None, rank: int = 0) -> Axes:
    """Two cycles of each band, folded at the period of `candidates[rank]`, with the model."""
    return draw_panel(found.folded_panel(rank), axes)


def plot_dip(found: PeriodPanels, axes: Axes | None = None) -> Axes:
    """The deepest dip of the folded curve, close up."""
    return draw_panel(found.dip_panel(), axes)


def plot_background(found: PeriodPanels, axes: Axes | None = None) -> Axes:
    """The data against time, with all that is fitted but the signal."""
    return draw_panel(found.background_panel(), axes)
