"""Which term a joint fit should try next."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.periods.grid import Frequencies, Grid, Limits, frequency_limits, search_grid
from misspec.periods.modes.multiperiodic import SineTerm
from misspec.periods.modes.prewhitened import Prewhitened, level_reach, spectrum_level
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.scans.peaks import highest_peaks, parabola_summit
from misspec.periods.settings import BUDGET, CALIBRATION

Multiples = tuple[tuple[int, float], ...]
NEEDED_RARITY = -math.log(CALIBRATION.signal_alarm)


class NextTerm(NamedTuple):
    """A term that might be added: tied to the modes so far, or of a new one."""

    frequency: float
    multiples: Multiples  # Empty for a new mode.
    log_trials: float
    power: float  # In units of the background's, where noise has a mean of 1.

    @property
    def log_rarity(self) -> float:
        """Minus the log of the number of noise peaks as high, by Rice's formula if it is free."""
        crossings = 0.0 if self.multiples else math.log(max(self.power, 1)) / 2
        return self.power - self.log_trials - crossings


def log_trials(frequency: float, low: float, high: float, baseline: float) -> float:
    """Half of the false alarms are spread evenly in frequency, and half in its logarithm."""
    density = (1 / (high - low) + 1 / (frequency * math.log(high / low))) / 2
    return math.log(max(baseline / density, 1))


@dataclass(frozen=True)
class TermSearch:
    """One look at what a fit leaves. `weights` are those of its plain, unwhitened residuals."""

    state: Prewhitened
    weights: Floats
    limits: Limits
    threads: int

    def ranked(self, humps: list[float]) -> list[NextTerm]:
        """The terms that look significant, or nearly as good as the best, largest first."""
        state, reach = self.state, 1 / self.state.model.baseline
        present = [abs(state.model.frequency_of(term)) for term in state.model.terms]
        terms = [
            term
            for term in (*self._free_terms(), *self._tied_terms())
            if all(abs(term.frequency - f) > BUDGET.closest_terms * reach for f in present)
            and all(abs(term.frequency - f) > CALIBRATION.hump_cycles * reach for f in humps)
        ]
        if not terms:
            return []
        if state.is_small:
            power = state.exact_power(np.array([term.frequency for term in terms]))
            terms = [term._replace(power=z) for term, z in zip(terms, power, strict=True)]
        best = max(terms, key=lambda term: term.log_rarity)
        enough = min(NEEDED_RARITY, best.log_rarity - BUDGET.nearly_as_good * best.power)
        terms = [term for term in terms if term.log_rarity >= enough]
        size = self._read(np.array([term.frequency for term in terms]), self._is_red)
        ranked, waiting = [], np.flatnonzero(size >= BUDGET.queued_share * size.max()).tolist()
        while waiting:
            # Aliases are about as large as each other, and so is a free peak on a tied term.
            large = [k for k in waiting if size[k] >= BUDGET.as_large * size[waiting].max()]
            ranked.append(terms[max(large, key=lambda k: terms[k].log_rarity)])
            apart = CALIBRATION.level_cycles[0] * reach
            waiting = [k for k in waiting if abs(terms[k].frequency - ranked[-1].frequency) > apart]
        return ranked

    @cached_property
    def _grid(self) -> Grid:
        baseline, (low, high) = self.state.model.baseline, self.limits
        low = min(max(low, BUDGET.slowest_mode / baseline), high)
        return search_grid(baseline, low, max(high, low + 1 / baseline), BUDGET.mode_samples_a_peak)

    @property
    def _is_red(self) -> bool:
        """Whether the largest peaks need not be the most significant."""
        noise = self.state.noise
        return bool(noise.lasting > BUDGET.red_ratio * np.median(noise.white))

    @cached_property
    def _spectra(self) -> list[Floats]:
        """The whitened one and, where it differs, the plain one."""
        return [self._power(self._grid, plain) for plain in (False, True)[: 1 + self._is_red]]

    def _power(self, frequencies: Frequencies, plain: bool) -> Floats:
        if not plain:
            return self.state.power(frequencies, self.threads)
        residuals = replace(self.state.innovations, value=self.state.model.residual)
        return scan_power(residuals, self.weights, frequencies, 1, self.threads)

    def _read(self, frequency: Floats, plain: bool) -> Floats:
        """A spectrum between its samples, by parabolas, and beyond them."""
        spectrum, place = self._spectra[plain], (frequency - self._grid.start) / self._grid.step
        index = np.rint(place).clip(1, len(spectrum) - 2).astype(np.int64)
        before, here, after = (spectrum[index + k] for k in (-1, 0, 1))
        step = place - index
        power = here + step * (after - before + step * (after + before - 2 * here)) / 2
        if (beyond := abs(step) > 1).any():
            power[beyond] = self._power(frequency[beyond], plain)
        return power.clip(0)

    def _free_terms(self) -> list[NextTerm]:
        """The highest peaks, each against the level of the spectrum around it."""
        grid, power, baseline, terms = self._grid, self._spectra[0], self.state.model.baseline, []
        low, high = frequency_limits(grid)
        for spectrum in self._spectra:
            peaks = highest_peaks(spectrum, BUDGET.mode_peaks)
            peaks = peaks[(peaks > 0) & (peaks < len(grid) - 1) & (grid[peaks] < self.limits[1])]
            summits = parabola_summit(spectrum[peaks - 1], spectrum[peaks], spectrum[peaks + 1])
            for index, frequency in zip(peaks, grid[peaks] + grid.step * summits, strict=True):
                width = int(level_reach(frequency * baseline) / baseline / grid.step)
                level = spectrum_level(power[max(index - width, 0) : index + width + 1])
                if not self._sees_cycles(frequency):
                    continue
                trials = log_trials(frequency, low, high, baseline)
                terms.append(NextTerm(float(frequency), (), trials, power[index] / level))
        return terms

    def _sees_cycles(self, frequency: float) -> bool:
        """A wave whose cycles pass unseen in the gaps is only an offset between runs."""
        half_cycles = np.minimum(2 * frequency * self._gaps, 1).sum()
        return bool(half_cycles > 2 * BUDGET.slowest_mode)

    @cached_property
    def _gaps(self) -> Floats:
        return np.diff(self.state.model.points.time)

    def _tied_terms(self) -> list[NextTerm]:
        """The next harmonics and the subharmonics of each mode, and combinations of the first."""
        model, tied = self.state.model, list[Multiples]()
        for j, mode in enumerate(model.modes):
            own = [
                term.multiples[0][1] for term in model.terms if dict(term.multiples).keys() == {j}
            ]
            last = int(max(own, default=0) + max(BUDGET.harmonics_ahead, len(own)))
            last = max(last, BUDGET.profile_harmonics) if mode.profile else last
            halves = last if any(multiple % 1 for multiple in own) else 2
            multiples = [*range(1, last + 1), *(k + 1 / 2 for k in range(halves))]
            tied += [((j, multiple),) for multiple in multiples if multiple not in own]
        for i, j in combinations(range(min(len(model.modes), BUDGET.combined_modes)), 2):
            tied += [((i, a), (j, b)) for a, b in product((1, 2), (-2, -1, 1, 2))]
        frequency = np.array([abs(model.frequency_of(SineTerm(multiples))) for multiples in tied])
        if not tied:
            return []
        power, log_trials = self._read(frequency, plain=False), math.log(len(tied))
        return [
            NextTerm(frequency[k], tied[k], log_trials, power[k])
            for k in np.argsort(-power)[: BUDGET.mode_peaks]
            if frequency[k] * model.baseline > BUDGET.slowest_mode
        ]
