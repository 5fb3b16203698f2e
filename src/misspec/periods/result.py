"""What a period search returns."""

from dataclasses import dataclass

from misspec.periods.findings import PeriodFindings
from misspec.periods.presentation import folded_panels, period_panels, period_rows
from misspec.periods.presentation.period_wording import period_section
from misspec.report.panels import Panel, Sheet
from misspec.report.sections import Section
from misspec.report.shown import Illustrated


@dataclass(frozen=True)
class PeriodResult(PeriodFindings, Illustrated):
    """A light curve's period and how far to trust it, with its summary and plots.

    `PeriodFindings` lists the attributes.
    """

    def scalars(self) -> dict[str, object]:
        """One flat row, as in a survey's results. Flags are joined by commas.

        The amplitude and the mean are those of `band`, which has the most points.
        """
        return period_rows.scalars(self)

    def section(self) -> Section:
        return period_section(self)

    def sheet(self) -> Sheet:
        return period_panels.sheet(self)

    def periodogram_panel(self) -> Panel:
        return period_panels.periodogram(self)

    def folded_panel(self, rank: int = 0) -> Panel:
        return folded_panels.folded(self, rank)

    def dip_panel(self) -> Panel:
        return folded_panels.dip(self)

    def background_panel(self) -> Panel:
        return period_panels.background(self)
