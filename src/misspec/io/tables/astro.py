"""FITS, VOTable, IPAC and ECSV, through astropy."""

import warnings
from pathlib import Path

from misspec.errors import InputError, import_extra
from misspec.io.tables.table import Table, table_of


def astropy_table(path: Path, kind: str) -> Table:
    """The file's first table. FITS is mapped, not loaded, and its keywords become constants."""
    tables = import_extra("astropy.table", "astro", f"reading {path.name}")
    # astropy's complaints about a file come as warnings, and as exceptions of many types.
    with warnings.catch_warnings(action="ignore"):
        try:
            if kind != "fits":
                return table_of(tables.Table.read(str(path), format=kind))
            from astropy.io import fits

            table = tables.Table.read(
                str(path), format=kind, memmap=True, unit_parse_strict="silent"
            )
            keywords = {**fits.getheader(str(path)), **table.meta}
        except Exception as error:
            raise InputError(f"this cannot be read as {kind}: {error}") from error
    simple = {key: value for key, value in keywords.items() if isinstance(value, str | int)}
    return table_of(table, {key: str(value) for key, value in simple.items()})
