"""Certified values of the NIST Statistical Reference Datasets."""

import nist
import numpy as np
import pytest

import misspec
from misspec.models import Linear, Polynomial, evaluate_text


def certified_order(fit):
    return np.argsort([int(name[1:]) for name in fit.names])


def as_black_box(reference, names):
    def function(x, *params):
        inputs = {name: np.asarray(x[name]) for name in reference.x}
        return evaluate_text(reference.model, inputs | dict(zip(names, params, strict=True)))

    return function


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("name", nist.NONLINEAR)
def test_nonlinear(data, name, start):
    reference = nist.nonlinear(data, name)
    guess = {f"b{k + 1}": value for k, value in enumerate(reference.starts[start])}
    fit = misspec.fit(reference.model, reference.x, reference.y, start=guess, covariance="isj")
    order = certified_order(fit)
    assert fit.status == "ok"
    assert nist.digits(fit.params[order], reference.params) >= 6
    # Lanczos1's residuals are rounding error.
    assert nist.digits(fit.stderr[order], reference.stderr) >= (2 if name == "Lanczos1" else 4)


@pytest.mark.parametrize("name", ["Misra1a", "Nelson", "Hahn1", "Thurber", "Rat43", "BoxBOD"])
def test_finite_differences_reach_the_same_digits(data, name):
    reference = nist.nonlinear(data, name)
    function = as_black_box(reference, [f"b{k + 1}" for k in range(len(reference.params))])
    fit = misspec.fit(
        function, reference.x, reference.y, start=reference.starts[0], covariance="isj"
    )
    assert not fit.model.pointwise
    assert nist.digits(fit.params, reference.params) >= 6
    assert nist.digits(fit.stderr, reference.stderr) >= 4


@pytest.mark.parametrize("name", nist.LINEAR)
def test_linear(data, name):
    reference = nist.linear(data, name)
    count, inputs = len(reference.params), len(reference.x)
    family = Polynomial(count - 1) if inputs == 1 and count > 1 else Linear(intercept=count > 1)
    for model in (reference.model, family):
        fit = misspec.fit(model, reference.x, reference.y, covariance="isj")
        assert fit.status == "ok"
        assert nist.digits(fit.params, reference.params) >= 7
        assert nist.digits(fit.stderr, reference.stderr) >= 7
