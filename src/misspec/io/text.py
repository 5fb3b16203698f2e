"""Delimited and whitespace text, streamed a block at a time through Arrow's parser."""

import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from misspec.errors import InputError
from misspec.io.header import SEPARATORS, SPACES, Header, find_header
from misspec.io.table import Table

BLOCK_CHARACTERS = 1 << 20
_HEAD_LINES = 500
_MOST_LINES_IN_A_CELL = 100
_LINE_END, _SPACE = b"\n "
_SUMMARY = r'(?i)\W*((grand |sub)?totals?|sum|mean|average|median|sd|std ?dev)[ ":.]*?([{}]|$)'


def text_table(
    stream: IO[str], decimal: str | None = None, separators: Sequence[str] = SEPARATORS
) -> Table:
    """Every cell stays text until its use is known, so that an id such as 007 survives."""
    head = _read_block(stream)
    if not head.strip():
        raise InputError("the file is empty")
    if "\0" in head[:4096]:
        raise InputError("this is not UTF-8 text, and its extension names no other known format")
    header = find_header(head.split("\n", _HEAD_LINES)[:_HEAD_LINES], separators)
    given = header.names + [""] * (header.width - len(header.names))
    names = [name or f"col{k + 1}" for k, name in enumerate(given)]
    notes: list[str] = []

    def chunks(wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
        for name in wanted:
            if names.count(name) > 1:
                raise InputError(f"two columns are named {name!r}")
        positions = [str(names.index(name)) for name in wanted]
        block = head.split("\n", header.start)[-1]
        while block:
            following = _read_block(stream)
            rows = _data_lines(block, header)
            rows = rows if following else _without_summary(rows, header.separator, notes)
            if rows and not rows.isspace():
                parsed = _parse(rows, header, positions)
                yield {name: parsed[k] for name, k in zip(wanted, positions, strict=True)}
            block = following

    return Table(names, chunks, False, bool(header.names), decimal, header.decimal, notes=notes)


def _read_block(stream: IO[str]) -> str:
    """Whole lines, not ending inside quotes."""
    block = stream.read(BLOCK_CHARACTERS) + stream.readline()
    quotes = block.count('"') if '"' in block else 0
    more: list[str] = []
    while quotes % 2 and len(more) < _MOST_LINES_IN_A_CELL:
        more.append(stream.readline())
        quotes += more[-1].count('"')
    return block + "".join(more)


def _data_lines(block: str, header: Header) -> bytes:
    """The block without comments, headers, empty rows and code fences, after a line end."""
    data = f"\n{block}\n".encode()
    if header.separator == SPACES:
        data = _single_spaced(data)
    if header.names:  # Files that were joined end to end repeat it.
        data = data.replace(f"\n{header.separator.join(header.names)}\n".encode(), b"\n")
    filler = f' \t"{header.separator}'
    codes = np.frombuffer(data, np.uint8)
    first_characters = np.bincount(codes[1:][codes[:-1] == _LINE_END], minlength=256)
    if not first_characters[list(f"#`{filler}".encode())].any():
        return data
    # Where the first column is text, #12 is a label. #N/A is a spreadsheet's missing number.
    comment = r"#(?!N/A|[A-Z/0]+[!?])" if header.first_is_numeric else r"#[# ]"
    return re.sub(rf"\n(?: *(?:{comment}|```).*|[{filler}]+)(?=\n)".encode(), b"", data)


def _single_spaced(data: bytes) -> bytes:
    """One space between cells, and none at the ends of a line."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    for shift in 1, -1:  # Spaces that follow a space or a line end, then those that precede one.
        needless = (codes == _SPACE) & np.roll(codes <= _SPACE, shift)
        codes = codes[~needless] if needless.any() else codes
    return codes.tobytes()


def _without_summary(rows: bytes, separator: str, notes: list[str]) -> bytes:
    """Leave out closing rows such as "Total", unless that is a label that other rows have too."""
    pattern, end = re.compile(_SUMMARY.format(separator).encode()), len(rows.rstrip(b"\n"))
    while summary := pattern.match(rows, start := rows.rfind(b"\n", 0, end) + 1, end):
        if rows.find(rows[start - 1 : summary.end(1) + 1], 0, start) >= 0:
            break
        notes.append(f"left out the closing row {summary[1].decode()!r}")
        end = start - 1
    return rows[:end]


def _parse(data: bytes, header: Header, positions: list[str]) -> pa.Table:
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[str(k) for k in range(header.width)],
                use_threads=False,
                block_size=len(data) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.string()),
                include_columns=positions,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        ragged = re.search(r"Expected (\d+) columns, got (\d+): (.*)", str(error))
        if ragged is None:
            raise
        raise InputError(
            f"the row {ragged[3]!r} has {ragged[2]} cells where the others have {ragged[1]}"
        ) from error
