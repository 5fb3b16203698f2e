"""Least-squares fits and periods that stay right when the model is only an approximation."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `import misspec` and `misspec --help` skip NumPy and Numba.
_HOMES = {
    "HAC": "covariance.dependent",
    "Bootstrap": "covariance.resampling",
    "Fit": "fitting.result",
    "FitError": "errors",
    "FitWarning": "errors",
    "InputError": "errors",
    "LongAdaptive": "weights.published",
    "LongGrouped": "weights.published",
    "PeriodFinder": "survey.partition",
    "PeriodResult": "periods.result",
    "compare": "fitting.comparison",
    "curve_fit": "integrations.scipy",
    "find_period": "periods.find",
    "find_periods": "survey.find",
    "fit": "fitting.api",
    "fit_many": "fitting.api",
    "learn_prior": "survey.learn",
    "periodogram": "periods.power",
    "study": "studies.monte_carlo",
    "write_periods": "survey.find",
    "write_report": "report.html",
}
__all__ = [*_HOMES, "models", "studies"]


def __getattr__(name: str) -> Any:
    if name in ("models", "studies"):
        return import_module(f"misspec.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'misspec' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"misspec.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
