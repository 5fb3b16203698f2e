"""Finding the terms of a curve one by one, until the next is no more than the background gives."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from misspec.arrays import Floats
from misspec.noise.likeliest import NoiseFitter
from misspec.noise.processes import Process
from misspec.periods.grid import Limits
from misspec.periods.modes.mode_pairs import best_pairs
from misspec.periods.modes.multiperiodic import Mode, Multiperiodic
from misspec.periods.modes.next_terms import NEEDED_RARITY, NextTerm, TermSearch, log_trials
from misspec.periods.modes.prewhitened import Prewhitened
from misspec.periods.settings import BUDGET, CALIBRATION

_MEDIAN_SQUARE = 0.455  # Of a standard normal variable.


@dataclass
class Prewhitener:
    """`kept` discounts strays, and `variance` is proportional to the white noise's."""

    fitter: NoiseFitter
    variance: Floats
    kept: Floats
    limits: Limits
    threads: int
    humps: list[float] = field(default_factory=list)  # Peaks that proved to be broad.
    queue: list[NextTerm] = field(default_factory=list)  # The runners-up of the last look.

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

    def paired_starts(self, flat: Prewhitened) -> list[Prewhitened]:
        """Fits of two modes, where those are significant together."""
        baseline, (low, high) = flat.model.baseline, self.limits
        low = max(low, BUDGET.slowest_mode / baseline)
        if low >= high:
            return []
        series, starts = replace(flat.innovations, value=flat.model.residual), []
        for pair in best_pairs(series, self.kept / self.variance, (low, high)):
            state = flat
            for frequency in pair:
                model = state.model.with_mode(Mode(frequency))
                state = replace(state, model=model.with_term(((len(state.model.modes), 1.0),)))
            state = self._settled(
                replace(state, model=state.model.refit(flat.whitener, (0, 1), BUDGET.mode_steps))
            )
            each = (state.log_likelihood - flat.log_likelihood) / 2
            rarity = NextTerm(
                pair[1], (), log_trials(pair[1], low, high, baseline), each
            ).log_rarity
            if rarity > NEEDED_RARITY:
                starts.append(replace(state, log_rarity=(rarity, rarity)))
        return starts

    def extend(self, state: Prewhitened) -> Prewhitened | None:
        """With the next significant term, or None where there is none.

        A smooth background can stand in for several modes, none of which is significant while the
        others remain. So there a few are tried together before giving up.
        """
        if queued := self._from_queue(state):
            return queued
        tentative, credit, tries = state, 0.0, 0
        while len(self.humps) < BUDGET.most_humps and (term := self._propose(tentative)):
            tentative = self._ready_for(tentative, term)
            trial = self._add(tentative, term)
            if abs(trial.model.terms[-1].coefficient) < BUDGET.least_term * trial.model.total.std():
                break
            gain = trial.log_likelihood - tentative.log_likelihood
            is_clear = term._replace(power=gain).log_rarity > NEEDED_RARITY
            left = trial.model.residual.var() / (tentative.model.residual.var() + 1e-300)
            if not is_clear or min(left, trial.mean_square) < BUDGET.stale_noise:
                # Both sides get their own noise, so that the gain is the term's alone.
                trial = self._settled(trial)
                if not is_clear:
                    before = self.start(tentative.model).log_likelihood
                    gain = trial.log_likelihood - before
            level = 1.0 if self._is_companion(tentative, term) else trial.level_near(trial.newest)
            log_rarity = term._replace(power=gain / level).log_rarity
            if is_clear and log_rarity < NEEDED_RARITY:
                self.humps.append(term.frequency)
                continue
            credit += log_rarity - NEEDED_RARITY
            tentative = replace(trial, log_rarity=(*tentative.log_rarity, log_rarity))
            if credit > 0:
                return self._share_rarity(tentative, tries + 1)
            is_smooth = trial.noise.lasting > BUDGET.patient_ratio * np.median(trial.noise.white)
            if (tries := tries + 1) > BUDGET.patience * is_smooth or credit < -BUDGET.hopeless:
                break
        return None

    def _propose(self, state: Prewhitened) -> NextTerm | None:
        search = TermSearch(state, self.kept / self.variance, self.limits, self.threads)
        ranked = search.ranked(self.humps)
        self.queue = [] if state.is_small else ranked[1:]
        return ranked[0] if ranked else None

    def _from_queue(self, state: Prewhitened) -> Prewhitened | None:
        """On a long series one scan serves several peaks, unless they were another's aliases."""
        while self.queue:
            term = self.queue.pop(0)
            state = self._ready_for(state, term)
            trial = self._add(state, term)
            gain = trial.log_likelihood - state.log_likelihood
            log_rarity = term._replace(power=gain / trial.level_near(trial.newest)).log_rarity
            if gain > BUDGET.queued_gain * term.power and log_rarity > NEEDED_RARITY:
                return replace(trial, log_rarity=(*state.log_rarity, log_rarity))
        return None

    def _settled(self, state: Prewhitened) -> Prewhitened:
        """With its own noise. A few points fix the modes far better once the background shrinks."""
        state = self.start(state.model, state.log_rarity)
        if not state.is_small:
            return state
        model = state.model.refit(state.whitener, range(len(state.model.modes)), BUDGET.mode_steps)
        return self.start(model, state.log_rarity)

    def _ready_for(self, state: Prewhitened, term: NextTerm) -> Prewhitened:
        """Refit what will move with the term, lest it be credited with their gain.

        On a long series they may have been fitted under a noise that has since shrunk.
        """
        if state.is_small:
            return state
        model = state.model.refit(state.whitener, dict(term.multiples), BUDGET.mode_steps)
        return replace(state, model=model)

    def _add(self, state: Prewhitened, term: NextTerm) -> Prewhitened:
        model, multiples = state.model, term.multiples
        if not multiples:
            model, multiples = model.with_mode(Mode(term.frequency)), ((len(model.modes), 1.0),)
        model = model.with_term(multiples)
        # On a long series the modes hardly affect each other, and are fitted together at the end.
        free = range(len(model.modes)) if state.is_small else dict(multiples)
        return replace(state, model=model.refit(state.whitener, free, BUDGET.mode_steps))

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
