"""Numbers as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Floats, Ints
from misspec.io.tables.columns import as_labels
from misspec.io.values import arrow_flags, as_floats

# Such as #DIV/0! and #N/A, in any language. The mark is a number's place, and not a comment.
SPREADSHEET_ERROR = r"#(?:n/[abd]|nv|н/д)\b|#[^\s,;#]{2,15}[!?]"
MISSING = re.compile(
    r"|[-–—.?]+|[-+]?nan|n/?a|n\.[ad]\.|nd|nat|null|none|missing|<na>|\\n|"  # noqa: RUF001
    + SPREADSHEET_ERROR,
    re.IGNORECASE,
)
OTHER_MARK = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([ '{other}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    )
    for mark, other in OTHER_MARK.items()
}
_FORTRAN_EXPONENT = re.compile(r"d(?<=[\d.]d)(?=[-+]\d)")
_AFFIXES = re.compile(r"^[<>$€£¥] ?|[^\d.,]\D{0,9}$")
_VOTES_THAT_SETTLE = 8
_LOOKALIKES = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
_TRUTH = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells prove to be the decimal one. 1,234 proves nothing."""
    votes: Counter[str] = Counter()
    for cell in cells:
        number = _AFFIXES.sub("", _tidy(cell))
        marks = [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(number)]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] == _VOTES_THAT_SETTLE:
                break
    return max(votes, key=votes.__getitem__, default=None)


def read_numbers(cells: pa.Array, mark: str) -> tuple[Floats, Ints]:
    """A column of text as floats, and the rows that hold neither a number nor a missing mark."""
    return _read_plain(cells, mark) or _read_each([cell or "" for cell in cells.to_pylist()], mark)


def _read_plain(cells: pa.Array, mark: str) -> tuple[Floats, Ints] | None:
    """The fast route, for columns whose numbers Arrow reads once the mark is a point."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        return as_floats(cells.cast(pa.float64()), "cells"), np.empty(0, np.int64)
    has_digit = pc.and_kleene(cells.is_valid(), pc.match_substring_regex(cells, r"\d\.?$"))
    numbers, numeric = np.empty(len(cells)), arrow_flags(has_digit)
    with suppress(pa.ArrowInvalid):
        numbers[numeric] = as_floats(cells.filter(has_digit).cast(pa.float64()), "cells")
        codes, words = as_labels(cells.filter(pc.invert(has_digit)), "cells")
        meanings, unread = _read_each(words, ".")
        numbers[~numeric] = meanings[codes]
        return numbers, np.flatnonzero(~numeric)[np.isin(codes, unread)]
    return None


def _read_each(texts: list[str], mark: str) -> tuple[Floats, Ints]:
    numbers, unread = np.full(len(texts), np.nan), []
    for row, text in enumerate(map(_tidy, texts)):
        if _SPELLING[mark].fullmatch(text):
            numbers[row] = float(re.sub(f"[ '{OTHER_MARK[mark]}]", "", text).replace(",", "."))
        elif text in _TRUTH:
            numbers[row] = _TRUTH[text]
        elif not MISSING.fullmatch(text):
            unread.append(row)
    return numbers, np.array(unread, np.int64)


def _tidy(cell: str) -> str:
    """Plain digits, spaces and minus signs, and Fortran's exponent as everyone else's."""
    if not cell.isascii():  # Not NFKC, which would read ten cubed as 103.
        cell = "".join(map(_plain_character, cell))
    return _FORTRAN_EXPONENT.sub("e", cell.strip().lower())


def _plain_character(character: str) -> str:
    if unicodedata.decomposition(character).startswith(("<wide>", "<noBreak>", "<compat> 0020")):
        return unicodedata.normalize("NFKC", character)
    return _LOOKALIKES.get(character, character)
