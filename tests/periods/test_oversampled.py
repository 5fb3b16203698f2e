"""Long series that are searched in bins, and those that must not be."""

import numpy as np
import pytest

import misspec
from misspec.periods.curve import clean_curve
from misspec.periods.searches.oversampled import in_bins

RANDOM = np.random.default_rng(0)
TIME = np.arange(0, 12, 2 / 1440)
TIME = TIME[(RANDOM.random(len(TIME)) > 0.02) & (abs(TIME - 6) > 0.5)]
NOISE = RANDOM.normal(size=len(TIME))
WAVE = np.sin(2 * np.pi * TIME / 1.3)


def binned(value, sigma=None, band=None, shortest=0.5):
    return in_bins(clean_curve(TIME, value, sigma, band), shortest)


def test_bins_are_weighted_means_with_their_errors():
    sigma = np.resize([1.0, 2.0, 4.0, 1.0], len(TIME))
    curve = binned(3 * TIME + sigma * NOISE, sigma)
    assert curve.n_points == pytest.approx(len(TIME) / 3, rel=0.01) and curve.time[0] == TIME[0]
    assert np.std((curve.value - 3 * curve.time) / curve.sigma) == pytest.approx(1, abs=0.05)


def test_no_bin_spans_a_gap_or_two_bands():
    band = (TIME > 3).astype(int)
    curve = binned(NOISE + 100 * band + 1000 * (TIME > 6), band=band)
    assert curve.n_points < len(TIME) / 2
    assert abs(curve.value - 100 * curve.band - 1000 * (curve.time > 6)).max() < 4


@pytest.mark.parametrize(
    "signal", [100 * (TIME % 1.3 < 0.03), np.sin(2 * np.pi * TIME * 240), np.sin(TIME * 700)]
)
def test_what_bins_would_blunt_is_left_as_it_is(signal):
    assert binned(NOISE + signal).n_points == len(TIME)


@pytest.mark.parametrize("signal", [5 * np.sin(2 * np.pi * TIME * 240.7), 30 * (TIME % 1.3 < 0.01)])
def test_one_stray_point_hides_nothing_that_bins_would_blunt(signal):
    stray = 1e4 * (np.arange(len(TIME)) == 500)
    assert binned(NOISE + signal + stray).n_points == len(TIME)


def test_noise_that_means_would_weigh_badly_is_left_as_it_is():
    random = np.random.default_rng(1)
    assert binned(random.standard_t(2, len(TIME))).n_points == len(TIME)
    assert binned(NOISE, random.lognormal(size=len(TIME))).n_points == len(TIME)


def test_short_periods_need_every_point():
    assert binned(NOISE, shortest=0.1).n_points == len(TIME)


def test_the_errors_are_those_of_all_the_points():
    found = misspec.find_period(TIME, WAVE + NOISE, period_range=(0.5, 6))
    expected = 1.3**2 * np.sqrt(2 / len(TIME)) / (2 * np.pi * TIME.std())
    assert found.period_err == pytest.approx(expected, rel=0.35)
    assert abs(found.period - 1.3) < 3 * found.period_err
    assert found.n_points == len(TIME) and found.residuals.std() == pytest.approx(1, abs=0.03)
