"""What is said about a period."""

from math import isnan

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.findings import PeriodFindings
from misspec.report.digits import chance, rounded, with_error
from misspec.report.phrases import counted, sentence
from misspec.report.sections import Alert, Section, TextTable

_CANDIDATES_SHOWN, _BANDS_SHOWN = 5, 6
_HARMONIC_SIGMAS = 3  # A fainter harmonic has no phase to speak of.
_DOUBTFUL_FALSE_ALARM = 0.01
_DOUBTFUL_PROBABILITY = 0.5


def may_be_noise(false_alarm: float) -> bool:
    return false_alarm > _DOUBTFUL_FALSE_ALARM


def period_section(found: PeriodFindings) -> Section:
    """The period, how far to trust it, what the signal looks like, and its rivals."""
    notes, alerts = [_searched(found)], period_alerts(found)
    if found.status != "ok":
        return no_period(found.curve, found.status, notes)
    noise = f"Chance that noise alone would look this periodic: {chance(found.false_alarm)}"
    shown = list(enumerate(found.candidates[:_CANDIDATES_SHOWN]))
    if may_be_noise(found.false_alarm):
        # The odds and errors all suppose a signal, and would lend a chance peak their authority.
        peaks = [(period_text(found, rank), each.relation) for rank, each in shown]
        table = TextTable(("candidate", "relation"), "><", peaks)
        return Section("No significant period", [noise], alerts, table, notes)
    right = "Chance that this period is right, if the source is periodic"
    facts = [f"{right}: {chance(found.probability)}"] * (not isnan(found.probability)) + [noise]
    if not isnan(of_class := found.class_probability):
        facts.append(f"Chance that the source is of the prior's class: {chance(of_class)}")
    rows = [(period_text(found, rank), chance(c.probability), c.relation) for rank, c in shown]
    table = TextTable(("candidate", "probability", "relation"), ">><", rows)
    title = f"Period {with_error(found.period, found.period_err)}"
    return Section(title, [*facts, *_features(found)], alerts, table, notes)


def no_period(curve: LightCurve, status: str, notes: list[str]) -> Section:
    return Section("No period", notes, [Alert(status, sentence(curve.explain(status)))])


def period_text(found: PeriodFindings, rank: int) -> str:
    """A candidate's period, taking its frequency to be as well known as the first one's."""
    period = found.candidates[rank].period
    return rounded(period, found.period_err * (period / found.period) ** 2)


def period_alerts(found: PeriodFindings) -> list[Alert]:
    alerts = [Alert(flag, sentence(meaning)) for flag, meaning in found.flag_meanings.items()]
    if may_be_noise(found.false_alarm):
        alerts.append(Alert("may be noise", "A source with no period could well give these data."))
    if found.probability < _DOUBTFUL_PROBABILITY:
        alerts.append(Alert("ambiguous", "This period is more likely wrong than right."))
    return alerts


def observed(curve: LightCurve) -> str:
    text = counted(curve.n_points, "point")
    if curve.band_names:
        text += f" in band{'s' * (curve.n_bands > 1)} {', '.join(curve.band_names)}"
    text += f" over a time span of {curve.baseline:.5g}"
    return text + f", after dropping {curve.n_dropped:,}" * bool(curve.n_dropped) + "."


def range_searched(period_range: tuple[float, float]) -> str:
    shortest, longest = period_range
    return f"Periods from {shortest:.5g} to {longest:.5g}, in the unit of the times, were searched"


def _searched(found: PeriodFindings) -> str:
    if found.status != "ok":
        return observed(found.curve)
    harmonics = f" with {counted(found.harmonics, 'harmonic')}" if found.harmonics else ""
    how = f"by the {found.method} method{harmonics}"
    return f"{observed(found.curve)} {range_searched(found.period_range)} {how}."


def _features(found: PeriodFindings) -> list[str]:
    features, bands = found.features, found.curve.band_names
    has_dips = not isnan(found.depth)

    def of_bands(values: Floats, errors: Floats) -> str:
        texts = list(map(with_error, values[:_BANDS_SHOWN], errors))
        if len(bands) > 1:
            texts = [f"{band} {text}" for band, text in zip(bands, texts, strict=False)]
        return ", ".join(texts + ["..."] * (len(bands) > _BANDS_SHOWN))

    brightest = "the least value" if found.quantity == "value" else "maximum light"
    moment = "mid-dip" if has_dips else brightest
    lines = [
        f"Shape: {found.shape}" + f" ({found.relation})" * bool(found.relation),
        f"Epoch of {moment}: {with_error(found.epoch, found.epoch_err)}",
        f"Mean: {of_bands(features.mean, features.mean_err)}",
    ]
    if has_dips:
        return [
            *lines,
            f"Depth: {with_error(found.depth, found.depth_err)}",
            f"Duration: {with_error(found.duration, found.duration_err)}",
            f"Odd dips less even ones: {with_error(found.odd_even, found.odd_even_err)}",
        ]
    lines.append(f"Amplitude (half range): {of_bands(features.amplitude, features.amplitude_err)}")
    terms = [
        f"{name} {with_error(found.fourier[name], found.fourier_err[name])}"
        for order in "23"
        if found.fourier[f"R{order}1"] > _HARMONIC_SIGMAS * found.fourier_err[f"R{order}1"] > 0
        for name in (f"R{order}1", f"phi{order}1")
    ]
    return lines + [f"Fourier: {', '.join(terms)}"] * bool(terms)
