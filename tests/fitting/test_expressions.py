"""The parser, and exact derivatives against numerical ones."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

import misspec
from misspec import InputError
from misspec.models import Harmonic, evaluate_text, names_in, split_formula
from misspec.models.expression import expression_model
from misspec.models.inputs import Inputs
from misspec.models.operations import INTERNAL, OPERATIONS

X = np.linspace(0.2, 0.8, 5)
ARGUMENTS = ["a*x + b/3", "b*b + x/7", "a/b"]


@pytest.mark.parametrize("name", sorted(set(OPERATIONS) - INTERNAL))
def test_every_operation_has_exact_first_and_second_derivatives(name):
    arguments = ARGUMENTS[: len(OPERATIONS[name].partials)]
    if name in ("where", "arccosh"):
        arguments[0] += " > 0.5" if name == "where" else " + 1"
    text, params = f"a * {name}({', '.join(arguments)})", np.array([0.7, 0.6])
    model, inputs = expression_model(text, ("x",), ("a", "b")), Inputs(("x",), X[None, None])

    def values(params):
        return evaluate_text(text, {"x": X, "a": params[0], "b": params[1]})

    jacobian = model.evaluate(params[None], inputs, (0, 1))[:2, 0].T
    curvature = model.curvature(params[None], inputs, X[None], np.eye(2)[None], np.ones(1))[0]
    assert_allclose(jacobian, approx_fprime(params, values, centered=True), 1e-6, 1e-8)
    assert_allclose(curvature, approx_hess3(params, lambda p: values(p) @ X), 1e-4, 1e-6)


expressions = st.recursive(
    st.sampled_from(["x", "2", "0.5", "1", "3.", "1e-1", "pi"]),
    lambda parts: st.one_of(
        st.tuples(parts, st.sampled_from([" + ", "-", "*", " / ", "**2*", "**-3+"]), parts),
        st.tuples(st.sampled_from(["(", "-(", "sin(", "tanh("]), parts, st.just(")")),
    ).map("".join),
    max_leaves=10,
)


@settings(max_examples=200)
@given(expressions)
def test_expressions_mean_what_python_does(text):
    text = f"x + {text}"
    with np.errstate(all="ignore"), contextlib.suppress(ZeroDivisionError):
        expected = eval(text, {"x": X, "pi": np.pi, "sin": np.sin, "tanh": np.tanh})
        if np.isfinite(expected).all():
            assert_allclose(evaluate_text(text, {"x": X}), expected, rtol=1e-9, atol=1e-12)


@settings(max_examples=400)
@given(st.text("ax1.e+-*/^(),<=>~`_ \n'[]:;\\é") | st.text())
def test_any_text_parses_or_gets_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert all(name in text for name in names_in(split_formula(text)[1]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "not a known function"),
        ("x.__class__", "needs an operator"),
        ("[a for a in x]", "needs a name"),
        ("2 x", "'x' at character 3"),
        ("exp(x", "its end"),
        ("exp(x, a)", "takes 1 argument"),
        ("(" * 51 + "x" + ")" * 51, "nested"),
        ("x+" * 5001, "limit"),
    ],
)
def test_what_is_not_arithmetic_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        names_in(text)


def test_huge_powers_and_long_sums_are_quick():
    assert names_in("9^9^9^9 + a") == ("a",)
    assert_allclose(misspec.fit("a*x" + "+x" * 2000, X, 2003 * X).params, [3])


def test_anything_can_be_a_name():
    text = "S + E*x + gamma*x^2 + lambda*`my col` + λ*sin(x) + exp*cos(x) + `pi`*x^3"
    x = np.linspace(0, 5, 30)
    fit = misspec.fit(text, {"x": x, "my col": np.sqrt(x)}, 1 + 2 * np.sqrt(x))
    assert list(fit.names) == ["S", "E", "gamma", "lambda", "λ", "exp", "pi"]
    assert_allclose(fit.params, [1, 0, 0, 2, 0, 0, 0], atol=1e-9)


@pytest.mark.parametrize("period", [1.7, None])
def test_harmonic_model(period):
    x = np.linspace(0, 10, 90)
    y = 1 + 2 * np.cos(2 * np.pi * x / 1.7) + 0.5 * np.sin(4 * np.pi * x / 1.7)
    expected = [1, 2, 0, 0, 0.5, 1.7][: 5 if period else 6]
    assert_allclose(misspec.fit(Harmonic(2, period), x, y).params, expected, atol=1e-8)
