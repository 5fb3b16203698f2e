"""The user's starts, bounds and fixed values, by name or in order, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    SciPyBounds,
    ValuesLike,
)
from misspec.io.values import as_floats


@dataclass(frozen=True)
class Parameters:
    """All of a model's parameters. `start`, `lower` and `upper` cover the free ones only."""

    names: tuple[str, ...]
    fixed: dict[str, float]
    free: Ints
    start: Floats
    lower: Floats
    upper: Floats

    def expand(self, values: Floats, *, fill: float | None = None) -> Floats:
        """Values (..., free) with the fixed parameters' own, or `fill`, put among them."""
        if not self.fixed:
            return values
        full = np.empty((*values.shape[:-1], len(self.names)))
        full[...] = [self.fixed.get(name, 0.0) for name in self.names] if fill is None else fill
        full[..., self.free] = values
        return full


def read_parameters(
    names: tuple[str, ...],
    size: int,
    start: ValuesLike | None,
    bounds: BoundsLike | None,
    fixed: Mapping[str, float] | None,
) -> Parameters:
    lower, upper = _read_bounds(names, bounds)
    held = {} if fixed is None else _read_fixed(names, fixed)
    for j, name in enumerate(names):
        if not lower[j] <= held.get(name, lower[j]) <= upper[j]:
            raise InputError(f"no value of {name} fits its bounds ({lower[j]:g}, {upper[j]:g})")
        if lower[j] == upper[j]:
            held[name] = float(lower[j])
    free = np.array([j for j, name in enumerate(names) if name not in held], dtype=np.int64)
    if not len(free):
        raise InputError("every parameter is fixed, so there is nothing to fit")
    guess = _read_table(names, free, size, {} if start is None else start, "start")
    lower, upper = lower[free], upper[free]
    if (outside := (guess < lower) | (guess > upper) | np.isinf(guess)).any():
        problem, j = np.argwhere(outside)[0]
        raise InputError(
            f"the start {names[free[j]]} = {guess[problem, j]:g} is outside its bounds "
            f"({lower[j]:g}, {upper[j]:g})"
        )
    return Parameters(names, held, free, guess, lower, upper)


def read_values(parameters: Parameters, size: int, values: ValuesLike) -> tuple[list[int], Floats]:
    """The free parameters that a hypothesis names, and its values (m, k) for them."""
    table = _read_table(parameters.names, parameters.free, size, values, "values")
    chosen = np.flatnonzero(~np.isnan(table).all(0))
    if not len(chosen):
        raise InputError("values must give at least one parameter that is not fixed")
    return chosen.tolist(), table[:, chosen]


def _by_name(values: Any, names: tuple[str, ...], option: str) -> dict[int, Any] | None:
    """A mapping's entries by the position of their parameter, or None for a plain sequence."""
    labelled = hasattr(values, "keys") and all(isinstance(key, str) for key in values.keys())  # noqa: SIM118
    if not isinstance(values, Mapping) and not labelled:
        return None
    if unknown := [key for key, _ in values.items() if key not in names]:
        raise InputError(f"{option} names {unknown[0]!r}, but the parameters are {names}")
    return {names.index(key): value for key, value in values.items()}


def _read_table(
    names: tuple[str, ...], free: Ints, size: int, given: ValuesLike, option: str
) -> Floats:
    """Values (m, free) from a sequence or a mapping, with NaN for those not given."""
    table = np.full((size, len(names)), np.nan)
    named = _by_name(given, names, option)
    if named is None:
        values = np.atleast_1d(as_floats(given, option))
        if values.shape[-1] not in (len(names), len(free)) or values.ndim > 2:
            raise InputError(f"{option} has shape {values.shape}, but the parameters are {names}")
        positions = range(len(names)) if values.shape[-1] == len(names) else free
        named = dict(zip(positions, values.T, strict=True))
    for j, value in named.items():
        value = np.float64(value) if isinstance(value, int | float) else as_floats(value, option)
        if value.shape not in ((), (1,), (size,)):
            raise InputError(f"{option} has {value.size} values of {names[j]} for {size} fit(s)")
        table[:, j] = value
    return table.take(free, axis=1)


def _read_bounds(names: tuple[str, ...], bounds: BoundsLike | None) -> Floats:
    limits = np.array([[-np.inf], [np.inf]]).repeat(len(names), axis=1)
    if bounds is None:
        return limits
    named = _by_name(bounds, names, "bounds")
    if len(names) == 2 and isinstance(bounds, list) and all(type(b) is tuple for b in bounds):
        raise InputError(
            "bounds could be a pair for each parameter, or (lowers, uppers): "
            f"give them by name, as {{{names[0]!r}: (lower, upper), ...}}"
        )
    given = np.full(limits.shape, np.nan)
    try:
        if named is None:
            given[0], given[1] = (
                (bounds.lb, bounds.ub) if isinstance(bounds, SciPyBounds) else bounds
            )
        for j, (low, high) in (named or {}).items():
            given[:, j] = low, high
    except (TypeError, ValueError) as error:
        raise InputError(
            f"bounds must be {{name: (lower, upper)}}, or (lowers, uppers) for {names}"
        ) from error
    return np.where(np.isnan(given), limits, given)


def _read_fixed(names: tuple[str, ...], fixed: Mapping[str, float]) -> dict[str, float]:
    named = _by_name(fixed, names, "fixed")
    if named is None:
        raise InputError(f"fixed must map names to values, such as {{{names[0]!r}: 0}}")
    values = {names[j]: as_floats(value, "fixed") for j, value in named.items()}
    for name, value in values.items():
        if value.shape != () or not np.isfinite(value):
            raise InputError(f"{name} must be fixed at one finite number, not {value}")
    return {name: float(value) for name, value in values.items()}
