"""Some rows of a table, each an observation or lists of them, as one value for each observation."""

import re

import numpy as np
import pyarrow as pa

from misspec.arrays import Bools, Floats, Ints
from misspec.errors import InputError
from misspec.io.curves.column_roles import ColumnRoles
from misspec.io.curves.measurements import MISSING, NON_DETECTION, UNREADABLE, USED
from misspec.io.tables.columns import Ragged, as_labels, to_arrow, with_written_lists
from misspec.io.tables.dates import check_midnight
from misspec.io.tables.notation import Content
from misspec.io.tables.table import Chunk, Table
from misspec.io.values import as_times, is_from

LONGEST_LABEL = 250


class FlatChunk:
    """Keeps each observation's `fate`, and the first `problem` that made one unreadable.

    A row of empty lists gives one of the `placeholders`, so that its source is not lost.
    """

    def __init__(self, table: Table, chunk: Chunk, roles: ColumnRoles) -> None:
        self._table, self._roles = table, roles
        listed = {n: with_written_lists(n, chunk[n]) for n in [*roles.numeric, *roles.quality]}
        self.columns = chunk | listed
        times = self.columns[roles.time]
        self._nested = isinstance(times, Ragged)
        self._lengths = times.lengths if self._nested else np.empty(0, np.int64)
        self._slots, self.n_lists = np.maximum(self._lengths, 1), len(self._lengths)
        self.count = int(self._slots.sum()) if self._nested else len(times)
        self.placeholders = np.repeat(self._lengths == 0, self._slots) if self._nested else False
        self.fate = np.zeros(self.count, np.uint8)
        self.problem = ""

    def drop(self, rows: Bools, fate: int) -> None:
        self.fate[rows & (self.fate == USED)] = fate

    def times(self) -> tuple[Floats, Content]:
        name = self._roles.time
        column = self.columns[name]
        if is_from(column, "astropy") and getattr(column, "unit", None) and column.ndim == 1:
            return as_times(column, name), Content.NUMBER
        times, content = self._read(name)
        if content is Content.DURATION and (date := self._roles.date):
            self._table.settle(date, self._items(date))
            days, content = self._read(date)
            return days + times, content
        if content is Content.DURATION:
            check_midnight(times, name)
        return times, content

    def numbers(self, name: str) -> Floats:
        return self._read(name)[0]

    def numbers_at(self, name: str, rows: Ints) -> Floats:
        """Of some observations only. What is not a number is NaN, and spoils nothing."""
        items = self._items(name)
        places = self._spread(name, np.arange(len(items)), -1)[rows]
        if not len(items):
            return np.full(len(rows), np.nan)
        taken = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(places.clip(0))])
        return np.where(places < 0, np.nan, self._table.numbers(items.take(taken), name).values)

    def labels(self, name: str) -> tuple[Ints, list[str]]:
        codes, labels = as_labels(self._items(name), name)
        if max(map(len, labels), default=0) > LONGEST_LABEL:
            raise InputError(f"{name!r} has a label of over {LONGEST_LABEL} characters")
        return self._spread(name, codes, len(labels)), [*labels, ""]

    def type_name(self, name: str) -> str:
        return str(self._items(name).type)

    def _items(self, name: str) -> pa.Array:
        column = self.columns[name]
        return to_arrow(column.items if isinstance(column, Ragged) else column)

    def _read(self, name: str) -> tuple[Floats, Content]:
        like = self.columns[self._roles.value] if name == self._roles.error else None
        numbers = self._table.numbers(self.columns[name], name, like)
        if numbers.cells:
            fates = np.zeros(len(numbers.values), np.uint8)
            fates[numbers.unread] = [_fate_of_text(cell) for cell in numbers.cells]
            example = next((c for c in numbers.cells if _fate_of_text(c) == UNREADABLE), "")
            spread = self._spread(name, fates, USED)
            problem = f"{name!r} has cells such as {example[:60]!r}, not {numbers.content.value}s"
            self._refuse(spread == UNREADABLE, problem)
            self.drop(spread == NON_DETECTION, NON_DETECTION)
        return self._spread(name, numbers.values, np.nan), numbers.content

    def _refuse(self, rows: Bools, problem: str) -> None:
        if rows.any():
            self.fate[rows] = UNREADABLE
            self.problem = self.problem or problem

    def _spread(self, name: str, values: np.ndarray, fill: float) -> np.ndarray:
        """A value for each observation, from one for each row or for each item of its list."""
        column, time = self.columns[name], self._roles.time
        if not isinstance(column, Ragged):
            return np.repeat(values, self._slots) if self._nested else values
        if not self._nested:
            raise InputError(f"{name!r} holds lists, but {time!r} does not")
        uneven = np.repeat(column.lengths != self._lengths, self._slots)
        self._refuse(uneven, f"the lists of {name!r} and {time!r} differ in length")
        whole = (column.lengths == self._lengths) & (self._lengths > 0)
        spread = np.full(self.count, fill, values.dtype)
        spread[np.repeat(whole, self._slots)] = values[np.repeat(whole, column.lengths)]
        return spread


def _fate_of_text(cell: str) -> int:
    """Words mark a missing number, and a colon an unsure one. Other digits cannot be read."""
    if cell.startswith(("<", ">")):
        return NON_DETECTION
    return UNREADABLE if re.search(r"\d", cell) and not cell.endswith(":") else MISSING
