"""FITS, VOTable, IPAC and ECSV, through astropy."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Any

from misspec.errors import InputError, import_extra
from misspec.io.tables.delimited import decoded
from misspec.io.tables.notation import Dialect
from misspec.io.tables.table import Needs, Table, choose_table, table_of

_Tables = dict[str, Callable[[], Table]]


def astropy_table(stream: IO[bytes], kind: str, dialect: Dialect, needs: Needs) -> Table:
    """A plain FITS file is mapped, not loaded, and its keywords become constants."""
    tables = import_extra("astropy.table", "astro", f"reading {kind}")
    stream = stream if type(stream) is io.BufferedReader else io.BytesIO(stream.read())
    # astropy's complaints about a file come as warnings, and as exceptions of many types.
    with warnings.catch_warnings(action="ignore"):
        try:
            if kind == "fits":
                return choose_table(_fits_tables(stream, dialect), dialect.sheet, needs)
            if kind == "votable":
                return choose_table(_vo_tables(stream, dialect), dialect.sheet, needs)
            lines = decoded(stream, dialect.encoding).read().splitlines()
            return table_of(tables.Table.read(lines, format=kind), dialect)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"this cannot be read as {kind}: {error}") from error


def _fits_tables(stream: IO[bytes], dialect: Dialect) -> _Tables:
    from astropy import table
    from astropy.io import fits

    parts = fits.open(stream, character_as_bytes=True, lazy_load_hdus=False)

    def read(part: Any) -> Table:
        # astropy stores a Time as two numbers from JD 0, and would misread the missions' own times.
        native = part.header.get("JDREF") == 0
        rows = table.Table.read(part, astropy_native=native, unit_parse_strict="silent")
        units = {f"{column.name} unit": column.unit for column in part.columns}
        return table_of(rows, dialect, _constants({**parts[0].header, **part.header, **units}))

    found = [part for part in parts if isinstance(part, fits.BinTableHDU | fits.TableHDU)]
    names = _distinct([part.name for part in found])
    return {name: partial(read, part) for name, part in zip(names, found, strict=True)}


def _vo_tables(stream: IO[bytes], dialect: Dialect) -> _Tables:
    from astropy.io import votable

    file = votable.parse(stream, verify="ignore")
    origins = {system.timeorigin for system in file.iter_timesys()}
    stated = _constants({"timeorigin": origins.pop()} if len(origins) == 1 else {})
    found = list(file.iter_tables())
    return {
        name: partial(table_of, part.to_table(), dialect, stated)
        for name, part in zip(_distinct([part.name or "" for part in found]), found, strict=True)
    }


def _distinct(names: list[str]) -> list[str]:
    """Tables are numbered from 1 unless each has a name of its own."""
    named = all(names) and len(set(names)) == len(names)
    return names if named else [str(number) for number in range(1, len(names) + 1)]


def _constants(keywords: Mapping[str, object]) -> dict[str, str]:
    return {k: str(value) for k, value in keywords.items() if isinstance(value, str | int | float)}
