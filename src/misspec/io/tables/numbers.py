"""Numbers as people type them. What could mean two things is refused, never guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.io.tables.columns import as_labels
from misspec.io.values import arrow_flags, as_floats

# Such as #DIV/0! and #N/A, in any language. The mark is a number's place, and not a comment.
SPREADSHEET_ERROR = r"#(?:n/[abd]|nv|н/д)\b|#[^\s,;#]{2,15}[!?]"
MISSING = re.compile(
    r"|[-–—.?]+|[-+]?nan|n/?a|n\.[ad]\.|nd|nat|null|none|missing|<na>|\\n|"  # noqa: RUF001
    + SPREADSHEET_ERROR,
    re.IGNORECASE,
)
# In place of a usual mark, where even 1.234 is in doubt.
EITHER = "either"
_OTHER = {".": ",", ",": "."}
_SPELLING = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([ '{other}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
_TRUTH = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells prove to be the decimal one. 1,234 proves nothing."""
    votes: Counter[str] = Counter()
    for cell in cells:
        marks = [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(_tidy(cell))]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return max(votes, key=votes.__getitem__, default=None)


def read_numbers(
    cells: pa.Array, name: str, decimal: str | None = None, usual: str | None = None
) -> tuple[Floats, Ints]:
    """A column of text as floats, and the rows that hold neither a number nor a missing mark.

    `decimal` is the mark that the user named, and `usual` the one seen elsewhere in the file.
    """
    quick = _read_plain(cells, decimal or usual)
    if quick is not None:
        return quick
    texts = [cell or "" for cell in cells.to_pylist()]
    return _read_each(texts, decimal or decimal_mark(texts) or _unproven_mark(texts, name, usual))


def _read_plain(cells: pa.Array, mark: str | None) -> tuple[Floats, Ints] | None:
    """The fast route, for columns whose numbers Arrow reads once the mark is a point."""
    if mark == EITHER:
        return None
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


def _unproven_mark(texts: list[str], name: str, usual: str | None) -> str:
    """The mark for a column whose every point or comma could also separate thousands."""
    marked = [text for text in texts if re.fullmatch(r"[-+]?\d+[.,]\d{3}", _tidy(text))]
    doubtful = next((text for text in marked if text[-4] != (usual or ".")), None)
    if doubtful is None:
        return "," if usual == "," else "."
    raise InputError(
        f"{doubtful!r} in column {name!r} could hold a decimal mark or a thousands separator: "
        "name the decimal mark with --decimal , or --decimal ."
    )


def _read_each(texts: list[str], mark: str) -> tuple[Floats, Ints]:
    numbers, unread = np.full(len(texts), np.nan), []
    for row, text in enumerate(map(_tidy, texts)):
        if _SPELLING[mark].fullmatch(text):
            numbers[row] = float(re.sub(f"[ '{_OTHER[mark]}]", "", text).replace(",", "."))
        elif text in _TRUTH:
            numbers[row] = _TRUTH[text]
        elif not MISSING.fullmatch(text):
            unread.append(row)
    return numbers, np.array(unread, np.int64)


def _tidy(cell: str) -> str:
    """Plain digits, spaces and minus signs, and Fortran's exponent as everyone else's."""
    if not cell.isascii():  # Not NFKC, which would read ten cubed as 103.
        cell = "".join(map(_plain_character, cell))
    return re.sub(r"(?<=[\d.])d(?=[-+]\d)", "e", cell.strip().lower())


def _plain_character(character: str) -> str:
    if unicodedata.decomposition(character).startswith(("<wide>", "<noBreak>", "<compat> 0020")):
        return unicodedata.normalize("NFKC", character)
    return {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}.get(character, character)
