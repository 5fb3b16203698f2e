"""`misspec fit`: from a file and a formula to the arguments of a fit."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from misspec.arrays import Bools, Floats, Objects
from misspec.cli.options import listed, note
from misspec.errors import InputError
from misspec.io.tables.files import open_table
from misspec.io.tables.locations import find_file
from misspec.io.tables.notation import Dialect
from misspec.io.tables.stacking import HEADING, stack_rows, stacked_columns, unnamed_neighbours
from misspec.io.tables.table import Table
from misspec.io.tables.variables import Labels, cross_labels, match_names, read_variables
from misspec.models import evaluate_text, names_in, split_formula
from misspec.models.complex_terms import IMAGINARY
from misspec.models.parser import split_name, vocabulary


@dataclass(frozen=True)
class FormulaRoles:
    """The formula and the options that name columns. `parameters` are never taken for columns."""

    formula: str
    parameters: Collection[str]
    sigma: str | None
    inputs: str
    groups: str | None
    by: str | None
    stack: Sequence[str]
    x_sigma: Sequence[str]
    sigma_matrix: str | None
    per: Sequence[str]


@dataclass(frozen=True)
class FitArguments:
    """`per_row` has the keyword arguments that are columns, and `constant` those that are not."""

    formula: str
    x: dict[str, Floats | Objects]
    per_row: dict[str, Any]
    constant: dict[str, Any]
    x_sigma: dict[str, Floats]
    by: Labels | None
    columns: dict[str, str]
    file: str


@dataclass(frozen=True)
class _Chosen:
    """The table's columns: for names in the formula, for labels, and the headings to stack."""

    variables: dict[str, str]
    labelled: dict[str, list[str]]
    stack: dict[str, str]
    per: dict[str, str]  # For the names in a parameter's brackets, or given to --per.

    @property
    def labels(self) -> list[str]:
        every = (*self.labelled.values(), self.per.values())
        return list(dict.fromkeys(name for names in every for name in names))


def read_problem(path: str, dialect: Dialect, roles: FormulaRoles) -> FitArguments:
    response, model = split_formula(roles.formula)
    if not response:
        raise InputError(f'the formula must name the column to fit, as in "y ~ {model[:60]}"')
    every, brought, _ = vocabulary(model)
    used = [name for name in every if name not in {*brought, IMAGINARY} or split_name(name)[1]]
    named = [[name] for name in (roles.sigma, roles.by, roles.groups) if name]
    needs = [[response, *re.findall(r"\w+", response)], used, *named]
    file = find_file(path)
    with open_table(file, dialect, needs) as table:
        # A name such as "Signal (mV)" needs no backticks where it is the whole response.
        outputs = (response,) if response in table.names else names_in(response)
        outputs = tuple(name for name in outputs if name != IMAGINARY)
        extras, constant = _extras(table, roles)
        chosen = _choose(table, outputs, used, extras, roles)
        columns, stack = chosen.variables, chosen.stack
        x_errors = _x_errors(table, roles.x_sigma, [name for name in used if name in columns])
        error_columns = [each for each in x_errors.values() if isinstance(each, str)]
        wanted = dict.fromkeys([*columns.values(), *extras.values(), *error_columns, *stack])
        in_table = [name for name in chosen.labels if not (stack and name == HEADING)]
        numbers, labels = read_variables(table, wanted, in_table, optional=stack)
    for text in [*table.notes, *table.omissions]:
        note(text)
    if stack:
        note(f"{outputs[0]} is the columns {', '.join(map(repr, stack))}, stacked")
        columns[outputs[0]] = " + ".join(stack)
        numbers, labels = stack_rows(numbers, labels, stack, columns[outputs[0]])
    y = evaluate_text(response, {name: numbers[columns[name]] for name in outputs})
    x = {name: numbers[column] for name, column in columns.items() if name in used}
    blanks = {columns[name]: np.isnan(values) for name, values in x.items()}
    y = _without_blanks(y, blanks | {name: labels[name].codes < 0 for name in chosen.labels})
    crossed = {k: cross_labels([labels[n] for n in names]) for k, names in chosen.labelled.items()}
    per_row: dict[str, Any] = {key: numbers[column] for key, column in extras.items()}
    per_row |= {"groups": crossed["groups"].codes} if roles.groups else {}
    columns |= (
        extras | chosen.per | {key: ", ".join(names) for key, names in chosen.labelled.items()}
    )
    x_sigma = {
        name: numbers[each] if isinstance(each, str) else np.full(len(y), each)
        for name, each in x_errors.items()
    }
    if roles.sigma_matrix:
        constant["sigma"] = _sigma_matrix(roles, dialect, len(y))
    texts = {name: _texts(labels[column]) for name, column in chosen.per.items()}
    return FitArguments(
        roles.formula,
        texts | x,
        per_row | {"y": y},
        constant,
        x_sigma,
        crossed.get("by"),
        columns,
        file.name,
    )


def _choose(
    table: Table,
    outputs: Sequence[str],
    used: Sequence[str],
    extras: dict[str, str],
    roles: FormulaRoles,
) -> _Chosen:
    stack = stacked_columns(table, roles.stack)
    if stack and len(outputs) != 1:
        raise InputError("with --stack, the left side must hold one name for the stacked values")
    variables = _match(table, () if stack else outputs, used, roles.parameters)
    given = {"groups": roles.groups, "by": roles.by}
    labelled = {k: _label_columns(table, text, bool(stack)) for k, text in given.items() if text}
    brackets = (split_name(name)[1] for name in used if name not in variables)
    per = {
        name: column
        for text in (*filter(None, brackets), *roles.per)
        for name, column in _per_columns(table, text, bool(stack)).items()
    }
    chosen = _Chosen(variables, labelled, stack, per)
    if both := set(outputs) & set(used):
        raise InputError(f"{both.pop()} is on both sides of the formula")
    if twice := stack.keys() & {*variables.values(), *extras.values(), *chosen.labels}:
        raise InputError(f"--stack takes in {twice.pop()!r}, which has another use")
    if merged := set(table.merged) & set(stack or (variables[name] for name in outputs)):
        raise InputError(f"a merged cell of {merged.pop()!r} would count as several points")
    return chosen


def _without_blanks(y: Floats, blanks: dict[str, Bools]) -> Floats:
    """The response, missing wherever one of these columns is blank."""
    for column, blank in blanks.items():
        if count := np.count_nonzero(blank & ~np.isnan(y)):
            hint = '; if a blank means "as above", fill it in' if 3 * count > len(y) else ""
            note(f"left out {count} rows that have no {column}{hint}")
            y = np.where(blank, np.nan, y)
    return y


def _label_columns(table: Table, text: str, stacked: bool) -> list[str]:
    names = [text] if table.matches(text, any_case=False) else listed([text]) or [text]
    return [name if stacked and name == HEADING else table.column(name) for name in names]


def _per_columns(table: Table, text: str, stacked: bool) -> dict[str, str]:
    columns = _label_columns(table, text.replace("`", ""), stacked)
    names = [text] if len(columns) == 1 else listed([text.replace("`", "")])
    return dict(zip(names, columns, strict=True))


def _texts(labels: Labels) -> Objects:
    return np.array([*labels.names, None], object)[labels.codes]


def _match(
    table: Table, outputs: Sequence[str], used: Sequence[str], parameters: Collection[str]
) -> dict[str, str]:
    """As `match_names`, pointing to --stack wherever replicates may stand side by side."""
    hint = "for replicates side by side, use --stack"
    if len(outputs) == 1 and len(table.names) > 2:
        try:
            response = table.column(outputs[0])
        except InputError as error:
            raise InputError(f"{error} ({hint})") from error
        if unnamed := unnamed_neighbours(table, response):
            table.notes.append(f"{', '.join(unnamed)} after {response!r} went unused ({hint})")
    return match_names(table, outputs, used, parameters)


def _extras(table: Table, roles: FormulaRoles) -> tuple[dict[str, str], dict[str, Any]]:
    """The columns for sigma and the setpoints, and the values given in place of columns."""
    columns, constant = dict[str, Any](), dict[str, Any]()
    if roles.inputs in ("random", "fixed"):
        constant["inputs"] = roles.inputs
    elif table.matches(roles.inputs):
        columns["inputs"] = table.column(roles.inputs)
    else:
        raise InputError(f"--inputs must be random, fixed or a column, not {roles.inputs!r}")
    if roles.sigma is not None:
        sigma = _column_or_number(table, roles.sigma)
        (columns if isinstance(sigma, str) else constant)["sigma"] = sigma
    return columns, constant


def _column_or_number(table: Table, text: str) -> str | float:
    try:
        return float("name" if text in table.names else text)
    except ValueError:
        return table.column(text)


def _x_errors(table: Table, given: Sequence[str], inputs: list[str]) -> dict[str, str | float]:
    errors = {}
    for item in given:
        name, named, text = (part.strip(" `") for part in item.rpartition("="))
        if not named and len(inputs) != 1:
            raise InputError(f"--x-sigma must name one of the inputs {inputs}, as in t={text}")
        errors[name if named else inputs[0]] = _column_or_number(table, text)
    return errors


def _sigma_matrix(roles: FormulaRoles, dialect: Dialect, rows: int) -> Floats:
    if roles.sigma or roles.by or roles.stack:
        raise InputError("--sigma-matrix does not go with --sigma, --by or --stack")
    with open_table(find_file(str(roles.sigma_matrix)), Dialect(dialect.decimal)) as table:
        matrix = np.array([*read_variables(table, table.names, ())[0].values()])
        if matrix.shape != (rows, rows):
            raise InputError(f"the matrix must be {rows} by {rows}, not {matrix.shape[::-1]}")
    return matrix
