"""A scikit-learn regressor."""

from collections.abc import Mapping
from functools import update_wrapper
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.covariance.estimator import Estimator
from misspec.errors import import_extra
from misspec.fitting.api import fit
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    Function,
    InputsLike,
    ModelLike,
    ValuesLike,
)
from misspec.models import Linear
from misspec.weights.weighting import Weighting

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
    start, bounds, fixed, inputs, weights, covariance, loss, restarts, seed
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
        model: ModelLike | None = None,
        *,
        start: ValuesLike | None = None,
        bounds: BoundsLike | None = None,
        fixed: Mapping[str, float] | None = None,
        inputs: str = "random",
        weights: str | Weighting = "auto",
        covariance: str | Estimator = "auto",
        loss: str = "squares",
        restarts: int | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.start, self.bounds, self.fixed = model, start, bounds, fixed
        self.inputs, self.weights, self.covariance = inputs, weights, covariance
        self.loss, self.restarts, self.seed = loss, restarts, seed

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sigma: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`sigma` is each y's standard deviation. No `sample_weight`: precision is not a count."""
        rows, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        options = self.get_params(deep=False)
        model = options.pop("model")
        model = Linear() if model is None else model
        model = _ByColumns(model) if callable(model) and not isinstance(model, type) else model
        self.result_ = fit(model, self._inputs(rows), y, sigma, groups=groups, **options)
        self.params_, self.stderr_ = self.result_.params, self.result_.stderr
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The fitted values and, on request, their standard errors, which leave out the noise."""
        check_is_fitted(self)
        inputs = self._inputs(validate_data(self, X, dtype=np.float64, reset=False))
        if not return_std:
            return self.result_(inputs)
        curve = self.result_.predict(inputs, level=None)
        return curve.value, curve.stderr

    def _inputs(self, X: Floats) -> InputsLike:
        """Column by column, since a square array could be read either way."""
        if hasattr(self, "feature_names_in_") and not callable(self.model):
            return dict(zip(self.feature_names_in_, X.T, strict=True))
        return tuple(X.T)


class _ByColumns:
    """A function of features in columns, to be called with features in rows."""

    __wrapped__: Function

    def __init__(self, function: Function) -> None:
        update_wrapper(self, function, updated=())

    def __call__(self, rows: Floats, *params: ArrayLike) -> ArrayLike:
        return self.__wrapped__(rows.T, *params)
