"""How a file writes its numbers and dates, settled once from all of its rows."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Floats, Ints
from misspec.errors import InputError, unknown_choice
from misspec.io.tables.dates import (
    DATE,
    DURATION,
    ORDERS,
    PACKED_DATE,
    DateOrder,
    read_dates,
    read_durations,
)
from misspec.io.tables.numbers import MISSING, OTHER_MARK, decimal_mark, read_numbers

_CELLS_SAMPLED = 60
_DOUBTFUL, _BARE = r"^[^\d.,]{0,3}[1-9]\d{0,2}[.,]\d{3}\D*$", r"^[^\d.,]{0,3}\d{3}\D*$"


@dataclass(frozen=True)
class Dialect:
    """What a file may leave in doubt, as the user has settled it."""

    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *OTHER_MARK):
            raise unknown_choice("the decimal mark", self.decimal, OTHER_MARK)
        if self.date_order not in (None, *ORDERS):
            raise unknown_choice("the order of dates", self.date_order, ORDERS)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"there is no text encoding {self.encoding!r}") from error


class Content(Enum):
    NUMBER = "number"
    DATE = "date"
    DURATION = "time"


@dataclass
class _Doubt:
    """A column's cells such as 1.450, and whether it has shown `bare` and `padded` ones."""

    example: str = ""
    bare: bool = False  # Such as 950, with no mark.
    padded: bool = False  # Such as 1.450, with a last 0.

    @property
    def mark(self) -> str:
        return "." if "." in self.example else ","


@dataclass
class Notation:
    """Observes columns of text until it is sure of them, and then reads them.

    `mark` is the decimal mark that some cell has proved. Between commas a point is taken for one.
    """

    dialect: Dialect = field(default_factory=Dialect)
    separator: str = ","
    mark: str | None = None
    _contents: dict[str, Content] = field(default_factory=dict)
    _own_marks: dict[str, str] = field(default_factory=dict)
    _doubts: dict[str, _Doubt] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.mark = self.dialect.decimal or self.mark
        self._order = DateOrder(self.dialect.date_order)

    @property
    def in_doubt(self) -> bool:
        return self._order.in_doubt or bool(self._doubtful_columns())

    @property
    def plain_mark(self) -> str | None:
        """The mark with which any column can be read unobserved, if there is one yet."""
        mark = self.mark or ("." if self.separator == "," else None)
        plain = set(self._own_marks.values()) <= {mark} and {*self._contents.values()} <= {
            Content.NUMBER
        }
        return mark if plain and not self.in_doubt else None

    def observe(self, name: str, cells: pa.Array) -> None:
        if name not in self._contents and (sample := _with(cells, r"\d", _CELLS_SAMPLED)):
            self._contents[name] = _content_of(name, sample)
        content = self._contents.get(name)
        if content is Content.DATE:
            self._order.observe(cells)
        elif content is Content.NUMBER and name not in self._own_marks and not self.dialect.decimal:
            self._observe_marks(name, cells)

    def conclude(self) -> list[str]:
        """Settle what no row has proved, and return notes on it; or refuse."""
        self._order.conclude()
        doubts = self._doubtful_columns()
        # Decimals are padded in every cell or in none, so 950 beside 1.450 means thousands.
        grouped = [name for name, doubt in doubts.items() if doubt.bare and doubt.padded]
        for name, doubt in doubts.items():
            if not grouped and (doubt.mark == "," or doubt.bare or self.separator == ";"):
                raise InputError(
                    f"{doubt.example!r} in column {name!r} could hold a decimal mark or a "
                    "thousands separator: name the decimal mark with --decimal , or --decimal ."
                )
        if not doubts:
            return []
        doubt = doubts[next(iter(grouped or doubts))]
        self.mark = OTHER_MARK[doubt.mark] if grouped else "."
        meaning = "a thousands separator" if grouped else "a decimal point"
        other = OTHER_MARK[self.mark]
        return [f"{doubt.example!r} is read with {meaning}; if not, use --decimal {other}"]

    def read(self, name: str, cells: pa.Array) -> tuple[Floats, Ints, Content]:
        """The values, and the rows that hold neither a value nor a missing mark."""
        content = self._contents.get(name, Content.NUMBER)
        if content is Content.NUMBER:
            return *read_numbers(cells, self._own_marks.get(name, self.mark or ".")), content
        dated = content is Content.DATE
        values = read_dates(cells, self._order.settled) if dated else read_durations(cells, name)
        gaps = np.flatnonzero(np.isnan(values)).tolist()
        unread = [row for row in gaps if not MISSING.fullmatch(cells[row].as_py() or "")]
        return values, np.array(unread, np.int64), content

    def _observe_marks(self, name: str, cells: pa.Array) -> None:
        marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
        doubtful = pc.match_substring_regex(marked, _DOUBTFUL)
        if mark := decimal_mark(_with(marked.filter(pc.invert(doubtful)), r"\d", _CELLS_SAMPLED)):
            self._own_marks[name], self.mark = mark, self.mark or mark
        elif not self.mark:
            doubt, unsure = self._doubts.setdefault(name, _Doubt()), marked.filter(doubtful)
            example = _with(unsure, "," if self.separator == "," else "", 1)
            doubt.example = doubt.example or next(iter(example), "")
            doubt.bare |= bool(_with(cells, _BARE, 1))
            doubt.padded |= bool(_with(unsure, r"0\D*$", 1))

    def _doubtful_columns(self) -> dict[str, _Doubt]:
        return {} if self.mark else {k: doubt for k, doubt in self._doubts.items() if doubt.example}


def _with(cells: pa.Array, pattern: str, most: int) -> list[str]:
    """The first cells that hold the pattern. They are usually among the first of all."""
    for some in cells[: 4 * most], cells:
        if len(found := some.filter(pc.match_substring_regex(some, pattern))) >= most:
            break
    return list(found[:most].to_pylist())


def names_dates(name: str) -> bool:
    return "date" in name.lower()


def _content_of(name: str, sample: list[str]) -> Content:
    if names_dates(name) and all(map(PACKED_DATE.match, sample)):
        return Content.DATE
    for content, pattern in (Content.DATE, DATE), (Content.DURATION, DURATION):
        if 3 * sum(bool(pattern.match(cell)) for cell in sample) > len(sample):
            return content
    return Content.NUMBER
