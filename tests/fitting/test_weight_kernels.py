"""The compiled steps of the weights, against plain algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from misspec.models.expression import expression_model
from misspec.models.inputs import Inputs
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems
from misspec.weights.input_errors import noise_factor
from misspec.weights.losses import row_medians
from misspec.weights.misfit import misfit_of
from misspec.weights.robust_start import running_median

PARABOLA = expression_model("a + b*x + c*x^2", ("x",), ("a", "b", "c"))


def problems_of(x, y, roots):
    ends = np.full(3, np.inf)
    return Problems(PARABOLA, Inputs(("x",), x[None]), y, roots, -ends, ends)


def delta_by_algebra(x, y, variance, median):
    def refit(weights):
        q = np.linalg.qr(np.vander(x, 3) * np.sqrt(weights)[:, None])[0]
        scaled = y * np.sqrt(weights)
        return (scaled - q @ (q.T @ scaled)) / np.sqrt(weights), np.sum(q**2, 1)

    residuals, equal_leverage = refit(np.ones(len(x)))
    ceiling = residuals @ residuals / (len(x) - 3)
    delta, added = min(median, ceiling), median
    for _ in range(3):
        residuals, leverage = refit(1 / (variance + added))
        for _ in range(3):
            weights = equal_leverage / (variance + delta) ** 2
            excess = np.average(residuals**2 / (1 - leverage) - variance, weights=weights)
            added = delta = np.clip(excess, 0, ceiling)
    return delta


@pytest.mark.parametrize("rows", [9, 70])
def test_delta(rows):
    rng = np.random.default_rng(rows)
    x, variance = rng.uniform(size=(12, rows)), np.exp(rng.normal(size=(12, rows))) / 100
    y = np.sin(9 * x) * np.linspace(0, 0.5, 12)[:, None] + variance**0.5 * rng.normal(size=x.shape)
    present, median = np.arange(rows) != rng.integers(rows, size=(12, 1)), np.median(variance, -1)
    problems = problems_of(x, y, present / np.sqrt(variance + median[:, None]))
    pilot = linearize(problems, np.zeros((12, 3)))
    expected = [
        delta_by_algebra(x[k, own], y[k, own], variance[k, own], median[k])
        for k, own in enumerate(present)
    ]
    assert_allclose(misfit_of(pilot, variance, median, pilot.dof).delta, expected, 1e-8, 1e-14)


@pytest.mark.parametrize(("rows", "window"), [(4, 5), (9, 15), (50, 5), (70, 15)])
def test_running_medians(rows, window):
    rng = np.random.default_rng(rows)
    x, values = rng.uniform(size=(5, rows)), rng.integers(9, size=(5, rows)) * 1.0
    present = np.arange(rows) != rng.integers(rows, size=(5, 1))
    found = running_median(values, problems_of(x, values, 1.0 * present), window)
    for k, own in enumerate(present):
        order, width = x[k, own].argsort(), min(window, rows - 1 - rows % 2)
        medians = np.median(
            np.lib.stride_tricks.sliding_window_view(values[k, own][order], width), 1
        )
        assert_allclose(found[k, own][order], np.pad(medians, width // 2, "edge"))


@pytest.mark.parametrize("rows", [1, 6, 7, 600, 601])
@pytest.mark.parametrize("skip", [0, 3])
def test_row_medians(rows, skip):
    values = np.random.default_rng(rows).normal(size=(3, rows))
    expected = np.median(np.sort(values)[:, min(skip, rows - 1) :], -1, keepdims=True)
    assert_allclose(row_medians(values, np.ones(values.shape, bool), skip), expected)


def test_the_noise_that_x_leaves_makes_chi_square_its_freedom():
    rng = np.random.default_rng(0)
    variance, added = rng.uniform(0.1, 2, (2, 4, 30))
    squares = rng.normal(size=(4, 30)) ** 2 * [[1e-3], [3], [30], [1e9]]
    factor = noise_factor(squares, variance, added, np.full((4, 1), 28.0))
    assert factor[0] < 1e-10
    assert_allclose(np.sum(squares / (factor * variance + added), -1)[1:], 28)
