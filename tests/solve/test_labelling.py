"""Parts of a model that can change places are labelled one way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import misspec
from misspec.models import evaluate_text

TIMES, DOSES = np.linspace(0, 20, 80), np.geomspace(0.01, 100, 24)
DECAYS = "a1*exp(-x/t1) + a2*exp(-x/t2)"


def fitted(text, x, truth, model=None, **options):
    y = evaluate_text(text, truth | {"x": x})
    y = y + 1e-3 * np.ptp(y) * np.random.default_rng(0).normal(size=(12, len(x)))
    return misspec.fit_many(model or text, x, y, **options)


@pytest.mark.parametrize(
    ("text", "x", "usual"),
    [
        (DECAYS, TIMES, {"a1": 1, "t1": 0.7, "a2": 3, "t2": 6}),
        ("a*(f*exp(-k1*x) + (1 - f)*exp(-k2*x))", TIMES, {"a": 2, "f": 0.3, "k1": 0.1, "k2": 2}),
        ("a*exp(-fast*x) + b*exp(-slow*x)", TIMES, {"a": 1, "fast": 2, "b": 2, "slow": 0.1}),
        ("c + (d - c)/(1 + (x/e)^b)", DOSES, {"c": 9, "d": 1, "e": 2, "b": 1.3}),
        ("c + span/(1 + (x/e)^b)", DOSES, {"c": 9, "span": -8, "e": 2, "b": 1.3}),
        ("bottom + (top - bottom)/(1 + (e/x)^h)", DOSES, {"bottom": 1, "top": 9, "e": 2, "h": -1}),
        ("ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))", TIMES, {"ka": 1.5, "V": 30, "ke": 0.1}),
        ("a*sin(w*x + p) + c", TIMES, {"a": 2, "w": 1.7, "p": -2.5, "c": 1}),
        ("a*cos(2*pi*(x - peak)/T)", TIMES + 100, {"a": 2, "peak": 102, "T": 3}),
        (
            "a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2)",
            TIMES,
            {"a": 1, "m": 6, "s": 2, "b": 5, "n": 12, "t": 1},
        ),
    ],
)
def test_the_usual_labelling(text, x, usual):
    fits = fitted(text, x, usual)
    assert_allclose(fits.params, np.tile(list(usual.values()), (12, 1)), rtol=0.1)
    assert np.ptp(fits.params, 0).max() < 1.5


def opaque_decays(x, a1, t1, a2, t2):
    return a1 * np.exp(-np.asarray(x) / t1) + a2 * np.exp(-x / t2)


@pytest.mark.parametrize("model", [DECAYS, opaque_decays])
@pytest.mark.parametrize(
    "start", [{"t1": 5}, {"t1": 3, "t2": 2.9}, [1, 3, 3, 2.9], [9, 1e3, 1, 90]]
)
def test_the_start_decides(model, start):
    fits = fitted(DECAYS, TIMES, {"a1": 1, "t1": 0.7, "a2": 3, "t2": 6}, model, start=start)
    assert_allclose(fits.params, np.tile([3, 6, 1, 0.7], (12, 1)), rtol=0.1)


def test_bounds_come_before_the_usual_order():
    fits = fitted(DECAYS, TIMES, {"a1": 1, "t1": 0.7, "a2": 3, "t2": 6}, bounds={"t2": (0, 2)})
    assert_allclose(fits["t1"], 6, rtol=0.1)


def test_absorption_is_the_faster_in_every_subject(data):
    table = pd.read_csv(data / "lab" / "theoph.csv")
    x = {name: table[name].to_numpy().reshape(12, -1) for name in ("Dose", "Time", "conc")}
    model = "Dose*ke*ka/(Cl*(ka - ke))*(exp(-ke*Time) - exp(-ka*Time))"
    fits = misspec.fit_many(model, x, x.pop("conc"))
    assert np.all(fits["ka"] > fits["ke"])
    assert_allclose(fits.params[0], [0.0539545, 1.77742, 0.0199235], rtol=1e-4)
