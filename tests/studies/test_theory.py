import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import misspec
from misspec.studies import (
    Fixed,
    Jittered,
    Noise,
    Random,
    Resampled,
    asymptotic_variance,
    best_approximation,
    misfit_matrices,
    optimal_delta,
    weighted_limit,
)

LONG = ("x**2", "a + b*x", Random((0, 1), 100))
SIGMAS = {0.01: 0.05, 0.1: 0.9, 1.0: 0.05}
NEURON = ("tanh(x) + 1.5*exp(-8*x**2)", "tanh(a + b*x)")


def test_longs_example_has_its_exact_values():
    a, b = misfit_matrices(*LONG)
    assert_allclose(best_approximation(*LONG), [-1 / 6, 1], rtol=1e-12)
    assert_allclose(a, [[2 / 63, -11 / 210], [-11 / 210, 11 / 105]], rtol=1e-10)
    assert_allclose(b, [[4, -6], [-6, 12]], rtol=1e-10)
    assert optimal_delta(*LONG) == pytest.approx(43 / 5040, rel=1e-10)
    assert optimal_delta(*LONG, gamma="b") == pytest.approx(11 / 105 / 12, rel=1e-10)


@given(st.floats(0, 10))
def test_the_variance_follows_longs_theorem_and_is_least_at_the_optimal_delta(delta):
    sigma, chance = np.array(list(SIGMAS.items())).T
    w = 1 / (sigma**2 + delta)
    exact = (chance @ w**2 * 43 / 315 + chance @ (sigma * w) ** 2 * 16) / (chance @ w) ** 2
    trace = np.trace(asymptotic_variance(*LONG, SIGMAS, delta))
    assert trace == pytest.approx(exact, rel=1e-9)
    assert trace >= 0.294077


def test_weights_see_the_reported_sigma():
    doubled = asymptotic_variance(*LONG, Noise(SIGMAS, reported=2), 0.04)
    assert_allclose(doubled, asymptotic_variance(*LONG, SIGMAS, lambda s: 1 / (s**2 + 0.01)))


def test_a_weighted_fit_has_another_limit_only_where_sigma_depends_on_x():
    ends, weights = np.array([0, 0.05, 0.95, 1]), np.array([1e4, 1e2, 1])
    m = [weights @ np.diff(ends ** (k + 1)) / (k + 1) for k in range(4)]
    limit = weighted_limit(
        *LONG, lambda x: np.select([x < 0.05, x > 0.95], [0.01, 1], 0.1), "inverse-variance"
    )
    assert_allclose(limit, np.linalg.solve([m[:2], m[1:3]], m[2:]), rtol=1e-10)
    assert_allclose(weighted_limit(*LONG, SIGMAS, "inverse-variance"), [-1 / 6, 1], rtol=1e-10)


X = np.linspace(-1, 1, 11)
X2, X4 = np.mean(X**2), np.mean(X**4)


@pytest.mark.parametrize(
    ("design", "slope", "tolerance"),
    [
        (Random((-1, 1), 9), 3 / 5, 1e-12),
        (Random(stats.norm(0, 2), 9), 12, 1e-7),
        (Random({1: 0.75, 2: 0.25}, 9), 4.75 / 1.75, 1e-12),
        (Random({"x": (-1, 1), "z": (0, 1)}, 9), 3 / 5, 1e-5),
        (Random(lambda rng, size: rng.uniform(-1, 1, size), 9), 3 / 5, 5e-3),
        (Fixed(X), X4 / X2, 1e-12),
        (Resampled(X, 99), X4 / X2, 1e-12),
        (Jittered(X, 0.5), (X4 + 6 * X2 / 4 + 3 / 16) / (X2 + 1 / 4), 1e-12),
        (Jittered({"x": X, "z": X}, {"x": 0.5}), (X4 + 6 * X2 / 4 + 3 / 16) / (X2 + 1 / 4), 2e-2),
    ],
)
def test_each_design_has_its_own_best_approximation(design, slope, tolerance):
    assert best_approximation("x**3", "b*x", design) == pytest.approx([slope], rel=tolerance)


@pytest.mark.parametrize("kind", [Random, Fixed, Jittered])
def test_a_wrong_nonlinear_model_has_the_variance_that_theory_gives(kind):
    n, x = 400, np.linspace(-1.5, 1.5, 400)
    design = kind(*{Random: ((-1.5, 1.5), n), Fixed: (x,), Jittered: (x, 0.1)}[kind])
    rows = misspec.study(*NEURON, design, 0.1, covariance="isj", replicates=3000).rows()[:2]
    limit = asymptotic_variance(*NEURON, design, 0.1).diagonal() / n
    assert_allclose(rows["variance"], limit, rtol=0.12)
    assert_allclose(rows["target"], [1.808, 3.884], atol=1e-3)


@pytest.mark.parametrize("truth", [NEURON[0], "tanh(x)"])
def test_a_function_without_derivatives_has_the_same_limit(truth):
    design, opaque = Random((-1.5, 1.5), 100), np.vectorize(lambda x, a, b: math.tanh(a + b * x))
    limit = asymptotic_variance(truth, lambda x, a, b: opaque(x, a, b), design, 0.1, start=(1, 3))
    assert_allclose(limit, asymptotic_variance(truth, NEURON[1], design, 0.1), 1e-2, 1e-4)


@pytest.mark.parametrize(
    ("noise", "weights", "words"),
    [
        (0.1, "adaptive", "weights must be"),
        (0.1, -1.0, "positive"),
        (np.ones(100), "equal", "no lasting rows"),
    ],
)
def test_what_theory_cannot_do_is_refused(noise, weights, words):
    with pytest.raises(misspec.InputError, match=words):
        asymptotic_variance(*LONG, noise, weights)
