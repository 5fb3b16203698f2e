"""The files that --plot and --report write."""

from collections.abc import Callable
from pathlib import Path

from misspec.io.output import check_target, replacing
from misspec.report.html import write_report
from misspec.report.shown import Illustrated

_MARK = "misspec picture"
_MARK_KEYS = {".png": "Software", ".pdf": "Creator", ".svg": "Creator"}
_REPORT_MARK = 'name="generator" content="misspec'


def check_pictures(plot: Path | None, report: Path | None) -> None:
    """Each file carries a mark, so that a second run replaces its own picture and no other file."""
    if plot:
        check_target(plot, list(_MARK_KEYS), lambda path: _MARK.encode() in path.read_bytes())
    if report:
        check_target(report, [".html", ".htm"], lambda p: _REPORT_MARK.encode() in p.read_bytes())


def save_pictures(result: Illustrated, plot: Path | None, report: Path | None, data: str) -> None:
    if plot:
        save_plot(result.plot, plot)
    if report:
        with replacing(report) as draft:
            write_report(result, draft, data)


def save_plot(draw: Callable[[], object], path: Path) -> None:
    """Save the new figure that `draw` makes."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    draw()
    with replacing(path) as draft:
        plt.savefig(draft, dpi=150, metadata={_MARK_KEYS[path.suffix.lower()]: _MARK})
    plt.close()
