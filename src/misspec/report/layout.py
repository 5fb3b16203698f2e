"""What is said about each kind of result, in a form that text and HTML both render."""

from collections import Counter
from dataclasses import dataclass, field
from math import isnan
from typing import TYPE_CHECKING

import numpy as np

from misspec.report.digits import alike, chance, plain, rounded, with_error

if TYPE_CHECKING:
    from misspec.fitting.diagnostics.diagnosis import Diagnosis
    from misspec.fitting.fit_result import Fit
    from misspec.periods.result import PeriodResult

_FITS_NAMED = 5
_CANDIDATES_SHOWN = 5
_DOUBTFUL_FALSE_ALARM = 0.01
_DOUBTFUL_PROBABILITY = 0.5


@dataclass(frozen=True)
class Table:
    """`align` has "<" or ">" for each column, and `marked` the rows that need attention."""

    headings: tuple[str, ...]
    align: str
    rows: list[tuple[str, ...]]
    marked: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Section:
    """Each alert is a name for some trouble and a sentence about it."""

    title: str
    facts: list[str] = field(default_factory=list)
    alerts: list[tuple[str, str]] = field(default_factory=list)
    table: Table | None = None
    notes: list[str] = field(default_factory=list)


def fit_section(fit: "Fit") -> Section:
    if fit.is_batch:
        return _batch_section(fit)
    notes = fit.notes()
    alerts = [] if fit.status == "ok" else [(str(fit.status), notes.pop(0))]
    points, dof = int(fit.n_points), int(fit.dof)
    facts = [f"{_counted(points, 'point')}, {_counted(dof, 'degree')} of freedom"]
    if fit.dof > 0 and np.isfinite(fit.rss):
        facts[0] += f", residual standard deviation {np.sqrt(fit.rss / fit.dof):.3g}"
        if np.isfinite(fit.chi2):
            facts[0] += f", reduced chi-square {fit.chi2 / fit.dof:.3g}"
    rows = [
        (name, plain(value), "fixed", "", "")
        if name in fit.parameters.fixed
        else (name, *alike([value, error, *ends], error))
        for name, value, error, ends in zip(
            fit.names, fit.params, fit.stderr, fit.conf_int(), strict=True
        )
    ]
    marked = frozenset(np.flatnonzero(~np.isfinite(fit.stderr)).tolist())
    headings = ("parameter", "estimate", "std. error", "95% lower", "95% upper")
    table = Table(headings, "<>>>>", rows, marked)
    return Section(f"Fit of {formula(fit)}", facts, alerts, table, notes)


def formula(fit: "Fit") -> str:
    return f"{fit.response} ~ {fit.model.text}"


def _batch_section(fits: "Fit") -> Section:
    counts, sound = Counter(fits.status), fits.status == "ok"
    alerts = []
    for status, count in counts.most_common():
        if status != "ok":
            first = np.flatnonzero(fits.status == status)[:_FITS_NAMED]
            named = ", ".join(f"[{index}]" for index in first) + ", ..." * (count > _FITS_NAMED)
            alerts.append((status, f"{_counted(count, 'fit')}: {named}"))
    fewest, most = fits.n_points.min(), fits.n_points.max()
    points = f"{fewest:,} to " * int(fewest < most) + _counted(most, "point")
    facts, table = [f"{points} each; {counts['ok']:,} ok"], None
    if sound.any():
        facts[0] += ", which the table describes"
        quantiles = np.quantile(fits.params[sound], [0.5, 0.025, 0.975], axis=0).T
        errors = np.median(fits.stderr[sound], axis=0)
        rows = [
            (name, *alike([*values, error], error))
            for name, values, error in zip(fits.names, quantiles, errors, strict=True)
        ]
        headings = ("parameter", "median", "2.5% of fits", "97.5% of fits", "median std. error")
        table = Table(headings, "<>>>>", rows)
    title = f"{_counted(len(fits), 'fit')} of {formula(fits)}"
    return Section(title, facts, alerts, table, fits.notes())


def diagnosis_section(diagnosis: "Diagnosis") -> Section:
    checks = {name.replace("_", " "): check for name, check in diagnosis.items()}
    marked = frozenset(k for k, check in enumerate(checks.values()) if np.any(check.flagged))
    rows: list[tuple[str, ...]]
    if shape := np.shape(diagnosis["outliers"].flagged):
        rows = [
            (name, f"{check.flagged.sum():,}", f"{check.flagged.mean():.1%}")
            for name, check in checks.items()
        ]
        table = Table(("check", "flagged", "share"), "<>>", rows)
        note = "A test at the 5% level also flags about 5% of sound fits."
        return Section(f"Checks of {_counted(shape[0], 'fit')}", table=table, notes=[note])
    rows = [
        (name, plain(float(check.statistic), 3), chance(float(check.pvalue)), str(check.advice))
        for name, check in checks.items()
    ]
    table = Table(("check", "statistic", "p-value", "reading"), "<>><", rows, marked)
    return Section(f"Checks: {len(marked)} of {len(rows)} flagged", table=table)


def period_section(found: "PeriodResult") -> Section:
    searched = _searched(found)
    if found.status != "ok":
        alert = (found.status, _sentence(found.curve.explain(found.status)))
        return Section("No period", [searched], [alert])
    odds = {
        "Chance that this period is right, if the source is periodic": found.probability,
        "Chance that noise alone would look this periodic": found.false_alarm,
        "Chance that the source is of the prior's class": found.class_probability,
    }
    facts = [f"{words}: {chance(value)}" for words, value in odds.items() if not isnan(value)]
    rows: list[tuple[str, ...]] = [
        (period_text(found, rank), chance(candidate.probability), candidate.relation)
        for rank, candidate in enumerate(found.candidates[:_CANDIDATES_SHOWN])
    ]
    table = Table(("candidate", "probability", "relation"), ">><", rows)
    title = f"Period {with_error(found.period, found.period_err)}"
    return Section(title, facts, period_alerts(found), table, [searched])


def period_text(found: "PeriodResult", rank: int) -> str:
    """A candidate's period, taking its frequency to be as well known as the first one's."""
    period = found.candidates[rank].period
    return rounded(period, found.period_err * (period / found.period) ** 2)


def period_alerts(found: "PeriodResult") -> list[tuple[str, str]]:
    alerts = [(flag, _sentence(meaning)) for flag, meaning in found.flag_meanings.items()]
    if found.false_alarm > _DOUBTFUL_FALSE_ALARM:
        alerts.append(("may be noise", "A source with no period could well give these data."))
    if found.probability < _DOUBTFUL_PROBABILITY:
        alerts.append(("ambiguous", "This period is more likely wrong than right."))
    return alerts


def _searched(found: "PeriodResult") -> str:
    curve, (shortest, longest) = found.curve, found.period_range
    text = _counted(curve.n_points, "point")
    if curve.band_names:
        text += f" in band{'s' * (curve.n_bands > 1)} {', '.join(curve.band_names)}"
    text += f" over a time span of {curve.baseline:.5g}"
    if curve.n_dropped:
        text += f", after dropping {curve.n_dropped:,}"
    if found.status != "ok":
        return f"{text}."
    harmonics = f" with {_counted(found.harmonics, 'harmonic')}" if found.harmonics else ""
    return (
        f"{text}. Periods from {shortest:.5g} to {longest:.5g}, in the unit of the times, were "
        f"searched by the {found.method} method{harmonics}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def printable(text: str) -> str:
    """Users' text with each character that a terminal would act on spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
