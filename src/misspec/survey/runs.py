"""An external sort by id: sorted runs of observations, and ranges of ids that cut across them.

A source may lie anywhere in the input. Once each run is sorted, the sources in any range of ids
are one slice of each run, so a partition can be read whole without reading the rest.
"""

import zlib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from misspec.io.curves.measurements import ROW, Measurements, key_of
from misspec.survey.run_files import map_run, save_run

RUN_ROWS = 500_000
# A partition is the unit of work, of progress and of saving.
FEWEST_PARTITION_ROWS, USUAL_PARTITIONS = 1000, 256
_MOST_SAMPLES = 256
# NumPy copies records several times faster as plain bytes than field by field.
_BYTES = np.dtype(f"V{ROW.itemsize}")


@dataclass(frozen=True)
class SortedRun:
    """Sorted rows, or the path of their file. `samples` are ids at even steps through them."""

    rows: Measurements | str
    count: int
    samples: list[str]
    first: str
    last: str


@dataclass(frozen=True)
class Partition:
    """The sources from the key `low` up to `high`, or to the end, and the runs that hold them."""

    runs: list[Measurements | str]
    low: str
    high: str | None

    def after(self, key: str) -> "Partition":
        """Only the sources that come after this one."""
        return Partition(self.runs, max(self.low, key + "\0"), self.high)

    def read(self) -> Measurements:
        slices = [_between(run, self.low, self.high) for run in self.runs]
        return slices[0] if len(slices) == 1 else _sorted(slices)


def make_run(chunks: Sequence[Measurements], path: Path | None) -> SortedRun:
    ids, rows, _ = run = _sorted(chunks)
    step = max(len(rows) // _MOST_SAMPLES, FEWEST_PARTITION_ROWS // 4)
    # The runs of a shuffled catalogue are alike, so each starts its samples at another place.
    start = zlib.crc32(rows["time"][:64].tobytes()) % min(step, len(rows))
    if path:
        save_run(run, path)
    samples = [ids[source] for source in rows["source"][start::step].tolist()]
    return SortedRun(str(path) if path else run, len(rows), samples, ids[0], ids[-1])


def renamed_run(run: SortedRun, names: Mapping[str, str]) -> SortedRun:
    """The run with some ids replaced by others. A saved run gets a new file."""
    whole = _between(run.rows, "", None)
    path = Path(run.rows).with_suffix(".joined.rows") if isinstance(run.rows, str) else None
    return make_run([whole._replace(ids=[names.get(name, name) for name in whole.ids])], path)


def plan_partitions(runs: Sequence[SortedRun]) -> list[Partition]:
    """Ranges of ids with about equal numbers of rows, in order. No range splits a source."""
    samples = sorted((key_of(each), r.count / len(r.samples)) for r in runs for each in r.samples)
    totals = np.cumsum([weight for _, weight in samples])
    size = np.clip(totals[-1] / USUAL_PARTITIONS, FEWEST_PARTITION_ROWS, RUN_ROWS)
    crossings = np.flatnonzero(np.diff(totals // size)) + 1
    firsts, lasts = np.array([(key_of(run.first), key_of(run.last)) for run in runs]).T
    lows = sorted({min(firsts.tolist()), *(samples[k][0] for k in crossings.tolist())})
    partitions, every = [], [run.rows for run in runs]
    for low, high in zip(lows, [*lows[1:], None], strict=True):
        overlaps = (lasts >= low) & (True if high is None else firsts < high)
        # In a shuffled catalogue every partition draws on every run, so they share one list.
        held = every if overlaps.all() else [every[k] for k in np.flatnonzero(overlaps).tolist()]
        if not isinstance(every[0], str):  # It travels with the task, so only its slice is taken.
            held = [_between(run, low, high) for run in held]
        partitions.append(Partition(held, low, high))
    return partitions


def _sorted(chunks: Sequence[Measurements]) -> Measurements:
    """One whole, in order of id, in which each source's rows keep their order."""
    rows = np.concatenate([chunk.rows.view(_BYTES) for chunk in chunks]).view(ROW)
    starts = list(accumulate((len(chunk.ids) for chunk in chunks), initial=0))
    places = rows["source"] + np.repeat(starts[:-1], [len(chunk.rows) for chunk in chunks])
    present = np.flatnonzero(np.bincount(places))
    every = list(chain.from_iterable(chunk.ids for chunk in chunks))
    names = list(map(every.__getitem__, present.tolist()))
    # Comparing texts is slow, so only the distinct ids are sorted, and the rows by their ranks.
    ids = sorted(set(names), key=key_of)
    rank_of = {name: rank for rank, name in enumerate(ids)}
    ranks = np.zeros(starts[-1], np.int64)
    ranks[present] = list(map(rank_of.__getitem__, names))
    order = np.sort(ranks[places] << 32 | np.arange(len(rows)))
    rows = rows.view(_BYTES).take(order & 0xFFFF_FFFF).view(ROW)
    rows["source"] = order >> 32
    if not any(len(chunk.positions) for chunk in chunks):
        return Measurements(ids, rows)
    listed, positions = np.full((starts[-1], 2), np.nan), np.full((len(ids), 2), np.nan)
    for start, chunk in zip(starts, chunks, strict=False):
        listed[start : start + len(chunk.positions)] = chunk.positions
    known = present[np.isfinite(listed[present]).all(axis=1)][::-1]  # The first one wins.
    positions[ranks[known]] = listed[known]
    return Measurements(ids, rows, positions)


def _between(run: Measurements | str, low: str, high: str | None) -> Measurements:
    """A copy, since a view would hold its file open, and a partition may draw on thousands."""
    ids, rows, positions = map_run(Path(run)) if isinstance(run, str) else run
    start = bisect_left(ids, low, key=key_of)
    stop = len(ids) if high is None else bisect_left(ids, high, key=key_of)
    # np.searchsorted would first copy the whole column.
    sources = rows["source"]
    part = rows.view(_BYTES)[bisect_left(sources, start) : bisect_left(sources, stop)]
    part = part.copy().view(ROW)
    part["source"] -= start
    return Measurements(ids[start:stop], part, positions[start:stop].copy())
