"""The estimates and data of finished fits."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from misspec.arrays import Bools, Floats, Ints, Objects, Strings, Subset
from misspec.covariance.estimator import Estimator, Recipe
from misspec.errors import unknown_choice
from misspec.fitting.arguments.fit_options import FitOptions, InputsLike
from misspec.fitting.arguments.methods import choose_estimator
from misspec.fitting.arguments.observations import read_new_inputs
from misspec.fitting.arguments.parameters import Parameters
from misspec.fitting.block import Block
from misspec.models.families import MAX_PARAMETERS
from misspec.runtime.records import lazy
from misspec.solve.status import Status
from misspec.weights.weighting import WeightRule, names_of

Scalar = TypeVar("Scalar", bound=np.generic)
_LABELS = np.array([status.label for status in Status], object)


class FittedModel:
    """The numbers of a `Fit`, gathered from its blocks. `Fit` documents them."""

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
        self.params = parameters.expand(self._joined([block.params for block in blocks]))
        self.status = _LABELS[self._joined([block.status for block in blocks])]
        errors = self._joined([block.parameter_errors for block in blocks])
        self.stderr = parameters.expand(errors, fill=0.0)

    @lazy
    def names(self) -> Objects:
        return np.array(self.parameters.names, object)

    def gather(
        self, function: Callable[[Block], NDArray[Scalar]], axis: int = 0
    ) -> NDArray[Scalar]:
        """`function` of each block, joined along its axis of problems; a single fit loses it."""
        with np.errstate(all="ignore"):
            return self._joined([function(block) for block in self.blocks], axis)

    def _joined(self, parts: list[NDArray[Scalar]], axis: int = 0) -> NDArray[Scalar]:
        if self.is_batch:
            return np.concatenate(parts, axis)
        return parts[0].take(0, axis)

    @lazy
    def cov(self) -> Floats:
        cov = self.parameters.expand(self.gather(lambda block: block.cov), fill=0.0)
        return self.parameters.expand(cov.mT, fill=0.0)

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
        return self.gather(lambda block: block.rss)

    @property
    def chi2(self) -> Floats:
        return self.gather(lambda block: block.chi2)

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
    def set_aside(self) -> Bools:
        """The rows that a loss found far from the curve, and gave little or no weight."""
        return self.gather(lambda block: block.set_aside)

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

    def __call__(self, x: InputsLike) -> Floats:
        """The fitted curve at `x`, without errors."""
        new, shape = read_new_inputs(x, self.blocks[0].sample.problems.inputs, self._size)
        values = self.gather(lambda block: block.curve(new.take(block.rows)))
        self._raise_if_undefined(values)
        return values.reshape((*values.shape[:-1], *shape))[()]

    def _raise_if_undefined(self, values: Floats) -> None:
        if not self.is_batch and self.model.last_error and np.isnan(values).all():
            raise self.model.last_error

    def with_covariance(self, covariance: str | Estimator) -> Self:
        """The same estimates and weights, with errors by another method."""
        estimator = choose_estimator(covariance)
        blocks = [block.with_estimator(estimator) for block in self.blocks]
        options = replace(self.options, covariance=covariance)
        return type(self)(blocks, self.parameters, options, self.response, batch=self.is_batch)

    def __len__(self) -> int:
        if not self.is_batch:
            raise TypeError("a single fit has no length")
        return self._size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: str) -> Floats: ...
    @overload
    def __getitem__(self, index: int) -> Self: ...
    @overload
    def __getitem__(self, index: Subset) -> list[Self]: ...
    def __getitem__(self, index: str | int | Subset) -> Floats | Self | list[Self]:
        """A parameter's value by name, one fit of a batch by position, or a list of them."""
        if isinstance(index, str):
            if index in self.parameters.stems:
                return self.params[..., self.parameters.stems[index]]
            if index not in self.parameters.names:
                raise unknown_choice("a parameter's name", index, self.names[:MAX_PARAMETERS])
            return self.params.T[self.parameters.names.index(index)]
        if not isinstance(index, int | np.integer):
            return [self[k] for k in np.arange(len(self))[index]]
        index = range(len(self))[int(index)]
        block = next(block for block in self.blocks if index < block.rows.stop)
        one = block.single(index - block.rows.start)
        return type(self)([one], self.parameters, self.options, self.response, batch=False)

    @property
    def _size(self) -> int:
        return len(self.params) if self.is_batch else 1
