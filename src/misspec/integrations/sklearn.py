"""A scikit-learn regressor."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Self

import numpy as np

from misspec.arrays import Floats
from misspec.errors import import_extra
from misspec.fitting.api import fit
from misspec.models import Linear

import_extra("sklearn", "sklearn", "the scikit-learn regressor")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class Regressor(RegressorMixin, BaseEstimator):
    """`misspec.fit` for pipelines, searches and cross-validation.

    Parameters
    ----------
    model
        By default linear, with an intercept. An expression names a data frame's columns, or else
        ``x`` for one feature and ``x1``, ``x2``... for several. A function ``f(X, *params)`` gets
        an array with a column for each feature.
    start, bounds, fixed, inputs, weights, covariance, restarts, seed
        As in `misspec.fit`.

    Attributes
    ----------
    result_
        The `misspec.Fit`, with its intervals, checks and plots.
    params_, stderr_
        The parameters, in the order of ``result_.names``, and their standard errors.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        start: Any = None,
        bounds: Any = None,
        fixed: Any = None,
        inputs: str = "random",
        weights: Any = "auto",
        covariance: Any = "auto",
        restarts: int | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.start, self.bounds, self.fixed = model, start, bounds, fixed
        self.inputs, self.weights, self.covariance = inputs, weights, covariance
        self.restarts, self.seed = restarts, seed

    def fit(self, X: Any, y: Any, sigma: Any = None, groups: Any = None) -> Self:
        """`sigma` is each y's standard deviation. No `sample_weight`: precision is not a count."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        options = self.get_params(deep=False)
        model = Linear() if options.pop("model") is None else self.model
        model = _ByColumns(model) if callable(model) and not isinstance(model, type) else model
        self.result_ = fit(model, self._inputs(X), y, sigma, groups=groups, **options)
        self.params_, self.stderr_ = self.result_.params, self.result_.stderr
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The fitted values and, on request, their standard errors, which leave out the noise."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        if not return_std:
            return self.result_(self._inputs(X))
        curve = self.result_.predict(self._inputs(X), level=None)
        return curve.value, curve.stderr

    def _inputs(self, X: Floats) -> Any:
        """Column by column, since a square array could be read either way."""
        if hasattr(self, "feature_names_in_") and not callable(self.model):
            return dict(zip(self.feature_names_in_, X.T, strict=True))
        return tuple(X.T)


class _ByColumns:
    """A function of features in columns, to be called with features in rows."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())

    def __call__(self, rows: Any, *params: Any) -> Any:
        return self.__wrapped__(rows.T, *params)
