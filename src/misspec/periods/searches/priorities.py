"""Which pairs of frequency and shape get a close fit."""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.fitters import fit_closely, screen, screen_again
from misspec.periods.evidence.hypothesis import Hypothesis, shows_narrow_shapes
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.screen import Screening
from misspec.periods.evidence.shape_fits import ShapeFits
from misspec.periods.grid import Limits
from misspec.periods.settings import BUDGET
from misspec.periods.signals.population import Population


def screen_around(
    hypothesis: Hypothesis, view: Winsorised, frequency: Floats, retried: int, limits: Limits
) -> Screening:
    """Screen each frequency, and the best `retried` of them a little to either side too."""
    curve, screening = hypothesis.scaled.curve, screen(hypothesis, view, frequency)
    best = (-screening.score.max(axis=1)).argsort()[:retried]
    offsets = BUDGET.nearby_cycles_narrow if shows_narrow_shapes(curve) else BUDGET.nearby_cycles
    nearby = frequency[best] + np.array(offsets)[:, None] / curve.baseline
    rows = np.concatenate([best] * len(offsets))
    screen_again(hypothesis, view, nearby.ravel().clip(*limits), rows, screening)
    return screening


def priority_of(screening: Screening, n: int) -> Floats:
    """Each shape's rank at its peak counts against it, lest one peak take all the close fits."""
    rank = (-screening.score).argsort(axis=1).argsort(axis=1)
    return screening.score * min(1, BUDGET.screen_points / n) - rank


def within_reach(
    priority: Floats, screening: Screening, population: Population, reach: float
) -> Floats:
    """A pair that the screen puts far behind is not fitted at all.

    The screen's shapes are rigid, so among eclipses it misjudges those that need only stretch.
    """
    score = screening.score
    row, shape = divmod(int(score.argmax()), score.shape[1])
    reach *= 1 + BUDGET.stretch_reach * population.stretch[shape]
    return np.where(score < score[row, shape] - reach, -np.inf, priority)


def fit_foremost(
    hypothesis: Hypothesis,
    view: Winsorised,
    screening: Screening,
    priority: Floats,
    count: int,
    limits: Limits,
    leader: float = -np.inf,
) -> ShapeFits:
    """Up to `count` pairs of frequency and shape, of those whose priority is not minus infinity."""
    count = min(count, int(np.count_nonzero(priority > -np.inf)))
    chosen = np.divmod((-priority).argsort(axis=None)[:count], priority.shape[1])
    return fit_closely(hypothesis, view, screening, chosen, limits, leader)
