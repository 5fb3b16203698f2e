import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import optimize, stats

import misspec
from misspec import FitWarning, InputError

X = np.linspace(0, 10, 50)
NOISE = np.random.default_rng(0).normal(size=50)
SHORT = np.array([0.5, 1, 2, 4, 8, 16])
BOD = "demand ~ A*(1 - exp(-k*Time))"


@pytest.fixture(scope="module")
def lab(data):
    return lambda name: pd.read_csv(data / "lab" / f"{name}.csv")


def saturation(seed, **options):
    y = SHORT / (2 + SHORT) + 0.04 * np.random.default_rng(seed).normal(size=6)
    return misspec.fit("v*x/(k + x)", SHORT, y, start=[1, 2], **options)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_classical_limits_are_where_an_independent_refit_reaches_the_f_quantile(seed):
    fit = saturation(seed, covariance="isj")

    def excess(k):
        rss = np.linalg.lstsq((SHORT / (k + SHORT))[:, None], fit.y)[1][0]
        return rss / fit.rss - 1 - stats.f.ppf(0.95, 1, 4) / 4

    expected = [optimize.brentq(excess, fit["k"], end) for end in (0, 1e3)]
    assert_allclose(fit.conf_int()[1], expected, rtol=0, atol=0.01 * fit.stderr[1])


def test_the_limits_are_those_of_r(lab):
    dnase = lab("dnase").query("Run == 1")
    for formula, table, name, expected, within in [
        # R interpolates its profile, and is off by this much on these six rows.
        (BOD, lab("bod"), "A", [14.08, 38.48], 0.04),
        (BOD, lab("bod"), "k", [0.136, 1.810], 0.005),
        ("rootl ~ c + (d - c)/(1 + (conc/e)^b)", lab("ryegrass"), "e", [2.691, 3.475], 0.001),
        ("density ~ A + (B - A)/(1 + exp((m - log(conc))/s))", dnase, "m", [1.313, 1.784], 0.001),
    ]:
        frame = misspec.fit(formula, table, covariance="isj").to_frame()
        assert_allclose(frame.loc[name, ["lower", "upper"]], expected, rtol=0, atol=within)


def test_six_points_give_positive_limits_and_a_continuous_band(lab):
    fit = misspec.fit(BOD, lab("bod"))
    assert fit.conf_int(method="wald").min() < 0 < fit.conf_int().min()
    band = fit.predict(np.linspace(0.5, 10, 2000))
    for side in (band.upper - band.value, band.value - band.lower):
        assert side.min() > 1.5 and np.abs(np.diff(side)).max() < 0.05


def test_a_linear_problem_keeps_its_symmetric_intervals():
    fit = misspec.fit("a + b*x", X, X + NOISE * X)
    assert_allclose(fit.conf_int(), fit.conf_int(method="wald"))
    assert_allclose(fit.region(), fit.region(method="wald"))
    with pytest.raises(InputError, match="method"):
        fit.conf_int(method="bca")
    with pytest.raises(InputError, match="points must be"):
        fit.region(points=10**9)


def test_many_rows_of_a_wrong_model_bring_the_profile_to_the_robust_error():
    x = np.random.default_rng(1).uniform(0, 4, 20_000)
    fit = misspec.fit("a*exp(-b*x)", x, np.exp(-3 * x) + np.exp(-x / 2), covariance="hc3")
    assert_allclose(np.diff(fit.conf_int()), np.diff(fit.conf_int(method="wald")), rtol=1e-3)


def test_a_ratio_gets_fiellers_interval():
    fit = misspec.fit("a + b*x", X, 2 + 0.2 * X + NOISE, covariance="isj")
    (a, b), cov, square = fit.params, fit.cov, stats.f.ppf(0.95, 1, 48)
    quadratic = np.array([b * b, -2 * a * b, a * a]) - square * np.array(
        [cov[1, 1], -2 * cov[0, 1], cov[0, 0]]
    )
    ratio = fit.derive("a/b")
    assert_allclose([ratio.lower, ratio.upper], np.sort(np.roots(quadratic)), rtol=1e-3)


def test_limits_are_one_sided_where_the_data_are():
    slow = misspec.fit("a*exp(-x/tau)", X, 5 - 0.16 * X + NOISE, start=[5, 100], covariance="hc3")
    (low, high), rate = slow.conf_int()[1], slow.derive("1/tau")
    assert 0 < low < slow["tau"] and high == np.inf and rate.upper == pytest.approx(1 / low, 0.01)
    with pytest.warns(FitWarning, match="At a bound"):
        held = misspec.fit(
            "a + b*x", X, NOISE - 0.16 * X, bounds={"b": (0, None)}, covariance="hc3"
        )
    low, high = held.conf_int()[1]
    assert low == 0 and 0 < high < 0.2


@pytest.mark.filterwarnings("ignore::misspec.FitWarning")
@pytest.mark.parametrize("model", ["(a + b)*x", "a*b*x"])
def test_parameters_that_stand_in_for_each_other_have_no_limits(model):
    assert np.isinf(misspec.fit(model, X, X + NOISE, start=[1, 1]).conf_int()).all()


def test_a_width_does_not_jump_to_its_mirror_image():
    y = NOISE - 0.08 * X
    fit = misspec.fit("c + x/s^2", X, y, start=[0, 5], covariance="isj")
    steepest = misspec.fit("c + b*x", X, y, covariance="isj").conf_int()[1, 1]
    assert fit.conf_int(method="wald")[1, 0] < 0
    assert_allclose(fit.conf_int()[1], [steepest**-0.5, np.inf], rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "proportional"}, {"loss": "robust"}, {"covariance": "hc3"}]
)
def test_the_p_value_agrees_with_the_interval(options):
    x = X[::4]
    fit = misspec.fit("a*exp(-k*x)", x, np.exp(-x / 3) * (1 + 0.2 * NOISE[::4]), **options)
    for method in ("profile", "wald"):
        found = fit.derive("log(2)/k", 0.9, method)
        for end in (found.lower, found.upper):
            assert fit.derive("log(2)/k", null=end, method=method).pvalue == pytest.approx(
                0.1, 0.03
            )


def test_a_slope_has_the_p_value_of_the_t_test():
    fit = misspec.fit("a + b*x", X, NOISE, covariance="isj")
    assert fit.derive("b").pvalue == pytest.approx(stats.linregress(X, NOISE).pvalue)


def test_a_batch_covers_and_equals_its_single_fits():
    y = SHORT / (4 + SHORT) + 0.06 * np.random.default_rng(2).normal(size=(500, 6))
    y[1] = np.nan
    fits = misspec.fit_many("v*x/(k + x)", SHORT, y, start=[1, 4])
    ends, outlines = fits.conf_int(), fits.region()
    assert 0.93 < np.mean((ends[:, 1, 0] < 4) & (ends[:, 1, 1] > 4)) < 0.99
    assert np.mean(ends[:, 1, 0] < 0) < np.mean(fits.conf_int(method="wald")[:, 1, 0] < 0) / 5
    assert np.mean([Path(outline).contains_point((1, 4)) for outline in outlines]) > 0.93
    assert np.isnan(ends[1]).all()
    assert_allclose(ends[7], fits[7].conf_int(), rtol=1e-6)


def test_a_line_is_inverted_as_in_the_textbooks():
    fit = misspec.fit("a + b*x", X, 1 + 0.5 * X + NOISE, covariance="isj")
    (a, b), cov, square = fit.params, fit.cov, stats.f.ppf(0.95, 1, 48)
    for replicates in (1, 3):
        gap, noise = 3 - a, fit.rss / 48 / replicates
        quadratic = np.array([b * b, -2 * b * gap, gap * gap]) - square * np.array(
            [cov[1, 1], 2 * cov[0, 1], cov[0, 0] + noise]
        )
        reading = fit.invert(3, replicates=replicates)
        assert reading.value == pytest.approx(gap / b) and reading.status == "ok"
        assert_allclose([reading.lower, reading.upper], np.sort(np.roots(quadratic)), atol=0.01)


def test_readings_off_the_curve_are_named():
    fit = saturation(0)
    with pytest.warns(FitWarning, match="1 below-range, 2 above-range"):
        reading = fit.invert([0.05, 0.5, 0.95, 5, np.nan])
    assert list(reading.status) == ["below-range", "ok", "above-range", "above-range", "missing"]
    assert_allclose(fit(reading.value[:3]), [0.05, 0.5, 0.95])
    assert np.isnan(reading.value[3:]).all() and reading.upper[2] == np.inf
    assert list(reading.in_range) == [False, True, False, False, False]
    with pytest.warns(FitWarning, match="ambiguous"):
        twice = misspec.fit("a + b*x + c*x^2", X, (X - 5) ** 2 + NOISE).invert(9)
    assert np.isnan(twice.value) and twice.lower < 2 and twice.upper > 8


def test_other_inputs_are_held_while_one_is_read():
    fit = misspec.fit("a*u + b*v", {"u": X, "v": NOISE**2}, X + 2 * NOISE**2 + NOISE / 100)
    assert fit.invert(7, at={"v": 1}).value == pytest.approx(5, abs=0.01)
    with pytest.raises(InputError, match="all but one"):
        fit.invert(7)


def test_a_dose_of_zero_leaves_weights_that_follow_the_fit_their_errors():
    x = np.append(0, SHORT).repeat(2)
    y = (0.1 + x / (2 + x)) * (1 + 0.02 * NOISE[:14])
    fit = misspec.fit("c + v/(1 + (k/x)^h)", x, y, weights="proportional")
    assert fit.status == "ok" and np.isfinite(fit.conf_int()).all()


def test_a_new_count_has_the_noise_of_its_own_level():
    x = np.linspace(0, 5, 300)
    counts = np.random.default_rng(3).poisson(1000 * np.exp(-x))
    new = misspec.fit("a*exp(-k*x)", x, counts, weights="counts").predict(
        [0, 5], interval="observation"
    )
    assert_allclose(new.stderr, np.sqrt(new.value), rtol=0.2)


def test_a_model_tied_to_its_own_rows_has_no_inverse():
    fit = misspec.fit(lambda x, a, b: a + b * np.cumsum(x), X, np.cumsum(X) + NOISE, start=[0, 1])
    with pytest.raises(InputError, match="no inverse"):
        fit.invert(100)


def test_a_few_rows_in_regular_steps_are_not_taken_as_sampled():
    x = np.arange(7.0)
    y = np.exp(-x) + 0.05 * np.random.default_rng(4).normal(size=(1000, 7))
    lower, upper = misspec.fit_many("a*exp(-k*x)", x, y, start=[1, 1]).conf_int()[:, 1].T
    assert 0.93 < np.mean((lower < 1) & (upper > 1)) < 0.98 and np.mean(lower < 0) < 0.01
    uneven = np.array([0, 0.3, 1.9, 2.4, 4.4, 4.6, 6])
    assert (
        misspec.fit("a*exp(-k*x)", uneven, np.exp(-uneven) + NOISE[:7] / 20).covariance == "random"
    )


def test_a_jump_keeps_its_interval_under_serial_errors():
    fit = misspec.fit("where(x < edge, low, high)", X, 2.0 * (X > 4) + NOISE, covariance="serial")
    assert np.diff(fit.conf_int()[0]) > 3 * fit.stderr[0] > 0


@pytest.mark.filterwarnings("ignore::misspec.FitWarning")
def test_a_parameter_without_an_error_has_no_limit_at_its_estimate():
    time = [0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 18]
    y = np.random.default_rng(0).normal(size=(40, 10))
    fits = misspec.fit_many("A*(exp(-k1*x) - exp(-k2*x))", time, y)
    flat = np.isinf(fits.stderr[:, 0]) & (fits.status == "unidentifiable")
    assert flat.any()
    assert np.isinf(fits.conf_int()[flat, 0]).any(-1).all()


@pytest.mark.filterwarnings("ignore::misspec.FitWarning")
@pytest.mark.parametrize("level", [0.0, 3.0])
def test_a_flat_line_without_noise_sets_no_limit_on_a_decay_time(level):
    fit = misspec.fit("a*exp(-x/tau) + c", X, np.full(len(X), level))
    assert fit.conf_int()[1].tolist() == [-np.inf, np.inf]
