import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from misspec import FitWarning, InputError, models, study
from misspec.studies import Fixed, Jittered, Noise, Random
from misspec.studies.scenario import Scenario
from misspec.studies.tally import Moments

X = np.linspace(0, 1, 12)
LINE = ("1 + 2*x", "a + b*x", Fixed(X))
STATISTICS = ["bias", "variance", "estimated_variance", "estimated_variance_sd", "squared_error"]
STATISTICS += ["coverage", "width", "relative_width"]


def test_a_right_line_matches_the_exact_normal_theory():
    rows = study(*LINE, 0.5, covariance="isj", at=[2], level=0.9, replicates=20_000).rows()
    inverse = np.linalg.inv(np.vander(X, 2, True).T @ np.vander(X, 2, True))
    contrasts, dof = np.array([[1, 0], [0, 1], [1, 2]]), len(X) - 2
    variance = 0.25 * np.vecdot(contrasts @ inverse, contrasts)
    margin = stats.t(dof).ppf(0.95) * np.sqrt(stats.chi2(dof).median() / dof)
    exact = [0, variance, variance, variance * np.sqrt(2 / dof), variance, 0.9]
    exact += [2 * margin * np.sqrt(variance), margin / stats.norm.ppf(0.95)]
    assert list(rows.index) == ["a", "b", "f(2)", "joint"]
    assert_allclose(rows["target"][:3], [1, 2, 5])
    for name, value in zip(STATISTICS, exact, strict=True):
        assert (abs(rows[name][:3] - value) < 4 * rows[f"{name}_mc"][:3]).all(), name
    joint = rows.loc["joint"]
    assert abs(joint["coverage"] - 0.9) < 4 * joint["coverage_mc"]
    assert abs(joint["variance"] - variance[:2].sum()) < 4 * joint["variance_mc"]


def test_monte_carlo_errors_are_the_spread_between_seeds():
    runs = pd.concat(
        study(*LINE, 0.5, covariance="isj", replicates=600, seed=seed).rows() for seed in range(60)
    ).groupby("quantity")
    for name in STATISTICS:
        ratio = (runs[name].std() / runs[f"{name}_mc"].mean()).dropna()
        assert ratio.between(0.7, 1.35).all(), name


@given(st.lists(st.integers(1, 40), min_size=2, max_size=5), st.floats(-1e8, 1e8))
def test_running_moments_equal_those_of_all_the_values(sizes, offset):
    values = offset + np.random.default_rng(0).exponential(size=sum(sizes))
    moments = Moments(1)
    moments.add(np.array([[np.nan, np.inf]]))
    for part in np.split(values, np.cumsum(sizes)[:-1]):
        moments.add(part[None])
    assert_allclose(moments.mean()[0], values.mean())
    assert_allclose(moments.variance()[0], values.var(), rtol=1e-6)


def test_the_numbers_depend_on_the_seed_and_not_on_threads_or_other_methods():
    problem = ("tanh(x) + x**2/5", "tanh(a + b*x)", Random((-1, 1), 100))
    noise = Noise({0.05: 0.5, 0.2: 0.5}, reported=True)
    tables = [study(*problem, noise, replicates=4000, threads=count).table for count in (1, 3)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    for covariance in ("isj", "known-sigma"):
        alone = study(*problem, noise, covariance=covariance, replicates=50).rows()
        among = study(*problem, noise, covariance=["hc0", covariance], at=0, replicates=50)
        pd.testing.assert_frame_equal(alone, among.rows(covariance=covariance).drop("f(0)"))
    other = study(*problem, noise, covariance="known-sigma", replicates=50, seed=1).rows()
    assert (other["variance"] != alone["variance"]).all()


def test_memory_does_not_grow_with_the_replicates():
    peaks = []
    for replicates in (2, 40_000, 200_000):
        tracemalloc.start()
        study(*LINE, 0.5, covariance="isj", replicates=replicates, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_failed_replicates_are_counted():
    # Where all four inputs are alike, which is one time in eight, there is no slope.
    found = study("x", "a + b*x", Random({1: 0.5, 2: 0.5}, 4), 0.1, covariance="isj")
    failed = found.statuses["unidentifiable"].item()
    assert failed == found.rows().loc["b", "failed"] == pytest.approx(2000 / 8, abs=50)
    assert found.statuses.sum(axis=1).item() == found.replicates == 2000
    assert f"UNIDENTIFIABLE: of 2,000 replicates, {failed}" in found.summary()
    hopeless = study("x", "a + b*x", Random((0, 1), 1), 0.1, replicates=9).table
    assert (hopeless["failed"] == 9).all()
    assert (hopeless["coverage"] == 0).all()


@pytest.mark.parametrize("law", ["normal", "uniform", "laplace", "exponential", stats.gamma(9)])
def test_noise_has_the_stated_sigma(law):
    noise = Noise("1 + x", law, factor={1: 0.5, 3: 0.5}, reported=0.5)
    data = Scenario(7, "c", Random((0, 1), 50), noise).draw(np.random.default_rng(0), 2000)
    errors = (data.y - 7) / (2 * data.sigma)
    assert [errors.mean(), errors.std()] == pytest.approx([0, 1], abs=0.015)
    assert_allclose(np.unique((data.sigma / (1 + data.inputs.columns[0])).round(9)), [0.5, 1.5])


def test_a_misreported_sigma_scales_only_the_errors_that_trust_it():
    found = study(*LINE, Noise(0.5, reported=0.5), covariance=["known-sigma", "isj"])
    for covariance, ratio in (("known-sigma", 0.25), ("isj", 1)):
        row = found.rows(covariance=covariance).loc["b"]
        assert row["estimated_variance"] / row["variance"] == pytest.approx(ratio, rel=0.12)


def test_groups_reach_only_the_weights_that_use_them():
    noise = Noise(np.tile([0.1, 1.0], 30), groups=True)
    found = study("x", "a + b*x", Random((0, 1), 60), noise, weights=["equal", "auto"])
    equal, grouped = (found.rows(name).loc["b", "variance"] for name in ("equal", "auto"))
    assert equal / grouped == pytest.approx(0.505 * 50.5, rel=0.25)


def test_the_fit_is_told_of_the_design_unless_inputs_says_otherwise():
    problem = ("x**2", "a + b*x", Jittered(np.linspace(0, 1, 100), 0.01), 0.02)
    told, misled = (study(*problem, inputs=inputs).rows().loc["b"] for inputs in (None, "random"))
    assert told["relative_width"] == pytest.approx(1.05, abs=0.1)
    assert misled["relative_width"] > 3


def test_every_kind_of_model_and_of_x_gives_the_same_study():
    u, v = np.random.default_rng(0).random((2, 20))
    frame, at = pd.DataFrame({"u": u, "v": v}), {"u": [0.5], "v": [2]}
    forms = [
        ("u*v", "a + b*u + c*v", frame, at),
        (lambda x: x.u * x.v, lambda x, a, b, c: a + b * x["u"] + c * x["v"], frame, at),
        (lambda x: x[0] * x[1], "a + b*x1 + c*x2 + d", (u, v), ([0.5], [2])),
        (lambda x: x[:, 0] * x[:, 1], models.Linear(), frame.to_numpy(), [[0.5, 2]]),
    ]
    tables = [
        study(truth, model, Fixed(x), 0.1, at=at, replicates=50, fixed={"d": 0} if k == 2 else None)
        .table[STATISTICS]
        .to_numpy()
        for k, (truth, model, x, at) in enumerate(forms)
    ]
    for table in tables[1:]:
        assert_allclose(table, tables[0], rtol=1e-5)


def test_a_network_is_judged_by_its_outputs_alone():
    problem = ("sin(3*x)", models.Network(2), Fixed(np.linspace(0, 1, 40)), 0.05)
    assert list(study(*problem, at=[0.5], replicates=20).rows().index) == ["f(0.5)"]
    with pytest.raises(InputError, match="outputs"):
        study(*problem)


def test_a_target_that_is_not_unique_is_named():
    with pytest.warns(FitWarning, match="target is in doubt"):
        study("x", "(a + b)*x", Fixed(X), 0.1, replicates=9)


def test_another_target_shows_as_bias():
    rows = study(*LINE, 0.01, target={"b": 3}, replicates=50).rows()
    assert_allclose(rows["bias"][:2], [0, -1], atol=0.01)
    assert rows.loc["b", "coverage"] == 0


def test_summaries_plots_and_progress(capsys):
    noise, at = Noise("0.01 + x**3", reported=True), np.linspace(1, 0, 9)
    found = study(
        "x", "a + b*x", Random((0, 1), 40), noise, weights=["equal", "auto"], at=at, progress=True
    )
    assert "2000/2000" in capsys.readouterr().err
    marked = [line.split()[1:3] for line in found.summary().splitlines() if line.startswith("!!")]
    assert ["equal", "isj"] in marked
    assert "<table>" in found._repr_html_()
    assert found.estimates("auto")["b"].var(ddof=0) == pytest.approx(
        found.rows("auto").loc["b", "variance"]
    )
    points = found.plot()[0].containers[0].lines[0].get_ydata()
    assert_allclose(points.astype(float), 100 * found.rows()["coverage"])
    assert_allclose(found.plot_outputs()[0].lines[0].get_xydata().T, [at[::-1]] * 2)
    with pytest.raises(InputError, match="several values of one input"):
        study(*LINE, 0.1, replicates=9).plot_outputs()
    with pytest.raises(InputError, match="'equal', 'auto'"):
        found.rows("adaptive")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: study("x", "a*x"), "needs a truth, a model, a design and a noise"),
        (lambda: study("x", "a*x", X, 0.1), "design must be"),
        (lambda: study("k*x", "a*x", Fixed(X), 0.1), "no column 'k'"),
        (lambda: study(lambda x: x[:3], "a*x", Fixed(X), 0.1), "one finite number for each"),
        (lambda: study(*LINE, [0.1, 0.2]), "12 rows"),
        (lambda: study(*LINE, -1), "not negative"),
        (lambda: study(*LINE, Noise(0, reported=True)), "reported"),
        (lambda: study(*LINE, {0.1: 0.5, 1: 0.2}), "add up to 1"),
        (lambda: study(*LINE, Noise(1, "cauchy")), "'laplace'"),
        (lambda: study(*LINE, Noise(1, stats.cauchy())), "finite variance"),
        (lambda: study(*LINE, 1, weights="adaptive"), "needs sigma"),
        (lambda: study(*LINE, 1, covariance=["isj", "hc9"]), "not 'hc9'"),
        (lambda: study(*LINE, 1, weights=[]), "at least one"),
        (lambda: study(*LINE, 1, replicates=1), "replicates"),
        (lambda: study(*LINE, 1, level=95), "level"),
        (lambda: study(*LINE, 1, at=[np.nan]), "finite"),
        (lambda: Random((1, 0), 5), "low, high"),
        (lambda: Random((0, 1), 10**9), "1,000,000"),
        (lambda: Fixed([0, np.nan]), "finite"),
        (lambda: Fixed(3), "a row for each point"),
        (lambda: Jittered(X, -1), "sd must be"),
        (lambda: Jittered(X, {"t": 1}), "sd must be"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()
