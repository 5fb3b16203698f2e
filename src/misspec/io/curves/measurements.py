"""The one form of all light-curve input: rows, each with its source, its origin and its fate."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats

# Why a row is not used. An ABSENT row only stands for a source that has no observations.
FATES = ("used", "missing", "non-detection", "flagged", "other-band", "bad-error", "unreadable")
USED, MISSING, NON_DETECTION, FLAGGED, OTHER_BAND, BAD_ERROR, UNREADABLE, ABSENT = range(8)
# Texts are stored once and not in each row, so that a long one costs only its own length.
ROW = np.dtype(
    [("source", "<u4"), ("origin", "<u8"), ("fate", "u1")]
    + [(name, "<f8") for name in ("time", "value", "error")]
)
_ID_WIDTH = 20
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_SURELY_INT64 = re.compile(r"[1-8][0-9]{0,18}|9[0-9]{0,17}")


class Measurements(NamedTuple):
    """A row's `source` is a place in `ids`, and in `positions` unless that is empty.

    A position is a right ascension and a declination in degrees, or NaN.
    """

    ids: Sequence[str]
    rows: np.ndarray
    positions: Floats = np.empty((0, 2))


class Origin(NamedTuple):
    """What rows were read from. With a `problem`, they were not read at all.

    `clock` is the simplified name of the times, and `zero` the Julian date that they count from.
    """

    columns: str = ""
    clock: str = ""
    zero: float | None = None
    flux: bool = False
    instrument: str = ""
    band: str = ""
    problem: str = ""


@dataclass
class ReadingLog:
    """What reading has learned besides the rows.

    `id_kinds` holds any of "text", "negative" and "huge" (past 63 bits). `split_ids` may each be
    only part of a star, and have its position and the radius in arcseconds within which to look
    for the rest. `skipped` says why files gave no light curve, `omissions` what other input was
    left out, and `notes` the rest.
    """

    origins: dict[int, Origin] = field(default_factory=dict)
    id_kinds: set[str] = field(default_factory=set)
    bands: set[str] = field(default_factory=set)
    split_ids: dict[str, tuple[float, float, float]] = field(default_factory=dict)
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
        self.split_ids |= other.split_ids
        self.skipped += other.skipped
        self.omissions += other.omissions
        self.notes += other.notes

    def code(self, origin: Origin) -> int:
        """A number for the origin, on which separate workers agree."""
        code = int.from_bytes(hashlib.blake2b(ascii(origin).encode(), digest_size=8).digest())
        self.origins[code] = origin
        return code

    def note_ids(self, ids: Iterable[str]) -> None:
        for text in filterfalse(_SURELY_INT64.fullmatch, () if "text" in self.id_kinds else ids):
            number = int(text) if _INTEGER.fullmatch(text) else 2**64
            if text and not 0 <= number < 2**63:
                fits = -(2**63) <= number < 2**64
                self.id_kinds.add(("negative" if number < 0 else "huge") if fits else "text")


def key_of(source: str) -> str:
    """Ids are padded on the left, so that they sort as whole numbers do.

    A half-finished run resumes after its last id, so this order must hold in every release.
    """
    spare = 0 if source.isascii() else len(source.encode(errors="backslashreplace")) - len(source)
    return source.rjust(_ID_WIDTH - spare)


def unreadable(source: str, problem: str, log: ReadingLog) -> Measurements:
    """The row that stands for a file that could not be read."""
    row = 0, log.code(Origin(problem=problem)), ABSENT, np.nan, np.nan, np.nan
    return Measurements([source], np.array([row], ROW))
