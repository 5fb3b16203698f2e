"""A result as one page that needs no other file."""

import base64
import io
import os
from dataclasses import replace
from pathlib import Path

from misspec import __version__
from misspec.errors import InputError
from misspec.report.markup import STYLE, as_markup, escaped
from misspec.report.panels import Sheet
from misspec.report.shown import Illustrated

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


def write_report(result: Illustrated, path: str | os.PathLike[str], data: str = "") -> None:
    """Write one page with a result's summary and plots, and a fit's diagnostics.

    `data` is what to call the data, such as the name of their file.
    """
    if not isinstance(result, Illustrated):
        raise InputError(f"a report shows a fit or a period, not a {type(result).__name__}")
    section = result.section()
    if data:
        section = replace(section, facts=[f"Data: {data}", *section.facts])
    parts = [as_markup(section), _image(result.sheet()), *map(as_markup, result.appendices())]
    page = _PAGE.format(
        title=escaped(section.title), style=STYLE, body="\n".join(parts), version=__version__
    )
    Path(path).write_text(page, encoding="utf-8")


def _image(sheet: Sheet) -> str:
    from misspec.report.drawing import draw_sheet, empty_axes, hidden_figure

    axes, png = empty_axes(sheet.layout, hidden_figure), io.BytesIO()
    draw_sheet(sheet, axes)
    axes[0].figure.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    width = round(sheet.layout.size[0] * _CSS_PIXELS_PER_INCH)
    return f'<img alt="{escaped(sheet.description)}" width="{width}" src="{source}">'
