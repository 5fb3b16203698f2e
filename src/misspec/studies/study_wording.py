"""What is said about a study."""

from typing import TYPE_CHECKING

import numpy as np

from misspec.report.digits import plain
from misspec.report.sections import Alert, Section, TextTable
from misspec.studies.study_tables import StudyTables

if TYPE_CHECKING:
    import pandas as pd

# A method is marked where its coverage is this far below the level, beyond Monte Carlo error.
_TOLERANCE = 0.02
_MOST_QUANTITIES = 8


def study_section(study: StudyTables) -> Section:
    """A row for each method and quantity or, of many quantities, for each method's worst."""
    many = len(study.quantities.labels) > _MOST_QUANTITIES
    shown = []
    for method in study.methods:
        rows = [row for _, row in study.rows(*method).iterrows()]
        shown += [min(rows, key=lambda row: row.coverage)] if many else rows
    marked = frozenset(
        k
        for k, row in enumerate(shown)
        if row.coverage + 2 * row.coverage_mc < study.level - _TOLERANCE
    )
    headings = ("bias", "true sd", "stated sd", "coverage", "width/ideal")
    table = TextTable(
        ("weights", "covariance", "quantity", *headings), "<<<>>>>>", list(map(_row, shown)), marked
    )
    title = f"Study of y ~ {study.quantities.best.model.text}"
    facts = [
        f"{study.replicates:,} replicates of {study.scenario.design}; "
        f"{100 * study.level:g}% intervals"
    ]
    notes = [
        "The stated sd is the root mean square of the standard errors.",
        *["Each method is shown at the quantity that it covers least."] * many,
        *["Marked intervals miss their target too often."] * bool(marked),
        *study.notes,
    ]
    return Section(title, facts, _alerts(study), table, notes)


def _row(row: "pd.Series") -> tuple[str, ...]:
    figures = (row.bias, np.sqrt(row.variance), np.sqrt(row.estimated_variance))
    return (
        row.weights,
        row.covariance,
        row.name,
        *("" if row.kind == "joint" else plain(figure, 3) for figure in figures),
        f"{100 * row.coverage:.1f}% +/- {100 * row.coverage_mc:.1f}",
        "" if row.kind == "joint" else f"{row.relative_width:.2f}".replace("nan", "-"),
    )


def _alerts(study: StudyTables) -> list[Alert]:
    alerts = []
    for status, counts in study.statuses.drop(columns="ok", errors="ignore").items():
        where = ", ".join(
            f"{count:,} with {'/'.join(key)}" for key, count in counts.items() if count
        )
        alerts.append(Alert(status, f"of {study.replicates:,} replicates, {where}."))
    return alerts
