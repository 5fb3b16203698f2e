"""What a result fills in to be printed, shown in a notebook, plotted and reported."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from misspec.report.markup import as_fragment
from misspec.report.panels import Sheet
from misspec.report.sections import Section
from misspec.report.terminal import as_text

if TYPE_CHECKING:
    from misspec.report.drawing import ManyAxes


class Summarised(ABC):
    @abstractmethod
    def section(self) -> Section:
        """The record that summaries are made from."""

    def summary(self) -> str:
        """The result in words."""
        return as_text(self.section())

    def _repr_html_(self) -> str:
        return as_fragment(self.section())


class Illustrated(Summarised):
    @abstractmethod
    def sheet(self) -> Sheet:
        """The record that plots are made from."""

    def appendices(self) -> list[Section]:
        """What a report adds below the plots."""
        return []

    def plot(self, axes: "ManyAxes | None" = None) -> Any:
        """Draw on as many Matplotlib axes as are given, or on an array of new ones; return them."""
        from misspec.report.drawing import draw_sheet, empty_axes

        sheet = self.sheet()
        axes = empty_axes(sheet.layout) if axes is None else axes
        draw_sheet(sheet, axes)
        return axes
