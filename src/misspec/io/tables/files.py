"""From the paths that a user gives to open tables. The extension names the format."""

import bz2
import glob
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from misspec.errors import InputError, unknown_choice
from misspec.io.tables.astro import astropy_table
from misspec.io.tables.delimited import text_table
from misspec.io.tables.table import Table

_FORMATS = {
    "text": ".csv .tsv .tab .txt .dat .lc",
    "parquet": ".parquet .parq .pq",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    "fits": ".fits .fit .fts",
    "votable": ".xml .vot .votable",
    "ipac": ".tbl .ipac",
    "ascii.ecsv": ".ecsv",
}
_FORMAT_OF = {suffix: kind for kind, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_DECOMPRESS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CORRUPT = (pa.ArrowInvalid, pa.ArrowNotImplementedError, EOFError, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Dialect:
    """What only the user can settle about a file: its decimal mark, and which sheet to read."""

    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise unknown_choice("the decimal mark", self.decimal, ".,")


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESS else path


def format_of(path: Path) -> str | None:
    return _FORMAT_OF.get(uncompressed(path).suffix.lower())


@contextmanager
def open_table(
    path: Path, dialect: Dialect, row_groups: tuple[int, int] | None = None
) -> Iterator[Table]:
    """The file's table. An InputError raised while it is open gains the file's name."""
    try:
        with _open(path, dialect, row_groups) as table:
            yield table
    except (InputError, OSError, *_CORRUPT) as error:
        if isinstance(error, OSError) and error.errno:  # The system's trouble, not the file's.
            raise
        named = type(error) if isinstance(error, InputError) else InputError
        raise named(f"{path.name}: {error}") from error


@contextmanager
def _open(path: Path, dialect: Dialect, row_groups: tuple[int, int] | None) -> Iterator[Table]:
    kind = format_of(path) or "text"
    if dialect.sheet is not None and kind != "workbook":
        raise InputError("a sheet was named, but this is not a workbook")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError("the file is empty")
    if kind == "text":
        opener = _DECOMPRESS.get(path.suffix.lower(), open)
        with opener(path, "rb") as stream:
            yield text_table(stream, dialect.decimal)
    elif kind == "parquet":
        from misspec.io.tables.parquet import open_parquet, parquet_table

        with open_parquet(path) as file:
            yield parquet_table(file, path, row_groups)
    elif kind == "workbook":
        from misspec.io.tables.workbook import workbook_table

        yield workbook_table(path, dialect.sheet, dialect.decimal)
    else:
        yield astropy_table(path, kind)


def find_files(patterns: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files that some paths, folders and globs name, each once, as absolute paths."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        # Path.glob takes no absolute pattern.
        matches = [path] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"there is no file or folder {str(pattern)!r}")
        for match in map(Path, matches):
            for file in _tables_under(match) if match.is_dir() else [match]:
                if not file.exists():
                    raise InputError(f"{str(file)!r} is a link to a file that is not there")
                found.setdefault(file.resolve(), file.absolute())
    return list(found.values())


def _tables_under(folder: Path) -> Iterator[Path]:
    """Files of known formats, but not hidden ones, nor the margins and maps of a HATS catalogue."""
    if (collection := folder / "collection.properties").is_file():
        primary = re.search(r"hats_primary_table_url\s*=\s*(.+)", collection.read_text("utf-8"))
        folder = folder / Path(primary[1].strip()).name if primary else folder
    if any((folder / name).is_file() for name in ("properties", "hats.properties")):
        yield from sorted(folder.glob("dataset/Norder=*/**/*.parquet"))
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "_", "~$")):
            continue
        if path.is_dir():
            yield from _tables_under(path)
        elif format_of(path):
            yield path
