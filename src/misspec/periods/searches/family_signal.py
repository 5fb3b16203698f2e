"""One signal of a decomposition that is made of sinusoids, as a fit of its own."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.inference.features import FittedCycle, SignalFeatures, describe_cycle
from misspec.periods.inference.fit_errors import FitErrors
from misspec.periods.modes.multiperiodic import ModeDerivatives
from misspec.periods.modes.next_terms import NextTerm, log_trials
from misspec.periods.modes.signal_families import SignalFamily
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.searches.by_evidence import evidence_grid
from misspec.periods.searches.decomposition import Decomposition
from misspec.periods.searches.search import SearchOutcome
from misspec.periods.signals.shape import PHASES


@dataclass(frozen=True)
class FamilySignal:
    whole: Decomposition
    family: SignalFamily
    curve: LightCurve  # Without the other signals.

    def outcome(self) -> SearchOutcome:
        """Rival peaks were not weighed, so it has no probability."""
        frequency, model, unknown = self.family.frequency, self.whole.model, np.nan
        slopes = {("drift", j): multiple for j, multiple in self._multiples}
        gradient = [slopes.get(key, 0.0) / model.baseline for key in self._derivatives.keys]
        return SearchOutcome(
            frequency=np.array([frequency]),
            peak_probability=np.array([unknown]),
            frequency_error=float(
                self.errors.of_changes((self.errors.deviations @ gradient)[None])[0]
            ),
            probability=unknown,
            false_alarm=self._false_alarm(),
            signal=self,
            shape="sinusoid" if len(self.family.terms) == 1 else "harmonics",
        )

    @cached_property
    def errors(self) -> FitErrors:
        state, local = self.whole.state, self._derivatives
        unit = np.sqrt(state.mean_square)
        return FitErrors(
            state.model.points.time,
            self.family.frequency,
            state.whitener.whiten(local.rows) / unit,
            state.whitener.whiten(state.model.residual) / unit,
            np.diag(local.precision),
            inflation=state.level_near(self.family.frequency),
        )

    def spectrum(self) -> tuple[Floats, Floats]:
        task, weights = self.whole.task, self.whole.scaled.bulk.weight
        grid = evidence_grid(task)
        return grid[:], scan_power(self.curve, weights, grid, 1, task.threads)

    def cycle(self, frequency: float) -> Floats:
        # Companions change a signal slowly, so the cycle is one near the middle of the data.
        skipped = np.floor(self.curve.baseline / 2 * frequency)
        time = self.curve.time.min() + (skipped + np.arange(PHASES) / PHASES) / frequency
        return np.array(
            [self.periodic(time, np.full(PHASES, b)) for b in range(self.curve.n_bands)]
        )

    def periodic(self, time: Floats, band: Ints) -> Floats:
        return self.whole.task.as_given(self._magnitudes(time - self.curve.middle, band))

    def predict(self, time: Floats, band: Ints) -> Floats:
        time = time - self.curve.middle
        return self.whole.task.as_given(
            self._magnitudes(time, band) + self.whole.background(time, band)
        )

    def describe(self) -> SignalFeatures:
        whole, family, curve = self.whole, self.family, self.curve
        phases = (np.arange(PHASES) / PHASES - 1 / 2) / family.frequency
        time, band = np.tile(phases, curve.n_bands), np.repeat(np.arange(curve.n_bands), PHASES)
        local = whole.model.linearise(
            list(family.modes), list(family.terms), time, whole.scaled.fitted_band(band)
        )[0]
        rows, magnitudes = (
            dict(zip(local.keys, local.rows, strict=True)),
            self._magnitudes(time, band),
        )
        derivatives = np.array([rows.get(key, 0 * time) for key in self._derivatives.keys])
        derivatives *= whole.scaled.scale[band]
        derivatives *= whole.task.given_slope(magnitudes)
        cycle = FittedCycle(
            start=curve.middle + phases[0],
            period=1 / family.frequency,
            values=whole.task.as_given(magnitudes).reshape(-1, PHASES),
            derivatives=derivatives.reshape(len(derivatives), -1, PHASES),
            weights=np.diff(curve.band_edges) / curve.n_points,
            fainter=-1.0 if whole.task.flux else 1.0,
            has_dips=False,
        )
        return describe_cycle(cycle, self.errors)

    def _false_alarm(self) -> float:
        """That of its first term: when it was found or, if less, now that the others are fitted."""
        state, first, (low, high) = (
            self.whole.state,
            min(self.family.terms),
            self.whole.task.mode_limits,
        )
        places = [self._derivatives.keys.index((part, first)) for part in ("real", "imaginary")]
        deviations = self.errors.deviations[:, places]
        pair = np.array(state.model.terms[first].pair)
        power = pair @ np.linalg.solve(deviations.T @ deviations, pair) / 2 / self.errors.inflation
        trials = log_trials(self.family.frequency, low, high, state.model.baseline)
        now = NextTerm(self.family.frequency, (), trials, float(power)).log_rarity
        return -math.expm1(-math.exp(min(-max(state.log_rarity[first], now), 1.0)))

    @property
    def _multiples(self) -> tuple[tuple[int, float], ...]:
        """Of the modes' frequencies, which add up to this signal's."""
        model, family = self.whole.model, self.family
        if not family.modes:
            return model.terms[family.terms[0]].multiples
        return ((family.modes[0], family.frequency / model.modes[family.modes[0]].frequency),)

    @cached_property
    def _derivatives(self) -> ModeDerivatives:
        """By every parameter or, on a long series, by those that this signal shares in."""
        model = self.whole.model
        modes = sorted({*self.family.modes, *dict(self._multiples)})
        modes = list(range(len(model.modes))) if self.whole.state.is_small else modes
        return model.linearise(modes, model.terms_of(modes))[0]

    def _magnitudes(self, time: Floats, band: Ints) -> Floats:
        signal = self.whole.model.part(time, self.family.modes, self.family.terms)
        return self.whole.magnitudes(signal, band)
