"""A model with its parameters in another order, and perhaps the last of them held."""

from collections.abc import Mapping

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.models.base import Model
from misspec.models.inputs import Inputs
from misspec.models.interpreter import Program

_NONE_HELD = np.empty(0)
_ORDINARY = 1.37  # A value that simplifies no formula, and at which few are undefined.


class Rearranged(Model):
    """`order` lists the model's parameters; the last of them are held at the `values`.

    Shared parameters are held at many values in turn, and a new formula for each would cost more
    than fitting hundreds of groups. So the whole model does the arithmetic, and one formula with
    ordinary values stands for all of them in questions of form.
    """

    def __init__(self, model: Model, order: Ints, values: Floats = _NONE_HELD) -> None:
        self._model, self._order, self._back, self._values = model, order, order.argsort(), values
        names, count = [model.names[j] for j in order], len(order) - len(values)
        self.names, self.text = tuple(names[:count]), model.text
        self.precision, self.pointwise = model.precision, model.pointwise
        self._held = dict(zip(names[count:], values.tolist(), strict=True))
        if self._held:
            self._form = form = model.current.holding(dict.fromkeys(self._held, _ORDINARY))
            self.linear, self.oscillates = form.linear, form.oscillates
            self.jumps, self.corners = form.jumps, form.corners

    @property
    def current(self) -> Model:
        return self._form if self._held else self

    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        self._model.linearize(self._whole(params), inputs, self._own(by), out)

    def program(self, by: tuple[int, ...]) -> Program:
        return self._model.program(self._own(by)).rearranged(self._back, self._values)

    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        count, whole = len(self.names), self._whole(params)
        axes = np.zeros((*whole.shape, whole.shape[1]))
        axes[:, self._order[:count], :count] = basis
        bends = self._model.curvature(whole, inputs, multipliers, axes, noise)
        return np.ascontiguousarray(bends[:, :count, :count])

    def angles(self, params: Floats, inputs: Inputs, by: int) -> Floats | None:
        return self._model.angles(self._whole(params), inputs, int(self._order[by]))

    def confirm(self, params: Floats, inputs: Inputs) -> None:
        self._model.confirm(self._whole(params), inputs)

    def holding(self, fixed: Mapping[str, float]) -> Model:
        return self._model.holding({**self._held, **fixed}) if self._held or fixed else self._model

    def given(self, values: Floats, free: Ints) -> Model:
        """The model of the first parameters, which are `free`, with the others at these values."""
        held = values[len(free) :]
        if self.pointwise and len(held) and len(free):
            return Rearranged(self._model, self._order, held)
        return self.holding(dict(zip(self.names[len(free) :], held.tolist(), strict=True)))

    def _own(self, by: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self._order[list(by)].tolist())

    def _whole(self, params: Floats) -> Floats:
        whole = np.empty((len(params), len(self._order)))
        whole[:, self._order[: len(self.names)]] = params
        whole[:, self._order[len(self.names) :]] = self._values
        return whole
