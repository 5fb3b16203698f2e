"""What the pattern of the times can show."""

import numpy as np

from misspec.arrays import Floats
from misspec.periods.settings import PRIORS

_MOST_DIVISIONS = 500  # Of the shortest gap, in the search for a grid's step.
_SAME_GAP = 1.01


def shortest_period(time: Floats) -> float:
    """The short end of the default range, for distinct sorted times.

    A dense series is searched down to what its cadence resolves, in whatever unit the times are.
    A sparse one has no such limit, so its times are taken as days and it gets the physical one.
    """
    n, physical = len(time), PRIORS.shortest_period
    if n < PRIORS.steady_from:
        return physical
    gaps, baseline = Gaps(time), float(time[-1] - time[0])
    cadence, finest = gaps.median, baseline / (PRIORS.cycles_a_point * n)
    steady = n * cadence > PRIORS.steady_cover * baseline and gaps.are_steady
    if not steady and n < PRIORS.dense_from:
        return physical
    if rate := gaps.grid_rate(1 / finest):
        return max(2 / rate, cadence if steady else 0.0)
    nightly = abs(cadence - max(round(cadence), 1)) < PRIORS.steady_within and cadence < PRIORS.week
    if steady and not nightly:
        return cadence
    evenly_spread = baseline < PRIORS.even_gaps * cadence * n
    if evenly_spread and baseline > PRIORS.most_physical_cycles * physical:
        return finest
    return min(physical, max(cadence, finest))


class Gaps:
    """Those between the distinct ones of some sorted times, shortest first."""

    def __init__(self, time: Floats) -> None:
        gaps = time[1:] - time[:-1]
        gaps.sort()
        self.time, self.gaps = time, gaps[gaps.searchsorted(0.0, "right") :]
        count = len(self.gaps)
        self.median = float(self.gaps[(count - 1) // 2] + self.gaps[count // 2]) / 2
        shortest, longest = (self.median * (1 + side * PRIORS.steady_within) for side in (-1, 1))
        self.usual = self.gaps[self.gaps.searchsorted(shortest) : self.gaps.searchsorted(longest)]
        self.are_steady = len(self.usual) > PRIORS.steady_share * count

    def steady_step(self) -> float | None:
        """The cadence of steady gaps, as exactly as the whole baseline gives it."""
        if len(self.gaps) < PRIORS.steady_from or not self.are_steady:
            return None
        return float(self.gaps.sum() / np.rint(self.gaps / self.usual.mean()).sum())

    def clockwork_cadence(self) -> float | None:
        """The gap that most keep to, as an instrument's clock does."""
        gaps = self.gaps
        low, high = gaps[len(gaps) // 4], gaps[3 * len(gaps) // 4]
        is_clockwork = len(gaps) >= PRIORS.steady_from and high - low < PRIORS.clockwork * high
        return float(gaps[len(gaps) // 2]) if is_clockwork else None

    def grid_rate(self, highest: float, exact_to: float | None = None) -> float | None:
        """One over the step that the times keep to, if it gives aliases below `highest`.

        They keep to it if the phases of the frequency `exact_to` hardly notice the difference. By
        default that is the grid's own Nyquist frequency.
        """
        gaps, since = self.gaps, self.time - self.time[0]
        alike = max(int(gaps.searchsorted(_SAME_GAP * gaps[0])), 1)
        shortest = self.steady_step() or gaps[:alike].sum() / alike
        rates = np.arange(1, min(2 * highest * shortest, _MOST_DIVISIONS) + 1e-9) / shortest
        rates = np.rint(rates * since[-1]) / since[-1]
        # A few of the times rule out most rates cheaply.
        for some in (since[:: len(since) // 8 + 1], since):
            if not len(rates):
                return None
            cycles = rates[:, None] * some
            jitter = abs(cycles - np.rint(cycles)).max(axis=1) / rates
            rates = rates[jitter * (exact_to or rates / 2) < PRIORS.grid_jitter][:3]
        return float(rates[0]) if len(rates) else None
