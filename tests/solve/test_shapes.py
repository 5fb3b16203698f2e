"""Batches with no start are fitted from ready-made shapes, and still reach the deepest minimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import misspec
from misspec.models.expression import expression_model
from misspec.models.inputs import Inputs
from misspec.solve import deepest
from misspec.solve.linear import solve_linear
from misspec.solve.neighbourhood import leftovers
from misspec.solve.problems import UNWEIGHTED, Problems
from misspec.solve.roles import find_roles
from misspec.solve.search.atlas import best_shapes
from misspec.solve.search.cells import gathered

X = np.linspace(0, 40, 50)


def peak(x, a, m, s, c):
    return a * np.exp(-(((x - m) / s) ** 2)) + c


def gompertz(x, a, m, k, c):
    return c + a * np.exp(-np.exp(k * (m - x)))


def wave(x, a, w, phase):
    return a * np.sin(w * x + phase)


@pytest.fixture
def searched(monkeypatch):
    """The number of problems in each full search."""
    sizes, explore = [], deepest.explore

    def counted(problems, *args, **options):
        sizes.append(len(problems))
        return explore(problems, *args, **options)

    monkeypatch.setattr(deepest, "explore", counted)
    return sizes


def assert_deepest(function, x, truth, noise, rng, **options):
    y = function(x, *truth.T[..., None])
    y += noise * rng.normal(size=y.shape)
    least = misspec.fit_many(function, x, y, start=truth, restarts=0, **options).rss
    fits = misspec.fit_many(function, x, y, **options)
    assert np.all(fits.rss <= least * (1 + 1e-5))
    return fits


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "text", ["exp(-k*x)", "a*exp(-k*x)", "a*exp(-k*x) + b*x*exp(-k*x) + c + d*x + 1/(k + x)"]
)
def test_shapes_score_as_their_linear_fits_do(text, weighted):
    names = tuple(sorted(set(text) & set("abcdk")))
    rng, model = np.random.default_rng(0), expression_model(text, ("x",), names)
    y, ends = rng.normal(size=(5, 50)), np.full(len(model.names), np.inf)
    roots = rng.uniform(size=y.shape) * (rng.uniform(size=y.shape) > 0.2)
    inputs = Inputs(("x",), X[None, None])
    problems = Problems(model, inputs, y, roots if weighted else UNWEIGHTED, -ends, ends)
    roles, lines = find_roles(problems), rng.uniform(0.05, 1, (2, 6, len(ends)))
    best = best_shapes(problems, roles, gathered(problems, roles), lines)
    for number, line in enumerate(lines):
        each = [solve_linear(problems, np.tile(own, (5, 1)), roles.linear)[1] for own in line]
        assert_allclose(best.rss[:, number], np.min(each, 0))


@pytest.mark.parametrize("own_ranges", [False, True])
def test_unlike_peaks_need_no_search(searched, own_ranges):
    rng = np.random.default_rng(0)
    truth = rng.uniform([2, 5, 1.5, -9], [9, 35, 6, 9], (200, 4))
    truth[::2, 0] *= -1
    x = X
    if own_ranges:
        origin, unit = rng.uniform(0, 1e4, (200, 1)), 10 ** rng.uniform(-2, 2, (200, 1))
        x, truth[:, 1:3] = origin + unit * X, origin * [1, 0] + unit * truth[:, 1:3]
    assert np.all(assert_deepest(peak, x, truth, 0.1, rng)["s"] > 0)
    assert sum(searched) == 0


def test_a_mirror_image_does_not_pass_for_the_shape():
    rng = np.random.default_rng(0)
    truth = rng.uniform([1, 12, 0.2, -1], [1.2, 28, 0.6, 1], (200, 4))
    truth[::2, 2] *= -1
    assert_deepest(gompertz, X, truth, 0.08, rng)


def test_waves_borrow_the_shapes_of_a_few_scouts(searched):
    rng = np.random.default_rng(0)
    truth = rng.uniform([1, 0.9, -3], [5, 1.1, 3], (200, 3))
    fits = assert_deepest(wave, X, truth, 0.1, rng)
    assert_allclose(fits.params, truth, atol=0.15)
    assert sum(searched) < 40


def test_a_wave_on_nightly_rows_does_not_borrow_an_alias():
    rng = np.random.default_rng(0)
    x = np.sort(rng.choice(100, 30, replace=False)) + 0.13 * rng.normal(size=30)
    truth = rng.uniform([1, 1.5, -3], [1.2, 1.501, 3], (40, 3))
    truth[1::5, 1] += 2 * np.pi
    assert_deepest(wave, x, truth, 0.05, rng)


def wave_on_slope(x, a, w, phase, b, c):
    return a * np.sin(w * x + phase) + b * x + c


def two_peaks(x, a, m, s, b, n, u):
    return peak(x, a, m, s, 0) + peak(x, b, n, u, 0)


def test_a_slope_does_not_vouch_for_a_borrowed_wave():
    rng = np.random.default_rng(7)  # From row to row, the faster waves look like noise.
    truth = rng.uniform([1, 0.3, -3, 2, 0], [2, 2.8, 3, 4, 1], (100, 5))
    assert_deepest(wave_on_slope, X, truth, 0.1, rng)


def test_a_slope_does_not_vouch_for_a_start_at_the_wrong_frequency():
    y = wave_on_slope(X, 1, 2.1, 0, 3, 1) + 0.1 * np.random.default_rng(0).normal(size=50)
    assert_allclose(misspec.fit(wave_on_slope, X, y, start=[1, 0.4, 0, 3, 1])["w"], 2.1, atol=0.01)


def test_a_firm_sum_needs_witnesses():
    rng = np.random.default_rng(0)
    truth = rng.uniform([1, 14, 1.5, 2.4, 25, 5.5], [1.5, 16, 2.2, 3, 27, 7], (100, 6))
    assert_deepest(two_peaks, X, truth, 0.05, rng)


def test_shapes_are_not_believed_on_an_offset_that_drowns_their_scores(searched):
    y = peak(X, 2, 20, 4, 1e9) + 0.1 * np.random.default_rng(0).normal(size=50)
    assert_allclose(misspec.fit(peak, X, y).params[:3], [2, 20, 4], atol=0.3)
    assert searched == [1]


def test_the_variation_is_exact_on_a_huge_offset():
    y, ends = 1e9 + np.sin(X)[None], np.full(1, np.inf)
    model, inputs = expression_model("a*x", ("x",), ("a",)), Inputs(("x",), X[None, None])
    left = leftovers(Problems(model, inputs, y, UNWEIGHTED, -ends, ends), np.ones((1, 1)))
    assert_allclose(left.variation, 50 * y.var())


def test_shapes_keep_within_bounds():
    rng = np.random.default_rng(0)
    truth = rng.uniform([2, 5, -6, -9], [9, 35, -2, 9], (50, 4))
    fits = assert_deepest(peak, X, truth, 0.1, rng, bounds={"s": (None, 0), "a": (0, None)})
    assert np.all(fits["s"] < 0)


def test_the_answers_do_not_depend_on_the_threads():
    rng, x = np.random.default_rng(0), np.linspace(0, 40, 2000)
    y = peak(x, *rng.uniform([2, 5, 1.5, -9], [9, 35, 6, 9], (140, 4)).T[..., None])
    y += rng.normal(size=y.shape)
    assert_array_equal(*(misspec.fit_many(peak, x, y, threads=n).params for n in (1, 2)))
