"""The columns that a formula names, read whole."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

import numpy as np
import pyarrow.compute as pc

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.io.tables.columns import Ragged, RawColumn, as_labels, to_arrow
from misspec.io.tables.dates import check_midnight
from misspec.io.tables.notation import Content
from misspec.io.tables.table import Numbers, Table

_WITH_UNIT = re.compile(
    r"[-+\N{MINUS SIGN}]?([$€£¥]?)\s*[\d.,]*\d(?:[eE][-+]\d+)?\s*([^-+\d\s.,:][^\d\s]{0,7})?"
)


@dataclass(frozen=True)
class Labels:
    """`codes` gives each row's place among `names`, in order of first appearance; -1 if blank."""

    codes: Ints
    names: list[str]


def cross_labels(columns: Sequence[Labels]) -> Labels:
    """A label for each combination that occurs; blank where any of the columns is."""
    if len(columns) == 1:
        return columns[0]
    places: dict[tuple[int, ...], int] = {}
    rows = zip(*(column.codes.tolist() for column in columns), strict=True)
    codes = [-1 if -1 in row else places.setdefault(row, len(places)) for row in rows]
    names = [", ".join(c.names[k] for c, k in zip(columns, row, strict=True)) for row in places]
    return Labels(np.array(codes, np.int64), names)


def match_names(
    table: Table, response: Sequence[str], model: Sequence[str], parameters: Collection[str]
) -> dict[str, str]:
    """The column for each name that is one. The model's other names are its parameters.

    Case tells a parameter from a column, as in A*exp(-t/T). It is ignored only where the file
    plainly uses another: where the response, or every input, could not be found otherwise.
    """
    found = {name: table.column(name) for name in response}
    free = [name for name in model if name not in parameters and name not in found]
    inputs = [name for name in free if table.matches(name, any_case=False)]
    if not inputs or not all(table.matches(name, any_case=False) for name in response):
        taken = {*found.values(), *map(table.column, inputs)}
        inputs += [name for name in free if set(table.matches(name)) - taken]
    columns = {name: table.column(name) for name in inputs}
    for name, column in columns.items():
        if twins := [other for other in columns if other != name and columns[other] == column]:
            raise InputError(
                f"both {name} and {twins[0]} could be the column {column!r}: "
                "spell it as the file does"
            )
    if not columns and len(model) > 1:
        raise InputError(f"the model names no column as its input; {table.listing()}")
    columns = found | columns
    table.notes.extend(f"{n} is the column {c!r}" for n, c in columns.items() if n != c)
    for name in free:
        if near := [c for c in table.matches(name) if c not in columns.values()]:
            table.notes.append(f"{name} is taken as a parameter, not as the column {near[0]!r}")
    return columns


def read_variables(
    table: Table,
    numeric: Collection[str],
    labelled: Collection[str],
    optional: Collection[str] = (),
) -> tuple[dict[str, Floats], dict[str, Labels]]:
    """Columns of numbers and columns of labels. Dates become days since the earliest of them.

    Only an `optional` column may be empty.
    """
    numbers: dict[str, list[Floats]] = {name: [] for name in numeric}
    codes: dict[str, list[Ints]] = {name: [] for name in labelled}
    places: dict[str, dict[str, int]] = {name: {"": -1} for name in labelled}
    contents: dict[str, Content] = {}
    units: dict[str, str] = {}
    rows = 0
    for chunk in table.chunks(numeric, labelled):
        if lists := [name for name in chunk if isinstance(chunk[name], Ragged)]:
            raise InputError(f"column {lists[0]!r} holds lists, where a fit needs one value a row")
        for name, parts in numbers.items():
            read = table.numbers(chunk[name], name)
            if not rows and (unit := _shared_unit(read)):
                units[name] = unit
                table.notes.append(f"column {name!r} is read in {unit}")
            if name in units:
                read = table.numbers(_without(units[name], chunk[name]), name)
            parts.append(read.whole(name, rows))
            if read.content is not Content.NUMBER:
                contents[name] = read.content
        for name, known in places.items():
            local, labels = as_labels(chunk[name], name)
            lookup = [known.setdefault(label, len(known) - 1) for label in labels]
            codes[name].append(np.array(lookup, np.int64)[local])
        rows += len(next(iter(chunk.values())))
    if not rows:
        raise InputError("there are no rows")
    whole = {name: np.concatenate(parts) for name, parts in numbers.items()}
    for name, values in whole.items():
        if name not in optional and np.isnan(values).all():
            raise InputError(f"column {name!r} has no numbers")
    dated = [name for name, content in contents.items() if content is Content.DATE]
    _count_from_earliest(whole, dated, table.notes)
    for name in (name for name in contents if name not in dated):
        check_midnight(whole[name], name)
        table.notes.append(f"{name} is in days, with 1:30 as an hour and a half")
    for name, known in places.items():
        table.notes.extend(islice(_lookalikes(name, known), 3))
    return whole, {n: Labels(np.concatenate(codes[n]), list(places[n])[1:]) for n in labelled}


def _shared_unit(read: Numbers) -> str:
    """The $, % or nM that goes with every number of a column."""
    units = {found and (found[1] or found[2]) for found in map(_WITH_UNIT.fullmatch, read.cells)}
    return (units.pop() or "") if len(units) == 1 and not np.nan_to_num(read.values).any() else ""


def _without(unit: str, cells: RawColumn) -> RawColumn:
    pattern = rf"[\s\pZ]*\Q{unit}\E[\s\pZ]*"
    return pc.replace_substring_regex(to_arrow(cells).cast("string"), pattern, "")


def _lookalikes(name: str, labels: Iterable[str]) -> Iterator[str]:
    """Case can matter (mM and MM), so labels that may be slips of one another are only noted."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(
            normalize("NFKC", label).casefold().rstrip(".").replace(" ", ""), label
        )
        if twin != label:
            yield f"{twin!a} and {label!a} in column {name!r} are taken as different groups"


def _count_from_earliest(
    whole: dict[str, Floats], dated: Collection[str], notes: list[str]
) -> None:
    """From 1970, a decay over weeks would underflow. All columns share one origin."""
    if dated:
        origin = min(np.nanmin(whole[name]) for name in dated)
        whole.update({name: whole[name] - origin for name in dated})
        moment = np.datetime_as_string(np.datetime64(round(origin * 86400), "s"), "auto")
        notes.append(f"{', '.join(dated)} counts days since {moment}")
