"""Telling a text's rows of data from its other lines, and counting what is left out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from misspec.errors import InputError
from misspec.io.tables.header import SPACES, Cells, Header, is_value, split_cells
from misspec.io.tables.numbers import MISSING, SPREADSHEET_ERROR

_SPACE = ord(" ")
_MOST_CLOSING_LINES = 50
# Past these, broken rows are no accident: the table has not been understood.
_FEW_BROKEN_ROWS, _SHARE_OF_BROKEN_ROWS = 2, 0.1
# Rows headed Average are a kind of data if they are commoner than this, or come together.
_SHARE_OF_SUMMARIES, _CHARACTERS_THAT_SHOW_SUMMARIES = 1 / 4, 1 << 15
_BROKEN = "left out {} of the rows for having too few or too many cells, such as {!r}"
_REMARKS = "left out {} of the lines inside the table as remarks, such as {!r}"
_AVERAGES = (
    r"(?:sub)?total[es]?|sum|mean|average|avg|median"
    r"|summe|gesamt|mittelwert|somme|moyenne|suma|promedio|soma|somma|totaal|gemiddelde"
)
_SPREADS = r"sd|sem|cv|variance|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|std"
# These could as well label data, so they only continue a summary.
_OTHER_STATISTICS = r"n|count|min(?:imum)?|max(?:imum)?|range|se|slope|intercept|r2"
_SUMMARY = re.compile(rf"(?i)\W*(?:\w+ )?(?:{_AVERAGES}|{_SPREADS})(?: of .*| ?\(.*)?\W*")
_MORE_SUMMARY = re.compile(rf"(?i)\W*(?:{_OTHER_STATISTICS})\W*")


class RowSorter:
    """Reduces blocks of lines to whole rows, knowing which columns are wanted, and as what."""

    def __init__(self, header: Header, numeric: Collection[int], labelled: Collection[int]) -> None:
        self.header, self.numeric, self.labelled = header, numeric, labelled
        self.rows = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def without_closing_lines(self, block: str) -> str:
        """Notes, statistics and other tables under the table."""
        filler = f'\t "`{self.header.separator}'
        end = block.find("\n", len(block.rstrip(filler + "\n")))
        body, *lines = block[: end if end >= 0 else None].rsplit("\n", _MOST_CLOSING_LINES)
        end = min(self._start_of_remarks(body, lines), self._start_of_another_table(lines))
        for line in lines[end:]:
            if line.strip(filler) and not line.startswith("#"):
                self._count("left out {} of the lines under the table, from {!r}", line)
        return "\n".join([body, *lines[:end], ""])

    def without_summaries(self, block: str) -> str:
        """A few rows headed Mean or Total, anywhere, unless such headings are wanted as labels."""
        if 0 in (*self.header.numeric, *self.numeric, *self.labelled):
            return block
        rest, lines = rf'[ :."]*{re.escape(self.header.separator)}.*', f"\n{block}"
        average = rf'(?i)\n"?((?:\w+ )?(?:{_AVERAGES})){rest}'
        if not re.search(average, lines[:_CHARACTERS_THAT_SHOW_SUMMARIES]):
            return block
        summary = re.compile(rf'{average}(?:\n"?(?:{_SPREADS}|{_OTHER_STATISTICS}){rest})*')
        found = [each[0] for each in summary.finditer(lines)]
        common = len(found) > _SHARE_OF_SUMMARIES * block.count("\n")
        if common or re.search(rf'{average}\n"?\1{rest}', lines):
            return block
        for line in "".join(found).split("\n")[1:]:
            self._count("left out {} of the rows as summaries of others, such as {!r}", line)
        return summary.sub("", lines)[1:]

    def _start_of_remarks(self, body: str, lines: list[str]) -> int:
        start = len(lines)
        for place, line in reversed(list(enumerate(lines))):
            cells = split_cells(line, self.header.separator)
            if not any(cells) or self._is_remark(cells):
                start = place
                continue
            aside = (cell for k, cell in enumerate(cells) if self._is_aside(k))
            label = next(filter(_SUMMARY.fullmatch, aside), next(filter(None, cells)))
            summary = _SUMMARY.fullmatch(label)
            if not (summary or _MORE_SUMMARY.fullmatch(label)):
                break
            above = "\n".join([body, *lines[:place], ""])
            if re.search(rf'(?<![\w ]){re.escape(label)}[\n"{self.header.separator}]', above):
                break  # It labels data too.
            start = place if summary else start
        return start

    def _start_of_another_table(self, lines: list[str]) -> int:
        """After an empty line: other headings, or a remark with no whole row below it."""
        separator = self.header.separator
        for place in range(1, len(lines)):
            if not lines[place - 1].strip(f"\t {separator}"):
                if not self._is_remark(split_cells(lines[place], separator)):
                    continue
                rows = [split_cells(line, separator) for line in lines[place:]]
                if self.header.names not in rows:
                    heading = next((row for row in rows if sum(map(bool, row)) > 1), [])
                    words = [c for c in heading if not (MISSING.fullmatch(c) or is_value(c))]
                    headed = separator != SPACES and len(words) > 1 and "#" not in words[0]
                    if headed or not any(map(self._is_whole, rows)):
                        return place
        return len(lines)

    def _is_aside(self, column: int) -> bool:
        """Others have headings, but it has none, and is not wanted as labels."""
        names = self.header.names
        return bool(names) and not any(names[column : column + 1]) and column not in self.labelled

    def _is_whole(self, cells: Cells) -> bool:
        return all(k < len(cells) and is_value(cells[k]) for k in self.numeric)

    def data_lines(self, block: str) -> str:
        """The block without comments, empty rows, code fences and repeats of the header."""
        header, lines = self.header, f"\n{block}\n"
        separator = re.escape(header.separator)
        if header.separator == SPACES:
            lines = single_spaced(lines.encode()).decode()
        names = f"{separator} *".join(f'"?{re.escape(name)}"?' for name in header.names)
        if names:
            lines = re.sub(rf"\n{names}(?=\n)", self._repeated_header, lines)
        # Where the first column holds labels, #12 is one, though #1.2 is not.
        numbered = 0 in self.numeric or (0 in header.numeric and 0 not in self.labelled)
        comment = (
            rf"(?!(?i:{SPREADSHEET_ERROR}))#"
            if numbered
            else rf"#(?=[# ]|-?\d*[-./]\d|[^{separator}\n]*\n)"
        )
        filler = f' \t"{header.separator}'
        others = rf"\n(?=[#`{filler}])(?: *(?:{comment}|```).*|[{filler}]+)(?=\n)"
        lines = re.sub(others, self._comment, lines)
        return self._with_closed_quotes(lines) if '"' in lines else lines

    def of_one_width(self, lines: str) -> str:
        """Remarks may be absent or spill over. A row whose cells may be out of place is emptied."""
        header, text = self.header, io.StringIO()
        spaced, wanted = header.separator == SPACES, {*self.numeric, *self.labelled}
        values_end = max([*header.numeric, *self.numeric]) + 1
        needed = max([*wanted, *(header.numeric if spaced else ())]) + 1
        may_spill = not (spaced and header.width - 1 in self.labelled)
        writer = csv.writer(text, delimiter=header.separator, lineterminator="\n")
        reader = csv.reader(io.StringIO(lines), delimiter=header.separator, skipinitialspace=True)
        for row in filter(None, reader):
            spills = any(row[header.width :])
            shifted = spills and (not may_spill or is_value(row[values_end].strip()))
            if len(row) < needed or shifted:
                valued = any(map(is_value, row))
                self._count(_BROKEN if valued else _REMARKS, header.separator.join(row))
                if not valued:
                    continue
                row = []
            elif spills:
                self._count("left out remarks beside {} of the rows, as in {!r}", row[-1])
            writer.writerow([*row, *[""] * header.width][: header.width])
        return text.getvalue()

    def conclude(self) -> list[str]:
        """Notes on all that was left out."""
        broken = self._counts[_BROKEN]
        if (
            broken > max(_FEW_BROKEN_ROWS, _SHARE_OF_BROKEN_ROWS * self.rows)
            or broken == self.rows > 0
        ):
            raise InputError(
                f"{broken} rows, such as {self._examples[_BROKEN]!r}, "
                f"do not have the table's {self.header.width} cells"
            )
        return [note.format(count, self._examples[note]) for note, count in self._counts.items()]

    def _count(self, note: str, example: str) -> None:
        self._counts[note] += 1
        self._examples.setdefault(note, example.strip()[:60])

    def _repeated_header(self, line: re.Match[str]) -> str:
        self._count("the header comes again further down, and all its tables are joined", line[0])
        return ""

    def _comment(self, line: re.Match[str]) -> str:
        cells = split_cells(line[0][1:], self.header.separator)
        if len(cells) == self.header.width and any(map(is_value, cells)):
            self._count("left out {} of the rows as comments, such as {!r}", line[0])
        return ""

    def _is_remark(self, cells: Cells) -> bool:
        """It starts with a word in place of a number, or has a word and nothing that is wanted."""
        filled = [k for k, cell in enumerate(cells) if not MISSING.fullmatch(cell)]
        if any(cell.count('"') % 2 for cell in cells[:1]):  # The end of a cell that wraps.
            return False
        if filled and filled[0] in self.numeric and not re.search(r"\d|^.?inf", cells[filled[0]]):
            return True
        alone = len(filled) == 1 or len(cells) != self.header.width
        alone = alone or bool(filled and all(map(self._is_aside, filled)))
        return alone and not any(is_value(cells[k]) for k in filled if k in self.numeric)

    def _with_closed_quotes(self, lines: str) -> str:
        """A quote that is never closed would make one cell of all the rows after it."""
        separator, width = re.escape(self.header.separator), self.header.width
        lines = re.sub(rf'\\"(?![{separator}\n])', '""', lines)
        cell, parts, done = re.compile(rf'(?<![^\n{separator}])"((?:[^"]+|"")*+)'), [], 0
        place = 0
        while found := cell.search(lines, place):
            rest = lines[found.start() : found.end()].split("\n", _MOST_CLOSING_LINES)[1:]
            rows = (line for line in rest if line.count(self.header.separator) >= width - 1)
            unclosed = found.end() == len(lines) or any(re.search(r"\d", line) for line in rows)
            if unclosed:
                parts.append(lines[done : found.start()])
                done = found.start() + 1
            place = done if unclosed else found.end() + 1
        return "".join([*parts, lines[done:]])


def single_spaced(data: bytes) -> bytes:
    """One space between cells, and none at the ends of a line."""
    data = data.replace(b"\t", b" ")
    codes = np.frombuffer(data, np.uint8)
    gaps = codes <= _SPACE
    if not (gaps[0] or (gaps[1:] & gaps[:-1]).any()):
        return data
    for shift in 1, -1:  # Spaces that follow a space or a line end, then those that precede one.
        codes = codes[~((codes == _SPACE) & np.roll(codes <= _SPACE, shift))]
    return codes.tobytes()
