import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import misspec
from misspec.report.html import write_report

MODEL, T = "a*exp(-t/tau)", np.linspace(0, 4, 20)
RNG = np.random.default_rng(0)
TAU = RNG.uniform(1, 2, (2, 3))
Y = np.exp(-T / TAU[..., None]) + 0.02 * RNG.normal(size=(2, 3, 20))
SIGMA = RNG.uniform(0.01, 0.03, (2, 1, 20))


@pytest.fixture(scope="module")
def flat():
    sigma = np.broadcast_to(SIGMA, Y.shape).reshape(6, 20)
    return misspec.fit_many(MODEL, {"t": T}, Y.reshape(6, 20), sigma)


def test_every_result_takes_the_shape_of_the_stack(flat, tmp_path):
    fits = misspec.fit_many(MODEL, {"t": np.tile(T, (2, 3, 1))}, Y, SIGMA, start={"tau": TAU})
    for result in (
        lambda f: f.params,
        lambda f: f.cov,
        lambda f: f["tau"],
        lambda f: f.residuals,
        lambda f: f.r_squared,
        lambda f: f.x["t"],
        lambda f: f.conf_int(),
        lambda f: f.derive("1/tau").upper,
        lambda f: f.predict({"t": [1, 2]}).lower,
        lambda f: f({"t": 1}),
        lambda f: f.invert([0.5, 0.3]).lower,
        lambda f: f.with_covariance("isj").stderr,
        lambda f: f.diagnose().outliers.pvalue,
    ):
        expected = result(flat)
        assert result(fits).shape == (2, 3, *expected.shape[1:])
        assert_allclose(result(fits).reshape(expected.shape), expected, rtol=1e-4, atol=2e-6)
    assert_allclose(fits[1, 2].params, flat[5].params, rtol=1e-6)
    assert [len(row) for row in fits] == [3, 3] and fits.summary() == flat.summary()
    assert fits.to_frame().loc[(1, 0), "tau"] == fits["tau"][1, 0]
    write_report(fits, tmp_path / "stack.html")
    with pytest.raises(misspec.InputError, match="stack"):
        misspec.fit_many(MODEL, {"t": T}, Y, np.ones((3, 2, 20)))


def test_xarray_is_matched_by_the_names_of_its_dimensions(flat):
    coords = {"t": T, "plate": ["A", "B"], "well": [10, 20, 30]}
    y = xr.DataArray(Y, coords, ("plate", "well", "t")).transpose("t", ...)
    sigma = xr.DataArray(SIGMA[:, 0].T, dims=("t", "plate"))
    start = {"tau": xr.DataArray(TAU.T, dims=("well", "plate"))}
    whole = xr.Dataset({"signal": y, "error": sigma})
    for arguments in (("t", y, sigma), (y.t, y, sigma), (whole, "signal", "error")):
        fits = misspec.fit_many(MODEL, *arguments, start=start)
        assert_allclose(fits.params.reshape(6, 2), flat.params, rtol=1e-6)
    assert fits.to_xarray()["tau"].sel(plate="B", well=10) == fits["tau"][1, 0]
    assert fits.to_frame().loc[("B", 10), "tau"] == fits["tau"][1, 0]
    with pytest.raises(misspec.InputError, match="coordinates"):
        misspec.fit_many(MODEL, y.t[::-1], y)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_empty_curve_among_replicates_fails_quietly():
    t = np.repeat(np.arange(5.0), 4)
    y = np.exp(-t) + 0.02 * np.random.default_rng(0).normal(size=(3, 20))
    y[1] = np.nan
    fits = misspec.fit_many(MODEL, {"t": t}, y)
    assert np.isfinite(fits.stderr).all(-1).tolist() == [True, False, True]
