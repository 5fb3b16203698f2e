"""Sections and tables as plain text and as Markdown."""

import textwrap
from collections.abc import Iterable, Sequence

from misspec.report.phrases import printable
from misspec.report.sections import Section, TextTable

WIDTH = 96
_NARROWEST_COLUMN = 40
_MARK = "!!"


def as_text(section: Section) -> str:
    alerts = [f"{_MARK} {alert.name.upper()}: {alert.sentence}" for alert in section.alerts]
    paragraphs = [
        _wrapped([section.title, *section.facts], "  "),
        _wrapped(alerts, f"{_MARK} "),
        table_lines(section.table) if section.table else [],
        _wrapped(section.notes, "  "),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def as_markdown(section: Section) -> str:
    paragraphs = [f"### {section.title}", *section.facts]
    if table := section.table:
        rule = ["---" if side == "<" else "--:" for side in table.align]
        lines = (" | ".join(map(str.strip, row)) for row in (table.headings, rule, *table.rows))
        paragraphs.append("\n".join(f"| {line} |" for line in lines))
    return "\n\n".join([*paragraphs, *section.notes])


def table_lines(table: TextTable) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    indent = (len(_MARK) + 1) * bool(table.marked)
    # A last column of sentences wraps within itself.
    room = max(WIDTH - indent - sum(width + 2 for width in widths[:-1]), _NARROWEST_COLUMN)
    lines = []
    for index, (*cells, last) in enumerate(rows, start=-1):
        margin = (_MARK if index in table.marked else "").ljust(indent)
        for part in _wrapped([last], "", room) if len(last) > room else [last]:
            lines.append(margin + table_line([*cells, part], table.align, widths))
            margin, cells = " " * indent, [""] * len(cells)
    return lines


def table_line(cells: Sequence[str], align: str, widths: Sequence[int], gap: str = "  ") -> str:
    """One row, also of a table that is printed as its rows arrive."""
    return gap.join(map("{:{}{}}".format, map(printable, cells), align, widths)).rstrip()


def _wrapped(sentences: Iterable[str], indent: str, width: int = WIDTH) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]
