"""Sections as HTML."""

from collections.abc import Sequence
from html import escape

from misspec.report.phrases import printable
from misspec.report.sections import Section, TextTable

# Colours are translucent or inherited, so that a fragment suits light and dark notebooks alike.
STYLE = """
.misspec{line-height:1.45;max-width:60em}
.misspec h2{font-size:1.2em;margin:.8em 0 .3em;overflow-wrap:anywhere}
.misspec p{margin:.3em 0;overflow-wrap:anywhere}
.misspec .note{opacity:.75;font-size:.92em}
.misspec .trouble{border-left:4px solid #d33;background:#d332;padding:.5em .8em;margin:.6em 0}
.misspec .scroll{overflow-x:auto;margin:.7em 0}
.misspec table{border-collapse:collapse;margin:0;font-variant-numeric:tabular-nums}
.misspec th,.misspec td{padding:.25em .8em;border-bottom:1px solid #8884;vertical-align:top}
.misspec .left{text-align:left}
.misspec .right{text-align:right;white-space:nowrap}
.misspec tr.marked td{background:#d332;font-weight:600}
"""


def as_fragment(section: Section) -> str:
    # The further classes keep a notebook from typesetting the text between two dollar signs.
    classes = "misspec tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{STYLE}</style>\n{as_markup(section)}\n</div>'


def as_markup(section: Section) -> str:
    alerts = [
        f'<p class="trouble"><strong>{escaped(alert.name.upper())}:</strong> '
        f"{escaped(alert.sentence)}</p>"
        for alert in section.alerts
    ]
    return "\n".join(
        [
            f"<h2>{escaped(section.title)}</h2>",
            *(f"<p>{escaped(fact)}</p>" for fact in section.facts),
            *alerts,
            _tabulated(section.table) if section.table else "",
            *(f'<p class="note">{escaped(note)}</p>' for note in section.notes),
        ]
    )


def _tabulated(table: TextTable) -> str:
    sides = ["left" if side == "<" else "right" for side in table.align]

    def row(tag: str, cells: Sequence[str], marked: bool = False) -> str:
        inner = "".join(
            f'<{tag} class="{side}">{escaped(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f'<tr class="marked">{inner}</tr>' if marked else f"<tr>{inner}</tr>"

    head = row("th", table.headings)
    body = "\n".join(row("td", cells, k in table.marked) for k, cells in enumerate(table.rows))
    return (
        f'<div class="scroll"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'
    )


def escaped(text: str) -> str:
    return escape(printable(text))
