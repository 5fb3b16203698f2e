"""`misspec fit`: running one fit, or one for each group, and showing the results."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from misspec.arrays import Ints
from misspec.cli.fit_data import FitArguments
from misspec.cli.options import Style, note
from misspec.cli.pictures import save_pictures
from misspec.errors import InputError
from misspec.fitting.api import fit, fit_many
from misspec.fitting.fit_result import Fit
from misspec.io.output import json_text, write_csv, write_json_list
from misspec.report.sections import TextTable
from misspec.report.terminal import table_lines

_COLUMNS = ("parameter", "value", "stderr", "lower", "upper", "status")


def run_fit(
    problem: FitArguments,
    options: dict[str, Any],
    style: Style,
    plot: Path | None,
    report: Path | None,
) -> None:
    found = fit(problem.formula, problem.x, **problem.per_row, **problem.constant, **options)
    save_pictures(found, plot, report)
    if style == "json":
        print(json_text(found.to_dict() | {"columns": problem.columns}))
    elif style == "csv":
        (rows,) = _parameter_rows(found)
        write_csv(sys.stdout, _COLUMNS, rows)
    else:
        print(found.summary())


def run_by(problem: FitArguments, options: dict[str, Any], style: Style) -> None:
    assert problem.by is not None
    labels = problem.by.names
    if not labels:
        raise InputError(f"column {problem.columns['by']!r} has no labels")
    results: dict[int, Any] = {}
    used = 0
    for groups, rows in _batches(problem.by.codes):
        x = {name: _padded(values, rows) for name, values in problem.x.items()}
        per_row: dict[str, Any] = {
            name: _padded(values, rows) for name, values in problem.per_row.items()
        }
        fits = fit_many(problem.formula, x, **per_row, **problem.constant, **options)
        if style == "json":
            sizes = np.count_nonzero(rows >= 0, axis=1).tolist()  # Padding is not a dropped row.
            each = [
                [one | {"n_dropped": size - one["n_points"], "columns": problem.columns}]
                for one, size in zip(fits.to_dict(), sizes, strict=True)
            ]
        else:
            each = _parameter_rows(fits)
        used += fits.n_points.sum()
        results.update(zip(groups.tolist(), each, strict=True))
    if dropped := np.count_nonzero(problem.by.codes >= 0) - used:
        note(f"left out {dropped} of the groups' rows in all, for a missing or unusable number")
    table = ({"group": label} | row for k, label in enumerate(labels) for row in results[k])
    if style == "json":
        write_json_list(sys.stdout, table)
    elif style == "csv":
        write_csv(sys.stdout, ("group", *_COLUMNS), table)
    else:
        _print_table(list(table), problem.columns["by"])


def _batches(codes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Groups of like size, and a matrix of their rows padded with -1.

    Padding them all to the largest could take thousands of times the memory of the table.
    """
    order = np.flatnonzero(codes >= 0)
    order = order[codes[order].argsort(kind="stable")]
    sizes = np.bincount(codes[order])
    starts, octaves = sizes.cumsum() - sizes, np.ceil(np.log2(sizes))
    for octave in np.unique(octaves):
        groups = np.flatnonzero(octaves == octave)
        within = np.arange(sizes[groups].max())
        rows = order.take(starts[groups, None] + within, mode="clip")
        yield groups, np.where(within < sizes[groups, None], rows, -1)


def _padded(values: np.ndarray, rows: Ints) -> np.ndarray:
    return np.where(rows >= 0, values[rows], np.nan if values.dtype.kind == "f" else -1)


def _parameter_rows(fits: Fit) -> list[list[dict[str, Any]]]:
    """For each fit, a row for each parameter, with its 95% interval."""
    names = fits.names
    numbers = np.concatenate([np.stack([fits.params, fits.stderr], -1), fits.conf_int()], -1)
    numbers = numbers.reshape(-1, len(names), 4).tolist()
    return [
        [
            dict(zip(_COLUMNS, (str(n), *v, status), strict=True))
            for n, v in zip(names, values, strict=True)
        ]
        for values, status in zip(numbers, np.ravel(fits.status).tolist(), strict=True)
    ]


def _print_table(rows: list[dict[str, Any]], by: str) -> None:
    lines = []
    for row in rows:
        numbers = [
            format(row[name], ".3g" if name == "stderr" else ".7g") for name in _COLUMNS[1:5]
        ]
        lines.append([row["group"], row["parameter"], *numbers, row["status"]])
    headings = (by, "parameter", "value", "stderr", "95% lower", "95% upper", "status")
    print(*table_lines(TextTable(headings, "<<>>>><", lines)), sep="\n")
