"""The periods of many light curves."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from signal import SIGTERM
from typing import TYPE_CHECKING, Unpack

from misspec.errors import InputError
from misspec.runtime.termination import unwinding_on
from misspec.survey import checkpoint
from misspec.survey.catalogue import check_selection, gather_files, input_files
from misspec.survey.checkpoint import Checkpoint
from misspec.survey.job import open_catalogue, saved_rows, search_catalogue
from misspec.survey.partition import PeriodFinder, SurveyOptions
from misspec.survey.pool import Pool
from misspec.survey.provenance import (
    RunRecord,
    changes_since,
    different_run,
    make_record,
    upgraded_record,
    with_rows,
)
from misspec.survey.results_file import ResultsFile
from misspec.survey.schema import SCHEMA_VERSION, Row, to_frame

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

Rows = list[Row]


def find_periods(
    frame_or_paths: object,
    *,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool = False,
    **options: Unpack[SurveyOptions],
) -> "pd.DataFrame":
    """Search every source in a table, or in some files, and return a pandas DataFrame.

    The result has a row for each source, in order of id. A source that cannot be searched has a
    `status` and a `message`. The settings, and notes on the reading, are in the frame's `attrs`.

    Args:
        frame_or_paths: A pandas, Polars, Arrow or astropy table, or a mapping of columns; an LSDB
            catalogue or Dask data frame; or a file, folder, glob or URL, or a list of them. Its
            rows may be in any order, and may hold lists. Rows that share an id are one source.
        workers: The number of local processes; by default, one for each core that may be used.
        client: A Dask `Client`, whose workers then read the files and do the search.
        progress: Whether to show a progress bar on standard error.
        options: `period_range`, `frequency`, `method`, `harmonics`, `weights` and `prior` are as
            for `find_period`. `signals=True` gives a row for each signal of `find_signals`, up to
            `limit` for a source. The others say what to read:

            columns: The column for any of the roles "id", "time", "mag", "flux", "error", "band",
                "instrument", "ra" and "dec", where the names that surveys use do not find it.
                None leaves a role unused.
            band: The band, or bands, to keep.
            only: The id, or ids, of the sources to keep.
            combine: Take all rows as one source, whatever their ids and files.
            keep_flagged: Keep the rows that a survey's quality flags reject.
            decimal, encoding, date_order: Of a text file that leaves them in doubt. The order is
                "dmy", "mdy" or "ymd".
            sheet: The sheet of a workbook, or the table of a FITS or VOTable file.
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
    paths: object,
    output: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool = False,
    **options: Unpack[SurveyOptions],
) -> RunRecord:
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
    paths: object,
    results: ResultsFile,
    finder: PeriodFinder,
    pool: Pool,
    overwrite: bool,
    progress: bool,
    show: Callable[[Iterable[Rows]], None] | None = None,
) -> RunRecord:
    """`show` is given every row too, once the file is written."""
    files = input_files(paths)
    if files is None:
        raise InputError("a run that can resume needs files; for a table, use find_periods")
    # The shell's * finds what an earlier run of the same command wrote.
    own = {os.path.realpath(results.path), os.path.realpath(results.sidecar)}
    files = [file for file in files if os.path.realpath(file.location) not in own]
    if not files:
        raise InputError(f"{results.path.name!r} cannot be both the input and the output")
    record = make_record(files, finder.settings())
    earlier = None if overwrite or checkpoint.exists(results.checkpoint) else results.record()
    if earlier:
        changes = changes_since(earlier, record, PeriodFinder().settings())
        changes += [f"misspec was {earlier['misspec']}"] * (earlier["misspec"] != record["misspec"])
        if changes:
            raise different_run(repr(results.path.name), changes)
        if show is None:
            return earlier
    with unwinding_on(SIGTERM), closing(Checkpoint(results.checkpoint, overwrite)) as saved:
        record = _begin(saved, record, overwrite)
        try:
            catalogue = gather_files(files, finder.selection, pool, saved, progress)
            check_selection(catalogue, finder.selection)
            if make_record(files, {})["inputs"] != record["inputs"]:
                raise InputError("the input files changed while they were being read")
        except InputError:
            if not any(saved.results("search")):  # There is nothing to resume.
                saved.remove()
            raise
        for _, (row, *_) in islice(saved_rows(saved), 1):  # Ids saved as text must stay so.
            catalogue.log.id_kinds.update(["text"] * isinstance(row["id"], str))
        record["notes"] = catalogue.notes + _release_notes(record)
        rows = chain.from_iterable(search_catalogue(catalogue, finder, pool, progress, saved))
        record = results.write(rows, catalogue.id_type, record)
        if show:
            show(search_catalogue(catalogue, finder, pool, False, saved))
        saved.remove()
    return record


def _begin(saved: Checkpoint, record: RunRecord, overwrite: bool) -> RunRecord:
    """Keep the saved work if it is this very job's. Returns the record to carry on with."""
    records = list(saved.results("record"))
    earlier = upgraded_record(records[-1]) if records else record
    changes = changes_since(earlier, record, PeriodFinder().settings())
    upgraded = earlier["misspec"] != record["misspec"]
    if changes and not overwrite:
        raise different_run(f"the unfinished work in {saved.folder.name!r}", changes)
    if changes or not records or (upgraded and overwrite):
        saved.clear("record", "read", "search")
    elif upgraded:
        saved.clear("read")  # The sorted copy's format is its release's own affair.
        finished = sum(len(rows) for _, rows in saved_rows(saved))
        record["made_by"] = with_rows(earlier, finished)
    else:
        return earlier
    saved.append("record", record)
    return record


def _release_notes(record: RunRecord) -> list[str]:
    earlier = [f"{made['rows']} by misspec {made['misspec']}" for made in record["made_by"]]
    later = f"any others by {record['misspec']}"
    return [f"the rows were made, in order: {', '.join(earlier)}, and {later}"] if earlier else []
