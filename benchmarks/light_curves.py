"""Light curves with known periods, for the recovery benchmark: thinned real ones, and simulated."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

ONE_BAND_A_NIGHT = "one a night"


class Star(NamedTuple):
    period: float
    time: np.ndarray
    mag: np.ndarray
    error: np.ndarray | None
    band: np.ndarray | None = None
    split: str = ""

    @property
    def columns(self):
        return self.time, self.mag, self.error, self.band

    def take(self, rows):
        time, mag, error, band = (column[rows] for column in self.columns)
        return self._replace(time=time, mag=mag, error=error, band=band)

    def is_right(self, period: float) -> bool:
        """Whether the frequency is within 1% of the truth, or half a cycle over the baseline."""
        return abs(1 / period - 1 / self.period) <= max(0.01 / self.period, 0.5 / np.ptp(self.time))


@cache
def read_survey(folder: Path) -> list[Star]:
    stars = pd.read_csv(folder / "stars.csv", dtype={"id": str}).set_index("id")
    rows = pd.read_parquet(folder / "observations.parquet").astype({"id": str})
    return [
        Star(
            stars.period[name],
            *(curve[column].to_numpy() for column in ("time", "mag", "magerr")),
            curve["band"].to_numpy(dtype=str),
            stars.loc[name].get("split", ""),
        )
        for name, curve in rows.groupby("id")
    ]


def thin(stars: list[Star], points: int | None, band: str | None, rng) -> Iterator[Star]:
    """A random `points` of each star that has so many, in random order of stars."""
    for star in (stars[index] for index in rng.permutation(len(stars))):
        rows = rng.permutation(len(star.time))
        if band == ONE_BAND_A_NIGHT:
            nights = np.round(star.time[rows] - star.time.min())
            rows = rng.permutation(rows[np.unique(nights, return_index=True)[1]])
        elif band is not None:
            rows = rows[star.band[rows] == band]
        if len(rows) >= (points or 1):
            yield star.take(rows[:points])


def _pulsator(cycles, rng):
    """Harmonics that fall off geometrically, in the step that makes a quick rise."""
    order = np.arange(1, 9)[:, None]
    sizes, lag = rng.uniform(0.3, 0.65) ** (order - 1), rng.uniform(-0.5, 0.2)
    return -(sizes * np.sin(2 * np.pi * order * cycles + lag * (order - 1))).sum(axis=0)


def _contact(cycles, rng):
    angle = 2 * np.pi * cycles
    uneven = rng.uniform(0, 0.15) * np.cos(angle) + rng.normal(0, 0.03) * np.sin(angle)
    return np.cos(2 * angle) + rng.uniform(0.1, 0.3) * np.cos(4 * angle) + uneven


def _detached(cycles, rng):
    half = rng.uniform(0.03, 0.08)
    first, second = (abs((cycles + shift) % 1 - 0.5) / half for shift in (0.5, 0))
    return 3 * ((1 - first).clip(0) ** 1.5 + rng.uniform(0.2, 0.9) * (1 - second).clip(0) ** 1.5)


def _spotted(cycles, rng):
    """Two dark spots, each hidden for half a turn."""
    facing = np.cos(2 * np.pi * (cycles + rng.uniform(0, 0.35, (2, 1)))).clip(0)
    return rng.uniform(0.5, 1.5, 2) @ facing


def _mira(cycles, rng):
    """Every cycle has its own height and its own delay."""
    knots = np.arange(np.floor(cycles.min()), cycles.max() + 1)
    height, delay = (np.interp(cycles, knots, rng.normal(0, sd, len(knots))) for sd in (0.12, 0.02))
    angle = 2 * np.pi * (cycles + delay)
    return (1 + height) * (np.cos(angle) + rng.uniform(0, 0.2) * np.sin(2 * angle))


# Each class's shape, and its range of periods in days.
CLASSES = {
    "sinusoid": (lambda cycles, rng: np.sin(2 * np.pi * cycles), (0.2, 100)),
    "pulsator": (_pulsator, (0.2, 30)),
    "contact binary": (_contact, (0.25, 0.9)),
    "detached binary": (_detached, (0.7, 8)),
    "spotted star": (_spotted, (0.5, 30)),
    "Mira": (_mira, (100, 450)),
}


def simulate(kind: str, cadence: Star, rng, noise: float = 0.15, strays: float = 0.0) -> Star:
    """A star of semi-amplitude about 0.3 at real times, with errors of `noise` times that."""
    shape, periods = CLASSES[kind]
    period, n = np.exp(rng.uniform(*np.log(periods))), len(cadence.time)
    error = 0.3 * noise * cadence.error / np.median(cadence.error)
    mag = 16 + 0.3 * shape(cadence.time / period + rng.random(), rng) + rng.normal(0, error)
    mag += (rng.random(n) < strays) * rng.normal(0, 2, n)
    return Star(period, cadence.time, mag, error)


def simulate_with_cycle(kind: str, cadence: Star, rng, phase) -> tuple[Star, np.ndarray]:
    """As `simulate`, with the true magnitudes at these phases, counted from time 0."""
    shape, periods = CLASSES[kind]
    period, seed, start = np.exp(rng.uniform(*np.log(periods))), rng.integers(2**32), rng.random()

    def true(cycles):
        return 16 + 0.3 * shape(cycles + start, np.random.default_rng(seed))

    error = 0.045 * cadence.error / np.median(cadence.error)
    mag = true(cadence.time / period) + rng.normal(0, error)
    return Star(period, cadence.time, mag, error), true(phase)


def pure_noise(cadence: Star, rng) -> Star:
    """A constant star at real times, whose error bars are half of what they should be."""
    return cadence._replace(period=np.nan, mag=16 + rng.normal(0, 2 * cadence.error))
