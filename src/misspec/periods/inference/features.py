"""What a signal looks like: its epoch, amplitudes, Fourier terms and dips, with their errors."""

from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.inference.fit_errors import FitErrors
from misspec.periods.scans.peaks import parabola_summit

FOURIER_NAMES = ("R21", "R31", "R41", "phi21", "phi31", "phi41")
_ORDERS = np.arange(2, 5)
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
    # Band by band: all at once would not fit in the processor's cache.
    amplitude, mean = np.empty((2, 2 * len(errors.deviations) + 1, len(cycle.values)))
    shape, fullest = np.zeros((len(mean), cycle.values.shape[1])), cycle.weights.argmax()
    for band, values in enumerate(cycle.values):
        moves = errors.deviations @ cycle.derivatives[:, band]
        variants = np.concatenate([values[None], values + moves, values - moves])
        amplitude[:, band], mean[:, band] = np.ptp(variants, axis=1) / 2, variants.mean(axis=1)
        if band == fullest:
            dips = cycle.fainter * variants
        variants -= mean[:, band, None]
        shape += cycle.fainter * cycle.weights[band] * variants
    columns = {"amplitude": amplitude, "mean": mean}
    columns["fourier"] = fourier_terms(shape)
    if cycle.has_dips:
        middle, duration = _deepest_dip(shape)
        depth = dips.max(axis=1) - _medians(dips)
        columns |= {"depth": depth[:, None], "duration": cycle.period * duration[:, None]}
    else:
        middle = _summit(-shape)
    columns["epoch"] = cycle.period * _unwrapped(middle, 1.0)[:, None]
    columns["fourier"][:, len(_ORDERS) :] = _unwrapped(
        columns["fourier"][:, len(_ORDERS) :], 2 * np.pi
    )

    table = np.hstack(list(columns.values()))
    # The greater of the two changes, since a maximum can jump to one side.
    up, down = np.split(table[1:] - table[0], 2)
    stderr = errors.of_changes(np.copysign((abs(up) + abs(down)) / 2, up - down).T)
    ends = np.cumsum([column.shape[1] for column in columns.values()])[:-1]
    value, error = (
        dict(zip(columns, np.split(row, ends), strict=True)) for row in (table[0], stderr)
    )
    single = {
        name + suffix: float(source[name][0])
        for name in columns.keys() & {"epoch", "depth", "duration"}
        for suffix, source in (("", value), ("_err", error))
    }
    single["epoch"] += cycle.start
    return SignalFeatures(
        value["amplitude"],
        error["amplitude"],
        value["mean"],
        error["mean"],
        fourier=dict(zip(FOURIER_NAMES, value["fourier"].tolist(), strict=True)),
        fourier_err=dict(zip(FOURIER_NAMES, error["fourier"].tolist(), strict=True)),
        **single,
    )


def fourier_terms(shape: Floats) -> Floats:
    """`FOURIER_NAMES` for each row, as a sum of A_k cos(2 pi k phase + phi_k) in magnitudes.

    R_k1 is A_k / A_1, and phi_k1 is phi_k - k phi_1, from 0 to 2 pi (Simon and Lee 1981).
    """
    spectrum = np.fft.rfft(shape)
    first, higher = spectrum[:, 1:2], spectrum[:, _ORDERS]
    phases = (np.angle(higher) - _ORDERS * np.angle(first)) % (2 * np.pi)
    return np.hstack([abs(higher) / (abs(first) + 1e-300), phases])


def _medians(rows: Floats) -> Floats:
    """Of an even number of phases. Sorting is vectorised, and np.median's partition is not."""
    half = rows.shape[1] // 2
    return np.sort(rows)[:, half - 1 : half + 1].mean(axis=1)


def _unwrapped(phases: Floats, turn: float) -> Floats:
    """Each row within half a turn of the first."""
    return phases[0] + (phases - phases[0] + turn / 2) % turn - turn / 2


def _around_peak(shape: Floats) -> tuple[Floats, float]:
    """Each row turned so that the first row's peak is in the middle, and the phase of its start."""
    size = shape.shape[1]
    first = int(shape[0].argmax()) - size // 2
    return np.roll(shape, -first, axis=1), first / size


def _summit(shape: Floats) -> Floats:
    turned, start = _around_peak(shape)
    rows, size = np.arange(len(shape)), shape.shape[1]
    index = turned[:, 1:-1].argmax(axis=1) + 1
    steps = parabola_summit(*(turned[rows, index + k] for k in (-1, 0, 1))).clip(-1, 1)
    return (start + (index + steps) / size) % 1


def _deepest_dip(shape: Floats) -> tuple[Floats, Floats]:
    """The phase of its middle, which a flat bottom leaves to its sides, and its length."""
    turned, start = _around_peak(shape)
    size = shape.shape[1]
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
