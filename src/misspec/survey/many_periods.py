"""The periods of many light curves."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from misspec.errors import InputError
from misspec.survey import checkpoint
from misspec.survey.catalogue import check_selection, gather_files, input_files
from misspec.survey.checkpoint import Checkpoint
from misspec.survey.job import open_catalogue, search_catalogue
from misspec.survey.partition import PeriodFinder
from misspec.survey.pool import Pool
from misspec.survey.results_file import Record, ResultsFile, check_same, make_record
from misspec.survey.schema import SCHEMA_VERSION, to_frame

Rows = list[dict[str, Any]]


def find_periods(
    frame_or_paths: Any,
    *,
    workers: int | None = None,
    client: Any = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Search every source in a table, or in some files, and return a pandas DataFrame.

    The result has a row for each source, in order of id. A source that cannot be searched has a
    `status` and a `message`. The settings, and notes on the reading, are in the frame's `attrs`.

    Args:
        frame_or_paths: A pandas, Polars, Arrow or astropy table, or a mapping of columns; or a
            file, folder or glob, or a list of them. Its rows may be in any order, and may hold
            lists. Rows that share an id are one source, whatever file they are in.
        workers: The number of local processes; by default, one for each core.
        client: A Dask `Client`, whose workers then read the files and do the search.
        progress: Whether to show a progress bar on standard error.
        options: `period_range`, `frequency`, `method`, `harmonics`, `weights` and `prior` are as
            for `find_period`. The others say what to read:

            columns: The column for any of the roles "id", "time", "mag", "flux", "error" and
                "band", where the names that surveys use do not find it. None leaves a role unused.
            band: The band, or bands, to keep.
            only: The id, or ids, of the sources to keep.
            combine: Take all rows as one source, whatever their ids and files.
            keep_flagged: Keep the rows that a survey's quality flags reject.
            decimal, sheet: The decimal mark of a text file, and the sheet of a workbook.
    """
    finder = PeriodFinder(**options)
    with (
        Pool(workers, client) as pool,
        open_catalogue(frame_or_paths, finder.selection, pool, progress) as catalogue,
    ):
        frame = to_frame(search_catalogue(catalogue, finder, pool, progress), catalogue.id_type)
    catalogue.warn_of_omissions()
    frame.attrs = {
        "schema_version": SCHEMA_VERSION,
        "settings": finder.settings(),
        "notes": catalogue.notes,
    }
    return frame


def write_periods(
    paths: Any,
    output: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    workers: int | None = None,
    client: Any = None,
    progress: bool = False,
    **options: Any,
) -> Record:
    """As `find_periods`, but streamed from files to a .parquet, .csv or .json file.

    Work is saved as it is done, in the folder `OUTPUT.partial`, and the same call resumes it. The
    output appears only when it is complete. Results or saved work from other settings or inputs
    are refused, unless `overwrite` is true; a file that misspec did not write is always refused.

    Returns the record that is stored with the results: versions, inputs, settings and notes.
    """
    finder = PeriodFinder(**options)
    with Pool(workers, client) as pool:
        return run_to_file(paths, ResultsFile(Path(output)), finder, pool, overwrite, progress)


def run_to_file(
    paths: Any,
    results: ResultsFile,
    finder: PeriodFinder,
    pool: Pool,
    overwrite: bool,
    progress: bool,
    show: Callable[[Iterable[Rows]], None] | None = None,
) -> Record:
    """`show` is given every row too, once the file is written."""
    files = input_files(paths)
    if files is None:
        raise InputError("a run that can resume needs files; for a table, use find_periods")
    # The shell's * finds what an earlier run of the same command wrote.
    own = {results.path.resolve(), results.sidecar.resolve()}
    files = [path for path in files if path.resolve() not in own]
    if not files:
        raise InputError(f"{results.path.name!r} cannot be both the input and the output")
    record = make_record(files, finder.settings())
    earlier = None if overwrite or checkpoint.exists(results.checkpoint) else results.record()
    if earlier:
        check_same(earlier, record, repr(results.path.name))
        if show is None:
            return earlier
    with closing(Checkpoint(results.checkpoint)) as saved:
        _begin(saved, record, overwrite)
        try:
            catalogue = gather_files(files, finder.selection, pool, saved, progress)
            check_selection(catalogue, finder.selection)
            if make_record(files, finder.settings()) != record:
                raise InputError("the input files changed while they were being read")
        except InputError:
            saved.remove()  # The command or its input must change, so there is nothing to resume.
            raise
        rows = chain.from_iterable(search_catalogue(catalogue, finder, pool, progress, saved))
        record = results.write(rows, catalogue.id_type, record | {"notes": catalogue.notes})
        if show:
            show(search_catalogue(catalogue, finder, pool, False, saved))
        saved.remove()
    return record


def _begin(saved: Checkpoint, record: Record, overwrite: bool) -> None:
    """Keep the saved work only if it is this very run's."""
    started = list(saved.results("record"))
    if started == [record]:
        return
    if started and not overwrite:
        check_same(started[0], record, f"the unfinished work in {saved.folder.name!r}")
    saved.clear("record", "read", "search")
    saved.append("record", record)
