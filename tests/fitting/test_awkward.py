"""Inputs on which common tools go wrong without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import misspec
from misspec import FitError, FitWarning, InputError

X = np.arange(10.0)
Y = 1 + 2 * X + 0.1 * (-1) ** X
LINE, DECAY = "a + b*x", "a*exp(-x/tau) + c"


def line(x, a, b):
    return a + b * x


def opaque_line(x, a, b):
    return a + b * np.asarray(x)


LINES = pytest.mark.parametrize("model", [LINE, line, opaque_line])


@pytest.fixture(scope="module")
def base():
    return misspec.fit(LINE, X, Y)


def test_the_source_of_the_errors_and_a_mismatch_with_sigma_are_stated():
    right, large = (" ".join(misspec.fit(LINE, X, Y, sigma).notes()) for sigma in (0.1, 10))
    assert "from the residuals" in right
    assert "sigma is too large" in large
    assert "sigma is too" not in right
    assert "from sigma alone" in " ".join(
        misspec.fit(LINE, X, Y, 1, covariance="known-sigma").notes()
    )


@LINES
def test_float32_series(model, base):
    fit = misspec.fit(model, pd.Series(X, dtype="float32"), Y, start=[1, 1])
    assert_allclose(fit.params, base.params)


@pytest.mark.parametrize("model", ["a*x^4", lambda x, a: a * np.asarray(x) ** 4])
def test_integers_do_not_overflow(model):
    x = pd.Series(np.arange(10_000, 100_001, 10_000))
    assert_allclose(misspec.fit(model, x, 2 * x.astype(float) ** 4).params, [2])


@pytest.mark.parametrize("model", [LINE, line])
def test_unix_time(model, base):
    fit = misspec.fit(model, X + 1.7e9, Y)
    assert fit.status == "ok"
    assert_allclose([fit.params[1], fit.stderr[1]], [base.params[1], base.stderr[1]], rtol=1e-5)
    assert_allclose(fit.predict(1.7e9 + 4).stderr, base.predict(4).stderr, rtol=1e-5)


@LINES
def test_tiny_units(model, base):
    fit = misspec.fit(model, X * 1e-17, Y, start=[1, 2e17])
    assert_allclose(fit.params * [1, 1e-17], base.params)
    assert_allclose(fit.stderr * [1, 1e-17], base.stderr, rtol=1e-5)


def test_a_parameter_at_zero_keeps_its_error():
    x = np.linspace(-1, 1, 20)
    exact = misspec.fit("a + b*x^2", x, 1 + 0.01 * x**3)
    differenced = misspec.fit(lambda x, a, b: opaque_line(x**2, a, b), x, exact.y, start=[1, 1])
    assert_allclose(differenced.stderr, exact.stderr, rtol=1e-4)
    assert np.all(np.isfinite(exact.stderr) & (exact.stderr > 0))


@pytest.mark.parametrize("model", ["c + (a + b)*x", lambda x, c, a, b: opaque_line(x, c, a + b)])
def test_redundant_parameters_are_named_and_the_rest_keep_their_errors(model, base):
    with pytest.warns(FitWarning, match="Not identifiable: a, b"):
        fit = misspec.fit(model, X, Y, start=[1, 1, 1])
    assert_allclose(fit.stderr, [base.stderr[0], np.inf, np.inf], rtol=1e-5)
    assert_allclose(fit.derive("a + b").stderr, base.stderr[1], rtol=1e-5)
    assert_allclose(fit.predict(3).upper, base.predict(3).upper, rtol=1e-4)
    assert fit.derive("a - b").upper == np.inf


@pytest.mark.parametrize("bad", [0, -1])
def test_a_sigma_that_is_not_positive_names_its_row(bad):
    sigma = np.where(X == 3, bad, 0.1)
    with pytest.raises(InputError, match="row 3"):
        misspec.fit(LINE, X, Y, sigma)
    fits = misspec.fit_many(LINE, X, [Y, Y], [sigma, sigma**2 + 1])
    assert list(fits.status) == ["invalid-sigma", "ok"]


def test_missing_rows_are_dropped_and_counted():
    fit = misspec.fit(
        LINE,
        np.where(X == 1, np.nan, X),
        np.ma.masked_where(X == 2, Y),
        np.where(X == 3, np.nan, 1),
    )
    assert (fit.n_points, fit.n_dropped) == (7, 3)
    assert_allclose(
        fit.cov, misspec.fit(LINE, np.delete(X, [1, 2, 3]), np.delete(Y, [1, 2, 3])).cov
    )
    assert "Dropped 3" in " ".join(fit.notes())


@pytest.mark.parametrize("model", [DECAY, lambda x, a, t, c: opaque_line(np.exp(-x / t), c, a)])
def test_a_slow_decay_needs_no_start(model):
    x = np.arange(60.0, 3061, 60)
    assert_allclose(misspec.fit(model, x, 80 * np.exp(-x / 400) + 20).params, [80, 400, 20])


@LINES
def test_a_parameter_at_its_bound(model):
    with pytest.warns(FitWarning, match="At a bound: b"):
        fit = misspec.fit(model, X, Y, bounds={"b": (None, 1)}, start=[0, 0])
    held = misspec.fit(model, X, Y, fixed={"b": 1})
    assert_allclose(fit.params, [np.mean(Y - X), 1])
    assert_allclose(fit.stderr, [held.stderr[0], np.nan], rtol=1e-5)
    assert held.stderr[1] == 0


def test_a_row_of_leverage_one():
    with pytest.warns(FitWarning, match="Row 4 .* variance of c cannot"):
        fit = misspec.fit("a + b*x + c*dummy", {"x": X, "dummy": X == 4}, Y, covariance="hc3")
    rest = misspec.fit(LINE, X[X != 4], Y[X != 4])
    assert_allclose(fit.stderr, [*rest.stderr, np.inf])
    assert fit.with_covariance("isj").status == "ok"


def test_as_many_rows_as_parameters():
    with pytest.warns(FitWarning, match="no more rows"):
        assert np.isinf(misspec.fit(LINE, X[:2], Y[:2]).stderr).all()


def test_a_flat_line_has_no_time_constant():
    with pytest.warns(FitWarning, match="Not identifiable: .*tau"):
        misspec.fit(DECAY, X, np.full(10, 3.0))


def test_a_zero_dose():
    x = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30], 2)
    y = 1 + 4 / (1 + (x / 2) ** 0.8) + 0.01 * (-1) ** np.arange(14)
    fit = misspec.fit("low + span/(1 + (x/half)^slope)", x, y)
    assert_allclose(fit.params, [1, 4, 2, 0.8], rtol=1e-6)
    assert np.isfinite(fit.predict(0.0).upper)


@pytest.mark.parametrize("covariance", ["hc3", "matched", "hac"])
def test_memory_is_linear_in_the_rows(covariance):
    x = np.arange(300_000) % 7  # An n x n matrix, or one for each set of replicates, would not fit.
    fit = misspec.fit(LINE, x, 2 * x + np.sin(np.arange(len(x)) ** 2), covariance=covariance)
    assert abs(fit.params[1] - 2) < 5 * fit.stderr[1] < 0.01


def test_hopeless_curves_get_a_status_and_spare_the_rest():
    good = 3 * np.exp(-X / 2) + 1 + Y % 0.03
    y = [good, np.full(10, np.nan), np.where(X < 2, good, np.nan), good * 1e200, good]
    fits = misspec.fit_many(DECAY, X, y, start=[1, 1, 1])
    assert list(fits.status) == ["ok", "too-few-points", "too-few-points", "not-finite", "ok"]
    assert np.isnan(fits.conf_int()[1:4]).all()
    assert np.isnan(fits.wald_test([3, 2, 1]).pvalue[1:4]).all()
    assert_allclose(fits.params[4], misspec.fit(DECAY, X, good).params, rtol=1e-6)
    assert fits.to_dict()[1]["params"] == [None] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance": "hc4"}, "covariance must be one of"),
        ({"weights": "huber"}, "weights must be one of"),
        ({"weights": np.ones(10)}, "sigma=w"),
        ({"weights": "adaptive"}, "needs sigma"),
        ({"covariance": "known-sigma"}, "needs sigma"),
        ({"covariance": "cluster"}, "needs groups"),
        ({"groups": X // 5, "sigma": 1, "covariance": "hc3"}, "groups would go unused"),
        ({"inputs": "chosen"}, "inputs"),
        ({"inputs": X[:5]}, "setpoint for each"),
        ({"start": {"z": 1}}, "start names 'z'"),
        ({"start": [1, 2, 3]}, "start has shape"),
        ({"start": [0, 5], "bounds": (-1, 1)}, "b = 5 is outside"),
        ({"bounds": {"a": (2, 1)}}, "no value of a"),
        ({"bounds": [(0, 1), (2, 3)]}, "give them by name"),
        ({"fixed": {"a": 1, "b": 1}}, "nothing to fit"),
        ({"restarts": -1}, "restarts"),
        ({"sigma": np.ones(9)}, "does not match"),
    ],
)
def test_options_are_refused_rather_than_ignored(options, message):
    with pytest.raises(InputError, match=message):
        misspec.fit(LINE, X, Y, **options)


def test_single_fits_without_an_estimate_raise():
    with pytest.raises(InputError, match="2 parameters need"):
        misspec.fit(LINE, [1], [1])
    with pytest.raises(FitError, match="not finite"):
        misspec.fit("a*log(x - 20)", X, Y)
    with pytest.raises(InputError, match="uses none of the inputs"):
        misspec.fit("a*exp(-t/tau)", X, Y)
    with pytest.raises(InputError, match="different orders"):
        misspec.fit(LINE, pd.Series(X), pd.Series(Y)[::-1])
