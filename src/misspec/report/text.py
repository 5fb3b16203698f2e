"""Results as plain text."""

import textwrap
from typing import TYPE_CHECKING

from misspec.report import layout
from misspec.report.layout import Section, Table, printable

if TYPE_CHECKING:
    from misspec.fitting.diagnostics.diagnosis import Diagnosis
    from misspec.fitting.fit_result import Fit
    from misspec.periods.result import PeriodResult

WIDTH = 96
_NARROWEST_COLUMN = 40
_MARK = "!!"


def fit_summary(fit: "Fit") -> str:
    """One fit or a batch: any trouble, the parameters, and what their errors mean."""
    return render(layout.fit_section(fit))


def diagnosis_summary(diagnosis: "Diagnosis") -> str:
    """A line for each check, with the flagged ones marked."""
    return render(layout.diagnosis_section(diagnosis))


def period_summary(found: "PeriodResult") -> str:
    """The period, how far to trust it, and its rivals."""
    return render(layout.period_section(found))


def render(section: Section) -> str:
    alerts = [f"{_MARK} {name.upper()}: {sentence}" for name, sentence in section.alerts]
    paragraphs = [
        _wrapped([section.title, *section.facts], "  "),
        _wrapped(alerts, f"{_MARK} "),
        table_lines(section.table) if section.table else [],
        _wrapped(section.notes, "  "),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _wrapped(sentences: list[str], indent: str, width: int = WIDTH) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]


def table_lines(table: Table) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for index, row in enumerate(rows, start=-1):
        *cells, last = map("{:{}{}}".format, row, table.align, widths)
        margin = (_MARK if index in table.marked else "").ljust(len(_MARK) + 1)
        start = margin * bool(table.marked) + "".join(f"{cell}  " for cell in cells)
        # A last column of sentences wraps within itself.
        parts = _wrapped([last], "", max(WIDTH - len(start), _NARROWEST_COLUMN)) or [""]
        lines += [(start + parts[0]).rstrip(), *(" " * len(start) + part for part in parts[1:])]
    return lines
