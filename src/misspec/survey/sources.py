"""Observations, sorted by id, to one light curve for each source."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.io.curves.measurements import ABSENT, BAD_ERROR, FATES, MISSING, USED, Origin, id_of


class Source(NamedTuple):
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


def split_sources(rows: np.ndarray, origins: Mapping[int, Origin]) -> Iterator[Source]:
    if not len(rows):
        return
    ids, codes = rows["id"], rows["origin"]
    starts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    sizes = np.diff(starts, append=len(rows))
    owner = np.repeat(np.arange(len(starts)), sizes)
    # A source with no errors at all, or no bands, does without. One with some loses the other rows.
    fate, usable = rows["fate"].copy(), rows["fate"] == USED
    has_error, has_band = (rows["error"] > 0) & (rows["error"] < np.inf), rows["band"] != b""
    errors, bands = (np.logical_or.reduceat(usable & has, starts) for has in (has_error, has_band))
    fate[usable & ~has_band & bands[owner]] = MISSING
    fate[usable & ~has_error & errors[owner]] = BAD_ERROR
    counts = np.bincount(owner * (ABSENT + 1) + fate, minlength=len(starts) * (ABSENT + 1))
    counts = counts.reshape(len(starts), -1)
    used = fate == USED
    time, value, error, band = (rows[name][used] for name in ("time", "value", "error", "band"))
    mixed = np.logical_or.reduceat(codes != codes[starts][owner], starts)

    @cache
    def described(*own_codes: int) -> tuple[bool, str, str]:
        own = [origins[code] for code in own_codes]
        columns = "; ".join(dict.fromkeys(origin.columns for origin in own if origin.columns))
        return own[0].flux, columns, _problem(own)

    stop = 0
    facts = ids[starts], starts, sizes, counts[:, USED], errors, bands, mixed, codes[starts]
    each = zip(*(fact.tolist() for fact in facts), strict=True)
    for k, (key, start, size, kept, with_errors, with_bands, several, code) in enumerate(each):
        own = dict.fromkeys(codes[start : start + size].tolist()) if several else (code,)
        flux, columns, problem = described(*own)
        fates = zip(FATES[1:], counts[k, 1:ABSENT].tolist(), strict=True) if kept < size else ()
        part = slice(stop, stop := stop + kept)
        yield Source(
            id_of(key),
            time[part],
            value[part],
            error[part] if with_errors else None,
            band[part] if with_bands else None,
            flux,
            columns,
            {name: count for name, count in fates if count},
            problem,
        )


def _problem(origins: list[Origin]) -> str:
    if problems := [origin.problem for origin in origins if origin.problem]:
        return problems[0]
    if len({origin.flux for origin in origins}) > 1:
        return "its files mix magnitudes with fluxes"
    if len(clocks := sorted({origin.time for origin in origins})) > 1:
        return f"its files mix times of different kinds ({', '.join(clocks)}): choose with --time"
    return ""
