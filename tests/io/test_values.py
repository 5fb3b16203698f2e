import datetime

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, QTable
from astropy.time import Time, TimeDelta
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal

from misspec.errors import InputError
from misspec.io.values import as_floats, as_times, named_columns

GAP = [False, True, False]
NOON = datetime.datetime(1970, 1, 3, 12)


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 3],
        np.array([1, np.nan, 3], dtype=">f4"),
        np.ma.array([1, 2, 3], mask=GAP),
        np.ma.array(["1", "", "3"], mask=GAP),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, None, 3], dtype="float32[pyarrow]"),
        pd.Series([1, None, 3], dtype="category"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pl.Series([1, None, 3]),
        pa.array([0, 1, None, 3])[1:],
        pa.array([1, None, 3]).dictionary_encode(),
        pa.chunked_array([[1], [], [None, 3]]),
        MaskedColumn([1, 2, 3], mask=GAP, unit="mag"),
        Masked([1, 2, 3] * u.Jy, mask=GAP),
        Time(np.ma.array([1.0, 2, 3], mask=GAP), format="mjd"),
    ],
)
def test_every_container_gives_nan_for_a_gap(values):
    floats = as_floats(values, "x")
    assert type(floats) is np.ndarray and floats.dtype == np.float64
    assert_array_equal(floats, [1, np.nan, 3])


@pytest.mark.parametrize(
    "values",
    [
        [NOON, None],
        np.array([NOON, "NaT"], dtype="M8[ns]"),
        pd.Series([NOON, None]),
        pd.Series([NOON, None]).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.to_timedelta(["60h", None]),
        pl.Series([NOON, None]),
        pa.array([NOON, None]),
        TimeDelta(np.ma.array([2.5, 0], mask=[False, True]), format="jd"),
    ],
)
def test_dates_and_durations_are_days(values):
    assert_allclose(as_floats(values, "t"), [2.5, np.nan])


def test_units_are_reconciled():
    assert_allclose(as_times([12] * u.hour, "t"), [0.5])
    assert_allclose(as_floats([5] * u.mJy, "sigma", like=[1] * u.Jy), [0.005])
    assert_allclose(as_floats([5] * u.mmag, "sigma", like=[1] * u.ABmag), [0.005])
    with pytest.raises(InputError, match="sigma"):
        as_floats([5] * u.m, "sigma", like=[1] * u.Jy)


def test_shapes_are_kept_and_plain_arrays_are_not_copied():
    plain = np.ones((2, 3))
    assert as_floats(plain, "y") is plain
    assert as_floats(2, "sigma").shape == ()
    assert_array_equal(as_floats(pd.DataFrame(plain).convert_dtypes(), "y"), plain)
    assert_array_equal(as_floats(pl.DataFrame(plain), "y"), plain)
    rows = [np.ma.array([1, 2, 3], mask=GAP)] * 2
    assert_array_equal(as_floats(rows, "y"), [[1, np.nan, 3]] * 2)


@pytest.mark.parametrize("values", [[1j], ["one"], [[1, 2], [3]], pa.array(["one"]), object()])
def test_anything_else_is_refused_by_name(values):
    with pytest.raises(InputError, match="dose"):
        as_floats(values, "dose")


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        QTable,
        lambda columns: pd.DataFrame(columns).to_records(index=False),
    ],
)
def test_tables_give_their_columns(make):
    columns = named_columns(make({"a": [1.0, 2.0], "b c": [3, 4]}))
    assert list(columns) == ["a", "b c"]
    assert_array_equal(as_floats(columns["b c"], "b c"), [3, 4])


@pytest.mark.parametrize("array", [[1], np.ones(2), pd.Series([1]), pa.array([1]), [1] * u.m])
def test_arrays_have_no_columns(array):
    assert named_columns(array) is None
