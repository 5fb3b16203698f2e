"""Any array-like to float64, with missing values as NaN, and any table to its columns.

Libraries are recognised by the modules of their types, so none is imported here.
"""

import datetime
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from misspec.arrays import Floats
from misspec.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from astropy.units import UnitBase

MOST_BANDS = 10_000  # In a light curve, or in a table of them.
_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")


def as_floats(values: object, name: str, like: object = None) -> Floats:
    """The values as float64, in their own shape. The result may share memory with `values`.

    Nulls and masked entries become NaN. Durations become days, dates become days since
    1970-01-01 UTC, and astropy times become modified Julian dates. A quantity gives its value,
    in the unit of `like` where that has one too: pass y as `like` when converting sigma.
    """
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        return _floats(values, getattr(like, "unit", None) if is_from(like, "astropy") else None)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from error


def as_times(values: object, name: str) -> Floats:
    """As `as_floats`, with a quantity of time converted to days."""
    unit = getattr(values, "unit", None) if is_from(values, "astropy") else None
    floats = as_floats(values, name)
    return floats * unit.to("d") if unit is not None and unit.is_equivalent("d") else floats


def named_columns(table: Any) -> dict[str, Any] | None:
    """The raw columns, by name, of a mapping, structured array or table; None for an array."""
    if isinstance(table, np.ndarray):
        names = table.dtype.names
    elif isinstance(table, Mapping):
        names = tuple(table)
    elif is_from(table, "astropy"):
        names = getattr(table, "colnames", None)
    elif is_from(table, "pyarrow"):
        names = getattr(table, "column_names", None)
    elif is_from(table, "polars") and hasattr(table, "collect"):
        return named_columns(table.collect())
    else:
        names = getattr(table, "columns", None)
    if names is None:
        return None
    texts = [str(name) for name in names]
    if len(set(texts)) < len(texts):
        raise InputError(f"two columns are named {max(texts, key=texts.count)!r}")
    return {str(name): table[name] for name in names}


def is_from(value: object, library: str) -> bool:
    """Whether the value's type, or one that it extends, belongs to the library."""
    return library in _libraries(type(value))  # type: ignore[arg-type]


@lru_cache
def _libraries(kind: type) -> set[str]:
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


def arrow_to_numpy(array: "pa.Array | pa.ChunkedArray", dtype: DTypeLike) -> np.ndarray:
    """A read-only view of an Arrow array of fixed-width numbers, whatever lies under its nulls.

    Arrow's own `to_numpy` imports pandas, which would double the time a small command takes.
    """
    if hasattr(array, "chunks"):
        return np.concatenate(
            [np.empty(0, dtype), *(arrow_to_numpy(chunk, dtype) for chunk in array.chunks)]
        )
    if len(array) == 0:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def arrow_flags(array: "pa.Array") -> np.ndarray:
    """An Arrow array of booleans without nulls, as NumPy's."""
    return arrow_to_numpy(array.cast("uint8"), np.bool_)


def _floats(values: Any, unit: "UnitBase | None") -> Floats:
    if type(values) in (list, tuple) and set(map(type, values)) <= {float, int}:
        return np.array(values, np.float64)
    if is_from(values, "astropy"):
        return _from_astropy(values, unit)
    if is_from(values, "pyarrow") and hasattr(values, "null_count"):
        return _from_arrow(values)
    if is_from(values, "pandas") and hasattr(values, "to_numpy"):
        return _from_pandas(values)
    if isinstance(values, np.ma.MaskedArray):
        return _blank(np.ma.getdata(values), np.ma.getmaskarray(values))
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values[:1])):
        return np.array([_floats(row, unit) for row in values])
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise TypeError("these are complex")
    if array.dtype.kind in "mM":
        return np.asarray((array - _EPOCH if array.dtype.kind == "M" else array) / _DAY)
    if array.dtype.kind == "O":
        return np.array([_from_object(item) for item in array.flat], float).reshape(array.shape)
    return array.astype(np.float64, copy=False)


def _blank(data: np.ndarray, missing: np.ndarray) -> Floats:
    floats = np.full(data.shape, np.nan)
    floats[~missing] = _floats(data[~missing], None)
    return floats


def _from_object(item: Any) -> float:
    if item is None or type(item).__name__ in ("NAType", "NaTType"):
        return np.nan
    if isinstance(item, datetime.datetime):
        return item.replace(tzinfo=item.tzinfo or datetime.UTC).timestamp() / 86400
    if isinstance(item, datetime.date):
        return float((item - datetime.date(1970, 1, 1)).days)
    if isinstance(item, datetime.timedelta):
        return item.total_seconds() / 86400
    if isinstance(item, np.datetime64 | np.timedelta64) or is_from(item, "astropy"):
        return float(_floats(item, None))
    return float(item)


def _from_astropy(values: Any, unit: "UnitBase | None") -> Floats:
    if hasattr(values, "jd1"):  # A Time or, having no calendar, a TimeDelta.
        values = values.mjd if hasattr(values, "mjd") else values.jd
    own_unit = getattr(values, "unit", None)
    data = np.asarray(getattr(values, "unmasked", values))
    floats = _blank(data, np.broadcast_to(getattr(values, "mask", False), data.shape))
    if unit is None or own_unit is None or own_unit == unit:
        return floats
    # The error of a magnitude in a named system, such as AB, is in plain magnitudes.
    return np.asarray(own_unit.to(getattr(unit, "function_unit", unit), floats))


def _from_arrow(values: "pa.Array") -> Floats:
    import pyarrow as pa

    if pa.types.is_temporal(values.type) or pa.types.is_nested(values.type):
        array = values.to_numpy(zero_copy_only=False)
        return _floats(array.tolist() if array.dtype.kind == "O" else array, None)
    floats = arrow_to_numpy(values.cast(pa.float64(), safe=False), np.float64)
    if not values.null_count:
        return floats.copy()  # The view is read-only.
    return np.where(arrow_flags(values.is_null()), np.nan, floats)


def _from_pandas(values: "pd.Series | pd.DataFrame") -> Floats:
    if getattr(values, "ndim", 1) == 2:
        return np.column_stack([_from_pandas(column) for _, column in values.items()])
    dtype = getattr(values, "dtype", np.dtype(object))
    if isinstance(dtype, np.dtype):
        return _floats(values.to_numpy(), None)
    if dtype.kind in "iufb":
        return np.asarray(values.to_numpy(dtype=np.float64, na_value=np.nan))
    return _floats(np.asarray(values, dtype=object), None)
