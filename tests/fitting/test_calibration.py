"""Small simulations with known truth. The full ones are in benchmarks/error_bars."""

import numpy as np
import pytest

import misspec
from misspec.models import Network

M, N = 1500, 100
GRID = np.linspace(0, 4, N)
DECAY = "a*exp(-b*x)"


def two_decays(x):
    return (np.exp(-3 * x) + np.exp(-x / 2)) / 2


def covered(lower, target, upper):
    return np.mean((lower <= target) & (target <= upper), axis=0)


@pytest.mark.parametrize("truth", ["right", "uneven", "wrong"])
@pytest.mark.parametrize("design", ["random", "fixed", "jittered"])
def test_default_intervals_cover_without_being_wide(design, truth):
    rng = np.random.default_rng(0)
    mean = two_decays if truth == "wrong" else lambda x: np.exp(-x)
    x = {
        "random": rng.uniform(0, 4, (M, N)),
        "fixed": np.tile(GRID, (M, 1)),
        "jittered": GRID + 0.04 * rng.normal(size=(M, N)),
    }[design]
    y = mean(x) + 0.02 * (0.4 + 0.3 * x if truth == "uneven" else 1) * rng.normal(size=(M, N))
    best = misspec.fit(DECAY, x.ravel(), mean(x).ravel(), start=[1, 1])
    fits = misspec.fit_many(
        DECAY, x, y, start=[1, 1], inputs=GRID if design == "jittered" else design
    )
    lower, upper = np.moveaxis(fits.conf_int(), -1, 0)
    band, at = fits.predict([1.0, 3.0]), best([1.0, 3.0])
    shares = [*covered(lower, best.params, upper), *covered(band.lower, at, band.upper)]
    assert 0.925 < min(shares) <= max(shares) < 0.975
    assert np.mean(fits.wald_test(best.params).pvalue > 0.05) > 0.915
    ideal = 2 * np.quantile(np.abs(fits.params - best.params), 0.95, axis=0)
    assert np.all(np.median(upper - lower, axis=0) < 1.25 * ideal)


@pytest.mark.parametrize("known", ["sigma", "groups"])
def test_default_weights_come_close_to_the_oracle(known):
    rng = np.random.default_rng(1)
    x, sigma = rng.uniform(size=(M, N)), rng.choice([0.01, 0.1, 1], (M, N), p=[0.05, 0.9, 0.05])
    y, target = x**2 + sigma * rng.normal(size=(M, N)), [-1 / 6, 1]
    fits = misspec.fit_many("a + b*x", x, y, **{known: sigma})
    oracle = misspec.fit_many("a + b*x", x, y, np.hypot(sigma, 0.0924), weights="inverse-variance")
    assert np.mean((fits.params - target) ** 2) < 1.1 * np.mean((oracle.params - target) ** 2)
    assert np.mean(fits.wald_test(target).pvalue > 0.05) > 0.93


def test_observations_and_derived_quantities_are_covered():
    rng, at = np.random.default_rng(2), np.array([0.5, 3.5])
    y = np.exp(-GRID) + (0.008 + 0.006 * GRID) * rng.normal(size=(400, N))
    fits = misspec.fit_many(DECAY, GRID, y, start=[1, 1])
    new = np.exp(-at) + (0.008 + 0.006 * at) * rng.normal(size=(400, 2))
    band, half_life = fits.predict(at, interval="observation"), fits.derive("log(2)/b")
    assert np.all(np.abs(covered(band.lower, new, band.upper) - 0.95) < 0.035)
    assert abs(covered(half_life.lower, np.log(2), half_life.upper) - 0.95) < 0.035


def test_diagnostics_reject_at_their_level():
    rng = np.random.default_rng(3)
    x, sigma = rng.uniform(0, 4, (M, N)), 0.02 * rng.lognormal(0, 0.5, (M, N))
    y = np.exp(-x) + sigma * rng.normal(size=(M, N))
    found = misspec.fit_many(DECAY, x, y, sigma, start=[1, 1]).diagnose()
    rates = [check.flagged.mean() for check in found.values() if np.isfinite(check.pvalue).all()]
    assert len(rates) == 6
    assert 0.03 < min(rates) <= max(rates) < 0.07


def test_networks_cover_their_outputs_and_find_their_size():
    rng, x, at = np.random.default_rng(4), np.linspace(-2, 2, 120), np.linspace(-1.5, 1.5, 5)

    def truth(x):
        return np.tanh(2 * x + 2) - 0.8 * np.tanh(1.5 * x - 1)

    y = truth(x) + 0.1 * rng.normal(size=(100, 120))
    for hidden, rows in ((2, 100), (4, 30)):
        band = misspec.fit_many(Network(hidden), x, y[:rows]).predict(at)
        assert covered(band.lower, truth(at), band.upper).mean() > 0.9
        ideal = 2 * np.quantile(np.abs(band.value - truth(at)), 0.95)
        assert np.median(band.upper - band.lower) < 1.5 * ideal
    assert misspec.fit(Network(), x, y[0]).model.text == "Network(hidden=2)"
