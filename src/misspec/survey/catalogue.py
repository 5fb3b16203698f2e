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
from misspec.io.curves.measurements import ReadingLog
from misspec.io.tables.locations import InputFile, find_files
from misspec.survey.checkpoint import Checkpoint
from misspec.survey.pieces import Part, SortedInput, plan_pieces, read_frame, read_piece
from misspec.survey.pool import Pool
from misspec.survey.progress import progress_bar
from misspec.survey.run_files import is_whole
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


def input_files(source: object) -> list[InputFile] | None:
    """The files that a path, a glob, a URL or a sequence of them names; None for a table."""
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(paths, Iterator | set) and not isinstance(paths, IOBase):
        paths = sorted(paths)
    if not isinstance(paths, list | tuple) or not all(
        isinstance(p, str | os.PathLike) for p in paths
    ):
        return None
    files = find_files(paths)
    if not files:
        names = ", ".join(str(path).partition("?")[0].rpartition("@")[2] for path in paths)
        raise InputError(f"there are no tables in {names or 'an empty list'}")
    return files


def gather_table(frame: object, selection: Selection) -> Catalogue:
    return _catalogue(read_frame(frame, selection))


def gather_partitions(
    delayed: Sequence[object], selection: Selection, pool: Pool, folder: Path, progress: bool
) -> Catalogue:
    """Read the partitions of a Dask or LSDB table into sorted runs in the folder."""
    tasks = [partial(read_frame, d, selection, folder / f"run-{k}") for k, d in enumerate(delayed)]
    gathered = SortedInput()
    with progress_bar("reading", "pieces", len(tasks), 0, progress and len(tasks) > 1) as advance:
        for read in pool.run(tasks):
            gathered.add(read)
            advance(1)
    return _catalogue(gathered)


def gather_files(
    files: Sequence[InputFile],
    selection: Selection,
    pool: Pool,
    saved: Checkpoint | None,
    progress: bool,
) -> Catalogue:
    """Read the files, into memory or, given a checkpoint, into sorted runs in its folder."""
    pieces, folder = plan_pieces(files), saved.folder if saved else None
    reads = _read_earlier(saved) if saved else []
    tasks = [
        partial(read_piece, parts, selection, len(files) == 1, folder and folder / f"run-{k}")
        for k, parts in enumerate(pieces)
    ][len(reads) :]
    here = any(file.is_stream for file in files)
    shown = progress and len(pieces) > 1
    with progress_bar("reading", "pieces", len(pieces), len(reads), shown) as advance:
        for read in (task() for task in tasks) if here else pool.run(tasks):
            if saved:
                saved.append("read", read.to_plain())
            reads.append(read)
            advance(1)
    gathered = _whole_files(pieces, reads)
    log = gathered.log
    if not (gathered.runs and any(origin.columns for origin in log.origins.values())):
        causes = [*log.skipped, *map(_absent_ids, zip(selection.only)), *log.omissions]
        raise InputError(next(iter(causes), f"{files[0].name}: there are no rows"))
    return _catalogue(gathered)


def _whole_files(pieces: Sequence[list[Part]], reads: Sequence[SortedInput]) -> SortedInput:
    """Of a file that was read in several pieces and broke in some, only one such piece counts."""
    split = [parts[0].file if parts[0].row_groups else None for parts in pieces]
    broken = {file: read for file, read in zip(split, reads, strict=True) if file and read.broken}
    gathered = SortedInput()
    for file, read in zip(split, reads, strict=True):
        if not file or broken.get(file, read) is read:
            gathered.add(read)
    return gathered


def _read_earlier(saved: Checkpoint) -> list[SortedInput]:
    """The pieces that are read already; none, if their rows have since been deleted or cut."""
    earlier = [SortedInput.from_plain(plain, saved.folder) for plain in saved.results("read")]
    if all(is_whole(Path(str(run.rows))) for read in earlier for run in read.runs):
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
    if joined := same_stars(log.split_ids):
        runs = [renamed_run(run, joined) for run in runs]
        log.notes += [
            f"{other} is at the position of {name}, and is taken as the same star"
            for other, name in joined.items()
        ]
    return Catalogue(plan_partitions(runs) if runs else [], sum(r.count for r in runs), log)


def _absent_ids(ids: Iterable[str]) -> str:
    return f"no source has the id {', '.join(map(repr, sorted(ids)[:_MOST_NOTES]))}"
