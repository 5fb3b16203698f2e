"""One pass over a catalogue: gather it, then search each partition that is not done yet."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from misspec.io.curves.column_roles import Selection
from misspec.io.curves.measurements import key_of
from misspec.survey.catalogue import (
    Catalogue,
    check_selection,
    gather_files,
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
    """A table or some files, gathered. Large files pass through a temporary folder."""
    files = input_files(source)
    with ExitStack() as stack:
        if files is None:
            catalogue = gather_table(source, selection)
        else:
            scratch = None
            if sum(path.stat().st_size for path in files) > MOST_BYTES_IN_MEMORY:
                # A cluster shares the working folder far more often than the temporary one.
                parent = None if pool.client is None else Path.cwd()
                folder = stack.enter_context(TemporaryDirectory(prefix=".misspec-", dir=parent))
                scratch = stack.enter_context(closing(Checkpoint(Path(folder))))
            catalogue = gather_files(files, selection, pool, scratch, progress)
        check_selection(catalogue, selection)
        yield catalogue


def search_catalogue(
    catalogue: Catalogue,
    finder: PeriodFinder,
    pool: Pool,
    progress: bool,
    saved: Checkpoint | None = None,
) -> Iterator[list[Row]]:
    """Each partition's rows, in order: first those that the checkpoint holds, then new ones."""
    last, observations = b"", 0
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
