"""A recorded function is the function: on generated programs, and where a record must fail."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import misspec
from misspec.models.inputs import Inputs
from misspec.models.tracing import _record

X = np.linspace(0, 10, 60)
NOISE = 0.02 * np.random.default_rng(0).normal(size=60)

STATEMENTS = [
    *(
        f"{{new}} = {{u}} {symbol} {{v}}"
        for symbol in ["+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "&", "|", "^"]
    ),
    *(f"{{u}} {symbol}= {{v}}" for symbol in ["+", "-", "*", "/", "&", "|"]),
    *(
        f"{{new}} = np.{name}({{u}})"
        for name in ["sin", "abs", "square", "sign", "logical_not", "negative"]
    ),
    *(f"{{new}} = np.{name}({{u}}, {{v}})" for name in ["maximum", "logical_or", "heaviside"]),
    "{new} = {u}",
    "{new} = +{u}",
    "{new} = ~{u}",
    "{new} = {u} * 1",
    "{new} = {u} * 0",
    "{new} = {u} + True",
    "{new} = {u} ** 2",
    "{new} = {u} > 4",
    "{new} = {u} < 0.7",
    "{new} = {u}.copy()",
    "{new} = {u}.astype(float)",
    "{new} = np.where({u}, {v}, {w})",
    "{new} = np.clip({u}, 0.5, {v})",
    "np.multiply({u}, {v}, out={w})",
    "halve({u})",
]


def halve(values):
    values *= 0.5


def generated(rng):
    """A function of a few random statements, which returns a sum of all its variables."""
    names, lines = ["x", "a", "b", "early", "late"], ["early, late = x < 6, x > 3"]
    for k in range(rng.integers(2, 7)):
        u, v, w = rng.choice(names, 3)
        lines.append(rng.choice(STATEMENTS).format(new=f"v{k}", u=u, v=v, w=w))
        names += [f"v{k}"] * lines[-1].startswith(f"v{k} =")
    lines.append("return " + " + ".join(f"{k + 1.5}*{name}" for k, name in enumerate(names)))
    source, scope = "def f(x, a, b):\n    " + "\n    ".join(lines), {"np": np, "halve": halve}
    exec(source, scope)
    return scope["f"], source


def test_the_record_of_a_generated_function_computes_what_it_does():
    rng, recorded, valid = np.random.default_rng(0), 0, 0
    inputs, params = Inputs(("x",), X[None, None] + 0.01), np.array([[1.3, 0.4]])
    for _ in range(1500):
        function, source = generated(rng)
        with np.errstate(all="ignore"):
            try:
                expected = function(X + 0.01, *params[0])
            except TypeError:
                continue
            valid += 1
            if (formula := _record(function, ("a", "b"), inputs, "f")) is not None:
                recorded += 1
                finite = np.isfinite(expected)
                found = formula.evaluate(params, inputs)[0, 0]
                assert_allclose(found[finite], expected[finite], rtol=1e-9, err_msg=source)
    assert recorded > 0.75 * valid > 300


def either(x, a, c):
    return a * ((x > 3) + (x > 6)) + c


def with_helper(x, a, c):
    def attenuate(y):
        y *= np.where(x > 5, 0.5, 1)

    y = a * x + c
    attenuate(y)
    return y


def by_type_beyond_five(x, a, c):
    y = a * x + c
    return y * np.where(x > 5, 0.5, 1) if isinstance(y, np.ndarray) else y


def by_type_for_steep_lines(x, a, c):
    y = a * x + c
    return np.minimum(y, 15) if isinstance(y, np.ndarray) else y


@pytest.mark.parametrize("start", [None, [1, 1]])
@pytest.mark.parametrize(
    "function", [either, with_helper, by_type_beyond_five, by_type_for_steep_lines]
)
def test_a_fit_is_of_what_the_function_computes(function, start):
    y = function(X, 2.0, 1.0) + NOISE
    expected = curve_fit(function, X, y)[0]
    fit = misspec.fit(function, X, y, start=start)
    assert_allclose(fit.params, expected, rtol=1e-5)
    assert fit.model.pointwise == (function in (either, with_helper))
    assert_allclose(misspec.curve_fit(function, X, y, start)[0], expected, rtol=1e-5)
    assert_allclose(
        misspec.fit_many(function, X, [y / 2, y], start=start).params[1], expected, 1e-5
    )


def test_predictions_follow_the_function_beyond_the_data():
    fit = misspec.fit(by_type_for_steep_lines, X, X + NOISE)
    assert fit(100.0) == 15


@pytest.mark.parametrize(
    "model",
    [
        "a*exp(-x/tau)",
        lambda x, a, tau: a * np.exp(-x / tau),
        lambda x, *, a, tau, c=0.0: a * np.exp(-np.asarray(x) / tau) + c,
        misspec.models.Polynomial(2),
        misspec.models.Network(1),
    ],
)
def test_a_fit_of_any_model_can_be_pickled(model):
    fit = misspec.fit(model, X, 3 * np.exp(-X / 2) + NOISE)
    copy = pickle.loads(pickle.dumps(fit))
    assert_allclose(copy.predict([1, 4]).upper, fit.predict([1, 4]).upper)
    assert copy.summary() == fit.summary()


def test_a_fit_to_a_table_with_a_fixed_parameter_can_be_pickled():
    table = pd.DataFrame({"t": X, "y": 2 * X + NOISE})
    fit = misspec.fit(lambda d, a, c: a * d.t.to_numpy() + c, table, "y", fixed={"c": 0})
    assert_allclose(pickle.loads(pickle.dumps(fit))(table), fit.fitted)


def bumps(count):
    """A black box with three parameters a bump, its data, and a list that counts its calls."""
    x, calls = np.linspace(0, count, 15 * count), []

    def function(x, *params):
        calls.append(1)
        a, m, s = np.reshape(params, (-1, 3)).T
        return np.exp(-(((x[:, None] - m) / s) ** 2)) @ a

    truth = np.ravel([(1, k + 0.5, 0.25) for k in range(count)])
    y = function(x, *truth) + 0.05 * np.random.default_rng(1).normal(size=len(x))
    return function, x, y, truth, calls


def test_calls_of_a_black_box_grow_with_its_parameters_and_not_their_square():
    calls = []
    for count in (10, 40):
        function, x, y, truth, made = bumps(count)
        fit = misspec.fit(function, x, y, start=truth, covariance="hc3")
        calls.append(len(made))
    assert calls[1] < 6 * calls[0]
    text = " + ".join(f"a{k}*exp(-((x - m{k})/s{k})^2)" for k in range(count))
    exact = misspec.fit(text, x, y, start=truth, covariance="hc3")
    assert np.median(np.abs(fit.stderr / exact.stderr - 1)) < 0.03
    assert_allclose(fit.stderr, exact.stderr, rtol=0.2)
