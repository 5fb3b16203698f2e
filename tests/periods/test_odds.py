"""Probabilities, false alarms and errors against simulations, and their parts against algebra."""

import numpy as np
import pytest
from scipy import integrate, stats

from misspec import find_period
from misspec.covariance.sandwich import stderr_at_solution
from misspec.periods.inference.candidates import label_candidates
from misspec.periods.inference.robust_errors import robust_errors, widened
from misspec.periods.inference.significance import _log_peaks_as_high

RANGE = {"period_range": (0.2, 1)}


def nights(rng, n, baseline=300):
    return np.sort(rng.choice(baseline, n, replace=False) + rng.uniform(0, 0.3, n))


def pulsator(rng, n, scatter):
    t, period = nights(rng, n), np.exp(rng.uniform(np.log(0.22), np.log(0.95)))
    angle = 2 * np.pi * (t / period + rng.random())
    y = 16 - sum(0.3 * 0.45**k * np.sin((k + 1) * angle) for k in range(5))
    return period, t, y + rng.normal(0, scatter, n), np.full(n, scatter)


@pytest.mark.parametrize(
    "options", [{}, {"band": np.arange(30) % 2}, {"method": "least-squares", "harmonics": 2}]
)
def test_false_alarms_on_noise_with_small_error_bars(options):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(250):
        sigma = rng.uniform(0.01, 0.04, 30)
        found = find_period(nights(rng, 30), rng.normal(16, 2 * sigma), sigma, **RANGE, **options)
        alarms.append(found.false_alarm)
    assert 0.015 < np.mean(np.array(alarms) < 0.05) < 0.09
    assert 0.12 < np.mean(np.array(alarms) < 0.2) < 0.28


def test_a_random_walk_is_not_called_periodic():
    rng, alarms = np.random.default_rng(1), []
    for _ in range(30):
        t = nights(rng, 100, 1000)
        y = np.cumsum(rng.normal(0, 0.05 * np.sqrt(np.diff(t, prepend=0))))
        alarms.append(find_period(t, y, np.full(100, 0.01), period_range=(2, 500)).false_alarm)
    assert np.mean(np.array(alarms) < 0.01) < 0.15


def test_probability_matches_the_share_right():
    rng, right, claimed = np.random.default_rng(2), [], []
    for _ in range(250):
        period, *curve = pulsator(rng, 13, 0.06)
        found = find_period(*curve, **RANGE)
        right.append(abs(period / found.period - 1) < 0.01)
        claimed.append(found.probability)
    assert 0.4 < np.mean(right) < 0.95
    # The search also allows for other classes, so it may claim a little less than it achieves.
    assert -0.12 < np.mean(claimed) - np.mean(right) < 0.05


@pytest.mark.parametrize("method", ["evidence", "least-squares"])
def test_intervals_cover_a_non_sinusoidal_star(method):
    rng, covered = np.random.default_rng(3), []
    for _ in range(200):
        period, *curve = pulsator(rng, 40, 0.03)
        found = find_period(*curve, method=method, **RANGE)
        if abs(1 / period - 1 / found.period) < 0.5 / 300:
            covered.append(abs(found.period - period) < 1.96 * found.period_err)
    assert len(covered) > 180 and 0.91 < np.mean(covered) < 0.99


def test_one_frequency_has_the_beta_tail():
    found = np.exp(_log_peaks_as_high(np.array([0.3]), 1, 19, cycles=0.0))
    assert found == pytest.approx(integrate.quad(stats.beta(1, 8.5).pdf, 0.7, 1)[0])


def test_relations_between_peaks():
    expected = {
        1.8: "best",
        3.6: "half",
        0.9: "double",
        2.80274: "daily alias",
        0.20548: "daily alias",
        1.80274: "yearly alias",
        2.345: "",
    }
    found = label_candidates(expected, np.zeros(7), (0.1, 10), baseline=3000)
    assert [each.relation for each in found] == list(expected.values())


@pytest.mark.parametrize(("prior", "points", "floor"), [(None, 20, 0.82), ("rrlyrae", 10, 0.72)])
def test_stripe_82(data, prior, points, floor):
    import pandas as pd

    periods = pd.read_csv(data / "stripe82" / "stars.csv").set_index("id").period
    draws = pd.read_parquet(data / "stripe82" / "published_subsamples.parquet")
    ratios = [
        find_period(star.time, star.mag, star.magerr, prior=prior, **RANGE).period / periods[name]
        for name, star in draws[draws.points == points].groupby("id")
    ]
    assert np.mean(abs(np.array(ratios) - 1) < 0.01) > floor


@pytest.mark.parametrize("cycles_differ", [False, True])
def test_robust_errors_are_the_fitting_layers_over_points_or_cycles(cycles_differ):
    rng = np.random.default_rng(3)
    time, influence = np.arange(12).repeat(4) + 0.1 * np.tile(np.arange(4), 12), rng.normal(size=48)
    residuals = rng.normal(size=48)
    # Scores that cancel within each cycle hide nothing; those that agree are summed over.
    signs = np.ones(48) if cycles_differ else np.tile([1.0, -1.0], 24)
    residuals = signs * (1 + 0.1 * residuals) * rng.normal(size=12).repeat(4) / influence
    [ours] = robust_errors(time, 1.0, np.zeros((1, 48)), residuals, influence[None], cycles_differ)
    errors = []
    for size in (1, 4, 8) if cycles_differ else (1,):
        scores, squares = (
            x.reshape(-1, size).sum(1) for x in (influence * residuals, influence**2)
        )
        jacobian = np.sqrt(squares)[None] / squares.sum()
        errors.append(widened(*stderr_at_solution(jacobian, scores / squares**0.5, squares**0)))
    assert ours == pytest.approx(np.max(errors))


def test_the_strongest_signal_is_fitted_though_the_screens_favour_its_alias(data):
    import pandas as pd

    period = pd.read_csv(data / "stripe82" / "stars.csv").set_index("id").period[1816764]
    star = pd.read_parquet(data / "stripe82" / "observations.parquet").query("id == 1816764")
    found = find_period(star.time, star.mag, star.magerr, band=star.band, period_range=(0.2, 1))
    assert found.period == pytest.approx(period, rel=1e-4)
