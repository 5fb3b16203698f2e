"""Finding the terms of a curve one by one, until the next is no more than the background gives."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from misspec.arrays import Floats
from misspec.noise.kalman import Whitener
from misspec.noise.likeliest import FittedNoise, NoiseFitter
from misspec.noise.processes import Process
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies, Limits, search_grid
from misspec.periods.modes.multiperiodic import Mode, Multiperiodic, SineTerm
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.scans.peaks import highest_peaks, parabola_summit
from misspec.periods.settings import BUDGET, CALIBRATION, PRIORS
from misspec.periods.signals.waves import phasors

_MEDIAN_SQUARE = 0.455  # Of a standard normal variable.

Multiples = tuple[tuple[int, float], ...]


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


@dataclass(frozen=True)
class Prewhitened:
    """A model, the noise that it leaves, and how rare each of its terms would be as noise."""

    model: Multiperiodic
    noise: FittedNoise
    whitener: Whitener
    log_rarity: tuple[float, ...] = ()

    @cached_property
    def innovations(self) -> LightCurve:
        points = self.model.points
        value = self.whitener.innovations(self.model.residual)
        return LightCurve(points.time, value, None, np.zeros(len(value), np.int64))

    @cached_property
    def mean_square(self) -> float:
        return float(np.mean(self.innovations.value**2 * self.whitener.precision)) + 1e-300

    @cached_property
    def log_likelihood(self) -> float:
        """With the common scale of the noise fitted, and up to a constant."""
        precision = self.whitener.precision
        return float(np.log(precision).sum() - len(precision) * np.log(self.mean_square)) / 2

    @property
    def is_small(self) -> bool:
        """Whether every term can be taken into account at every step."""
        terms = len(self.model.terms) + BUDGET.mode_peaks
        return terms * len(self.model.total) < BUDGET.joint_size

    def exact_power(self, frequency: Floats) -> Floats:
        """As `power`, but by least squares, with the terms so far free to adjust."""
        model = self.model
        local = model.linearise([*range(len(model.modes))], [*range(len(model.terms))])[0]
        basis = np.linalg.qr(self.whitener.whiten(local.rows).T)[0]
        waves = phasors(frequency[:, None] * model.points.time)
        rows = self.whitener.whiten(np.vstack([waves.real, waves.imag, model.residual]))
        rows -= rows @ basis @ basis.T
        pairs = np.stack(np.split(rows[:-1], 2), axis=1)
        pull = (pairs @ rows[-1])[..., None]
        normal = pairs @ pairs.mT + np.eye(2) / PRIORS.term_variance
        return (pull * np.linalg.solve(normal, pull)).sum(axis=(1, 2)) / (2 * self.mean_square)

    @property
    def newest(self) -> float:
        """The frequency of the last term."""
        return abs(self.model.frequency_of(self.model.terms[-1]))

    def level_near(self, frequency: float) -> float:
        """Of what is left around a frequency, both close by and further off."""
        baseline, near = self.model.baseline, CALIBRATION.level_cycles[0]
        far = _level_reach(frequency * baseline)
        cycles = np.linspace([1, near], [near, far], CALIBRATION.level_samples, axis=1)
        around = abs(frequency + np.hstack([cycles, -cycles]) / baseline)
        return max(map(_level, self.power(around.ravel(), 1).reshape(around.shape)))

    def is_plain_sinusoid(self) -> bool:
        """Whether the last term has no overtone or subharmonic to speak of, and leaves no dips."""
        relatives = self.newest * np.array([1 / 2, 3 / 2, 2, 3])
        waves = phasors(relatives[:, None] * self.model.points.time)
        amplitude = 2 * abs(waves @ self.model.residual).max() / len(self.model.total)
        is_pure = amplitude < BUDGET.plain_overtone * abs(self.model.terms[-1].coefficient)
        low, high = np.quantile(self.model.residual, [BUDGET.dip_tail, 1 - BUDGET.dip_tail])
        return bool(is_pure and high < -BUDGET.plain_skew * low)

    def power(self, frequencies: Frequencies, threads: int) -> Floats:
        """The periodogram of the innovations, in units where noise has a mean of 1."""
        share = scan_power(self.innovations, self.whitener.precision, frequencies, 1, threads)
        return share * (self.innovations.n_points / 2)


@dataclass
class Prewhitener:
    """`kept` discounts strays, and `variance` is proportional to the white noise's."""

    fitter: NoiseFitter
    variance: Floats
    kept: Floats
    limits: Limits
    threads: int
    humps: list[float] = field(default_factory=list)  # Peaks that proved to be broad.

    def start(self, model: Multiperiodic, log_rarity: tuple[float, ...] = ()) -> Prewhitened:
        """Fit the noise to what a model leaves."""
        noise = self.fitter.fit(model.residual, self.variance, self.kept)[0]
        return Prewhitened(model, noise, noise.whitener(model.points.time, self.kept), log_rarity)

    def discount_strays(self, state: Prewhitened) -> Prewhitened:
        """Judge afresh which points are strays, and fit the noise without them."""
        for _ in range(BUDGET.stray_rounds):
            whitener, white = state.whitener, state.noise.white
            variance = 1 / whitener.precision - whitener.white + white
            squares = state.innovations.value**2 / np.maximum(variance, white)
            limit = BUDGET.innovation_limit**2 * max(np.median(squares) / _MEDIAN_SQUARE, 1e-300)
            self.kept = limit / np.maximum(squares, limit)
            state = replace(
                state, whitener=state.noise.whitener(state.model.points.time, self.kept)
            )
        return self.start(state.model, state.log_rarity)

    def allow_wander(self, process: Process, time_scale: float) -> None:
        """Let the noise be a signal's own wandering, lest that pass for further signals."""
        scales = np.vstack([self.fitter.scales, np.full(self.fitter.scales.shape[1], time_scale)])
        self.fitter = NoiseFitter(self.fitter.time, (*self.fitter.processes, process), scales)

    def extend(self, state: Prewhitened) -> Prewhitened | None:
        """With the next significant term, or None where there is none.

        A smooth background can stand in for several modes, none of which is significant while the
        others remain. So there a few are tried together before giving up.
        """
        tentative, credit, tries = state, 0.0, 0
        needed = -math.log(CALIBRATION.signal_alarm)
        while len(self.humps) < BUDGET.most_humps and (term := self._propose(tentative)):
            trial = self._add(tentative, term)
            gain = trial.log_likelihood - tentative.log_likelihood
            is_clear = term._replace(power=gain).log_rarity > needed
            if not is_clear or trial.mean_square < BUDGET.stale_noise:
                # Both sides get their own noise, so that the gain is the term's alone.
                trial = self.start(trial.model, trial.log_rarity)
                if not is_clear:
                    before = self.start(tentative.model).log_likelihood
                    gain = trial.log_likelihood - before
            level = 1.0 if self._is_companion(tentative, term) else trial.level_near(trial.newest)
            log_rarity = term._replace(power=gain / level).log_rarity
            if is_clear and log_rarity < needed:
                self.humps.append(term.frequency)
                continue
            credit += log_rarity - needed
            tentative = replace(trial, log_rarity=(*tentative.log_rarity, log_rarity))
            if credit > 0:
                return self._share_rarity(tentative, tries + 1)
            is_smooth = trial.noise.lasting > BUDGET.patient_ratio * np.median(trial.noise.white)
            if (tries := tries + 1) > BUDGET.patience * is_smooth or credit < -BUDGET.hopeless:
                break
        return None

    def _add(self, state: Prewhitened, term: NextTerm) -> Prewhitened:
        model, multiples = state.model, term.multiples
        if not multiples:
            model, multiples = model.with_mode(Mode(term.frequency)), ((len(model.modes), 1.0),)
        model = model.with_term(multiples)
        # On a long series the modes hardly affect each other, and are fitted together at the end.
        free = range(len(model.modes)) if state.is_small else dict(multiples)
        return replace(state, model=model.refit(state.whitener, free, BUDGET.mode_steps))

    def _propose(self, state: Prewhitened) -> NextTerm | None:
        """The largest of the terms that look significant, or nearly as good as the best."""
        model, reach = state.model, 1 / state.model.baseline
        present = [abs(model.frequency_of(term)) for term in model.terms]
        terms = [
            term
            for term in (*self._free_terms(state), *self._tied_terms(state))
            if all(abs(term.frequency - f) > BUDGET.closest_terms * reach for f in present)
            and all(abs(term.frequency - f) > CALIBRATION.hump_cycles * reach for f in self.humps)
        ]
        if not terms:
            return None
        if state.is_small:
            power = state.exact_power(np.array([term.frequency for term in terms]))
            terms = [term._replace(power=z) for term, z in zip(terms, power, strict=True)]
        best = max(terms, key=lambda term: term.log_rarity)
        enough = min(-math.log(CALIBRATION.signal_alarm), best.log_rarity - best.power / 4)
        terms = [term for term in terms if term.log_rarity >= enough]
        size = self._plain_power(state, np.array([term.frequency for term in terms]))
        # Aliases are about as large as each other, and so is a free peak that lies on a tied term.
        largest = [
            term
            for term, large in zip(terms, size >= BUDGET.as_large * size.max(), strict=True)
            if large
        ]
        return max(largest, key=lambda term: term.log_rarity)

    def _plain_power(self, state: Prewhitened, frequencies: Frequencies) -> Floats:
        plain = replace(state.innovations, value=state.model.residual)
        return scan_power(plain, self.kept / self.variance, frequencies, 1, self.threads)

    def _free_terms(self, state: Prewhitened) -> list[NextTerm]:
        """The highest peaks, each against the level of the spectrum around it."""
        baseline, (low, high) = state.model.baseline, self.limits
        low = max(low, BUDGET.slowest_mode / baseline)
        if low >= high:
            return []
        grid = search_grid(baseline, low, high, BUDGET.mode_samples_a_peak)
        power, terms = state.power(grid, self.threads), []
        # Under a background the largest peaks need not be the most significant, and across gaps
        # the innovations blur them.
        is_red = state.noise.lasting > BUDGET.red_ratio * np.median(state.noise.white)
        for spectrum in (power, self._plain_power(state, grid)) if is_red else (power,):
            peaks = highest_peaks(spectrum, BUDGET.mode_peaks)
            peaks = peaks[(peaks > 0) & (peaks < len(grid) - 1)]
            summits = parabola_summit(spectrum[peaks - 1], spectrum[peaks], spectrum[peaks + 1])
            for index, frequency in zip(peaks, grid[peaks] + grid.step * summits, strict=True):
                width = int(_level_reach(frequency * baseline) / baseline / grid.step)
                level = _level(power[max(index - width, 0) : index + width + 1])
                # Half of the false alarms are spread evenly in frequency, and half in its log.
                density = (1 / (high - low) + 1 / (frequency * math.log(high / low))) / 2
                log_trials = math.log(max(baseline / density, 1))
                terms.append(NextTerm(frequency, (), log_trials, power[index] / level))
        return terms

    def _tied_terms(self, state: Prewhitened) -> list[NextTerm]:
        """The next harmonics and the subharmonics of each mode, and combinations of the first."""
        model, tied = state.model, list[Multiples]()
        for j, mode in enumerate(model.modes):
            own = [
                term.multiples[0][1] for term in model.terms if dict(term.multiples).keys() == {j}
            ]
            last = int(max(own, default=0) + BUDGET.harmonics_ahead)
            last = max(last, BUDGET.most_harmonics) if mode.profile else last
            halves = last if any(multiple % 1 for multiple in own) else 2
            multiples = [*range(1, last + 1), *(k + 1 / 2 for k in range(halves))]
            tied += [((j, multiple),) for multiple in multiples if multiple not in own]
        for i, j in combinations(range(min(len(model.modes), BUDGET.combined_modes)), 2):
            tied += [((i, a), (j, b)) for a, b in product((1, 2), (-2, -1, 1, 2))]
        frequency = np.array([abs(model.frequency_of(SineTerm(multiples))) for multiples in tied])
        if not tied:
            return []
        power, log_trials = state.power(frequency, self.threads), math.log(len(tied))
        return [
            NextTerm(frequency[k], tied[k], log_trials, power[k])
            for k in np.argsort(-power)[: BUDGET.mode_peaks]
            if frequency[k] * model.baseline > BUDGET.slowest_mode
        ]

    @staticmethod
    def _is_companion(state: Prewhitened, term: NextTerm) -> bool:
        """Whether a new mode is too close to another to be more than its change over time."""
        model = state.model
        known = [
            *map(model.frequency_of, model.terms),
            *(mode.frequency for mode in model.modes if not mode.is_narrow),
        ]
        nearest = min((abs(abs(f) - term.frequency) for f in known), default=math.inf)
        return not term.multiples and nearest * model.baseline < CALIBRATION.resolved_cycles

    @staticmethod
    def _share_rarity(state: Prewhitened, count: int) -> Prewhitened:
        """Terms that are significant only together are each as rare as their mean."""
        shared = (float(np.mean(state.log_rarity[-count:])),) * count
        return replace(state, log_rarity=state.log_rarity[:-count] + shared)


def _level_reach(cycles: float) -> float:
    near, far = CALIBRATION.level_cycles
    return min(max(cycles / 2, near), far)


def _level(power: Floats) -> float:
    """The mean of exponential powers from their median, less an allowance for its error."""
    return max(CALIBRATION.level_shrink * float(np.median(power)) / math.log(2), 1.0)
