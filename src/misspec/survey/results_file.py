"""The file of results, with the record of what made it."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from misspec.io.output import check_target, replacing, write_csv, write_json_list
from misspec.survey.checkpoint import DamagedWorkError
from misspec.survey.provenance import RunRecord, parse_record, with_rows
from misspec.survey.schema import NAMES, Row, RunSummary, arrow_schema, csv_row, flat_row

_KEY = b"misspec"
_OPENINGS = {".csv": b"id,period,period_err,", ".json": b'[\n{"id": '}
_SIDECAR_OPENING = b'{\n "schema_version": '
_ROWS_IN_A_BATCH, _BATCHES_IN_A_GROUP = 1000, 50


class ResultsFile:
    """Parquet keeps the record in its metadata. CSV and JSON keep it in a file beside them."""

    def __init__(self, path: Path) -> None:
        self.path, self.kind = path.absolute(), path.suffix.lower()
        self.sidecar = _sidecar(self.path)
        self.checkpoint = self.path.with_name(f"{path.name}.partial")
        self._check()

    def _check(self) -> None:
        check_target(self.path, (".parquet", *_OPENINGS), self._is_ours)
        if self.kind in _OPENINGS:
            check_target(self.sidecar, (), lambda path: _begins(path, _SIDECAR_OPENING))

    def _is_ours(self, path: Path) -> bool:
        """Judged by how files begin, so that one that was cut short can still be replaced."""
        if self.kind in _OPENINGS:
            return _begins(path, _OPENINGS[self.kind]) and _begins(self.sidecar, _SIDECAR_OPENING)
        return _begins(path, b"PAR1" + _KEY) or stored_record(path) is not None

    def record(self) -> RunRecord | None:
        """What made the results that are there now; None if there are none."""
        if not (size := self.path.stat().st_size if self.path.exists() else 0):
            return None
        record = stored_record(self.path)
        if record is None or record.get("bytes", size) != size:
            raise DamagedWorkError(self.path)
        return record

    def write(self, rows: Iterable[Row], id_type: str, record: RunRecord) -> RunRecord:
        """Returns the record as it was stored, with a summary of the rows."""
        tally, record = RunSummary(), record.copy()
        rows = tally.count(rows)

        def finished() -> str:
            made_by = with_rows(record, tally.rows)
            record.update({"summary": str(tally), "made_by": made_by})
            return json.dumps(record, indent=1) + "\n"

        with replacing(self.path, self.checkpoint) as draft:
            if self.kind == ".parquet":
                _write_parquet(draft, map(flat_row, rows), arrow_schema(id_type), finished)
            else:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    if self.kind == ".csv":
                        write_csv(file, NAMES, map(csv_row, rows))
                    else:
                        write_json_list(file, rows)
                record["bytes"] = draft.stat().st_size
            self._check()  # The search may have taken days, in which anything could be put there.
            if self.kind in _OPENINGS:
                with replacing(self.sidecar, self.checkpoint) as beside:
                    beside.write_text(finished(), encoding="utf-8")
        return record


def stored_record(path: Path) -> RunRecord | None:
    if path.suffix.lower() in _OPENINGS:
        return parse_record(_sidecar(path).read_bytes()) if _sidecar(path).is_file() else None
    import pyarrow.parquet as pq

    try:
        return parse_record((pq.read_metadata(path).metadata or {}).get(_KEY, b""))
    except (pa.ArrowException, OSError):
        return None


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.settings.json")


def _begins(path: Path, opening: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return opening.startswith(file.read(2 * len(opening)).replace(b"\r", b"")[: len(opening)])


def _write_parquet(
    path: Path, rows: Iterator[Row], schema: pa.Schema, record: Callable[[], str]
) -> None:
    import pyarrow.parquet as pq

    with (
        pa.OSFile(str(path), "wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        file.write(_KEY)  # Readers pass over it. Unlike the metadata, it outlasts a cut.
        # As dictionaries, rows take ten times the memory that they do in Arrow.
        few = iter(lambda: list(islice(rows, _ROWS_IN_A_BATCH)), [])
        batches = (pa.RecordBatch.from_pylist(batch, schema) for batch in few)
        while group := list(islice(batches, _BATCHES_IN_A_GROUP)):
            writer.write_table(pa.Table.from_batches(group))
        writer.add_key_value_metadata({_KEY: record()})
