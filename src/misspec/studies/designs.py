"""How the inputs of an experiment come about, and so what it means to repeat it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats, Ints
from misspec.errors import InputError, checked_count
from misspec.fitting.arguments.fit_options import InputsLike, ValuesLike
from misspec.fitting.arguments.observations import read_inputs
from misspec.io.values import as_floats, named_columns
from misspec.models import evaluate_text
from misspec.models.inputs import Inputs
from misspec.studies.laws import Distribution, LawLike, read_law

MAX_POINTS = 1_000_000
_PANELS = 1000
_JITTER_NODES = 24
# Where no exact rule applies, this many points stand in for the population: drawn at random, or
# balanced, which needs fewer.
_DRAWN, _BALANCED = 1 << 20, 1 << 16

# Numbers, or an expression or function of the inputs.
Pointwise: TypeAlias = ArrayLike | Callable[..., ArrayLike]
Draw: TypeAlias = Callable[[np.random.Generator, int], InputsLike]


@dataclass(frozen=True)
class DesignPoints:
    """Inputs (inputs, m or 1, n), and for each the row of the design that it came from, if any."""

    inputs: Inputs
    rows: Ints | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inputs.columns.shape[1:]

    def evaluate(self, function: Pointwise, name: str) -> Floats:
        """A number, an expression or a function f(x), at each point."""
        flat = flattened(self.inputs)
        if isinstance(function, str):
            values = evaluate_text(function, dict(zip(flat.names, flat.columns[:, 0], strict=True)))
        else:
            values = as_floats(function(as_given(flat)) if callable(function) else function, name)
        if values.shape not in ((), flat.columns.shape[2:]) or not np.isfinite(values).all():
            raise InputError(f"{name} must give one finite number for each point")
        return np.broadcast_to(values, flat.columns.shape[2:]).reshape(self.shape)


class Design(ABC):
    """`n` points in each experiment. `declared` is what a fit is told as its `inputs`."""

    n: int
    declared: str | Inputs = "random"

    @property
    def n_rows(self) -> int:
        """How many rows an array of sigmas or of groups must have."""
        return self.n

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> DesignPoints:
        """The inputs of `count` experiments."""

    @abstractmethod
    def population(self) -> tuple[DesignPoints, Floats]:
        """Points (strata, k) and their chances (k,). An experiment draws evenly from the strata."""

    def __repr__(self) -> str:
        return f"{self.n:,} {type(self).__name__.lower()} inputs"


class Random(Design):
    """`n` inputs sampled afresh for each experiment.

    `source` is the ends (low, high) of a uniform distribution, a SciPy distribution, a mapping of
    names to these for independent inputs, or a function ``draw(rng, size)`` that returns an x.
    """

    def __init__(self, source: LawLike | Mapping[str, LawLike] | Draw, n: int) -> None:
        self.n = checked_count(n, "n", MAX_POINTS)
        self._named = isinstance(source, Mapping) and any(isinstance(key, str) for key in source)
        given = source if isinstance(source, Mapping) and self._named else {"x": source}
        self._draw = source if callable(source) and not isinstance(source, Distribution) else None
        self._laws = {} if self._draw else {str(k): read_law(v, str(k)) for k, v in given.items()}

    def draw(self, rng: np.random.Generator, count: int) -> DesignPoints:
        inputs = self._sample(rng, count * self.n)
        columns = inputs.columns.reshape(-1, count, self.n)
        return DesignPoints(replace(inputs, columns=columns), np.arange(self.n)[None])

    def population(self) -> tuple[DesignPoints, Floats]:
        laws = list(self._laws.values())
        if self._draw:
            return DesignPoints(self._sample(np.random.default_rng(0), _DRAWN)), _even(_DRAWN)
        if len(laws) == 1:
            values, chances = laws[0].nodes(_PANELS)
            return DesignPoints(self._labelled(values[None])), chances
        from scipy.stats import qmc

        levels = (qmc.Sobol(len(laws), seed=0).random(_BALANCED) + 2.0**-31).T  # Never quite 0.
        columns = np.array([law.quantile(level) for law, level in zip(laws, levels, strict=True)])
        return DesignPoints(self._labelled(columns)), _even(_BALANCED)

    def _sample(self, rng: np.random.Generator, size: int) -> Inputs:
        if self._draw:
            return _finite(read_inputs(self._draw(rng, size), (1, size), None, "the drawn x"))
        return self._labelled(np.array([law.draw(rng, (size,)) for law in self._laws.values()]))

    def _labelled(self, columns: Floats) -> Inputs:
        return Inputs(tuple(self._laws), columns[:, None], "mapping" if self._named else "vector")


class Resampled(Design):
    """Random inputs like the rows of `x`: `n` of them, by default as many, with replacement.

    A noise that is given row by row goes with its input or, if not `linked`, is drawn apart.
    """

    @property
    def n_rows(self) -> int:
        return self._inputs.columns.shape[-1]

    def __init__(self, x: InputsLike, n: int | None = None, *, linked: bool = True) -> None:
        self._inputs, self._linked = _read_rows(x), linked
        self.n = checked_count(self.n_rows if n is None else n, "n", MAX_POINTS)

    def draw(self, rng: np.random.Generator, count: int) -> DesignPoints:
        rows = rng.integers(self.n_rows, size=(count, self.n))
        inputs = replace(self._inputs, columns=self._inputs.columns[:, 0, rows])
        return DesignPoints(
            inputs, rows if self._linked else rng.integers(self.n_rows, size=rows.shape)
        )

    def population(self) -> tuple[DesignPoints, Floats]:
        rows = np.arange(self.n_rows)[None] if self._linked else None
        return DesignPoints(self._inputs, rows), _even(self.n_rows)


class Fixed(Design):
    """The same inputs `x` in every experiment: an array, (n, inputs) for several, or a table."""

    declared: str | Inputs = "fixed"

    def __init__(self, x: InputsLike) -> None:
        self._inputs = _read_rows(x)
        self.n = checked_count(self._inputs.columns.shape[-1], "the number of rows", MAX_POINTS)

    def draw(self, rng: np.random.Generator, count: int) -> DesignPoints:
        return DesignPoints(self._inputs, np.arange(self.n)[None])

    def population(self) -> tuple[DesignPoints, Floats]:
        inputs = replace(self._inputs, columns=self._inputs.columns.mT)
        return DesignPoints(inputs, np.arange(self.n)[:, None]), np.ones(1)


class Jittered(Fixed):
    """Inputs that scatter normally around the `setpoints`, by `sd`: one number, or one an input."""

    def __init__(self, setpoints: InputsLike, sd: ValuesLike) -> None:
        super().__init__(setpoints)
        self.declared, names = self._inputs, self._inputs.names
        if isinstance(sd, Mapping) and set(sd) <= set(names):
            sd = np.array([sd.get(name, 0.0) for name in names])
        spread = as_floats(sd, "sd")
        if spread.shape not in ((), (len(names),)) or not np.all((spread >= 0) & (spread < np.inf)):
            raise InputError(f"sd must be a number, at least 0, or one for each of {names}")
        self._sd = spread.reshape(-1, 1, 1)

    def draw(self, rng: np.random.Generator, count: int) -> DesignPoints:
        steps = rng.standard_normal((len(self._inputs.names), count, self.n))
        return self._moved(super().draw(rng, count), steps)

    def population(self) -> tuple[DesignPoints, Floats]:
        setpoints, count = super().population()[0], max(_BALANCED // self.n, 4)
        if len(self._inputs.names) == 1:
            steps, shares = np.polynomial.hermite_e.hermegauss(min(count, _JITTER_NODES))
            return self._moved(setpoints, steps), shares / shares.sum()
        shape = (len(self._inputs.names), self.n, count // 2)
        half = np.random.default_rng(0).standard_normal(shape)
        steps = np.concatenate([half, -half], axis=-1)
        return self._moved(setpoints, steps), _even(steps.shape[-1])

    def _moved(self, setpoints: DesignPoints, steps: Floats) -> DesignPoints:
        columns = setpoints.inputs.columns + self._sd * steps
        return DesignPoints(replace(setpoints.inputs, columns=columns), setpoints.rows)


def flattened(inputs: Inputs) -> Inputs:
    """All the points as one problem."""
    return replace(inputs, columns=inputs.columns.reshape(len(inputs.names), 1, -1))


def as_given(inputs: Inputs) -> InputsLike:
    """All the points as one x, in the form in which the user gave them."""
    return inputs.arranged(flattened(inputs).columns[:, 0])


def _even(count: int) -> Floats:
    return np.full(count, 1 / count)


def _read_rows(x: InputsLike) -> Inputs:
    if isinstance(x, Inputs):
        return x
    table = named_columns(x)
    first: Any = next(iter(table.values()), ()) if table is not None else x
    if isinstance(x, tuple) and x and np.ndim(x[0]):
        first = x[0]
    if not np.ndim(first) or not len(first):
        raise InputError("x must have a row for each point")
    return _finite(read_inputs(x, (1, len(first)), None))


def _finite(inputs: Inputs) -> Inputs:
    if not np.isfinite(inputs.columns).all():
        raise InputError("the inputs of a design must all be finite")
    return inputs
