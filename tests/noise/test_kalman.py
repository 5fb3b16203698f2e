"""The filter against the dense covariance of each process."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from misspec.noise.kalman import Whitener
from misspec.noise.processes import matern32, ornstein_uhlenbeck, transitions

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
