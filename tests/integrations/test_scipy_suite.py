"""The tests of `curve_fit` that come with the installed SciPy, run in place against ours."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import misspec
from misspec import FitError

theirs = pytest.importorskip("scipy.optimize.tests.test_minpack")

# These expect the classical covariance, and must pass once it is put in place of the robust one.
CLASSICAL = {
    "test_one_argument",
    "test_two_argument",
    "test_func_is_classmethod",
    "test_pcov",
    "test_curvefit_covariance",
}
DIFFERENT = {
    "test_gh4555b": "it pins the classical covariance, to more digits than SciPy converges",
}
pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.optimize.OptimizeWarning", "ignore:invalid value"
)


def cases():
    for name, test in vars(theirs.TestCurveFit).items():
        if name.startswith("test_"):
            grid = dict(m.args for m in getattr(test, "pytestmark", ()) if m.name == "parametrize")
            marks = []
            if name in DIFFERENT:
                marks = [
                    pytest.mark.xfail(reason=DIFFERENT[name], raises=(AssertionError, FitError))
                ]
            for values in itertools.product(*grid.values()):
                label = "-".join(map(str, (name, *values)))
                yield pytest.param(
                    name, dict(zip(grid, values, strict=True)), id=label, marks=marks
                )


def classical(*args, absolute_sigma=False, **options):
    """Our unscaled covariance, times the reduced chi-square as SciPy scales it."""
    popt, pcov, *rest = misspec.curve_fit(*args, absolute_sigma=True, **options)
    if not absolute_sigma:
        residuals = misspec.curve_fit(*args, **options | {"full_output": True})[2]["fvec"]
        dof = len(residuals) - len(popt)
        pcov = pcov * (residuals @ residuals / dof) if dof else np.full_like(pcov, np.inf)
    return popt, pcov, *rest


@pytest.mark.parametrize(("name", "arguments"), list(cases()))
def test_scipys_own(name, arguments, monkeypatch):
    ours = classical if name in CLASSICAL else misspec.curve_fit
    monkeypatch.setattr(theirs, "curve_fit", ours)
    monkeypatch.setattr(theirs, "optimize", SimpleNamespace(curve_fit=ours))
    suite = theirs.TestCurveFit()
    suite.setup_method()
    getattr(suite, name)(**arguments)
