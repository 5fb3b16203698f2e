"""Many groups, which are never treated as one matrix, against the same fit that is."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import misspec
from misspec.fitting.groups import groups_block

MODEL = "a[g]*exp(-t/tau[g]) + c"


def simulated(groups, rng, points=20, ragged=True):
    sizes = rng.integers(points // 2, 2 * points, groups) if ragged else np.full(groups, points)
    g = rng.permutation(np.repeat(range(groups), sizes))
    t, truth = rng.uniform(0, 8, len(g)), rng.uniform(1, 3, (2, groups))
    return {"t": t, "g": g}, 10 * truth[0, g] * np.exp(-t / truth[1, g]) + 5, truth


@pytest.fixture
def both(monkeypatch):
    def fits(*arguments, **options):
        nested = misspec.fit(*arguments, **options)
        with monkeypatch.context() as patch:
            patch.setattr(groups_block, "FEW_GROUPS", 100)
            whole = misspec.fit(*arguments, **options)
        assert type(whole) is misspec.Fit is not type(nested)
        return nested, whole

    return fits


@pytest.fixture(scope="module")
def noisy():
    x, curve, _ = simulated(30, rng := np.random.default_rng(0))
    return x, curve + 0.3 * rng.normal(size=len(curve))


def test_classical_errors_are_those_of_the_whole_matrix(both, noisy):
    nested, whole = both(MODEL, *noisy, covariance="isj")
    assert_allclose(nested.params, whole.params, rtol=1e-5)
    assert_allclose(nested.cov, whole.cov, rtol=1e-4)
    assert_allclose(nested.residuals, whole.residuals, atol=1e-4)
    assert (nested.dof, nested.status) == (whole.dof, "ok")
    assert_allclose(nested.conf_int(method="wald"), whole.conf_int(method="wald"), rtol=1e-5)
    assert_allclose(nested.conf_int(), whole.conf_int(), rtol=3e-3)
    new = {"t": [1.0, 6.0], "g": [3, 7]}
    assert_allclose(nested.predict(new).stderr, whole.predict(new).stderr, rtol=1e-4)
    ours, theirs = (fit.derive("tau[3]/tau[7] + c") for fit in (nested, whole))
    assert_allclose([ours.stderr, ours.upper], [theirs.stderr, theirs.upper], rtol=3e-3)
    values = {"tau[3]": whole["tau[3]"] + 0.05, "c": 5}
    assert_allclose(nested.wald_test(values).statistic, whole.wald_test(values).statistic, 1e-4)
    assert_allclose(nested.invert(9, at={"g": 3}).value, whole.invert(9, at={"g": 3}).value, 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": 0.3, "weights": "inverse-variance"},
        {"weights": "counts"},
        {"x_sigma": {"t": 0.01}, "sigma": 0.3},
        {"bounds": {"tau": (0, 5), "tau[4]": (0, 9)}, "fixed": {"a[2]": 10.66}},
    ],
)
def test_estimates_are_the_same_and_errors_alike(both, noisy, options):
    nested, whole = both(MODEL, *noisy, covariance="hc3", **options)
    assert_allclose(nested.params, whole.params, rtol=1e-4)
    assert_allclose(nested.stderr[:-1], whole.stderr[:-1], rtol=0.15)
    assert_allclose(nested.stderr[-1], whole.stderr[-1], rtol=0.35)
    assert_allclose(nested.chi2, whole.chi2, rtol=1e-4)


def test_a_second_kind_of_label_and_a_reference_group(both, noisy):
    x, y = noisy
    x = x | {"day": np.arange(len(y)) % 3}
    model, fixed = "a*exp(shift[g] - t/tau) + c[day]", {"shift[0]": 0}
    nested, whole = both(model, x, y + x["day"], fixed=fixed, covariance="isj")
    assert_allclose(nested.params, whole.params, rtol=1e-4, atol=1e-6)
    assert_allclose(nested.stderr, whole.stderr, rtol=1e-3)


def test_a_function_that_cannot_be_recorded(noisy):
    def opaque(t, a, tau, c):
        return a * np.exp(-np.asarray(t) / tau) + c

    (x, y), start = noisy, [20, 2, 4]
    fit = misspec.fit(opaque, x["t"], y, per={"a": x["g"], "tau": x["g"]}, start=start)
    assert_allclose(fit.stderr, misspec.fit(MODEL, x, y).stderr, rtol=1e-2)


@pytest.mark.parametrize("noise", ["shared in a group", "strays"])
def test_intervals_cover(noise):
    rng, own, shared = np.random.default_rng(1), [], []
    for _ in range(25):
        x, y, truth = simulated(30, rng, ragged=False)
        y = y + 0.3 * rng.normal(size=len(y))
        if noise == "shared in a group":
            y += 0.3 * rng.normal(size=30)[x["g"]]
        if noise == "strays":
            y += 10 * (rng.uniform(size=len(y)) < 0.03)
        loss = "robust" if noise == "strays" else "squares"
        fit = misspec.fit_many(MODEL, x, [y], start=[20, 2, 5], loss=loss)[0]
        lower, upper = fit.conf_int(method="wald").T
        order = [int(name[4:-1]) for name in fit.names[30:60]]
        own += list((lower[30:60] < truth[1, order]) & (truth[1, order] < upper[30:60]))
        shared.append((fit["c"] - 5) / fit.stderr[-1])
    assert 0.65 < np.std(shared) < 1.4
    assert np.mean(own) > 0.92 or noise == "shared in a group"


def test_a_troubled_group_is_named_and_spares_the_rest(noisy):
    x, y = noisy
    y = np.where((x["g"] == 6) & (np.cumsum(x["g"] == 6) > 1), np.nan, y)
    with pytest.warns(misspec.FitWarning, match=r"Not identifiable: a\[6\], tau\[6\]\."):
        fit = misspec.fit(MODEL, x, y)
    assert np.isinf(fit.stderr).sum() == 2
    assert np.isfinite(fit.conf_int()[np.isfinite(fit.stderr)]).mean() > 0.95
    assert "In 1 of the groups: 6" in fit.summary()
    assert fit.derive("tau[6]/tau[1]").upper == np.inf


@pytest.mark.parametrize("groups", [6, 30])
def test_inactive_compounds_leave_the_others_their_errors(groups):
    dose, g = np.tile(np.geomspace(0.01, 100, 16), groups), np.repeat(range(groups), 16)
    curve = 100 / (1 + dose / np.where(g < 2, 1e9, 1 + g / groups))
    y = curve + 3 * np.random.default_rng(0).normal(size=(5, len(g)))
    fits = misspec.fit_many("DoseResponse(dose, ec50[g], slope[g])", {"dose": dose, "g": g}, y)
    errors = fits.stderr[:, 2 : 2 + groups] / fits["ec50"]
    assert np.all(errors[:, 2:] < 0.2)
    assert np.all(fits.stderr[:, :2] < 3)
    assert np.mean(np.abs(errors[:, :2]) > 1) >= 0.7


def test_a_shared_parameter_that_the_groups_can_mimic(both):
    g, x = np.repeat(range(30), 4), np.random.default_rng(0).normal(size=120)
    with pytest.warns(misspec.FitWarning, match="Not identifiable"):
        fits = both(
            "b*x + a[g] + c", {"x": x, "g": g}, g + 2 * x + np.sin(x * 99), covariance="isj"
        )
    assert_allclose(*(fit.stderr for fit in fits), rtol=1e-6)


def test_the_rest_of_a_fit_works(noisy, tmp_path):
    fit = misspec.fit(MODEL, *noisy, sigma=0.3)
    assert fit.diagnose().lack_of_fit.pvalue.shape == (30,)
    band = fit.predict(interval="observation")
    assert 0.92 < np.mean((band.lower < fit.y) & (fit.y < band.upper)) < 0.99
    assert fit.to_dict()["params"] == fit.to_frame()["value"].tolist()
    assert_allclose(pickle.loads(pickle.dumps(fit)).with_covariance("isj").stderr, fit.stderr, 0.9)
    simpler = misspec.fit("a[g]*exp(-t/tau) + c", *noisy)
    assert misspec.compare(simpler, fit).loo_error.argmin() == 1
    fit.plot()
    with pytest.raises(misspec.InputError, match="24 groups"):
        misspec.fit(MODEL, *noisy, weights="power")


def test_memory_is_linear_in_the_groups():
    peaks = []
    for groups in (300, 3000):
        x, y, _ = simulated(groups, rng := np.random.default_rng(0))
        y = y + 0.3 * rng.normal(size=len(y))
        tracemalloc.start()
        fit = misspec.fit(MODEL, x, y, start=[20, 2, 4])
        assert fit.derive("tau[1] - tau[2]").stderr < 1
        assert fit.conf_int(method="wald")[-1] == pytest.approx([5, 5], abs=0.05)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 12 * peaks[0]


def test_shared_values_that_began_on_a_sample_end_at_the_minimum_of_all():
    x, y, _ = simulated(700, rng := np.random.default_rng(0))
    y = y + 0.3 * rng.normal(size=len(y))
    fit = misspec.fit(MODEL, x, y, start=[20, 2, 0], covariance="isj")
    for step in (-0.05, 0.05):
        fixed = {"c": fit["c"] + step * fit.stderr[-1]}
        moved = misspec.fit(MODEL, x, y, start=fit.params, fixed=fixed, covariance="isj")
        assert moved.rss > fit.rss
