import numpy as np
import pandas as pd
import pytest
from exact_harmonics import PERIOD, exact_power, nightly_star
from scipy.optimize import minimize_scalar

from misspec import periodogram
from misspec.periods.curve import clean_curve
from misspec.periods.grid import Grid
from misspec.periods.searches.least_squares import default_grid, search_least_squares


def test_the_published_periods_and_deltas(data):
    draws = pd.read_parquet(data / "stripe82" / "published_subsamples.parquet")
    published = pd.read_csv(data / "stripe82" / "published_estimates.csv")
    same = []
    for row in published.query("points > 10 or harmonics < 3").iloc[::19].itertuples():
        draw = draws[(draws.id == row.id) & (draws.points == row.points)]
        curve = clean_curve(draw.time, draw.mag, draw.magerr)
        grid = Grid(1.0, 0.1 / curve.baseline, int(40 * curve.baseline) + 1)
        periods = row.period_inverse_variance, row.period_equal, row.period_adaptive
        for weights, period in zip(("inverse-variance", "equal", "auto"), periods, strict=True):
            found = search_least_squares(curve, grid, row.harmonics, weights, refine=False)
            same.append(abs(found.frequency[0] * period - 1) < 1e-8)
        assert found.delta == pytest.approx(row.delta, rel=1e-4, abs=1e-9)
    assert np.mean(same) >= 0.995


@pytest.mark.parametrize(("points", "harmonics", "bands"), [(30, 1, 1), (30, 3, 2), (2000, 3, 1)])
def test_the_refined_peak_is_the_least_squares_minimum(points, harmonics, bands):
    curve = clean_curve(*nightly_star(points, 1, bands))
    grid = default_grid(curve.baseline, 1, 5, harmonics)
    found = search_least_squares(curve, grid, harmonics, "inverse-variance")
    best = minimize_scalar(
        lambda x: -exact_power(curve, curve.sigma**-2, [1 / PERIOD + x * 1e-4], harmonics)[0][0],
        bounds=(-2, 2),
    )
    assert found.frequency[0] == pytest.approx(1 / PERIOD + best.x * 1e-4, abs=1e-8)
    assert found.power[0] == pytest.approx(-best.fun, abs=1e-9)
    assert (np.diff(found.power) < 1e-10).all()


def test_a_peak_beyond_the_range_stays_at_its_edge():
    t = np.linspace(0, 100, 300)
    found = search_least_squares(clean_curve(t, np.sin(t)), default_grid(100, 0.1, 1 / 6.3, 1), 1)
    assert 1 / found.frequency[0] == pytest.approx(6.3, abs=1e-12)


def test_of_exact_aliases_the_lowest_leads():
    t, y, _, _ = nightly_star(60)
    curve = clean_curve(t.round(), np.sin(2 * np.pi * 0.3137 * t.round()) + 0.1 * y)
    found = search_least_squares(curve, default_grid(curve.baseline, 0.01, 2, 1), 1)
    np.testing.assert_allclose(found.frequency[:4], [0.3137, 0.6863, 1.3137, 1.6863], atol=1e-4)


@pytest.mark.parametrize("refine", [False, True])
def test_a_shuffled_grid_that_is_even_in_period(refine):
    curve = clean_curve(*nightly_star(40))
    frequency = np.random.default_rng(0).permutation(1 / np.linspace(0.5, 0.7, 9000))
    found = search_least_squares(curve, frequency, 2, refine=refine)
    assert 1 / found.frequency[0] == pytest.approx(PERIOD, abs=3e-5)
    power = periodogram(
        curve.time,
        curve.value,
        curve.sigma,
        frequency=frequency,
        harmonics=2,
        weights=found.weighting,
    )
    assert (found.frequency[0] == frequency[power.argmax()]) != refine


def test_the_adaptive_periodogram_adds_the_misfit_to_each_variance():
    t, y, sigma, _ = nightly_star(40)
    grid = Grid(1.0, 1e-4, 10_000)
    delta = search_least_squares(clean_curve(t, y, sigma), grid, 1, refine=False).delta
    assert delta == pytest.approx((0.15**2 + 0.06**2) / 2, rel=0.5)
    np.testing.assert_allclose(
        periodogram(t, y, sigma, frequency=grid[:], weights="adaptive"),
        periodogram(t, y, np.sqrt(sigma**2 + delta), frequency=grid[:]),
        atol=1e-9,
    )


def test_adaptive_weights_survive_a_singular_best_fit():
    t = np.arange(40.0)
    curve = clean_curve(t, t % 2 + 0.1 * np.sin(t), np.linspace(0.01, 0.05, 40))
    found = search_least_squares(curve, Grid(0.3, 0.01, 21), 2, refine=False)
    assert found.frequency[0] == pytest.approx(0.5)
    assert 0 <= found.delta < 0.02
