"""All the periodic signals of one light curve."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from misspec.errors import checked_count
from misspec.periods.find import PeriodOptions, PreparedSearch, prepare_search, with_outcome
from misspec.periods.modes.relations import name_relations
from misspec.periods.modes.signal_families import SignalFamily
from misspec.periods.result import PeriodResult
from misspec.periods.searches.by_transit import FoundDips, dip_outcome
from misspec.periods.searches.decomposition import Decomposition
from misspec.periods.searches.family_signal import FamilySignal
from misspec.periods.searches.search import SearchOutcome, SearchTask
from misspec.periods.searches.with_dips import are_in_step, significant_dips
from misspec.periods.settings import BUDGET, CALIBRATION
from misspec.periods.signal_list import Signals

USUAL_LIMIT, MOST_SIGNALS = 50, 500


def find_signals(
    t: ArrayLike,
    y: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    limit: int | None = None,
    **options: Unpack[PeriodOptions],
) -> Signals:
    """Find every significant periodic signal, strongest first.

    Signals are taken out one by one and refitted together, until the next is not significant
    against the background. Each may have any shape, so an eclipse is one signal.

    Args:
        t, y, sigma: As for `find_period`.
        limit: The most signals to find: 50 by default, and at most 500.
        options: Those of `find_period`. With `method="transit"`, only dips are sought.

    Returns:
        A sequence of `PeriodResult`s, which is empty for a source with no period. It also has the
        joint fit's `predict` and `residuals`.
    """
    limit = USUAL_LIMIT if limit is None else checked_count(limit, "limit", MOST_SIGNALS)
    search = prepare_search(t, y, sigma, **options)
    blank = search.blank
    found = Signals(blank.curve, blank.method, blank.period_range, blank.flux, blank.status)
    if blank.status != "ok":
        return found
    whole = _decompose(search, limit)
    signals = [_result(search, whole, family) for family in whole.families[:limit]]
    frequency = np.array([each.frequency for each in signals])
    errors = np.array([each.frequency_err for each in signals])
    is_wave = [
        not any(whole.model.modes[j].is_narrow for j in each.modes) for each in whole.families
    ]
    relations = name_relations(frequency, errors, is_wave, blank.curve.baseline)
    return replace(
        found,
        signals=tuple(replace(s, relation=r) for s, r in zip(signals, relations, strict=True)),
        is_complete=not whole.exceeds(limit),
        _signal=whole,
    )


def _decompose(search: PreparedSearch, limit: int) -> Decomposition:
    whole, method = Decomposition(search.task), search.method
    is_plain = method.finds_waves and _opens_with_a_sinusoid(whole)
    if not is_plain:
        first = method.search(search.task)
        if first and first.false_alarm < CALIBRATION.signal_alarm:
            whole.add_profile(first)
            # Dips come before sinusoids, which would otherwise take their harmonics one by one.
            _add_dips(whole, limit)
    if (method.finds_waves and whole.add_terms(limit)) or is_plain:
        whole.refit()
        _add_dips(whole, limit)
    return whole


def _opens_with_a_sinusoid(whole: Decomposition) -> bool:
    """On a long series, take a plain sinusoid as it is, and spare the search for its shape."""
    if whole.task.curve.n_points < BUDGET.shapeless_from:
        return False
    prewhitener = whole.prewhitener
    first = prewhitener.extend(whole.state)
    if first and not prewhitener.humps and first.is_plain_sinusoid():
        whole.adopt(first)
        return True
    prewhitener.humps, prewhitener.queue = [], []
    return False


def _add_dips(whole: Decomposition, limit: int) -> None:
    while not whole.exceeds(limit):
        dips = significant_dips(whole.remaining_task())
        # Dips in step with a known shape are only what its fit has missed.
        known = [outcome.frequency[0] for outcome in whole.searched.values()]
        if dips is None or any(are_in_step(dips.frequency[0], each) for each in known):
            return
        whole.add_profile(dips)


def _result(search: PreparedSearch, whole: Decomposition, family: SignalFamily) -> PeriodResult:
    curve = whole.without(whole.model.total - family.values)
    outcome: SearchOutcome | None = next(
        (whole.searched[mode] for mode in family.modes if mode in whole.searched), None
    )
    if outcome is None:
        outcome = FamilySignal(whole, family, curve).outcome()
    elif whole.exceeds(1):
        outcome = _searched_again(search, replace(search.task, curve=curve), outcome)
    return with_outcome(replace(search.blank, curve=curve), outcome)


def _searched_again(
    search: PreparedSearch, task: SearchTask, first: SearchOutcome
) -> SearchOutcome:
    """Fit a shape once more on its own peak, now that the other signals are out of the way."""
    frequency = first.frequency[0]
    reach = min(BUDGET.again_cycles / task.curve.baseline, frequency / 4)
    shortest, longest = task.period_range
    periods = max(1 / (frequency + reach), shortest), min(1 / (frequency - reach), longest)
    task = replace(task, period_range=periods, own_grid=None)
    is_dips = isinstance(first.signal, FoundDips)
    again = dip_outcome(task) if is_dips else search.method.search(task)
    if again is None or abs(again.frequency[0] - frequency) > reach / 2:
        return first
    # The odds must stay those of the search over the whole range.
    return replace(
        first,
        frequency=np.append(again.frequency[0], first.frequency[1:]),
        frequency_error=again.frequency_error,
        signal=again.signal,
        scanned=first.signal,
        shape=again.shape,
    )
