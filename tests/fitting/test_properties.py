"""Changes of the data that should change a fit only as the mathematics says."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import misspec

PEAK = "a*exp(-((x - m)/s)^2) + c"
START = np.array([2.0, 0.2, 1.0, 0.5])
seeds = st.integers(0, 10_000)
units = st.integers(-15, 15).map(lambda power: 3.0 * 10.0**power)
methods = st.fixed_dictionaries(
    {
        "inputs": st.sampled_from(["random", "fixed"]),
        "weights": st.sampled_from(["auto", "equal", "inverse-variance"]),
        "covariance": st.sampled_from(["auto", "isj", "hc1", "matched", "known-sigma"]),
    }
)


def sample(seed, shape=40):
    rng = np.random.default_rng(seed)
    x, sigma = rng.uniform(-3, 3, shape), rng.uniform(0.03, 0.1, shape)
    return x, 2 / (1 + x**2) + sigma * rng.normal(size=shape), sigma


def assert_close(ends, fit):
    assert_allclose((ends - fit.conf_int()) / fit.stderr[:, None], 0, atol=2e-3)


@given(seeds, units, units, st.floats(-1e4, 1e4), methods)
def test_shifting_and_rescaling(seed, across, up, shift, options):
    x, y, sigma = sample(seed)
    scale, offset = np.array([up, across, across, up]), np.array([0, shift, 0, shift])
    data = across * (x + shift), up * (y + shift), up * sigma
    moved = misspec.fit(PEAK, *data, start=(START + offset) * scale, **options)
    ends = moved.conf_int() / scale[:, None] - offset[:, None]
    assert_close(ends, misspec.fit(PEAK, x, y, sigma, start=START, **options))


@given(seeds, methods)
def test_reordering_and_padding(seed, options):
    data = np.array(sample(seed))
    padded = np.random.default_rng(seed).permutation(
        np.pad(data, [(0, 0), (0, 9)], constant_values=np.nan), axis=1
    )
    fit = misspec.fit(PEAK, *data, start=START, **options)
    assert_close(misspec.fit(PEAK, *padded, start=START, **options).conf_int(), fit)


@given(seeds, methods)
def test_a_batch_equals_its_single_fits(seed, options):
    x, y, sigma = sample(seed, (4, 40))
    y[2, :5] = np.nan
    fits = misspec.fit_many(PEAK, x, y, sigma, start=START, **options)
    alone = misspec.fit(PEAK, x[2], y[2], sigma[2], start=START, **options)
    assert_close(fits.conf_int()[2], alone)
    assert_close(fits[2].conf_int(), alone)
    assert_allclose(fits.predict([0, 1]).lower[2], alone.predict([0, 1]).lower, rtol=1e-5)


@given(seeds, st.floats(0.5, 2.5), st.floats(0.5, 1.5))
def test_bounded_minima_are_as_low_as_scipys(seed, tallest, narrowest):
    x, y, _ = sample(seed)
    bounds, start = ([0, -1, narrowest, -1], [tallest, 1, 3, 1]), [0.4, 0, 2, 0]
    fit = misspec.fit_many(PEAK, x, y[None], start=start, bounds=bounds, restarts=0)
    peer = least_squares(
        lambda p: p[0] * np.exp(-(((x - p[1]) / p[2]) ** 2)) + p[3] - y, start, bounds=bounds
    )
    assert np.all((bounds[0] <= fit.params) & (fit.params <= bounds[1]))
    assert fit.rss[0] <= 2 * peer.cost * (1 + 1e-9)


def test_threads_do_not_change_a_batch():
    data = sample(0, (4000, 40))
    one, two = (misspec.fit_many(PEAK, *data, start=START, threads=k) for k in (1, 2))
    assert len(one.blocks) > 1
    assert np.array_equal(one.cov, two.cov)


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table, Table])
@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8", ">f8"])
def test_containers_and_types(table, dtype):
    x = np.arange(20)
    y = np.rint(200 * np.exp(-x / 5))
    kind = dtype if table in (dict, Table) else np.dtype(dtype).newbyteorder("=")
    data = table({"time (s)": x.astype(kind), "y": y.astype(kind), "note": ["text"] * 20})
    fit = misspec.fit("y ~ a*exp(-`time (s)`/tau)", data)
    assert_allclose(fit.cov, misspec.fit("a*exp(-x/tau)", list(x), tuple(y)).cov, rtol=1e-5)


def test_results_are_independent_of_their_arguments_and_can_be_pickled():
    x, y, sigma = sample(1)
    fit = misspec.fit(PEAK, x, y, sigma, start=START)
    before = fit.predict().upper
    x[:], y[:], sigma[:] = 0, 0, 1
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict().upper, before)
