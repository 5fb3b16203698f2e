"""Results as HTML: fragments for notebooks, and whole pages that need no other file."""

import base64
import io
import os
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from misspec import __version__
from misspec.errors import InputError
from misspec.report import layout
from misspec.report.layout import Section, Table, printable

if TYPE_CHECKING:
    from misspec.fitting.fit_result import Fit
    from misspec.periods.result import PeriodResult

# Colours are translucent or inherited, so that a fragment suits light and dark notebooks alike.
_STYLE = """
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
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="misspec">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}
body{{font-family:system-ui,sans-serif;color:#222;background:#fff}}
main{{margin:1.5em auto;padding:0 1em}}
img{{display:block;max-width:100%;margin:1.2em 0}}
@media(max-width:40em){{main{{font-size:.85em}}.misspec th,.misspec td{{padding:.2em .4em}}}}
</style>
</head>
<body>
<main class="misspec">
{body}
<p class="note">Made by misspec {version}.</p>
</main>
</body>
</html>
"""
_DOTS_PER_INCH, _CSS_PIXELS_PER_INCH = 200, 100


def fit_html(fit: "Fit") -> str:
    return render(layout.fit_section(fit))


def period_html(found: "PeriodResult") -> str:
    return render(layout.period_section(found))


def write_report(result: "Fit | PeriodResult", path: str | os.PathLike[str]) -> None:
    """Write one page with a fit's or a period's summary and plots, and a fit's diagnostics."""
    from matplotlib.figure import Figure

    from misspec.report import fit_plots, period_plots

    shown: Any = result
    if hasattr(result, "diagnose"):
        sections = [layout.fit_section(shown), layout.diagnosis_section(shown.diagnose())]
        axes, about = fit_plots.fit_axes(shown, Figure), "Plots of the fit"
    elif hasattr(result, "candidates"):
        sections = [layout.period_section(shown)]
        axes, about = period_plots.period_axes(shown, Figure), "Plots of the light curve"
    else:
        raise InputError(f"a report shows a fit or a period, not a {type(result).__name__}")
    first, *others = map(_markup, sections)
    body = "\n".join([first, _image(result.plot(axes)[0].figure, about), *others])
    page = _PAGE.format(
        title=_text(sections[0].title), style=_STYLE, body=body, version=__version__
    )
    Path(path).write_text(page, encoding="utf-8")


def render(section: Section) -> str:
    # The further classes keep a notebook from typesetting the text between two dollar signs.
    classes = "misspec tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{_STYLE}</style>\n{_markup(section)}\n</div>'


def _markup(section: Section) -> str:
    alerts = [
        f'<p class="trouble"><strong>{_text(name.upper())}:</strong> {_text(sentence)}</p>'
        for name, sentence in section.alerts
    ]
    return "\n".join(
        [
            f"<h2>{_text(section.title)}</h2>",
            *(f"<p>{_text(fact)}</p>" for fact in section.facts),
            *alerts,
            _tabulated(section.table) if section.table else "",
            *(f'<p class="note">{_text(note)}</p>' for note in section.notes),
        ]
    )


def _tabulated(table: Table) -> str:
    sides = ["left" if side == "<" else "right" for side in table.align]

    def row(tag: str, cells: tuple[str, ...], marked: bool = False) -> str:
        inner = "".join(
            f'<{tag} class="{side}">{_text(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f'<tr class="marked">{inner}</tr>' if marked else f"<tr>{inner}</tr>"

    head = row("th", table.headings)
    body = "\n".join(row("td", cells, k in table.marked) for k, cells in enumerate(table.rows))
    return (
        f'<div class="scroll"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'
    )


def _image(figure: Any, about: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
    return f'<img alt="{about}" width="{width}" src="{source}">'


def _text(text: str) -> str:
    return escape(printable(text))
