"""The file of results, and the record of what made it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from misspec import __version__
from misspec.errors import InputError
from misspec.io.output import check_target, replacing, write_csv, write_json_list
from misspec.survey.schema import NAMES, SCHEMA_VERSION, RunSummary, arrow_schema

Record = dict[str, Any]
_KEY = b"misspec"
_OPENINGS = {".csv": ",".join(NAMES[:7]), ".json": '[\n{"id": '}
_ROWS_IN_A_BATCH, _BATCHES_IN_A_GROUP = 1000, 50
_FILES_NAMED = 20


def make_record(files: Sequence[Path], settings: dict[str, Any]) -> Record:
    """Two runs with equal records have equal results."""
    digest = hashlib.sha256()
    for path in files:
        status = path.stat()
        digest.update(ascii((str(path.resolve()), status.st_size, status.st_mtime_ns)).encode())
    names = [path.name for path in files[:_FILES_NAMED]]
    inputs = {"count": len(files), "first": names, "digest": digest.hexdigest()}
    record = {"schema_version": SCHEMA_VERSION, "misspec": __version__, "inputs": inputs}
    return dict(json.loads(json.dumps(record | {"settings": settings}, default=int)))


def check_same(earlier: Record, now: Record, what: str) -> None:
    settings = earlier["settings"]
    changes = [
        f"{name} was {settings.get(name)!r}"
        for name, value in now["settings"].items()
        if settings.get(name) != value
    ]
    changes += ["the input files have changed"] * (earlier["inputs"] != now["inputs"])
    changes += [f"misspec was {earlier['misspec']}"] * (earlier["misspec"] != now["misspec"])
    if changes:
        raise InputError(
            f"{what} is from a different run ({'; '.join(changes)}): "
            "choose another output, or start afresh with --overwrite"
        )


class ResultsFile:
    """Parquet keeps the record in its metadata. CSV and JSON keep it in a file beside them."""

    def __init__(self, path: Path) -> None:
        self.path, self.kind = path.absolute(), path.suffix.lower()
        self.sidecar = self.path.with_name(f"{path.name}.settings.json")
        self.checkpoint = self.path.with_name(f"{path.name}.partial")
        self._check()

    def _check(self) -> None:
        check_target(self.path, (".parquet", *_OPENINGS), lambda _: self.record() is not None)
        if self.kind in _OPENINGS:
            check_target(self.sidecar, (), lambda _: self._record_beside() is not None)

    def record(self) -> Record | None:
        """What made the results that are there now; None if they are not misspec's."""
        if not self.path.is_file():
            return None
        if self.kind in _OPENINGS:
            with self.path.open(encoding="utf-8", errors="replace") as file:
                ours = file.read(100).startswith(_OPENINGS[self.kind])
            return self._record_beside() if ours else None
        import pyarrow.parquet as pq

        try:
            return _parsed((pq.read_metadata(self.path).metadata or {}).get(_KEY, b""))
        except (pa.ArrowException, OSError):
            return None

    def write(self, rows: Iterable[dict[str, Any]], id_type: str, record: Record) -> Record:
        """Returns the record as it was stored, with a summary of the rows."""
        tally = RunSummary()
        rows = tally.count(rows)

        def finished() -> str:
            return json.dumps(record | {"summary": str(tally)}, indent=1) + "\n"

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
        return dict(json.loads(finished()))

    def _record_beside(self) -> Record | None:
        return _parsed(self.sidecar.read_bytes()) if self.sidecar.is_file() else None


def _parsed(text: bytes) -> Record | None:
    try:
        record = json.loads(text)
    except ValueError:
        return None
    ours = isinstance(record, dict) and {"misspec", "settings", "inputs"} <= record.keys()
    return record if ours else None


def _write_parquet(
    path: Path, rows: Iterator[dict[str, Any]], schema: pa.Schema, record: Callable[[], str]
) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        # As dictionaries, rows take ten times the memory that they do in Arrow.
        few = iter(lambda: list(islice(rows, _ROWS_IN_A_BATCH)), [])
        batches = (pa.RecordBatch.from_pylist(batch, schema) for batch in few)
        while group := list(islice(batches, _BATCHES_IN_A_GROUP)):
            writer.write_table(pa.Table.from_batches(group))
        writer.add_key_value_metadata({_KEY: record()})
