"""The file of results, with the record of what made it."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from misspec.io.output import check_target, replacing, write_csv, write_json_list
from misspec.survey.provenance import RunRecord, parse_record, with_rows
from misspec.survey.schema import NAMES, Row, RunSummary, arrow_schema

_KEY = b"misspec"
_OPENINGS = {".csv": "id,period,", ".json": '[\n{"id": '}
_ROWS_IN_A_BATCH, _BATCHES_IN_A_GROUP = 1000, 50


class ResultsFile:
    """Parquet keeps the record in its metadata. CSV and JSON keep it in a file beside them."""

    def __init__(self, path: Path) -> None:
        self.path, self.kind = path.absolute(), path.suffix.lower()
        self.sidecar = _sidecar(self.path)
        self.checkpoint = self.path.with_name(f"{path.name}.partial")
        self._check()

    def _check(self) -> None:
        check_target(self.path, (".parquet", *_OPENINGS), lambda _: self.record() is not None)
        if self.kind in _OPENINGS:
            check_target(self.sidecar, (), lambda _: _record_beside(self.path) is not None)

    def record(self) -> RunRecord | None:
        """What made the results that are there now; None if they are not misspec's."""
        return stored_record(self.path)

    def write(self, rows: Iterable[Row], id_type: str, record: RunRecord) -> RunRecord:
        """Returns the record as it was stored, with a summary of the rows."""
        tally, record = RunSummary(), record.copy()
        rows = tally.count(rows)

        def finished() -> str:
            made_by = with_rows(record, tally.statuses.total())
            record.update({"summary": str(tally), "made_by": made_by})
            return json.dumps(record, indent=1) + "\n"

        with replacing(self.path, self.checkpoint) as draft:
            if self.kind == ".parquet":
                _write_parquet(draft, rows, arrow_schema(id_type), finished)
            else:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    if self.kind == ".csv":
                        write_csv(file, NAMES, rows)
                    else:
                        write_json_list(file, rows)
            self._check()  # The search may have taken days, in which anything could be put there.
            if self.kind in _OPENINGS:
                with replacing(self.sidecar, self.checkpoint) as beside:
                    beside.write_text(finished(), encoding="utf-8")
        return record


def stored_record(path: Path) -> RunRecord | None:
    if not path.is_file():
        return None
    if opening := _OPENINGS.get(path.suffix.lower()):
        with path.open(encoding="utf-8", errors="replace") as file:
            return _record_beside(path) if file.read(100).startswith(opening) else None
    import pyarrow.parquet as pq

    try:
        return parse_record((pq.read_metadata(path).metadata or {}).get(_KEY, b""))
    except (pa.ArrowException, OSError):
        return None


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.settings.json")


def _record_beside(path: Path) -> RunRecord | None:
    return parse_record(_sidecar(path).read_bytes()) if _sidecar(path).is_file() else None


def _write_parquet(
    path: Path, rows: Iterator[Row], schema: pa.Schema, record: Callable[[], str]
) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        # As dictionaries, rows take ten times the memory that they do in Arrow.
        few = iter(lambda: list(islice(rows, _ROWS_IN_A_BATCH)), [])
        batches = (pa.RecordBatch.from_pylist(batch, schema) for batch in few)
        while group := list(islice(batches, _BATCHES_IN_A_GROUP)):
            writer.write_table(pa.Table.from_batches(group))
        writer.add_key_value_metadata({_KEY: record()})
