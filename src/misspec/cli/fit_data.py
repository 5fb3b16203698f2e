"""`misspec fit`: from a file and a formula to the arguments of a fit."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.cli.options import note
from misspec.errors import InputError
from misspec.io.files import Dialect, open_table
from misspec.io.table import Table
from misspec.io.variables import Labels, match_names, read_variables
from misspec.models import evaluate_text, names_in, split_formula


@dataclass(frozen=True)
class Roles:
    """The formula and the options that name columns. `parameters` are never taken for columns."""

    formula: str
    parameters: Collection[str]
    sigma: str | None
    inputs: str
    groups: str | None
    by: str | None


@dataclass(frozen=True)
class Problem:
    """`per_row` has the keyword arguments that are columns, and `constant` those that are not."""

    formula: str
    x: dict[str, Floats]
    per_row: dict[str, Any]
    constant: dict[str, Any]
    by: Labels | None
    columns: dict[str, str]


def read_problem(path: Path, dialect: Dialect, roles: Roles) -> Problem:
    response, model = split_formula(roles.formula)
    if not response:
        raise InputError(f'the formula must name the column to fit, as in "y ~ {model[:60]}"')
    used = names_in(model)
    with open_table(path, dialect) as table:
        # A name such as "Signal (mV)" needs no backticks where it is the whole response.
        outputs = (response,) if response in table.names else names_in(response)
        columns = match_names(table, outputs, used, roles.parameters)
        extras, constant = _extras(table, roles)
        labelled = {
            k: table.column(v) for k, v in {"groups": roles.groups, "by": roles.by}.items() if v
        }
        wanted = dict.fromkeys([*columns.values(), *extras.values()])
        numbers, labels = read_variables(table, wanted, set(labelled.values()))
    for text in table.notes:
        note(text)
    if both := set(outputs) & set(used):
        raise InputError(f"{both.pop()} is on both sides of the formula")
    y = evaluate_text(response, {name: numbers[columns[name]] for name in outputs})
    per_row: dict[str, Any] = {key: numbers[column] for key, column in extras.items()}
    for key, column in labelled.items():
        if blank := np.count_nonzero((labels[column].codes < 0) & ~np.isnan(y)):
            note(f"left out {blank} rows that have no {column}")
            y = np.where(labels[column].codes < 0, np.nan, y)
        if key == "groups":
            per_row[key] = labels[column].codes
    x = {name: numbers[column] for name, column in columns.items() if name in used}
    by = labels[labelled["by"]] if roles.by else None
    return Problem(roles.formula, x, per_row | {"y": y}, constant, by, columns | extras | labelled)


def _extras(table: Table, roles: Roles) -> tuple[dict[str, str], dict[str, Any]]:
    """The columns for sigma and the setpoints, and the values given in place of columns."""
    columns, constant = {}, dict[str, Any]()
    if roles.inputs in ("random", "fixed"):
        constant["inputs"] = roles.inputs
    elif table.matches(roles.inputs):
        columns["inputs"] = table.column(roles.inputs)
    else:
        raise InputError(f"--inputs must be random, fixed or a column, not {roles.inputs!r}")
    if roles.sigma is not None:
        try:
            constant["sigma"] = float("name" if roles.sigma in table.names else roles.sigma)
        except ValueError:
            columns["sigma"] = table.column(roles.sigma)
    return columns, constant
