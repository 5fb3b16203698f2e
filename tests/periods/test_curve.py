import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn

from misspec import InputError
from misspec.periods.curve import clean_curve
from misspec.periods.grid import search_grid

TIMES = np.random.default_rng(0).uniform(0, 1000, 40)


def test_rows_are_grouped_by_band_and_ordered_by_time():
    band = ["r", "g", "r", " g", "u", None]
    curve = clean_curve([4, 3, 2, 1, 0, 5], [40, 30, 20, 10, np.nan, 50], [4, 3, 2, 1, 1, 1], band)
    assert curve.band_names == ("g", "r")
    assert curve.band_edges.tolist() == [0, 2, 4]
    assert curve.time.tolist() == curve.sigma.tolist() == [1, 3, 2, 4]
    assert curve.value.tolist() == [10, 30, 20, 40]
    assert curve.n_dropped == 2


@pytest.mark.parametrize(
    "band",
    [
        np.array([b"1", b"", b"2"]),
        np.ma.array([1, 7, 2], mask=[0, 1, 0]),
        pd.Categorical(["1", None, "2"]),
        pd.Series(["1", pd.NA, "2"], dtype="string"),
        pd.Series([1, pd.NA, 2], dtype="Int64"),
        [1.0, np.nan, 2.0],
        pl.Series(["1", None, "2"]),
        pa.array(["1", None, "2"]),
        MaskedColumn([b"1", b"7", b"2"], mask=[0, 1, 0]),
    ],
)
def test_bands_in_any_container(band):
    curve = clean_curve([0, 1, 2], [5, 6, 7], band=band)
    assert (curve.band_names, curve.value.tolist()) == (("1", "2"), [5, 7])


def test_the_curve_does_not_share_the_callers_arrays():
    t = np.arange(5.0)
    assert not np.shares_memory(clean_curve(t, t, t + 1).time, t)


def test_copied_rows_count_once():
    curve = clean_curve([1, 1, 1, 2, np.nan], [5, 6, 5, 5, 5]).without_repeats()
    assert (curve.time.tolist(), curve.value.tolist(), curve.n_dropped) == ([1, 1, 2], [5, 6, 5], 2)


@pytest.mark.parametrize(
    ("t", "y", "band", "status"),
    [
        (TIMES, TIMES, None, "ok"),
        ([], [], None, "too-few-points"),
        ([1, 2, 3], [1, 2, 1], None, "too-few-points"),
        (TIMES, TIMES * np.nan, ["g"] * 40, "too-few-points"),
        (TIMES, [0.3, 0.1 + 0.2] * 20, None, "constant"),
        (TIMES, [17, 18] * 20, ["g", "r"] * 20, "constant"),
        (np.ones(40), TIMES, None, "no-baseline"),
        (np.float32(TIMES + 2459000), TIMES, None, "times-too-coarse"),
        (np.float32(TIMES + 2459000).tolist(), TIMES, None, "times-too-coarse"),
        (np.float32(TIMES + 58000), TIMES, None, "ok"),
        (TIMES.round() + 2459000.5, TIMES, None, "ok"),
        (np.arange(40) / 4 + 2459000, TIMES, None, "ok"),
    ],
)
def test_status(t, y, band, status):
    assert clean_curve(t, y, band=band).status(1, 20.0) == status


def test_a_search_grid_spans_its_range_finely_enough():
    grid = search_grid(123.4, 0.5, 7.0, 10)
    assert grid.step <= 0.1 / 123.4
    np.testing.assert_allclose([grid[0], grid[-1], grid[:][-1]], [0.5, 7, 7])


def test_times_in_seconds_are_refused_by_name():
    with pytest.raises(InputError, match="days, not seconds"):
        search_grid(86400e3, 0.001, 25, 10)
