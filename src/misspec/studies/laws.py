"""Distributions of one number, to draw from and to integrate over."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.io.values import as_floats

_NODES_A_PANEL = 4
# The outermost panels are halved this many times, to follow an unbounded tail.
_TAIL_HALVINGS = 30


@runtime_checkable
class Distribution(Protocol):
    """What is used of SciPy's distributions."""

    def ppf(self, level: Floats, /) -> Floats: ...
    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Floats: ...
    def mean(self) -> float: ...
    def std(self) -> float: ...


LawLike: TypeAlias = Distribution | Mapping[float, float] | ArrayLike


@dataclass(frozen=True)
class Law:
    """A distribution by its quantile function, with `atoms` (values, chances) if it is discrete."""

    quantile: Callable[[Floats], Floats]
    atoms: tuple[Floats, Floats] | None = None

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return self.quantile(rng.random(shape))

    def nodes(self, panels: int) -> tuple[Floats, Floats]:
        """Values and chances that give expectations: Gauss's rule on equal steps of probability."""
        if self.atoms is not None:
            return self.atoms
        tail = 0.5 ** np.arange(1, _TAIL_HALVINGS + 1) / panels
        edges = np.sort(np.concatenate([np.linspace(0, 1, panels + 1), tail, 1 - tail]))
        places, shares = np.polynomial.legendre.leggauss(_NODES_A_PANEL)
        halves = np.diff(edges)[:, None] / 2
        levels = edges[:-1, None] + halves * (1 + places)
        return self.quantile(levels.ravel()), (halves * shares).ravel()


def is_law(value: object) -> bool:
    return isinstance(value, Mapping | Distribution)


def read_law(value: object, name: str) -> Law:
    """From a SciPy distribution, {value: probability}, or the ends (low, high) of a uniform one."""
    if isinstance(value, Distribution):
        return Law(value.ppf)
    if isinstance(value, Mapping):
        return _discrete(as_floats(list(value), name), as_floats(list(value.values()), name), name)
    ends = as_floats(value, name)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise InputError(
            f"{name} must be (low, high), {{value: probability}} or a SciPy distribution"
        )
    return Law(lambda level: ends[0] + (ends[1] - ends[0]) * level)


def _discrete(values: Floats, chances: Floats, name: str) -> Law:
    if not (np.isfinite(values).all() and (chances >= 0).all() and abs(chances.sum() - 1) < 1e-6):
        raise InputError(f"{name} must map finite values to probabilities that add up to 1")
    steps = np.cumsum(chances)[:-1]
    return Law(lambda level: values[np.searchsorted(steps, level, "right")], (values, chances))
