"""The files that --plot and --report write."""

from pathlib import Path
from typing import Any

from misspec.io.output import check_target, replacing

_MARK = "misspec picture"
_MARK_KEYS = {".png": "Software", ".pdf": "Creator", ".svg": "Creator"}
_REPORT_MARK = 'name="generator" content="misspec'


def check_pictures(plot: Path | None, report: Path | None) -> None:
    """Each file carries a mark, so that a second run replaces its own picture and no other file."""
    if plot:
        check_target(plot, list(_MARK_KEYS), lambda path: _MARK.encode() in path.read_bytes())
    if report:
        check_target(report, [".html", ".htm"], lambda p: _REPORT_MARK.encode() in p.read_bytes())


def save_pictures(result: Any, plot: Path | None, report: Path | None) -> None:
    if not (plot or report):
        return
    import matplotlib.pyplot as plt
    import numpy as np

    plt.switch_backend("agg")
    if plot:
        figure = np.ravel(result.plot())[0].figure
        with replacing(plot) as draft:
            figure.savefig(draft, dpi=150, metadata={_MARK_KEYS[plot.suffix.lower()]: _MARK})
        plt.close(figure)
    if report:
        from misspec.report.html import write_report

        with replacing(report) as draft:
            write_report(result, draft)
