"""Fits reach the deepest minimum with no start, or with one that leads elsewhere."""

import nist
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import misspec
from misspec.models import evaluate_text
from misspec.solve.roles import find_roles
from misspec.solve.search.heats import heats
from misspec.solve.search.parting import parted


def simulated(text, x, truth, noise, seed=0):
    y = evaluate_text(text, truth | {"x": x})
    y = y + noise * np.random.default_rng(seed).normal(size=len(x))
    return y, misspec.fit_many(text, x, [y], start=truth, restarts=0).rss[0]


def peaks(count, dips=()):
    text = "c + b*x" + "".join(f" + a{k}*exp(-((x - m{k})/s{k})^2)" for k in range(count))
    truth = {"c": 2, "b": 0.01}
    for k in range(count):
        truth |= {f"a{k}": 4 + 3 * k % 5, f"m{k}": 20 + 9 * k, f"s{k}": 3.5 + k % 2}
        truth[f"a{k}"] *= -1 if k in dips else 1
    return text, np.linspace(0, 35 + 9 * count, 300), truth, 0.05


MELTING = "(an + bn*x + (au + bu*x)*exp(H/8.314*(1/Tm - 1/x)))/(1 + exp(H/8.314*(1/Tm - 1/x)))"
CASES = {
    "4 peaks": peaks(4),
    "8 peaks": peaks(8),
    "peaks and dips": peaks(6, (1, 4)),
    "narrow dip": (
        "c - d*exp(-((x - m)/s)^2)", np.arange(3000.0), {"c": 50, "d": 10, "m": 2113, "s": 4}, 1
    ),
    "faint line": (
        "c + a*exp(-((x - m)/s)^2)", np.arange(1e5), {"c": 0, "a": 1.5, "m": 41234, "s": 40}, 1
    ),
    "melting": (
        MELTING,
        np.linspace(280, 365, 70),
        {"an": 10, "bn": -0.01, "au": 1, "bu": 0.004, "H": 3e5, "Tm": 325},
        0.05,
    ),
    "calendar years": ("a*exp(b*x)", np.arange(2000.0, 2021), {"a": 1e-193, "b": np.log(1.25)}, 2),
    "broken line": (
        "where(x < k, a + b*x, a + b*k + c*(x - k))",
        np.linspace(0, 10, 50),
        {"k": 7.3, "a": 1, "b": 0.1, "c": -2},
        0.1,
    ),
    "two waves": (
        "a*sin(u*x + p) + b*sin(v*x + q)",
        np.sort(np.random.default_rng(0).uniform(0, 100, 400)),
        {"a": 2, "u": 5.1, "p": 1, "b": 1, "v": 0.83, "q": -2},
        0.5,
    ),
    "product of waves": (
        "a*sin(u*x + p)*sin(v*x + q)",
        np.linspace(0, 10, 300),
        {"a": 2, "u": 21, "p": 1, "v": 3.1, "q": 0.5},
        0.2,
    ),
    "a wave faster than its sparse rows": (
        "a*sin(2*pi*x/period + p)",
        np.random.default_rng(0).uniform(0, 1000, 50),
        {"a": 1, "period": 3.71, "p": 1},
        0.2,
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_no_start_is_needed(case):
    text, x, truth, noise = CASES[case]
    y, least = simulated(text, x, truth, noise)
    fit = misspec.fit(text, x, y)
    assert fit.rss <= least * (1 + 1e-6)
    assert np.all((fit.stderr > 0) & (fit.stderr < np.inf))


@pytest.mark.parametrize("name", nist.NONLINEAR)
def test_nist_with_no_start(data, name):
    reference = nist.nonlinear(data, name)
    known = {f"b{k + 1}": value for k, value in enumerate(reference.params)}
    least = np.sum((reference.y - evaluate_text(reference.model, reference.x | known)) ** 2)
    assert misspec.fit(reference.model, reference.x, reference.y).rss <= 1.0001 * least + 1e-20


@pytest.mark.parametrize("rate", [0.25, -0.25])
def test_growth_on_calendar_years_has_the_rate_and_errors_of_centred_years(rate):
    x = np.arange(2000.0, 2021)
    y = (1 + rate) ** (x - 2000) * (1 + 0.02 * np.random.default_rng(0).normal(size=21))
    centred = misspec.fit("a*exp(b*x)", x - 2000, y, covariance="isj")
    for start in (None, [1, 0.1]):
        fit = misspec.fit("a*exp(b*x)", x, y, start=start, covariance="isj")
        assert_allclose([fit["b"], fit.stderr[1]], [centred["b"], centred.stderr[1]], rtol=1e-4)
        assert_allclose(fit.stderr[0] / fit["a"], 2000 * centred.stderr[1], rtol=0.02)


def wave(x, a, frequency, phase):
    return a * np.sin(2 * np.pi * frequency * x + phase)


@pytest.mark.parametrize("function", [wave, lambda x, a, f, p: wave(np.asarray(x), a, f, p)])
def test_a_start_in_a_side_minimum_is_left(function):
    x, rng = np.linspace(0, 8, 120), np.random.default_rng(0)
    y = wave(x, 5, 0.45, rng.uniform(0, 6.3, (8, 1))) + rng.normal(size=(8, 120))
    assert_allclose(misspec.fit_many(function, x, y, start=[5, 0.3, 0]).params[:, 1], 0.45, 0.03)
    assert_allclose(misspec.curve_fit(function, x, y[0], [5, 0.3, 0])[0][:2], [5, 0.45], 0.1)
    assert misspec.fit_many(function, x, y, start=[5, 0.3, 0], restarts=0).rss.max() > 1000


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_an_alias_that_fits_better_by_luck_is_not_preferred(jitter):
    rng = np.random.default_rng(0)
    x = np.repeat(np.sort(rng.choice(60, 20, replace=False)), 3) + jitter * rng.normal(size=60)
    y = wave(x, 1, 0.13, rng.uniform(0, 6.3, (8, 1))) + 0.4 * rng.normal(size=(8, 60))
    assert_allclose(misspec.fit_many(wave, x, y)["frequency"], 0.13, 0.05)


@pytest.mark.parametrize("seed", range(4))
def test_fringes_on_a_grid_are_the_slowest_of_their_aliases(seed):
    x, z = np.indices((30, 25)).reshape(2, -1) + 0.3
    y = 3 * np.sin(0.9 * x - 0.5 * z + 1) + np.random.default_rng(0).normal(size=750)
    fit = misspec.fit("a*sin(u*x + v*z + p)", {"x": x, "z": z}, y, seed=seed)
    assert_allclose(np.abs(fit.params[:3]), [3, 0.9, 0.5], 0.05)


def test_a_start_picks_its_own_alias():
    x = np.arange(50.0)
    y = wave(x, 1, 1.16, 0) + wave(x, 0.3, 0.31, 0)
    assert misspec.fit(wave, x, y, start={"frequency": 1.158})["frequency"] == pytest.approx(
        1.16, 0.01
    )


def test_a_firm_fit_of_a_wrong_model_is_not_searched(monkeypatch):
    monkeypatch.delattr("misspec.solve.doubt.explore")
    x = np.linspace(0, 4, 100)
    y = 1 / (1 + ((x - 2) / 0.2) ** 2) + 0.003 * np.random.default_rng(0).normal(size=100)
    fit = misspec.fit("a*exp(-((x - m)/s)^2) + c", x, y, start=[1, 2, 0.3, 0])
    assert fit.rss > 10 * 100 * 0.003**2


def test_a_firm_wave_on_even_rows_is_not_searched(monkeypatch):
    monkeypatch.delattr("misspec.solve.doubt.explore")
    x = np.linspace(0, 8, 120)
    y = wave(x, 5, 0.45, -0.01) + wave(x, 0.5, 0.9, 1)
    assert misspec.fit(wave, x, y, start=[4, 0.44, 0]).rss > 10


def test_a_wrong_period_on_sparse_rows_is_left():
    text, x, truth, noise = CASES["a wave faster than its sparse rows"]
    y = np.tile(simulated(text, x, truth, noise)[0], (20, 1))
    fits = misspec.fit_many(text, x, y, start=truth | {"period": np.linspace(2, 6, 20)})
    assert_allclose(fits["period"], truth["period"], 1e-3)


def test_a_firm_trend_does_not_vouch_for_the_wave_on_it():
    text = "a + b*exp((x - 1960)/tau) + s*sin(2*pi*x/P) + c*cos(2*pi*x/P)"
    x, truth = np.arange(1960, 1980, 0.1), {"a": 260, "b": 55, "tau": 20, "s": 2.5, "P": 1, "c": 1}
    y = np.tile(simulated(text, x, truth, 0.3)[0], (3, 1))
    assert_allclose(misspec.fit_many(text, x, y, start=truth | {"P": [0.7, 1.4, 2]})["P"], 1, 1e-3)


def test_a_peak_that_a_start_led_into_the_background_is_put_back():
    text, x = "a/(1 + ((x - m)/s)^2) + b*exp(-x/t)", np.linspace(0, 100, 300)
    truth = {"a": 2, "m": 30, "s": 2, "b": 20, "t": 30}
    y = np.array([simulated(text, x, truth, 0.4, seed)[0] for seed in range(8)])
    assert_allclose(misspec.fit_many(text, x, y, start=[-0.4, 62, 30, 20, 33])["m"], 30, 0.03)


def test_a_start_in_the_mirror_image_of_a_shape_is_left():
    text, x = "c + a*exp(-exp(k*(m - x)))", np.linspace(0, 40, 60)
    y, least = simulated(text, x, {"c": 0, "a": 1, "k": 0.3, "m": 15}, 0.01)
    assert misspec.fit(text, x, y, start=[1, -1, -0.3, 20]).rss <= least * (1 + 1e-6)


def test_curve_fit_finds_a_narrow_line_from_its_start_of_ones():
    def line(x, c, d, m, s):
        return c - d * np.exp(-(((x - m) / s) ** 2))

    text, x, truth, noise = CASES["narrow dip"]
    popt, _ = misspec.curve_fit(line, x, simulated(text, x, truth, noise)[0])
    assert_allclose(popt, list(truth.values()), rtol=0.2)


def test_a_weak_line_at_the_start_is_not_given_up_for_noise():
    x, rng = np.arange(400.0), np.random.default_rng(0)
    y = 1.2 * np.exp(-(((x - 100) / 5) ** 2)) + rng.normal(size=(20, 400))
    options = {"start": {"a": 1, "m": 100}, "fixed": {"s": 5}}
    fits, local = (
        misspec.fit_many("a*exp(-((x - m)/s)^2)", x, y, restarts=n, **options) for n in (None, 0)
    )
    assert_allclose(fits["m"][local.status == "ok"], local["m"][local.status == "ok"])


@pytest.mark.parametrize("height", [1, 3, 8])
def test_a_start_may_pick_one_peak_among_several(height):
    def peak(x, a, m, s, c):
        return a * np.exp(-(((x - m) / s) ** 2)) + c

    x = np.linspace(0, 100, 500)
    y = peak(x, height, 30, 1.5, 0) + peak(x, 10, 70, 1, 1)
    y += 0.05 * np.random.default_rng(0).normal(size=500)
    for centre in (30, 70):
        assert misspec.curve_fit(peak, x, y, [2, centre, 1, 1])[0][1] == pytest.approx(centre, 1e-2)
    assert misspec.curve_fit(peak, x, y, [2, 5, 1, 1])[0][0] > 5


def masked_step(x, edge, low, high):
    y = np.full(len(x), high)
    y[x < edge] = low
    return y


@pytest.mark.parametrize("start", [None, [2, 0, 1]])
@pytest.mark.parametrize("model", ["where(x < edge, low, high)", masked_step])
def test_a_step_has_the_best_edge_and_an_error(model, start):
    x = np.linspace(0, 10, 101)
    y = np.where(x < 6.33, 1.0, 3.0) + 0.7 * np.random.default_rng(3).normal(size=101)
    sums = [y[:k].var() * k + y[k:].var() * (101 - k) for k in range(1, 101)]
    fit, best = misspec.fit(model, x, y, start=start), np.argmin(sums)
    assert fit.status == "ok"
    assert_allclose([fit.rss, fit["edge"]], [sums[best], x[best] + 0.05])
    lower, upper = fit.conf_int()[0]
    assert 5.5 < lower < 6.33 < upper < 7.2


def test_the_interval_of_an_edge_covers():
    x, rng = np.linspace(0, 10, 80), np.random.default_rng(0)
    edges = rng.uniform(3, 7, 300)
    y = (x > edges[:, None]) + 0.5 * rng.normal(size=(300, 80))
    lower, upper = misspec.fit_many("where(x < edge, low, high)", x, y).conf_int()[:, 0].T
    assert np.mean((lower < edges) & (edges < upper)) > 0.92
    assert np.median(upper - lower) < 1.2


def test_a_result_does_not_depend_on_its_neighbours_in_a_batch():
    text, x, truth, noise = peaks(2)
    y = np.array([simulated(text, x, truth, noise, seed)[0] for seed in range(3)])
    y[1] = np.sin(x)
    assert_allclose(misspec.fit_many(text, x, y).params[2], misspec.fit(text, x, y[2]).params, 1e-6)


def test_data_too_small_to_square_are_refused():
    x, y = np.arange(10.0), 1e-160 * (np.arange(10.0) + np.arange(10) % 2)
    with pytest.raises(misspec.InputError, match="rescale"):
        misspec.fit("a + b*x", x, y)
    assert list(misspec.fit_many("a + b*x", x, [y, y * 1e160]).status) == ["not-finite", "ok"]


@pytest.mark.parametrize("kind", [np.asarray, pd.Series, pd.Index, list])
def test_curve_fit_names_dates(kind):
    dates, y = pd.date_range("2020-01-01", periods=10), np.arange(10.0) ** 1.1
    with pytest.raises(misspec.InputError, match="dates"):
        misspec.curve_fit(lambda x, a, b: a + b * x, kind(dates), y)
    popt, _ = misspec.curve_fit(lambda x, a, b: a + b * (x - x[0]).days, dates, y)
    assert_allclose(popt, np.polyfit(np.arange(10), y, 1)[::-1])


def test_a_network_that_is_still_improving_says_so():
    x = np.linspace(0, 4, 200)  # Ever larger weights come ever closer to a parabola.
    with pytest.warns(misspec.FitWarning, match="did not converge"):
        misspec.fit(misspec.models.Network(2), x, x**2)


def test_two_peaks_that_cancel_are_parted():
    text, x, truth, noise = peaks(2)
    y, least = simulated(text, x, truth, noise)
    merged = truth | {"a0": 1e4, "m0": 25.0, "s0": 6.0, "a1": 6 - 1e4, "m1": 25.001, "s1": 5.999}
    problems = misspec.fit(text, x, y, start=truth).blocks[0].sample.problems
    start = np.array([[merged[name] for name in problems.model.names]])
    roles = find_roles(problems)
    ends = heats(problems, parted(problems, roles, start), roles.linear)
    assert ends.rss.min() < 1.001 * least
