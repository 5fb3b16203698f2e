"""`misspec reproduce`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from misspec.cli import options as shared
from misspec.errors import InputError, unknown_choice

# Each name's module in `studies.papers`, its function there, and the figures that it draws.
_REPRODUCTIONS: dict[str, tuple[str, str, list[str]]] = {
    "rivals-table-1": ("rivals", "table_1", []),
    "rivals-table-2": ("rivals", "table_2", []),
    "rivals-figures": ("rivals", "figures", [f"rivals-figure-{k}" for k in range(2, 8)]),
    "long-simulation": ("long_simulation", "simulation", ["long-clouds", "long-dependent"]),
    "long-periods": ("long_periods", "periods", ["long-periods"]),
}
_KEY = "Round brackets hold the standard error of the last digits: 1.23(4) is 1.23 +/- 0.04."


def reproduce(
    name: Annotated[str, Argument(metavar="NAME", help=f"One of {', '.join(_REPRODUCTIONS)}.")],
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The Stripe 82 light curves, for long-periods.")
    ] = None,
    figures: Annotated[Path, Option(metavar="DIR", help="Where to draw the figures.")] = Path(),
    replicates: Annotated[
        int | None, Option(metavar="N", min=10, help="In place of each simulation's own number.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="For the simulations.")] = 0,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
    workers: shared.Workers = None,
) -> None:
    """Recompute a result of Rivals and Personnaz or of Long, beside the published one."""
    if name not in _REPRODUCTIONS:
        raise unknown_choice("NAME", name, _REPRODUCTIONS)
    if name == "long-periods" and (replicates or seed):
        raise InputError("long-periods simulates nothing, so it has no --replicates or --seed")
    if name != "long-periods" and data:
        raise InputError(f"{name} is a simulation, so it reads no --data")
    module, function, drawn = _REPRODUCTIONS[name]

    from misspec.cli.pictures import check_pictures, save_plot
    from misspec.report.terminal import as_markdown, as_text
    from misspec.studies.papers.reproduction import PaperRun

    paths = [figures / f"{picture}.png" for picture in drawn]
    for path in paths:
        check_pictures(path, None)
    run = PaperRun(seed, replicates, workers, sys.stderr.isatty(), data)
    findings = getattr(import_module(f"misspec.studies.papers.{module}"), function)(run)
    print(*map(as_markdown if markdown else as_text, findings.sections), _KEY, sep="\n\n")
    for picture, path in zip(findings.pictures, paths, strict=True):
        save_plot(picture.plot, path)
        shared.note(f"drew {path}")
