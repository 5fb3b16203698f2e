"""Stars that are easily taken for binaries, or whose period lies under something else."""

import math
import warnings

import numpy as np
import pytest

from misspec import find_period
from misspec.periods.settings import FollowedMargins, Margin, SearchBudget


def observe(seed, n, baseline):
    rng = np.random.default_rng(seed)
    return np.sort(rng.uniform(0, baseline, n)), rng.normal(size=n)


def bump(cycles, width):
    return np.exp(-0.5 * (((cycles + 0.5) % 1 - 0.5) / width) ** 2)


@pytest.mark.parametrize("period", [0.19, 0.45, 3.3])
@pytest.mark.parametrize("depth", [0.02, 0.3, 0.42, 0.8])
@pytest.mark.parametrize("scatter", [0, 1e-3, 0.02])
@pytest.mark.parametrize("flux", [False, True])
def test_a_clean_sinusoid_is_never_doubled(period, depth, scatter, flux):
    t, noise = observe(0, 150, 60)
    y = 1 + depth * (np.sin(2 * np.pi * t / period) + scatter * noise)
    assert find_period(t, y, flux=flux).period == pytest.approx(period, rel=1e-3)


@pytest.mark.parametrize("mean", [0, 15])
@pytest.mark.parametrize("width", [0.07, 0.1])
def test_one_bright_hump_a_cycle_is_not_doubled(mean, width):
    t, noise = observe(1, 80, 100)
    found = find_period(t, mean - bump(t / 1.3, width) + 0.02 * noise)
    assert found.period == pytest.approx(1.3, rel=1e-3)


def test_a_few_points_in_deep_eclipses_outweigh_the_wave_at_half_the_period():
    right = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        t, period = rng.integers(1200, size=60) + rng.uniform(0, 0.2, 60), rng.uniform(1, 6)
        phase = t / period % 1
        deep, shallow = ((1 - ((phase - at) / 0.04) ** 2).clip(0) for at in (0.25, 0.75))
        y = 14 + 0.6 * deep + 0.06 * shallow - 0.04 * np.cos(4 * np.pi * phase)
        found = find_period(t, y + rng.normal(0, 0.01, 60), 0.01, period_range=(0.2, 50))
        right += found.period == pytest.approx(period, rel=0.01)
    assert right >= 91


@pytest.mark.parametrize("second", [0.38, 0.45, 0.57, 0.64])
def test_an_eccentric_binary(second):
    t, noise = observe(2, 100, 500)
    y = 15 + 0.6 * bump(t / 4.1, 0.025) + 0.4 * bump(t / 4.1 - second, 0.025) + 0.02 * noise
    found = find_period(t, y, 0.02, period_range=(0.3, 100))
    assert found.period == pytest.approx(4.1, rel=1e-3) and found.probability > 0.9


@pytest.mark.parametrize("period", [0.27, 1.9, 4.4])
@pytest.mark.parametrize("rise", [3, -10])
def test_a_period_under_a_trend(period, rise):
    t, noise = observe(3, 600, 27)
    y = 15 + 0.1 * (np.sin(2 * np.pi * t / period) + rise * t / 27 + 0.1 * noise)
    assert find_period(t, y, 0.01).period == pytest.approx(period, rel=0.01)


def test_noise_is_given_no_likely_period():
    curves = (observe(seed, 20, 300) for seed in range(20))
    found = [find_period(t, 15 + 0.05 * noise, 0.05, period_range=(0.2, 1)) for t, noise in curves]
    assert np.mean([each.probability for each in found]) < 0.15


def test_a_flat_curve_with_one_stray_has_no_period():
    t, _ = observe(4, 15, 30)
    with warnings.catch_warnings(action="error"):
        found = find_period(t, np.arange(15) == 2, flux=True, band=list("gr" * 7 + "g"))
    assert found.false_alarm > 0.05 and 0 <= found.probability < 0.5


def test_a_flux_that_varies_in_its_last_digits():
    t, _ = observe(5, 60, 30)
    found = find_period(t, 1e100 * (1 + 4e-15 * np.sin(2 * np.pi * t / 2.7)), flux=True)
    assert found.period == pytest.approx(2.7, rel=0.01)


@pytest.mark.parametrize("period", [0.123, 0.47, 0.484, 0.51])
@pytest.mark.parametrize("scatter", [1e-3, 0.01])
def test_a_sinusoid_seen_on_three_nights(period, scatter):
    t = np.concatenate([night + np.arange(0, 0.3, 0.005) for night in (0, 1, 3)])
    y = np.sin(2 * np.pi * t / period + 1) + scatter * observe(6, len(t), 1)[1]
    assert find_period(t, y).period == pytest.approx(period, rel=1e-3)


def test_a_line_with_nothing_beneath_it():
    t = np.arange(64.0)
    assert 0 <= find_period(t, t).probability <= 1


def pulsations(t, period):
    return sum(0.3 * 0.45**k * np.sin(2 * np.pi * (k + 1) * t / period - 0.3 * k) for k in range(5))


def test_a_pulsator_whose_cycles_alternate_gets_the_longer_period():
    t, noise = observe(5, 300, 900)
    y = 15 + pulsations(t, 3.1) * (1 + 0.25 * np.cos(np.pi * t / 3.1 + 1)) + 0.015 * noise
    assert find_period(t, y, 0.015, period_range=(1, 20)).period == pytest.approx(6.2, rel=1e-3)


@pytest.mark.parametrize(("points", "error"), [(24, 0.12), (30, 0.05), (90, 0.4), (300, 0.02)])
def test_pruning_changes_no_answer(points, error, monkeypatch):
    t, noise = observe(points, points, 900)
    curve = t, 15 + pulsations(t, 0.57) + error * noise, error
    pruned = find_period(*curve, period_range=(0.2, 2))
    monkeypatch.setattr(SearchBudget, "reach", lambda *_: FollowedMargins())
    monkeypatch.setattr(SearchBudget, "rough_from", math.inf)
    monkeypatch.setattr(SearchBudget, "plain_lead", Margin(math.inf, 0.0))
    whole = find_period(*curve, period_range=(0.2, 2))
    assert abs(pruned.period - whole.period) < 0.3 * whole.period_err
    assert pruned.probability == pytest.approx(whole.probability, abs=0.01)
    assert pruned.false_alarm == pytest.approx(whole.false_alarm, rel=0.1, abs=1e-12)
    assert len(pruned.candidates) >= 3


def test_dips_that_no_point_falls_in_have_no_odd_and_even_depths():
    rng = np.random.default_rng(24)
    t, y = rng.integers(3, size=20) * 1.0, 1e-11 * (rng.random(20) < 0.15)
    band, sigma = rng.integers(5, size=20), 1e-11 * 10 ** rng.uniform(-12, 3, 20)
    found = find_period(t, y, sigma, band=band, period_range=(0.2, 2))
    assert math.isfinite(found.epoch) and not abs(found.odd_even) > found.odd_even_err


def test_modes_can_be_sought_where_most_values_have_no_noise():
    rng = np.random.default_rng(22)
    t, y = np.rint(rng.uniform(0, 300, 64)), 1e9 * (rng.random(64) < 0.1)
    found = find_period(t, y, band=rng.integers(40, size=64), period_range=(0.2, 2))
    assert 0 <= found.probability <= 1


@pytest.mark.parametrize("seed", [1, 6, 8])
def test_eclipses_of_a_width_between_the_shapes_are_told_apart(seed):
    t, noise = observe(seed, 250, 1200)
    first, second = (np.maximum(1 - (((t / 2.4 + at) % 1 - 0.5) / 0.07) ** 2, 0) for at in (0, 0.5))
    y = 14 + 0.6 * first + 0.54 * second + 0.01 * noise
    assert find_period(t, y, 0.01, period_range=(0.3, 100)).period == pytest.approx(2.4, rel=1e-3)


@pytest.mark.parametrize("seed", [6, 8, 9])
def test_one_long_night_among_single_points(seed):
    t = np.append(observe(seed, 20, 900)[0], 300 + 0.003 * np.arange(80))
    y = 15 + pulsations(t, 0.39) + 0.02 * observe(seed, 100, 1)[1]
    assert find_period(t, y, 0.02, period_range=(0.2, 50)).period == pytest.approx(0.39, rel=1e-3)
