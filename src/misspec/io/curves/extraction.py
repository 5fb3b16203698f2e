"""Any table of light curves to measurements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.errors import InputError
from misspec.io.curves import conventions
from misspec.io.curves.clocks import Clock, find_clock, starts_again
from misspec.io.curves.column_roles import ColumnRoles, Selection, field_key, find_roles
from misspec.io.curves.measurements import (
    ABSENT,
    FLAGGED,
    MISSING,
    NON_DETECTION,
    OTHER_BAND,
    ROW,
    UNREADABLE,
    USED,
    Measurements,
    Origin,
    ReadingLog,
)
from misspec.io.curves.unnesting import FlatChunk
from misspec.io.tables.columns import rounded_labels
from misspec.io.tables.table import Table, simplified
from misspec.io.values import MOST_BANDS

_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")
_MAGNITUDE = re.compile(r"mag|^m$")
_MARKS, _FAINTEST = np.array(conventions.NON_DETECTIONS, np.float32), 50


def read_measurements(
    table: Table, selection: Selection, log: ReadingLog, source: str, band: str = ""
) -> Iterator[Measurements]:
    """The table's rows, in chunks. `source` and `band` serve where the table names neither."""
    stated = {simplified(key): value for key, value in table.constants.items() if value}
    ids = [stated[key] for key in map(simplified, conventions.STATED_IDS) if key in stated]
    bands = [stated[key] for key in conventions.STATED_BANDS if key in stated]
    bands += [f"{key} {stated[key]}" for key in conventions.STATED_SEASONS if key in stated]
    source, band = ids[0] if ids and not selection.combine else source, [*bands, band][0]
    readers = [
        _CurveReader(table, roles, selection, log, stated, source, roles.whole_band or band)
        for roles in find_roles(table, selection)
    ]
    numeric = [name for reader in readers for name in reader.roles.numeric]
    labelled = [name for reader in readers for name in reader.roles.labelled]
    for chunk in table.chunks(numeric, labelled):
        for reader in readers:
            yield reader.read(FlatChunk(table, chunk, reader.roles))


@dataclass
class _CurveReader:
    """Reads one set of a table's columns, chunk after chunk."""

    table: Table
    roles: ColumnRoles
    selection: Selection
    log: ReadingLog
    stated: dict[str, str]
    source: str
    band: str
    _clock: Clock | None = None  # Found once, from the first times.

    def read(self, chunk: FlatChunk) -> Measurements:
        roles, rows = self.roles, np.empty(chunk.count, ROW)
        rows["time"], content = chunk.times()
        rows["value"], rows["error"] = self._brightness(chunk)
        timed = np.isfinite(rows["time"])
        chunk.drop(~(timed & np.isfinite(rows["value"])), MISSING)
        for name, rule in roles.quality.items():
            chunk.drop(_flagged(chunk, name, rule), NON_DETECTION if rule.limit else FLAGGED)
        codes, ids = self._ids(chunk, blank=~timed & np.isnan(rows["value"]))
        if not self._clock and timed.any():
            column = chunk.columns[roles.time]
            self._clock = find_clock(roles.time, column, content, self.stated, rows["time"])
            if self._clock.zero is None:
                self._check_calendar(chunk, np.where(codes == codes[0], rows["time"], np.nan))
        rows["source"], rows["origin"] = codes, self._origins(chunk, codes, ids)
        chunk.fate[chunk.placeholders & (chunk.fate != UNREADABLE)] = ABSENT
        rows["fate"] = chunk.fate
        only = set(self.selection.only)
        kept = np.array([name in only if only else name != "" for name in ids])[codes]
        if not only and not kept.all():
            self.log.omissions.append(f"left out {np.sum(~kept)} rows that have no {roles.id}")
        positions = self._positions(chunk, codes, ids)
        return Measurements(ids, rows if kept.all() else rows[kept], positions)

    def _check_calendar(self, chunk: FlatChunk, times: Floats) -> None:
        calendar = self.roles.calendar
        if calendar and starts_again(times, chunk.labels(calendar)[0]):
            raise InputError(
                f"{self.roles.time!r} starts again with each {calendar!r}: join them in one "
                "column, or name the column of times with --time"
            )

    def _brightness(self, chunk: FlatChunk) -> tuple[Floats, Floats]:
        roles = self.roles
        value = chunk.numbers(roles.value)
        error = chunk.numbers(roles.error) if roles.error else np.full(chunk.count, np.nan)
        if roles.sign or not roles.flux:
            chunk.drop(self._undetected(value, error), NON_DETECTION)
        if roles.error and field_key(roles.error) in conventions.LIMITS_HAVE_NO_ERROR:
            chunk.drop(np.isfinite(value) & np.isnan(error), NON_DETECTION)
        with np.errstate(over="ignore", invalid="ignore"):
            if roles.zero_point:
                scale = _microjanskys(chunk.numbers(roles.zero_point))
                return value * scale, error * scale
            if roles.sign:
                codes, words = chunk.labels(roles.sign)
                signs = [conventions.SIGNS.get(_code(word), np.nan) for word in words]
                size = _microjanskys(value)
                return np.take(signs, codes) * size, 0.4 * np.log(10) * error * size
        return value, error

    def _undetected(self, value: Floats, error: Floats) -> Bools:
        """The rows marked with a magnitude such as 99. Any other value may well be 99."""
        named = _MAGNITUDE.search(simplified(self.roles.value))
        if not named and self.table.has_header:
            return np.zeros(len(value), bool)
        with np.errstate(over="ignore"):
            marked = np.logical_or(*np.isin(np.array([value, error], np.float32), _MARKS))
        return marked & bool(named or not (abs(value[~marked]) > _FAINTEST).any())

    def _origins(self, chunk: FlatChunk, sources: Ints, ids: list[str]) -> np.ndarray:
        """Each row's code for its band and instrument, and for what went wrong with it."""
        roles, everywhere = self.roles, np.zeros(chunk.count, np.int64)
        in_band, bands = chunk.labels(roles.band) if roles.band else (everywhere, [self.band])
        bands = self._usual_bands(chunk, in_band, bands)
        by, instruments = everywhere, [self.stated.get(conventions.STATED_INSTRUMENT, "")]
        if roles.instrument:
            by, instruments = chunk.labels(roles.instrument)
        elif roles.id and field_key(roles.id) in conventions.IDS_THAT_BEGIN_WITH_THE_TELESCOPE:
            firsts, places = np.unique([name[:1] for name in ids], return_inverse=True)
            by, instruments = places[sources], firsts.tolist()
        if len(bands) * len(instruments) > 4 * MOST_BANDS or len(bands) > MOST_BANDS:
            raise InputError(f"there are over {MOST_BANDS:,} bands or instruments")
        clock, zero = self._clock or Clock()
        origin = Origin(str(roles), "time" if roles.whole_band else clock, zero, roles.flux)
        pairs = by * len(bands) + in_band
        codes = np.zeros(len(bands) * len(instruments), np.uint64)
        for pair in np.flatnonzero(np.bincount(pairs)).tolist():
            own = origin._replace(instrument=instruments[pair // len(bands)])
            codes[pair] = self.log.code(own._replace(band=bands[pair % len(bands)]))
        codes = codes[pairs]
        if chunk.problem:
            codes[chunk.fate == UNREADABLE] = self.log.code(origin._replace(problem=chunk.problem))
        return codes

    def _usual_bands(self, chunk: FlatChunk, codes: Ints, spelled: list[str]) -> list[str]:
        usual = conventions.BAND_NAMES.get(field_key(self.roles.band or ""), {})
        bands = [usual.get(_code(label), label) for label in spelled]
        if wanted := self.selection.bands:
            self.log.bands.update(spelled, bands)
            chosen = np.isin(bands, [usual.get(_code(label), label) for label in wanted])
            chunk.fate[~chosen[codes]] = OTHER_BAND
        return bands

    def _ids(self, chunk: FlatChunk, blank: Bools) -> tuple[Ints, list[str]]:
        """Each row's place among the ids, and those ids."""
        roles = self.roles
        for name in roles.suspects:
            if 1 < len(set(chunk.labels(name)[1]) - {""}) <= chunk.count // 2:
                raise InputError(
                    f"column {name!r} may tell sources apart: "
                    f"say so with --id {name}, or treat all rows as one source with --combine"
                )
        if not roles.id:
            if chunk.n_lists > 1 and not self.selection.combine:
                raise InputError(
                    "each row holds a light curve: name the column of their ids with --id, "
                    "or treat all rows as one source with --combine"
                )
            return np.zeros(chunk.count, np.int64), [self.source]
        codes, ids = chunk.labels(roles.id)
        if "+" in "".join(ids) and (rounded := next(filter(_ROUNDED.fullmatch, ids), None)):
            raise rounded_labels(roles.id, rounded)
        if self.table.typed:
            kind = chunk.type_name(roles.id)
            numeric = kind.startswith(("int", "uint", "float", "double"))
            self.log.id_kinds.update(["huge"] * (kind == "uint64") + ["text"] * (not numeric))
        elif blank.any():  # A row that was emptied for being broken counts with the one before it.
            lost = blank & np.array([not name for name in ids])[codes]
            codes = codes[np.maximum.accumulate(np.where(lost, 0, np.arange(chunk.count)))]
        return codes, ids

    def _positions(self, chunk: FlatChunk, codes: Ints, ids: list[str]) -> Floats:
        """For each id, the position in its first usable row, or failing that in its first."""
        if not self.roles.position:
            return np.empty((0, 2))
        first = np.full(len(ids), -1)
        for rows in np.arange(chunk.count), np.flatnonzero(chunk.fate == USED):
            first[codes[rows[::-1]]] = rows[::-1]
        positions = np.full((len(ids), 2), np.nan)
        for axis, name in enumerate(self.roles.position):
            positions[first >= 0, axis] = chunk.numbers_at(name, first[first >= 0])
        if radius := self.roles.split_radius:
            for place in np.flatnonzero(np.isfinite(positions).all(axis=1)).tolist():
                ra, dec = positions[place].tolist()
                self.log.split_ids.setdefault(ids[place], (ra, dec, radius))
            self.log.split_ids.pop("", None)
        return positions


def _flagged(chunk: FlatChunk, name: str, rule: conventions.Quality) -> Bools:
    if rule.pattern:
        codes, words = chunk.labels(name)
        return np.array([bool(re.match(rule.pattern, word)) for word in words])[codes]
    flag = chunk.numbers(name)
    if rule.bits:
        return np.nan_to_num(flag).astype(np.int64) & rule.bits != 0
    return (flag < rule.low) | (flag > rule.high)


def _code(label: str) -> str:
    """pandas writes 1 as 1.0 in a column that has gaps."""
    return label.lower().removesuffix(".0")


def _microjanskys(magnitude: Floats) -> Floats:
    return 10 ** (0.4 * (conventions.MAGNITUDE_OF_A_MICROJANSKY - magnitude))
