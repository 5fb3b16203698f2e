"""Naming how one peak stands to another, and the cautions that a period deserves."""

from collections.abc import Iterable

from misspec.periods.findings import Candidate
from misspec.periods.settings import CALIBRATION

MOST_CANDIDATES = 10
_YEARLY = 1 / 365.25  # Cycles a day, like the next.
_DAILY = (1.0, 1.0 + _YEARLY)  # Solar and sidereal.
_MULTIPLES = {"half": 2.0, "double": 1 / 2, "third": 3.0, "triple": 1 / 3}


def label_candidates(
    frequencies: Iterable[float],
    probabilities: Iterable[float],
    period_range: tuple[float, float],
    baseline: float,
) -> tuple[Candidate, ...]:
    """Candidates from peaks, of which the first is the one reported."""
    peaks = [(float(f), float(p)) for f, p in zip(frequencies, probabilities, strict=True)]
    best, (shortest, longest) = peaks[0][0], period_range
    return tuple(
        Candidate(
            min(max(1 / frequency, shortest), longest),  # Rounding must not leave the range.
            probability,
            _relation(frequency, best, baseline) if rank else "best",
        )
        for rank, (frequency, probability) in enumerate(peaks)
    )


def _relation(frequency: float, best: float, baseline: float) -> str:
    reach = CALIBRATION.right_cycles / baseline
    for name, multiple in _MULTIPLES.items():
        if abs(frequency - multiple * best) < reach:
            return name
    # Sampling moves a peak by the frequency of its gaps, and mirrors it about zero.
    for gap in (abs(frequency - best), frequency + best):
        days, years = round(gap), round(gap / _YEARLY)
        if days and any(abs(gap - days * daily) < reach + _YEARLY * 1.1 for daily in _DAILY):
            return "daily alias"
        if 1 <= years <= 3 and abs(gap - years * _YEARLY) < min(reach, _YEARLY / 4):
            return "yearly alias"
    return ""


def period_flags(
    period: float, period_err: float, period_range: tuple[float, float], baseline: float
) -> tuple[str, ...]:
    """The names, from `findings.FLAGS`, that apply."""
    # A period just outside the range leaves a side lobe within a cycle of the edge.
    reach = max(min(period**2 / baseline, CALIBRATION.right_share * period), 2 * period_err)
    applies = {
        "range-edge": min(abs(period - edge) for edge in period_range) <= reach,
        "few-cycles": baseline < 2 * period,
    }
    return tuple(name for name, flagged in applies.items() if flagged)
