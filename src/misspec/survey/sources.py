"""Measurements, sorted by id, to one light curve for each source."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import nan
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.io.curves.clocks import is_at_the_sun
from misspec.io.curves.measurements import ABSENT, BAD_ERROR, FATES, USED, Measurements, Origin
from misspec.periods.curve import MOST_ROWS_WITHOUT_ERRORS


class Source(NamedTuple):
    """The usable rows of one source, and how many others were `dropped` for each reason.

    `columns` says how it was read. A source with a `problem` must not be searched.
    """

    id: str
    time: Floats
    value: Floats
    sigma: Floats | None
    band: np.ndarray | None
    flux: bool
    ra: float
    dec: float
    columns: str
    dropped: dict[str, int]
    problem: str


class _Union(NamedTuple):
    """How a source's origins make one curve: for each a band, and a shift of its times."""

    bands: np.ndarray | None
    shifts: Floats | None
    flux: bool
    columns: str
    problem: str


def split_sources(measured: Measurements, origins: Mapping[int, Origin]) -> Iterator[Source]:
    ids, rows, positions = measured
    if not len(rows):
        return
    owner, fate = rows["source"].astype(np.int64), rows["fate"].copy()
    has_error, usable = (rows["error"] > 0) & (rows["error"] < np.inf), fate == USED
    n_usable, n_errors = (
        np.bincount(owner, some, len(ids)) for some in (usable, usable & has_error)
    )
    with_errors = (n_errors > 0) & (n_usable - n_errors <= MOST_ROWS_WITHOUT_ERRORS * n_usable)
    fate[usable & ~has_error & with_errors[owner]] = BAD_ERROR
    counts = np.bincount(owner * (ABSENT + 1) + fate, minlength=len(ids) * (ABSENT + 1))
    counts = counts.reshape(len(ids), -1)
    codes, kinds = np.unique(rows["origin"], return_inverse=True)
    used = fate == USED
    time, value, error, kind = (
        *(rows[name][used] for name in ("time", "value", "error")),
        kinds[used],
    )
    known = [origins[code] for code in codes.tolist()]
    union_of = cache(lambda every, kept: _union(known, every, kept))
    start = stop = 0
    places = positions.tolist() or [(nan, nan)] * len(ids)
    each = ids, places, counts.tolist(), with_errors.tolist(), n_errors.tolist()
    for name, (ra, dec), tally, errors, errors_given in zip(*each, strict=True):
        part, size = slice(stop, stop := stop + tally[USED]), sum(tally)
        every = kept = (0,)
        if len(known) > 1:
            every = tuple(dict.fromkeys(kinds[start : (start := start + size)].tolist()))
            kept = every if tally[USED] == size else tuple(dict.fromkeys(kind[part].tolist()))
        dropped = zip(FATES[1:], tally[1:ABSENT], strict=True) if tally[USED] < size else ()
        union = union_of(every, kept)
        columns = union.columns
        if errors_given and not errors:
            columns += f"; no errors used, as only {errors_given:.0f} rows have one"
        yield Source(
            name,
            time[part] if union.shifts is None else time[part] + union.shifts[kind[part]],
            value[part],
            error[part] if errors else None,
            None if union.bands is None else union.bands[kind[part]],
            union.flux,
            ra,
            dec,
            columns,
            {why: n for why, n in dropped if n},
            union.problem,
        )


def _union(known: Sequence[Origin], every: Sequence[int], kept: Sequence[int]) -> _Union:
    """For a source with rows of `every` origin, and usable rows of those `kept`."""
    used = [known[k] for k in kept]
    remarks = list(dict.fromkeys(known[k].columns for k in every if known[k].columns))
    problems = [known[k].problem for k in every if known[k].problem]
    if len({origin.flux for origin in used}) > 1:
        problems.append("its files mix magnitudes with fluxes")
    shifts = None
    if len({origin.clock if origin.zero is None else origin.zero for origin in used}) > 1:
        if unknown := [origin.clock for origin in used if origin.zero is None]:
            problems.append(
                f"its files' times may count from different dates: say what {unknown[0]!r} counts "
                "from, by a heading such as MJD or HJD-2450000"
            )
        shifts = np.array([origin.zero or 0 for origin in known], float)
        remarks.append("times joined as Julian dates")
    if {True, False} <= {is_at_the_sun(origin.clock) for origin in used}:
        remarks.append("times at the Sun and at the telescope differ by up to 8 minutes")
    labels = dict(zip(kept, _zero_points(used), strict=True))
    bands = np.array([labels.get(k, "").encode(errors="replace") for k in range(len(known))])
    flux = (used or [known[every[0]]])[0].flux
    banded = any(labels.values())
    return _Union(bands if banded else None, shifts, flux, "; ".join(remarks), [*problems, ""][0])


def _zero_points(origins: Sequence[Origin]) -> list[str]:
    """A band for each origin. Of instruments that share one, the first keeps its plain name."""
    setups: dict[str, list[tuple[str, str]]] = {}
    for origin in origins:
        if (origin.columns, origin.instrument) not in (
            sharing := setups.setdefault(origin.band, [])
        ):
            sharing.append((origin.columns, origin.instrument))
    labels = []
    for origin in origins:
        sharing = setups[origin.band]
        place = sharing.index((origin.columns, origin.instrument))
        named = [instrument for _, instrument in sharing].count(origin.instrument) == 1
        tag = origin.instrument if named and origin.instrument else str(place + 1)
        if origin.band:
            labels.append(f"{origin.band} ({tag})" if place else origin.band)
        else:
            labels.append(tag if len(sharing) > 1 else "none" if len(setups) > 1 else "")
    return labels
