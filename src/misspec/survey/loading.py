"""Reading the results that any release wrote."""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from misspec.errors import InputError
from misspec.io.curves.measurements import ReadingLog
from misspec.io.output import unguarded
from misspec.survey.results_file import stored_record
from misspec.survey.schema import (
    COLUMNS,
    SCHEMA_VERSION,
    Row,
    arrow_schema,
    completed_row,
    flat_row,
)

if TYPE_CHECKING:
    import pandas as pd


def load_periods(path: str | os.PathLike[str]) -> "pd.DataFrame":
    """The results in a .parquet, .csv or .json file, as `find_periods` would return them.

    Columns that the file's release lacked are blank. The run's record is in the frame's `attrs`.
    """
    path = Path(path)
    record = stored_record(path)
    if record and record["schema_version"] > SCHEMA_VERSION:
        raise InputError(f"a later misspec wrote {path.name!r}: upgrade to read it")
    try:
        table = _stored_table(path)
        schema = arrow_schema(str(table["id"].type))
        blank = flat_row(completed_row({}))
        del blank["period"]
        columns = [
            table[name] if name in table.column_names else pa.repeat(blank[name], len(table))
            for name in schema.names
        ]
        frame = pa.table(columns, schema.names).cast(schema).to_pandas()
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path.name!r} is not a whole file of misspec's periods") from error
    written = sum(release["rows"] for release in record["made_by"]) if record else 0
    if len(frame) < written:
        raise InputError(f"{path.name!r} is cut short: it has {len(frame)} of {written} rows")
    frame.attrs = dict(record or {})
    return frame


def _stored_table(path: Path) -> pa.Table:
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        return pq.read_table(path)
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(_json_rows(file) if path.suffix.lower() == ".json" else _csv_rows(file))
    log, ids = ReadingLog(), [str(row["id"]) for row in rows]
    log.note_ids(ids)
    columns = {name: [row[name] for row in rows] for name in COLUMNS if name in rows[0]}
    return pa.table({"id": pa.array(ids).cast(log.id_type)} | columns)


def _json_rows(file: IO[str]) -> Iterator[Row]:
    return (flat_row({"by_band": {}} | row) for row in json.load(file))


def _csv_rows(lines: Iterable[str]) -> Iterator[Row]:
    for row in csv.DictReader(lines):
        kinds = {name: COLUMNS.get(name, str) for name in row}
        yield {
            name: unguarded(cell) if kinds[name] is str else kinds[name](cell or "nan")
            for name, cell in row.items()
        }
