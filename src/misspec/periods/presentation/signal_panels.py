"""What is drawn of the signals of a curve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from misspec.arrays import Floats
from misspec.periods.grid import search_grid
from misspec.periods.presentation.curve_panels import with_background
from misspec.periods.presentation.folded_panels import dip, folded, has_narrow_dip
from misspec.periods.presentation.period_panels import (
    DESCRIPTION,
    MOST_AXES,
    by_period,
    observations_sheet,
    outline,
)
from misspec.periods.presentation.period_wording import period_text
from misspec.periods.presentation.signal_wording import signal_alerts
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.signal_findings import SignalFindings
from misspec.report.panels import (
    COLOURS,
    FAINT,
    Axis,
    Cell,
    Layer,
    Layout,
    Line,
    Marks,
    Panel,
    Sheet,
    Tags,
)

_FOLDS, _IN_A_ROW, _TAGGED = 6, 3, 10
_SAMPLES_A_PEAK = 4


def sheet(found: SignalFindings) -> Sheet:
    """The amplitude spectrum, the data against time, then each signal folded without the rest."""
    if not found:
        trouble = "no significant signal" if found.status == "ok" else f"no period: {found.status}"
        return observations_sheet(found, trouble)
    count = min(len(found), _FOLDS)
    rows = -(-count // _IN_A_ROW)
    columns = -(-count // rows)
    cells = [Cell(0, slice(None)), Cell(1, slice(None))]
    cells += [Cell(2 + k // columns, k % columns) for k in range(count)]
    heights = (3, 2, *[2.4] * rows)
    layout = Layout((7 + columns, sum(heights)), heights, (1,) * columns, cells)
    return Sheet(DESCRIPTION, layout, _panels(found), MOST_AXES)


def _panels(found: SignalFindings) -> Iterator[Panel]:
    yield amplitude_spectrum(found)
    yield with_background(found, "the background")
    for rank, signal in enumerate(found, start=1):
        panel = dip(signal) if has_narrow_dip(signal) else folded(signal, 0)
        title = f"f{rank}: period {period_text(signal, 0)}"
        yield replace(panel, title=title, legend=None, few_ticks=True)


def amplitude_spectrum(found: SignalFindings) -> Panel:
    """A sinusoid's amplitude at each period, before and after the signals are taken out."""
    curve, band = found.curve, found.curve.fullest_band
    residuals = found.residuals[slice(None) if curve.given_rows is None else curve.given_rows]
    layers: list[Layer] = [
        Line(*_amplitudes(found, value), colour, 0.6, behind=True, label=label)
        for value, colour, label in [
            (curve.value, FAINT, "data"),
            (residuals + found.background(), COLOURS[0], "less the signals"),
        ]
    ]
    periods = [signal.period for signal in found]
    heights = [signal.features.amplitude[band] for signal in found]
    layers += [
        Marks(periods, heights, COLOURS[1], "o", 4, label="signals"),
        Tags(periods, heights, [f"f{rank + 1}" for rank in range(min(len(found), _TAGGED))]),
    ]
    x, y = Axis("period", "plain-log"), Axis("amplitude", "log")
    troubles = [alert.name for alert in signal_alerts(found)]
    return Panel(x, y, layers, troubles=troubles, legend="above")


def _amplitudes(found: SignalFindings, value: Floats) -> tuple[Floats, Floats]:
    """From the share of the variance explained: fitted amplitudes blow up at a grid's aliases."""
    curve, (shortest, longest) = found.curve, found.period_range
    grid = search_grid(curve.baseline, 1 / longest, 1 / shortest, _SAMPLES_A_PEAK)
    power = scan_power(replace(curve, value=value), np.ones(curve.n_points), grid, 1, None)
    periods, power = outline(*by_period(grid[:], power))
    if len(periods) < len(grid):  # On a log scale the minima would only fill the panel.
        periods, power = periods[1::2], power[1::2]
    return periods, np.sqrt(2 * power) * value[curve.band == curve.fullest_band].std()
