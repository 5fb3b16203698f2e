"""Frequency grids, and the limits on their size and on the number of harmonics."""

import math
from dataclasses import dataclass
from typing import overload

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError, checked_count
from misspec.io.values import as_floats, is_from
from misspec.runtime.kernels import kernel

MAX_FREQUENCIES = 100_000_000
MAX_HARMONICS = 20


@dataclass(frozen=True)
class Grid:
    """`size` frequencies from `start`, `step` apart. It is indexed like the array it stands for."""

    start: float
    step: float
    size: int

    def __len__(self) -> int:
        return self.size

    @overload
    def __getitem__(self, index: int) -> float: ...
    @overload
    def __getitem__(self, index: slice | Ints) -> Floats: ...
    def __getitem__(self, index: int | slice | Ints) -> float | Floats:
        if isinstance(index, slice):
            return self.start + self.step * np.arange(*index.indices(self.size))
        if isinstance(index, int) and index < 0:
            index += self.size
        return self.start + self.step * index


Frequencies = Grid | Floats
Limits = tuple[float, float]  # The lowest and the highest frequency.


def search_grid(baseline: float, low: float, high: float, samples_per_peak: float) -> Grid:
    """A grid from `low` to `high` inclusive, with at least this many steps in 1/baseline."""
    steps = (high - low) * baseline * samples_per_peak
    if not steps < MAX_FREQUENCIES:
        raise InputError(
            f"periods down to {1 / high:.3g} over a baseline of {baseline:.3g} need {steps:.2g} "
            f"frequencies, and the limit is {MAX_FREQUENCIES:.0e}: check that the times and the "
            "periods have the same unit (days, not seconds), or narrow the range"
        )
    count = max(math.ceil(steps), 2)
    return Grid(low, (high - low) / count, count + 1)


def as_frequencies(frequency: object) -> Frequencies:
    """A user's frequencies, flattened: a `Grid` where they are evenly spaced, to within rounding.

    A quantity is converted to cycles a day.
    """
    if isinstance(frequency, Grid):
        return frequency
    values = as_floats(frequency, "frequency")
    if values.size > MAX_FREQUENCIES:
        raise InputError(f"{values.size} frequencies are over the limit of {MAX_FREQUENCIES:.0e}")
    if is_from(frequency, "astropy") and (unit := getattr(frequency, "unit", None)):
        if not unit.is_equivalent("1/d"):
            raise InputError(f"frequency must be in cycles per unit of time, not in {unit}")
        values = values * unit.to("1/d")
    values = values.ravel()
    if len(values) > 2:
        first, last = float(values[0]), float(values[-1])
        step = (last - first) / (len(values) - 1)
        if step and _unevenness(values, step) < 1e-15 * max(abs(first), abs(last)):
            return Grid(first, step, len(values))
    if not np.isfinite(values).all():
        raise InputError("frequency must hold finite numbers only")
    return values


@kernel
def _unevenness(values: Floats, step: float) -> float:
    """The root-mean-square distance from even steps; not finite if any value is not."""
    total = 0.0
    for i in range(len(values)):
        total += (values[i] - (values[0] + step * i)) ** 2
    return math.sqrt(total / len(values))


def frequency_limits(frequencies: Frequencies) -> Limits:
    if isinstance(frequencies, Grid):
        ends = frequencies.start, frequencies.start + frequencies.step * (frequencies.size - 1)
        return min(ends), max(ends)
    return float(frequencies.min()), float(frequencies.max())


def check_harmonics(harmonics: object) -> int:
    return checked_count(harmonics, "harmonics", MAX_HARMONICS)
