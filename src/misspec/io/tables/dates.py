"""Dates as people type them, to days since 1970."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.io.tables.numbers import MISSING
from misspec.io.values import as_floats

DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4})([ T].*)?"
)
_SPELLINGS = (
    *("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def read_dates(texts: list[str], name: str) -> tuple[Floats, Ints]:
    """Days since 1970, and the rows that hold neither a date nor a missing mark.

    One spelling must fit the whole column. Times without a zone are taken as UTC.
    """
    dated = list(dict.fromkeys(text for text in texts if DATE.fullmatch(text)))
    try:
        moments = [datetime.fromisoformat(text) for text in dated]
    except ValueError:
        moments = _only_reading(dated, name)
    days = dict(zip(dated, as_floats(moments, name), strict=True))
    unread = [
        row for row, text in enumerate(texts) if not (text in days or MISSING.fullmatch(text))
    ]
    return np.array([days.get(text, np.nan) for text in texts]), np.array(unread, np.int64)


def _only_reading(texts: list[str], name: str) -> list[datetime]:
    readings = []
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            readings.append([_parse(text, spelling) for text in texts])
    if readings and all(reading == readings[0] for reading in readings):
        return readings[0]
    trouble = "could give the day or the month first" if readings else "fit no one spelling"
    raise InputError(
        f"the dates in column {name!r}, such as {texts[0]!r}, {trouble}: write them as 2024-01-31"
    )


def _parse(text: str, spelling: str) -> datetime:
    for clock in _CLOCKS:
        with suppress(ValueError):
            return datetime.strptime(text, spelling + clock)
    raise ValueError(text)
