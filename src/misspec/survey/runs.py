"""An external sort by id: sorted runs of observations, and ranges of ids that cut across them.

A source may lie anywhere in the input. Once each run is sorted, the sources in any range of ids
are one slice of each run, so a partition can be read whole without reading the rest.
"""

import mmap
import struct
import zlib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from misspec.io.curves.measurements import id_of, key_of, row_type
from misspec.io.output import replacing
from misspec.io.values import arrow_to_numpy

RUN_ROWS = 500_000
# A partition is the unit of work, of progress and of saving.
FEWEST_PARTITION_ROWS, USUAL_PARTITIONS = 1000, 256
_MOST_SAMPLES = 256
# A file is the widths of its ids and bands, then its rows. NumPy's own header takes longer to
# parse than a slice does to read, and each partition opens every run.
_WIDTHS = struct.Struct("<II")


@dataclass(frozen=True)
class SortedRun:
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

    def after(self, key: bytes) -> "Partition":
        """Only the sources that come after this one."""
        return Partition(self.runs, max(self.low, key + b"\1"), self.high)

    def read(self) -> np.ndarray:
        slices = [_between(run, self.low, self.high) for run in self.runs]
        return slices[0] if len(slices) == 1 else _sorted(slices)


def make_run(chunks: list[np.ndarray], path: Path | None) -> SortedRun:
    rows = _sorted(chunks)
    ids = rows["id"]
    step = max(len(rows) // _MOST_SAMPLES, FEWEST_PARTITION_ROWS // 4)
    # The runs of a shuffled catalogue are alike, so each starts its samples at another place.
    start = zlib.crc32(rows["time"][:64].tobytes()) % min(step, len(rows))
    if path:
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(_WIDTHS.pack(ids.itemsize, rows["band"].itemsize))
            file.write(rows.view(np.uint8).data)
    samples = [id_of(key) for key in ids[start::step]]
    return SortedRun(str(path) if path else rows, len(rows), samples, id_of(ids[0]), id_of(ids[-1]))


def renamed_run(run: SortedRun, names: Mapping[str, str]) -> SortedRun:
    """The run with some ids replaced by others. A saved run gets a new file."""
    rows = _map(run.rows)
    keys, codes = np.unique(rows["id"], return_inverse=True)
    renamed = np.array([key_of(names.get(id_of(key), id_of(key))) for key in keys], "S")
    rows = rows.astype(row_type(renamed.itemsize, rows["band"].itemsize))
    rows["id"] = renamed[codes]
    path = Path(run.rows).with_suffix(".joined.rows") if isinstance(run.rows, str) else None
    return make_run([rows], path)


def plan_partitions(runs: Sequence[SortedRun]) -> list[Partition]:
    """Ranges of ids with about equal numbers of rows, in order. No range splits a source."""
    keys = np.array([key_of(sample) for run in runs for sample in run.samples], "S")
    weights = np.repeat([r.count / len(r.samples) for r in runs], [len(r.samples) for r in runs])
    order = keys.argsort(kind="stable")
    size = np.clip(weights.sum() / USUAL_PARTITIONS, FEWEST_PARTITION_ROWS, RUN_ROWS)
    crossings = np.flatnonzero(np.diff(weights[order].cumsum() // size)) + 1
    firsts, lasts = np.array([(key_of(run.first), key_of(run.last)) for run in runs], "S").T
    lows = sorted({min(firsts.tolist()), *keys[order[crossings]].tolist()})
    partitions, every = [], [run.rows for run in runs]
    for low, high in zip(lows, [*lows[1:], None], strict=True):
        overlaps = (lasts >= low) & (True if high is None else firsts < high)
        # In a shuffled catalogue every partition draws on every run, so they share one list.
        held = every if overlaps.all() else [every[k] for k in np.flatnonzero(overlaps).tolist()]
        if not isinstance(every[0], str):  # It travels with the task, so only its slice is taken.
            held = [_between(run, low, high) for run in held]
        partitions.append(Partition(held, low, high))
    return partitions


def _sorted(chunks: list[np.ndarray]) -> np.ndarray:
    """One array, in which each source's rows are together and keep their order."""
    kind = np.result_type(*{chunk.dtype for chunk in chunks})
    # NumPy copies records several times faster as plain bytes than field by field.
    plain = [chunk.astype(kind, copy=False).view(f"V{kind.itemsize}") for chunk in chunks]
    rows = np.concatenate(plain).view(kind)
    # Comparing texts is slow, so only the distinct ids are sorted, and the rows by their ranks.
    ids = np.ascontiguousarray(rows["id"])
    texts = pa.Array.from_buffers(pa.binary(ids.itemsize), len(ids), [None, pa.py_buffer(ids)])
    encoded = texts.dictionary_encode()
    ranks = arrow_to_numpy(encoded.dictionary, ids.dtype).argsort(kind="stable").argsort()
    ranked = ranks.take(arrow_to_numpy(encoded.indices, np.int32)) << 32 | np.arange(len(ids))
    return rows.take(np.sort(ranked) & 0xFFFF_FFFF)


def _map(run: np.ndarray | str) -> np.ndarray:
    if not isinstance(run, str):
        return run
    with Path(run).open("rb", buffering=0) as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(data, row_type(*_WIDTHS.unpack_from(data)), offset=_WIDTHS.size)


def _between(run: np.ndarray | str, low: bytes, high: bytes | None) -> np.ndarray:
    rows = _map(run)
    # np.searchsorted would first copy the whole column, where the keys differ in width.
    ids = rows["id"]
    part = rows[bisect_left(ids, low) : None if high is None else bisect_left(ids, high)]
    # A view would hold its file open, and a partition may draw on thousands.
    return part.view(f"V{rows.itemsize}").copy().view(rows.dtype) if isinstance(run, str) else part
