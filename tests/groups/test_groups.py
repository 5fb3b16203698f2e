"""Parameters with a value for each label: against R, dummy columns and SciPy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import misspec
from misspec import InputError
from misspec.cli.app import app

MODEL = "y ~ a[g]*exp(-t/tau[g]) + c"


def decay(t, a, tau, c):
    return a * np.exp(-t / tau) + c


def opaque(t, a, tau, c):
    return decay(np.asarray(t), a, tau, c)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    g, t = rng.integers(3, size=70), rng.uniform(0, 8, 70)
    y = decay(t, 2.0 + g, 1 + g / 2, 0.5) + 0.05 * rng.normal(size=70) + 0.05 * np.sin(t)
    g[:3], y[:3] = range(3), decay(t[:3], 2.0 + np.arange(3), 1 + np.arange(3) / 2, 0.5)
    return pd.DataFrame({"t": t, "y": y, "g": np.array(["u", "5 µM", "w"])[g], "code": g})


@pytest.fixture(scope="module")
def by_dummies(table):
    a, tau = (" + ".join(f"{p}{k}*(code == {k})" for k in range(3)) for p in ("a", "tau"))
    start = [2, 3, 4, 1, 1.5, 2, 0.5]
    return misspec.fit(f"y ~ ({a})*exp(-t/({tau})) + c", table, start=start, covariance="hc3")


@pytest.mark.parametrize("model", [MODEL, "a*exp(-x/tau) + c", decay, opaque])
def test_every_kind_of_model_equals_dummy_columns(model, table, by_dummies):
    data = (table,) if model == MODEL else (table.t.to_numpy(), table.y)
    per = None if model == MODEL else {"a": table.g, "tau": list(table.g)}
    fit = misspec.fit(model, *data, per=per, covariance="hc3")
    assert list(fit.names) == ["a[u]", "a[5 µM]", "a[w]", "tau[u]", "tau[5 µM]", "tau[w]", "c"]
    assert_allclose(fit.params, by_dummies.params, rtol=1e-6)
    assert_allclose(fit.cov, by_dummies.cov, rtol=1e-3)
    assert_allclose(fit.conf_int(), by_dummies.conf_int(), rtol=1e-3)
    ours, theirs = fit.derive("tau[5 µM]/tau[u]", null=1), by_dummies.derive("tau1/tau0", null=1)
    assert_allclose([ours.lower, ours.pvalue], [theirs.lower, theirs.pvalue], rtol=1e-2)
    new = {"t": [1, 2], "g": ["w", "u"]} if model == MODEL else {"x": [1, 2], "group": ["w", "u"]}
    expected = by_dummies.predict({"t": [1, 2], "code": [2, 0]})
    assert_allclose(fit.predict(new).upper, expected.upper, rtol=1e-4)
    assert_allclose(pickle.loads(pickle.dumps(fit))(new), expected.value, rtol=1e-6)
    assert_allclose(fit["tau"], fit.params[3:6])


def test_numbers_are_labels_too_whatever_their_type(table):
    numbered = table.assign(g=np.where(table.index == 5, np.nan, 10 * table.code + 0.0))
    fit = misspec.fit(MODEL, numbered)
    assert (list(fit.names[:3]), fit.n_dropped) == (["a[0]", "a[10]", "a[20]"], 1)
    assert fit({"t": 0, "g": 10}) == pytest.approx(fit["a[10]"] + fit["c"])
    both = misspec.fit("y ~ a[code]*exp(-t/(1 + b*code)) + c", table)
    assert both({"t": 0, "code": 2}) == pytest.approx(both["a[2]"] + both["c"])


def test_a_categorical_keeps_its_order_and_loses_unused_labels(table):
    ordered = table.assign(g=pd.Categorical(table.g, ["w", "none", "u", "5 µM"]))
    assert list(misspec.fit(MODEL, ordered).names[:3]) == ["a[w]", "a[u]", "a[5 µM]"]


def test_starts_bounds_and_fixed_values_by_stem_or_by_label(table):
    with pytest.warns(misspec.FitWarning, match=r"At a bound: tau\[w\]"):
        fit = misspec.fit(
            MODEL,
            table,
            start={"tau": 1, "tau[u]": 0.5, "a": [2, 3, 4]},
            bounds={"tau": (0, 1.8), "tau[u]": (0, 1.3)},
            fixed={"a[u]": 2, "c": 0.5},
        )
    assert (fit["a[u]"], fit["c"], fit["tau[w]"]) == (2, 0.5, 1.8)
    own = table[table.g == "u"]
    assert_allclose(fit["tau[u]"], misspec.fit("y ~ 2*exp(-t/tau) + 0.5", own).params[0], 1e-6)
    assert_allclose(misspec.fit(MODEL, table, start=[1, 1, 0]).rss, misspec.fit(MODEL, table).rss)


def test_a_reference_group_with_nothing_left_to_fit(table):
    fit = misspec.fit("y ~ a*exp(shift[g] - t/tau) + c", table, fixed={"shift[u]": 0})
    assert_allclose(fit.rss, misspec.fit("y ~ a[g]*exp(-t/tau) + c", table).rss)


def test_two_kinds_of_label_crossed_and_side_by_side(table):
    table = table.assign(late=table.index % 2, y=table.y + table.index % 2)
    fit = misspec.fit("y ~ a[g]*exp(-t/tau[g]) + c[late]", table)
    assert_allclose(fit["c"], [0.5, 1.5], atol=0.1)
    crossed = misspec.fit("y ~ a[g,late]*exp(-t/tau[g]) + c[late]", table)
    assert crossed.names[1] == "a[u,1]"
    assert crossed.rss < fit.rss < 1.2 * crossed.rss


def test_the_shared_one_of_two_like_terms_may_be_either():
    t, g = np.tile(np.linspace(0, 20, 50), 3), np.repeat(range(3), 50)
    noise = 0.003 * np.random.default_rng(0).normal(size=150)
    for shared, own in ((0.4, 4 + g), (7, 0.5 + g / 4)):
        y = np.exp(-t / shared) + np.exp(-t / own) + noise
        fit = misspec.fit("a[g]*exp(-t/s) + b[g]*exp(-t/tau[g])", {"t": t, "g": g}, y)
        assert_allclose([fit["s"], *fit["tau"]], [shared, *own[::50]], rtol=0.1)


@pytest.mark.parametrize("groups", [3, 30])
def test_a_function_of_all_its_rows_sees_one_group_at_a_time(groups):
    g, rng = np.repeat(range(groups), 8), np.random.default_rng(0)
    x, noise = g + rng.normal(size=len(g)), 0.1 * rng.normal(size=len(g))
    y = 2 * x + noise
    fit = misspec.fit(lambda x, a, b: a + b * (x - x.mean()), x, y, per={"a": g}, start=[1, 1])
    assert_allclose(fit["a"], y.reshape(groups, 8).mean(1), atol=1e-6)


def test_a_shared_edge_is_the_best_for_all_groups():
    x, g = np.tile(np.arange(40.0), 8), np.repeat(range(8), 40)
    y = g + (x > 24.5) + 0.8 * np.random.default_rng(0).normal(size=320)
    fit = misspec.fit("a[g] + b*(x > edge)", {"x": x, "g": g}, y, start={"edge": 9})
    held = [misspec.fit(f"a[g] + b*(x > {k})", {"x": x, "g": g}, y).rss for k in range(20, 30)]
    assert fit.rss == pytest.approx(min(held))


def test_a_batch_of_grouped_fits(table):
    y = np.array([table.y, np.where(table.g == "w", np.nan, table.y)])
    fits = misspec.fit_many(MODEL, table[["t", "g"]], y)
    assert_allclose(fits.params[0], misspec.fit(MODEL, table).params)
    assert list(fits.status) == ["ok", "unidentifiable"]
    assert np.isinf(fits.stderr[1]).tolist() == [False, False, True] * 2 + [False]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("y ~ a[h]*t", {}, "no column 'h'"),
        ("y ~ a[g]*t + a", {}, r"write a\[g\] the same way"),
        ("y ~ a*t", {"per": {"b": "g"}}, "per names 'b'"),
        ("y ~ a*t", {"per": {"a": [1, 2]}}, "labels of shape"),
        ("y ~ a*t", {"per": {"a": [1, "1"] * 35}}, "written alike"),
        (MODEL, {"fixed": {"a[z]": 1}}, r"fixed names 'a\[z\]'"),
    ],
)
def test_mistakes_are_named(model, options, message, table):
    with pytest.raises(InputError, match=message):
        misspec.fit(model, table, **options)


def test_a_new_row_needs_a_known_label(table):
    fit = misspec.fit(MODEL, table)
    with pytest.raises(InputError, match="no group is labelled 'z'"):
        fit.predict({"t": 1, "g": "z"})
    with pytest.raises(InputError, match="mapping or table of t, g"):
        fit.predict([1, 2])
    reading = fit.invert(2.0, at={"g": "w"})
    assert fit({"t": reading.value, "g": "w"}) == pytest.approx(2)


def command(*arguments):
    result = CliRunner().invoke(app, ["fit", *map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def estimates(found):
    return dict(zip(found["names"], found["params"], strict=True), rss=found["rss"])


def test_puromycin(data):
    found = command(data / "lab" / "puromycin.csv", "rate ~ V[state]*conc/(K + conc)")
    answer = {"V[treated]": 208.630, "V[untreated]": 166.604, "K": 0.0579716, "rss": 2240.89}
    assert estimates(found) == pytest.approx(answer, rel=1e-5)


def test_s_alba(data):
    found = command(
        data / "lab" / "s-alba.csv",
        "DryMatter ~ DoseResponse(Dose, slope[Herbicide])",
        *("--per", "ec50=Herbicide", "--covariance", "isj"),
        *("--derive", "ec50[Bentazone]/ec50[Glyphosate]"),
    )
    values, (ratio,) = estimates(found), found["quantities"]
    assert_allclose([values["ec50[Bentazone]"], values["ec50[Glyphosate]"]], [28.63, 66.89], 1e-3)
    assert values["rss"] == pytest.approx(8.51145, rel=1e-5)
    assert values["rss"] <= 8.51145  # R stops a little short.
    assert_allclose([ratio[k] for k in ("value", "lower", "upper")], [0.428, 0.350, 0.530], 0.02)


def test_theophylline(data):
    file = data / "lab" / "theoph.csv"
    model = "conc ~ Dose*ke*ka/(Cl*(ka - ke))*(exp(-ke*Time) - exp(-ka*Time))"
    together = command(file, model, "--per", "ke=Subject,ka=Subject,Cl=Subject")["params"]
    apart = [found["params"] for found in command(file, model, "--by", "Subject")]
    for ke, ka, clearance in (np.reshape(together, (3, 12)), np.transpose(apart)):
        assert np.all(ka > ke)
        assert_allclose([ke[0], ka[0], clearance[0]], [0.0539545, 1.77742, 0.0199235], rtol=1e-4)


def test_by_gives_each_fit_its_own_labels(table, tmp_path):
    table.assign(plate=table.g == "w").to_csv(tmp_path / "plates.csv")
    first, second = command(tmp_path / "plates.csv", MODEL, "--by", "plate")
    assert (len(first["names"]), second["names"]) == (5, ["a[w]", "tau[w]", "c"])
