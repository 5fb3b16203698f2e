"""What can be asked of finished fits."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import FitWarning, InputError, checked_count, unknown_choice
from misspec.fitting.arguments.fit_options import Function, InputsLike, ValuesLike
from misspec.fitting.arguments.observations import read_new_inputs, read_sigma
from misspec.fitting.arguments.parameters import read_values
from misspec.fitting.arguments.specification import derived_quantity
from misspec.fitting.block import Block
from misspec.fitting.fitted_model import FittedModel
from misspec.fitting.intervals import bands, estimates, joint
from misspec.fitting.intervals.inversion import REACH_LABELS, Reading, StandardCurve
from misspec.fitting.intervals.pinning import ChosenParameters, Derived, ParameterFunctions
from misspec.fitting.intervals.profile import Profile
from misspec.io.values import as_floats
from misspec.models.complex_terms import IMAGINARY
from misspec.models.inputs import Inputs
from misspec.solve.problems import blocks

Method = Literal["profile", "wald"]
_MOST_REPLICATES, _MOST_POINTS = 1_000_000_000, 100_000
_POINTS_A_READING = 16  # Sizes the pieces in which readings are compared with the whole curve.


class FitInference(FittedModel):
    """The intervals, tests and regions of a `Fit`."""

    @property
    def correlation(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.cov / self.stderr[..., None] / self.stderr[..., None, :]

    @property
    def r_squared(self) -> Floats:
        def share(block: Block) -> Floats:
            present = block.sample.problems.present
            y = np.where(present, block.sample.problems.y, 0.0)
            mean = y.sum(-1, keepdims=True) / present.sum(-1, keepdims=True)
            return 1 - block.rss / np.sum((y - mean) ** 2, -1, where=present)

        return self.gather(share)

    def conf_int(self, level: float = 0.95, method: Method = "profile") -> Floats:
        """The lower and upper end (p, 2) of each parameter's interval.

        A "profile" follows the curvature of the problem, and an end that the data do not set is
        infinite. "wald" is the estimate plus and minus a multiple of its standard error.
        """
        ends = self._ends(ChosenParameters(np.array(self.model.every)), level, method)[2:]
        ends = np.clip(ends, self.parameters.lower, self.parameters.upper)
        return np.stack([self.parameters.expand(end) for end in ends], axis=-1)

    def wald_test(self, values: ValuesLike) -> joint.Test:
        """Test that the parameters, or those named in a mapping, have these values.

        The joint region by "wald" at level 0.95 is all the values with a p-value above 0.05.
        """
        chosen, table = read_values(self.parameters, self._size, values)
        statistic, pvalue = self.gather(
            lambda block: joint.wald(block, chosen, table[block.rows]), axis=1
        )
        return joint.Test(statistic, len(chosen), pvalue)

    def region(
        self,
        names: Sequence[str] | None = None,
        level: float = 0.95,
        points: int = 200,
        method: Method = "profile",
    ) -> Floats:
        """The outline (points, 2) of the joint region of two parameters, by default the first.

        By "wald" it is an ellipse; "profile" bends that to follow the parameters' own intervals.
        """
        _check(level, method)
        points = checked_count(points, "points", _MOST_POINTS)
        names = self.model.names[:2] if names is None else names
        if len(set(names)) != 2 or len(names) != 2 or not set(names) <= set(self.model.names):
            raise InputError(f"a region needs two of the free parameters {self.model.names}")
        chosen = [self.model.names.index(name) for name in names]

        def outline(block: Block) -> Floats:
            ellipse = joint.ellipse(block, chosen, level, points)
            return joint.bent(block, chosen, ellipse) if method == "profile" else ellipse

        return self.gather(outline)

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
            curve = self._band(block, inputs, level)
            if interval == "curve" or level is None:
                return curve
            noise = bands.new_noise(block, curve[0], inputs, None if sigma is None else sigma[rows])
            return bands.with_noise(curve, noise, level)

        table = self.gather(estimate, axis=1)
        self._raise_if_undefined(table[0])
        return estimates.Estimate(*table.reshape(*table.shape[:-1], *shape))

    def _band(self, block: Block, inputs: Inputs, level: float | None) -> Floats:
        return bands.curve_band(block, inputs, level)

    def derive(
        self,
        quantity: str | Function,
        level: float = 0.95,
        method: Method = "profile",
        null: float = 0.0,
    ) -> estimates.TestedEstimate:
        """An expression of the parameters, such as "log(2)*tau", or a function of them in order.

        `method` is as for `conf_int`. The p-value is for the true value being `null`.
        """
        derived = Derived(*derived_quantity(quantity, self.parameters))
        value, stderr, lower, upper = self._ends(derived, level, method)[..., 0]
        profiled = method == "profile"
        pvalue = self.gather(lambda b: Profile(b, derived).pvalue(null, profiled=profiled))
        return estimates.TestedEstimate(value, stderr, lower, upper, pvalue[..., 0][()])

    def invert(
        self,
        y: ArrayLike,
        sigma: ArrayLike | None = None,
        level: float = 0.95,
        *,
        replicates: int = 1,
        at: Mapping[str, ArrayLike] | None = None,
    ) -> Reading:
        """The input at which each new response `y` was observed, as from a standard curve.

        Its interval allows for the curve's uncertainty and for the reading's own noise. That is
        like the standards' noise, unless you give one observation's `sigma`; `y` may be the mean
        of several `replicates`. With several inputs, `at` holds all but the one to be read.
        """
        estimates.check_level(level)
        replicates = checked_count(replicates, "replicates", _MOST_REPLICATES)
        own, held = self.blocks[0].sample.problems.inputs, at or {}
        if own.names == ("row",) or IMAGINARY in own.names:
            raise InputError("invert needs a real curve of some input")
        sought = [name for name in own.names if name not in held]
        if len(sought) != 1 or not set(held) <= set(own.names):
            raise InputError(f"at must give a value for all but one of the inputs {own.names}")
        others = read_new_inputs({**held, sought[0]: 0.0}, own, 1, "at")[0].columns
        if others.shape[-1] != 1:
            raise InputError("at takes one value for each input")
        given = as_floats(y, "y")
        each = self.is_batch and given.ndim == 2 and len(given) == self._size
        shape = given.shape[each:]
        values = np.broadcast_to(
            given.reshape(self._size if each else 1, -1), (self._size, int(np.prod(shape)))
        )
        if sigma is not None and not each and np.shape(sigma) == shape:
            sigma = as_floats(sigma, "sigma", like=y).ravel()
        noise = None if sigma is None else read_sigma(sigma, y, values.shape)

        def read(block: Block) -> Floats:
            curve = StandardCurve(block, own.names.index(sought[0]), others[:, 0, 0], level)
            table = np.empty((5, *values[block.rows].shape))
            for part in blocks(values.shape[1], _POINTS_A_READING * len(block.params)):
                known = None if noise is None else noise[block.rows, part]
                table[..., part] = curve.read(values[block.rows, part], known, replicates)
            return table

        table = self.gather(read, axis=1)
        value, stderr, lower, upper, reach = table.reshape(*table.shape[:-1], *shape)
        reading = Reading(value, stderr, lower, upper, REACH_LABELS[reach.astype(np.int64)])
        if not self.is_batch and (caution := reading.caution()):
            warnings.warn(caution, FitWarning, stacklevel=2)
        return reading

    def _ends(self, functions: ParameterFunctions, level: float, method: Method) -> Floats:
        """The quantities' values, errors, lower and upper ends."""
        _check(level, method)

        def table(block: Block) -> Floats:
            profile = Profile(block, functions)
            if method == "profile":
                return np.array([profile.value, profile.stderr, *profile.limits(level)])
            value, margins = profile.value, profile.margins(level)
            return np.array([value, profile.stderr, value - margins, value + margins])

        return self.gather(table, axis=1)


def _check(level: float, method: Method) -> None:
    estimates.check_level(level)
    if method not in get_args(Method):
        raise unknown_choice("method", method, get_args(Method))
