"""Any table of light curves to arrays of observations."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.errors import InputError
from misspec.io.curves import conventions
from misspec.io.curves.column_roles import ColumnRoles, Selection, find_layouts
from misspec.io.curves.measurements import (
    ABSENT,
    FLAGGED,
    MISSING,
    NON_DETECTION,
    OTHER_BAND,
    UNREADABLE,
    USED,
    Origin,
    ReadingLog,
    key_of,
    observations,
)
from misspec.io.tables.columns import (
    Ragged,
    as_labels,
    rounded_labels,
    to_arrow,
    with_written_lists,
)
from misspec.io.tables.table import Table, simplified
from misspec.io.values import as_times, is_from

LONGEST_LABEL = 250
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")
_MAGNITUDE = re.compile(r"mag|^m$")
_MARKS, _FAINTEST = np.array(conventions.NON_DETECTIONS, np.float32), 50


def read_observations(
    table: Table, selection: Selection, log: ReadingLog, source: str, band: str = ""
) -> Iterator[np.ndarray]:
    """The table's rows, in chunks. `source` and `band` serve where the table names neither."""
    layouts = find_layouts(table, selection)
    stated = {simplified(key): value for key, value in table.constants.items() if value}
    ids = [stated[key] for key in map(simplified, conventions.STATED_IDS) if key in stated]
    bands = [stated[key] for key in conventions.STATED_BANDS if key in stated]
    bands += [f"{key} {stated[key]}" for key in conventions.STATED_SEASONS if key in stated]
    source = ids[0] if ids and not selection.combine else source
    band = bands[0] if bands else band
    numeric = [name for layout in layouts for name in layout.numeric]
    labelled = [name for layout in layouts for name in layout.labelled]
    for chunk in table.chunks(numeric, labelled):
        for layout in layouts:
            rows = _Chunk(table, chunk, layout, log)
            yield rows.read(selection, source, layout.whole_band or band)


class _Chunk:
    """Turns some rows of a table, each an observation or lists of them, into observations."""

    def __init__(
        self, table: Table, columns: dict[str, Any], layout: ColumnRoles, log: ReadingLog
    ) -> None:
        self.table, self.layout, self.log = table, layout, log
        listed = {n: with_written_lists(n, columns[n]) for n in [*layout.numeric, *layout.quality]}
        self.columns = columns | listed
        times = self.columns[layout.time]
        self.lengths = times.lengths if isinstance(times, Ragged) else None
        self.slots = None if self.lengths is None else np.maximum(self.lengths, 1)
        self.count = len(times) if self.slots is None else int(self.slots.sum())
        self.fate = np.zeros(self.count, np.uint8)
        self.problem = ""

    def read(self, selection: Selection, source: str, band: str) -> np.ndarray:
        layout = self.layout
        time, value = self._numbers(layout.time), self._numbers(layout.value)
        error = self._numbers(layout.error) if layout.error else np.full(self.count, np.nan)
        if not layout.flux:
            self._drop(self._undetected(value, error), NON_DETECTION)
        self._drop(~(np.isfinite(time) & np.isfinite(value)), MISSING)
        for name, rule in layout.quality.items():
            self._drop(self._flagged(name, rule), FLAGGED)
        bands = self._bands(band, selection.bands)
        codes, keys = self._keys(source, selection.combine)
        if self.slots is not None:
            self.fate[np.repeat(self.lengths == 0, self.slots) & (self.fate != UNREADABLE)] = ABSENT
        origin = np.full(self.count, self.log.code(self._origin()), np.uint32)
        if self.problem:
            origin[self.fate == UNREADABLE] = self.log.code(self._origin(self.problem))
        rows = observations(
            id=keys.take(codes),
            band=bands,
            time=time,
            value=value,
            error=error,
            fate=self.fate,
            origin=origin,
        )
        if selection.only:
            return rows[np.isin(keys, [key_of(source) for source in selection.only])[codes]]
        nameless = (keys == key_of(""))[codes]
        if nameless.any():
            self.log.omissions.append(f"left out {nameless.sum()} rows that have no {layout.id}")
        return rows[~nameless] if nameless.any() else rows

    def _undetected(self, value: Floats, error: Floats) -> Bools:
        """The rows marked with a magnitude such as 99. Any other value may well be 99."""
        named = _MAGNITUDE.search(simplified(self.layout.value))
        if not named and self.table.has_header:
            return np.zeros(self.count, bool)
        with np.errstate(over="ignore"):
            marked = np.logical_or(*np.isin(np.array([value, error], np.float32), _MARKS))
        return marked & bool(named or not (abs(value[~marked]) > _FAINTEST).any())

    def _flagged(self, name: str, rule: conventions.Quality) -> Bools:
        if rule.word:
            codes, words = self._labels(name)
            return np.isin(words, rule.word)[codes]
        flag = self._numbers(name)
        if rule.bits:
            return np.nan_to_num(flag).astype(np.int64) & rule.bits != 0
        return (flag < rule.low) | (flag > rule.high)

    def _origin(self, problem: str = "") -> Origin:
        layout = self.layout
        clock = "time" if layout.whole_band else simplified(layout.time)
        return Origin(str(layout), clock, layout.flux, problem)

    def _drop(self, rows: Bools, fate: int) -> None:
        self.fate[rows & (self.fate == USED)] = fate

    def _refuse(self, rows: Bools, problem: str) -> None:
        if rows.any():
            self.fate[rows] = UNREADABLE
            self.problem = self.problem or problem

    def _numbers(self, name: str) -> Floats:
        column, layout = self.columns[name], self.layout
        if name == layout.time and is_from(column, "astropy") and getattr(column, "unit", None):
            return as_times(column, name)
        like = self.columns[layout.value] if name == layout.error else None
        numbers = self.table.numbers(column, name, like)
        if numbers.cells:
            fates = np.zeros(len(numbers.values), np.uint8)
            fates[numbers.unread] = [_fate_of_text(cell) for cell in numbers.cells]
            example = next((c for c in numbers.cells if _fate_of_text(c) == UNREADABLE), "")
            spread = self._spread(name, fates, USED)
            self._refuse(
                spread == UNREADABLE, f"{name!r} has cells such as {example[:60]!r}, not numbers"
            )
            self._drop(spread == NON_DETECTION, NON_DETECTION)
        return self._spread(name, numbers.values, np.nan)

    def _labels(self, name: str) -> tuple[np.ndarray, list[str]]:
        column = self.columns[name]
        codes, labels = as_labels(column.items if isinstance(column, Ragged) else column, name)
        if max(map(len, labels), default=0) > LONGEST_LABEL:
            raise InputError(f"{name!r} has a label of over {LONGEST_LABEL} characters")
        return self._spread(name, codes, len(labels)), [*labels, ""]

    def _spread(self, name: str, values: np.ndarray, fill: float) -> np.ndarray:
        """A value for each observation, from one for each row or for each item of its list."""
        column = self.columns[name]
        if not isinstance(column, Ragged):
            return values if self.slots is None else np.repeat(values, self.slots)
        if self.lengths is None or self.slots is None:
            raise InputError(f"{name!r} holds lists, but {self.layout.time!r} does not")
        uneven = np.repeat(column.lengths != self.lengths, self.slots)
        self._refuse(uneven, f"the lists of {name!r} and {self.layout.time!r} differ in length")
        whole = (column.lengths == self.lengths) & (self.lengths > 0)
        spread = np.full(self.count, fill, values.dtype)
        spread[np.repeat(whole, self.slots)] = values[np.repeat(whole, column.lengths)]
        return spread

    def _bands(self, band: str, wanted: tuple[str, ...]) -> np.ndarray:
        name = self.layout.band
        codes, labels = self._labels(name) if name else (np.zeros(self.count, int), [band])
        usual = conventions.BAND_NAMES.get(simplified((name or "").rpartition(".")[2]), {})
        spelled, labels = labels, [usual.get(label.lower(), label) for label in labels]
        if wanted:
            self.log.bands.update(spelled, labels)
            chosen = np.isin(labels, [usual.get(label, label) for label in wanted])
            self.fate[~chosen[codes]] = OTHER_BAND
        return np.array([label.encode() for label in labels], "S").take(codes)

    def _keys(self, source: str, combine: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position among the keys of the ids, and those keys."""
        layout = self.layout
        for name in layout.suspects:
            if 1 < len(set(self._labels(name)[1]) - {""}) <= self.count // 2:
                raise InputError(
                    f"column {name!r} may tell sources apart: "
                    f"say so with --id {name}, or treat all rows as one source with --combine"
                )
        if not layout.id:
            if self.lengths is not None and len(self.lengths) > 1 and not combine:
                raise InputError(
                    "each row holds a light curve: name the column of their ids with --id, "
                    "or treat all rows as one source with --combine"
                )
            return np.zeros(self.count, int), self.log.keys([source])
        codes, ids = self._labels(layout.id)
        if "+" in "".join(ids) and (rounded := next(filter(_ROUNDED.fullmatch, ids), None)):
            raise rounded_labels(layout.id, rounded)
        if self.table.typed:
            column = self.columns[layout.id]
            kind = str(to_arrow(column.items if isinstance(column, Ragged) else column).type)
            numeric = kind.startswith(("int", "uint", "float", "double"))
            self.log.id_kinds.update(["huge"] * (kind == "uint64") + ["text"] * (not numeric))
        if layout.position:
            sky = np.column_stack([self._numbers(name) for name in layout.position])
            known = np.isfinite(sky).all(axis=1)
            counts = np.bincount(codes[known], minlength=len(ids))
            sums = np.column_stack([np.bincount(codes[known], s, len(ids)) for s in sky[known].T])
            for k in np.flatnonzero(counts[:-1]):
                self.log.positions.setdefault(ids[k], tuple((sums[k] / counts[k]).tolist()))
        return codes, self.log.keys(ids)


def _fate_of_text(cell: str) -> int:
    """Words mark a missing number. Anything else with digits is one that we cannot read."""
    if cell.startswith(("<", ">")):
        return NON_DETECTION
    return UNREADABLE if re.search(r"\d", cell) else MISSING
