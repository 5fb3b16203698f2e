"""Delimited and whitespace text, streamed a block at a time through Arrow's parser."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import IO, TextIO

import chardet
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from misspec.errors import InputError
from misspec.io.output import GUARDED
from misspec.io.tables.header import SEPARATORS, SPACES, Header, find_header, with_whole_stamps
from misspec.io.tables.lines import RowSorter, single_spaced
from misspec.io.tables.notation import Dialect, Notation, names_dates
from misspec.io.tables.table import Chunk, Needs, Table

BLOCK_CHARACTERS = 1 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HEAD_LINES = 500
_MOST_LINES_IN_A_CELL = 100
_USUAL_GAPS = ["", "NA", "N/A", "n/a", "null", "NULL", "None", "-"]
_WRAPPED_CELL = re.compile(r'"(?<![^\n,;\t]")[^",;\t\n]{1,80}(\n[^",;\t\n]{1,80}){1,3}"')


def decoded(stream: IO[bytes], encoding: str | None) -> TextIO:
    buffered = io.BufferedReader(stream, 1 << 20)  # type: ignore[type-var]
    encoding = encoding or chardet.detect(buffered.peek(), include_encodings=_ENCODINGS)["encoding"]
    return io.TextIOWrapper(buffered, encoding or "utf-8", errors="backslashreplace")


def text_table(
    text: TextIO, dialect: Dialect, needs: Needs = (), separators: Sequence[str] = SEPARATORS
) -> Table:
    """A cell stays text unless it is wanted as a number, so that an id such as 007 survives."""
    blocks = _blocks(text)
    head, last = next(blocks)
    if not head.strip():
        raise InputError("the file is empty")
    if "\0" in head[:4096]:
        raise InputError("this is neither text nor the format that its extension names")
    n_lines = _HEAD_LINES + head.count("\n#")
    header = find_header(head.split("\n", n_lines)[:n_lines], separators, needs)
    headings = header.names + [""] * (header.width - len(header.names))
    uses = Counter(headings)
    names = [
        f"col{k}" if not name else name if uses[name] == 1 else f"{name} [{k}]"
        for k, name in enumerate(headings, 1)
    ]
    notation, notes = Notation(dialect, header.separator, header.decimal), list(header.notes)
    omissions: list[str] = []

    def read(numeric: Collection[str], labelled: Collection[str]) -> Iterator[Chunk]:
        places = {name: names.index(name) for name in [*numeric, *labelled]}
        sorter = RowSorter(header, *([places[n] for n in some] for some in (numeric, labelled)))
        texts = {str(place): pa.string() for place in places.values()}
        plain = [name for name in numeric if name not in labelled and not names_dates(name)]
        floats = {str(places[name]): pa.float64() for name in plain}
        # A repeated header must fail to read as numbers.
        hurried = any(name[0].isalpha() for name in plain)
        for block, closing in chain([(head.split("\n", header.start)[-1], last)], blocks):
            block = with_whole_stamps(block) if header.stamped else block
            block = sorter.without_closing_lines(block) if closing else block
            block = sorter.without_summaries(block)
            parsed = None
            if hurried and (mark := notation.plain_mark):
                parsed = _parse_plain(block, header, texts | floats, mark)
            if parsed is None and (rows := sorter.data_lines(block)).strip():
                parsed = _parse_cells(rows, sorter, texts)
            if parsed is not None:
                sorter.rows += len(parsed)
                chunk = {name: parsed[str(place)] for name, place in places.items()}
                yield chunk | {name: _unguarded(chunk[name]) for name in labelled if "'" in block}
        omissions.extend(sorter.conclude())

    blank = [names[k] for k in header.blank]
    return Table(
        names, read, False, headings, notation, blank=blank, notes=notes, omissions=omissions
    )


def _blocks(text: TextIO) -> Iterator[tuple[str, bool]]:
    """Each with whether it is the last, which is never so short as to split the closing lines."""
    block = _read_block(text)
    while len(following := _read_block(text)) >= BLOCK_CHARACTERS:
        yield _tidied(block), False
        block = following
    yield _tidied(block + following), True


def _read_block(text: TextIO) -> str:
    """Whole lines, not ending inside quotes."""
    parts = [text.read(BLOCK_CHARACTERS), text.readline()]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and len(parts) < _MOST_LINES_IN_A_CELL:
        parts.append(text.readline())
        quotes += parts[-1].count('"')
    return "".join(parts)


def _tidied(block: str) -> str:
    """A short cell that wraps, as a heading often does, is put on one line."""
    block = block.replace("\N{BYTE ORDER MARK}", "")  # Files that were joined have one each.
    if '"' not in block:
        return block
    return _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", " "), block)


def _unguarded(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(labels, GUARDED, r"\1", max_replacements=1)


def _parse_plain(
    block: str, header: Header, types: Mapping[str, pa.DataType], mark: str
) -> pa.Table | None:
    """The fast route, for a block that holds nothing but rows of ordinary numbers and labels."""
    if "#" in block or not block:
        return None
    data = single_spaced(block.encode()) if header.separator == SPACES else block.encode()
    try:
        parsed = _parse(data, header, types, null_values=_USUAL_GAPS, decimal_point=mark)
    except pa.ArrowInvalid:
        return None
    empty_rows = all(column.null_count for column in parsed.columns if column.type != pa.string())
    joined_rows = '"' in block and len(parsed) != block.rstrip().count("\n") + 1
    return None if empty_rows or joined_rows else parsed


def _parse_cells(rows: str, sorter: RowSorter, types: Mapping[str, pa.DataType]) -> pa.Table | None:
    def parse(text: str) -> pa.Table:
        return _parse(
            text.encode(), sorter.header, types, null_values=[""], strings_can_be_null=True
        )

    with suppress(pa.ArrowInvalid):
        return parse(rows)
    return parse(rows) if (rows := sorter.of_one_width(rows)) else None


def _parse(
    data: bytes, header: Header, types: Mapping[str, pa.DataType], **converting: object
) -> pa.Table:
    places = [str(k) for k in range(header.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=b'"' in data),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), **converting),
    )
