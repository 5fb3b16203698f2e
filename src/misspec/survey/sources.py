"""Observations, sorted by id, to one light curve for each source."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from misspec.arrays import Floats
from misspec.io.observations import BAD_ERROR, FATES, MISSING, USED, Origin, id_of


@dataclass(frozen=True)
class Source:
    """The usable rows of one source, and how many others were `dropped` for each reason.

    A source with a `problem` could not be read whole, and must not be searched.
    """

    id: str
    time: Floats
    value: Floats
    sigma: Floats | None
    band: np.ndarray | None
    flux: bool
    columns: str
    dropped: dict[str, int]
    problem: str


def sort_by_id(chunks: list[np.ndarray]) -> np.ndarray:
    """One array, in which each source's rows are together and keep their order."""
    rows = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
    ids = rows["id"]
    return rows if (ids[1:] >= ids[:-1]).all() else rows.take(ids.argsort(kind="stable"))


def split_sources(rows: np.ndarray, origins: Mapping[int, Origin]) -> Iterator[Source]:
    if len(rows):
        starts = np.flatnonzero(rows["id"][1:] != rows["id"][:-1]) + 1
        for start, stop in pairwise([0, *starts.tolist(), len(rows)]):
            yield _source(rows[start:stop], origins)


def _source(rows: np.ndarray, origins: Mapping[int, Origin]) -> Source:
    own = [origins[code] for code in dict.fromkeys(rows["origin"].tolist())]
    fate = rows["fate"].copy()
    # A source with no errors at all, or no bands, does without. One with some loses the other rows.
    has_error, has_band = (rows["error"] > 0) & (rows["error"] < np.inf), rows["band"] != b""
    errors, bands = has_error[fate == USED].any(), has_band[fate == USED].any()
    if errors:
        fate[(fate == USED) & ~has_error] = BAD_ERROR
    if bands:
        fate[(fate == USED) & ~has_band] = MISSING
    used = rows[fate == USED]
    counts = np.bincount(fate, minlength=len(FATES)).tolist()
    return Source(
        id_of(rows["id"][0]),
        used["time"].copy(),
        used["value"].copy(),
        used["error"].copy() if errors else None,
        used["band"] if bands else None,
        own[0].flux,
        "; ".join(dict.fromkeys(origin.columns for origin in own if origin.columns)),
        {FATES[k]: counts[k] for k in range(USED + 1, len(FATES)) if counts[k]},
        _problem(own),
    )


def _problem(origins: list[Origin]) -> str:
    if problems := [origin.problem for origin in origins if origin.problem]:
        return problems[0]
    if len({origin.flux for origin in origins}) > 1:
        return "its files mix magnitudes with fluxes"
    if len(clocks := sorted({origin.time for origin in origins})) > 1:
        return f"its files mix times of different kinds ({', '.join(clocks)}): choose with --time"
    return ""
