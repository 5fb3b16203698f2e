"""Dates, clock times and durations to days. pandas reads them, once their order is settled."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.io.values import as_floats

# The patterns suit both Python and Arrow. They keep from pandas what it would only guess at.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_THREE_NUMBERS = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
DATE = re.compile(
    rf"(?i)^(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_THREE_NUMBERS}"
    rf"|{_DAY}[ /-]?{_MONTH}[ ,/-]*(?:\d{{4}}|\d\d)|\d{{4}}[ /-]{_MONTH}[ /-]\d\d?"
    rf"|{_MONTH}[ -]+(?:{_DAY}[ ,-]+(?:[\d:]+ )?)?\d{{4}})(?:,?[ T_].*)?$"
    r"|^\d{8}[T_]\d{6}.*$|^\d{4}-(?:0\d|1[012])$|^(?:0\d|1[012])/\d{4}$"
)
PACKED_DATE = re.compile(r"^(?:19|20)\d\d(?:0[1-9]|1[012])[0-3]\d$")  # Or just a number.
DURATION = re.compile(
    r"(?i)^-?(?:\d+ days?,? \+?)?\d+:[0-5]?\d(?::[0-5]?\d)?(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?$"
    r"|^(?:[\d.]+ ?[dhms][a-z]* ?){2,}$"
)
# Years of two digits are 1950 to 2049, so a series that runs past either end seems to span most.
_MOST_ABBREVIATED_YEARS = 80


class _Fields(NamedTuple):
    """Which of a date's three numbers is which."""

    day: int
    month: int
    year: int


ORDERS = {"dmy": _Fields(0, 1, 2), "mdy": _Fields(1, 0, 2), "ymd": _Fields(2, 1, 0)}


class DateOrder:
    """What a file's dates, such as 1/2/24, show about which of their numbers is the day."""

    def __init__(self, given: str | None) -> None:
        self.settled = given
        self._days: set[tuple[int, ...]] = set()
        self._example = ""

    @property
    def in_doubt(self) -> bool:
        return bool(self._days) and not self.settled

    def observe(self, cells: pa.Array) -> None:
        if self.settled:
            return
        cells = cells.filter(
            pc.match_substring_regex(cells, rf"^(?:[A-Za-z]+,? )?{_THREE_NUMBERS}")
        )
        days = pc.replace_substring_regex(cells, r"^[A-Za-z]+,? |[ ,T_].*", "").unique().to_pylist()
        self._days.update(tuple(map(int, re.findall(r"\d+", day)[:3])) for day in days)
        self._example = self._example or next(iter(days), "")
        if self._days and len(orders := self._possible(whole=False)) == 1:
            self.settled = orders[0]

    def conclude(self) -> None:
        """Settle it, now that every date has been seen."""
        if self.in_doubt:
            orders = self._possible(whole=True)
            alike = "ymd" not in orders and all(first == second for first, second, _ in self._days)
            if len(orders) > 1 and not alike:
                raise InputError(
                    f"dates such as {self._example!r} could give the day or the "
                    f"{'year' if 'ymd' in orders else 'month'} first: "
                    f"say which with --date-order {' or '.join(orders)}"
                )
            self.settled = orders[0]

    def _possible(self, whole: bool) -> list[str]:
        """The orders under which the fewest dates are impossible; those are then named as such."""
        faults = {
            name: sum(not (0 < day[at.day] <= 31 and 0 < day[at.month] <= 12) for day in self._days)
            for name, at in ORDERS.items()
        }
        firsts, _, lasts = (len(set(numbers)) for numbers in zip(*self._days, strict=True))
        if firsts > lasts or (whole and firsts == lasts):  # Years change less often than days.
            del faults["ymd"]
        if "." in self._example and faults["dmy"] <= faults["mdy"]:
            del faults["mdy"]
        return [name for name, count in faults.items() if count == min(faults.values())]


def read_dates(cells: pa.Array, order: str | None) -> Floats:
    """Days since 1970, or NaN. Times without a zone are taken as UTC."""
    import pandas as pd

    day, month, year = (rf"\{place + 1}" for place in ORDERS[order or "dmy"])
    cells = _matching(cells, f"{DATE.pattern}|{PACKED_DATE.pattern}")
    # pandas would choose an order and a century for each cell, and takes GMT+2 for 2 hours west.
    for pattern, plain in (
        (rf"^(?:[A-Za-z]+,? )?{_THREE_NUMBERS}", f"{year}-{month}-{day}"),
        (r"^(\d\d?-\d\d?-)", r"'\1"),
        (rf"(?i)^((?:[a-z]+,? )?{_DAY}[ /-]?{_MONTH}[ ,/-]*)(\d\d(?:\D|$))", r"\1'\2"),
        (r"^\d{4}[-/.](?:1[3-9]|[2-9]\d).*", ""),
        (r"(?:GMT|UTC)([-+])", r"\1"),
        ("_", "T"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, plain)
    abbreviated = pc.any(pc.match_substring(cells, "'")).as_py()
    for pattern, plain in (r"'(\d-)", r"'0\1"), ("'([0-4])", r"20\1"), ("'", "19"):
        cells = pc.replace_substring_regex(cells, pattern, plain)
    moments = pd.to_datetime(cells.to_pandas(), format="mixed", utc=True, errors="coerce")
    if abbreviated and moments.max().year - moments.min().year > _MOST_ABBREVIATED_YEARS:
        raise InputError("years of two digits leave the century in doubt here: write all four")
    return as_floats(moments.dt.tz_localize(None), "dates")


def read_durations(cells: pa.Array, name: str) -> Floats:
    """Days, or NaN. As in a spreadsheet, 1:30 is an hour and a half, and 1:30.0 is 90 seconds."""
    import pandas as pd

    cells = _matching(cells, rf"{DURATION.pattern}|^[\d.]+ ?[dhms][a-z]*$|^0$")
    for pattern, full in (
        (r"(\d),(\d)", r"\1.\2"),
        (r"(\d ?)d([^a]|$)", r"\1D\2"),
        (r"^(-?)(\d+:\d+\.)", r"\100:\2"),
        (r"(^|[- +])(\d+:\d+)$", r"\1\2:00"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, full)
    texts = cells.to_pandas()
    clocks = texts.where(texts.str.contains(r"(?i)\d:.*[ap]\.?m\.?$", na=False))
    moments = pd.to_datetime(clocks, format="mixed", errors="coerce")
    spans = pd.to_timedelta(texts.where(clocks.isna()), errors="coerce")
    return np.fmax(as_floats(spans, name), as_floats(moments - moments.dt.normalize(), name))


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)


def check_midnight(days: Floats, name: str) -> None:
    """A timer that starts again goes back to its start. A clock runs on, to an earlier time."""
    steps = np.diff(days := days[~np.isnan(days)])
    if len(steps) < 2 or days.max() >= 1 or np.sum(steps < 0) > max(0.2 * len(steps), 1):
        return
    dial, mark = (0.5, "noon") if days.min() >= 1 / 24 and days.max() < 13 / 24 else (1, "midnight")
    if ((steps < -dial / 2) & (days[1:] < days[0])).any():
        raise InputError(
            f"the times in column {name!r} pass {mark}: give each its date and its hour of 24"
        )
