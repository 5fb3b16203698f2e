"""`misspec fit`: running one fit, or one for each group, and showing the results."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from misspec.arrays import Ints
from misspec.cli.fit_data import FitArguments
from misspec.cli.fit_pages import AnsweredFit, FitsByGroup
from misspec.cli.fit_questions import Answer, Answers, Questions
from misspec.cli.options import Style, note
from misspec.cli.pictures import check_pictures, save_pictures
from misspec.errors import InputError
from misspec.fitting.api import fit, fit_many
from misspec.fitting.fit_result import Fit
from misspec.fitting.storage.saving import check_save
from misspec.io.output import json_text, write_csv, write_json_list
from misspec.report.terminal import table_lines

Item = TypeVar("Item")


@dataclass(frozen=True)
class FitOutputs:
    """Where results go. `style` is that of standard output."""

    style: Style
    plot: Path | None
    report: Path | None
    save: Path | None

    def __post_init__(self) -> None:
        check_pictures(self.plot, self.report)
        if self.save:
            check_save(self.save)


def run_fit(
    problem: FitArguments, options: dict[str, Any], questions: Questions, to: FitOutputs
) -> None:
    options = options | {"x_sigma": problem.x_sigma or None}
    found = fit(problem.formula, problem.x, **problem.per_row, **problem.constant, **options)
    if to.save:
        found.save(to.save)
    others = questions.others(found)
    page = AnsweredFit(found, questions, others.rows())
    save_pictures(page, to.plot, to.report, problem.file)
    if to.style == "json":
        print(json_text(found.to_dict(questions.method) | _json_extras(problem, page.answers)))
    elif to.style == "csv":
        answers = Answers.joined([questions.parameters(found), others])
        _print_csv(questions.columns(answers))
    else:
        print(page.summary())


def run_by(
    problem: FitArguments, options: dict[str, Any], questions: Questions, to: FitOutputs
) -> None:
    assert problem.by is not None
    if not (labels := problem.by.names):
        raise InputError(f"column {problem.columns['by']!r} has no labels")
    batches = list(_fit_groups(problem, problem.by.codes, options))
    places = np.argsort(np.concatenate([groups for groups, _ in batches])).tolist()

    def in_order(function: Callable[[Fit], Iterable[Item]]) -> list[Item]:
        items = [item for _, fits in batches for item in function(fits)]
        return [items[place] for place in places]

    def answered(ask: Callable[[Fit], Answers]) -> Answers:
        parts = ((groups, ask(fits)) for groups, fits in batches)
        return Answers.joined([replace(part, fit=groups[part.fit]) for groups, part in parts])

    sizes = np.bincount(problem.by.codes[problem.by.codes >= 0]).tolist()
    if dropped := sum(sizes) - sum(fits.n_points.sum() for _, fits in batches):
        note(f"left out {dropped} of the groups' rows in all, for a missing or unusable number")
    others = answered(questions.others)
    if to.style != "json" or to.plot or to.report:
        answers = Answers.joined([answered(questions.parameters), others])
        statuses = in_order(lambda fits: fits.status.tolist())
        owners = in_order(lambda fits: ((fits, k) for k in range(len(fits))))
        by = problem.columns["by"]
        page = FitsByGroup(problem.formula, by, questions, labels, statuses, answers, owners)
        save_pictures(page, to.plot, to.report, problem.file)
    if to.style == "json":
        records = in_order(lambda fits: fits.to_dict(questions.method))
        asked, count = others.rows(), len(others.fit) // len(labels)
        rows = (  # Padding is not a dropped row.
            {"group": label, **one, "n_dropped": size - one["n_points"]}
            | _json_extras(problem, asked[k * count : (k + 1) * count])
            for k, (label, one, size) in enumerate(zip(labels, records, sizes, strict=True))
        )
        write_json_list(sys.stdout, rows)
    elif to.style == "csv":
        group = np.array(labels, object)[answers.fit]
        _print_csv({"group": group} | questions.columns(answers))
    else:
        print(*table_lines(page.table()), sep="\n")


def _print_csv(columns: dict[str, np.ndarray]) -> None:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    write_csv(sys.stdout, list(columns), rows)


def _json_extras(problem: FitArguments, others: Sequence[Answer]) -> dict[str, object]:
    quantities = {"quantities": [answer._asdict() for answer in others]} if others else {}
    return {"columns": problem.columns, **quantities}


def _fit_groups(
    problem: FitArguments, codes: Ints, options: dict[str, Any]
) -> Iterator[tuple[Ints, Fit]]:
    batches = _batches(codes)
    if any(values.dtype == object for values in problem.x.values()):
        # Each has labels of its own, and so other parameters.
        batches = ((groups[[k]], rows[[k]]) for groups, rows in batches for k in range(len(groups)))
    for groups, rows in batches:
        x = {name: _padded(values, rows) for name, values in problem.x.items()}
        per_row: dict[str, Any] = {
            name: _padded(values, rows) for name, values in problem.per_row.items()
        }
        per_row["x_sigma"] = {name: _padded(v, rows) for name, v in problem.x_sigma.items()} or None
        yield groups, fit_many(problem.formula, x, **per_row, **problem.constant, **options)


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
    return np.where(rows >= 0, values[rows], -1 if values.dtype.kind == "i" else np.nan)
