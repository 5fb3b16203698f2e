"""One pass over a catalogue: gather it, then search each partition that is not done yet."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from signal import SIGTERM
from tempfile import TemporaryDirectory
from typing import Any

from misspec.io.curves.column_roles import Selection
from misspec.io.curves.measurements import key_of
from misspec.io.values import is_from
from misspec.runtime.termination import unwinding_on
from misspec.survey.catalogue import (
    Catalogue,
    check_selection,
    gather_files,
    gather_partitions,
    gather_table,
    input_files,
)
from misspec.survey.checkpoint import Checkpoint
from misspec.survey.migrations import upgraded_row
from misspec.survey.partition import PeriodFinder
from misspec.survey.pool import FEWEST_SHARED_TASKS, Pool
from misspec.survey.progress import progress_bar
from misspec.survey.schema import Row, with_typed_ids

MOST_BYTES_IN_MEMORY = 8 << 20


@contextmanager
def open_catalogue(
    source: object, selection: Selection, pool: Pool, progress: bool
) -> Iterator[Catalogue]:
    """A table or some files, gathered. What may be large passes through a temporary folder."""
    with ExitStack() as stack:

        def scratch() -> Path:
            stack.enter_context(unwinding_on(SIGTERM))
            # A cluster shares the working folder far more often than the temporary one.
            parent = None if pool.client is None else Path.cwd()
            folder = stack.enter_context(TemporaryDirectory(prefix=".misspec-", dir=parent))
            stack.callback(pool.close)  # Workers would go on writing there.
            return Path(folder)

        if hasattr(type(source), "to_delayed"):
            delayed = source.to_delayed()  # type: ignore[attr-defined]
            selection = _with_own_positions(selection, source)
            catalogue = gather_partitions(delayed, selection, pool, scratch(), progress)
        elif (files := input_files(source)) is None:
            catalogue = gather_table(source, selection)
        else:
            large = sum(file.size for file in files) > MOST_BYTES_IN_MEMORY
            large = large or any(file.is_stream for file in files)
            saved = stack.enter_context(closing(Checkpoint(scratch()))) if large else None
            catalogue = gather_files(files, selection, pool, saved, progress)
        check_selection(catalogue, selection)
        yield catalogue


def _with_own_positions(selection: Selection, source: Any) -> Selection:
    """An LSDB catalogue says which of its columns are the position."""
    if not is_from(source, "lsdb"):
        return selection
    about = source.hc_structure.catalog_info
    named = {"ra": about.ra_column, "dec": about.dec_column}
    loaded = {role: name for role, name in named.items() if name in source.columns}
    return replace(selection, columns=loaded | dict(selection.columns))


def search_catalogue(
    catalogue: Catalogue,
    finder: PeriodFinder,
    pool: Pool,
    progress: bool,
    saved: Checkpoint | None = None,
) -> Iterator[list[Row]]:
    """Each partition's rows, in order: first those that the checkpoint holds, then new ones."""
    last, observations = "", 0
    for count, rows in saved_rows(saved) if saved else ():
        last, observations = key_of(str(rows[-1]["id"])), observations + count
        yield with_typed_ids(rows, catalogue.id_type)
    # By id and not by count, since another release may have cut the partitions elsewhere.
    partitions = [p.after(last) for p in catalogue.partitions if p.high is None or p.high > last]
    threads = 1 if pool.shares(len(partitions)) else pool.workers
    origins = catalogue.log.origins
    tasks = [partial(finder.search_partition, part, origins, threads) for part in partitions]
    shown = progress and len(catalogue.partitions) >= FEWEST_SHARED_TASKS
    with progress_bar("searching", "points", catalogue.n_rows, observations, shown) as advance:
        for count, found in pool.run(tasks):
            rows = with_typed_ids(found, catalogue.id_type)
            if saved and rows:
                saved.append("search", [count, list(rows[0]), [list(row.values()) for row in rows]])
            advance(count)
            yield rows


def saved_rows(saved: Checkpoint) -> Iterator[tuple[int, list[Row]]]:
    """For each finished partition, its number of observations and its rows."""
    for count, names, rows in saved.results("search"):
        yield count, [upgraded_row(dict(zip(names, row, strict=True))) for row in rows]
