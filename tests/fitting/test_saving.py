import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import misspec
from misspec import FitWarning, InputError
from misspec.covariance.sandwich import Sandwich

MODEL, X = "a*exp(-x/tau) + c", np.linspace(0.1, 6, 24)
NOISE = np.random.default_rng(0).normal(size=(6, 24))
Y = 20 * np.exp(-X / 2) + 3 + 0.5 * NOISE[0]
COUNTS = np.random.default_rng(1).poisson(20 * np.exp(-X) + 0.5)
GAPPY = np.where(np.arange(24) == 3, np.nan, 0.5)


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def opaque(x, a, tau, c):
    return np.interp(x, x, decay(x, a, tau, c))


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(fit, **given):
        fit.save(tmp_path / "fit.json")
        json.loads((tmp_path / "fit.json").read_text(), parse_constant=pytest.fail)
        return misspec.load_fit(tmp_path / "fit.json", **given)

    return reloaded


def assert_same(loaded, fit, x=(0.5, 2.0)):
    assert type(loaded) is type(fit) and list(loaded.names) == list(fit.names)
    for result in (lambda f: f.params, lambda f: f.conf_int(0.9), lambda f: f.predict(x).upper):
        assert_allclose(result(loaded), result(fit), rtol=1e-4, atol=1e-6)
    assert loaded.notes() == fit.notes() and loaded.response == fit.response


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (MODEL, Y, {}),
        (decay, Y, {"sigma": GAPPY, "inputs": "fixed"}),
        (misspec.models.Polynomial(2), Y, {"inputs": X.round(1)}),
        (MODEL, Y, {"fixed": {"c": 3}, "bounds": {"tau": (0, None)}}),
        (MODEL, Y, {"groups": list("abcdefgh") * 3, "covariance": "cluster"}),
        (MODEL, Y, {"covariance": misspec.Bootstrap(50), "seed": 3}),
        (MODEL, Y, {"sigma": 0.4, "weights": misspec.LongAdaptive("tau")}),
        (MODEL, Y, {"sigma": 0.5, "x_sigma": 0.05}),
        (MODEL, Y, {"sigma": 0.1 + 0.2 * np.eye(24)}),
        (MODEL, Y + 9 * (NOISE[1] > 1.2), {"loss": "robust"}),
        (MODEL, COUNTS, {"weights": "counts"}),
        (MODEL, COUNTS, {"sigma": np.sqrt(COUNTS)}),
        ("a/(1 + 1j*x*tau)", 20 / (1 + 2j * X) + NOISE[0] + 1j * NOISE[1], {}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_saved_fit_comes_back_whole(reloaded, model, y, options):
    fit = misspec.fit(model, X, y, **options)
    assert_same(reloaded(fit), fit)


@pytest.mark.parametrize("count", [3, 30])
def test_groups_come_back_with_their_labels(reloaded, count):
    labels = np.repeat([f"drug [{k}], x" for k in range(count)], 24)
    noise = np.random.default_rng(2).normal(size=len(labels))
    table = pd.DataFrame({"x": np.tile(X, count), "drug": labels, "v": np.tile(Y, count) + noise})
    fit = misspec.fit("v ~ a*exp(-x/tau[drug]) + c", table, fixed={"c": 3, f"tau[{labels[0]}]": 2})
    loaded = reloaded(fit)
    assert_same(loaded, fit, {"x": [1, 2], "drug": labels[-1]})
    assert len(loaded.plot()[0].lines) == 2 * count


def test_a_stack_comes_back_with_its_coordinates_and_failures(reloaded):
    y = (Y + 0.3 * NOISE).reshape(2, 3, 24)
    y[1, 1] = np.nan
    coords = {"day": pd.date_range("2020-01-01", periods=2), "well": list("abc"), "x": X}
    fits = misspec.fit_many(MODEL, "x", xr.DataArray(y, coords))
    loaded = reloaded(fits)
    assert_same(loaded, fits)
    xr.testing.assert_allclose(loaded.to_xarray()["tau"], fits.to_xarray()["tau"], rtol=1e-5)


def test_code_is_never_stored_but_can_be_given_again(reloaded):
    fit = misspec.fit(opaque, X, Y, start=[20, 2, 3], covariance=Sandwich(3))
    assert_same(reloaded(fit, model=opaque, covariance=Sandwich(3)), fit)
    stored = reloaded(fit)
    assert stored.to_dict() == fit.to_dict() and "tau" in stored.summary()
    assert stored.derive("2*tau").stderr == pytest.approx(2 * fit.stderr[1])
    with pytest.raises(InputError, match="model="):
        stored(1.0)
    with pytest.warns(FitWarning, match="differs"):
        reloaded(fit, model=lambda x, a, tau, c: a / (x + tau) + c, covariance=Sandwich(3))


def test_plain_json_gives_its_numbers_and_its_curve(tmp_path):
    fit = misspec.fit(MODEL, X, Y)
    (tmp_path / "plain.json").write_text(json.dumps(fit.to_dict()))
    stored = misspec.load_fit(tmp_path / "plain.json")
    assert_allclose(stored.predict([1, 2]).stderr, fit.predict([1, 2]).stderr)
    assert_allclose(stored(X), fit.fitted)
    assert_allclose(stored.to_frame(), fit.to_frame())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 2', '"format_version": 3', "newer release"),
        ('"exp"', '"__import__"', "unknown step"),
        ('"data"', '"date"', "lacks 'data'"),
        ("{", "", "cannot load"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, old, new, cause):
    path = tmp_path / "fit.json"
    misspec.fit(MODEL, X, Y).save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        misspec.load_fit(path)


def test_saving_replaces_only_a_saved_fit(tmp_path):
    fit, path = misspec.fit(MODEL, X, Y), tmp_path / "data.json"
    fit.save(path)
    fit.save(path)
    path.write_text("[1, 2]")
    with pytest.raises(InputError, match="did not write"):
        fit.save(path)
    assert path.read_text() == "[1, 2]"
