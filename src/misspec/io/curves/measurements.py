"""The one form of all light-curve input: an array of rows, each with its source and its fate."""

import re
import zlib
from dataclasses import dataclass, field
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Why a row is not used. An ABSENT row only stands for a source that has no observations.
FATES = ("used", "missing", "non-detection", "flagged", "other-band", "bad-error", "unreadable")
USED, MISSING, NON_DETECTION, FLAGGED, OTHER_BAND, BAD_ERROR, UNREADABLE, ABSENT = range(8)
# Ids are padded on the left, so that their bytes sort as whole numbers do.
_ID_WIDTH = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_SURELY_INT64 = re.compile(r"[1-8][0-9]{0,18}|9[0-9]{0,17}")


class Origin(NamedTuple):
    """What rows were read from. With a `problem`, they were not read at all."""

    columns: str = ""
    time: str = ""
    flux: bool = False
    problem: str = ""


@dataclass
class ReadingLog:
    """What reading has learned besides the rows.

    `id_kinds` holds any of "text", "negative" and "huge" (past 63 bits). `positions` has the sky
    position of each id that may be only part of a star. `skipped` says why files gave no light
    curve, `omissions` what other input has no row of results, and `notes` the rest.
    """

    origins: dict[int, Origin] = field(default_factory=dict)
    id_kinds: set[str] = field(default_factory=set)
    bands: set[str] = field(default_factory=set)
    positions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def id_type(self) -> str:
        """The narrowest of int64, uint64 and string that holds every id exactly."""
        if "text" in self.id_kinds or len(self.id_kinds) > 1:
            return "string"
        return "uint64" if "huge" in self.id_kinds else "int64"

    def add(self, other: "ReadingLog") -> None:
        self.origins |= other.origins
        self.id_kinds |= other.id_kinds
        self.bands |= other.bands
        self.positions |= other.positions
        self.skipped += other.skipped
        self.omissions += other.omissions
        self.notes += other.notes

    def code(self, origin: Origin) -> int:
        """A number for the origin, on which separate workers agree."""
        code = zlib.crc32(repr(origin).encode())
        self.origins[code] = origin
        return code

    def keys(self, ids: list[str]) -> np.ndarray:
        for text in filterfalse(_SURELY_INT64.fullmatch, () if "text" in self.id_kinds else ids):
            number = int(text) if _INTEGER.fullmatch(text) else 2**64
            if text and not 0 <= number < 2**63:
                fits = -(2**63) <= number < 2**64
                self.id_kinds.add(("negative" if number < 0 else "huge") if fits else "text")
        return np.array(list(map(key_of, ids)), "S")


def key_of(source: str) -> bytes:
    return source.encode("utf-8", "backslashreplace").rjust(_ID_WIDTH)


def id_of(key: bytes) -> str:
    return key.decode().lstrip(" ")


@cache
def row_type(id_width: int, band_width: int) -> np.dtype:
    numbers = [(name, np.float64) for name in ("time", "value", "error")]
    labels = [("id", f"S{id_width}"), ("band", f"S{band_width}")]
    return np.dtype([*labels, *numbers, ("fate", np.uint8), ("origin", np.uint32)])


def observations(**fields: ArrayLike) -> np.ndarray:
    """A structured array, whose `id` field sets its length."""
    ids, bands = np.asarray(fields["id"]), np.asarray(fields.setdefault("band", b""))
    fields = dict.fromkeys(["time", "value", "error"], np.nan) | fields
    rows = np.empty(len(ids), row_type(ids.itemsize, bands.itemsize))
    for name, values in fields.items():
        rows[name] = values
    return rows


def unreadable(source: str, problem: str, log: ReadingLog) -> np.ndarray:
    """The row that stands for a file that could not be read."""
    origin = log.code(Origin(problem=problem))
    return observations(id=log.keys([source]), fate=ABSENT, origin=origin)
