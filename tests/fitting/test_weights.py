"""Long's weights against his formulas, and the choices that the default makes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

import misspec
from misspec.weights.dependence import ranks

rng = np.random.default_rng(2)
X = rng.uniform(size=100)
SIGMA = rng.choice([0.01, 0.1, 1.0], 100, p=[0.1, 0.8, 0.1])
NOISE = rng.normal(size=100)
Y = X**2 + SIGMA * NOISE
DESIGN = np.column_stack([np.ones(100), X])
B = np.linalg.inv(DESIGN.T @ DESIGN / 100)
LINE = "a + b*x"


def solve(weights):
    params = np.linalg.solve(DESIGN.T * weights @ DESIGN, DESIGN.T * weights @ Y)
    return params, Y - DESIGN @ params


def wrapped(scales):
    return B @ (DESIGN.T * scales @ DESIGN) @ B


def long_adaptive(gamma):
    weights = np.ones(100)
    for _ in range(2):
        a = wrapped(SIGMA**-4 * (solve(weights)[1] ** 2 - SIGMA**2) / np.sum(SIGMA**-4))
        delta = max(gamma(a) / gamma(B), 0)
        weights = 1 / (SIGMA**2 + delta)
    return a, delta, weights


@pytest.mark.parametrize(
    ("weights", "gamma"),
    [
        ("adaptive", np.trace),
        (misspec.LongAdaptive("b"), lambda c: c[1, 1]),
        (misspec.LongAdaptive(np.ones((2, 2))), np.sum),
    ],
)
def test_adaptive_weights_are_longs(weights, gamma):
    _, delta, expected = long_adaptive(gamma)
    fit = misspec.fit(LINE, X, Y, SIGMA, weights=weights)
    assert fit.delta == pytest.approx(delta)
    assert_allclose(fit.params, solve(expected)[0])


def test_nu1_and_nu2_are_longs():
    a, _, w = long_adaptive(np.trace)
    fit = misspec.fit(LINE, X, Y, SIGMA, weights="adaptive", covariance="plugin")
    nu1 = (np.mean(w**2) * a + np.mean(SIGMA**2 * w**2) * B) / w.mean() ** 2
    nu2 = wrapped((solve(w)[1] * w) ** 2 / 100) / w.mean() ** 2
    assert_allclose(100 * fit.cov, nu1)
    assert_allclose(100 * fit.with_covariance("nu2").cov, nu2)


def test_long_grouped_weights_are_longs():
    weights = np.ones(100)
    for _ in range(2):
        squares = solve(weights)[1] ** 2
        for member in np.unique(SIGMA)[:, None] == SIGMA:
            weights[member] = np.trace(B) / np.trace(wrapped(squares * member / member.sum()))
    fit = misspec.fit(LINE, X, Y, groups=SIGMA.astype(str), weights="long-grouped")
    assert_allclose(fit.params, solve(weights)[0])


@pytest.mark.parametrize(
    ("truth", "sigma", "inputs", "rule"),
    [
        (X**2, SIGMA, "random", "auto-adaptive"),
        (X**2, SIGMA, "fixed", "auto-equal"),
        (X**2, 0.01 + 0.2 * X, "random", "auto-equal"),
        (X, 0.01 + 0.2 * X, "random", "auto-adaptive"),
        (X, 0.01 + 0.2 * X, "fixed", "auto-adaptive"),
    ],
)
def test_weights_become_equal_only_where_they_would_move_the_target(truth, sigma, inputs, rule):
    y = truth + sigma * NOISE
    fit = misspec.fit(LINE, X, y, sigma, inputs=inputs)
    assert fit.weights == rule
    roots = np.ones(100) if rule == "auto-equal" else (sigma**2 + fit.delta) ** -0.5
    assert_allclose(fit.params, np.polyfit(X, y, 1, w=roots)[::-1])


def test_a_wild_point_with_a_huge_sigma_cannot_mislead_a_nonlinear_fit():
    y, sigma = np.exp(-3 * X) + 0.01 * NOISE, np.full(100, 0.01)
    y[0], sigma[0] = 1e5, 1e6
    assert_allclose(misspec.fit("a*exp(-b*x)", X, y, sigma).params, [1, 3], rtol=0.02)


def test_ranks_match_scipy():
    values = np.random.default_rng(1).integers(6, size=(5, 20)) * 1.0
    assert_allclose(ranks(values), rankdata(values, axis=-1) - 1)
