"""What a search for several signals returns."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from misspec.io.output import json_text
from misspec.periods.presentation import signal_panels
from misspec.periods.presentation.period_rows import SCALARS, by_band
from misspec.periods.presentation.signal_rows import SIGNAL_COLUMNS, signal_rows
from misspec.periods.presentation.signal_wording import signals_section
from misspec.periods.signal_findings import SignalFindings
from misspec.report.panels import Sheet
from misspec.report.sections import Section
from misspec.report.shown import Illustrated

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Signals(SignalFindings, Illustrated):
    """The significant signals of a curve, strongest first, with their summary and plots.

    `SignalFindings` lists the attributes.
    """

    def __repr__(self) -> str:
        return self.summary()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each signal: its number from 1, its relation, and its `scalars()`."""
        import pandas as pd

        columns = SIGNAL_COLUMNS | SCALARS
        return pd.DataFrame(signal_rows(self), columns=list(columns)).astype(columns)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with every band. A number that is not finite is None."""
        pairs = zip(signal_rows(self), self, strict=True)
        rows = [row | {"by_band": by_band(signal)} for row, signal in pairs]
        whole = {"status": self.status, "is_complete": self.is_complete, "signals": rows}
        return dict(json.loads(json_text(whole)))

    def section(self) -> Section:
        return signals_section(self)

    def sheet(self) -> Sheet:
        return signal_panels.sheet(self)
