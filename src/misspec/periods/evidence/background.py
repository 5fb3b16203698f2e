"""The background: the laws that whatever a signal leaves unexplained may follow."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.bank import side_by_side
from misspec.noise.likeliest import NoiseFitter
from misspec.noise.processes import Process, matern32, ornstein_uhlenbeck, transitions_over
from misspec.periods.settings import PRIORS
from misspec.runtime.lanes import LANES
from misspec.runtime.records import lazy

WHITE = 0  # The place of the law that has no memory.
FITTED_PROCESSES = (ornstein_uhlenbeck, matern32)  # Rough and smooth.


class NoiseLaw(NamedTuple):
    """`share` of the misfit follows `process`, and the rest is white."""

    process: Process
    time_scale: float
    share: float
    chance: float


class NoiseLevels(NamedTuple):
    """A point's variance is error_scale sigma^2 + misfit, and `law` says how that misfit lasts."""

    law: int
    log_error_scale: float
    log_misfit: float


class LawTables(NamedTuple):
    """What the kernels need of a background. The first two have room to read whole vectors."""

    transitions: Floats  # (points, 4, laws)
    share: Floats
    chance: Floats
    row: Ints  # Of the transitions, for each point.
    levels: int  # So many of the first laws have a level and no slope.


def _memory(time_scale: float, share: float) -> NoiseLaw:
    return NoiseLaw(ornstein_uhlenbeck, time_scale, share, PRIORS.memory_chance)


USUAL_LAWS = (
    NoiseLaw(ornstein_uhlenbeck, 1.0, 0.0, PRIORS.white_chance),
    *(_memory(days, PRIORS.partly_lasting) for days in PRIORS.memories),
    *(_memory(days, PRIORS.mostly_lasting) for days in (*PRIORS.memories, PRIORS.longest_memory)),
)
WANDERING = USUAL_LAWS.index(_memory(PRIORS.wandering_memory, PRIORS.mostly_lasting))


@dataclass(frozen=True, eq=False)
class Background:
    """Laws at a curve's sorted times. Each close fit takes the likeliest, and sums over all."""

    time: Floats
    laws: tuple[NoiseLaw, ...] = USUAL_LAWS
    parent: "Background | None" = None

    @lazy
    def tables(self) -> LawTables:
        runs, share, chance = _columns(self.laws)
        gaps = np.empty(len(self.time))
        gaps[0], gaps[1:] = np.inf, self.time[1:] - self.time[:-1]
        table = side_by_side([transitions_over(process, gaps, scales) for process, scales in runs])
        levels = len(runs[0][1]) if runs[0][0] is ornstein_uhlenbeck else 0
        return LawTables(table, share, chance, np.arange(len(self.time)), levels)

    @lazy
    def fitter(self) -> NoiseFitter:
        return self.parent.fitter if self.parent else NoiseFitter(self.time, FITTED_PROCESSES)

    def with_law(self, law: NoiseLaw) -> "Background":
        """The new law comes last, so that earlier fits keep their meaning."""
        return Background(self.time, (*self.laws, law), self.parent or self)


@lru_cache(maxsize=8)
def _columns(laws: tuple[NoiseLaw, ...]) -> tuple[list[tuple[Process, Floats]], Floats, Floats]:
    """The time scales of each run of one process, and all the shares and chances."""
    runs = [
        (process, np.array([law.time_scale for law in run]))
        for process, run in groupby(laws, key=lambda law: law.process)
    ]
    share = np.array([*(law.share for law in laws), *[0.0] * LANES])
    return runs, share, np.array([law.chance for law in laws])
