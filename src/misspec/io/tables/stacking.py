"""Replicates that stand side by side, as one long column."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.io.tables.table import Table
from misspec.io.tables.variables import Labels

# The name of the column of labels that gives the heading each stacked value stood under.
HEADING = "column"


def stacked_columns(table: Table, patterns: Iterable[str]) -> dict[str, str]:
    """The heading of each column that some names, ranges (b:d, 2:4) or wildcards (rep*) pick.

    A column with no heading continues the one before it, as under a merged cell.
    """
    headings, heading = {}, ""
    for name, own in zip(table.names, table.headings or table.names, strict=True):
        headings[name] = heading = own or heading or name
    return {name: headings[name] for pattern in patterns for name in _picked(table, pattern)}


def stack_rows(
    numbers: dict[str, Floats], labels: dict[str, Labels], stack: dict[str, str], name: str
) -> tuple[dict[str, Floats], dict[str, Labels]]:
    """Each row once for each of its stacked values, which become the column `name`."""
    values = np.column_stack([numbers[column] for column in stack])
    headings = list(dict.fromkeys(stack.values()))
    codes = np.tile([headings.index(heading) for heading in stack.values()], len(values))
    numbers = {key: column.repeat(len(stack)) for key, column in numbers.items()}
    labels = {key: Labels(own.codes.repeat(len(stack)), own.names) for key, own in labels.items()}
    return numbers | {name: values.ravel()}, labels | {HEADING: Labels(codes, headings)}


def unnamed_neighbours(table: Table, name: str) -> list[str]:
    """The columns of values, with no heading, that directly follow a named one."""
    start = table.names.index(name) + 1
    headings = [*(table.headings or [])[start:], "the end"]
    count = next(k for k, heading in enumerate(headings) if heading)
    following = table.names[start : start + count] if table.has_header else []
    return list(takewhile(lambda other: other not in table.blank, following))


def _picked(table: Table, pattern: str) -> list[str]:
    if ":" in pattern and not table.matches(pattern, any_case=False):
        ends = [end.strip() for end in pattern.split(":", 1)]
        if all(map(str.isdecimal, ends)) and not all(map(table.matches, ends)):
            first, last = (int(end) - 1 for end in ends)
        else:
            first, last = (table.names.index(table.column(end)) for end in ends)
        found = table.names[first : last + 1] if 0 <= first <= last < len(table.names) else []
    elif "*" in pattern:
        found = [n for n in table.names if fnmatchcase(n.casefold(), pattern.casefold())]
    else:
        found = table.matches(pattern) or [table.column(pattern)]
    if not found:
        raise InputError(f"{pattern!r} picks no columns; {table.listing()}")
    return found
