"""What every reader gives: the names of a table's columns, then its rows a chunk at a time."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Floats, Ints
from misspec.errors import InputError, unknown_choice
from misspec.io.tables.columns import Ragged, RawColumn, is_text, to_arrow, unnest_all
from misspec.io.tables.notation import Content, Dialect, Notation
from misspec.io.values import as_floats, is_from, named_columns

CHUNK_ROWS = 250_000
_UNIT = re.compile(r"\s*[(\[{].*[)\]}]$")


Chunk = dict[str, RawColumn]
# For each thing that is sought in a table, the names that would serve.
Needs = Sequence[Collection[str]]


@dataclass(frozen=True)
class Numbers:
    """A column as floats. The `unread` rows held `cells` of text, and are NaN."""

    values: Floats
    unread: Ints
    cells: list[str]
    content: Content

    def whole(self, name: str, rows_before: int = 0) -> Floats:
        """The values, provided that every cell was a number or was marked as missing."""
        if self.cells:
            raise InputError(
                f"{self.cells[0][:60]!r}, in data row {rows_before + self.unread[0] + 1} of column "
                f"{name!r}, is not a {self.content.value}: correct or empty it"
            )
        return self.values


@dataclass(frozen=True)
class Table:
    """`read(numeric, labelled)` gives those raw columns, some rows at a time, and only once.

    `typed` is false where every cell is text, whatever it stands for. `headings` are the names as
    a text has them, blank or repeated. `constants` are facts that the file states once, such as
    the star's name. `blank` columns seem to hold nothing, `merged` ones repeat a cell that spans
    rows, and `nested` ones hold lists. `omissions` tell the user what may have been data and was
    left out, and `notes` what else was assumed.
    """

    names: list[str]
    read: Callable[[Collection[str], Collection[str]], Iterator[Chunk]]
    typed: bool = True
    headings: list[str] | None = None
    notation: Notation = field(default_factory=Notation)
    constants: Mapping[str, str] = field(default_factory=dict)
    blank: Collection[str] = ()
    merged: Collection[str] = ()
    nested: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)

    @property
    def has_header(self) -> bool:
        return self.headings is None or any(self.headings)

    def chunks(self, numeric: Collection[str], labelled: Collection[str]) -> Iterator[Chunk]:
        """As `read`, but rows wait until later ones have shown what their text means."""
        waiting = []
        for chunk in self.read(numeric, labelled):
            for name in numeric:
                self._observe(name, chunk[name])
            waiting.append(chunk)
            if not self.notation.in_doubt:
                yield from waiting
                waiting = []
        self.notes.extend(self.notation.conclude())
        yield from waiting

    def settle(self, name: str, column: RawColumn) -> None:
        """For a column that was read as labels, and turns out to be needed as numbers."""
        self._observe(name, column)
        self.notes.extend(self.notation.conclude())

    def _observe(self, name: str, column: RawColumn) -> None:
        if (cells := _as_text(column)) is not None:
            self.notation.observe(name, cells)

    def numbers(self, column: RawColumn, name: str, like: RawColumn = None) -> Numbers:
        """One chunk of a column, or the items of its lists, as floats. See `as_floats`."""
        column = column.items if isinstance(column, Ragged) else column
        if (cells := _as_text(column)) is not None:
            values, unread, content = self.notation.read(name, cells)
            return Numbers(values, unread, [cells[row].as_py() for row in unread.tolist()], content)
        if not (is_from(column, "astropy") and getattr(column, "dtype", _FLOAT).kind in "fiu"):
            column = to_arrow(column)
        dated = isinstance(column, pa.TimestampArray | pa.Date32Array | pa.Date64Array)
        content = Content.DATE if dated else Content.NUMBER
        return Numbers(as_floats(column, name, like), np.empty(0, np.int64), [], content)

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
        lead = "" if self.has_header else "no row of names was found above the numbers, so "
        return f"{lead}the columns are {', '.join(map(repr, self.names[:30]))}{more}"


_FLOAT = np.dtype(float)


def _as_text(column: RawColumn) -> pa.Array | None:
    """The column's trimmed cells, if it holds text."""
    kind = getattr(getattr(column, "dtype", None), "kind", "O")
    if isinstance(column, Ragged) or kind in "fiubmM" or hasattr(column, "jd1"):
        return None
    cells = to_arrow(column)
    return pc.utf8_trim_whitespace(cells.cast(pa.string())) if is_text(cells) else None


def needs_met(names: Iterable[str], needs: Needs) -> int:
    present = set(map(simplified, names))
    return sum(not present.isdisjoint(map(simplified, need)) for need in needs)


def choose_table(
    tables: Mapping[str, Callable[[], Table]], name: str | None, needs: Needs
) -> Table:
    """Of a file's sheets or extensions, the one named; else the first that best meets the needs."""
    if name is not None and name not in tables:
        raise unknown_choice("the sheet", name, tables)
    if name is not None or len(tables) == 1:
        return tables[next(iter(tables)) if name is None else name]()
    best, merits = None, dict[str, tuple[int, bool]]()
    for each, read in tables.items():
        with suppress(InputError):
            table = read()
            merit = needs_met(table.names, needs), table.has_header and len(table.names) > 1
            best = table if all(merit > other for other in merits.values()) else best
            merits[each] = merit
    if best is None:
        raise InputError("there is no table of numbers")
    chosen, *rivals = (each for each, merit in merits.items() if merit == max(merits.values()))
    if rivals:
        others = ", ".join(map(repr, rivals[:5]))
        best.omissions.append(f"read the sheet {chosen!r} and not {others}; --sheet chooses")
    else:
        best.notes.append(f"read the sheet {chosen!r}; --sheet chooses another")
    return best


def without_unit(name: str) -> str:
    return _UNIT.sub("", name).strip()


@lru_cache(maxsize=4096)
def simplified(name: str) -> str:
    """A name with no unit, case or punctuation: "Mag_Err (mag)" gives "magerr"."""
    return re.sub(r"[\W_]", "", without_unit(name).casefold())


def table_of(frame: Any, dialect: Dialect, constants: Mapping[str, str] | None = None) -> Table:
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

    def read(numeric: Collection[str], labelled: Collection[str]) -> Iterator[Chunk]:
        names = [*numeric, *labelled]
        lists = [columns[name] for name in names if isinstance(columns[name], Ragged)]
        step = max(CHUNK_ROWS * count // max([count, 1, *(len(c.items) for c in lists)]), 1)
        for start in range(0, max(count, 1), step):  # An empty chunk still shows the types.
            yield {name: _rows(columns[name], start, start + step) for name in names}

    nested = [name for name, column in columns.items() if isinstance(column, Ragged)]
    return Table(
        list(columns), read, notation=Notation(dialect), constants=constants or {}, nested=nested
    )


def _rows(column: RawColumn, start: int, stop: int) -> RawColumn:
    if not isinstance(column, Ragged):
        return (column.iloc if hasattr(column, "iloc") else column)[start:stop]
    lengths = column.lengths[start:stop]
    return Ragged(lengths, column.items.slice(column.lengths[:start].sum(), lengths.sum()))
