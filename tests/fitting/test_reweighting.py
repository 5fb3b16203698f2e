"""Counts, losses, errors in x and covariance matrices, against likelihoods and peers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares, minimize

import misspec
from misspec.models import Linear

T = np.linspace(0, 8, 60)
DECAY = "a*exp(-x/tau)"
MEAN = 25 * np.exp(-T / 2)
COUNTS = np.random.default_rng(0).poisson(MEAN).astype(float)


def decay(x, a, tau):
    return a * np.exp(-x / tau)


def hessian(objective, params, steps):
    def bend(u, v):
        signs = (-1, 1)
        return sum(s * t * objective(params + s * u + t * v) for s in signs for t in signs) / 4

    moves = np.diag(steps)
    return np.array([[bend(u, v) for u in moves] for v in moves]) / np.outer(steps, steps)


def bread_of(fit):
    """The inverse Hessian that the errors use."""
    block = fit.blocks[0]
    return (block.local.basis @ block.fitted.bread @ block.local.basis.mT)[0]


def test_counts_maximise_the_poisson_likelihood():
    def deviance(params):
        mean = decay(T, *params)
        return np.sum(mean - COUNTS * np.log(mean))

    best = minimize(deviance, [25, 2], method="Nelder-Mead", options={"xatol": 1e-9}).x
    fit = misspec.fit(DECAY, T, COUNTS, weights="counts")
    assert fit.params == pytest.approx(best, rel=1e-6)
    assert fit.sigma == pytest.approx(np.sqrt(fit.fitted))
    assert np.linalg.inv(bread_of(fit)) == pytest.approx(
        hessian(deviance, best, 1e-4 * best), rel=1e-4
    )


def test_proportional_weights_maximise_the_gamma_likelihood():
    y = MEAN * np.random.default_rng(1).gamma(25, 1 / 25, 60)
    best = minimize(
        lambda p: np.sum(y / decay(T, *p) + np.log(decay(T, *p))),
        [25, 2],
        method="Nelder-Mead",
        options={"xatol": 1e-9},
    ).x
    assert misspec.fit(DECAY, T, y, weights="proportional").params == pytest.approx(best, rel=1e-6)
    from_y = misspec.fit(DECAY, T, y, 0.2 * y)
    assert from_y.params == pytest.approx(best, rel=1e-6)
    assert from_y.sigma == pytest.approx(0.2 * from_y.fitted)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_the_power_is_learnt(power):
    y = MEAN + 0.05 * MEAN**power * np.random.default_rng(2).normal(size=(100, 60))
    fits = misspec.fit_many(DECAY, T, y, weights="power", start=[25, 2])
    learnt = fits.blocks[0].weighted.law.exponent / 2
    assert np.median(learnt) == pytest.approx(power, abs=0.05)


@pytest.mark.parametrize("sigma", [np.sqrt(COUNTS), np.sqrt(np.maximum(COUNTS, 1))])
@pytest.mark.parametrize("digits", [1, 15])
def test_a_root_of_y_is_taken_from_the_fit(sigma, digits):
    assert (COUNTS == 0).any()
    fit = misspec.fit(DECAY, T, COUNTS, sigma.round(digits))
    counted = misspec.fit(DECAY, T, COUNTS, weights="counts")
    assert fit.params == pytest.approx(counted.params, rel=10.0 ** -min(digits + 1, 6))
    assert (fit.n_points, fit.weights) == (60, "auto-fitted")
    assert "computed from y" in fit.summary()


def test_a_measured_sigma_is_kept_also_beside_a_computed_one():
    y = np.random.default_rng(3).poisson(MEAN + 5, (200, 60))
    assert "auto-fitted" not in misspec.fit_many(DECAY + "+c", T, y, np.sqrt(MEAN + 5)).weights
    sigma = np.array([np.sqrt(y[0]), np.sqrt(MEAN + 5)])
    both = misspec.fit_many(DECAY + "+c", T, y[:2], sigma)
    for k in range(2):
        alone = misspec.fit(DECAY + "+c", T, y[k], sigma[k])
        assert both.weights[k] == alone.weights
        assert both.stderr[k] == pytest.approx(alone.stderr, rel=1e-4)
        assert both.residuals[k] == pytest.approx(alone.residuals, abs=1e-4)


def test_asking_for_inverse_variance_keeps_the_given_sigma():
    sigma = np.sqrt(COUNTS + 1)
    expected = least_squares(lambda p: (decay(T, *p) - COUNTS) / sigma, [25, 2]).x
    assert misspec.curve_fit(decay, T, COUNTS, [25, 2], sigma)[0] == pytest.approx(expected, 1e-4)
    with pytest.raises(misspec.InputError, match=f"0 in row {np.argmax(COUNTS == 0)} "):
        misspec.fit(DECAY, T, COUNTS, np.sqrt(COUNTS), weights="inverse-variance")


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("robust", [-42.285, 0.92755, 0.65073, -0.11233]),
        ("biweight", [-42.285, 0.92755, 0.65073, -0.11233]),
        ("huber", [-41.026, 0.82938, 0.92607, -0.12785]),
    ],
)
def test_stack_loss(data, loss, expected):
    table = pd.read_csv(data / "lab" / "stackloss.csv").to_numpy(float)
    fit = misspec.fit(Linear(), table[:, :3], table[:, 3], loss=loss)
    assert fit.params == pytest.approx(expected, abs=6e-4, rel=1e-4)
    assert np.flatnonzero(fit.set_aside).tolist() == ([] if loss == "huber" else [20])


@pytest.mark.parametrize("loss", ["huber", "cauchy", "soft_l1", "arctan"])
def test_named_losses_are_scipys(loss):
    from misspec.fitting.arguments.methods import LOSSES

    y = MEAN + np.random.default_rng(4).standard_t(2, 60)
    fit = misspec.fit(DECAY, T, y, loss=loss)
    start_scale = np.median(np.abs(fit.residuals)) / 0.67449
    trust = fit.blocks[0].weighted.trust[0]
    scales = start_scale * np.linspace(0.99, 1.2, 2101)[:, None]
    scale = scales[np.abs(LOSSES[loss].weights(fit.residuals / scales) - trust).sum(-1).argmin(), 0]
    options = {"loss": loss, "f_scale": scale * LOSSES[loss].tuning, "xtol": 1e-12, "ftol": 1e-14}
    peer = least_squares(lambda p: decay(T, *p) - y, [25, 2], **options)
    assert fit.params == pytest.approx(peer.x, rel=1e-4)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.sets(st.integers(0, 59), min_size=1, max_size=6), st.floats(2, 12), st.booleans())
def test_strays_of_any_size_are_set_aside_without_a_start(rows, size, low):
    x, rows = np.linspace(-5, 5, 60), sorted(rows)
    clean = 1 + 8 * np.exp(-((x / 1.5) ** 2)) + 0.1 * np.random.default_rng(5).normal(size=60)
    y = clean.copy()
    y[rows] += (-1) ** low * 10**size
    fit = misspec.fit("c + a*exp(-((x - m)/s)^2)", x, y, loss="robust")
    assert np.flatnonzero(fit.set_aside).tolist() == rows
    assert fit.fitted == pytest.approx(clean, abs=0.4)


def test_a_stray_input_does_not_drag_the_line():
    x = np.r_[np.arange(20.0), 300]
    y = np.r_[2 * np.arange(20.0), 5] + 0.1 * np.random.default_rng(6).normal(size=21)
    assert misspec.fit("a + b*x", x, y, loss="robust")["b"] == pytest.approx(2, abs=0.02)


def test_exact_data_with_a_stray():
    y = 1 + 2 * T
    y[7] = 100
    fit = misspec.fit("a + b*x", T, y, loss="robust")
    assert fit.params == pytest.approx([1, 2])
    assert np.flatnonzero(fit.set_aside).tolist() == [7]


def test_pearson_york(data):
    table = pd.read_csv(data / "lab" / "pearson-york.csv")
    fit = misspec.fit("y ~ a + b*x", table, sigma="y_weight^-0.5", x_sigma="x_weight^-0.5")
    assert fit.params == pytest.approx([5.479910, -0.480533], abs=1e-6)
    assert fit.chi2 == pytest.approx(11.8664, abs=1e-3)
    assert fit.fitted == pytest.approx(fit(table.x))


def test_errors_in_two_inputs_minimise_the_distance():
    rng = np.random.default_rng(7)
    true = rng.uniform(1, 3, (2, 25))
    x = true + [[0.1], [0.05]] * rng.normal(size=true.shape)
    y = 2 * true[0] + np.exp(0.7 * true[1]) + 0.1 * rng.normal(size=25)

    def distances(params, shifts):
        u, v = x + [[0.1], [0.05]] * shifts.reshape(2, -1)
        return np.r_[(params[0] * u + np.exp(params[1] * v) - y) / 0.1, shifts]

    def least(params):
        return least_squares(lambda shifts: distances(params, shifts), np.zeros(50)).cost

    peer = least_squares(lambda z: distances(z[:2], z[2:]), np.r_[2, 0.7, np.zeros(50)], ftol=1e-14)
    fit = misspec.fit("a*x1 + exp(b*x2)", x, y, 0.1, x_sigma={"x1": 0.1, "x2": 0.05})
    assert fit.params == pytest.approx(peer.x[:2], rel=1e-5)
    assert np.linalg.inv(bread_of(fit)) == pytest.approx(
        hessian(least, fit.params, fit.stderr / 10), rel=2e-3
    )


def test_without_sigma_the_noise_in_y_is_what_x_sigma_leaves():
    rng = np.random.default_rng(8)
    true = rng.normal(size=4000)
    x, y = true + 0.5 * rng.normal(size=4000), 2 * true + 0.7 * rng.normal(size=4000)
    by_moments = np.cov(x, y)[0, 1] / (x.var(ddof=1) - 0.25)
    for unit in (1, 1e6):
        fit = misspec.fit("a + b*x", x, unit * y, x_sigma=0.5)
        assert fit["b"] / unit == pytest.approx(by_moments, rel=1e-3)


def test_a_covariance_matrix_gives_generalised_least_squares():
    rng = np.random.default_rng(9)
    matrix = np.outer(1 + T, 1 + T) * 0.7 ** np.abs(np.subtract.outer(*[np.arange(60)] * 2)) + 4
    y = rng.multivariate_normal(1 + 2 * T, matrix, 3)
    y[1, [5, 40]] = np.nan
    fits = misspec.fit_many("a + b*x", T, y, matrix, covariance="known-sigma")
    for fit, values in zip(fits, y, strict=True):
        kept = np.isfinite(values)
        design, precision = np.c_[np.ones(60), T][kept], np.linalg.inv(matrix[np.ix_(kept, kept)])
        cov = np.linalg.inv(design.T @ precision @ design)
        assert fit.params == pytest.approx(cov @ design.T @ precision @ values[kept])
        assert fit.cov == pytest.approx(cov)
        residuals = (values - fit(T))[kept]
        assert fit.residuals[kept] == pytest.approx(residuals)
        assert fit.chi2 == pytest.approx(residuals @ precision @ residuals)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "tukeys"}, "loss must be one of"),
        ({"loss": "robust", "weights": "adaptive", "sigma": 1}, "loss and x_sigma go with"),
        ({"x_sigma": -1}, "negative in row 0"),
        ({"x_sigma": {"t": 1}}, "names 't'"),
        ({"sigma": np.ones((60, 60))}, "not positive definite"),
        ({"sigma": np.tri(60)}, "not symmetric"),
        ({"sigma": np.eye(60), "loss": "huber"}, "no loss"),
        ({"weights": "counts", "y": COUNTS - 1}, "cannot be negative"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(misspec.InputError, match=message):
        misspec.fit(DECAY, T, **{"y": COUNTS} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "counts", "loss": "robust"},
        {"weights": "power", "x_sigma": 0.02},
        {"weights": "proportional", "x_sigma": 0.02, "loss": "huber"},
    ],
)
def test_a_batch_equals_its_single_fits_and_survives_a_hopeless_one(options):
    y = np.random.default_rng(10).poisson(20 * MEAN, (3, 60)).astype(float)
    y[0, ::7], y[1] = np.nan, np.nan
    fits = misspec.fit_many(DECAY, T, y, **options)
    assert fits.status.tolist() == ["ok", "too-few-points", "ok"]
    kept = np.isfinite(y[0])
    alone = misspec.fit(decay, T[kept], y[0, kept], **options)
    for fit in (fits[0], fits[0].with_covariance("auto")):
        assert fit.params == pytest.approx(alone.params, rel=1e-4)
        assert fit.stderr == pytest.approx(alone.stderr, rel=1e-2)
