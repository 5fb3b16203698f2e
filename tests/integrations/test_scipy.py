import inspect

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.optimize import OptimizeWarning

from misspec import curve_fit

pytestmark = pytest.mark.filterwarnings("error::scipy.optimize.OptimizeWarning")


def decay(x, a, rate, c):
    return a * np.exp(-rate * x) + c


def line(x, a, b):
    return a + b * x


X = np.linspace(0, 4, 40)
SIGMA = 0.05 + 0.03 * X
# Signs alternate, so that no draw looks like noise with a memory, which would widen the errors.
NOISE = np.abs(np.random.default_rng(0).normal(size=40)) * (-1) ** np.arange(40)
Y = decay(X, 2.5, 1.3, 0.5) + SIGMA * NOISE
CORRELATED = np.outer(SIGMA, SIGMA) * 0.6 ** np.abs(np.subtract.outer(range(40), range(40)))
TIGHT = {"ftol": 1e-14, "xtol": 1e-14}


def test_the_signature_is_scipys():
    def described(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert described(curve_fit) == described(optimize.curve_fit)


@pytest.mark.parametrize("sigma", [None, 0.1, SIGMA, -SIGMA, CORRELATED, np.diag(SIGMA**2)])
@pytest.mark.parametrize("options", [{}, {"bounds": (0, 10)}, {"method": "dogbox", "maxfev": 500}])
def test_estimates_and_absolute_covariance_are_scipys(sigma, options):
    popt, pcov = curve_fit(decay, X, Y, [2, 1, 1], sigma, True, **options)
    expected = optimize.curve_fit(decay, X, Y, [2, 1, 1], sigma, True, **options | TIGHT)
    assert_allclose(popt, expected[0], rtol=1e-6)
    assert_allclose(pcov, expected[1], rtol=1e-5)
    assert_allclose(curve_fit(decay, X, Y, [2, 1, 1], sigma, **options)[0], popt, rtol=1e-7)


@pytest.mark.parametrize("sigma", [SIGMA, CORRELATED])
def test_the_default_covariance_is_hc3_of_the_whitened_rows(sigma):
    root = np.linalg.cholesky(sigma if sigma.ndim == 2 else np.diag(sigma**2))
    y = line(X, 1, 2) + root @ NOISE
    peer = sm.GLS(y, sm.add_constant(X), sigma if sigma.ndim == 2 else sigma**2).fit()
    whitened = sm.OLS(np.linalg.solve(root, y), np.linalg.solve(root, sm.add_constant(X)))
    popt, pcov = curve_fit(line, X, y, sigma=sigma)
    assert_allclose(popt, peer.params, rtol=1e-7)
    assert_allclose(pcov, whitened.fit().cov_HC3, rtol=1e-5)


@given(st.integers(-20, 20), st.integers(-20, 20))
def test_units_do_not_matter(x_power, y_power):
    x_unit, y_unit = 10.0**x_power, 10.0**y_power
    units = np.array([y_unit, 1 / x_unit, y_unit])
    popt, pcov = curve_fit(decay, X, Y)
    scaled = curve_fit(decay, X * x_unit, Y * y_unit, units)
    assert_allclose(scaled[0] / units, popt, rtol=1e-6)
    assert_allclose(scaled[1] / np.outer(units, units), pcov, rtol=1e-5)


@pytest.mark.parametrize(
    "loss", ["soft_l1", "huber", "cauchy", "arctan", lambda z: np.array([z, z**0, 0 * z])]
)
def test_a_robust_loss_is_minimised(loss):
    y = Y + 3 * (np.arange(40) == 7)
    options = {"p0": [2.5, 1.3, 0.5], "sigma": SIGMA, "method": "trf", "loss": loss, "f_scale": 2}
    popt, pcov = curve_fit(decay, X, y, **options)
    assert_allclose(popt, optimize.curve_fit(decay, X, y, **options | TIGHT)[0], rtol=1e-5)
    if not callable(loss):
        clean = curve_fit(decay, X, Y, sigma=SIGMA)[1]
        assert_allclose(np.sqrt(np.diag(pcov) / np.diag(clean)), 1, atol=0.4)


def test_full_output_describes_the_solution_returned():
    popt, pcov, details, message, flag = curve_fit(decay, X, Y, sigma=SIGMA, full_output=True)
    assert_allclose(pcov, curve_fit(decay, X, Y, sigma=SIGMA)[1])
    assert_allclose(details["fvec"], (decay(X, *popt) - Y) / SIGMA, atol=1e-6)
    assert {"nfev", "fjac", "ipvt", "qtf"} <= set(details) and message and flag in (1, 2, 3, 4)


def test_the_function_gets_x_in_the_container_given():
    expected = curve_fit(decay, X, Y)[0]
    for x, read in [
        (pd.Series(X), lambda x: x.to_numpy()),
        (pd.DataFrame({"t": X, "name": "a"}), lambda x: x.t),
        ({"t": X, "n": 1}, lambda x: x["t"][:: x["n"]]),
        (X.reshape(1, 1, 40), lambda x: x[0, 0]),
    ]:
        found = curve_fit(lambda x, *p, read=read: decay(read(x), *p), x, Y, [1, 1, 1])[0]
        assert_allclose(found, expected, rtol=1e-6)


def test_narrow_series_are_widened():
    x = pd.Series(np.arange(1, 11) * 10_000)
    assert_allclose(curve_fit(lambda x, a: a * x**4, x, 2 * (x * 1.0) ** 4)[0], 2)
    found = curve_fit(line, pd.Series(X, dtype="float32"), Y, maxfev=100)[0]
    assert_allclose(found, np.polyfit(X, Y, 1)[::-1], rtol=1e-6)


def test_a_start_that_misses_the_data_is_searched_past():
    x = np.linspace(60, 3060, 30)
    popt, _ = curve_fit(decay, x, decay(x, 80, 1 / 400, 20))
    assert_allclose(popt, [80, 1 / 400, 20], rtol=1e-6)


def test_rows_are_omitted_by_nan_policy_and_by_infinite_sigma():
    expected = curve_fit(decay, X[1:], Y[1:], sigma=SIGMA[1:])
    for found in (
        curve_fit(decay, pd.Series([np.nan, *X[1:]]), Y, sigma=SIGMA, nan_policy="omit"),
        curve_fit(decay, X, Y, sigma=[np.inf, *SIGMA[1:]]),
    ):
        assert_allclose(found[0], expected[0], rtol=1e-6)
        assert_allclose(found[1], expected[1], rtol=1e-5)


def test_a_parameter_at_its_bound_is_named():
    options = {"p0": [2, 0.5, 1], "sigma": SIGMA, "bounds": (0, [9, 1, 9])}
    with pytest.warns(OptimizeWarning, match=r"popt\[1\]"):
        popt, pcov = curve_fit(decay, X, Y, **options)
    assert popt[1] == 1 and np.isinf(np.diag(pcov)).tolist() == [False, True, False]
    with pytest.warns(OptimizeWarning, match="bound"):
        _, pcov = curve_fit(decay, X, Y, absolute_sigma=True, **options)
    expected = optimize.curve_fit(decay, X, Y, absolute_sigma=True, **options)[1]
    assert_allclose(pcov, expected, rtol=1e-4)


def test_only_unidentifiable_parameters_lose_their_variance():
    with pytest.warns(OptimizeWarning, match=r"popt\[1\], popt\[2\]"):
        _, pcov = curve_fit(lambda x, a, b, c: a + (b + c) * x, X, Y)
    assert_allclose(np.diag(pcov), [curve_fit(line, X, Y)[1][0, 0], np.inf, np.inf], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"maxfev": 2}, RuntimeError),
        ({"maxfevs": 2}, TypeError),
        ({"p0": [1, 1]}, TypeError),
        ({"p0": [1, 1, np.nan], "bounds": (0, 9)}, ValueError),
        ({"bounds": (1, 1)}, ValueError),
        ({"p0": [1, 1, 1], "bounds": ([0, 0], [2, 2])}, ValueError),
        ({"sigma": SIGMA[:5]}, ValueError),
        ({"sigma": np.ones((40, 40))}, ValueError),
        ({"xdata": X[:30]}, ValueError),
        ({"xdata": X[:2], "ydata": Y[:2]}, TypeError),
        ({"f": lambda x, a: int("one")}, ValueError),
    ],
)
def test_it_raises_what_scipy_raises(options, error):
    for function in (optimize.curve_fit, curve_fit):
        with pytest.raises(error):
            function(**{"f": decay, "xdata": X, "ydata": Y} | options)


def test_it_raises_where_scipy_returns_the_start():
    with pytest.raises(ValueError, match="row 3"):
        curve_fit(decay, X, Y, sigma=SIGMA * (np.arange(40) != 3))
    with pytest.raises(ValueError, match="nan_policy"):
        curve_fit(decay, X, [np.nan, *Y[1:]], check_finite=False)
    with pytest.raises(RuntimeError, match="not finite"):
        curve_fit(lambda x, a: a * x * np.nan, X, Y)


@pytest.mark.parametrize("options", [{"maxfev": 10**27}, {"max_nfev": 10**27, "method": "trf"}])
def test_a_budget_past_what_minpack_can_count_is_no_limit(options):
    assert_allclose(curve_fit(line, X, Y, **options)[0], optimize.curve_fit(line, X, Y)[0], 1e-6)
