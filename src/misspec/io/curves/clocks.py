"""The Julian date from which a column's times count, so that files can share one axis."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.io.curves.column_roles import field_key
from misspec.io.curves.conventions import MJD_ZERO, TIME_ZEROS, UNIX_ZERO
from misspec.io.tables.columns import RawColumn
from misspec.io.tables.notation import Content
from misspec.io.tables.table import simplified

_SUBTRACTED = re.compile(r"(?i)jd[\W_a-z]*?(24\d{5}(?:\.\d+)?)")
# Full Julian dates of the years 1585 to 2406 are known by their size, and so are checked modified
# ones: a reduced date such as HJD - 2450000 is often headed just HJD or MJD.
_JULIAN_DATES, _MODIFIED_DATES = (2_300_000, 2_600_000), (15_000, 100_000)


class Clock(NamedTuple):
    """Times join those of a known `zero`, or if theirs is unknown, those of the same `name`."""

    name: str = ""
    zero: float | None = None


def find_clock(
    name: str, column: RawColumn, content: Content, stated: Mapping[str, str], times: Floats
) -> Clock:
    """`stated` has the file's constants, by simplified name."""
    typical, key = float(np.median(times[np.isfinite(times)][:99])), field_key(name)
    zero = _zero(name, column, content, stated, typical)
    if zero is None and re.search(r"jd|^col\d", key) and typical > _MODIFIED_DATES[0]:
        return Clock(f"{key} of five digits")  # Less 2400000, where others are less 2450000.
    return Clock(key, zero)


def starts_again(times: Floats, dates: Ints) -> bool:
    """Whether most dates' times overlap those of another, as hours of the day do."""
    starts, ends = np.full(dates.max() + 1, np.inf), np.full(dates.max() + 1, -np.inf)
    np.fmin.at(starts, dates, times)
    np.fmax.at(ends, dates, times)
    order = np.argsort(starts)[: np.isfinite(starts).sum()]
    return bool(2 * np.sum(starts[order[1:]] < ends[order[:-1]]) > max(len(order) - 1, 0))


def _zero(
    name: str, column: RawColumn, content: Content, stated: Mapping[str, str], typical: float
) -> float | None:
    if content is Content.DATE:
        return UNIX_ZERO
    if hasattr(column, "mjd") and hasattr(column, "jd1"):  # An astropy Time.
        return MJD_ZERO
    key = field_key(name)
    if _JULIAN_DATES[0] < typical < _JULIAN_DATES[1]:
        return 0.0
    unit = stated.get(simplified(f"{name} unit"), getattr(column, "unit", ""))
    if subtracted := _SUBTRACTED.search(f"{name} {unit}"):
        return float(subtracted[1])
    if "mjd" in key or key == "mhjd":
        return MJD_ZERO if _MODIFIED_DATES[0] < typical < _MODIFIED_DATES[1] else None
    return TIME_ZEROS.get(key, _stated_zero(stated))


def _stated_zero(stated: Mapping[str, str]) -> float | None:
    """From the keywords of FITS, whole or as integer and fraction, or from a VOTable's TIMESYS."""
    for keyword, zero in ("bjdref", 0), ("jdref", 0), ("mjdref", MJD_ZERO), ("timeorigin", 0):
        parts = [stated[key] for key in (keyword + "i", keyword + "f") if key in stated]
        parts = parts or [stated[key] for key in [keyword] if key in stated]
        if parts and all(re.fullmatch(r"[\d.]+(e-?\d+)?", part) for part in parts):
            return zero + sum(map(float, parts))
    return None


def is_at_the_sun(clock: str) -> bool | None:
    """Whether times of this name are corrected for light's travel; None if it does not say."""
    return bool(re.match(r"b|h|mh|jdb", clock)) if "jd" in clock else None
