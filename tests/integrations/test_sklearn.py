import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import misspec
from misspec.errors import MissingExtraError
from misspec.integrations.sklearn import Regressor
from misspec.models import Polynomial

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 2, (60, 2))
SIGMA = RNG.uniform(0.05, 0.2, 60)
Y = 2 * np.exp(-X[:, 0]) + X[:, 1] + SIGMA * RNG.normal(size=60)


def surface(X, a, rate, b):
    return a * np.exp(-rate * X[:, 0]) + b * X[:, 1]


@pytest.mark.filterwarnings("ignore::misspec.FitWarning")
def test_it_passes_check_estimator():
    results = check_estimator(Regressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_default_is_linear_with_hc3_errors():
    peer = sm.OLS(Y, sm.add_constant(X)).fit(cov_type="HC3").get_prediction()
    value, std = Regressor().fit(X, Y).predict(X, return_std=True)
    assert_allclose(value, peer.predicted_mean)
    assert_allclose(std, peer.se_mean)


@pytest.mark.parametrize(
    ("model", "features"),
    [
        ("a*exp(-rate*x1) + b*x2", X),
        ("a*exp(-rate*`the time`) + b*dose", pd.DataFrame(X, columns=["the time", "dose"])),
        (surface, X),
        (lambda X, a, rate, b: surface(np.array(X), a, rate, b), pd.DataFrame(X, columns=[*"uv"])),
    ],
)
def test_every_kind_of_model_predicts_as_fit_does(model, features):
    expected = misspec.fit(surface, X, Y, SIGMA).predict(X[:2])
    regressor = Regressor(model).fit(features, Y, sigma=SIGMA)
    value, std = regressor.predict(features[:2], return_std=True)
    assert_allclose(value, expected.value, rtol=1e-6)
    assert_allclose(std, expected.stderr, rtol=1e-4)


def test_a_fitted_function_pickles():
    regressor = Regressor(surface).fit(X, Y)
    assert_allclose(pickle.loads(pickle.dumps(regressor)).predict(X), regressor.predict(X))


def test_a_search_over_a_pipeline_finds_the_degree():
    y = X[:, 0] ** 2 + SIGMA * np.random.default_rng(1).normal(size=60)
    grid = {"regressor__model": [Polynomial(0), Polynomial(1), Polynomial(2)]}
    search = GridSearchCV(make_pipeline(StandardScaler(), Regressor()), grid, cv=3)
    search.fit(X[:, :1], y, regressor__sigma=SIGMA)
    assert search.best_params_["regressor__model"] == Polynomial(2)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "misspec.integrations.sklearn")
    with pytest.raises(MissingExtraError, match="'sklearn' extra"):
        importlib.import_module("misspec.integrations.sklearn")
