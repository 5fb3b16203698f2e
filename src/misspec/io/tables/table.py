"""What every reader gives: the names of a table's columns, then its rows a chunk at a time."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.io.tables.columns import Ragged, is_text, to_arrow, unnest_all
from misspec.io.tables.dates import DATE, read_dates
from misspec.io.tables.numbers import read_numbers
from misspec.io.values import as_floats, is_from, named_columns

CHUNK_ROWS = 250_000
_UNIT = re.compile(r"\s*[(\[{].*[)\]}]$")


@dataclass(frozen=True)
class Numbers:
    """A column as floats. The `unread` rows held `cells` of text, and are NaN."""

    values: Floats
    unread: Ints
    cells: list[str]
    dated: bool = False

    def whole(self, name: str, rows_before: int = 0) -> Floats:
        """The values, provided that every cell was a number or was marked as missing."""
        if self.cells:
            raise InputError(
                f"{self.cells[0][:60]!r}, in data row {rows_before + self.unread[0] + 1} of column "
                f"{name!r}, is not a {'date' if self.dated else 'number'}: correct or empty it"
            )
        return self.values


@dataclass(frozen=True)
class Table:
    """`chunks(numeric, labelled)` gives those raw columns, some rows at a time, and only once.

    `typed` is false where every cell is text, whatever it stands for. `headings` are the names as
    a text has them, blank or repeated. `decimal` is the mark that the user named, and
    `usual_decimal` the one seen in the file. `constants` are facts that the file states once, such
    as the star's name. `blank` columns seem to hold nothing, and `merged` ones repeat a cell that
    spans rows. `notes` tell the user what was assumed or left out.
    """

    names: list[str]
    chunks: Callable[[Collection[str], Collection[str]], Iterator[dict[str, Any]]]
    typed: bool = True
    headings: list[str] | None = None
    decimal: str | None = None
    usual_decimal: str | None = None
    constants: dict[str, str] = field(default_factory=dict)
    blank: Collection[str] = ()
    merged: Collection[str] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def has_header(self) -> bool:
        return self.headings is None or any(self.headings)

    def numbers(self, column: Any, name: str, like: Any = None) -> Numbers:
        """One chunk of a column, or the items of its lists, as floats. See `as_floats`."""
        column = column.items if isinstance(column, Ragged) else column
        if not (is_from(column, "astropy") and getattr(column, "dtype", _FLOAT).kind in "fiu"):
            column = to_arrow(column)
            if is_text(column):
                return self._read_text(pc.utf8_trim_whitespace(column.cast(pa.string())), name)
        dated = isinstance(column, pa.TimestampArray | pa.Date32Array | pa.Date64Array)
        return Numbers(as_floats(column, name, like), np.empty(0, np.int64), [], dated)

    def _read_text(self, cells: pa.Array, name: str) -> Numbers:
        dated = any(DATE.fullmatch(cell) for cell in cells.drop_null()[:9].to_pylist())
        if dated:
            values, unread = read_dates([cell or "" for cell in cells.to_pylist()], name)
        else:
            values, unread = read_numbers(cells, name, self.decimal, self.usual_decimal)
        return Numbers(values, unread, [cells[row].as_py() for row in unread.tolist()], dated)

    def matches(self, wanted: str, any_case: bool = True) -> list[str]:
        """The columns of this name; else those that are, but for a unit; else but for case."""
        for plain in (str, without_unit, simplified)[: 3 if any_case else 2]:
            key = simplified(wanted) if plain is simplified else wanted
            if found := [name for name in self.names if key and plain(name) == key]:
                return found
        return []

    def column(self, wanted: str) -> str:
        """The one column that the user means by a name, or by a position counted from 1."""
        found = self.matches(wanted)
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            found = [self.names[int(wanted) - 1]]
        if not found:
            raise InputError(f"there is no column {wanted!r}; {self.listing()}")
        if len(found) > 1:
            raise InputError(
                f"{wanted!r} could be any of the columns {', '.join(map(repr, found))}"
            )
        return found[0]

    def listing(self) -> str:
        more = f" and {len(self.names) - 30} more" if len(self.names) > 30 else ""
        if any("\\x" in name for name in self.names):
            more += ' (to keep accents, save the file as "CSV UTF-8")'
        lead = "" if self.has_header else "no row of names was found above the numbers, so "
        return f"{lead}the columns are {', '.join(map(repr, self.names[:30]))}{more}"


_FLOAT = np.dtype(float)


def without_unit(name: str) -> str:
    return _UNIT.sub("", name).strip()


@lru_cache(maxsize=4096)
def simplified(name: str) -> str:
    """A name with no unit, case or punctuation: "Mag_Err (mag)" gives "magerr"."""
    return re.sub(r"[\W_]", "", without_unit(name).casefold())


def table_of(frame: Any, constants: dict[str, str] | None = None) -> Table:
    """A table that is already in memory, or mapped into it."""
    raw = named_columns(frame)
    parts = frame.values() if isinstance(frame, dict) else frame if isinstance(frame, list) else ()
    if any(hasattr(part, "columns") for part in parts):
        raise InputError("join the tables into one, with a column of ids to tell them apart")
    if raw is None:
        raise InputError(f"expected a table or the path of one, not {type(frame).__name__}")
    if is_from(frame, "pandas"):
        levels = [name for name in frame.index.names if name is not None and name not in raw]
        raw |= {str(name): frame.index.get_level_values(name).to_series() for name in levels}
    lengths = {len(column) if hasattr(column, "__len__") else -1 for column in raw.values()}
    if len(lengths) > 1 or -1 in lengths:
        raise InputError("the table's columns must be sequences of one length")
    columns = unnest_all(raw)
    count = max(lengths, default=0)

    def chunks(numeric: Collection[str], labelled: Collection[str]) -> Iterator[dict[str, Any]]:
        names = [*numeric, *labelled]
        lists = [columns[name] for name in names if isinstance(columns[name], Ragged)]
        step = max(CHUNK_ROWS * count // max([count, 1, *(len(c.items) for c in lists)]), 1)
        for start in range(0, max(count, 1), step):  # An empty chunk still shows the types.
            yield {name: _rows(columns[name], start, start + step) for name in names}

    return Table(list(columns), chunks, constants=constants or {})


def _rows(column: Any, start: int, stop: int) -> Any:
    if not isinstance(column, Ragged):
        return getattr(column, "iloc", column)[start:stop]
    lengths = column.lengths[start:stop]
    return Ragged(lengths, column.items.slice(column.lengths[:start].sum(), lengths.sum()))
