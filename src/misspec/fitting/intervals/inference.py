"""What can be asked of finished fits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError, unknown_choice
from misspec.fitting.arguments.fit_options import Function, InputsLike, ValuesLike
from misspec.fitting.arguments.observations import read_new_inputs, read_sigma
from misspec.fitting.arguments.parameters import read_values
from misspec.fitting.arguments.specification import derived_quantity
from misspec.fitting.block import Block
from misspec.fitting.fitted_model import FittedModel
from misspec.fitting.intervals import estimates, joint


class FitInference(FittedModel):
    """The intervals, tests and regions of a `Fit`."""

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

    def derive(self, quantity: str | Function, level: float = 0.95) -> estimates.Estimate:
        """An expression of the parameters, such as "log(2)*tau", or a function of them in order."""
        estimates.check_level(level)
        function, inputs = derived_quantity(quantity, self.parameters)
        table = self.gather(lambda b: estimates.function_intervals(b, function, inputs, level), 1)
        return estimates.Estimate(*table[..., 0])
