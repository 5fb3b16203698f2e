"""Finding the table among the first lines of a text: its separator, its names, its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, pairwise, product
from operator import itemgetter

from misspec.errors import InputError
from misspec.io.tables.dates import DATE, DURATION
from misspec.io.tables.numbers import MISSING, decimal_mark
from misspec.io.tables.table import Needs, needs_met

SPACES = " "
SEPARATORS = ("\t", ";", ",", "|", SPACES)
_NUMBER = r"[-+\N{MINUS SIGN}(<>]?[.,]?\d[\d\s.,:'\u2019%)+\-eEdD]*"
_PLAIN, _WITH_UNIT = re.compile(_NUMBER), re.compile(rf"{_NUMBER}[^\d\s]{{0,8}}")
_UNIT = re.compile(
    r"[(\[].*[)\]]|units?|%|°.*|.+/.+|(?-i:[nuµμmck]?[sgLMV]|[nuµμmck]m|ml|K|Pa|Hz)"
    r"|min|h|d|days?|deg|[um]?Jy",
    re.IGNORECASE,
)
_STAMP = re.compile(r"(?i)(?<!\S)(\d+[-/.]\w+[-/.]\d+ \d\d?:[\d:.]+(?: [ap]m)?)(?!\S)")
_DIGIT, _REMARK = re.compile(r"\d"), re.compile(r"\s*#(?:[# -]|$)")
_SAMPLE_ROWS, _MOST_HEADER_ROWS = 20, 6
# Settings and statistics have one number a line, so a row with two is far likelier the table's.
_WEIGHT_OF_TWO_VALUES = 8

Cells = list[str]


@dataclass(frozen=True)
class Header:
    """`start` numbers the first line of data from 0. `names` is empty where the file has none.

    The `numeric` columns mostly held values in the rows that were sampled, and the `blank` ones
    nothing. `stray` is a line just above nameless data, which may be a header that does not fit.
    If `stamped`, a date and the time after it share one name.
    """

    separator: str
    width: int
    start: int
    names: Cells
    numeric: list[int]
    blank: list[int]
    decimal: str | None
    stray: str
    notes: list[str]
    stamped: bool = False


def find_header(lines: Sequence[str], separators: Sequence[str], needs: Needs) -> Header:
    """By the separator that best names columns of numbers, and then that suits the most rows."""
    text = "\n".join(lines)
    present = [mark for mark in separators if mark == SPACES or mark in text]
    ways = [(separator, False) for separator in present]
    ways += [(SPACES, True)] * (SPACES in present and ":" in text and bool(_STAMP.search(text)))
    found: list[tuple[tuple[int, ...], Header]] = []
    for number, (separator, stamped) in product((_PLAIN, _WITH_UNIT), ways):
        head = _Head(with_whole_stamps(text).split("\n") if stamped else lines, separator, number)
        if head.width > 1 and (each := head.header(needs)):
            met, fits = needs_met(each.names, needs), len(each.names) >= head.width
            if (
                fits
                and head.n_clean >= min(len(head.rows) - 1, _SAMPLE_ROWS)
                and met == len(needs) > 1
            ):
                return replace(each, stamped=stamped)
            merit = (met, head.n_clean, fits) if each.names else ()
            found.append((merit, replace(each, stamped=stamped)))
    _, header = max(found, key=itemgetter(0), default=(None, None))
    header = header or _Head(lines, separators[0], _PLAIN).header(needs)
    if header is None:
        raise InputError("there are no rows of numbers")
    if header.stray:
        raise InputError(
            f"line {header.start} ({header.stray[:60]!r}) does not name the {header.width} columns "
            "below it: give each a name, or start the line with # if it is a title"
        )
    return header


def with_whole_stamps(text: str) -> str:
    """Between spaces, each date and the time after it as one cell."""
    return _STAMP.sub(r'"\1"', text)


def split_cells(line: str, separator: str) -> Cells:
    if separator == SPACES:
        cells = re.findall(r'(?:"[^"]*")+|\S+(?: [(\[][^)\]]*[)\]])?', line)
        return [cell.strip('"').replace('""', '"') for cell in cells]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    quoted = csv.reader(
        [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
    )
    return [cell.strip() for cell in next(quoted)]


def is_value(cell: str, number: re.Pattern[str] = _WITH_UNIT) -> bool:
    return bool(number.fullmatch(cell) or DATE.match(cell) or DURATION.match(cell))


class _Head:
    """The first lines, split by one separator. The last of them show the body's shape."""

    def __init__(self, lines: Sequence[str], separator: str, number: re.Pattern[str]) -> None:
        self.lines, self.separator = lines, separator
        self.is_value = cache(partial(is_value, number=number))
        filler = ' \t"`' + separator
        filled = [n for n, line in enumerate(lines) if line.strip(filler)]
        opening = next((k for k, n in enumerate(filled) if not _is_comment(lines[n])), len(filled))
        self.comments = filled[:opening]
        self.rows = [
            n for n in filled[opening:] if "#" not in lines[n] or not _REMARK.match(lines[n])
        ]
        with_digits = (n for n in reversed(self.rows) if _DIGIT.search(lines[n]))
        sample = [self._cells(n) for n in islice(with_digits, _SAMPLE_ROWS)]
        shapes = [tuple(map(self.is_value, row)) for row in sample]
        counts = Counter(filter(any, shapes)).items()
        votes = {shape: n * (_WEIGHT_OF_TWO_VALUES if sum(shape) > 1 else 1) for shape, n in counts}
        usual = max(votes, key=votes.__getitem__, default=())
        self.width = len(usual)
        alike = zip(sample, shapes, strict=True)
        self.body = [row for row, shape in alike if any(shape) and len(row) == self.width]
        self.numeric = [k for k in range(self.width) if usual[k] or self._mostly_values(k)]
        valued = [k for k, holds_value in enumerate(usual) if holds_value]
        alike = zip(sample, shapes, strict=True)
        self.n_clean = sum(shape == usual or self._is_clean(row, valued) for row, shape in alike)

    def header(self, needs: Needs) -> Header | None:
        """That of the first table; or, if it has nothing that is needed, of a later one."""
        header = self._header_from(0, needs)
        if header and needs and not needs_met(header.names, needs):
            for k, line in enumerate(self.rows):
                cells = self._cells(line)
                if needs_met(cells, needs) > 1 and self._could_name(cells):
                    return self._header_from(k, needs) or header
        return header

    def _header_from(self, begin: int, needs: Needs) -> Header | None:
        later = enumerate(map(self._cells, self.rows[begin:]), begin)
        first = next((k for k, row in later if self._is_clean(row, self.numeric)), None)
        if first is None:
            return None
        # Rows just above the first clean one are data too, if flawed, if they hold a number.
        top = first
        while top > begin and self._could_be_data(self._cells(self.rows[top - 1])):
            top -= 1
        above = self._namings(self.rows[max(top - _MOST_HEADER_ROWS, begin) : top])
        if not above and top < first:  # Some of the names may be numbers.
            above = self._namings([self.rows[top]])
            top += len(above)
        skipped = top - len(above[:1])
        if not above and top == 0:
            above = self._namings(self.comments[-2:], "#% \t")
            above = [row for row in above if not any(map(self.is_value, row))]
        names = max(above, key=lambda row: _naming_merit(row, needs), default=[])
        notes = [f"left out {skipped} of the lines above the table"] * (skipped > 0)
        if names and self._has_row_names(names):
            names = ["", *names]
            notes.append("the first column is taken as the rows' names, having no heading")
        while len(names) > self.width and not names[-1]:
            names.pop()
        adjoins = top and self.rows[top - 1] == self.rows[top] - 1
        stray = self.lines[self.rows[top - 1]].strip() if adjoins and not names else ""
        mark = decimal_mark(row[k] for row in self.body for k in self.numeric)
        blank = [k for k in range(self.width) if all(MISSING.fullmatch(r[k]) for r in self.body)]
        width, start = max(len(names), self.width), self.rows[top]
        return Header(self.separator, width, start, names, self.numeric, blank, mark, stray, notes)

    def _cells(self, line: int) -> Cells:
        return split_cells(self.lines[line], self.separator)

    def _is_word(self, cell: str) -> bool:
        return not (self.is_value(cell) or MISSING.fullmatch(cell))

    def _mostly_values(self, column: int) -> bool:
        cells = [row[column] for row in self.body]
        return (values := sum(map(self.is_value, cells))) > 0 and values > sum(
            map(self._is_word, cells)
        )

    def _numeric_cells(self, row: Cells) -> Cells:
        return [row[k] for k in self.numeric if k < len(row)]

    def _is_clean(self, row: Cells, columns: list[int]) -> bool:
        cells = [row[k] for k in columns if k < len(row)]
        whole = len(cells) == len(columns) and not any(map(self._is_word, cells))
        return whole and any(map(self.is_value, cells))

    def _could_be_data(self, row: Cells) -> bool:
        """It has a number; or a label, and marks where its numbers are missing."""
        cells = self._numeric_cells(row)
        labelled = len(cells) == len(self.numeric) and not all(map(MISSING.fullmatch, row))
        return any(map(self.is_value, cells)) or (labelled and not any(map(self._is_word, cells)))

    def _namings(self, lines: Sequence[int], lead: str = "") -> list[Cells]:
        """Those of the lines that could name the columns, the nearest to the data first."""
        texts = [self.lines[n].lstrip(lead) for n in reversed(lines)]
        rows = [split_cells(text, self.separator) for text in texts]
        if self.separator == SPACES:  # Names that are aligned may hold single spaces.
            rows = [[name.rstrip(",") for name in row] for row in rows]
            rows += [re.split(r"\s\s+", text.strip()) for text in texts]
        return [row for row in rows if self._could_name(row) or self._has_row_names(row)]

    def _could_name(self, row: Cells) -> bool:
        """Remarks need no heading, and have one even if they are few. Any phrase has spaces."""
        if self.separator == SPACES:
            fits = len(row) == self.width or (not any(row[self.width :]) and self._ends_blank(row))
        else:
            fits = len(row) > self.numeric[-1] and not any(map(self.is_value, row[self.width :]))
        named = sum(map(bool, self._numeric_cells(row)))  # A name may span several replicates.
        return fits and (4 if named > 1 else 2) * named >= len(self.numeric)

    def _ends_blank(self, row: Cells) -> bool:
        return not any(cell for each in self.body for cell in each[len(row) :])

    def _has_row_names(self, names: Cells) -> bool:
        """R, and pandas on a screen, start each row with a name or a count that has no heading."""
        firsts = [row[0] for row in reversed(self.body)]
        if not 1 < len(names) == self.width - 1 or len(set(firsts)) < len(firsts) or not all(names):
            return False
        line = next(self.lines[n] for n in reversed(self.rows) if self._cells(n) == self.body[0])
        if line.startswith('"') and line.count('"') < 2 * sum(map(bool, self.body[0])):
            return all(map(str.isdecimal, firsts)) or self.width - 1 in self.numeric
        counted = all(map(str.isdecimal, firsts)) and self.separator in (SPACES, "\t")
        counted = counted and all(int(b) - int(a) == 1 for a, b in pairwise(firsts))
        return (
            self.width - 1 in self.numeric
            and len(firsts) > 2
            and (counted or 0 not in self.numeric)
        )


def _naming_merit(row: Cells, needs: Needs) -> tuple[bool, int, int]:
    """A row of units, or of titles that span columns, names fewer columns than the names do."""
    names = {cell for cell in row if not MISSING.fullmatch(cell)}
    return not all(map(_UNIT.fullmatch, names)), needs_met(names, needs), len(names)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "% ", "%%", "@"))
