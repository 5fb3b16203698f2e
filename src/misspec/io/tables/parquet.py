"""Parquet, flat or nested, streamed in batches."""

from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from misspec.io.tables.columns import Ragged, unnest, unnest_all
from misspec.io.tables.locations import InputFile
from misspec.io.tables.notation import Dialect, Notation
from misspec.io.tables.table import CHUNK_ROWS, Chunk, Table

RowGroups = tuple[int, int]


def parquet_table(
    stream: IO[bytes], path: PurePath, dialect: Dialect, row_groups: RowGroups | None
) -> Table:
    """Folders named like `band=g` on the path are the columns that a data set was split by."""
    # A buffer keeps Arrow from loading a whole column of a huge row group at once.
    file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    parts = {field.name: unnest(field.name, pa.nulls(0, field.type)) for field in file.schema_arrow}
    owners = {leaf: name for name, leaves in parts.items() for leaf in leaves}
    nested = [leaf for leaf, name in owners.items() if isinstance(parts[name][leaf], Ragged)]
    groups = range(*row_groups or (0, file.num_row_groups))

    def read(numeric: Collection[str], labelled: Collection[str]) -> Iterator[Chunk]:
        names = [*numeric, *labelled]
        columns = list(dict.fromkeys(owners[name] for name in names))
        longest = max((_values_per_row(file.metadata.row_group(k)) for k in groups), default=1)
        rows = max(CHUNK_ROWS // longest, 1)
        for batch in file.iter_batches(rows, groups, columns, use_threads=False):
            leaves = unnest_all({name: batch[name] for name in columns})
            yield {name: leaves[name] for name in names}

    keys = (folder.partition("=") for folder in path.parent.parts if "=" in folder)
    constants = {key: unquote(value) for key, _, value in keys}
    return Table(list(owners), read, notation=Notation(dialect), constants=constants, nested=nested)


def split_row_groups(file: InputFile, size: int) -> list[RowGroups]:
    """Ranges of row groups that hold about `size` bytes each."""
    try:
        with file.open() as stream:
            metadata = pq.read_metadata(stream)
    except (pa.ArrowInvalid, OSError):  # Reading the file will report this.
        return [(0, 0)]
    ranges, start, held = [], 0, 0
    for k in range(metadata.num_row_groups):
        if held >= size:
            ranges.append((start, k))
            start, held = k, 0
        held += metadata.row_group(k).total_byte_size
    return [*ranges, (start, metadata.num_row_groups)]


def _values_per_row(group: pq.RowGroupMetaData) -> int:
    values = max(group.column(k).num_values for k in range(group.num_columns))
    return int(max(values // max(group.num_rows, 1), 1))
