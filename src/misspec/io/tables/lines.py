"""Telling a text's rows of data from its other lines."""

import re

import numpy as np

from misspec.errors import InputError
from misspec.io.tables.header import SPACES, Header
from misspec.io.tables.numbers import SPREADSHEET_ERROR

_SPACE = ord(" ")
_SUMMARY = (
    r"(?i)\W*((?:grand |sub)?total[es]?|sum|mean|average|avg|median|sd|sem|cv|st(?:d ?|\.? ?)dev"
    r"|summe|gesamt|mittelwert|somme|moyenne|suma|promedio|soma|somma|totaal|gemiddelde)"
    r'[ ":.]*?([{}]|$)'
)


def data_lines(block: str, header: Header) -> tuple[str, bool]:
    """The block without comments, empty rows and code fences; and whether it repeated the header.

    The result starts with a line end.
    """
    lines = f"\n{block}\n"
    if header.separator == SPACES:
        lines = single_spaced(lines.encode()).decode()
    names = f"{re.escape(header.separator)} *".join(f'"?{re.escape(n)}"?' for n in header.names)
    lines, repeats = re.subn(rf"\n{names}(?=\n)", "", lines) if names else (lines, 0)
    # Where the first column is text, #12 is a label.
    comment = rf"(?!(?i:{SPREADSHEET_ERROR}))#" if header.first_is_numeric else "#[# ]"
    filler = f' \t"{header.separator}'
    other_lines = rf"\n(?=[#`{filler}])(?: *(?:{comment}|```).*|[{filler}]+)(?=\n)"
    return re.sub(other_lines, "", lines), repeats > 0


def single_spaced(data: bytes) -> bytes:
    """One space between cells, and none at the ends of a line."""
    data = data.replace(b"\t", b" ")
    codes = np.frombuffer(data, np.uint8)
    gaps = codes <= _SPACE
    if not (gaps[0] or (gaps[1:] & gaps[:-1]).any()):
        return data
    for shift in 1, -1:  # Spaces that follow a space or a line end, then those that precede one.
        codes = codes[~((codes == _SPACE) & np.roll(codes <= _SPACE, shift))]
    return codes.tobytes()


def without_summary(rows: str, separator: str, notes: list[str]) -> str:
    """Leave out closing rows such as "Total", unless that is a label that other rows have too."""
    pattern, end = re.compile(_SUMMARY.format(separator)), len(rows.rstrip("\n"))
    while summary := pattern.match(rows, start := rows.rfind("\n", 0, end) + 1, end):
        if rows.find(rows[start - 1 : summary.end(1) + 1], 0, start) >= 0:
            break
        notes.append(f"left out the closing row {summary[1]!r}")
        end = start - 1
    return rows[:end]


def check_quotes(rows: str, header: Header) -> None:
    """A quote that is never closed would make one cell of all the rows after it."""
    separator = re.escape(header.separator)
    for cell in re.finditer(rf'(?<![^\n{separator}])"((?:[^"]+|"")*+)', rows):
        first, *others = cell[1].split("\n")
        full = (line for line in others if line.count(header.separator) == header.width - 1)
        if any(re.search(r"\d", line) for line in full):
            raise InputError(f"the quote before {first[:60]!r} is not closed in its row")
