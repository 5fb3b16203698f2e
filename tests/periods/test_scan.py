"""Every route of the scan against least squares done one frequency at a time."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from exact_harmonics import PERIOD, exact_fits, exact_power, nightly_star
from hypothesis import given
from hypothesis import strategies as st

from misspec.periods.curve import clean_curve
from misspec.periods.grid import Grid
from misspec.periods.scans.harmonics import RidgeEvidence, ridge_fits, scan_power, scores
from misspec.periods.scans.harmonics.rough import RoughSeries, shortlist
from misspec.periods.scans.harmonics.routes import route_costs
from misspec.periods.scans.harmonics.terms import list_terms
from misspec.periods.scans.peaks import highest_peaks

ROUTES = ("rotations", "direct", "regular", "scattered")
ACROSS_ONE_A_DAY = Grid(0.99, 1e-4, 211)


@pytest.fixture(params=ROUTES)
def route(request, monkeypatch):
    monkeypatch.setattr(scores, "route_costs", lambda *_: {request.param: 1e9})
    return request.param


def star(points, bands=1, seed=0):
    curve = clean_curve(*nightly_star(points, seed, bands))
    return curve, curve.sigma**-2


def assert_exact(curve, weights, frequencies, harmonics, chosen=slice(None), **options):
    power = scan_power(curve, weights, frequencies, harmonics, **options)
    exact, reliable = exact_power(curve, weights, frequencies[:][chosen], harmonics)
    assert power.min() >= 0 and power.max() <= 1
    assert reliable.any()
    assert abs(power[chosen] - exact)[reliable].max() < 2e-5


@pytest.mark.parametrize(
    ("points", "harmonics", "bands"),
    [(4, 1, 1), (10, 3, 1), (40, 3, 3), (40, 8, 1), (700, 2, 1), (900, 4, 3)],
)
def test_power_is_exact_near_one_cycle_a_day(route, points, harmonics, bands):
    assert_exact(*star(points, bands), ACROSS_ONE_A_DAY, harmonics)


@pytest.mark.parametrize(
    "grid",
    [
        Grid(0.0, 2e-5, 100),
        Grid(-0.01, 1e-4, 200),
        Grid(2.01, -1e-4, 200),
        Grid(0.3, 0.011, 300),
        Grid(1.75, 1e-9, 70),
        Grid(700.0, 1e-4, 33),
    ],
    ids=["from zero", "negative", "falling", "coarse", "very fine", "high"],
)
@pytest.mark.parametrize("points", [30, 300])
def test_any_even_grid(route, grid, points):
    assert_exact(*star(points), grid, 2)


@pytest.mark.parametrize("threads", [1, 3])
def test_chunks_segments_and_threads_join_up(route, threads, monkeypatch):
    monkeypatch.setattr(scores, "_SEGMENT", 2**13 if threads == 1 else 2**11)
    assert_exact(*star(300), Grid(0.5, 1e-4, 25_001), 2, slice(0, None, 125), threads=threads)
    assert_exact(*star(20), Grid(0.5, 1e-4, 7_001), 2, slice(0, None, 35), threads=threads)


@pytest.mark.parametrize("sums", ROUTES[1:])
@given(seed=st.integers(0, 10**6), harmonics=st.sampled_from([1, 3, 8, 20]))
def test_sums_defer_to_rotations_wherever_they_would_be_wrong(sums, seed, harmonics):
    """A few short nights, wild values and very unequal weights: nearly singular everywhere."""
    rng = np.random.default_rng(seed)
    nights = rng.integers(300, size=rng.choice([3, 5, 30]))
    t = rng.choice(nights, 300) + rng.uniform(0, 10 ** rng.uniform(-4, -1), 300)
    curve = clean_curve(t, rng.standard_cauchy(300), band=rng.integers(seed % 4 + 1, size=300))
    weights, grid = 10 ** rng.normal(0, seed % 3, 300), Grid(seed % 2 - 0.02, 3e-4, 200)
    powers = []
    for name in sums, "rotations":
        with mock.patch.object(scores, "route_costs", return_value={name: 1.0}):
            powers.append(scan_power(curve, weights, grid, harmonics))
    np.testing.assert_allclose(*powers, rtol=0, atol=2e-5)


def test_evidence_matches_the_penalised_normal_equations(route):
    curve, weights = star(30, bands=2)
    ridges = np.array([[30, 90, 500], [20, 400, np.inf]])
    exact = np.array([exact_fits(curve, weights, ACROSS_ONE_A_DAY[:], row) for row in ridges])
    rss, log_det = exact.transpose(1, 0, 2)
    score = -log_det[0] / 2 - 15 * np.log(4 + rss[0])
    ours = RidgeEvidence(curve, weights, ridges[0], 4, 15).at(ACROSS_ONE_A_DAY)
    np.testing.assert_allclose(ours, score, atol=1e-3 if route == "direct" else 1e-5)  # float32
    np.testing.assert_allclose(ridge_fits(curve, weights, ACROSS_ONE_A_DAY, ridges), (rss, log_det))
    flat = exact_fits(curve, weights, np.ones(1), np.array([np.inf]))[0]
    power = scan_power(curve, weights, ACROSS_ONE_A_DAY, 3, ridge=ridges[0])
    np.testing.assert_allclose(power, 1 - rss[0] / flat, atol=1e-7)


@pytest.mark.parametrize("ridge", [1.1e-4, 1e-2])
def test_evidence_in_float32_is_close_but_not_equal(ridge):
    curve, weights = star(40, bands=2)
    ridges, grid = ridge * weights.sum() * np.array([[1, 3, 10, 30]]), Grid(0.95, 1e-4, 9000)
    [rss], [log_det] = ridge_fits(curve, weights, grid, ridges)
    for frequencies in grid, grid[:]:
        ours = RidgeEvidence(curve, weights, ridges[0], 4, 20).at(frequencies)
        assert 1e-8 < abs(ours + log_det / 2 + 20 * np.log(4 + rss)).max() < 0.01


@pytest.mark.parametrize("bands", [1, 2])
def test_one_harmonic_on_a_large_grid_keeps_the_bound_and_an_exact_peak(bands):
    curve, weights = star(20, bands)
    curve = replace(curve, value=np.sin(2 * np.pi * 1.7 * curve.time) + 1e-3 * curve.value)
    grid = Grid(0.0, 1e-4, 30_001)
    power = scan_power(curve, weights, grid, 1)
    exact = np.concatenate([scan_power(curve, weights, part, 1) for part in np.split(grid[:], 19)])
    assert 1e-9 < abs(power - exact).max() < 5e-6
    assert 1 - power.max() == pytest.approx(1 - exact.max(), rel=1e-6)
    assert abs(scan_power(curve, weights, grid[:], 1) - exact).max() < 5e-6  # As a plain list.


def test_float32_keeps_the_bound_at_periods_beyond_the_baseline():
    curve = clean_curve(np.arange(60.0), np.random.default_rng(3).normal(size=60), None, None)
    grid = Grid(1e-3 / 60, 1e-4 / 60, 30_000)
    exact, reliable = exact_power(curve, np.ones(60), grid[:6000], 1)
    assert abs(scan_power(curve, np.ones(60), grid, 1)[:6000] - exact)[reliable].max() < 5e-6


@pytest.mark.parametrize(("points", "size", "threads"), [(25, 31_001, 2), (600, 5_003, 1)])
def test_the_rough_pass_lists_where_the_summed_power_is_high(points, size, threads):
    rng = np.random.default_rng(points)
    t, y = rng.uniform(-500, 500, points), rng.normal(size=points)
    grid, gains = Grid(0.3, 1.5e-4, size), np.array([1.0, 0.6, 0.3])
    waves = np.exp(2j * np.pi * grid[:][:, None] * t)
    power = sum(gain * abs(waves**k @ y) ** 2 for k, gain in enumerate(gains, 1))
    index = shortlist(RoughSeries(t, y, gains), grid, 0.5, size, threads)
    assert (np.diff(index) > 0).all() and index[0] >= 0 and index[-1] < size
    assert np.isin(np.flatnonzero(power > 0.52 * power.max()), index).all()
    assert len(index) <= 6 * np.sum(power > 0.48 * power.max()) + 6
    assert power.argmax() in shortlist(RoughSeries(t, y, gains), grid, 0.0, 3, threads)


def test_directions_that_are_only_rounding_explain_nothing(route):
    t = np.random.default_rng(0).choice(1000, 50, replace=False).astype(float)
    y = np.sin(t) + t % 2
    curve = clean_curve(t, y)
    power = scan_power(curve, np.ones(50), Grid(0.0, 0.1, 21), 3)
    by_parity = 1 - sum(y[t % 2 == k].var() * np.mean(t % 2 == k) for k in (0, 1)) / y.var()
    np.testing.assert_allclose(power[[0, 10, 20]], 0, atol=1e-5)
    np.testing.assert_allclose(power[[5, 15]], by_parity, atol=1e-4)


def test_one_huge_weight_only_pins_the_curve(route):
    curve, weights = star(30)
    grid = Grid(1.7, 1e-3, 100)
    weights[7] *= 1e9
    exact, _ = exact_power(curve, weights, grid[:], 2)
    weights[7] *= 1e15
    np.testing.assert_allclose(scan_power(curve, weights, grid, 2), exact, atol=1e-5)


@pytest.mark.parametrize(
    ("points", "frequencies", "expected"),
    [
        (20, Grid(1, 1e-4, 100_000), "direct"),
        (2000, Grid(1, 1e-4, 100_000), "regular"),
        (2000, np.geomspace(1, 5, 100_000), "scattered"),
        (2000, np.geomspace(1, 1e7, 100_000), "rotations"),
        (2000, np.full(100_000, 1e20), "rotations"),
    ],
)
def test_route_suits_the_job(points, frequencies, expected):
    terms = list_terms(np.zeros(points), np.zeros((2, points)), np.array([0, points]), 3)
    costs = route_costs(terms, 1000.0, frequencies)
    assert min(costs, key=costs.get) == expected


def test_a_thousand_bands():
    curve, weights = star(3000, bands=1000)
    grid = Grid(1 / PERIOD - 0.01, 1e-4, 201)
    assert scan_power(curve, weights, grid, 3)[100] > 0.95


def test_narrow_vectors_give_the_same_power():
    """As on a processor without AVX-512."""
    script = (
        "import test_scan as t, misspec.runtime.lanes as lanes\n"
        "assert lanes.LANES == 8\n"
        "t.test_evidence_in_float32_is_close_but_not_equal(1e-2)\n"
        "for route in t.ROUTES:\n"
        "    t.scores.route_costs = lambda *_: {route: 1.0}\n"
        "    t.assert_exact(*t.star(200, 2), t.Grid(0.9, 1e-4, 1500), 3, slice(0, None, 7))"
    )
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, check=True)


@given(
    st.integers(0, 1000), st.integers(1, 5000), st.integers(1, 12), st.sampled_from([1, 30, 999])
)
def test_highest_peaks_are_the_highest_local_maxima(seed, size, count, smoothing):
    noise = np.random.default_rng(seed).normal(size=size + smoothing - 1)
    score = np.convolve(noise, np.hanning(smoothing + 2)[1:-1], "valid").round(2)
    padded = [-np.inf, *score, -np.inf]
    peaks = [i for i in range(size) if padded[i] < padded[i + 1] >= padded[i + 2]]
    found = highest_peaks(score, count)
    assert len(set(found) & set(peaks)) == len(found)
    assert score[found].tolist() == sorted(score[peaks], reverse=True)[:count]
