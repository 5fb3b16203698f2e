"""What a period search returns."""

from dataclasses import dataclass

from misspec.periods.findings import PeriodFindings
from misspec.periods.presentation import period_panels
from misspec.periods.presentation.period_wording import period_section
from misspec.report.panels import Panel, Sheet
from misspec.report.sections import Section
from misspec.report.shown import Illustrated

# The columns of one output row, in order.
SCALARS: dict[str, type] = {
    "period": float,
    "period_err": float,
    "probability": float,
    "false_alarm": float,
    "class_probability": float,
    "status": str,
    "flags": str,
    "n_points": int,
    "n_dropped": int,
    "min_period": float,
    "max_period": float,
    "method": str,
}


@dataclass(frozen=True)
class PeriodResult(PeriodFindings, Illustrated):
    """A light curve's period and how far to trust it, with its summary and plots.

    `PeriodFindings` lists the attributes.
    """

    def scalars(self) -> dict[str, object]:
        """One flat row, with the names and types of `SCALARS`. Flags are joined by commas."""
        derived = {
            "flags": ",".join(self.flags),
            "min_period": self.period_range[0],
            "max_period": self.period_range[1],
        }
        return {
            name: kind(derived[name] if name in derived else getattr(self, name))
            for name, kind in SCALARS.items()
        }

    def section(self) -> Section:
        return period_section(self)

    def sheet(self) -> Sheet:
        return period_panels.sheet(self)

    def periodogram_panel(self) -> Panel:
        return period_panels.periodogram(self)

    def folded_panel(self, rank: int = 0) -> Panel:
        return period_panels.folded(self, rank)
