"""Raw columns to Arrow, to labels, and out of their nests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Ints
from misspec.errors import InputError
from misspec.io.values import arrow_to_numpy, as_floats, is_from

# A column of any library: NumPy, pandas, Polars, Arrow or astropy; or a list; or `Ragged`.
RawColumn: TypeAlias = Any
_GAPS = ("None", "nan", "<NA>")


@dataclass(frozen=True)
class Ragged:
    """A column that holds a list in each row: the lists' lengths, and their items end to end."""

    lengths: Ints
    items: pa.Array


def to_arrow(column: RawColumn) -> pa.Array:
    """One plain Arrow array, with no chunks, dictionary or extension type."""
    if is_from(column, "polars"):
        column = column.to_arrow()
    elif isinstance(column, np.ndarray):
        column = _from_numpy(column)
    elif not is_from(column, "pyarrow"):
        column = _from_objects(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.DictionaryArray):
        column = column.dictionary_decode()
    return getattr(column, "storage", column)


def is_text(array: pa.Array) -> bool:
    return str(array.type) in ("string", "large_string", "string_view", "binary", "large_binary")


def unnest(name: str, column: RawColumn) -> dict[str, RawColumn]:
    """A column of lists as `Ragged`, and one of records as a column `name.field` for each field."""
    kind = getattr(getattr(column, "dtype", None), "kind", "O")
    if (kind != "O" and getattr(column, "ndim", 1) == 1) or hasattr(column, "jd1"):
        return {name: column}
    array = to_arrow(column)
    if isinstance(array, pa.StructArray):
        fields = zip(array.type, array.flatten(), strict=True)
        return unnest_all({f"{name}.{field.name}": values for field, values in fields})
    if not hasattr(array, "value_lengths"):
        return {name: array}
    lengths = np.nan_to_num(as_floats(array.value_lengths(), name)).astype(np.int64)
    leaves = unnest(name, array.flatten()).items()
    return {leaf: Ragged(lengths, items) for leaf, items in leaves if not isinstance(items, Ragged)}


def with_written_lists(name: str, column: RawColumn) -> RawColumn:
    """A column of texts such as "[1.5,2.5]", which Gaia's bulk files have, as `Ragged`."""
    if not (is_from(column, "pyarrow") and is_text(column)):
        return column
    texts = to_arrow(column).cast(pa.string())
    if not any(text.startswith("[") for text in texts.drop_null()[:9].to_pylist()):
        return column
    return unnest(name, pc.split_pattern(pc.utf8_trim(texts, "[] "), ","))[name]


def unnest_all(columns: Mapping[str, RawColumn]) -> dict[str, RawColumn]:
    return {leaf: part for name in columns for leaf, part in unnest(name, columns[name]).items()}


def as_labels(column: RawColumn, name: str) -> tuple[Ints, list[str]]:
    """For each row, a position in the list of the column's distinct values, written exactly.

    A missing label is the empty text.
    """
    encoded = to_arrow(column).dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary
    if pa.types.is_integer(distinct.type) or distinct.type in (pa.string(), pa.large_string()):
        labels = pc.utf8_trim_whitespace(distinct.cast(pa.string())).to_pylist()
        if distinct.null_count:
            labels[labels.index(None)] = ""
    else:
        exact_below = 2**24 if distinct.type == pa.float32() else 2**53
        labels = [label_of(value, name, exact_below) for value in distinct.to_pylist()]
    return arrow_to_numpy(encoded.indices, np.int32).astype(np.int64), labels


def label_of(value: object, name: str, exact_below: int = 2**53) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= exact_below:
            raise rounded_labels(name, value)
        return str(int(value))
    return (
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    ).strip()


def rounded_labels(name: str, example: object) -> InputError:
    return InputError(
        f"column {name!r} has lost digits, as in {example}, so different ids may look the same: "
        "store it as integers or text"
    )


def _from_numpy(column: np.ndarray) -> pa.Array:
    data = np.asarray(getattr(column, "unmasked", column))
    if data.ndim > 1:
        items = _from_numpy(column.reshape(-1))
        return pa.FixedSizeListArray.from_arrays(items, int(np.prod(data.shape[1:])))
    missing = np.broadcast_to(getattr(column, "mask", False), data.shape)
    if data.dtype.kind == "O":
        return _from_objects([_object(item, gap) for item, gap in zip(data, missing, strict=True)])
    return pa.array(data.astype(data.dtype.newbyteorder("="), copy=False), mask=missing.copy())


def _object(item: object, missing: bool) -> object:
    # As lists, arrays keep their masks and lose their byte order.
    return None if missing else item.tolist() if isinstance(item, np.ndarray) else item


def _from_objects(column: RawColumn) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Mixed types, or integers past 63 bits.
        texts = map(str, column)
        return pa.array([None if text in _GAPS else text for text in texts], pa.string())
