"""Spreadsheets, read as the text that their cells would be saved as."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from misspec.errors import InputError
from misspec.io.tables.delimited import decoded, text_table
from misspec.io.tables.notation import Dialect
from misspec.io.tables.table import Needs, Table, choose_table

_ROWS_THAT_SET_THE_WIDTH = 500
_CELLS_HELD_WITH_EASE = 1_000_000


def workbook_table(stream: IO[bytes], dialect: Dialect, needs: Needs) -> Table:
    """A hidden sheet is read only if it is named."""
    content = stream.read()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError as error:
        raise InputError("this workbook has a password: save a copy without one") from error
    except CalamineError:  # Instruments often give text the extension .xls.
        return text_table(decoded(io.BytesIO(content), dialect.encoding), dialect, needs)
    sparse = _is_mostly_empty(content)

    def read(name: str) -> Table:
        rows, merged = (_streamed_rows(content, name), set()) if sparse else _rows(book, name)
        table = text_table(_as_text(rows), dialect, needs, separators=["\t"])
        return replace(table, merged=[n for k, n in enumerate(table.names) if k in merged])

    sheets = {
        sheet.name: partial(read, sheet.name)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        if sheet.visible == SheetVisibleEnum.Visible or sheet.name == dialect.sheet
    }
    try:
        return choose_table(sheets, dialect.sheet, needs)
    except CalamineError as error:
        raise InputError(f"this is not a workbook that can be read: {error}") from error


def _rows(book: CalamineWorkbook, name: str) -> tuple[Sequence[Sequence[object]], set[int]]:
    """A cell merged down several rows counts in each. Also gives the columns of such numbers."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        spans = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # In .ods files.
        sheet, spans = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows, merged = sheet.to_python(), set()
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, _) in spans:
        top, bottom, left = top - first_row, bottom - first_row, left - first_column
        if 0 <= top < min(bottom, len(rows)) and 0 <= left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
            merged |= {left} if isinstance(rows[top][left], int | float) else set()
    return rows, merged


def _is_mostly_empty(content: bytes) -> bool:
    """Calamine holds the whole rectangle out to the farthest cell, which may be a stray one."""
    if not zipfile.is_zipfile(stream := io.BytesIO(content)):
        return False
    archive = zipfile.ZipFile(stream)
    for entry in archive.infolist():
        if entry.filename.startswith("xl/worksheets/"):
            with archive.open(entry) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(2048))
            area = 26 ** len(corner[1]) * int(corner[2]) if corner else 0
            if area > max(_CELLS_HELD_WITH_EASE, 4 * entry.file_size):
                return True
    return False


def _streamed_rows(content: bytes, name: str) -> Iterable[Sequence[object]]:
    """Slower for each cell, and blind to merged ones, but empty cells cost nothing."""
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[name]
    sheet.reset_dimensions()
    return filter(None, sheet.iter_rows(values_only=True))


def _as_text(rows: Iterable[Sequence[object]]) -> io.StringIO:
    lines = [list(map(_cell, row)) for row in rows]
    for line in lines:
        while line and not line[-1]:
            line.pop()
    width = max(map(len, lines[:_ROWS_THAT_SET_THE_WIDTH]), default=0)
    text = io.StringIO()
    padded = (line + [""] * (width - len(line)) for line in lines)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(padded)
    text.seek(0)
    return text


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else " ".join(str(value).split())
    if value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.16E}"
    # A true number is never in doubt, as the text 1.234 is beside decimal commas.
    text = repr(value)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
