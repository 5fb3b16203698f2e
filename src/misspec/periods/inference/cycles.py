"""Evidence counted cycle by cycle: does a signal repeat, and do its cycles agree?"""

import math

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.inference.robust_errors import cycle_blocks
from misspec.periods.quick_stats import variance_of
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.settings import CALIBRATION

_PHASES = 128  # Enough to compare the halves of a cycle.
_STEPS = np.arange(CALIBRATION.excess_samples) / CALIBRATION.excess_samples


def repeated_evidence(fit: ShapeFit, null: ShapeFit) -> float:
    """What a fit gains over the null outside its best single cycle.

    An event that happens once, with the same shape, falls short of the fit by this much.
    """
    time = fit.scaled.in_time_order.time
    gained = np.zeros(len(time) + 1)
    (fit.log_density - null.log_density).cumsum(out=gained[1:])
    ends = time.searchsorted(time + 1 / fit.frequency)
    # An alias of a slow change is that change, whose one cycle spans many points.
    if (span := points_a_swing(fit)) > CALIBRATION.smooth_points:
        ends = np.maximum(ends, np.minimum(np.arange(len(time)) + int(span), len(time)))
    repeated = max(float(gained[-1] - (gained[ends] - gained[:-1]).max()), 0.0)
    if null.noise.law == WHITE or not fit.lasting:
        return repeated
    cycles = fit.frequency * fit.scaled.curve.baseline
    return repeated * float(np.interp(cycles, CALIBRATION.repeating_cycles, (0, 1)))


def points_a_swing(fit: ShapeFit) -> float:
    """The points that the fitted curve, as they see it, takes to go up and down once."""
    steps = fit.wave[1:] - fit.wave[:-1]
    ratio = fit.steady_variance * len(steps) / (float(steps.dot(steps)) + 1e-300)
    return min(2 * math.pi * math.sqrt(ratio), len(fit.wave))


def coincident_evidence(fit: ShapeFit, null: ShapeFit) -> float:
    """The part of a fit's gain that any two flares would give, on a star that has many.

    Where the fit leaves a share of the points as strays, it can claim no more for taking in some
    others than the surprise of finding an event where it expected one.
    """
    is_stray, time = fit.kept < 1 / 2, fit.scaled.in_time_order.time
    strays = np.count_nonzero(is_stray)
    if strays < max(CALIBRATION.eventful_share * len(time), CALIBRATION.eventful_points):
        return 0.0
    rescued = (fit.log_density - null.log_density) * (null.kept < 1 / 2)
    peak = time[rescued.argmax()]
    cycle = np.rint((time - peak) * fit.frequency).astype(np.int64)
    gains = np.bincount(cycle - cycle[0], rescued)
    return float(np.maximum(gains + np.log(strays / len(time)), 0).sum())


def is_double_wave(fit: ShapeFit) -> bool:
    """Whether the two halves of a fit's cycle are more alike than not."""
    first, second = fit.design(
        np.arange(_PHASES) / _PHASES / fit.frequency, np.zeros(_PHASES, np.int64)
    )[-1].reshape(2, -1)
    return bool(variance_of(first + second) > np.mean((first - second) ** 2))


def halves_differ(fit: ShapeFit) -> bool:
    """Whether the curve half a period on is another, by more than the background explains."""
    points = fit.scaled.in_time_order
    odd = (fit.signal - fit.design(points.time + 0.5 / fit.frequency, points.band)[-1]) / 2
    squares = np.sum(fit.whitener.whiten(odd) ** 2) / excess_power(fit)
    return bool(squares > CALIBRATION.halves_sigmas**2)


def overstated_evidence(fit: ShapeFit, rival: ShapeFit) -> float:
    """The part of a fit's lead over a rival that the scatter between cycles does not bear out.

    The points' shares of the lead would be independent if the background were right. Where cycles
    differ, as a Mira's or a spotted star's do, they go together, and count as fewer. So do those of
    the points in one eclipse, whatever the noise, so the residuals' part in the lead must agree.
    """
    lead = fit.log_density - rival.log_density
    by_residuals = fit.standardised * fit.whitener.whiten(fit.signal - rival.signal)
    blocks = cycle_blocks(fit.scaled.in_time_order.time, min(fit.frequency, rival.frequency))
    excess = min(_excess_in_blocks(shares, blocks) for shares in (lead, by_residuals))
    return float(lead.sum()) * (1 - 1 / excess)


def _excess_in_blocks(shares: Floats, blocks: Ints) -> float:
    """The most by which the variance of a sum exceeds that of independent shares; at least 1."""
    shares, excess = shares - shares.sum() / len(shares), 1.0
    for block in blocks:
        sums = np.bincount(block, shares)
        if (count := len(sums)) > 1:
            excess = max(excess, sums @ sums / (shares @ shares + 1e-300) * count / (count - 1))
    return excess


def excess_power(fit: ShapeFit) -> float:
    """By how much the misfit near a fit's frequency exceeds what its noise expects there.

    This is 1 unless the misfit is itself nearly periodic, as when the cycles of a Mira differ, or
    has a spectrum that no law follows.
    """
    points, frequency, levels = fit.scaled.in_time_order, fit.frequency, [1.0]
    if fit.next_law != WHITE:
        wide = frequency * (CALIBRATION.excess_from + CALIBRATION.excess_span * _STEPS)
        levels.append(_mean_power(fit, wide))
    if len(points.time) >= CALIBRATION.close_excess_from:
        reach = min(CALIBRATION.close_excess_cycles / fit.scaled.curve.baseline, frequency / 2)
        close = frequency + reach * np.append(-1 + _STEPS, 1 - _STEPS)
        levels.append(CALIBRATION.level_shrink * _mean_power(fit, close))
    return max(levels)


def _mean_power(fit: ShapeFit, frequencies: Floats) -> float:
    """Of the standardised residuals, where white noise gives 1."""
    residuals, time = fit.standardised, fit.scaled.in_time_order.time
    series = LightCurve(time, residuals, None, np.zeros(len(time), np.int64))
    share = scan_power(series, np.ones(len(time)), frequencies, 1, 1, fit_offsets=False)
    return float(share.mean()) * len(time) / 2
