"""The table of results: one row for each source, or for each of its signals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import nan
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from misspec.io.output import json_text
from misspec.periods.presentation.period_rows import FEATURE_COLUMNS, SEARCH_COLUMNS, by_band
from misspec.periods.presentation.signal_rows import SIGNAL_COLUMNS, signal_rows
from misspec.periods.result import PeriodResult
from misspec.periods.signal_list import Signals
from misspec.survey.sources import Source

if TYPE_CHECKING:
    import pandas as pd

# Besides the columns, a row has `candidates` and `dropped_by_reason`, which only JSON can hold.
Row = dict[str, Any]
SCHEMA_VERSION = 2
_RUNNERS_UP = (2, 3)
_ONE_ROW_EACH = "; every id has one row, so name another column with --id, or use --combine"
COLUMNS: dict[str, type] = {
    **SEARCH_COLUMNS,
    **{f"{name}_{rank}": float for rank in _RUNNERS_UP for name in ("period", "probability")},
    "ra": float,
    "dec": float,
    "dropped": str,
    "columns": str,
    "message": str,
    **FEATURE_COLUMNS,
    "by_band": str,  # A row holds a mapping, which a table holds as JSON: bands differ by source.
    **SIGNAL_COLUMNS,
}
NAMES = ["id", *COLUMNS]
_BLANK: Row = {
    "id": "",
    **{name: nan if kind is float else kind() for name, kind in COLUMNS.items()},
    "by_band": {},
}
_ARROW_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.string()}


def result_rows(source: Source, found: PeriodResult | Signals) -> list[Row]:
    """A row for the period, or for each signal. A source without any keeps one row."""
    if isinstance(found, PeriodResult):
        return [_period_row(source, found, found.scalars())]
    if found:
        return list(map(partial(_period_row, source), found, signal_rows(found)))
    blank = PeriodResult(found.curve, found.method, found.period_range, found.flux, found.status)
    none = {"status": "no-signal"} if found.status == "ok" else {}
    return [_period_row(source, blank, blank.scalars() | none)]


def _period_row(source: Source, found: PeriodResult, scalars: Row) -> Row:
    row = scalars | {"by_band": by_band(found)}
    for rank, candidate in zip(_RUNNERS_UP, found.candidates[1:], strict=False):
        row |= {f"period_{rank}": candidate.period, f"probability_{rank}": candidate.probability}
    if found.status != "ok":
        row["message"] = found.curve.explain(found.status)
    row["candidates"] = [dict(vars(candidate)) for candidate in found.candidates]
    return _with_reading(row, source, source.dropped | {"repeated": found.n_dropped})


def failure_row(source: Source, status: str, message: str) -> Row:
    row = {"status": status, "n_points": len(source.time), "message": message, "candidates": []}
    return _with_reading(row, source, source.dropped)


def _with_reading(row: Row, source: Source, dropped: dict[str, int]) -> Row:
    reading = {
        "id": source.id,
        "ra": source.ra,
        "dec": source.dec,
        "columns": source.columns,
        "n_dropped": sum(dropped.values()),
        "dropped": _counts(dropped),
        "dropped_by_reason": {reason: count for reason, count in dropped.items() if count},
    }
    return completed_row(row | reading)


def completed_row(row: Row) -> Row:
    """Every column, in order, with those that the row lacks left blank."""
    return _BLANK | row


def flat_row(row: Row) -> Row:
    """The row as CSV, Parquet and data frames hold it."""
    return row | {"by_band": json_text(row["by_band"])}


def csv_row(row: Row) -> Iterator[object]:
    """Its cells in the order of `NAMES`."""
    return map(flat_row(row).__getitem__, NAMES)


def with_typed_ids(rows: Iterable[Row], id_type: str) -> list[Row]:
    typed = str if id_type == "string" else int
    return [row | {"id": typed(row["id"])} for row in rows]


class RunSummary:
    """Totals over the rows that pass through `count`; as text, one line about the whole run."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()
        self.columns: Counter[str] = Counter()
        self.most_rows = self.rows = self.signals = 0

    def count(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.rows += 1
            self.signals += row["signal"] > 0
            if row["signal"] <= 1:  # The first row of its source.
                self.statuses[row["status"]] += 1
                self.columns[row["columns"]] += 1
                self.most_rows = max(self.most_rows, row["n_points"] + row["n_dropped"])
                self.dropped.update(row["dropped_by_reason"])
            yield row

    def __str__(self) -> str:
        columns = " or ".join(columns for columns, _ in self.columns.most_common(3) if columns)
        signals = f"signals: {self.signals}; " * bool(self.signals)
        return (
            f"sources: {_counts(self.statuses)}; {signals}read with {columns}; "
            f"rows left out: {_counts(self.dropped) or 'none'}"
        ) + (_ONE_ROW_EACH if self.most_rows == 1 else "")


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={count}" for name, count in counts.items() if count)


def arrow_schema(id_type: str) -> pa.Schema:
    return pa.schema({"id": id_type} | {name: _ARROW_TYPES[kind] for name, kind in COLUMNS.items()})


def to_frame(batches: Iterable[list[Row]], id_type: str) -> "pd.DataFrame":
    schema = arrow_schema(id_type)
    converted = [pa.RecordBatch.from_pylist([*map(flat_row, rows)], schema) for rows in batches]
    return pa.Table.from_batches(converted, schema).to_pandas()
