"""Results in the form in which the data came: in a stack of any shape, or complex."""

from collections.abc import Callable
from copy import copy
from dataclasses import astuple, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from misspec.arrays import Floats
from misspec.covariance.estimator import Estimator
from misspec.fitting.arguments.complex_rows import joined, sigma_of_parts, with_parts
from misspec.fitting.arguments.fit_options import InputsLike
from misspec.fitting.arguments.observations import read_new_inputs
from misspec.fitting.arguments.stacks import Stack
from misspec.fitting.block import Block
from misspec.fitting.fitted_model import Scalar
from misspec.fitting.intervals.estimates import Estimate
from misspec.fitting.intervals.inference import FitInference
from misspec.models.complex_terms import IMAGINARY
from misspec.models.inputs import Inputs

_EAGER = ("params", "stderr", "status")


class ShapedFit(FitInference):
    """Blocks hold one axis of fits and real rows. `plain` shows them so."""

    stack: Stack | None = None
    _as_rows = False

    @property
    def is_complex(self) -> bool:
        return not self._as_rows and IMAGINARY in self.blocks[0].sample.problems.inputs.names

    @property
    def plain(self) -> Self:
        if self.stack is None and not self.is_complex:
            return self
        plain = self.in_stack(None)
        plain._as_rows = True
        return plain

    def in_stack(self, stack: Stack | None) -> Self:
        """The same batch with its fits laid out so, or along one axis."""
        if stack is self.stack is None:
            return copy(self)
        other, shape = copy(self), stack.shape if stack else (self._size,)
        other.stack = stack
        vars(other).pop("cov", None)  # It is gathered anew when asked for.
        for name in _EAGER:
            values = getattr(self, name)
            setattr(other, name, values.reshape(shape + values.shape[self.status.ndim :]))
        return other

    def gather(
        self, function: Callable[[Block], NDArray[Scalar]], axis: int = 0
    ) -> NDArray[Scalar]:
        values = super().gather(function, axis)
        if self.stack is None:
            return values
        return values.reshape(values.shape[:axis] + self.stack.shape + values.shape[axis + 1 :])

    @property
    def y(self) -> Floats:
        return self._whole(super().y)

    @property
    def residuals(self) -> Floats:
        return self._whole(super().residuals)

    @property
    def sigma(self) -> Floats | None:
        return None if (sigma := super().sigma) is None else self._whole(sigma)

    @property
    def x(self) -> dict[str, Floats]:
        if not self.is_complex:
            return super().x
        return {k: joined(values).real for k, values in super().x.items() if k != IMAGINARY}

    def __call__(self, x: InputsLike) -> Floats:
        x = self.stack.rows(x) if self.stack else x
        if not self.is_complex:
            return super().__call__(x)
        inputs, shape = self._both_parts(x)
        return self._whole(super().__call__(inputs), shape)

    def predict(
        self,
        x: "InputsLike | None" = None,
        level: float | None = 0.95,
        interval: str = "curve",
        sigma: ArrayLike | None = None,
    ) -> Estimate:
        x, sigma = self.stack.rows((x, sigma)) if self.stack else (x, sigma)
        if not self.is_complex:
            return super().predict(x, level, interval, sigma)
        inputs, shape = (None, self.y.shape[-1:]) if x is None else self._both_parts(x)
        sigma = None if sigma is None else sigma_of_parts(sigma, (int(np.prod(shape)),))
        found = super().predict(inputs, level, interval, sigma)
        return Estimate(*(self._whole(values, shape) for values in astuple(found)))

    predict.__doc__ = FitInference.predict.__doc__

    def with_covariance(self, covariance: str | Estimator) -> Self:
        return super().with_covariance(covariance).in_stack(self.stack)

    def __len__(self) -> int:
        return self.stack.shape[0] if self.stack else super().__len__()

    def __getitem__(self, index: Any) -> Any:
        """A parameter's values by name, one fit by its position, or nested lists of fits."""
        if self.stack is None:
            return super().__getitem__(index)
        flat = self.in_stack(None)
        if isinstance(index, str):
            return flat[index].reshape(self.stack.shape)

        def picked(rows: Any) -> Any:
            return [picked(each) for each in rows] if np.ndim(rows) else flat[rows]

        return picked(np.arange(self._size).reshape(self.stack.shape)[index])

    @property
    def _size(self) -> int:
        return self.status.size if self.is_batch else 1

    def _whole(self, values: Floats, shape: tuple[int, ...] | None = None) -> Floats:
        if not self.is_complex:
            return values
        whole = joined(values)
        return whole if shape is None else whole.reshape(values.shape[:-1] + shape)[()]

    def _both_parts(self, x: InputsLike) -> tuple[Inputs, tuple[int, ...]]:
        own = self.blocks[0].sample.problems.inputs
        place, names = own.names.index(IMAGINARY), tuple(n for n in own.names if n != IMAGINARY)
        new, shape = read_new_inputs(x, replace(own, names=names), self._size)
        return with_parts(replace(own, columns=np.insert(new.columns, place, 0.0, axis=0))), shape
