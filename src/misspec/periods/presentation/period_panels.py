"""What is drawn of a period."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from misspec.arrays import Floats
from misspec.periods.findings import PeriodFindings
from misspec.periods.presentation.period_wording import period_alerts, period_text
from misspec.report.digits import chance
from misspec.report.panels import (
    COLOURS,
    FAINT,
    INK,
    MARKERS,
    Axis,
    Cell,
    Dots,
    Layer,
    Layout,
    Line,
    Marks,
    Panel,
    Sheet,
)

_MOST_FOLDS = 3
_MOST_AXES = 100
_WORTH_FOLDING = 0.01  # The least probability of a rival that is folded unasked.
_COLUMNS = 3_000  # More than a printed page resolves.
_MARKS = {
    "best": ("v", COLOURS[1]),
    "daily alias": ("o", COLOURS[0]),
    "yearly alias": ("s", COLOURS[2]),
    "multiple or fraction": ("D", COLOURS[3]),
    "other candidate": ("x", INK),
}
# The usual filters from blue to red, in the colours that astronomers expect.
_FILTERS = {
    **dict.fromkeys(("u", "U", "B", "BP", "c"), COLOURS[0]),
    **dict.fromkeys(("g", "zg", "V", "G"), COLOURS[2]),
    **dict.fromkeys(("r", "zr", "R", "RP", "o"), COLOURS[1]),
    **dict.fromkeys(("i", "zi", "I"), COLOURS[4]),
    "z": COLOURS[3],
    "y": COLOURS[5],
}


def sheet(found: PeriodFindings) -> Sheet:
    """The periodogram, then each candidate's folded curve. Without a period, the observations."""
    description = "Plots of the light curve"
    if found.status != "ok":
        return Sheet(description, Layout((8, 3.5)), [observations(found)], _MOST_AXES)
    rivals = enumerate(found.candidates[:_MOST_FOLDS], start=1)
    count = max((k for k, rival in rivals if rival.probability >= _WORTH_FOLDING), default=1)
    cells = [Cell(0, slice(None)), *(Cell(1, column) for column in range(count))]
    layout = Layout((7 + count, 6.4), (2, 3), (1,) * count, cells)
    return Sheet(description, layout, _panels(found), _MOST_AXES)


def _panels(found: PeriodFindings) -> Iterator[Panel]:
    yield periodogram(found)
    yield from (folded(found, rank) for rank in range(len(found.candidates)))


def periodogram(found: PeriodFindings) -> Panel:
    """The share of the variance explained at each period, with the candidates marked by kind."""
    periods, power = _outline(*found.spectrum())
    top = power.max() or 1.0
    layers: list[Layer] = [Line(periods, power, FAINT, width=0.6, behind=True)]
    # Each kind has its own height, as a yearly alias would otherwise hide behind the best peak.
    kinds = [kind for kind in _MARKS if any(_kind(c.relation) == kind for c in found.candidates)]
    for row, kind in enumerate(kinds):
        marker, colour = _MARKS[kind]
        places = [each.period for each in found.candidates if _kind(each.relation) == kind]
        heights = [top * (1.07 + 0.06 * (len(kinds) - 1 - row))] * len(places)
        size = 7 if row == 0 else 4
        layers.append(Marks(places, heights, colour, marker, size, stems=True, label=kind))
    limits = (0, top * (1.1 + 0.06 * len(kinds)))
    return Panel(
        Axis("period", "plain-log"),
        Axis("variance explained", limits=limits, highest_tick=min(1.1 * top, 1.001)),
        layers,
        troubles=[alert.name for alert in period_alerts(found)],
        legend="above",
    )


def folded(found: PeriodFindings, rank: int) -> Panel:
    """Two cycles of each band, folded at the period of `candidates[rank]`, with the model."""
    bands = found.fold(rank)
    layers: list[Layer] = []
    for index, colour, marker in _styled_bands(found):
        band = bands[index]
        phase, model_phase = (np.append(p, p + 1) for p in (band.phase, band.model_phase))
        sigma = None if band.sigma is None else np.tile(band.sigma, 2)
        layers += [
            Dots(phase, np.tile(band.value, 2), sigma, colour, marker, band.name),
            Line(model_phase, np.tile(band.model_value, 2), colour if len(bands) > 1 else INK, 1),
        ]
    title = f"period {period_text(found, rank)}"
    if not np.isnan(probability := found.candidates[rank].probability):
        title += f", probability {chance(probability)}"
    x = Axis("phase", limits=(0, 2))
    return Panel(x, _brightness(found), layers, title, legend="beside" if rank == 0 else None)


def observations(found: PeriodFindings) -> Panel:
    curve, layers = found.curve, []
    for band, colour, marker in _styled_bands(found):
        rows, name = curve.band == band, (curve.band_names or ("",))[band]
        sigma = None if curve.sigma is None else curve.sigma[rows]
        layers.append(Dots(curve.time[rows], curve.value[rows], sigma, colour, marker, name))
    troubles = [f"no period: {found.status}"]
    return Panel(Axis("time"), _brightness(found), layers, troubles=troubles, legend="beside")


def _brightness(found: PeriodFindings) -> Axis:
    return Axis("flux") if found.flux else Axis("magnitude", inverted=True)


def _styled_bands(found: PeriodFindings) -> list[tuple[int, str, str]]:
    """Each band's number, colour and marker, from blue to red."""
    names = found.curve.band_names or ("",)
    usual = [_FILTERS[name] for name in names if name in _FILTERS]
    colours = usual if len(set(usual)) == len(names) else islice(cycle(COLOURS), len(names))
    styled = zip(range(len(names)), colours, cycle(MARKERS), strict=False)
    return sorted(styled, key=lambda each: "ugrizy".find(names[each[0]][-1:]))


def _kind(relation: str) -> str:
    if relation in _MARKS:
        return relation
    return "multiple or fraction" if relation else "other candidate"


def _outline(frequency: Floats, power: Floats) -> tuple[Floats, Floats]:
    """Periods in rising order, keeping only the extremes wherever many share a column."""
    order = np.argsort(-frequency, kind="stable")
    periods, power = 1 / frequency[order], np.nan_to_num(power[order])
    if len(periods) <= 2 * _COLUMNS:
        return periods, power
    edges = np.geomspace(periods[0], periods[-1], _COLUMNS, endpoint=False)
    firsts = np.unique(periods.searchsorted(edges))
    extremes = [extreme.reduceat(power, firsts) for extreme in (np.minimum, np.maximum)]
    return periods[firsts].repeat(2), np.column_stack(extremes).ravel()
