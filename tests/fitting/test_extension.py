"""Methods that are defined outside the package work like its own."""

import numpy as np
import pytest

import misspec
from misspec.covariance.estimator import Covariance, Estimator, Recipe, sandwich
from misspec.solve.linearization import gram
from misspec.weights.weighting import Weighting, WeightRule, solved

X = np.linspace(1, 2, 30)
Y = 1 + 2 * X + np.random.default_rng(0).normal(size=30)


class Doubled(Estimator):
    recipe = Recipe("doubled", "twice the plain sandwich's, for caution")

    def estimate(self, fitted):
        meat = gram(fitted.local.q, 4 * fitted.local.residuals**2)
        return Covariance(sandwich(fitted.bread, meat), fitted.local.dof, self.recipe)


class ByInput(Weighting):
    rule = WeightRule("by-input", "in proportion to x")

    def fit(self, sample):
        problems = sample.problems
        return solved(sample, problems.weighted(problems.inputs.columns[0]), self.rule, np.nan)


def test_a_new_covariance_reaches_the_summary_and_the_report(tmp_path):
    fit = misspec.fit("a + b*x", X, Y, covariance=Doubled())
    assert fit.stderr == pytest.approx(2 * fit.with_covariance("hc0").stderr)
    assert fit.covariance == fit.to_dict()["covariance"] == "doubled"
    misspec.write_report(fit, tmp_path / "fit.html")
    batch = misspec.fit_many("a + b*x", X, [Y, -Y], covariance=Doubled())
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    for text in (repr(fit), fit.summary(), fit._repr_html_(), page, repr(batch)):
        assert "for caution" in text


def test_a_new_weighting_reaches_the_summary():
    fit = misspec.fit("a + b*x", X, Y, weights=ByInput())
    assert fit.params == pytest.approx(np.polyfit(X, Y, 1, w=np.sqrt(X))[::-1])
    assert fit.weights == "by-input"
    assert "in proportion to x" in repr(fit)
