"""Delimited and whitespace text, streamed a block at a time through Arrow's parser."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from misspec.errors import InputError
from misspec.io.tables.header import SEPARATORS, SPACES, Header, find_header
from misspec.io.tables.lines import check_quotes, data_lines, single_spaced, without_summary
from misspec.io.tables.table import Table

BLOCK_BYTES = 1 << 20
_HEAD_LINES = 500
_MOST_LINES_IN_A_CELL = 100
_USUAL_GAPS = ["", "NA", "N/A", "n/a", "null", "NULL", "None", "-"]
_WRAPPED_CELL = re.compile(r'"(?<![^\n,;\t]")[^",;\t\n]{1,80}(\n[^",;\t\n]{1,80}){1,3}"')
_JOINED = "the header comes again further down, and the rows under each are taken as one table"


def text_table(
    stream: IO[bytes], decimal: str | None = None, separators: Sequence[str] = SEPARATORS
) -> Table:
    """A cell stays text unless it is wanted as a number, so that an id such as 007 survives."""
    head = _decode(_read_block(stream))
    if not head.strip():
        raise InputError("the file is empty")
    if "\0" in head[:4096]:
        raise InputError(
            "this is not UTF-8 text, and its extension names no other known format; "
            'unpack an archive, and save a spreadsheet as .xlsx or "CSV UTF-8"'
        )
    header = find_header(head.split("\n", _HEAD_LINES)[:_HEAD_LINES], separators)
    headings = header.names + [""] * (header.width - len(header.names))
    uses = Counter(headings)
    names = [
        f"col{k}" if not name else name if uses[name] == 1 else f"{name} [{k}]"
        for k, name in enumerate(headings, 1)
    ]
    notes: list[str] = []

    def chunks(numeric: Collection[str], labelled: Collection[str]) -> Iterator[dict[str, Any]]:
        places = {name: str(names.index(name)) for name in [*numeric, *labelled]}
        texts = dict.fromkeys(places.values(), pa.string())
        floats = {places[name]: pa.float64() for name in numeric if name not in labelled}
        # A repeated header must fail to read as numbers.
        hurried = any(name[0].isalpha() for name in numeric if name not in labelled)
        block = head.split("\n", header.start)[-1].encode()
        while block:
            following = _read_block(stream)
            parsed = None
            if hurried and following:
                parsed = _parse_plain(block, header, texts | floats, decimal or header.decimal)
            if parsed is None:
                rows, repeated = data_lines(_decode(block), header)
                notes.extend([_JOINED] * (repeated and _JOINED not in notes))
                rows = rows if following else without_summary(rows, header.separator, notes)
                parsed = _parse_cells(rows, header, texts) if rows.strip() else None
            if parsed is not None:
                yield {name: parsed[place] for name, place in places.items()}
            block = following

    blank = [names[k] for k in header.blank]
    return Table(names, chunks, False, headings, decimal, header.decimal, blank=blank, notes=notes)


def _read_block(stream: IO[bytes]) -> bytes:
    """Whole lines, not ending inside quotes."""
    parts = [stream.read(BLOCK_BYTES), stream.readline()]
    quotes = sum(part.count(b'"') for part in parts if b'"' in part)
    while quotes % 2 and len(parts) < _MOST_LINES_IN_A_CELL:
        parts.append(stream.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


def _decode(block: bytes) -> str:
    """The text, in which a short cell that wraps, as a heading often does, is on one line."""
    text = io.TextIOWrapper(io.BytesIO(block), "utf-8", errors="backslashreplace").read()
    text = text.replace("\N{BYTE ORDER MARK}", "")  # Files that were joined have one each.
    return _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)


def _parse_plain(
    block: bytes, header: Header, types: Mapping[str, pa.DataType], mark: str | None
) -> pa.Table | None:
    """The fast route, for a block that holds nothing but rows of ordinary numbers and labels."""
    if b"#" in block or mark not in (None, ".", ","):
        return None
    data = single_spaced(block) if header.separator == SPACES else block
    try:
        parsed = _parse(data, header, types, null_values=_USUAL_GAPS, decimal_point=mark or ".")
    except pa.ArrowInvalid:
        return None
    empty_rows = all(column.null_count for column in parsed.columns if column.type != pa.string())
    joined_rows = b'"' in data and len(parsed) != data.count(b"\n")
    return None if empty_rows or joined_rows else parsed


def _parse_cells(rows: str, header: Header, types: Mapping[str, pa.DataType]) -> pa.Table:
    if '"' in rows:
        check_quotes(rows, header)
    try:
        return _parse(rows.encode(), header, types, null_values=[""], strings_can_be_null=True)
    except pa.ArrowInvalid as error:
        ragged = re.search(r"Expected (\d+) columns, got (\d+): (.*)", str(error))
        if ragged is None:
            raise
        raise InputError(
            f"the row {ragged[3]!r} has {ragged[2]} cells where the others have {ragged[1]}"
        ) from error


def _parse(
    data: bytes, header: Header, types: Mapping[str, pa.DataType], **converting: Any
) -> pa.Table:
    places = [str(k) for k in range(header.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=b'"' in data),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), **converting),
    )
