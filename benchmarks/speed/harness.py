"""Interleaved timing of misspec and a peer, a check that they agree, and the table of results."""

import os
import platform
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from misspec import __version__

SECONDS_A_CASE = 1.0
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 200
# A quick call is repeated for this long in each round, as it would be in a user's loop.
_SECONDS_A_TURN = 0.02
_PACKAGES = "numpy numba scipy astropy nifty-ls light-curve lmfit statsmodels pandas"

HEADER = (
    "| Job | Against | misspec | Peer | Ratio | Target | Answers |\n|---|---|--:|--:|--:|--:|---|"
)


@dataclass(frozen=True)
class Case:
    """One row of the table. The ratio is the peer's time over ours, and should reach `target`.

    `agree` takes our answer and the peer's, and `agreement` tells the reader what it demands.
    Where the peer is too slow to do the whole job, let `theirs` do a part of it, and give that
    part as `peer_share`.
    """

    job: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agree: Callable[[Any, Any], bool]
    target: float | None = None
    peer_share: float = 1.0
    agreement: str = "agree"


@dataclass(frozen=True)
class Figure:
    """A measurement that has no peer, listed under its group's table."""

    name: str
    value: str
    met: bool = True


@dataclass(frozen=True)
class Timing:
    case: Case
    ours: float
    theirs: float
    agreed: bool

    @property
    def met(self) -> bool:
        return self.theirs / self.ours >= (self.case.target or 0)

    def row(self) -> str:
        case = self.case
        target = "" if case.target is None else f"{case.target:g}x{'' if self.met else ' MISSED'}"
        times = duration(self.ours), duration(self.theirs), f"{self.theirs / self.ours:.3g}x"
        cells = case.job, case.peer, *times, target, case.agreement if self.agreed else "DIFFER"
        return f"| {' | '.join(cells)} |"


def measure(case: Case, seconds: float = SECONDS_A_CASE) -> Timing:
    """Time both sides, after a first call of each that compiles and gives the answers."""
    agreed = bool(case.agree(case.ours(), case.theirs()))
    ours, theirs = median_seconds(case.ours, case.theirs, budget=seconds)
    return Timing(case, ours, theirs / case.peer_share, agreed)


def median_seconds(*jobs: Callable[[], Any], budget: float = SECONDS_A_CASE) -> list[float]:
    """The median wall time of each job. They take turns, so that a busy spell slows them all."""
    times: list[list[float]] = [[] for _ in jobs]
    deadline = time.perf_counter() + budget
    for finished in range(_MOST_ROUNDS):
        if finished >= _FEWEST_ROUNDS and time.perf_counter() > deadline:
            break
        for job, seconds in zip(jobs, times, strict=True):
            start, calls = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < _SECONDS_A_TURN or not calls:
                job()
                calls += 1
            seconds.append(elapsed / calls)
    return [statistics.median(seconds) for seconds in times]


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def hardware() -> str:
    """The processor, the system and the versions of what is being compared."""
    from llvmlite.binding import get_host_cpu_name

    processor = platform.processor() or platform.machine()
    if (listing := Path("/proc/cpuinfo")).exists():
        names = [line for line in listing.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(":")[2].strip() if names else processor
    versions = [f"misspec {__version__}"]
    for package in _PACKAGES.split():
        try:
            versions.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    return (
        f"{processor} ({get_host_cpu_name()}), {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}; {', '.join(versions)}. One thread unless stated."
    )
