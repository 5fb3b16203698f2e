"""`misspec period`: running the search and showing its results."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from misspec.cli.options import Style, note
from misspec.cli.pictures import check_pictures, save_pictures
from misspec.errors import InputError, import_extra
from misspec.io.output import write_csv, write_json_list
from misspec.periods.presentation.period_wording import may_be_noise
from misspec.report.phrases import printable
from misspec.report.terminal import table_line
from misspec.survey.catalogue import Catalogue
from misspec.survey.job import open_catalogue, search_catalogue
from misspec.survey.many_periods import Rows, run_to_file
from misspec.survey.partition import PeriodFinder
from misspec.survey.pool import Pool
from misspec.survey.results_file import ResultsFile
from misspec.survey.schema import NAMES, RunSummary, csv_row, result_rows, with_typed_ids
from misspec.survey.sources import Source

_SECONDS_TO_CONNECT = 15
_ID_WIDTH = 20
_PERIOD_COLUMNS = {
    "period": "13.9g",
    "period_err": "10.2g",
    "probability": "11.3f",
    "false_alarm": "11.2g",
    "n_points": "8d",
    "n_dropped": "9d",
}
_SIGNAL_COLUMNS = {
    "signal": "6d",
    "period": "13.9g",
    "period_err": "10.2g",
    "amplitude": "9.3g",
    "false_alarm": "11.2g",
}


@dataclass(frozen=True)
class Destination:
    """Where results go. `style` is that of standard output: "text", "json" or "csv"."""

    style: Style
    output: Path | None
    overwrite: bool
    plot: Path | None
    report: Path | None
    progress: bool

    def __post_init__(self) -> None:
        if self.overwrite and not self.output:
            raise InputError("--overwrite applies to the file named by -o")
        check_pictures(self.plot, self.report)


@contextmanager
def open_pool(workers: int | None, scheduler: str | None) -> Iterator[Pool]:
    if scheduler is None:
        with Pool(workers) as pool:
            yield pool
        return
    if workers is not None:
        raise InputError("--workers sets local cores; with --scheduler, the cluster sets its own")
    distributed = import_extra("distributed", "cluster", "--scheduler")
    # Dask logs a traceback for each lost connection. What stops the run is raised as well.
    logging.disable(logging.ERROR)
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    with client:
        yield Pool(client=client)


def run_period(files: list[str], finder: PeriodFinder, pool: Pool, to: Destination) -> None:
    pictures = bool(to.plot or to.report)
    if to.output:
        show = None if to.style == "text" or pictures else partial(_print_rows, style=to.style)
        record = run_to_file(
            files, ResultsFile(to.output), finder, pool, to.overwrite, to.progress, show
        )
        _notes([*record["notes"], f"{record['summary']}; the results are in {to.output}"])
        if not pictures:
            return
    with open_catalogue(files, finder.selection, pool, to.progress) as catalogue:
        first = list(islice(catalogue.sources(), 2))
        if len(first) == 1 and (pictures or pool.client is None):
            _one_source(first[0], catalogue, finder, pool, to)
        elif pictures:
            raise InputError(
                f"--plot and --report show one source: choose it, as in --only {first[0].id}"
            )
        else:
            _notes(catalogue.notes)
            # On a terminal the rows show the progress, and a bar would break them up.
            progress = to.progress and not sys.stdout.isatty()
            batches = search_catalogue(catalogue, finder, pool, progress)
            if to.style == "text":
                _print_table(batches, _SIGNAL_COLUMNS if finder.signals else _PERIOD_COLUMNS)
            else:
                _print_rows(batches, to.style)


def _one_source(
    source: Source, catalogue: Catalogue, finder: PeriodFinder, pool: Pool, to: Destination
) -> None:
    found = finder.search(source, pool.workers)
    rows = with_typed_ids(result_rows(source, found), catalogue.id_type)
    save_pictures(found, to.plot, to.report, source.id)
    _notes(catalogue.notes)
    if to.style != "text":
        _print_rows([rows], to.style)
        return
    print(f"Source {printable(source.id)}, read with {source.columns}")
    if dropped := rows[0]["dropped"]:
        print(f"Rows left out: {dropped}")
    print(f"\n{found.summary()}")


def _print_rows(batches: Iterable[Rows], style: Style) -> None:
    rows = chain.from_iterable(batches)
    if style == "json":
        write_json_list(sys.stdout, rows)
    else:
        write_csv(sys.stdout, NAMES, map(csv_row, rows))


def _print_table(batches: Iterable[Rows], columns: dict[str, str]) -> None:
    align = "<" + ">" * len(columns) + "<<"
    widths = [_ID_WIDTH, *(len(format(0, spec)) for spec in columns.values()), 0, 0]
    print(table_line(["id", *columns, "", "status"], align, widths, gap=" "))
    tally = RunSummary()
    for row in tally.count(chain.from_iterable(batches)):
        cells = (format(row[name], spec) for name, spec in columns.items())
        message = row["message"] * (row["status"] != "too-few-points")
        remarks = ["may be noise" * may_be_noise(row["false_alarm"]), row["relation"], row["flags"]]
        remark = "; ".join(filter(None, remarks)) or message
        status = f"{row['status']} ({remark})" if remark else row["status"]
        print(table_line([str(row["id"]), *cells, "", status], align, widths, gap=" "))
    note(str(tally))


def _notes(notes: Iterable[str]) -> None:
    for text in notes:
        note(text)
