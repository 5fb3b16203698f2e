"""What a signal looks like: its epoch, amplitudes, Fourier terms and dips, with their errors."""

from dataclasses import dataclass, field
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.inference.fit_errors import FitErrors
from misspec.periods.scans.peaks import NEIGHBOURS, parabola_summit

FOURIER_NAMES = ("R21", "R31", "R41", "phi21", "phi31", "phi41")
_ORDERS = np.arange(2, 5)
_PHASE_TERMS = slice(len(_ORDERS), len(FOURIER_NAMES))
_OF_THE_SHAPE = (*FOURIER_NAMES, "epoch", "depth", "duration")  # The last two need dips.
_CONTACT = 0.1  # A dip lasts for as long as it has this share of its depth.


@dataclass(frozen=True)
class SignalFeatures:
    """In the units that were given. Amplitudes and means have an entry for each band."""

    amplitude: Floats
    amplitude_err: Floats
    mean: Floats
    mean_err: Floats
    epoch: float = nan
    epoch_err: float = nan
    fourier: dict[str, float] = field(default_factory=lambda: dict.fromkeys(FOURIER_NAMES, nan))
    fourier_err: dict[str, float] = field(default_factory=lambda: dict.fromkeys(FOURIER_NAMES, nan))
    depth: float = nan
    depth_err: float = nan
    duration: float = nan
    duration_err: float = nan
    odd_even: float = nan
    odd_even_err: float = nan


class FittedCycle(NamedTuple):
    """One cycle of a fit at even phases, in the units that were given."""

    start: float  # The time of its first phase, half a period before the middle of the data.
    period: float
    values: Floats  # (bands, phases)
    derivatives: Floats  # (parameters, bands, phases)
    weights: Floats  # Of each band, in the shape that they share.
    fainter: float  # 1 where larger values are fainter, and otherwise -1.
    has_dips: bool


def describe_cycle(cycle: FittedCycle, errors: FitErrors) -> SignalFeatures:
    """Each error comes from measuring the cycle again, moved by each of the fit's deviations."""
    deviations, bands, fullest = errors.deviations, len(cycle.values), cycle.weights.argmax()
    moves = np.concatenate([np.zeros((1, deviations.shape[1])), deviations, -deviations])
    # A row for each move; its columns are the amplitudes, the means, and then `_OF_THE_SHAPE`.
    table = np.empty((len(moves), 2 * bands + len(_OF_THE_SHAPE) - 2 * (not cycle.has_dips)))
    shape = np.zeros((len(moves), cycle.values.shape[1]))
    # Band by band: all at once would not fit in the processor's cache.
    for band, values in enumerate(cycle.values):
        variants = moves @ cycle.derivatives[:, band]
        variants += values
        table[:, band] = (variants.max(axis=1) - variants.min(axis=1)) / 2
        table[:, bands + band] = variants.sum(axis=1) / len(values)
        if band == fullest and cycle.has_dips:
            dips = cycle.fainter * variants
            table[:, -2] = dips.max(axis=1) - _medians(dips)
        variants *= cycle.fainter * cycle.weights[band]
        shape += variants
    terms = table[:, 2 * bands :]
    terms[:, : len(FOURIER_NAMES)] = fourier_terms(shape)
    terms[:, _PHASE_TERMS] = _unwrapped(terms[:, _PHASE_TERMS], 2 * np.pi)
    if cycle.has_dips:
        middle, duration = _deepest_dip(shape)
        table[:, -1] = cycle.period * duration
    else:
        middle = _trough(shape)
    terms[:, len(FOURIER_NAMES)] = cycle.period * _unwrapped(middle, 1.0)

    # The greater of the two changes, since a maximum can jump to one side.
    value, changes = table[0].copy(), table[1:] - table[0]
    up, down = changes[: len(deviations)], changes[len(deviations) :]
    error = errors.of_changes(np.copysign((abs(up) + abs(down)) / 2, up - down).T)
    value[2 * bands + len(FOURIER_NAMES)] += cycle.start
    named: dict[str, Any] = {}
    for suffix, row in ("", value), ("_err", error):
        own: dict[str, Any] = dict(zip(_OF_THE_SHAPE, row[2 * bands :].tolist(), strict=False))
        own["fourier"] = {name: own.pop(name) for name in FOURIER_NAMES}
        own["amplitude"], own["mean"] = row[:bands], row[bands : 2 * bands]
        named |= {name + suffix: item for name, item in own.items()}
    return SignalFeatures(**named)


def fourier_terms(shape: Floats) -> Floats:
    """`FOURIER_NAMES` for each row, as a sum of A_k cos(2 pi k phase + phi_k) in magnitudes.

    R_k1 is A_k / A_1, and phi_k1 is phi_k - k phi_1, from 0 to 2 pi (Simon and Lee 1981).
    """
    spectrum = (shape @ _first_harmonics(shape.shape[1])).view(complex)
    size, angle = abs(spectrum), np.arctan2(spectrum.imag, spectrum.real)
    phases = (angle[:, 1:] - _ORDERS * angle[:, :1]) % (2 * np.pi)
    return np.concatenate([size[:, 1:] / (size[:, :1] + 1e-300), phases], axis=1)


@lru_cache(maxsize=4)
def _first_harmonics(phases: int) -> Floats:
    turns = np.outer(np.arange(phases) / phases, [1, *_ORDERS])
    return np.exp(-2j * np.pi * turns).view(np.float64)


def _medians(rows: Floats) -> Floats:
    """Of an even number of phases. Sorting is vectorised, and np.median's partition is not."""
    half = rows.shape[1] // 2
    return np.sort(rows)[:, half - 1 : half + 1].mean(axis=1)


def _unwrapped(phases: Floats, turn: float) -> Floats:
    """Each row within half a turn of the first."""
    return phases[0] + (phases - phases[0] + turn / 2) % turn - turn / 2


def _trough(shape: Floats) -> Floats:
    """The phase of each row's least value."""
    index, size = shape.argmin(axis=1), shape.shape[1]
    before, here, after = -shape[np.arange(len(shape)), (index + NEIGHBOURS) % size]
    return (index + parabola_summit(before, here, after)) / size % 1


def _deepest_dip(shape: Floats) -> tuple[Floats, Floats]:
    """The phase of its middle, which a flat bottom leaves to its sides, and its length."""
    size = shape.shape[1]
    first = int(shape[0].argmax()) - size // 2  # Turns the first row's peak to the middle.
    turned, start = np.roll(shape, -first, axis=1), first / size
    level = _medians(turned)[:, None]
    share = (turned - level) / (turned[:, size // 2, None] - level + 1e-300)
    sides = share[:, size // 2 :], share[:, size // 2 :: -1]
    (later, earlier), widths = ([_crossing(side, at) for side in sides] for at in (1 / 2, _CONTACT))
    return (start + (size // 2 + (later - earlier) / 2) / size) % 1, sum(widths) / size


def _crossing(falling: Floats, level: float) -> Floats:
    """Where each row first falls below a level, in samples."""
    rows, after = np.arange(len(falling)), np.maximum((falling < level).argmax(axis=1), 1)
    above, below = falling[rows, after - 1], falling[rows, after]
    return after - ((level - below) / (above - below + 1e-300)).clip(0, 1)
