"""The input in pieces, each of which one worker reads into sorted runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import commonpath, dirname
from typing import Any

import pyarrow as pa

from misspec.errors import InputError
from misspec.io.curves.column_roles import NoLightCurveError, Selection
from misspec.io.curves.extraction import read_measurements
from misspec.io.curves.measurements import Measurements, Origin, ReadingLog, unreadable
from misspec.io.tables.files import open_table
from misspec.io.tables.locations import InputFile
from misspec.io.tables.table import Table, table_of
from misspec.survey import runs
from misspec.survey.runs import SortedRun

PIECE_BYTES, PIECE_FILES = 32 << 20, 200


@dataclass(frozen=True)
class Part:
    """A file, or some of its row groups. `name` is its source's id, if the file gives none."""

    file: InputFile
    name: str
    row_groups: tuple[int, int] | None = None


@dataclass
class SortedInput:
    """The runs read from some of the input, and what was learned on the way.

    Runs are saved beside `stem` if there is one. `broken` says that a file could not be read.
    """

    stem: Path | None = None
    runs: list[SortedRun] = field(default_factory=list)
    log: ReadingLog = field(default_factory=ReadingLog)
    broken: bool = False
    _unsorted: list[Measurements] = field(default_factory=list)

    @property
    def has_rows(self) -> bool:
        return bool(self.runs or self._unsorted)

    def add_rows(self, chunks: Iterable[Measurements]) -> None:
        held = sum(len(chunk.rows) for chunk in self._unsorted)
        for chunk in chunks:
            self._unsorted += [chunk] * (len(chunk.rows) > 0)
            if (held := held + len(chunk.rows)) >= runs.RUN_ROWS:
                self.finish()
                held = 0

    def add(self, other: "SortedInput") -> None:
        if other.runs:  # A source's rows keep the order of the input.
            self.finish()
        self.runs += other.runs
        self.log.add(other.log)
        self.add_rows(other._unsorted)

    def finish(self) -> "SortedInput":
        if self._unsorted:
            self.log.note_ids(set[str]().union(*(chunk.ids for chunk in self._unsorted)))
            path = self.stem and Path(f"{self.stem}-{len(self.runs)}.rows")
            self.runs.append(runs.make_run(self._unsorted, path))
            self._unsorted = []
        return self

    def to_plain(self) -> dict[str, object]:
        """For JSON. Runs are named without their folder, which may be reached by another path."""
        saved = [vars(run) | {"rows": Path(str(run.rows)).name} for run in self.runs]
        log = {k: sorted(v) if type(v) is set else v for k, v in vars(self.log).items()}
        return {"runs": saved, "log": log, "broken": self.broken}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], folder: Path) -> "SortedInput":
        saved = [SortedRun(**run | {"rows": str(folder / run["rows"])}) for run in plain["runs"]]
        log = ReadingLog(**plain["log"])
        log.origins = {int(code): Origin(*origin) for code, origin in log.origins.items()}
        log.id_kinds, log.bands = set(log.id_kinds), set(log.bands)
        return cls(None, saved, log, plain["broken"])


def plan_pieces(files: Sequence[InputFile]) -> list[list[Part]]:
    """Small files together, and a large Parquet file in several pieces."""
    pieces: list[list[Part]] = []
    held = PIECE_BYTES
    for file, name in zip(files, _source_names(files), strict=True):
        if file.size > PIECE_BYTES and file.format == "parquet" and file.can_be_read_in_parts:
            from misspec.io.tables.parquet import split_row_groups

            pieces += [[Part(file, name, rows)] for rows in split_row_groups(file, PIECE_BYTES)]
            held = PIECE_BYTES
            continue
        if held >= PIECE_BYTES or len(pieces[-1]) >= PIECE_FILES:
            pieces.append([])
            held = 0
        pieces[-1].append(Part(file, name))
        held += file.size
    return pieces


def read_piece(
    parts: list[Part], selection: Selection, alone: bool, stem: Path | None
) -> SortedInput:
    """A bad file raises where it is `alone` in the input. Otherwise none of its rows is used."""
    piece = SortedInput(stem)
    for number, part in enumerate(parts):
        source, band = part.name, ""
        if selection.combine and not alone:
            # Files that name no band may well differ in it, so each gets its own zero point.
            source, band = "combined", part.name
        own, name = SortedInput(stem and Path(f"{stem}-{number}")), part.file.name
        try:
            with open_table(
                part.file, selection.dialect, selection.needs, part.row_groups
            ) as table:
                own.add_rows(_rows_and_notes(table, selection, own.log, source, band, f"{name}: "))
            if not (own.has_rows or selection.only or part.row_groups):
                own.log.skipped.append(f"{name}: there are no rows")
            piece.add(own)
        except InputError as error:
            if alone:
                raise
            piece.broken = True
            piece.log.skipped.append(str(error))
            if not isinstance(error, NoLightCurveError):
                piece.add_rows([unreadable(source, str(error), piece.log)])
    pa.default_memory_pool().release_unused()  # The search has no use for what Arrow kept.
    return piece.finish()


def read_frame(frame: object, selection: Selection, stem: Path | None = None) -> SortedInput:
    """A table in memory, or a delayed partition of a Dask or LSDB one."""
    if hasattr(frame, "dask"):
        from dask.base import compute

        (frame,) = compute(frame, scheduler="synchronous")
        if not len(frame):  # type: ignore[arg-type]
            return SortedInput()  # LSDB's empty partitions may lose their nested columns.
    read = SortedInput(stem)
    table = table_of(frame, selection.dialect)
    read.add_rows(_rows_and_notes(table, selection, read.log, "0", "", ""))
    return read.finish()


def _rows_and_notes(
    table: Table, selection: Selection, log: ReadingLog, source: str, band: str, lead: str
) -> Iterator[Measurements]:
    yield from read_measurements(table, selection, log, source, band)
    log.notes += [lead + note for note in table.notes]
    log.omissions += [lead + note for note in table.omissions]


def _source_names(files: Sequence[InputFile]) -> list[str]:
    """Each file's stem; or, for those that share one, the path below the folder they all share."""
    shared = Counter(file.stem for file in files)
    paths = [str(file.path).lstrip("/") for file in files]
    root = commonpath([dirname(path) for path in paths])
    return [
        file.stem if shared[file.stem] == 1 else path.removeprefix(root).lstrip("/")
        for file, path in zip(files, paths, strict=True)
    ]
