import numpy as np
import pytest
from numpy.testing import assert_allclose

from misspec import InputError, fit, fit_many, study
from misspec.studies import Fixed, Jittered, Noise, Random

N = 400
GRID = np.linspace(0, 1, N)


def one_fit(found, inputs="random", seed=0, **options):
    """A fit to one more replicate of a study whose truth is known."""
    data = found.scenario.draw(np.random.default_rng(seed), 1)
    sigma = None if data.sigma is None else data.sigma[0]
    groups = None if data.groups is None else data.groups[0]
    x, model = data.inputs.columns[0, 0], found.scenario.model
    return fit(model, x, data.y[0], sigma, inputs=inputs, groups=groups, **options)


@pytest.mark.parametrize(
    ("truth", "design", "inputs", "noise"),
    [
        ("x", Random((0, 1), N), "random", "0.01 + 0.3*x**2"),
        ("x", Random((0, 1), N), "random", Noise({0.02: 0.5, 0.5: 0.5}, groups=True)),
        ("x", Fixed(GRID), "fixed", Noise("0.02 + 0.2*x", reported=0.4)),
        ("x**2", Random((0, 1), N), "random", 0.02),
        ("x**2", Random((0, 1), N), "random", Noise({0.01: 0.5, 0.3: 0.5}, reported=True)),
        ("x**2", Fixed(GRID), "fixed", 0.02),
        ("x**2", Jittered(GRID, 0.03), GRID, 0.02),
    ],
)
def test_one_fit_recovers_the_study_of_the_experiment_behind_it(truth, design, inputs, noise):
    # The default's rare false alarms would rule a mean of variances.
    methods = {"covariance": ["independent", "isj"]}
    known = study(truth, "a + b*x", design, noise, replicates=1000, **methods)
    guesses = [
        study(one_fit(known, inputs, seed, covariance="independent"), replicates=400, **methods)
        for seed in range(5)
    ]
    for column in ("variance", "estimated_variance"):
        typical = np.median([guess.table[column] for guess in guesses], axis=0)
        assert_allclose(typical**0.5, known.table[column] ** 0.5, rtol=0.2)
    coverage = np.mean([guess.table["coverage"] for guess in guesses], axis=0)
    assert_allclose(coverage, known.table["coverage"], atol=0.05)
    assert np.median(["pattern" in guess.summary() for guess in guesses]) == (truth == "x**2")


def test_a_suspected_truth_may_be_an_expression_or_a_richer_fit():
    known = study("x**2", "a + b*x", Random((0, 1), N), 0.02, replicates=1000)
    line = one_fit(known)
    for truth in ("x**2", fit("a + b*x + c*x**2", line.x, line.y)):
        table = study(truth, line, replicates=1000).table
        assert_allclose(table["variance"], known.table["variance"], rtol=0.3)


def test_the_fits_own_options_and_rows_carry_over():
    x = np.linspace(0, 4, 30)
    y = 2 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.02, 30)
    y[3] = np.nan
    options = {"inputs": "fixed", "weights": "equal", "covariance": "known-sigma"}
    fitted = fit("a*exp(-k*x) + c", x, y, 0.02, fixed={"c": 0}, **options)
    found = study(fitted)
    assert found.methods[0] == ("equal", "known-sigma")
    assert "29 fixed inputs" in found.summary()
    assert_allclose(found.rows()["target"][:2], fitted.params[:2], rtol=1e-6)
    assert_allclose(found.rows()["variance"][:2] ** 0.5, fitted.stderr[:2], rtol=0.15)


def test_a_fit_can_plan_another_design():
    fitted = fit("b*x", GRID, GRID + np.random.default_rng(0).normal(0, 0.1, N))
    rows = study(fitted, design=Fixed([2.0] * 25), noise=0.1).rows()
    assert rows.loc["b", "variance"] == pytest.approx(0.1**2 / 100, rel=0.12)


def test_what_a_fit_cannot_supply_is_refused():
    y = GRID + np.random.default_rng(0).normal(0, 0.1, N)
    fitted = fit("b*x", GRID, y)
    for call, words in (
        (lambda: study(fit_many("b*x", GRID, [y, y])), "pick it from the batch"),
        (lambda: study(fit("b*x", GRID, y, covariance="hac")), "correlated noise"),
        (lambda: study(fit("b*x", GRID, 0 * GRID)), "exact"),
        (lambda: study(fitted, design=Fixed(GRID)), "give a noise"),
        (lambda: study(fitted, design=Fixed({"t": GRID}), noise=1), "has the inputs"),
    ):
        with pytest.raises(InputError, match=words):
            call()
