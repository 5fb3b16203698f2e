"""What the solver needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints
from misspec.models.inputs import Inputs
from misspec.models.interpreter import NO_PROGRAM, Program
from misspec.runtime.records import lazy

# A user's model, f(x, *params).
Function = Callable[..., ArrayLike]


class Domain(NamedTuple):
    """The bounds beyond which a parameter means nothing."""

    name: str
    lower: float
    upper: float


class Model(ABC):
    """A function of inputs and parameters, over a batch: `params` is (m, p), results (m, n)."""

    names: tuple[str, ...]
    text: str
    # Parameters in which the model is jointly linear, once the others are given.
    linear: tuple[int, ...] = ()
    # The relative accuracy of the derivatives, which limits what counts as identifiable.
    precision = 1e-12
    # Whether each output depends on its own row alone, with none of the user's code to run.
    pointwise = True
    # Whether a parameter sits inside a sine, which makes for many narrow minima.
    oscillates = False
    # Parameters that set where the curve jumps or turns a corner. Each row makes a minimum of its
    # own for them, and at a jump the derivatives do not show the way.
    jumps: tuple[int, ...] = ()
    corners: tuple[int, ...] = ()
    limits: tuple[Domain, ...] = ()
    # Whether surplus parameters are normal, so that only the outputs have meaning.
    redundant = False

    @abstractmethod
    def linearize(self, params: Floats, inputs: Inputs, by: tuple[int, ...], out: Floats) -> None:
        """Fill `out` (len(by) + 1, m, n) with the derivatives by some, then the value."""

    @abstractmethod
    def curvature(
        self, params: Floats, inputs: Inputs, multipliers: Floats, basis: Floats, noise: Floats
    ) -> Floats:
        """The sum over rows of multiplier times second derivatives, along the columns of `basis`.

        A column of `basis` (m, p, p) times `noise` (m,) is about one standard error long.
        """

    @abstractmethod
    def holding(self, fixed: Mapping[str, float]) -> "Model":
        """The model of the remaining parameters."""

    @lazy
    def every(self) -> tuple[int, ...]:
        return tuple(range(len(self.names)))

    @property
    def is_linear(self) -> bool:
        return len(self.linear) == len(self.names)

    @property
    def stems(self) -> dict[str, Ints]:
        """For each parameter that has a value for each label, the positions of those."""
        return {}

    @property
    def current(self) -> "Model":
        """The model that does the work: for a traced function, its formula or the function."""
        return self

    @property
    def mixed_up(self) -> bool:
        """Whether a short cut for the user's code, a batch or a record, was caught going wrong."""
        return False

    @property
    def last_error(self) -> Exception | None:
        """What the user's code last raised, to explain values that are not finite."""
        return None

    def evaluate(self, params: Floats, inputs: Inputs, by: tuple[int, ...] = ()) -> Floats:
        """`linearize` into a new array."""
        out = np.empty((len(by) + 1, len(params), inputs.columns.shape[-1]))
        self.linearize(params, inputs, by, out)
        return out

    def program(self, by: tuple[int, ...]) -> Program:
        """Steps by which a kernel can do `linearize` itself, if there are any."""
        return NO_PROGRAM

    def within(self, lower: Floats, upper: Floats) -> "Model":
        """The model, sure not to be evaluated beyond these bounds."""
        return self

    def unbatched(self) -> "Model":
        """The model, sure to call any code of the user's for one problem at a time."""
        return self

    def confirm(self, params: Floats, inputs: Inputs) -> None:  # noqa: B027
        """Check any short cut here. If it is wrong, set `mixed_up` and stop using it."""

    def angles(self, params: Floats, inputs: Inputs, by: int) -> Floats | None:
        """The derivatives (k, m, n) by a parameter of every angle that it is in, if known."""
        return None

    def propose(self, inputs: Inputs, count: int, rng: np.random.Generator) -> Floats | None:
        """Random starts (m or 1, count, p), from a model that knows its own kind of parameter."""
        return None


@cache
def no_bounds(count: int) -> tuple[Floats, Floats]:
    """Lower and upper bounds that hold nothing back. Every fit without bounds shares them."""
    return np.broadcast_to(-np.inf, count), np.broadcast_to(np.inf, count)


def is_unbounded(lower: Floats, upper: Floats) -> bool:
    """Whether these are the very arrays of `no_bounds`, which is quick to tell."""
    shared = no_bounds(len(lower))
    return lower is shared[0] and upper is shared[1]
