"""When the default search looks for narrow dips too, and when it reports them."""

from dataclasses import replace

import numpy as np

from misspec.periods.searches.best_shape import BestShape
from misspec.periods.searches.by_transit import ByTransit, FoundDips, dip_outcome
from misspec.periods.searches.search import SearchOutcome, SearchTask
from misspec.periods.settings import CALIBRATION, PRIORS
from misspec.periods.transits.binning import could_show_dips


def significant_dips(task: SearchTask) -> SearchOutcome | None:
    """Where the sampling could show any. A user's grid is for the other scans alone."""
    shortest, longest = max(task.period_range[0], ByTransit.shortest_default), task.period_range[1]
    if task.own_grid is not None or shortest >= longest:
        return None
    if not could_show_dips(np.sort(task.curve.time)):
        return None
    dips = dip_outcome(replace(task, period_range=(shortest, longest)))
    return dips if dips and dips.false_alarm < CALIBRATION.signal_alarm else None


def are_in_step(first: float, second: float) -> bool:
    """Whether one frequency is a multiple of the other."""
    ratio = max(first / second, second / first)
    return abs(ratio - round(ratio)) < CALIBRATION.right_share


def or_dips(outcome: SearchOutcome, found: BestShape, task: SearchTask) -> SearchOutcome:
    """Dips take the place of a shape that is not significant, weaker, or their own poor copy."""
    fit = found.fit
    is_significant = outcome.false_alarm < CALIBRATION.signal_alarm
    if is_significant and not fit.has_dips and np.var(fit.innovation) < fit.signal_variance:
        return outcome
    dips = significant_dips(task)
    if dips is None or not isinstance(dips.signal, FoundDips):
        return outcome
    if not is_significant:
        return dips
    best, curve = dips.signal.candidate, task.curve
    if not are_in_step(best.frequency, fit.frequency):
        band = np.zeros_like(curve.band)
        of_dips, of_shape = (
            np.var(each.periodic(curve.time, band)) for each in (dips.signal, found)
        )
        return dips if of_dips * fit.steady_variance > of_shape * fit.signal_variance else outcome
    # Deep eclipses with pointed bottoms may be twins, which the shapes know how to weigh.
    is_planet = best.depth < PRIORS.deepest_transit
    is_planet |= best.trains[0].ingress < PRIORS.flat_ingress
    is_overtone = fit.frequency > 3 / 2 * best.frequency
    return dips if is_planet and (fit.has_dips or is_overtone) else outcome
