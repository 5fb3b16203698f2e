"""Any input, gathered into partitions that each hold whole sources."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import IOBase
from pathlib import Path

from misspec.errors import InputError
from misspec.io.curves.column_roles import Selection
from misspec.io.curves.extraction import read_observations
from misspec.io.curves.measurements import ReadingLog
from misspec.io.tables.files import find_files
from misspec.io.tables.table import table_of
from misspec.survey.checkpoint import Checkpoint
from misspec.survey.pieces import SortedInput, plan_pieces, read_piece
from misspec.survey.pool import Pool
from misspec.survey.progress import progress_bar
from misspec.survey.runs import Partition, plan_partitions, renamed_run
from misspec.survey.sky import same_stars
from misspec.survey.sources import Source, split_sources

_MOST_NOTES = 20


@dataclass(frozen=True)
class Catalogue:
    """Partitions in order of id, and what reading the input showed."""

    partitions: list[Partition]
    n_rows: int
    log: ReadingLog

    @property
    def id_type(self) -> str:
        return self.log.id_type

    @property
    def omissions(self) -> list[str]:
        return [f"skipped {cause}" for cause in self.log.skipped] + self.log.omissions

    @property
    def notes(self) -> list[str]:
        notes = self.omissions + self.log.notes
        more = [f"and {len(notes) - _MOST_NOTES} more such notes"] * (len(notes) > _MOST_NOTES)
        return notes[:_MOST_NOTES] + more

    def warn_of_omissions(self) -> None:
        if skipped := self.omissions:
            others = f" (and {len(skipped) - 1} more)" if len(skipped) > 1 else ""
            warnings.warn(skipped[0] + others, stacklevel=3)

    def sources(self) -> Iterator[Source]:
        for partition in self.partitions:
            yield from split_sources(partition.read(), self.log.origins)


def input_files(source: object) -> list[Path] | None:
    """The files that a path, a glob or a sequence of them names; None for a table."""
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(paths, Iterator | set) and not isinstance(paths, IOBase):
        paths = sorted(paths)
    if not isinstance(paths, list | tuple) or not all(
        isinstance(p, str | os.PathLike) for p in paths
    ):
        return None
    files = find_files(paths)
    if not files:
        raise InputError(f"there are no tables in {', '.join(map(str, paths)) or 'an empty list'}")
    return files


def gather_table(frame: object, selection: Selection) -> Catalogue:
    gathered = SortedInput()
    gathered.add_rows(read_observations(table_of(frame), selection, gathered.log, "0"))
    return _catalogue(gathered)


def gather_files(
    files: Sequence[Path],
    selection: Selection,
    pool: Pool,
    saved: Checkpoint | None,
    progress: bool,
) -> Catalogue:
    """Read the files, into memory or, given a checkpoint, into sorted runs in its folder."""
    pieces, gathered = plan_pieces(files), SortedInput()
    folder = saved.folder if saved else None
    earlier = _read_earlier(saved) if saved else []
    done = len(earlier)
    for read in earlier:
        gathered.add(read)
    tasks = [
        partial(read_piece, parts, selection, len(files) == 1, folder and folder / f"run-{k}")
        for k, parts in enumerate(pieces)
    ]
    with progress_bar(
        "reading", "pieces", len(tasks), done, progress and len(tasks) > 1
    ) as advance:
        for read in pool.run(tasks[done:]):
            if saved:
                saved.append("read", read.to_plain())
            gathered.add(read)
            advance(1)
    log = gathered.log
    if not (gathered.runs and any(origin.columns for origin in log.origins.values())):
        causes = [*log.skipped, *log.omissions, *map(_absent_ids, zip(selection.only))]
        raise InputError(next(iter(causes), f"{files[0].name}: there are no rows"))
    return _catalogue(gathered)


def _read_earlier(saved: Checkpoint) -> list[SortedInput]:
    """The pieces that are read already; none, if somebody has deleted their rows to make room."""
    earlier = [SortedInput.from_plain(plain, saved.folder) for plain in saved.results("read")]
    if all(Path(str(run.rows)).exists() for read in earlier for run in read.runs):
        return earlier
    saved.clear("read")
    return []


def check_selection(catalogue: Catalogue, selection: Selection) -> None:
    """An id or a band that no row has is a slip, whereas one partition may well lack it."""
    if selection.only and (absent := set(selection.only) - {s.id for s in catalogue.sources()}):
        catalogue.log.omissions.append(_absent_ids(absent))
    present = catalogue.log.bands
    if present and (unknown := [band for band in selection.bands if band not in present]):
        named = ", ".join(sorted(present - {""})[:30])
        hint = f"the bands are {named}" if named else "name the column of bands with --band-column"
        raise InputError(f"no row is in the band {unknown[0]!r}; {hint}")


def _catalogue(gathered: SortedInput) -> Catalogue:
    runs, log = gathered.runs, gathered.log
    if joined := same_stars(log.positions):
        runs = [renamed_run(run, joined) for run in runs]
        log.notes += [
            f"{other} is at the position of {name}, and is taken as the same star"
            for other, name in joined.items()
        ]
    return Catalogue(plan_partitions(runs) if runs else [], sum(r.count for r in runs), log)


def _absent_ids(ids: Iterable[str]) -> str:
    return f"no source has the id {', '.join(map(repr, sorted(ids)[:_MOST_NOTES]))}"
