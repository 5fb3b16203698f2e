"""The filter against the dense covariance of each process."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from misspec.noise.kalman import Whitener
from misspec.noise.likeliest import FittedNoise, NoiseFitter
from misspec.noise.processes import Oscillator, matern32, ornstein_uhlenbeck, transitions

CORRELATIONS = {
    ornstein_uhlenbeck: lambda lag: np.exp(-lag),
    matern32: lambda lag: (1 + lag) * np.exp(-lag),
}


@pytest.mark.parametrize("process", CORRELATIONS)
@given(st.integers(0, 1000), st.floats(-3, 5), st.floats(-3, 6))
def test_the_filter_factors_the_covariance(process, seed, log_scale, log_lasting):
    rng, scale, lasting = np.random.default_rng(seed), np.exp(log_scale), np.exp(log_lasting)
    time = np.sort(rng.uniform(0, 10, 25).round(1))  # Some times repeat.
    white, series = rng.uniform(0.1, 2, 25), rng.normal(size=(3, 25))
    cov = lasting * CORRELATIONS[process](abs(time[:, None] - time) / scale) + np.diag(white)
    factored = Whitener(transitions(process, time, np.array([1.0, scale])), 1, lasting, white)
    expected = np.linalg.solve(np.linalg.cholesky(cov), series.T).T
    np.testing.assert_allclose(factored.whiten(series), expected, atol=1e-9)
    np.testing.assert_allclose(
        factored.solve(series[0]), np.linalg.solve(cov, series[0]), atol=1e-9
    )
    assert -np.log(factored.precision).sum() == pytest.approx(np.linalg.slogdet(cov)[1])


def test_an_oscillator_has_its_correlation_and_smooths_to_any_time():
    rng, wave = np.random.default_rng(0), Oscillator(1.5)
    time, at, value = np.sort(rng.uniform(0, 10, 30)), rng.uniform(-1, 11, 9), rng.normal(size=30)

    def cov(first, second):
        lag, turn = abs(first[:, None] - second) / 2, 3 * np.pi
        return 4 * np.exp(-lag) * (np.cos(turn * lag) + np.sin(turn * lag) / turn)

    expected = cov(at, time) @ np.linalg.solve(cov(time, time) + 0.3 * np.eye(30), value)
    noise = FittedNoise(wave, 2.0, 4.0, np.full(30, 0.3))
    np.testing.assert_allclose(noise.smoothed(time, value, np.ones(30), at), expected, atol=1e-9)


@pytest.mark.parametrize("process", CORRELATIONS)
def test_the_likeliest_law_is_the_true_one(process):
    rng = np.random.default_rng(1)
    time = np.sort(rng.uniform(0, 300, 900))
    cov = 9 * CORRELATIONS[process](abs(time[:, None] - time) / 3) + 0.04 * np.eye(900)
    value, ones = np.linalg.cholesky(cov) @ rng.normal(size=900), np.ones(900)
    best = NoiseFitter(time, list(CORRELATIONS)).fit(value, ones, ones)[0]
    assert best.process is process
    assert (best.time_scale, best.lasting) == pytest.approx((3, 9), rel=0.4)


@pytest.mark.parametrize("burst", [0, 30])
def test_a_long_series_is_fitted_as_well_as_by_a_search_of_all_of_it(burst, monkeypatch):
    """A burst between the stretches that are searched first misleads them."""
    time, ones = np.arange(12_000.0), np.ones(12_000)
    value = np.random.default_rng(0).normal(size=len(time)) + np.sin(time / 70)
    value += burst * np.sin(time / 9) * (abs(time - 2600) < 200)
    fitter = NoiseFitter(time, list(CORRELATIONS))
    quick = fitter.fit(value, ones, ones)[0]
    monkeypatch.setattr("misspec.noise.likeliest._STRETCH_POINTS", len(time))
    assert quick.deviance < fitter.fit(value, ones, ones)[0].deviance + 2
