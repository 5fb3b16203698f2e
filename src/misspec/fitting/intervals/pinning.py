"""Refits in which one quantity is pinned to a value, by one more row that observes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.inputs import Inputs
from misspec.solve.levenberg import Descent, minimize
from misspec.solve.problems import Problems, Solution

# The sum of squares is then right to a thousandth of a variance. A refit that needs more steps is
# sliding along a plateau.
_DESCENT = Descent(tolerance=0.03, max_steps=60)


class ParameterFunctions(Protocol):
    """`count` quantities that depend on the parameters alone."""

    @property
    def count(self) -> int: ...
    @property
    def is_linear(self) -> bool: ...

    def __call__(self, params: Floats, which: Ints) -> tuple[Floats, Floats]:
        """For each row of `params` (m, p), the value and gradient of quantity `which` (m,)."""


@dataclass(frozen=True)
class ChosenParameters:
    positions: Ints
    is_linear = True

    @property
    def count(self) -> int:
        return len(self.positions)

    def __call__(self, params: Floats, which: Ints) -> tuple[Floats, Floats]:
        chosen = self.positions[which, None] == np.arange(params.shape[1])
        return params[chosen], chosen.astype(np.float64)


@dataclass(frozen=True)
class Derived:
    """One quantity, as a model of one row."""

    function: Model
    inputs: Inputs
    count = 1

    @property
    def is_linear(self) -> bool:
        return self.function.is_linear

    def __call__(self, params: Floats, which: Ints) -> tuple[Floats, Floats]:
        work = self.function.evaluate(params, self.inputs, self.function.every)[..., 0]
        return work[-1], np.where(np.isfinite(work[:-1]), work[:-1], 0.0).T


class _Pinned(Model):
    """A model, then a quantity as its last row. The last input says which quantity."""

    pointwise = False

    def __init__(self, problems: Problems, functions: ParameterFunctions) -> None:
        self._model, self._inputs, self._functions = problems.model, problems.inputs, functions
        self.names, self.text = self._model.names, self._model.text
        self.precision = self._model.precision

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        own = self._inputs
        own = own if own.shared else replace(own, columns=inputs.columns[:-1, :, :-1].copy())
        out[..., :-1] = self._model.evaluate(params, own, by)
        which = np.broadcast_to(inputs.columns[-1, :, -1], len(params)).astype(np.int64)
        out[-1, :, -1], gradient = self._functions(params, which)
        out[:-1, :, -1] = gradient.T[list(by)]

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        raise NotImplementedError("a pinned fit has no errors of its own")

    def holding(self, fixed: Mapping[str, float]) -> Model:
        raise NotImplementedError("parameters are fixed before a fit is pinned")


def pinned_fit(
    problems: Problems,
    functions: ParameterFunctions,
    which: Ints,
    values: Floats,
    stiffness: Floats,
    start: Floats,
) -> Solution:
    """The parameters that fit best while springs of this `stiffness` pull towards `values`.

    The quantity stops a little short. But wherever it stops, no other parameters with that value
    of it fit better, so the result lies exactly on its profile.
    """
    size, points = problems.y.shape
    varying = problems.inputs.columns[: 0 if problems.inputs.shared else None]
    columns = np.zeros((len(varying) + 1, size, points + 1))
    columns[:-1, :, :-1], columns[-1, :, -1] = varying, which
    longer = Problems(
        _Pinned(problems, functions),
        Inputs((*problems.inputs.names[: len(varying)], "which"), columns),
        np.column_stack([problems.y, values]),
        np.column_stack([problems.roots, stiffness]),
        problems.lower,
        problems.upper,
    )
    return minimize(longer, start, _DESCENT)


def sums_of_squares(problems: Problems, params: Floats) -> Floats:
    """Infinite where the model is not finite."""
    residuals = problems.residuals(params)
    return np.nan_to_num(np.vecdot(residuals, residuals), nan=np.inf, posinf=np.inf)
