"""What is drawn of a period: the whole sheet, and its periodogram."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from misspec.arrays import Floats
from misspec.periods.findings import FittedCurve, PeriodFindings
from misspec.periods.presentation.curve_panels import against_time, with_background
from misspec.periods.presentation.folded_panels import dip, folded, has_narrow_dip
from misspec.periods.presentation.period_wording import may_be_noise, period_alerts
from misspec.report.panels import (
    COLOURS,
    FAINT,
    INK,
    Axis,
    Cell,
    Layer,
    Layout,
    Line,
    Marks,
    Panel,
    Sheet,
)

DESCRIPTION, MOST_AXES = "Plots of the light curve", 100
_MOST_FOLDS = 3
_WORTH_FOLDING = 0.01  # The least probability of a rival that is folded unasked.
_WORTH_DRAWING = 0.1  # The least size of a background, beside the scatter of the data.
_LEVEL_STEPS, _LEAST_IN_A_STEP = 60, 100  # A step holds many peaks, so that none lifts its median.
_COLUMNS = 3_000  # More than a printed page resolves.
_MARKS = {
    "best": ("v", COLOURS[1]),
    "daily alias": ("o", COLOURS[0]),
    "yearly alias": ("s", COLOURS[2]),
    "multiple or fraction": ("D", COLOURS[3]),
    "other candidate": ("x", INK),
}


def sheet(found: PeriodFindings) -> Sheet:
    """The periodogram, the likely candidates' folded curves, a narrow dip, and the background."""
    if found.status != "ok":
        return observations_sheet(found, f"no period: {found.status}")
    rivals = enumerate(found.candidates[:_MOST_FOLDS], start=1)
    folds = max((k for k, rival in rivals if rival.probability >= _WORTH_FOLDING), default=1)
    count, in_time = folds + has_narrow_dip(found), None
    spread = found.curve.value - found.features.mean[found.curve.band]
    if found.background().std() > _WORTH_DRAWING * spread.std():
        in_time = background(found)
    elif may_be_noise(found.false_alarm):  # A fold makes even a single outburst look periodic.
        in_time = against_time(found)
    shows = in_time is not None
    cells = [Cell(0, slice(None)), *(Cell(1, column) for column in range(count))]
    cells += [Cell(2, slice(None))] * shows
    layout = Layout((7 + count, 6.4 + 2.2 * shows), (2, 3, 2)[: 2 + shows], (1,) * count, cells)

    def panels() -> Iterator[Panel]:
        yield periodogram(found)
        yield from (folded(found, rank) for rank in range(folds))
        if has_narrow_dip(found):
            yield dip(found)
        if in_time:
            yield in_time
        yield from (folded(found, rank) for rank in range(folds, len(found.candidates)))

    return Sheet(DESCRIPTION, layout, panels(), MOST_AXES)


def observations_sheet(found: FittedCurve, trouble: str) -> Sheet:
    panel = replace(against_time(found), troubles=[trouble])
    return Sheet(DESCRIPTION, Layout((8, 3.5)), [panel], MOST_AXES)


def background(found: PeriodFindings) -> Panel:
    return with_background(found, "the background, with any other signals")


def periodogram(found: PeriodFindings) -> Panel:
    """The share of the variance explained at each period, with the candidates marked by kind."""
    periods, power = by_period(*found.spectrum())
    top = power.max() or 1.0
    layers: list[Layer] = [Line(*outline(periods, power), FAINT, width=0.6, behind=True)]
    # Each kind has its own height, as a yearly alias would otherwise hide behind the best peak.
    kinds = [kind for kind in _MARKS if any(_kind(c.relation) == kind for c in found.candidates)]
    for row, kind in enumerate(kinds):
        marker, colour = _MARKS[kind]
        places = [each.period for each in found.candidates if _kind(each.relation) == kind]
        heights = [top * (1.07 + 0.06 * (len(kinds) - 1 - row))] * len(places)
        size = 7 if row == 0 else 4
        layers.append(Marks(places, heights, colour, marker, size, stems=True, label=kind))
    layers.append(Line(*_level(periods, power), INK, width=1, label="background"))
    limits = (0, top * (1.1 + 0.06 * len(kinds)))
    return Panel(
        Axis("period", "plain-log"),
        Axis("variance explained", limits=limits, highest_tick=min(1.1 * top, 1.001)),
        layers,
        troubles=[alert.name for alert in period_alerts(found)],
        legend="above",
    )


def _kind(relation: str) -> str:
    if relation in _MARKS:
        return relation
    return "multiple or fraction" if relation else "other candidate"


def by_period(frequency: Floats, power: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(-frequency, kind="stable")
    return 1 / frequency[order], np.nan_to_num(power[order])


def _level(periods: Floats, power: Floats) -> tuple[Floats, Floats]:
    """A running median, in steps that are even in the log of the period where there is room."""
    edges = [len(periods)]
    for edge in periods.searchsorted(np.geomspace(periods[-1], periods[0], _LEVEL_STEPS)):
        if _LEAST_IN_A_STEP <= edge <= edges[-1] - _LEAST_IN_A_STEP:
            edges.append(int(edge))
    steps = [slice(low, high) for high, low in pairwise([*edges, 0])]
    middles = [periods[-1], *(np.median(periods[step]) for step in steps), periods[0]]
    return np.array(middles), np.pad([np.median(power[step]) for step in steps], 1, mode="edge")


def outline(periods: Floats, power: Floats) -> tuple[Floats, Floats]:
    """Only the extremes, wherever many periods share a column."""
    if len(periods) <= 2 * _COLUMNS:
        return periods, power
    edges = np.geomspace(periods[0], periods[-1], _COLUMNS, endpoint=False)
    firsts = np.unique(periods.searchsorted(edges))
    extremes = [extreme.reduceat(power, firsts) for extreme in (np.minimum, np.maximum)]
    return periods[firsts].repeat(2), np.column_stack(extremes).ravel()
