"""Writing files whole or not at all, and never over somebody else's."""

import csv
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from misspec.errors import InputError, MisspecError

Row = Mapping[str, object]
_FORMULA = re.compile(r"'*\s*[=+@\t\r-]")
GUARDED = f"^'({_FORMULA.pattern})"  # The apostrophe that keeps it from running.
_STRICT_JSON = json.JSONEncoder(allow_nan=False)


class WriteError(MisspecError):
    """A file could not be written, most often because the disk is full."""


def check_target(path: Path, suffixes: Sequence[str], is_ours: Callable[[Path], bool]) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"the name {str(path)!r} must end in one of {', '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {str(path.parent)!r}")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_ours(path))):
        raise InputError(f"{str(path)!r} exists, and misspec did not write it: choose another name")


@contextmanager
def replacing(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """A temporary file, in `folder` or beside `path`, that becomes `path` once it is complete."""
    draft = (folder or path.parent) / f".{path.stem}.{os.urandom(6).hex()}.draft{path.suffix}"
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise WriteError(f"cannot write {str(path)!r}: {reason}") from error
    finally:
        draft.unlink(missing_ok=True)


def write_csv(stream: IO[str], names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """NaN is an empty cell. Text that a spreadsheet would run gains a leading apostrophe."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # Python quotes a carriage return only where it is part of the line end.
        return ("'" + value if _FORMULA.match(value) else value).replace("\r", "\n")
    return "" if value != value else value


def unguarded(cell: str) -> str:
    """The text that `write_csv` wrote as this cell."""
    return re.sub(GUARDED, r"\1", cell)


def write_json_list(stream: IO[str], rows: Iterable[Row]) -> None:
    """One object a line, written as they come."""
    opening = "[\n"
    for row in rows:
        stream.write(opening + json_text(row))
        opening = ",\n"
    stream.write("[]\n" if opening == "[\n" else "\n]\n")


def json_text(value: object) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    try:
        return _STRICT_JSON.encode(value)
    except ValueError:
        return _STRICT_JSON.encode(_finite(value))


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
