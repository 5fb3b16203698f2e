"""What is said about a period."""

from math import isnan

from misspec.periods.findings import PeriodFindings
from misspec.report.digits import chance, rounded, with_error
from misspec.report.phrases import counted, sentence
from misspec.report.sections import Alert, Section, TextTable

_CANDIDATES_SHOWN = 5
_DOUBTFUL_FALSE_ALARM = 0.01
_DOUBTFUL_PROBABILITY = 0.5


def period_section(found: PeriodFindings) -> Section:
    """The period, how far to trust it, and its rivals."""
    searched = _searched(found)
    if found.status != "ok":
        alert = Alert(found.status, sentence(found.curve.explain(found.status)))
        return Section("No period", [searched], [alert])
    odds = {
        "Chance that this period is right, if the source is periodic": found.probability,
        "Chance that noise alone would look this periodic": found.false_alarm,
        "Chance that the source is of the prior's class": found.class_probability,
    }
    facts = [f"{words}: {chance(value)}" for words, value in odds.items() if not isnan(value)]
    facts.append(f"Shape: {found.shape}")
    rows = [
        (period_text(found, rank), chance(candidate.probability), candidate.relation)
        for rank, candidate in enumerate(found.candidates[:_CANDIDATES_SHOWN])
    ]
    table = TextTable(("candidate", "probability", "relation"), ">><", rows)
    title = f"Period {with_error(found.period, found.period_err)}"
    return Section(title, facts, period_alerts(found), table, [searched])


def period_text(found: PeriodFindings, rank: int) -> str:
    """A candidate's period, taking its frequency to be as well known as the first one's."""
    period = found.candidates[rank].period
    return rounded(period, found.period_err * (period / found.period) ** 2)


def period_alerts(found: PeriodFindings) -> list[Alert]:
    alerts = [Alert(flag, sentence(meaning)) for flag, meaning in found.flag_meanings.items()]
    if found.false_alarm > _DOUBTFUL_FALSE_ALARM:
        alerts.append(Alert("may be noise", "A source with no period could well give these data."))
    if found.probability < _DOUBTFUL_PROBABILITY:
        alerts.append(Alert("ambiguous", "This period is more likely wrong than right."))
    return alerts


def _searched(found: PeriodFindings) -> str:
    curve, (shortest, longest) = found.curve, found.period_range
    text = counted(curve.n_points, "point")
    if curve.band_names:
        text += f" in band{'s' * (curve.n_bands > 1)} {', '.join(curve.band_names)}"
    text += f" over a time span of {curve.baseline:.5g}"
    if curve.n_dropped:
        text += f", after dropping {curve.n_dropped:,}"
    if found.status != "ok":
        return f"{text}."
    harmonics = f" with {counted(found.harmonics, 'harmonic')}" if found.harmonics else ""
    return (
        f"{text}. Periods from {shortest:.5g} to {longest:.5g}, in the unit of the times, were "
        f"searched by the {found.method} method{harmonics}."
    )
