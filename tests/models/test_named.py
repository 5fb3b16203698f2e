"""Each named model is the textbook's curve, and is found with no start."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import voigt_profile

import misspec
from misspec import InputError, models
from misspec.models import evaluate_text, names_in, split_formula

X, DOSES = np.linspace(0, 20, 150), np.repeat([0, *np.geomspace(0.01, 100, 13)], 2)
TIMES = np.sort(np.random.default_rng(0).uniform(2455000, 2456000, 70))


def gaussian(x, area, centre, width):
    return area * voigt_profile(x - centre, width / np.sqrt(8 * np.log(2)), 0)


def orbit(t, period, amplitude, e, omega, periastron):
    mean = 2 * np.pi * ((t - periastron) / period % 1)
    eccentric = np.array([brentq(lambda E, M=M: E - e * np.sin(E) - M, -1, 8) for M in mean])
    true = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(eccentric / 2))
    return amplitude * (np.cos(true + omega) + e * np.cos(omega))


with np.errstate(divide="ignore"):
    LOPSIDED = (1 + 3 * (2 / DOSES) ** 2) ** -0.5
    CASES = [
        (models.Peaks(2, baseline=1), X, 1 + 0.1 * X + gaussian(X, 9, 8, 3) + gaussian(X, 4, 11, 2),
         [1, 0.1, 9, 8, 3, 4, 11, 2]),
        (models.Peaks(shape="lorentzian", size="height"), X, 5 - 3 / (1 + (X - 7) ** 2),
         [5, -3, 7, 2]),
        (models.DoseResponse(), DOSES, 2 + 8 / (1 + (DOSES / 0.7) ** 1.4), [2, 10, 0.7, -1.4]),
        (models.DoseResponse(log=True), X - 15, 1 + 8 / (1 + 10 ** (8 - X)), [1, 9, -7, 1]),
        (models.DoseResponse(5), DOSES, 1 + 8 * LOPSIDED, [1, 9, 2, 2, 0.5]),
        (models.DoseResponse(5), DOSES, 9 - 8 * LOPSIDED, [1, 9, 2, -2, 0.5]),
        (models.MichaelisMenten(), X, 7 * X / (2 + X), [7, 2]),
        (models.Binding(hill=True, nonspecific=True), X, 7 * X**2 / (9 + X**2) + X / 10,
         [7, 3, 2, 0.1]),
        (models.Binding(2), DOSES, 3 * DOSES / (0.1 + DOSES) + 5 * DOSES / (9 + DOSES),
         [3, 0.1, 5, 9]),
        (models.Exponentials(2), X, 2 * np.exp(-X / 5) + 3 * np.exp(-2 * X) + 1, [3, 0.5, 2, 5, 1]),
        (models.DampedWave(), X, 2 * np.exp(-X / 6) * np.cos(np.pi * X - 2) + 1,
         [2, 6, 0.5, -2, 1]),
        (models.Growth(), X, 9 / (1 + np.exp(4 - X / 2)), [9, 0.5, 8]),
        (models.Growth("gompertz", True), X, 9 * np.exp(-np.exp(4 - X / 2)) + 1, [9, 0.5, 8, 1]),
        (models.Growth("richards"), X, 9 / (1 + 2 * np.exp(8 - X)) ** 0.5, [9, 1, 8, 2]),
        (models.PowerLaw(), X, 3 * X**1.5, [3, 1.5]),
        (models.BrokenLine(2), X, np.interp(X, [0, 5, 12, 20], [1, 11, 4, 8]),
         [1, 2, 5, -1, 12, 0.5]),
    ]  # fmt: skip


@pytest.mark.parametrize(("model", "x", "curve", "truth"), CASES, ids=lambda v: type(v).__name__)
def test_the_textbook_curve_is_found(model, x, curve, truth):
    y = curve + 1e-4 * np.ptp(curve) * np.random.default_rng(0).normal(size=len(x))
    fit = misspec.fit(model, x, y)
    assert_allclose(fit.params, truth, rtol=0.02)
    written = misspec.fit(repr(model).replace("(", "(x, ").replace(", )", ")"), x, y)
    assert list(written.names) == list(fit.names)
    assert_allclose(written.stderr, fit.stderr, rtol=1e-4)


@pytest.mark.parametrize("gamma", [0.0, 0.3, 2.0])
def test_a_voigt_peak_has_its_area_and_its_full_width(gamma):
    def curve(x):
        return 5 * voigt_profile(x - 9, 0.6, gamma)

    y = curve(X) + 1e-6 * np.random.default_rng(0).normal(size=150)
    fit = misspec.fit_many(models.Peaks(shape="voigt", baseline=None), X, [y])[0]
    width = 2 * brentq(lambda x: curve(9 + x) - curve(9) / 2, 0, 9)
    assert_allclose(fit.params, [5, 9, width, 2 * gamma / width], rtol=3e-4, atol=1e-4)


def test_overlapping_voigt_peaks():
    x, centres = np.linspace(0, 60, 300), [15, 21, 30, 36, 45]
    y = sum(
        a * voigt_profile(x - m, 1.2, 0.7) for a, m in zip([9, 5, 7, 3, 6], centres, strict=True)
    )
    y = y + 0.005 * np.random.default_rng(0).normal(size=300)
    fit = misspec.fit("Peaks(x, 5, voigt, lorentzian=share)", x, y)
    assert_allclose([fit[f"centre{k}"] for k in range(1, 6)], centres, atol=0.05)


@pytest.mark.parametrize("e", [0.1, 0.6])
def test_an_orbit(e):
    y = orbit(TIMES, 37.3, 50, e, 1.0, 2455400) + 8 + np.random.default_rng(0).normal(size=70)
    fit = misspec.fit(models.Keplerian(), TIMES, y)
    values = [fit[name] for name in ("period", "amplitude", "eccentricity", "omega", "offset")]
    assert_allclose(values, [37.3, 50, e, 1, 8], rtol=0.1)
    assert_allclose(fit.fitted, orbit(TIMES, *fit.params[:5]) + fit["offset"], atol=1e-6)


@pytest.mark.parametrize("text", ["Peaks(x, shape=voigt, size=height)", "Keplerian(x)"])
def test_the_derivatives_of_special_functions(text):
    truth = dict(zip(names_in(text)[1:], [9, 4, 0.6, 2, 0.4, 1], strict=False))
    y = evaluate_text(text, truth | {"x": X}) + 0.02 * np.sin(X**2)

    def opaque(x, *params):
        return evaluate_text(text, dict(zip(truth, params, strict=True)) | {"x": np.asarray(x)})

    exact, differenced = (
        misspec.fit(model, X, y, start=list(truth.values()), restarts=0, covariance="hc0")
        for model in (text, opaque)
    )
    assert_allclose(exact.stderr, differenced.stderr, rtol=1e-3)


def test_named_models_are_terms_of_an_expression():
    y = gaussian(X, 4, 6, 1) + 2 / (1 + (X - 14) ** 2) + 5 * np.exp(-X / 9)
    table = pd.DataFrame({"t": X, "y": y, "centre1": 0.0})
    text = "y ~ peaks(t, baseline=none) + Peaks(t, 1, 'lorentzian', none) + b*exp(-t/tau)"
    fit = misspec.fit(text, table)
    assert " ".join(fit.names) == "area1 centre1 width1 area1_2 centre1_2 width1_2 b tau"
    assert_allclose(fit.params, [4, 6, 1, 2 * np.pi, 14, 2, 5, 9], rtol=1e-6)


def test_parameters_can_be_replaced_and_labelled():
    assert names_in("dose_response(log(d), bottom=0, top=2*h, ec50[drug])") == (
        *("d", "h", "ec50[drug]", "slope"),
    )
    assert names_in("Peaks(x, 2, width=w, area[s])")[3:] == (
        *("area1[s]", "centre1", "area2[s]", "centre2"),
    )
    assert names_in("Growth(rate)") == ("rate", "capacity", "rate_2", "inflection")
    assert split_formula("Peaks(x, shape=voigt)") == ("", "Peaks(x, shape=voigt)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Peaks(x, shape=square)", "shape must be one of"),
        ("Peaks(x, 1000)", "number of peaks"),
        ("Peaks(x, 400)", "number of parameters"),
        ("Peaks(x, middle=3)", "no option or parameter 'middle'"),
        ("MichaelisMenten(x, 2)", "no more than 0"),
        ("Polynomial(x)", "degree"),
        ("Peaks(x, 2", "its end"),
        ("Peaks(x,", "its end"),
        ("Peaks(t)", "uses none of the inputs"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        misspec.fit(text, X, X)
