"""Each estimator against statsmodels, or against its formula in dense algebra."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

import misspec
from misspec.covariance import stderr_at_solution
from misspec.models import Linear

rng = np.random.default_rng(1)
X = rng.normal(size=(80, 3)) + np.array([0, 5, -2])
SIGMA = rng.uniform(0.5, 2, 80)
Y = X @ [1, -2, 0.5] + X[:, 0] ** 2 + SIGMA * rng.normal(size=80)
GROUPS = rng.integers(12, size=80)
DESIGN = sm.add_constant(X)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [
        ("isj", "nonrobust", {}),
        *((f"hc{k}", f"HC{k}", {}) for k in range(4)),
        ("auto", "HC3", {}),
        (misspec.HAC(0), "HAC", {"maxlags": 0}),
        (misspec.HAC(5), "HAC", {"maxlags": 5}),
    ],
)
def test_linear_covariances_match_statsmodels(ours, theirs, options, weighted):
    fit = misspec.fit(
        Linear(),
        X,
        Y,
        SIGMA,
        weights="inverse-variance" if weighted else "equal",
        covariance=ours,
    )
    peer = sm.WLS(Y, DESIGN, SIGMA**-2 if weighted else 1.0).fit(
        cov_type=theirs, cov_kwds=options or None, use_t=True
    )
    assert_allclose(fit.params, peer.params, rtol=1e-9)
    assert_allclose(fit.cov, peer.cov_params(), rtol=1e-9)
    if ours in ("isj", "hc1"):
        values = peer.params + peer.bse * [1, -1, 0.5, 0]
        assert_allclose(fit.conf_int(0.9), peer.conf_int(0.1), rtol=1e-9)
        assert_allclose(fit.wald_test(values).pvalue, peer.f_test((np.eye(4), values)).pvalue, 1e-6)


def test_clusters_follow_bell_and_mccaffrey():
    fit = misspec.fit(
        Linear(), X, Y, SIGMA, weights="inverse-variance", covariance="cluster", groups=GROUPS
    )
    design = DESIGN / SIGMA[:, None]
    leaving = np.eye(80) - design @ np.linalg.pinv(design)
    variances, axes = np.linalg.eigh(leaving * (GROUPS[:, None] == GROUPS))
    influence = np.linalg.pinv(design) @ (axes / np.sqrt(variances)) @ axes.T
    members = np.unique(GROUPS)[:, None] == GROUPS
    scores = (influence * (leaving @ (Y / SIGMA))) @ members.T
    assert_allclose(fit.cov, scores @ scores.T)
    for row, stderr, (lower, upper) in zip(influence, fit.stderr, fit.conf_int(), strict=True):
        spread = (members * row) @ leaving @ (members * row).T
        dof = np.trace(spread) ** 2 / np.sum(spread**2)
        assert_allclose((upper - lower) / 2, stats.t.ppf(0.975, dof) * stderr)


def test_classical_predictions_match_statsmodels():
    fit, new = misspec.fit(Linear(), X, Y, covariance="isj"), X[:5] + 1
    peer = sm.OLS(Y, DESIGN).fit().get_prediction(sm.add_constant(new))
    band = fit.predict(new)
    assert_allclose(np.column_stack([band.lower, band.upper]), peer.conf_int())
    assert_allclose(band.stderr, peer.se_mean)
    assert_allclose(fit(new), peer.predicted_mean)


def neuron(x, a, b):
    return np.tanh(a + b * x)


@pytest.mark.parametrize(
    "model", ["tanh(a + b*x)", neuron, lambda x, a, b: neuron(np.asarray(x), a, b)]
)
def test_nonlinear_sandwich_uses_the_full_hessian(model):
    x = np.random.default_rng(2).uniform(-1.5, 1.5, 80)
    y = np.tanh(x) + 1.5 * np.exp(-8 * x**2) + 0.1 * np.cos(1000 * x)
    options = {"start": [0, 1], "weights": "inverse-variance"}
    fit = misspec.fit(model, x, y, SIGMA, covariance="hc0", **options)

    def losses(params):
        return ((y - neuron(x, *params)) / SIGMA) ** 2 / 2

    bread = np.linalg.inv(approx_hess3(fit.params, lambda params: losses(params).sum()))
    scores = approx_fprime(fit.params, losses, centered=True)
    assert_allclose(fit.cov, bread @ scores.T @ scores @ bread, rtol=1e-4)
    influence = approx_fprime(fit.params, lambda p: neuron(x, *p) / SIGMA, centered=True) @ bread
    known = fit.with_covariance("known-sigma")
    assert_allclose(known.cov, influence.T @ influence, rtol=1e-4)


def test_default_degrees_of_freedom_follow_their_formula():
    fit, (n, p) = misspec.fit(Linear(), X, Y), DESIGN.shape
    influence = np.linalg.pinv(DESIGN).T
    shifts = influence * (fit.residuals / (1 - np.sum(influence * DESIGN, axis=1)))[:, None]
    squares = shifts**2
    dof = np.minimum(2 * squares.sum(0) ** 2 / (n * squares.var(0, ddof=1)), n - p)
    assert_allclose(fit.conf_int()[:, 1] - fit.params, stats.t.ppf(0.975, dof) * fit.stderr)
    assert_allclose(stderr_at_solution(DESIGN.T, fit.residuals, np.ones(n)), [fit.stderr, dof])


def test_matched_covariance_on_a_grid_uses_second_differences():
    x = np.linspace(0, 1, 30)
    y = x**2 + 0.02 * np.random.default_rng(3).normal(size=30)
    fit = misspec.fit("a + b*x", x, y, inputs="fixed", covariance="matched")
    inner = np.diff(np.eye(30), 2, axis=0) / np.sqrt(6)
    differences = np.vstack([inner[0], inner, inner[-1]])
    design = sm.add_constant(x)
    influence = np.linalg.pinv(design)
    overlap = differences @ (np.eye(30) - design @ influence) @ differences.T
    variances = (differences @ fit.residuals) ** 2 / np.diag(overlap)
    assert_allclose(fit.cov, influence * variances @ influence.T)
    shares = influence[1] ** 2 / np.diag(overlap)
    dof = np.sum(influence[1] ** 2) ** 2 / (shares @ overlap**2 @ shares)
    margin = stats.t.ppf(0.975, dof + 0.5) * fit.stderr[1]
    assert_allclose(fit.conf_int()[1, 1] - fit.params[1], margin)


def test_replicates_give_pure_error():
    x = np.repeat(np.arange(6.0), 3)
    y = x**2 + np.random.default_rng(4).normal(size=18)
    fit = misspec.fit("a + b*x", x, y, inputs="fixed", covariance="independent")
    influence = np.linalg.pinv(sm.add_constant(x))
    pure = np.repeat(y.reshape(6, 3).var(1, ddof=1), 3)
    assert fit.covariance == "matched"
    assert_allclose(fit.cov, influence * pure @ influence.T)


def test_fixed_inputs_without_misfit_use_hc2():
    y = X @ [1, -2, 0.5] + np.random.default_rng(5).normal(size=80)
    fit = misspec.fit(Linear(), X, y, inputs="fixed")
    assert_allclose(fit.cov, sm.OLS(y, DESIGN).fit().cov_HC2)


@pytest.mark.parametrize("inputs", ["random", "fixed", "setpoints"])
def test_bootstrap_is_seeded_and_agrees_with_the_recipe_for_its_design(inputs):
    setpoints, noise = np.linspace(0, 1, 200), np.random.default_rng(6).normal(size=(2, 200))
    x = setpoints + 0.01 * noise[0]
    data = ("a + b*x", x, x**2 + 0.02 * noise[1])
    options = {"inputs": setpoints if inputs == "setpoints" else inputs}
    first, again, other = (
        misspec.fit(*data, covariance="bootstrap", seed=seed, **options) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.cov, again.cov)
    assert not np.array_equal(first.cov, other.cov)
    default = misspec.fit(*data, **options)
    assert_allclose(first.stderr, default.stderr, rtol=0.1)
    assert_allclose(*(np.diff(fit.conf_int())[:, 0] / fit.stderr for fit in (first, default)))


def test_many_predictions_on_long_data_have_nearly_the_exact_intervals():
    x = np.random.default_rng(7).lognormal(size=3000)
    fit = misspec.fit("a + b*x + c*x^2", x, np.sin(x))
    many, few = fit.predict(), fit.predict(x[:100])
    assert_allclose((many.upper - many.value)[:100], few.upper - few.value, rtol=0.02)
