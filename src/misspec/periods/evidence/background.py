"""The background: the laws that whatever a signal leaves unexplained may follow."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.processes import Process, ornstein_uhlenbeck, transitions
from misspec.periods.settings import PRIORS
from misspec.runtime.lanes import LANES

WHITE = 0  # The place of the law that has no memory.


class NoiseLaw(NamedTuple):
    """`share` of the misfit follows `process`, and the rest is white."""

    process: Process
    time_scale: float
    share: float
    chance: float


class LawTables(NamedTuple):
    """What the kernels need of a background. The first two have room to read whole vectors."""

    transitions: Floats  # (points, 4, laws)
    share: Floats
    chance: Floats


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

    @cached_property
    def tables(self) -> LawTables:
        runs = [
            transitions(process, self.time, np.array([law.time_scale for law in laws]))
            for process, laws in groupby(self.laws, key=lambda law: law.process)
        ]
        table = np.zeros((len(self.time) + LANES, 4, len(self.laws)))
        np.concatenate(runs, axis=2, out=table[: len(self.time)])
        return LawTables(
            table,
            np.array([*(law.share for law in self.laws), *[0.0] * LANES]),
            np.array([law.chance for law in self.laws]),
        )
