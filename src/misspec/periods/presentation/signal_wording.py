"""What is said about the signals of a curve."""

from math import isnan

from misspec.periods.presentation.period_wording import (
    no_period,
    observed,
    period_alerts,
    range_searched,
)
from misspec.periods.presentation.signal_rows import LIMIT_REACHED
from misspec.periods.signal_findings import SignalFindings
from misspec.report.digits import chance, rounded, with_error
from misspec.report.phrases import counted
from misspec.report.sections import Alert, Section, TextTable

_HEADINGS = ("", "period", "frequency", "amplitude", "false alarm", "kind")


def signals_section(found: SignalFindings) -> Section:
    """A line for each signal, and any doubts about them."""
    curve = found.curve
    if found.status != "ok":
        return no_period(curve, found.status, [observed(curve)])
    sought = " for dips alone" * (found.method == "transit")
    notes = [f"{observed(curve)} {range_searched(found.period_range)}{sought}."]
    if not found:
        return Section("No significant signal", notes)
    band, rows = curve.fullest_band, []
    for rank, signal in enumerate(found, start=1):
        size = with_error(signal.features.amplitude[band], signal.features.amplitude_err[band])
        if not isnan(signal.depth):
            size = f"depth {with_error(signal.depth, signal.depth_err)}"
        rows.append(
            (
                f"f{rank}",
                with_error(signal.period, signal.period_err),
                rounded(signal.frequency, signal.frequency_err),
                size,
                chance(signal.false_alarm),
                signal.relation or signal.shape,
            )
        )
    of_band = f" in band {curve.band_names[band]}" if curve.n_bands > 1 else ""
    notes.insert(0, f"An amplitude is half the range{of_band}.")
    table = TextTable(_HEADINGS, "<>>>><", rows)
    return Section(counted(len(found), "signal"), [], signal_alerts(found), table, notes)


def signal_alerts(found: SignalFindings) -> list[Alert]:
    """Each doubt once, with the signals that it concerns."""
    concerned: dict[Alert, list[str]] = {}
    for rank, signal in enumerate(found, start=1):
        for alert in period_alerts(signal):
            concerned.setdefault(alert, []).append(f"f{rank}")
    alerts = [Alert(a.name, f"{', '.join(names)}. {a.sentence}") for a, names in concerned.items()]
    more = Alert(LIMIT_REACHED, "The search ended at its limit, and more signals may remain.")
    return alerts + [more] * (not found.is_complete)
