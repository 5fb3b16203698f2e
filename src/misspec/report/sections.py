"""What is said about a result, as records that text, Markdown and HTML all render."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TextTable:
    """`align` has "<" or ">" for each column, and `marked` the rows that need attention."""

    headings: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    marked: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Alert:
    """Some trouble, by name and in a sentence."""

    name: str
    sentence: str


@dataclass(frozen=True)
class Section:
    title: str
    facts: Sequence[str] = ()
    alerts: Sequence[Alert] = ()
    table: TextTable | None = None
    notes: Sequence[str] = ()
