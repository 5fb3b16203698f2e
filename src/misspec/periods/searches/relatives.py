"""Fits at the halves and doubles of the best frequencies, once those are known exactly."""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.evidence.fitters import screen
from misspec.periods.evidence.hypothesis import Hypothesis
from misspec.periods.evidence.scaled_curve import Winsorised
from misspec.periods.evidence.shape_fits import ShapeFits
from misspec.periods.grid import Frequencies, Grid, frequency_limits
from misspec.periods.searches.priorities import fit_foremost, priority_of, within_reach
from misspec.periods.settings import BUDGET, CALIBRATION
from misspec.periods.signals.star_shapes import FREE

_ROUNDING = 1e-12


def fit_relatives(
    general: Hypothesis,
    fits: ShapeFits,
    grid: Frequencies,
    reach: float,
    done_on: Winsorised | None,
) -> list[ShapeFits]:
    """Of the best of `fits`. Where those were `done_on` the same view, they are not repeated."""
    curve, leader, view = general.scaled.curve, fits.best, fits.best.view()
    wanted = _relatives(fits, grid)
    screening = screen(general, view, wanted)
    # Every frequency gets its best shapes, and then the free one.
    even = priority_of(screening, curve.n_points)
    even -= even.max(axis=1, keepdims=True)
    even[:, FREE] = np.maximum(even[:, FREE], BUDGET.relative_free_priority)
    even -= BUDGET.relative_rank_cost * np.arange(len(wanted))[:, None]
    priority = within_reach(even, screening, general.population, reach)
    # A longer period may hold the leader's curve and more, in a way that no shape does. The free
    # shape's harmonics must then do it all, and they scale with its first amplitude.
    ratio = leader.frequency / wanted
    is_multiple = abs(ratio - np.rint(ratio)) < _ROUNDING
    priority[is_multiple, FREE] = even[is_multiple, FREE]
    screening.amplitude[is_multiple & (ratio > 3 / 2), FREE] = leader.amplitude
    if view is done_on:
        cycles_off = abs(wanted[:, None] - fits.starts.frequency) * curve.baseline
        row, earlier = (cycles_off < BUDGET.same_start).nonzero()
        priority[row, fits.starts.shape[earlier]] = -np.inf
    if not priority.max() > -np.inf:
        return []
    count, limits = BUDGET.relative_fits, frequency_limits(grid)
    return [fit_foremost(general, view, screening, priority, count, limits, fits.log_mass.max())]


def _relatives(fits: ShapeFits, grid: Frequencies) -> Floats:
    scaled, best, (low, high) = fits.hypothesis.scaled, fits.best.frequency, frequency_limits(grid)
    baseline, peaks = scaled.curve.baseline, [best]
    for f in fits.found.frequency[(-fits.log_mass).argsort()[: BUDGET.relatives_among]].tolist():
        if all(abs(f - earlier) * baseline > CALIBRATION.same_peak for earlier in peaks):
            peaks.append(f)
    listed = [best * multiple for multiple in BUDGET.relatives]
    listed += [f * multiple for f in peaks[1 : BUDGET.relative_peaks] for multiple in (1 / 2, 2)]
    if step := scaled.gaps.steady_step():
        # A steady cadence makes so many aliases that the lowest may have been passed over.
        listed.append(abs(best - round(best * step) / step))
    listed = [f for f in listed if low <= f <= high]
    if not isinstance(grid, Grid):  # A user's grid may leave some frequencies out.
        listed = [f for f in listed if f == best or abs(grid - f).min() * baseline < 1]
    return np.array(listed)
