"""`misspec period`: its options."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from misspec.cli import options as shared


def period(
    context: Context,
    files: shared.Files,
    signals: Annotated[
        bool, Option("--signals", help="Find every significant signal, with a row for each.")
    ] = False,
    limit: Annotated[
        int | None, Option(metavar="N", help="For --signals: the most to find in a source.")
    ] = None,
    min_period: shared.MinPeriod = None,
    max_period: shared.MaxPeriod = None,
    prior: Annotated[
        str | None, Option(metavar="NAME", help="rrlyrae, or a file from `misspec learn`.")
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="evidence, transit or least-squares.")
    ] = "evidence",
    harmonics: Annotated[
        int | None, Option(metavar="K", help="For least-squares: the number of harmonics.")
    ] = None,
    weights: Annotated[
        str,
        Option(
            metavar="NAME", help="For least-squares: auto, equal, inverse-variance or adaptive."
        ),
    ] = "auto",
    band: shared.Band = None,
    only: Annotated[list[str] | None, Option(metavar="ID", help="Use only this source.")] = None,
    combine: Annotated[bool, Option("--combine", help="Take all rows as one source.")] = False,
    keep_flagged: shared.KeepFlagged = False,
    id_column: shared.Id = None,
    time: shared.Time = None,
    mag: shared.Mag = None,
    flux: shared.Flux = None,
    error: shared.Error = None,
    band_column: shared.BandColumn = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
    as_csv: shared.Csv = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write a .parquet, .csv or .json file. The same command resumes a broken run.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace results that misspec wrote earlier.")
    ] = False,
    plot: shared.Plot = None,
    report: shared.Report = None,
    workers: shared.Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress bar.")] = False,
) -> None:
    """Find the period of each source in some light-curve files.

    Rows that share an id are one source, whatever file they are in. A file without ids is one
    source. Periods are in the unit of the times. A sparse curve's default range assumes days.
    """
    from misspec.cli.period_run import Destination, open_pool, run_period
    from misspec.survey.partition import PeriodFinder

    style = shared.output_style(as_json, as_csv)
    destination = Destination(style, output, overwrite, plot, report, not quiet)
    finder = PeriodFinder(
        signals=signals,
        limit=limit,
        prior=prior,
        method=method,
        harmonics=harmonics,
        weights=weights,
        only=only,
        combine=combine,
        **shared.curve_options(context.params),
    )
    with open_pool(workers, scheduler) as pool:
        run_period(files, finder, pool, destination)
