"""A sorted run on disk, from which a slice can be read without reading the rest.

The file has three counts, then the rows, the positions, where each id starts, and the ids. NumPy's
own header takes longer to parse than a slice does to read, and each partition opens every run.
"""

import mmap
import struct
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import overload

import numpy as np

from misspec.io.curves.measurements import ROW, Measurements
from misspec.io.output import replacing

_COUNTS = struct.Struct("<QQQ")
_OFFSET = np.dtype("<u4")
_END_OF_ID = b"\xff"  # UTF-8 never holds it.


def save_run(run: Measurements, path: Path) -> None:
    ids = [name.encode(errors="surrogatepass") + _END_OF_ID for name in run.ids]
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(_COUNTS.pack(len(run.rows), len(run.positions), len(ids)))
        file.write(run.rows.view(np.uint8).data)
        file.write(run.positions.tobytes())
        file.write(np.fromiter(accumulate(map(len, ids), initial=0), _OFFSET).data)
        file.writelines(ids)


def map_run(path: Path) -> Measurements:
    """Raises ValueError if the file is not whole."""
    with path.open("rb", buffering=0) as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    n_rows, n_positions, n_ids = _COUNTS.unpack(data[: _COUNTS.size].ljust(_COUNTS.size, b"\1"))
    rows = np.frombuffer(data, ROW, n_rows, start := _COUNTS.size)
    positions = np.frombuffer(data, np.float64, 2 * n_positions, start := start + rows.nbytes)
    offsets = np.frombuffer(data, _OFFSET, n_ids + 1, start := start + positions.nbytes)
    text = memoryview(data)[start + offsets.nbytes :]
    if len(text) != offsets[-1]:
        raise ValueError(f"{path.name} is cut short")
    return Measurements(_StoredIds(offsets, text), rows, positions.reshape(-1, 2))


def is_whole(path: Path) -> bool:
    try:
        return len(map_run(path).rows) > 0
    except (OSError, ValueError, OverflowError):
        return False


class _StoredIds(Sequence[str]):
    def __init__(self, offsets: np.ndarray, text: memoryview) -> None:
        self._offsets, self._text = offsets, text

    def __len__(self) -> int:
        return len(self._offsets) - 1

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> list[str]: ...
    def __getitem__(self, place: int | slice) -> str | list[str]:
        if isinstance(place, int):
            return self[place : place + 1][0]
        start, stop, _ = place.indices(len(self))
        ids = bytes(self._text[self._offsets[start] : self._offsets[stop]]).split(_END_OF_ID)
        return [name.decode(errors="surrogatepass") for name in ids[:-1]]
