"""Noise with a memory, errors that rows share, and what the summary says of them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import misspec
from misspec.covariance import serial
from misspec.covariance.binned_series import binned_series
from misspec.covariance.sequence import likely_sequence
from misspec.studies import Fixed, Noise

LINE = "a + b*x"
X = np.linspace(0, 1, 200)
DOSES = np.repeat(np.geomspace(0.1, 100, 8), 3)


def autoregression(rho, shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 100))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[..., 100:]


def coverage(fits, truth):
    ends = fits.conf_int()
    return np.mean((ends[..., 0] <= truth) & (truth <= ends[..., 1]), axis=0).min()


@np.errstate(all="ignore")
def test_the_mixture_of_laws_equals_its_dense_algebra():
    x = np.sort(np.random.default_rng(1).uniform(size=40))
    block = misspec.fit(LINE, x, x + autoregression(0.7, (40,)), covariance="serial").blocks[0]
    q, residuals, sequence = block.local.q, block.local.residuals, likely_sequence(block.fitted)
    every = np.arange(1)
    scale = binned_series(block.local, every, sequence).scale[0]
    lags = np.abs(x[:, None] - x) / np.median(np.diff(x))
    memories = serial._SHORTEST * serial._RATIO ** np.arange(30)
    odds, meats, design = [], [], q[:, 0].T
    for memory in memories[memories <= serial._LONGEST * lags.max()]:
        for share, prior in zip(serial._SHARES, serial._SHARE_PRIOR, strict=True):
            if share == serial._SHARES[-1]:
                share = 1 - (1 - share) / max(memory / serial._PURE_MEMORY, 1)
            law = np.outer(scale, scale) * (
                share * np.exp(-lags / memory) + (1 - share) * np.eye(40)
            )
            precision = np.linalg.inv(law)
            normal, pull = design.T @ precision @ design, design.T @ precision @ residuals[0]
            rss = residuals[0] @ precision @ residuals[0] - pull @ np.linalg.solve(normal, pull)
            odds.append(prior / np.sqrt(np.linalg.det(law) * np.linalg.det(normal) * rss**38))
            meats.append(rss / 38 * design.T @ law @ design)
    found = serial.serial_covariance(block.fitted, every, sequence, block.estimator.recipe)
    sizes = np.sqrt(np.linalg.trace(meats))
    expected = np.average(meats / sizes[:, None, None], 0, odds) * np.average(sizes, 0, odds)
    assert found.matrix[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("inputs", ["random", "fixed"])
@pytest.mark.parametrize("rho", [0.5, 0.8])
def test_correlated_noise_is_covered_by_default(rho, inputs):
    fits = misspec.fit_many(LINE, X, X + autoregression(rho, (300, 200)), inputs=inputs)
    assert coverage(fits, [0, 1]) > 0.9
    assert coverage(fits.with_covariance("independent"), [0, 1]) < 0.8


@pytest.mark.parametrize("period", [7, 300])
def test_long_data_get_the_error_of_their_own_frequency(period):
    rows, rho = np.arange(20_000.0), 0.8
    fit = misspec.fit(f"a*sin(2*pi*x/{period})", rows, autoregression(rho, rows.shape))
    spectrum = (1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(2 * np.pi / period))
    assert fit.stderr[0] == pytest.approx(np.sqrt(max(spectrum, 1) * 2 / len(rows)), rel=0.2)


@pytest.mark.parametrize("noise", [0.02, 1e-9])
@pytest.mark.parametrize("inputs", ["random", "fixed"])
def test_smooth_misfit_is_not_taken_for_noise(inputs, noise):
    rng = np.random.default_rng(2)
    x = X if inputs == "fixed" else rng.uniform(size=(200, 200))
    y = np.exp(-8 * x) + np.exp(-(((x - 0.6) / 0.1) ** 2)) + noise * rng.normal(size=(200, 200))
    assert np.mean(misspec.fit_many(LINE, x, y, inputs=inputs).covariance == "serial") < 0.06


@pytest.mark.parametrize("clock", ["loose", "skipping", "rounded"])
def test_drift_is_covered_on_an_imperfect_grid(clock):
    rng = np.random.default_rng(10)
    x = {
        "loose": X + rng.uniform(-0.002, 0.002, 200),
        "skipping": np.sort(rng.choice(400, 200, replace=False)) / 400,
        "rounded": np.round(X / 0.0035) * 0.0035,
    }[clock]
    noise = autoregression(0.95, (300, 200)) + rng.normal(size=(300, 200))
    assert coverage(misspec.fit_many(LINE, x, x + noise), [0, 1]) > 0.85


def test_drift_beneath_white_noise_is_mostly_found_at_fixed_inputs():
    noise = autoregression(0.9, (300, 200)) + np.random.default_rng(11).normal(size=(300, 200))
    assert coverage(misspec.fit_many(LINE, X, X + noise, inputs="fixed"), [0, 1]) > 0.75


def test_smoothed_noise_is_not_taken_for_misfit():
    noise = gaussian_filter1d(np.random.default_rng(12).normal(size=(300, 300)), 3)[:, 50:-50]
    assert coverage(misspec.fit_many(LINE, X, X + noise, inputs="fixed"), [0, 1]) > 0.9


def test_a_random_walk_is_nearly_covered():
    noise = np.random.default_rng(13).normal(size=(400, 200)).cumsum(1)
    assert coverage(misspec.fit_many(LINE, X, X + noise), [0, 1]) > 0.8


@pytest.mark.parametrize("apart", [0, 1e-4])
def test_copies_of_a_reading_count_as_one(apart):
    rng, x = np.random.default_rng(14), np.repeat(np.arange(12.0), 4)
    noise = rng.normal(size=(300, 12)).repeat(4, 1) + apart * rng.normal(size=(300, 48))
    assert coverage(misspec.fit_many(LINE, x, x + noise), [0, 1]) > 0.9


@pytest.mark.parametrize(("sizes", "spread"), [((18, 40), 0), ((4, 5), 0.01), ((15, 25), 0.01)])
def test_sets_may_be_large_and_unequal_or_have_measured_inputs(sizes, spread):
    rng = np.random.default_rng(15)
    level = np.arange(12).repeat(rng.integers(*sizes, 12))
    x = level + spread * rng.normal(size=len(level))
    noise = rng.normal(size=(300, 12))[:, level] + 0.5 * rng.normal(size=(300, len(x)))
    assert coverage(misspec.fit_many(LINE, x, x + noise), [0, 1]) > 0.9


def test_misfit_over_a_sampled_discrete_input_is_not_shared_noise():
    rng = np.random.default_rng(16)
    x = rng.integers(10, size=(100, 400)).astype(float)
    fits = misspec.fit_many(LINE, x, x**2 + rng.normal(size=x.shape))
    assert np.median(fits.stderr / fits.with_covariance("independent").stderr) == pytest.approx(1)


def test_drift_in_the_order_of_the_rows_is_found_too():
    x = np.random.default_rng(3).normal(size=(2, 200, 200))
    y = x[0] - x[1] + autoregression(0.8, (200, 200))
    assert coverage(misspec.fit_many("a + b*x1 + c*x2", x, y), [0, 1, -1]) > 0.9


@given(st.integers(0, 10**6), st.integers(-100, 100))
def test_serial_errors_ignore_order_units_and_missing_rows(seed, power):
    rng, y = np.random.default_rng(seed), X + autoregression(0.8, (200,), seed)
    rows = rng.permutation(230)
    x, padded = (np.append(each, np.full(30, np.nan))[rows] for each in (X, y))
    plain, unit = misspec.fit(LINE, X, y), 10.0**power
    batch = misspec.fit_many(LINE, x * unit, [padded * unit, rng.normal(size=230)])
    assert plain.covariance == batch.covariance[0] == "serial"
    assert batch.conf_int()[0] / [[unit], [1]] == pytest.approx(plain.conf_int(), rel=1e-6)


def test_curve_fit_allows_for_correlation():
    y = X + autoregression(0.8, (200,))
    pcov = misspec.curve_fit(lambda x, a, b: a + b * x, X, y)[1]
    assert pcov == pytest.approx(misspec.fit(LINE, X, y, covariance="serial").cov)


def test_lake_huron(data):
    fit = misspec.fit("level ~ a + b*(year - 1920)", pd.read_csv(data / "lab" / "lakehuron.csv"))
    assert 0.7 < np.ptp(fit.conf_int()[1]) / (0.0392 - 0.0031) < 4
    assert "noise with a memory" in fit.notes()[1]
    assert 'inputs="fixed"' not in fit.summary()
    assert 'covariance="serial"' in " ".join(fit.with_covariance("isj").notes())


@pytest.mark.parametrize("inputs", ["random", "fixed"])
def test_a_shared_dilution_is_allowed_for(inputs):
    rng = np.random.default_rng(4)
    diluted = DOSES * np.exp(0.1 * rng.normal(size=(500, 8))).repeat(3, axis=1)
    y = 100 / (1 + 3 / diluted) + rng.normal(size=diluted.shape)
    fits = misspec.fit_many("top/(1 + ec50/x)", DOSES, y, start=[100, 3], inputs=inputs)
    assert coverage(fits, [100, 3]) > 0.88
    assert coverage(fits.with_covariance("independent"), [100, 3]) < 0.8
    widened = fits[int(np.argmax(fits.covariance == "replicates"))]
    assert widened.diagnose().shared_errors.statistic > 1
    assert "Only if every replicate" in " ".join(widened.notes())


def test_misfit_between_many_replicated_inputs_is_not_shared_noise():
    x = np.repeat(np.linspace(0, 1, 30), 2)
    y = x**2 + 0.02 * np.random.default_rng(5).normal(size=(300, 60))
    fits = misspec.fit_many(LINE, x, y, inputs="fixed")
    assert np.median(fits.stderr / fits.with_covariance("matched").stderr) < 1.1


@pytest.mark.parametrize("options", [{}, {"sigma": 1}, {"covariance": "cluster"}])
def test_six_groups(options):
    rng, groups = np.random.default_rng(6), np.arange(60) // 10
    x = rng.normal(size=(500, 60))
    y = x + rng.normal(size=(500, 6))[:, groups] + rng.normal(size=x.shape)
    assert coverage(misspec.fit_many(LINE, x, y, groups=groups, **options), [0, 1]) > 0.92


def test_groups_that_differ_in_slope_share_an_error():
    rng, groups, x = np.random.default_rng(7), np.arange(80) // 10, np.tile(np.arange(10) - 4.5, 8)
    y = x * rng.normal(1, 0.3, (400, 8))[:, groups] + rng.normal(size=(400, 80))
    assert coverage(misspec.fit_many(LINE, x, y, groups=groups), [0, 1]) > 0.9


def test_the_summary_names_outliers_that_would_hide_each_other():
    y = X + 0.1 * np.random.default_rng(8).normal(size=200) * (0.1 + X)
    assert "outlier" not in misspec.fit(LINE, X, y).summary()
    y[[20, 90, 150, 151]] += 3
    assert "outliers: rows 20, 90, 150, 151 " in " ".join(misspec.fit(LINE, X, y).notes())
    robust = misspec.fit(LINE, X, y, 0.1 + X, loss="robust")
    assert "no weight: rows 20, 90, 150, 151 " in " ".join(robust.notes())


@pytest.mark.parametrize(
    ("x", "noise", "options"),
    [
        (X, Noise(0.1, correlation=0.7), {}),
        (X[:120:4].repeat(4), Noise(0.1, shared=0.6), {}),
        (X, Noise(0.1, outliers=0.08), {"loss": "robust"}),
        (X, Noise(0.5, "poisson", reported=True), {}),
        (X, Noise(0.1, reported=True), {"x_sigma": 0.05}),
        (X[::4], Noise(0.1, correlation=0.5 + 0.5 * np.eye(50), reported=True), {}),
    ],
)
def test_a_study_makes_each_noise_and_recovers_it_from_one_fit(x, noise, options):
    settings = {"covariance": "auto", "replicates": 300}
    known = misspec.study("1 + 4*x", LINE, Fixed(x), noise, **settings, **options)
    assert known.table["coverage"].min() > 0.88
    drawn = known.scenario.draw(np.random.default_rng(0), 1)
    sigma = None if drawn.sigma is None else drawn.sigma.squeeze()
    one = misspec.fit(
        LINE, drawn.inputs.columns[0, 0], drawn.y[0], sigma, inputs="fixed", **options
    )
    guessed = misspec.study(one, **settings).table["variance"]
    assert np.sqrt(guessed / known.table["variance"]).tolist() == pytest.approx([1] * 3, rel=0.35)


def test_each_labelled_curve_has_its_own_sequence():
    rows = np.random.default_rng(9).permutation(300)
    table = {"x": np.tile(X[::2], 3)[rows], "run": np.repeat(["p", "q", "r"], 100)[rows]}
    y = autoregression(0.7, (200, 3, 100)).reshape(200, -1)[:, rows]
    assert coverage(misspec.fit_many("a[run] + b*x", table, y), 0) > 0.9
