"""A function's record is used again, but never once the function could do something else."""

import types

import numpy as np
import pytest
from scipy import stats

import misspec
from misspec.models import tracing
from misspec.models.fingerprint import fingerprint, is_plain

X = np.linspace(0.5, 4, 30)
Y = 3 * X**2 + np.random.default_rng(0).normal(0, 0.05, 30)
POWER, POWERS, SETTINGS = 2, [2], types.ModuleType("settings")


def by_global(x, a):
    return a * x**POWER


def by_helper(x, a):
    return by_global(x, a)


def by_list(x, a):
    return a * x ** POWERS[0]


def by_module(x, a):
    return a * x**SETTINGS.power


def slope(power):
    return X**power @ Y / (X ** (2 * power)).sum()


@pytest.mark.parametrize("function", [by_global, by_helper, by_list, by_module])
def test_a_changed_value_changes_the_fit_and_keeps_exact_derivatives(function, monkeypatch):
    for power in (2, 3, 2.5, 2):
        monkeypatch.setitem(globals(), "POWER", power)
        POWERS[0] = SETTINGS.power = power
        fit = misspec.fit(function, X, Y, start=[1])
        assert fit.params[0] == pytest.approx(slope(power), rel=1e-12)
        assert fit.model.pointwise


def test_closures_and_defaults_are_told_apart():
    for power in (2, 3):
        for function in (lambda x, a: a * x**power, lambda x, a, k=power: a * x**k):  # noqa: B023
            found = misspec.curve_fit(function, X, Y, [1])[0]
            assert found == pytest.approx([slope(power)], rel=1e-12)


def test_the_same_code_is_recorded_once(monkeypatch):
    calls, record = [], tracing._record
    monkeypatch.setattr(tracing, "_record", lambda *given: calls.append(1) or record(*given))
    for _ in range(3):
        misspec.fit(lambda x, once: np.exp(once * x), X, Y, start=[1])
    assert len(calls) == 1


def test_a_kept_record_is_still_checked_at_the_solution():
    def function(x, a):
        return a * (np.minimum(x, 5) if np.isscalar(a) else x) ** 2

    assert misspec.fit(function, X, Y, start=[1]).model.pointwise
    longer = np.minimum(2 * X, 5) ** 2
    fit = misspec.fit(function, 2 * X, Y, start=[1])
    assert fit.params[0] == pytest.approx(longer @ Y / (longer @ longer))


def test_only_numpy_and_numbers_are_plain():
    def imports(x, a):
        import os

        return a * os.getpid()

    assert is_plain(lambda x, a: a * X) and not fingerprint(lambda x, a: a * X)
    for function in (imports, lambda x, a: stats.norm.pdf(x, a), lambda x, a: print(a), by_list):
        assert not is_plain(function)


def scaled_by(statistic):
    def function(x, a, b):
        curve = 1 + b * np.asarray(x) + a * np.log(x)
        return curve / (np.sum, np.max, np.mean, np.median)[statistic](curve) + a * curve

    return function


@pytest.mark.parametrize("statistic", range(4))
@pytest.mark.parametrize("per", [None, {"a": np.arange(30) % 2}])
@pytest.mark.parametrize("start", [[1, 1], [0, 0]])
def test_a_plain_function_that_would_mix_its_trials_is_called_for_each(statistic, per, start):
    function = scaled_by(statistic)
    assert is_plain(function)
    y = function(X, 0.5, 2) + np.random.default_rng(1).normal(0, 0.01, 30)
    options = {"start": dict(zip("ab", start, strict=True)), "per": per}
    plain = misspec.fit(function, X, y, **options)
    apart = misspec.fit(lambda x, a, b: function(x, float(a), b), X, y, **options)
    np.testing.assert_allclose(plain.params, apart.params, rtol=1e-7)
    np.testing.assert_allclose(plain.stderr, apart.stderr, rtol=1e-5)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_checks_stay_within_the_bounds_and_are_silent():
    table = np.linspace(0, 0.5, 6)

    def looked_up(x, a, b):
        return a * np.asarray(x) ** 2 + b + 0 * table[np.int64(10 * b)]

    popt = misspec.curve_fit(looked_up, X, Y + 0.2, [1, 0], bounds=([0, 0], [9, 0.5]))[0]
    assert popt == pytest.approx([3, 0.2], abs=0.03)
    fit = misspec.fit(lambda x, a, k: a * np.exp(np.asarray(x) * k), 500 * X, Y, start=[1, 0])
    assert fit.status == "ok"
