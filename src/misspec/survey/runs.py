"""An external sort by id: sorted runs of observations, and ranges of ids that cut across them.

A source may lie anywhere in the input. Once each run is sorted, the sources in any range of ids
are one slice of each run, so a partition can be read whole without reading the rest.
"""

import zlib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from misspec.io.observations import id_of, key_of
from misspec.io.output import replacing
from misspec.survey.sources import sort_by_id

RUN_ROWS = 500_000
# A partition is the unit of work, of progress and of saving.
FEWEST_PARTITION_ROWS, USUAL_PARTITIONS = 1000, 256
_MOST_SAMPLES = 256


@dataclass(frozen=True)
class Run:
    """Sorted rows, or the path of their file. `samples` are ids at even steps through them."""

    rows: np.ndarray | str
    count: int
    samples: list[str]
    first: str
    last: str


@dataclass(frozen=True)
class Partition:
    """The sources from the key `low` up to `high`, or to the end, and the runs that hold them."""

    runs: list[np.ndarray | str]
    low: bytes
    high: bytes | None

    def read(self) -> np.ndarray:
        return sort_by_id([np.array(_between(_map(run), self.low, self.high)) for run in self.runs])


def make_run(chunks: list[np.ndarray], path: Path | None) -> Run:
    rows = sort_by_id(chunks)
    ids = rows["id"]
    step = max(len(rows) // _MOST_SAMPLES, FEWEST_PARTITION_ROWS // 4)
    # The runs of a shuffled catalogue are alike, so each starts its samples at another place.
    start = zlib.crc32(rows["time"][:64].tobytes()) % min(step, len(rows))
    if path:
        with replacing(path) as draft:
            np.save(draft, rows)
    samples = [id_of(key) for key in ids[start::step]]
    return Run(str(path) if path else rows, len(rows), samples, id_of(ids[0]), id_of(ids[-1]))


def renamed_run(run: Run, names: Mapping[str, str]) -> Run:
    """The run with some ids replaced by others. A saved run gets a new file."""
    rows = np.array(_map(run.rows))
    keys, codes = np.unique(rows["id"], return_inverse=True)
    renamed = np.array([key_of(names.get(id_of(key), id_of(key))) for key in keys], "S")
    rows = rows.astype([("id", renamed.dtype), *rows.dtype.descr[1:]])
    rows["id"] = renamed[codes]
    path = Path(run.rows).with_suffix(".joined.npy") if isinstance(run.rows, str) else None
    return make_run([rows], path)


def plan_partitions(runs: Sequence[Run]) -> list[Partition]:
    """Ranges of ids with about equal numbers of rows, in order. No range splits a source."""
    keys = np.array([key_of(sample) for run in runs for sample in run.samples], "S")
    weights = np.repeat([r.count / len(r.samples) for r in runs], [len(r.samples) for r in runs])
    order = keys.argsort(kind="stable")
    size = np.clip(weights.sum() / USUAL_PARTITIONS, FEWEST_PARTITION_ROWS, RUN_ROWS)
    crossings = np.flatnonzero(np.diff(weights[order].cumsum() // size)) + 1
    firsts, lasts = np.array([(key_of(run.first), key_of(run.last)) for run in runs], "S").T
    lows = sorted({min(firsts.tolist()), *keys[order[crossings]].tolist()})
    partitions = []
    for low, high in zip(lows, [*lows[1:], None], strict=True):
        overlaps = (lasts >= low) & (True if high is None else firsts < high)
        held = [runs[k].rows for k in np.flatnonzero(overlaps).tolist()]
        # A run in memory travels with the task, so only its slice is taken.
        sliced = [run if isinstance(run, str) else _between(run, low, high) for run in held]
        partitions.append(Partition(sliced, low, high))
    return partitions


def _map(run: np.ndarray | str) -> np.ndarray:
    return np.load(run, mmap_mode="r") if isinstance(run, str) else run


def _between(rows: np.ndarray, low: bytes, high: bytes | None) -> np.ndarray:
    # np.searchsorted would first copy the whole column, where the keys differ in width.
    ids = np.asarray(rows)["id"]
    return rows[bisect_left(ids, low) : None if high is None else bisect_left(ids, high)]
