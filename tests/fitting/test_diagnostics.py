"""Diagnostics, comparisons and regions find what was planted."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import misspec
from misspec.models import Polynomial

X = np.linspace(0, 1, 100)
NOISE = 0.05 * np.random.default_rng(0).normal(size=100)
LINE = "a + b*x"


@pytest.mark.parametrize(
    ("check", "x", "y", "sigma", "advice"),
    [
        ("lack_of_fit", X, X**2 + NOISE, None, "pattern"),
        ("lack_of_fit", X, X + 0.1 * np.sin(70 * X) + NOISE, None, "pattern"),
        ("correlation", X, X + NOISE + np.roll(NOISE, 1), None, "alike"),
        ("uneven_noise", X, X + NOISE * 3 * X, None, "size changes"),
        ("sigma_depends_on_inputs", X, X + NOISE, 0.04 + 0.02 * X, "Sigma changes"),
        ("sigma_misreported", X, X + NOISE, 0.01, "times sigma"),
        ("outliers", X, X + NOISE + (np.arange(100) == 17), None, "Row 17"),
        ("leverage", np.append(X[:-1], 30), X + NOISE, None, "Row 99"),
        ("identifiability", X + 1e4, X + NOISE, None, "stand in"),
    ],
)
def test_each_check_finds_its_fault(check, x, y, sigma, advice):
    found = misspec.fit(LINE, x, y, sigma).diagnose()[check]
    assert found.flagged
    assert advice in found.advice
    assert not misspec.fit(LINE, X, X + NOISE, 0.05).diagnose()[check].flagged


def test_misfit_is_not_blamed_on_sigma():
    sigma = np.where(np.arange(100) % 10, 0.05, 0.005)
    found = misspec.fit(LINE, X, X**2 + NOISE * sigma / 0.05, sigma).diagnose()
    assert found.lack_of_fit.flagged
    assert not found.sigma_misreported.flagged


def test_the_outlier_statistic_matches_statsmodels():
    peer = sm.OLS(NOISE, sm.add_constant(X)).fit().outlier_test("sidak")
    found = misspec.fit(LINE, X, NOISE).diagnose().outliers
    assert_allclose([found.statistic, found.pvalue], [np.abs(peer[:, 0]).max(), peer[:, 2].min()])


def test_notes_point_to_fixed_inputs_only_for_designs_with_misfit():
    def points_there(x, y):
        return 'inputs="fixed"' in " ".join(misspec.fit(LINE, x, y).notes())

    scattered = np.random.default_rng(1).uniform(size=100)
    assert points_there(X, X**2 + NOISE)
    assert points_there(X.round(1), X**2 + NOISE)
    assert not points_there(X, X + NOISE)
    assert not points_there(scattered, scattered**2 + NOISE)


def test_compare_tests_nested_models_and_reports_the_left_out_error():
    y = X**2 + NOISE
    models = [Polynomial(1), Polynomial(2), Polynomial(3), "a*sin(b*x) + c*exp(x)"]
    table = misspec.compare(*(misspec.fit(model, X, y) for model in models))
    errors = [
        y[k] - np.polyval(np.polyfit(np.delete(X, k), np.delete(y, k), 1), X[k]) for k in range(100)
    ]
    assert table["loo_error"][0] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert table["nested"].fillna(-1).tolist() == [-1, 0, 1, -1]
    assert table["pvalue"][1] < 1e-6 < 0.05 < table["pvalue"][2]
    with pytest.raises(misspec.InputError, match="same y"):
        misspec.compare(misspec.fit(LINE, X, y), misspec.fit(LINE, X, -y))


@pytest.mark.parametrize("covariance", ["auto", "isj", "matched", "nu2"])
def test_the_region_is_where_the_joint_test_turns(covariance):
    fit = misspec.fit(Polynomial(2), X, X**2 + NOISE, covariance=covariance)
    for c2, c0 in fit.region(["c2", "c0"], level=0.9, points=7):
        assert fit.wald_test({"c0": c0, "c2": c2}).pvalue == pytest.approx(0.1, abs=0.002)


def test_a_monotone_quantity_has_the_transformed_interval():
    fit = misspec.fit("a*exp(-k*x) + c", X, np.exp(-3 * X) + NOISE, fixed={"c": 0})
    for quantity in (
        "log(2)/k + c",
        lambda a, k, c: np.log(2) / k,
        lambda a, k, c: np.log(2) / float(k),
    ):
        half_life = fit.derive(quantity)
        assert_allclose([half_life.upper, half_life.lower], np.log(2) / fit.conf_int()[1], 1e-4)


def test_exports():
    fit = misspec.fit("a + delta*x", X, X + NOISE)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["params"] == list(fit.params)
    assert fit.to_frame().loc["delta", "stderr"] == fit.stderr[1]
    fits = misspec.fit_many("a + delta*x", X, [X + NOISE, NOISE])
    assert_allclose(fits.to_frame()["delta"], fits["delta"])
    assert [each.params[1] for each in fits[::-1]] == list(fits.params[::-1, 1])
