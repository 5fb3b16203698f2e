"""Evidence counted cycle by cycle: does a signal repeat, and do its cycles agree?"""

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.evidence.background import WHITE
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.settings import CALIBRATION


def repeated_evidence(fit: ShapeFit, null: ShapeFit) -> float:
    """What a fit gains over the null outside its best single cycle.

    An event that happens once, with the same shape, falls short of the fit by this much.
    """
    time = fit.scaled.in_time_order.time
    gained = np.append(0.0, np.cumsum(fit.log_density - null.log_density))
    ends = time.searchsorted(time + 1 / fit.frequency)
    return max(float(gained[-1] - (gained[ends] - gained[:-1]).max()), 0.0)


def is_double_wave(fit: ShapeFit) -> bool:
    """Whether the two halves of a fit's cycle are more alike than not."""
    first, second = np.split(fit.cycle()[0], 2)
    return bool(np.var(first + second) > np.mean((first - second) ** 2))


def halves_differ(fit: ShapeFit) -> bool:
    """Whether the curve half a period on is another, by more than the background explains."""
    points = fit.scaled.in_time_order
    odd = (fit.signal - fit.design(points.time + 0.5 / fit.frequency, points.band)[-1]) / 2
    squares = np.sum(fit.whitener.whiten(odd) ** 2) / excess_power(fit)
    return bool(squares > CALIBRATION.halves_sigmas**2)


def overstated_evidence(fit: ShapeFit, rival: ShapeFit) -> float:
    """The part of a fit's lead over a rival that the scatter between cycles does not bear out.

    The points' shares of the lead would be independent if the background were right. Where cycles
    differ, as a Mira's or a spotted star's do, they go together, and count as fewer.
    """
    lead = fit.log_density - rival.log_density
    time, total = fit.scaled.in_time_order.time, float(lead.sum())
    lead = lead - total / len(lead)
    excess = 1.0
    for block in cycle_blocks(time, min(fit.frequency, rival.frequency)):
        sums = np.bincount(block, lead)
        if (count := len(sums)) > 1:
            excess = max(excess, sums @ sums / (lead @ lead + 1e-300) * count / (count - 1))
    return total * (1 - 1 / excess)


def cycle_blocks(time: Floats, frequency: float) -> list[Ints]:
    """Sorted times numbered by their cycle, by pairs of cycles, and by long runs of them."""
    cycle = np.floor((time - time[0]) * frequency)
    run = np.ceil((cycle[-1] + 1) / CALIBRATION.runs_of_cycles)
    return [np.append(0, np.cumsum(np.diff(cycle // size) > 0)) for size in {1, min(2, run), run}]


def excess_power(fit: ShapeFit) -> float:
    """By how much the misfit near a fit's frequency exceeds what the noise model expects there.

    This is 1 unless the misfit is itself nearly periodic, as when the cycles of a Mira differ.
    """
    if fit.next_law == WHITE:
        return 1.0
    residuals, power = fit.standardised, []
    angle = 2j * np.pi * fit.frequency * fit.scaled.in_time_order.time
    wave = residuals * np.exp(CALIBRATION.excess_from * angle)
    turn = np.exp(CALIBRATION.excess_span / CALIBRATION.excess_samples * angle)
    for _ in range(CALIBRATION.excess_samples):
        power.append(abs(wave.sum()) ** 2)
        wave *= turn
    return max(float(np.mean(power) / (residuals @ residuals + 1e-300)), 1.0)
