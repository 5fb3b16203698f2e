"""The input in pieces, each of which one worker reads into sorted runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from os.path import commonpath
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from misspec.errors import InputError
from misspec.io.curves.column_roles import NoLightCurveError, Selection
from misspec.io.curves.extraction import read_observations
from misspec.io.curves.measurements import Origin, ReadingLog, unreadable
from misspec.io.tables.files import format_of, open_table, uncompressed
from misspec.survey import runs
from misspec.survey.runs import SortedRun

PIECE_BYTES, PIECE_FILES = 32 << 20, 200


@dataclass(frozen=True)
class Part:
    """A file, or some of its row groups. `name` is its source's id, if the file gives none."""

    path: Path
    name: str
    row_groups: tuple[int, int] | None = None


@dataclass
class SortedInput:
    """The runs read from some of the input, and what was learned on the way."""

    runs: list[SortedRun] = field(default_factory=list)
    log: ReadingLog = field(default_factory=ReadingLog)

    def add_rows(self, chunks: Iterable[np.ndarray], stem: Path | None = None) -> None:
        """Sort chunks into runs, which are saved beside `stem` if there is one."""
        for batch in _batches(chunks):
            path = stem and stem.with_name(f"{stem.name}-{len(self.runs)}.rows")
            self.runs.append(runs.make_run(batch, path))

    def add(self, other: "SortedInput") -> None:
        self.runs += other.runs
        self.log.add(other.log)

    def to_plain(self) -> dict[str, Any]:
        """For JSON. Runs are named without their folder, which may be reached by another path."""
        saved = [asdict(run) | {"rows": Path(str(run.rows)).name} for run in self.runs]
        found = vars(self.log)
        return {"runs": saved} | {k: sorted(v) if type(v) is set else v for k, v in found.items()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], folder: Path) -> "SortedInput":
        saved = [SortedRun(**run | {"rows": str(folder / run["rows"])}) for run in plain["runs"]]
        origins = {int(code): Origin(*origin) for code, origin in plain["origins"].items()}
        log = ReadingLog(**{name: plain[name] for name in vars(ReadingLog())})
        log.origins, log.id_kinds, log.bands = origins, set(log.id_kinds), set(log.bands)
        return cls(saved, log)


def plan_pieces(files: Sequence[Path]) -> list[list[Part]]:
    """Small files together, and a large Parquet file in several pieces."""
    pieces: list[list[Part]] = []
    held = PIECE_BYTES
    for path, name in zip(files, _source_names(files), strict=True):
        size = path.stat().st_size
        if size > PIECE_BYTES and format_of(path) == "parquet":
            from misspec.io.tables.parquet import split_row_groups

            pieces += [[Part(path, name, rows)] for rows in split_row_groups(path, PIECE_BYTES)]
            held = PIECE_BYTES
            continue
        if held >= PIECE_BYTES or len(pieces[-1]) >= PIECE_FILES:
            pieces.append([])
            held = 0
        pieces[-1].append(Part(path, name))
        held += size
    return pieces


def read_piece(
    parts: list[Part], selection: Selection, alone: bool, stem: Path | None
) -> SortedInput:
    """A bad file raises where it is `alone` in the input, and otherwise becomes a bad source."""
    gathered = SortedInput()
    chunks = (rows for p in parts for rows in _read_part(p, selection, alone, gathered.log))
    gathered.add_rows(chunks, stem)
    pa.default_memory_pool().release_unused()  # The search has no use for what Arrow kept.
    return gathered


def _read_part(
    part: Part, selection: Selection, alone: bool, log: ReadingLog
) -> Iterator[np.ndarray]:
    source, band = part.name, ""
    if selection.combine and not alone:
        # Files that name no band may well differ in it, so each gets its own zero point.
        source, band = "combined", part.name
    try:
        with open_table(part.path, selection.dialect, part.row_groups) as table:
            count = 0
            for rows in read_observations(table, selection, log, source, band):
                count += len(rows)
                yield rows
            if not (count or selection.only or part.row_groups):
                log.skipped.append(f"{part.path.name}: there are no rows")
            log.notes += [f"{part.path.name}: {note}" for note in table.notes]
    except InputError as error:
        if alone:
            raise
        log.skipped.append(str(error))
        if not isinstance(error, NoLightCurveError):
            yield unreadable(source, str(error), log)


def _source_names(files: Sequence[Path]) -> list[str]:
    """Each file's stem; or, for those that share one, the path below the folder they all share."""
    stems = [uncompressed(path).stem for path in files]
    shared = Counter(stems)
    root = commonpath([path.parent for path in files])
    return [
        stem if shared[stem] == 1 else path.relative_to(root).as_posix()
        for stem, path in zip(stems, files, strict=True)
    ]


def _batches(chunks: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    batch, held = [], 0
    for chunk in filter(len, chunks):
        batch.append(chunk)
        held += len(chunk)
        if held >= runs.RUN_ROWS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch
