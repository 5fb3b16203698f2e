"""Functions of every habit give the answer that the same model gives as an expression."""

import functools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

import misspec

X = np.linspace(0, 10, 40)
NOISE = 0.05 * np.random.default_rng(0).normal(size=(6, 40))
Y = np.linspace(1, 3, 6)[:, None] * np.exp(-X / 2) + NOISE


def decay(x, a, tau):
    return a * np.exp(-x / tau)


def in_place(x, a, tau):
    x /= -tau
    return a * np.exp(x)


def guarded(x, a, tau):
    assert tau > 0
    return decay(x, a, tau)


HABITS = {
    "plain": decay,
    "in place": in_place,
    "guarded": guarded,
    "loop": lambda x, a, tau: np.array([a * math.exp(-t / tau) for t in x]),
    "vectorized": np.vectorize(lambda x, a, tau: a * math.exp(-x / tau)),
    "keywords": lambda x, *, a, tau, kind="decay": decay(x, a, tau),
    "starred": lambda x, *p: decay(x, *p),
    "partial": functools.partial(lambda x, a, c, tau: decay(x, a, tau) + c, c=0),
    "branch on type": lambda x, a, tau: decay(x, a, tau) * (1 if isinstance(x, np.ndarray) else 2),
    # These two run on a batch without complaint, and mix its problems up.
    "maximum": lambda x, a, tau: decay(x, a, tau) * np.max(a) / a,
    "any": lambda x, a, tau: decay(x, a, tau) * (1 + np.any(np.ptp(np.asarray(tau)) > 1e-3)),
}


@pytest.mark.parametrize("habit", HABITS)
def test_batches_are_right_whatever_the_function_does(habit):
    expected = misspec.fit_many("a*exp(-x/tau)", X, Y, start=[1, 1])
    fits = misspec.fit_many(HABITS[habit], X, Y, start=[1, 1])
    assert_allclose(fits.params, expected.params, rtol=1e-6)
    assert_allclose(fits.cov, expected.cov, rtol=1e-3)
    assert_allclose(fits.predict([1, 5]).upper, expected.predict([1, 5]).upper, rtol=1e-3)


def test_elementwise_functions_get_exact_derivatives():
    assert misspec.fit(decay, X, Y[0]).model.pointwise


def test_a_function_of_all_rows_sees_only_its_own():
    def centred(x, a, b):
        return a + b * (x - x.mean())

    x = np.array([X, np.where(X < 5, X, np.nan)])
    fits = misspec.fit_many(centred, x, Y[:2])
    assert_allclose(fits.params[1], curve_fit(centred, X[X < 5], Y[1, X < 5])[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "arrange"),
    [
        (lambda x, a, b: a * x[0] + b * x[1], np.array),
        (lambda x, a, b: a * x[0] + b * x[1], tuple),
        (lambda x, a, b: a * x[:, 0] + b * x[:, 1], np.column_stack),
        (lambda x, a, b: x @ [a, b], np.column_stack),
        (
            lambda x, a, b: a * x.u + b * x.v,
            lambda c: pd.DataFrame({"u": c[0], "v": c[1], "w": None}),
        ),
        (lambda x, a, b: a * x[0].real + b * x[0].imag, lambda c: [c[0] + 1j * c[1], "anything"]),
    ],
)
def test_several_inputs_in_any_layout(function, arrange):
    columns = [X, np.sin(X)]
    fit = misspec.fit(function, arrange(columns), Y[0])
    assert fit.n_dropped == 0
    assert_allclose(fit.params, np.linalg.lstsq(np.transpose(columns), Y[0])[0], rtol=1e-6)


def test_an_image():
    grids = np.meshgrid(X, X[:20])
    fit = misspec.fit(
        lambda g, a, u: a * np.exp(-((g[0] - u) ** 2) - g[1]),
        grids,
        3 * np.exp(-((grids[0] - 4) ** 2) - grids[1]),
    )
    assert_allclose(fit.params, [3, 4])


def test_a_function_is_never_called_beyond_its_bounds():
    def strict(x, a, k):
        if k < 0:
            raise KeyError(k)
        return a * np.exp(k * x)

    with pytest.warns(misspec.FitWarning, match="At a bound: k"):
        fit = misspec.fit(strict, X, Y[0], start=[1, 1], bounds={"k": (0, None)})
    assert_allclose(fit.params, [Y[0].mean(), 0])


@pytest.mark.parametrize(
    "rough",
    [
        lambda x, a, tau: decay(x, a, tau).astype("float32"),
        lambda x, a, tau: solve_ivp(lambda _, y: -y / tau, (0, 10), [a], t_eval=x).y[0],
    ],
)
def test_noise_in_the_values_does_not_shrink_the_errors(rough):
    fit, exact = (misspec.fit(f, X, Y[3], start=[2, 1.5]) for f in (rough, decay))
    assert_allclose(fit.stderr, exact.stderr, rtol=0.05)


def test_a_minimum_on_a_kink_does_not_shrink_the_errors():
    def stick(x, knee, top, left, right):
        return np.interp(x, [0, knee, 10], [left, top, right])

    y = stick(X, 4.2, 3, 0, -8) + 0.5 * np.random.default_rng(1).normal(size=(40, 40))
    fits = misspec.fit_many(stick, X, y, start=[4, 3, 0, -8])
    assert np.all(fits.stderr > 0.35 * fits.with_covariance("isj").stderr)


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-9])
def test_nearly_exact_data_have_a_clear_minimum(noise):
    fit = misspec.fit(HABITS["loop"], X, decay(X, 2, 3) + noise * NOISE[0], start=[1, 1])
    assert fit.status == "ok"
    assert np.all(fit.stderr < 1e-14 + noise)


def test_mistakes_in_the_function_are_explained():
    with pytest.raises(TypeError, match="vectorize"):
        misspec.fit(lambda x, a: math.exp(a * x), X, Y[0])
    with pytest.raises(misspec.FitError, match=r"np\.where"):
        misspec.fit(lambda x, a: a if x < 5 else 0, X, Y[0])
    with pytest.raises(misspec.InputError, match="must return 40"):
        misspec.fit(lambda x, a: a * x[:3], X, Y[0])


@pytest.mark.parametrize(
    ("model", "x", "truth"),
    [
        ("a*sin(2*pi*x/p + phase) + c", np.arange(120.0), [3, 12, 1, 15]),
        ("a*exp(-x/t)*cos(2*pi*f*x)", np.linspace(0, 2e-6, 101), [2, 1e-6, 5e6]),
        (
            "a*exp(-((x-m)/s)^2) + b*exp(-((x-n)/t)^2)",
            np.linspace(6500, 6620, 200),
            [10, 6563, 3, 4, 6584, 3],
        ),
    ],
)
def test_waves_and_lines_are_found_without_a_start(model, x, truth):
    names = [name for name in misspec.models.names_in(model) if name != "x"]

    def curve(x):
        return misspec.models.evaluate_text(model, dict(zip(names, truth, strict=True)) | {"x": x})

    fit = misspec.fit(model, x, curve(x) + 0.05 * np.random.default_rng(2).normal(size=len(x)))
    between = (x[1:] + x[:-1]) / 2  # Where an alias would part from the truth.
    assert_allclose(fit(between), curve(between), atol=0.15)
