"""The user's starts, bounds and fixed values, by name or in order, as arrays."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.fitting.arguments.fit_options import (
    BoundsLike,
    ValuesLike,
    ends_of,
)
from misspec.io.values import as_floats
from misspec.models.base import Model, no_bounds
from misspec.runtime.records import lazy, record


@record
class Parameters:
    """All of a model's parameters. `start`, `lower` and `upper` cover the free ones only."""

    names: tuple[str, ...]
    fixed: dict[str, float]
    free: Ints
    start: Floats
    lower: Floats
    upper: Floats
    stems: Mapping[str, Ints] = field(default_factory=dict)

    def expand(self, values: Floats, *, fill: float | None = None) -> Floats:
        """Values (..., free) with the fixed parameters' own, or `fill`, put among them."""
        if not self.fixed:
            return values
        full = np.empty((*values.shape[:-1], len(self.names)))
        full[...] = [self.fixed.get(name, 0.0) for name in self.names] if fill is None else fill
        full[..., self.free] = values
        return full


def read_parameters(
    model: Model,
    size: int,
    start: ValuesLike | None,
    bounds: BoundsLike | None,
    fixed: Mapping[str, float] | None,
) -> Parameters:
    names, naming = model.names, _Naming(model.names, model.stems)
    lower, upper = no_bounds(len(names))
    held: dict[str, float] = {}
    free = np.arange(len(names))
    if limited := bounds is not None or fixed is not None or model.limits:
        lower, upper = _read_bounds(naming, bounds)
        for name, least, most in model.limits:
            own = naming.find(name)
            lower[own], upper[own] = np.maximum(lower[own], least), np.minimum(upper[own], most)
        if fixed is not None or np.count_nonzero(lower >= upper):
            held = _held(naming, {} if fixed is None else fixed, lower, upper)
            free = np.flatnonzero([name not in held for name in names])
            lower, upper = lower[free], upper[free]
    guess = _read_table(naming, free, size, {} if start is None else start, "start")
    outside = np.isinf(guess) | (guess < lower) | (guess > upper) if limited else np.isinf(guess)
    if np.count_nonzero(outside):
        problem, j = np.argwhere(outside)[0]
        raise InputError(
            f"the start {names[free[j]]} = {guess[problem, j]:g} is outside its bounds "
            f"({lower[j]:g}, {upper[j]:g})"
        )
    return Parameters(names, held, free, guess, lower, upper, naming.stems)


def read_values(parameters: Parameters, size: int, values: ValuesLike) -> tuple[list[int], Floats]:
    """The free parameters that a hypothesis names, and its values (m, k) for them."""
    naming = _Naming(parameters.names, parameters.stems)
    table = _read_table(naming, parameters.free, size, values, "values")
    chosen = np.flatnonzero(~np.isnan(table).all(0))
    if not len(chosen):
        raise InputError("values must give at least one parameter that is not fixed")
    return chosen.tolist(), table[:, chosen]


@record
class _Naming:
    """The parameters' names. A stem, such as ec50, stands for its values in all groups."""

    names: tuple[str, ...]
    stems: Mapping[str, Ints]

    @lazy
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def find(self, name: str) -> Ints | list[int]:
        """The positions that a name stands for, if any."""
        if name in self.stems:
            return self.stems[name]
        return [self.positions[name]] if name in self.positions else []

    @lazy
    def written(self) -> tuple[str, ...]:
        """The parameters as the model has them, each stem once."""
        if not self.stems:
            return self.names
        plain = np.delete(np.arange(len(self.names)), np.concatenate([*self.stems.values()]))
        firsts = {own[0]: stem for stem, own in self.stems.items()}
        firsts |= {j: self.names[j] for j in plain}
        return tuple(firsts[j] for j in sorted(firsts))

    def entries(self, values: Any, option: str) -> list[tuple[str, Any]] | None:
        """A mapping's entries with the stems first, or None for a plain sequence."""
        if not hasattr(values, "keys"):
            return None
        if not isinstance(values, Mapping) and not all(isinstance(k, str) for k in values.keys()):  # noqa: SIM118
            return None
        if unknown := [key for key, _ in values.items() if not len(self.find(key))]:
            labels = "".join(
                f"; {stem} is also {self.names[own[0]]} and so on"
                for stem, own in list(self.stems.items())[:1]
            )
            raise InputError(
                f"{option} names {unknown[0]!r}, but the parameters are {self.written}{labels}"
            )
        return sorted(values.items(), key=lambda item: item[0] not in self.stems)


def _read_table(naming: _Naming, free: Ints, size: int, given: ValuesLike, option: str) -> Floats:
    """Values (m, free) from a sequence or a mapping, with NaN for those not given."""
    entries = naming.entries(given, option)
    if entries is None:
        values = np.array(as_floats(given, option), ndmin=1)
        count = values.shape[-1]
        if values.ndim > 2 or (
            count != len(free) and count not in (len(naming.names), len(naming.written))
        ):
            raise InputError(
                f"{option} has shape {values.shape}, but the parameters are {naming.written}"
            )
        if values.shape[:-1] not in ((), (1,), (size,)):
            raise InputError(
                f"{option} has {len(values)} values of each parameter for {size} fit(s)"
            )
        if count in (len(naming.names), len(free)):
            table = np.empty((size, len(free)))
            table[...] = values if count == len(free) else values[..., free]
            return table
        entries = list(zip(naming.written, values.T, strict=True))
    table = np.full((size, len(naming.names)), np.nan)
    for name, value in entries:
        value = np.float64(value) if isinstance(value, int | float) else as_floats(value, option)
        own = naming.find(name)
        if len(own) == 1 and not value.shape:
            table[:, own[0]] = value
        elif size == 1 and value.shape == (len(own),):
            table[0, own] = value
        elif value.shape in ((), (1,), (size,)):
            table[:, own] = value.reshape(-1, 1)
        else:
            raise InputError(f"{option} has {value.size} values of {name} for {size} fit(s)")
    return table.take(free, axis=1)


def _read_bounds(naming: _Naming, bounds: BoundsLike | None) -> Floats:
    names = naming.written
    limits = np.array([[-np.inf], [np.inf]]).repeat(len(naming.names), axis=1)
    if bounds is None:
        return limits
    entries = naming.entries(bounds, "bounds")
    if len(names) == 2 and isinstance(bounds, list) and all(type(b) is tuple for b in bounds):
        raise InputError(
            "bounds could be a pair for each parameter, or (lowers, uppers): "
            f"give them by name, as {{{names[0]!r}: (lower, upper), ...}}"
        )
    given = np.full(limits.shape, np.nan)
    try:
        if entries is None:
            low, high = ends_of(bounds)
            names = naming.names if np.size(np.asarray(low)) > len(names) else names
            ends = np.empty((2, len(names)))
            ends[0], ends[1] = low, high
            entries = list(zip(names, ends.T, strict=True))
        for name, (low, high) in entries:
            given[:, naming.find(name)] = np.array([[low], [high]], float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"bounds must be {{name: (lower, upper)}}, or (lowers, uppers) for {names}"
        ) from error
    return np.where(np.isnan(given), limits, given)


def _held(
    naming: _Naming, fixed: Mapping[str, float], lower: Floats, upper: Floats
) -> dict[str, float]:
    """The parameters that are fixed, by name or by bounds that meet."""
    names, values = (
        naming.names,
        _read_fixed(naming, fixed, np.where(lower == upper, lower, np.nan)),
    )
    if (impossible := (values < lower) | (values > upper) | (lower > upper)).any():
        j = impossible.argmax()
        raise InputError(f"no value of {names[j]} fits its bounds ({lower[j]:g}, {upper[j]:g})")
    if not np.isnan(values).any():
        raise InputError("every parameter is fixed, so there is nothing to fit")
    return {names[j]: float(values[j]) for j in np.flatnonzero(~np.isnan(values))}


def _read_fixed(naming: _Naming, fixed: Mapping[str, float], values: Floats) -> Floats:
    """The `values` (p,), which are NaN for a free parameter, with these among them."""
    entries = naming.entries(fixed, "fixed")
    if entries is None:
        raise InputError(f"fixed must map names to values, such as {{{naming.names[0]!r}: 0}}")
    for name, given in entries:
        value = as_floats(given, "fixed")
        if value.shape != () or not np.isfinite(value):
            raise InputError(f"{name} must be fixed at one finite number, not {value}")
        values[naming.find(name)] = value
    return values
