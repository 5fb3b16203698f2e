"""The signals of a curve as flat rows, one for each."""

from misspec.periods.presentation.period_rows import scalars
from misspec.periods.signal_findings import SignalFindings

LIMIT_REACHED = "limit-reached"
SIGNAL_COLUMNS: dict[str, type] = {"signal": int, "relation": str}


def signal_rows(found: SignalFindings) -> list[dict[str, object]]:
    """Signals are numbered from 1, as their relations name them."""
    ended = (LIMIT_REACHED,) * (not found.is_complete)
    return [
        {"signal": rank, "relation": signal.relation}
        | scalars(signal)
        | {"flags": ",".join(signal.flags + ended)}
        for rank, signal in enumerate(found, start=1)
    ]
