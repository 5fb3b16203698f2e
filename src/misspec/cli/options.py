"""Options that several commands share, and the parsing of their values."""

import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from misspec.errors import InputError

Style = Literal["text", "json", "csv"]


def column_option(name: str, meaning: str) -> Any:
    return Option(name, metavar="COL", help=meaning)


Json = Annotated[bool, Option("--json", help="Print JSON.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw to a .png, .pdf or .svg file.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained .html page.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
DateOrder = Annotated[str | None, Option(metavar="ORDER", help="For 1/2/24: dmy, mdy or ymd.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file, such as cp1251.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet, or the FITS table, to read.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Cores to use.  [default: all]")]

Files = Annotated[list[str], Argument(metavar="FILE...", help="Files, folders, globs, URLs, or -.")]
MinPeriod = Annotated[float | None, Option(metavar="P", help="The shortest period to search.")]
MaxPeriod = Annotated[float | None, Option(metavar="P", help="The longest period to search.")]
Band = Annotated[list[str] | None, Option(metavar="NAME", help="Use only these bands: g or g,r.")]
Id = Annotated[str | None, column_option("--id", "The column of source ids.")]
Time = Annotated[str | None, column_option("--time", "The column of times.")]
Mag = Annotated[str | None, column_option("--mag", "The column of magnitudes, or of any value.")]
Flux = Annotated[str | None, column_option("--flux", "The column of fluxes.")]
Error = Annotated[str | None, column_option("--error", 'The column of errors; "" to use none.')]
BandColumn = Annotated[str | None, column_option("--band-column", "The column of bands.")]
KeepFlagged = Annotated[
    bool, Option("--keep-flagged", help="Keep the rows that a survey's quality flags reject.")
]


def note(text: str) -> None:
    """One line on standard error."""
    print("misspec:", *text.split(), file=sys.stderr)


def curve_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The library's keywords for the options that `period` and `learn` share."""
    roles = {role: role for role in ("time", "mag", "flux", "error")}
    roles |= {"id": "id_column", "band": "band_column"}
    ends = given["min_period"], given["max_period"]
    return {
        "period_range": None if ends == (None, None) else ends,
        "columns": {role: given[key] for role, key in roles.items() if given[key] is not None},
        "band": listed(given["band"]),
        **{
            key: given[key]
            for key in ("keep_flagged", "decimal", "date_order", "encoding", "sheet")
        },
    }


# A comma in brackets belongs to a label, as in ec50[aspirin,2].
_ITEM = re.compile(r"(?:\[[^\]]*\]|[^,])+")


def listed(values: Iterable[str] | None) -> list[str]:
    """The values of an option that may be repeated, or given once with commas."""
    return [item.strip() for value in values or () for item in _ITEM.findall(value) if item.strip()]


def output_style(as_json: bool, as_csv: bool) -> Style:
    if as_json and as_csv:
        raise InputError("choose --json or --csv, not both")
    return "json" if as_json else "csv" if as_csv else "text"
