"""Spreadsheets, read as the text that their cells would be saved as."""

import csv
import io
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from misspec.errors import InputError, unknown_choice
from misspec.io.table import Table
from misspec.io.text import text_table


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
    text = io.StringIO()
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell, r) for r in rows)
    return text_table(io.StringIO(text.getvalue()), decimal, separators=["\t"])


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if value.is_integer():
        return str(int(value)) if abs(value) < 1e15 else f"{value:.16E}"
    # A true number is never in doubt, as the text 1.234 is beside decimal commas.
    text = repr(value)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
