"""Finding the table among the first lines of a text: its separator, its names, its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from misspec.errors import InputError
from misspec.io.tables.dates import DATE
from misspec.io.tables.numbers import EITHER, MISSING, decimal_mark

SPACES = " "
SEPARATORS = ("\t", ";", ",", "|", SPACES)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}(<>]?[.,]?\d[\d\s.,:'\u2019%)+\-eEdD]*")
_UNIT = re.compile(
    r"[(\[].*[)\]]|units?|%|°.*|.+/.+|(?-i:[nuµμmck]?[sgLMV]|[nuµμmck]m|ml|K|Pa|Hz)"
    r"|min|h|d|days?|deg|[um]?Jy",
    re.IGNORECASE,
)
_SAMPLE_ROWS = 12


@dataclass(frozen=True)
class Header:
    """`start` numbers the first line of data from 0. `names` is empty where the file has none.

    `blank` columns held nothing in the rows that were sampled.
    `stray` is a line just above nameless data, which may be a header that does not fit.
    """

    separator: str
    width: int
    start: int
    names: list[str]
    first_is_numeric: bool
    decimal: str | None
    blank: list[int]
    stray: str


def find_header(lines: Sequence[str], separators: Sequence[str] = SEPARATORS) -> Header:
    """The first separator that gives named columns of numbers; else the first that gives any."""
    nameless = []
    text = "".join(lines)
    for separator in (mark for mark in separators if mark == SPACES or mark in text):
        header = _header_by(lines, separator, narrowest=2)
        if header and header.names:
            return header
        nameless += [header] if header else []
    header = nameless[0] if nameless else _header_by(lines, separators[0], narrowest=1)
    if header is None:
        raise InputError("there are no rows of numbers")
    if header.stray:
        raise InputError(
            f"line {header.start} ({header.stray[:60]!r}) does not name the {header.width} columns "
            "below it: give each a name, or start the line with # if it is a title"
        )
    return header


def _header_by(lines: Sequence[str], separator: str, narrowest: int) -> Header | None:
    """Learn the body's shape from the last lines, then find where that shape begins."""
    filled = [n for n, line in enumerate(lines) if line.strip(' \t"`' + separator)]
    comments = next((k for k, n in enumerate(filled) if not _is_comment(lines[n])), len(filled))
    rows = filled[comments:]
    tail = [_split(lines[n], separator) for n in rows[-_SAMPLE_ROWS:]]
    body = [row for row in reversed(tail) if any(map(_is_value, row))]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    body = [row for row in body if len(row) == width]
    numeric = [k for k in range(width) if _mostly_values([row[k] for row in body])]
    if width < narrowest or not numeric:
        return None

    def cells(k: int) -> list[str]:
        return _split(lines[rows[k]], separator)

    def values_in(row: list[str]) -> int:
        return sum(_is_value(row[k]) for k in numeric if k < len(row))

    def is_clean(row: list[str]) -> bool:
        words = len(row) != width or any(_is_word(row[k]) for k in numeric)
        return not words and values_in(row) > 0

    def could_name(row: list[str]) -> bool:
        used = max(k for each in body for k, cell in enumerate(each) if cell)
        fits = len(row) > used and not any(row[width:])
        named = sum(bool(row[k]) for k in numeric if fits)  # A name may span several replicates.
        return fits and (4 if named > 1 else 2) * named >= len(numeric)

    first = next((k for k in range(len(rows)) if is_clean(cells(k))), None)
    if first is None:
        return None
    # Rows just above the first clean one are data too, if flawed, as long as they hold a number.
    top = first
    while top and (values_in(cells(top - 1)) or _is_blank(cells(top - 1), numeric)):
        top -= 1
    above = [cells(k) for k in range(top - 1, max(top - 4, -1), -1)]
    if not any(map(could_name, above[:2])):
        above = [cells(top)] if top < first else []  # Some of the names may be numbers.
        top += any(map(could_name, above))
    if not any(map(could_name, above)):
        remarks = filled[max(comments - 2, 0) : comments][::-1] if top == 0 else []
        above = [_split(lines[n].lstrip("#% \t"), separator) for n in remarks]
        above = [row for row in above if not any(map(_is_value, row))]
    names = max(filter(could_name, above), key=_naming_merit, default=[])
    adjoins = top and rows[top - 1] == rows[top] - 1
    stray = lines[rows[top - 1]].strip() if adjoins and not names else ""
    mark = decimal_mark(row[k] for row in body for k in numeric)
    mark = mark or (EITHER if separator == ";" else None)  # Semicolons go with decimal commas.
    blank = [k for k in range(width) if all(MISSING.fullmatch(row[k]) for row in body)]
    return Header(separator, width, rows[top], names[:width], 0 in numeric, mark, blank, stray)


def _naming_merit(row: list[str]) -> tuple[bool, int]:
    """A row of units, or of titles that span columns, names fewer columns than the names do."""
    names = {cell for cell in row if not MISSING.fullmatch(cell)}
    return not all(map(_UNIT.fullmatch, names)), len(names)


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        cells = re.findall(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?', line)
        return [cell.strip('"') for cell in cells]
    reader = csv.reader(
        [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
    )
    return [cell.strip() for cell in next(reader, [])]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "% ", "%%"))


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not (_is_value(cell) or MISSING.fullmatch(cell))


def _is_blank(row: list[str], numeric: list[int]) -> bool:
    """Whether this is a row of data whose numbers are missing, and not just a row of dashes."""
    labelled = len(row) > numeric[-1] and not all(map(MISSING.fullmatch, row))
    return labelled and not any(_is_word(row[k]) for k in numeric)


def _mostly_values(cells: list[str]) -> bool:
    return sum(map(_is_value, cells)) > sum(map(_is_word, cells))
