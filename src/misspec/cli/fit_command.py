"""`misspec fit`: its options."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from misspec.cli import options as shared
from misspec.errors import InputError

_WEIGHTS = "auto, equal, inverse-variance, counts, proportional, power, adaptive or grouped."
_COVARIANCES = "auto, independent, serial, cluster, isj, known-sigma, hc0 to hc3, hac, bootstrap..."
_LOSSES = "squares; robust to set stray points aside; huber, cauchy, soft_l1 or arctan."


def fit(
    file: Annotated[str, Argument(metavar="FILE", help="A table (CSV, xlsx...), its URL, or -.")],
    formula: Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ a*exp(-t/tau) + c".')],
    sigma: Annotated[
        str | None,
        Option(metavar="COL", help="The response's standard deviation: a column, or a number."),
    ] = None,
    sigma_matrix: Annotated[
        str | None, Option(metavar="FILE", help="The response's covariance matrix, as a table.")
    ] = None,
    x_sigma: Annotated[
        list[str] | None,
        Option(metavar="COL", help="The input's standard deviation. Of several: t=dt,v=0.1."),
    ] = None,
    start: Annotated[
        list[str] | None, Option(metavar="a=1", help="Starting values. Others are found for you.")
    ] = None,
    bounds: Annotated[
        list[str] | None, Option(metavar="a=0:10", help="Limits. Either side may be left empty.")
    ] = None,
    fixed: Annotated[list[str] | None, Option(metavar="a=1", help="Parameters to hold.")] = None,
    inputs: Annotated[
        str,
        Option(metavar="KIND", help="random (sampled), fixed (chosen), or a column of setpoints."),
    ] = "random",
    weights: Annotated[str, Option(metavar="NAME", help=_WEIGHTS)] = "auto",
    covariance: Annotated[str, Option(metavar="NAME", help=_COVARIANCES)] = "auto",
    loss: Annotated[str, Option(metavar="NAME", help=_LOSSES)] = "squares",
    groups: Annotated[
        str | None, shared.column_option("--groups", "Labels of rows that may share an error.")
    ] = None,
    per: Annotated[
        list[str] | None,
        Option(metavar="a=COL", help="A parameter with a value for each label, as a[COL] is."),
    ] = None,
    by: Annotated[
        str | None, shared.column_option("--by", "Fit each group of rows: drug, or drug,plate.")
    ] = None,
    stack: Annotated[
        list[str] | None,
        Option(metavar="COLS", help='Replicates side by side to fit: a,b,c or 2:4 or "rep*".'),
    ] = None,
    restarts: Annotated[int | None, Option(metavar="N", help="Further starts to try.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="For restarts and the bootstrap.")] = 0,
    intervals: Annotated[
        Literal["profile", "wald"],
        Option(metavar="NAME", help="profile (follows the curvature) or wald (symmetric)."),
    ] = "profile",
    derive: Annotated[
        list[str] | None,
        Option(metavar="EXPR", help='A quantity to estimate and test: "log(2)*tau" or "a/b = 1".'),
    ] = None,
    invert: Annotated[
        list[str] | None, Option(metavar="Y", help="New responses whose input to read: 0.4,1.2.")
    ] = None,
    reading_sigma: Annotated[
        float | None,
        Option(metavar="S", help="For --invert: one observation's standard deviation."),
    ] = None,
    mean_of: Annotated[
        int, Option(metavar="N", min=1, help="For --invert: the observations in each reading.")
    ] = 1,
    at: Annotated[
        list[str] | None, Option(metavar="u=1", help="For --invert: the other inputs.")
    ] = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
    as_csv: shared.Csv = False,
    plot: shared.Plot = None,
    report: shared.Report = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the fit and its data, for load_fit.")
    ] = None,
    workers: shared.Workers = None,
) -> None:
    """Fit a model to a table, with errors that hold if it is wrong.

    Names in the formula that are not columns are parameters. Put a name with spaces in backticks.
    --start, --bounds and --fixed can be repeated, or take a list such as a=1,tau=5.
    """
    from misspec.cli.fit_data import FormulaRoles, read_problem
    from misspec.cli.fit_questions import Questions
    from misspec.cli.fit_run import FitOutputs, run_by, run_fit
    from misspec.io.tables.notation import Dialect

    outputs = FitOutputs(shared.output_style(as_json, as_csv), plot, report, save)
    if by and save:
        raise InputError("--save keeps one fit: with --by, use --json, or write name[column]")
    questions = Questions(
        intervals,
        [_with_null(text) for text in derive or ()],
        [_number(text, "--invert") for text in shared.listed(invert)],
        reading_sigma,
        mean_of,
        dict(_pairs(at, "--at")),
    )
    by_name: dict[str, Any] = {
        "start": {name: _number(text, "--start") for name, text in _pairs(start, "--start")},
        "fixed": {name: _number(text, "--fixed") for name, text in _pairs(fixed, "--fixed")},
        "bounds": {name: _limits(text) for name, text in _pairs(bounds, "--bounds")},
    }
    by_name["per"] = dict(_pairs(per, "--per"))
    parameters = {name for values in by_name.values() for name in values}
    roles = FormulaRoles(
        formula,
        parameters,
        sigma,
        inputs,
        groups,
        by,
        shared.listed(stack),
        shared.listed(x_sigma),
        sigma_matrix,
        list(by_name["per"].values()),
    )
    problem = read_problem(file, Dialect(decimal, sheet, encoding, date_order), roles)
    options = {option: values for option, values in by_name.items() if values}
    options |= {"weights": weights, "covariance": covariance, "loss": loss}
    options |= {"seed": seed, "threads": workers}
    options |= {} if restarts is None else {"restarts": restarts}
    (run_by if by else run_fit)(problem, options, questions, outputs)


def _with_null(text: str) -> tuple[str, float]:
    from misspec.models import split_formula

    left, right = split_formula(text)
    return (left, _number(right, "--derive")) if left else (right, 0.0)


def _pairs(values: list[str] | None, option: str) -> list[tuple[str, str]]:
    pairs = [item.partition("=") for item in shared.listed(values)]
    for name, equals, _ in pairs:
        if not equals:
            example = "a=0:10,b=1:" if option == "--bounds" else "a=1,b=0.5"
            raise InputError(f"{option} takes names and values, as in {example}, not {name!r}")
    return [(name.strip(" `"), text.strip()) for name, _, text in pairs]


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise InputError(f"{text!r} in {option} is not a number") from error


def _limits(text: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon:
        raise InputError(f"--bounds takes a lower and an upper limit, as in 0:10, not {text!r}")
    return _number(low or "-inf", "--bounds"), _number(high or "inf", "--bounds")
