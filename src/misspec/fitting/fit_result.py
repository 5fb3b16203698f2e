"""The result of `fit` and `fit_many`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from misspec.arrays import Floats, Ints, Strings, Subset
from misspec.covariance.estimator import Estimator, Recipe
from misspec.errors import InputError, unknown_choice
from misspec.fitting import export, wording
from misspec.fitting.arguments.fit_options import FitOptions, Function, InputsLike, ValuesLike
from misspec.fitting.arguments.methods import choose_estimator
from misspec.fitting.arguments.observations import read_new_inputs, read_sigma
from misspec.fitting.arguments.parameters import Parameters, read_values
from misspec.fitting.arguments.specification import derived_quantity
from misspec.fitting.block import Block
from misspec.fitting.diagnostics import diagnosis
from misspec.fitting.intervals import estimates, joint
from misspec.solve.status import Status
from misspec.weights.weighting import WeightRule, names_of

if TYPE_CHECKING:
    import pandas as pd

Scalar = TypeVar("Scalar", bound=np.generic)
_LABELS = np.array([status.label for status in Status], object)


class Fit:
    """One fit or, with a leading axis on everything, a batch; `fits[i]` picks one of a batch.

    What is an array over a batch is a NumPy scalar for one fit.

    Attributes
    ----------
    names, params, stderr, cov
        The parameters in order. A fixed one has error 0, one at a bound NaN, and one that the
        data cannot pin down infinity.
    status
        "ok", or the name of the trouble, which `notes` explains.
    weights, covariance
        The names of the methods that were used.
    delta
        The variance that adaptive weights add to sigma^2; NaN where none was estimated.
    n_points, n_dropped, dof, rss, chi2
        `rss` is unweighted; `chi2` is weighted by 1/sigma^2, and NaN without sigma.
    x, y, sigma, fitted, residuals
        The data (`x` by name) and the fit, with NaN for the residuals of dropped rows.
    """

    def __init__(
        self,
        blocks: list[Block],
        parameters: Parameters,
        options: FitOptions,
        response: str,
        *,
        batch: bool,
    ) -> None:
        self.blocks, self.parameters, self.options = blocks, parameters, options
        self.response, self.is_batch = response, batch
        self.model, self.inputs = blocks[0].sample.problems.model, blocks[0].sample.design
        self.names = np.array(parameters.names, object)
        self.params = parameters.expand(self.gather(lambda block: block.params))
        cov = parameters.expand(self.gather(lambda block: block.cov), fill=0.0)
        self.cov = parameters.expand(cov.mT, fill=0.0)
        self.status = self.gather(lambda block: _LABELS[block.status])
        with np.errstate(invalid="ignore"):
            self.stderr = np.sqrt(np.diagonal(self.cov, axis1=-2, axis2=-1))

    def gather(
        self, function: Callable[[Block], NDArray[Scalar]], axis: int = 0
    ) -> NDArray[Scalar]:
        """`function` of each block, joined along its axis of problems; a single fit loses it."""
        with np.errstate(all="ignore"):
            parts = [function(block) for block in self.blocks]
        return np.concatenate(parts, axis) if self.is_batch else parts[0].take(0, axis)

    @property
    def weights(self) -> Strings:
        return self.gather(lambda block: names_of(block.weighted.rule))

    @property
    def covariance(self) -> Strings:
        return self.gather(lambda block: names_of(block.covariance.recipe))

    @property
    def delta(self) -> Floats:
        return self.gather(lambda block: block.weighted.delta)

    @property
    def n_points(self) -> Ints:
        return self.gather(lambda block: block.sample.problems.count)

    @property
    def n_dropped(self) -> Ints:
        return self.blocks[0].sample.problems.y.shape[-1] - self.n_points

    @property
    def dof(self) -> Ints:
        return self.gather(lambda block: block.local.dof)

    @property
    def rss(self) -> Floats:
        return self.gather(lambda block: block.sum_of_squares(1.0))

    @property
    def chi2(self) -> Floats:
        return self.gather(lambda block: block.sum_of_squares(block.sample.sigma))

    @property
    def y(self) -> Floats:
        return self.gather(lambda block: block.sample.problems.y)

    @property
    def residuals(self) -> Floats:
        return self.gather(lambda block: block.residuals)

    @property
    def fitted(self) -> Floats:
        return self.y - self.residuals

    @property
    def weight_rules(self) -> Counter[WeightRule]:
        """How many fits each rule weighted."""
        return Counter(rule for block in self.blocks for rule in block.weighted.rule)

    @property
    def error_recipes(self) -> Counter[Recipe]:
        """How many fits took their errors from each recipe."""
        return Counter(recipe for block in self.blocks for recipe in block.covariance.recipe)

    @property
    def x(self) -> dict[str, Floats]:
        names = self.blocks[0].sample.problems.inputs.names
        return dict(zip(names, self.gather(lambda block: block.columns, axis=1), strict=True))

    @property
    def sigma(self) -> Floats | None:
        if self.blocks[0].sample.sigma is None:
            return None
        return self.gather(
            lambda b: b.sample.sigma * np.where(b.sample.problems.present, 1, np.nan)
        )

    def conf_int(self, level: float = 0.95) -> Floats:
        """The lower and upper end (p, 2) of each parameter's interval."""
        estimates.check_level(level)
        margins = self.gather(lambda block: estimates.parameter_margins(block, level))
        lower, upper = self.parameters.lower, self.parameters.upper
        free = self.params[..., self.parameters.free]
        ends = (np.maximum(free - margins, lower), np.minimum(free + margins, upper))
        return np.stack([self.parameters.expand(end) for end in ends], axis=-1)

    def wald_test(self, values: ValuesLike) -> joint.Test:
        """Test that the parameters, or those named in a mapping, have these values.

        The joint region at level 0.95 is all the values with a p-value above 0.05.
        """
        chosen, table = read_values(self.parameters, self._size, values)
        statistic, pvalue = self.gather(
            lambda block: joint.wald(block, chosen, table[block.rows]), axis=1
        )
        return joint.Test(statistic, len(chosen), pvalue)

    def region(
        self, names: Sequence[str] | None = None, level: float = 0.95, points: int = 200
    ) -> Floats:
        """The outline (points, 2) of the joint region of two parameters, by default the first."""
        estimates.check_level(level)
        names = self.model.names[:2] if names is None else names
        if len(set(names)) != 2 or len(names) != 2 or not set(names) <= set(self.model.names):
            raise InputError(f"a region needs two of the free parameters {self.model.names}")
        chosen = [self.model.names.index(name) for name in names]
        return self.gather(lambda block: joint.ellipse(block, chosen, level, points))

    def predict(
        self,
        x: "InputsLike | None" = None,
        level: float | None = 0.95,
        interval: str = "curve",
        sigma: ArrayLike | None = None,
    ) -> estimates.Estimate:
        """The fitted curve at `x`, by default the data's own, with intervals.

        They are for the curve, or with ``interval="observation"`` for a new y, whose `sigma` you
        may give if the data had one. With ``level=None`` the ends are not computed.
        """
        if level is not None or interval == "observation":
            estimates.check_level(level)
        if interval not in ("curve", "observation"):
            raise unknown_choice("interval", interval, ("curve", "observation"))
        if sigma is not None and interval == "curve":
            raise InputError("sigma describes a new observation: add interval='observation'")
        own = self.blocks[0].sample.problems.inputs
        new, shape = read_new_inputs(own if x is None else x, own, self._size)
        if sigma is not None:
            sigma = read_sigma(sigma, None, (self._size, new.columns.shape[-1]))

        def estimate(block: Block) -> Floats:
            rows = block.rows
            inputs = block.sample.problems.inputs if x is None else new.take(rows)
            curve = estimates.function_intervals(block, self.model, inputs, level)
            if interval == "curve" or level is None:
                return curve
            noise = None if sigma is None else sigma[rows]
            return estimates.add_noise(block, curve, inputs, noise, level)

        table = self.gather(estimate, axis=1)
        self._raise_if_undefined(table[0])
        return estimates.Estimate(*table.reshape(*table.shape[:-1], *shape))

    def __call__(self, x: InputsLike) -> Floats:
        """The fitted curve at `x`, without errors."""
        new, shape = read_new_inputs(x, self.blocks[0].sample.problems.inputs, self._size)
        values = self.gather(lambda block: block.curve(new.take(block.rows)))
        self._raise_if_undefined(values)
        return values.reshape((*values.shape[:-1], *shape))[()]

    def _raise_if_undefined(self, values: Floats) -> None:
        if not self.is_batch and self.model.last_error and np.isnan(values).all():
            raise self.model.last_error

    def derive(self, quantity: str | Function, level: float = 0.95) -> estimates.Estimate:
        """An expression of the parameters, such as "log(2)*tau", or a function of them in order."""
        estimates.check_level(level)
        function, inputs = derived_quantity(quantity, self.parameters)
        table = self.gather(lambda b: estimates.function_intervals(b, function, inputs, level), 1)
        return estimates.Estimate(*table[..., 0])

    def with_covariance(self, covariance: str | Estimator) -> "Fit":
        """The same estimates and weights, with errors by another method."""
        estimator = choose_estimator(covariance, self.inputs)
        blocks = [block.with_estimator(estimator) for block in self.blocks]
        options = replace(self.options, covariance=covariance)
        return Fit(blocks, self.parameters, options, self.response, batch=self.is_batch)

    def diagnose(self) -> diagnosis.Diagnosis:
        """Checks of the model, the noise, sigma, single rows and the parameters."""
        return diagnosis.diagnose(self)

    def notes(self) -> list[str]:
        """Sentences on the trouble, the weights, the error bars and what they are about."""
        return wording.notes(self)

    def summary(self) -> str:
        from misspec.report.text import fit_summary

        return fit_summary(self)

    def plot(self, axes: Any = None) -> Any:
        """Draw the data, curve, band and residuals. Takes and returns Matplotlib axes."""
        from misspec.report.fit_plots import plot_fit

        return plot_fit(self, axes)

    def to_dict(self) -> Any:
        """Plain values for JSON, with None for what is not finite. A batch gives a list."""
        return export.as_dict(self)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each parameter or, for a batch, for each fit."""
        return export.as_frame(self)

    def __len__(self) -> int:
        if not self.is_batch:
            raise TypeError("a single fit has no length")
        return self._size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator["Fit"]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: str) -> Floats: ...
    @overload
    def __getitem__(self, index: int) -> "Fit": ...
    @overload
    def __getitem__(self, index: Subset) -> list["Fit"]: ...
    def __getitem__(self, index: str | int | Subset) -> "Floats | Fit | list[Fit]":
        """A parameter's value by name, one fit of a batch by position, or a list of them."""
        if isinstance(index, str):
            if index not in self.parameters.names:
                raise unknown_choice("a parameter's name", index, self.names)
            return self.params.T[self.parameters.names.index(index)]
        if not isinstance(index, int | np.integer):
            return [self[k] for k in np.arange(len(self))[index]]
        index = range(len(self))[int(index)]
        block = next(block for block in self.blocks if index < block.rows.stop)
        one = block.single(index - block.rows.start)
        return Fit([one], self.parameters, self.options, self.response, batch=False)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from misspec.report.html import fit_html

        return fit_html(self)

    @property
    def _size(self) -> int:
        return len(self.params) if self.is_batch else 1
