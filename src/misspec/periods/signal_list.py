"""What a search for several signals returns."""

from dataclasses import dataclass

from misspec.periods.signal_findings import SignalFindings


@dataclass(frozen=True)
class Signals(SignalFindings):
    """`SignalFindings` lists the attributes."""
