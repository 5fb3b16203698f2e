"""`misspec learn`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from misspec.cli import options as shared
from misspec.errors import InputError


def learn(
    context: Context,
    files: shared.Files,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The prior to write.")],
    periods: Annotated[
        str | None,
        Option(metavar="FILE", help="A table of id and period. Only its sources are used."),
    ] = None,
    min_period: shared.MinPeriod = None,
    max_period: shared.MaxPeriod = None,
    name: Annotated[str, Option(metavar="TEXT", help="What to call the class of star.")] = "",
    credit: Annotated[str, Option(metavar="TEXT", help="Whose data these are.")] = "",
    band: shared.Band = None,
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
    workers: shared.Workers = None,
) -> None:
    """Learn a prior from the light curves of one class of star.

    Give it to `misspec period --prior`. Without --periods, each source is searched first, and the
    confident detections are used.
    """
    from misspec.io.output import check_target, replacing
    from misspec.survey.training import learn_prior

    check_target(output, (), _is_prior)
    prior = learn_prior(
        files,
        periods,
        name=name,
        credit=credit,
        workers=workers,
        **shared.curve_options(context.params),
    )
    with replacing(output) as draft:
        prior.save(draft)
    bands = f" in the bands {', '.join(prior.band_names)}" if any(prior.band_names) else ""
    print(f"Learned from {prior.n_stars} stars{bands}; the prior is in {output}")


def _is_prior(path: Path) -> bool:
    from misspec.periods.priors.prior import load_prior

    try:
        load_prior(path)
    except InputError:
        return False
    return True
