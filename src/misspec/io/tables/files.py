"""From a file to its open table. The extension names the format."""

import csv
import errno
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from misspec.errors import InputError
from misspec.io.tables.astro import astropy_table
from misspec.io.tables.delimited import decoded, text_table
from misspec.io.tables.locations import InputFile
from misspec.io.tables.notation import Dialect
from misspec.io.tables.table import Needs, Table, table_of

_CORRUPT = (
    *(pa.ArrowInvalid, pa.ArrowNotImplementedError, json.JSONDecodeError, UnicodeError, csv.Error),
    *(EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
_FILES_OWN_TROUBLE = (None, errno.ENOENT, errno.EACCES, errno.ELOOP)
_WITH_SHEETS = ("workbook", "fits", "votable")


@contextmanager
def open_table(
    file: InputFile, dialect: Dialect, needs: Needs = (), row_groups: tuple[int, int] | None = None
) -> Iterator[Table]:
    """The file's table. An InputError raised while it is open gains the file's name."""
    try:
        with file.open() as stream:
            yield _table(file, stream, dialect, needs, row_groups)
    except (InputError, OSError, *_CORRUPT) as error:
        if isinstance(error, OSError) and error.errno not in _FILES_OWN_TROUBLE:
            raise
        named = type(error) if isinstance(error, InputError) else InputError
        raise named(f"{file.name}: {getattr(error, 'strerror', None) or error}") from error


def _table(
    file: InputFile,
    stream: IO[bytes],
    dialect: Dialect,
    needs: Needs,
    row_groups: tuple[int, int] | None,
) -> Table:
    if dialect.sheet is not None and file.format not in _WITH_SHEETS:
        raise InputError("a sheet was named, but this is not a workbook")
    match file.format:
        case "text" | None:
            return text_table(decoded(stream, dialect.encoding), dialect, needs)
        case "archive":
            raise InputError("this is not a whole zip archive")
        case "json":
            return _records_table(json.load(stream), dialect)
        case "parquet":
            from misspec.io.tables.parquet import parquet_table

            return parquet_table(stream, file.path, dialect, row_groups)
        case "workbook":
            from misspec.io.tables.workbook import workbook_table

            return workbook_table(stream, dialect, needs)
        case kind:
            return astropy_table(stream, kind, dialect, needs)


def _records_table(records: object, dialect: Dialect) -> Table:
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError("a table in JSON must be a list with an object for each row")
    names = dict.fromkeys(name for record in records for name in record)
    return table_of({name: [record.get(name) for record in records] for name in names}, dialect)
