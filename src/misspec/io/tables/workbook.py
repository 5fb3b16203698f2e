"""Spreadsheets, read as the text that their cells would be saved as."""

import csv
import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from misspec.errors import InputError, unknown_choice
from misspec.io.tables.delimited import text_table
from misspec.io.tables.table import Table


def workbook_table(path: Path, sheet: str | None, decimal: str | None) -> Table:
    """The sheet of that name, or else the first that holds a table."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown_choice("the sheet", sheet, book.sheet_names)
        if sheet is None and len(book.sheet_names) > 1:
            for name in book.sheet_names:
                with suppress(InputError):
                    table = _sheet_table(book, name, decimal)
                    if table.has_header and len(table.names) > 1:
                        table.notes.append(f"read the sheet {name!r}; --sheet chooses another")
                        return table
        return _sheet_table(book, sheet or book.sheet_names[0], decimal)
    except CalamineError as error:
        raise InputError(f"this is not a workbook that can be read: {error}") from error


def _sheet_table(book: CalamineWorkbook, name: str, decimal: str | None) -> Table:
    """A cell that is merged down several rows counts in each of them."""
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
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell, r) for r in rows)
    table = text_table(io.BytesIO(text.getvalue().encode()), decimal, separators=["\t"])
    return replace(table, merged=[name for k, name in enumerate(table.names) if k in merged])


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.16E}"
    # A true number is never in doubt, as the text 1.234 is beside decimal commas.
    text = repr(value)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
