"""The kernels that pass over a fit's rows, each against the same thing in plain NumPy."""

import numpy as np
import pytest

import misspec
from misspec.covariance.correlation import serial_correlation
from misspec.covariance.stretches import fit_stretches
from misspec.models.ordering import row_order


@pytest.mark.parametrize("seed", range(12))
def test_rows_are_ordered_as_by_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, [8, 10**6][seed % 2], (4, 70)).astype(float)
    values = np.sort(values) * [1, -1][seed % 4 // 2] if seed < 4 else values
    values[rng.uniform(size=values.shape) < 0.1] = np.nan
    weights = 1.0 * (rng.uniform(size=values.shape) > 0.2)
    order = row_order(values, weights)
    for k, own in enumerate(np.where(weights > 0, values, np.nan)):
        count, steps = np.isfinite(own).sum(), np.diff(own[np.isfinite(own)])
        assert order.rows[k, :count].tolist() == own.argsort(kind="stable")[:count].tolist()
        assert sorted(order.rows[k]) == list(range(70))
        assert order.distinct[k] == len(np.unique(own[np.isfinite(own)]))
        assert order.monotonic[k] == ((steps >= 0).all() or (steps <= 0).all())
    assert order.tied == (seed % 2 == 0)


@pytest.mark.parametrize("points", [25, 64, 450])
@pytest.mark.parametrize("shuffled", [False, True])
def test_the_correlation_is_its_dense_algebra(points, shuffled):
    rng = np.random.default_rng(points)
    x, y = np.arange(points) / points, rng.normal(size=points).cumsum()
    local = misspec.fit("a + b*x + c*x**2", x, y).blocks[0].local
    order = rng.permutation(points) if shuffled else np.arange(points)
    residuals, q, rows = local.residuals[0, order], local.q[:, 0, order], np.arange(points)
    scores = []
    for memory in (1, 6, 40)[: 1 + (points >= 60) + (points >= 400)]:
        fading = np.tril(np.exp(-np.abs(rows[:, None] - rows - 1) / memory), -1)
        terms = residuals * (fading @ residuals)
        offset = residuals**2 @ (fading * (q.T @ q)).sum(1)
        scores.append((terms.sum() + offset) / np.linalg.norm(terms))
    assert serial_correlation(local, order[None])[0] == pytest.approx(max(scores), rel=1e-10)


def test_each_stretch_has_its_own_polynomial():
    rng = np.random.default_rng(0)
    time, (y, roots) = np.sort(rng.uniform(size=(1, 61))), rng.uniform(1, 2, (2, 1, 61))
    time[0, 40:] = np.repeat([1, 2, 3], 7)
    fits = fit_stretches(time, y, roots, np.array([61]), np.array([3]), 6)
    for k, rows in enumerate(np.split(np.arange(61), [20, 40])):
        design = roots[0, rows, None] * np.vander(time[0, rows] - time[0, rows].mean(), 6)
        left = y[0, rows] - design @ np.linalg.lstsq(design, y[0, rows], rcond=1e-12)[0]
        assert fits.rss[0, k] == pytest.approx(left @ left, rel=1e-8)
    assert fits.rank.tolist() == [[6, 6, 3]]


@pytest.mark.parametrize("points", [31, 256, 257, 1000])
@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_tiles_give_the_factor_of_the_whole_jacobian(points, unit):
    """Nearly dependent columns, one too large or too small to square, with gaps and weights."""
    rng = np.random.default_rng(points)
    x, (y, sigma) = rng.uniform(100, 101, points), rng.uniform(1, 2, (2, points))
    y[::7], kept = np.nan, np.arange(points) % 7 > 0
    options = {"weights": "inverse-variance", "covariance": "isj"}
    fit = misspec.fit("a + b*u + c*v", {"u": x * unit, "v": x**2}, y, sigma, **options)
    design = (np.vander(x, 3, increasing=True) / sigma[:, None])[kept]
    inverse = np.linalg.pinv(design, rcond=1e-15)
    params = inverse @ (y / sigma)[kept]
    variance = np.sum((design @ params - (y / sigma)[kept]) ** 2) / (kept.sum() - 3)
    np.testing.assert_allclose(fit.params * [1, unit, 1], params, rtol=1e-6)
    errors = np.sqrt(variance * (inverse**2).sum(1))
    np.testing.assert_allclose(fit.stderr * [1, unit, 1], errors, rtol=1e-6)
