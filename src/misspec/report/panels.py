"""What is drawn of a result, as plain records. Building them needs no Matplotlib."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from misspec.arrays import Floats

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^vPX"
INK, FAINT, ALARM = "#262626", "#8c8c8c", "#b3261e"


@dataclass(frozen=True)
class Axis:
    """One direction of a panel.

    Attributes:
        scale: "plain-log" is logarithmic with its numbers written out, and no margin.
        linear_below: On a log scale, gives zero a place of its own to the left of this decade.
        highest_tick: Leaves the room above it unnumbered.
        centred: Reaches equally far on both sides of zero.
    """

    label: str
    scale: Literal["linear", "log", "plain-log"] = "linear"
    linear_below: float | None = None
    limits: tuple[float, float] | None = None
    highest_tick: float | None = None
    inverted: bool = False
    centred: bool = False


@dataclass(frozen=True)
class Dots:
    """Observations, with error bars if they have `sigma`. A layer's `label` enters the legend."""

    x: Floats
    y: Floats
    sigma: Floats | None = None
    colour: str = INK
    marker: str = "o"
    label: str = ""
    x_sigma: Floats | None = None


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    colour: str = INK
    width: float = 1.6
    behind: bool = False
    label: str = ""


@dataclass(frozen=True)
class Shade:
    """The band between two curves."""

    x: Floats
    lower: Floats
    upper: Floats
    colour: str
    label: str = ""


@dataclass(frozen=True)
class Outline:
    """A filled region, by its corners (count, 2)."""

    corners: Floats
    opacity: float
    label: str = ""


@dataclass(frozen=True)
class Marks:
    """Single places that stand out, each on a stem from zero if `stems`."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str
    marker: str
    size: float
    stems: bool = False
    label: str = ""


@dataclass(frozen=True)
class Tags:
    """A short text above each of the first places."""

    x: Sequence[float]
    y: Sequence[float]
    texts: Sequence[str]
    label: str = ""


@dataclass(frozen=True)
class Histogram:
    values: Floats
    bins: int
    ends: tuple[float, float]
    label: str = ""


@dataclass(frozen=True)
class Level:
    """A horizontal line across the panel."""

    y: float
    label: str = ""


Layer = Dots | Line | Shade | Outline | Marks | Tags | Histogram | Level


@dataclass(frozen=True)
class Panel:
    """The layers on one pair of axes. `troubles` are written on it, as it may travel alone."""

    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""
    troubles: Sequence[str] = ()
    legend: Literal["inside", "above", "beside"] | None = "inside"
    few_ticks: bool = False


@dataclass(frozen=True)
class Cell:
    """A panel's place in a figure. One that is `under` the cell before it shares that one's x."""

    row: int | slice
    column: int | slice
    under: bool = False
    square: bool = False


@dataclass(frozen=True)
class Layout:
    """A figure's size in inches, the proportions of its rows and columns, and its cells."""

    size: tuple[float, float]
    heights: Sequence[float] = (1,)
    widths: Sequence[float] = (1,)
    cells: Sequence[Cell] = (Cell(0, 0),)

    @classmethod
    def even(cls, count: int, in_a_row: int, each: tuple[float, float]) -> "Layout":
        columns = min(count, in_a_row)
        rows = -(-count // columns)
        cells = [Cell(*divmod(k, columns)) for k in range(count)]
        return cls((each[0] * columns, each[1] * rows), (1,) * rows, (1,) * columns, cells)


@dataclass(frozen=True)
class Sheet:
    """A whole figure. Only as many `panels` are taken as there are axes, so they may be lazy.

    A user may give up to `most_axes` of their own in place of the `layout`.
    """

    description: str
    layout: Layout
    panels: Iterable[Panel]
    most_axes: int
