"""What a reproduction receives and returns."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from misspec.report.digits import plain
from misspec.report.sections import Section, TextTable
from misspec.studies.monte_carlo import study
from misspec.studies.study_result import Study

if TYPE_CHECKING:
    import pandas as pd

    from misspec.report.drawing import ManyAxes


@dataclass(frozen=True)
class PaperRun:
    """`replicates`, if given, replaces the number that each study would use."""

    seed: int = 0
    replicates: int | None = None
    workers: int | None = None
    progress: bool = False
    data: Path | None = None

    def study(self, *scenario: Any, replicates: int, **options: Any) -> Study:
        return study(
            *scenario,
            replicates=self.replicates or replicates,
            seed=self.seed,
            threads=self.workers,
            progress=self.progress,
            **options,
        )


@dataclass(frozen=True)
class Picture:
    """`plot` draws a new figure and returns its axes."""

    plot: Callable[[], "ManyAxes"]


@dataclass(frozen=True)
class Findings:
    sections: list[Section]
    pictures: list[Picture] = field(default_factory=list)


def tabulate(headings: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> TextTable:
    """A table whose first `labels` columns are words, and the rest numbers."""
    align = "<" * labels + ">" * (len(headings) - labels)
    return TextTable(headings, align, list(rows))


def concise(value: float, error: float) -> str:
    """A value with the error of its last digits in brackets, as 40.8(6) or 2.04(13)e-7."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return plain(value, 3)
    place = math.floor(math.log10(error / 2.5))
    size = math.floor(math.log10(max(abs(value), error)))
    power = size if size < -3 else 0
    digits = f"{value / 10**power:z.{max(power - place, 0)}f}"
    return f"{digits}({error / 10 ** min(place, power):.0f})" + f"e{power}" * bool(power)


def statistic(rows: "pd.DataFrame", quantity: str, column: str, scale: float = 1.0) -> str:
    """One entry of `Study.rows`, with its Monte Carlo error."""
    return concise(*(scale * rows.loc[quantity, name] for name in (column, f"{column}_mc")))


def troubles(*studies: Study) -> list[str]:
    """A sentence on the fits that did not end well, if there are any."""
    import pandas as pd

    counts = pd.concat([each.statuses for each in studies]).sum().astype(int)
    named = ", ".join(f"{count:,} {status}" for status, count in counts.items() if status != "ok")
    return [f"Of {counts.sum():,} results: {named}."] if named else []
