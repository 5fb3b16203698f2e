"""Taking a curve apart: signals one by one, of any shape, and then all of them together."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.noise.likeliest import NoiseFitter
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import FITTED_PROCESSES
from misspec.periods.evidence.scaled_curve import standardise
from misspec.periods.modes.multiperiodic import CycleProfile, Mode, Multiperiodic
from misspec.periods.modes.prewhitened import Prewhitened
from misspec.periods.modes.prewhitening import Prewhitener
from misspec.periods.modes.signal_families import SignalFamily, signal_families
from misspec.periods.searches.best_shape import BestShape
from misspec.periods.searches.by_transit import FoundDips
from misspec.periods.searches.search import SearchOutcome, SearchTask
from misspec.periods.settings import BUDGET, PRIORS
from misspec.periods.signals.shape import PHASES

_MOST_PHASES = 2**18
_PHASES_A_GAP = 4  # A profile is sampled more finely than the data, so it keeps narrow dips.


class Decomposition:
    """The joint fit so far. `searched` holds, by mode, the outcomes that gave their profiles."""

    def __init__(self, task: SearchTask) -> None:
        self.task, bands = task, task.curve.n_bands
        spread = np.full(bands, PRIORS.band_spread)
        self.scaled = standardise(task.curve, task.flux, np.zeros(bands), spread)
        points, limits = self.scaled.in_time_order, task.mode_limits
        variance = points.variance + (BUDGET.mode_misfit * np.median(points.variance) or 1.0)
        kept = np.where(self.scaled.with_dips.trusted, 1.0, PRIORS.stray_share)
        fitter = NoiseFitter(points.time, FITTED_PROCESSES)
        self.prewhitener = Prewhitener(
            fitter, variance, kept[self.scaled.time_order], limits, task.threads
        )
        self.searched: dict[int, SearchOutcome] = {}
        self._inflation = np.ones(len(variance))
        self._settle(
            self.prewhitener.start(Multiperiodic.flat(points, np.zeros(self.scaled.curve.n_bands)))
        )

    @property
    def model(self) -> Multiperiodic:
        return self.state.model

    @cached_property
    def families(self) -> list[SignalFamily]:
        """Those in the range, or that a search there found."""
        return [
            family
            for family in signal_families(self.model, self.state.noise)
            if self.task.holds(family.frequency) or self.searched.keys() & set(family.modes)
        ]

    def add_profile(self, outcome: SearchOutcome) -> None:
        """A signal that a search found, with its shape."""
        curve, time = self.task.curve, self.model.points.time
        frequency, band = float(outcome.frequency[0]), curve.fullest_band
        finest = _PHASES_A_GAP / (frequency * np.median(np.diff(np.unique(time))))
        size = int(np.clip(finest, PHASES, _MOST_PHASES))
        phases = curve.middle + np.arange(size) / size / frequency
        cycle = self.task.as_magnitudes(outcome.signal.periodic(phases, np.full(size, band)))
        profile = CycleProfile((cycle - np.median(cycle)) / self.scaled.scale[band])
        self.searched[len(self.model.modes)] = outcome
        signal, rarity = outcome.signal, self.state.log_rarity
        model = self.model.with_mode(Mode(frequency, profile, isinstance(signal, FoundDips)))
        if isinstance(signal, BestShape) and (wander := signal.fit.wander):
            self.prewhitener.allow_wander(wander.process, wander.time_scale)
        if isinstance(signal, BestShape) and (beside := signal.others):
            # The shape was fitted beside these, and without them would bend to fill their place.
            for family in beside.others:
                model = model.with_mode(Mode(family.frequency))
                model = model.with_term(((len(model.modes) - 1, 1.0),))
                rarity += (beside.state.log_rarity[min(family.terms)],)
            model = model.refit(self.state.whitener, range(1, len(model.modes)), BUDGET.mode_steps)
        if isinstance(signal, FoundDips) or (isinstance(signal, BestShape) and signal.fit.has_dips):
            self._allow_misfit(model, len(self.model.modes))
        # The noise so far has taken up part of this signal, and called its dips strays.
        self._settle(self.prewhitener.start(model, rarity))
        self.refit()

    def add_terms(self, limit: int) -> bool:
        """Sinusoids, until none is significant or there are over `limit` signals. Whether any."""
        before = len(self.model.terms)
        while not self.exceeds(limit) and len(self.model.terms) < before + BUDGET.terms_a_signal * (
            limit + 1
        ):
            if not (extended := self.prewhitener.extend(self.state)):
                break
            self.adopt(extended)
        return len(self.model.terms) > before

    def exceeds(self, limit: int) -> bool:
        """Whether there are more signals than this."""
        return len(self.model.terms) + len(self.searched) > limit and len(self.families) > limit

    def refit(self) -> None:
        """All signals together, and then the noise and the strays."""
        model = self.model.refit(
            self.state.whitener, range(len(self.model.modes)), BUDGET.mode_steps
        )
        self._settle(replace(self.state, model=model))

    def without(self, signals: Floats) -> LightCurve:
        """The curve less some signals, which are given like `Multiperiodic.total`."""
        curve, scaled = self.task.curve, self.scaled
        removed = (
            scaled.scale[curve.band] * self.model.gains[scaled.curve.band] * scaled.by_band(signals)
        )
        return replace(
            curve, value=self.task.as_given(self.task.as_magnitudes(curve.value) - removed)
        )

    def remaining_task(self) -> SearchTask:
        """To search the curve less all signals, trusting it less where their shapes are unsure."""
        rest, inflation = self.without(self.model.total), self.scaled.by_band(self._inflation)
        return replace(self.task, curve=rest, dip_inflation=inflation)

    def magnitudes(self, signals: Floats, band: Ints) -> Floats:
        scaled, model = self.scaled, self.model
        fitted = scaled.fitted_band(band)
        values = model.offsets[fitted] + model.gains[fitted] * signals
        return scaled.centre[band] + scaled.scale[band] * values

    def background(self, time: Floats, band: Ints) -> Floats:
        """In magnitudes, at times counted from the middle."""
        model, kept = self.model, self.prewhitener.kept
        smooth = self.state.noise.smoothed(model.points.time, model.residual, kept, time)
        return self.scaled.scale[band] * smooth + self.scaled.trend_at(time)

    def periodic(self, time: Floats, band: Ints) -> Floats:
        """All the signals, in the units and times that were given."""
        return self.task.as_given(self.magnitudes(self._total(time), band))

    def predict(self, time: Floats, band: Ints) -> Floats:
        background = self.background(time - self.task.curve.middle, band)
        return self.task.as_given(self.magnitudes(self._total(time), band) + background)

    def _allow_misfit(self, model: Multiperiodic, mode: int) -> None:
        """Trust the points in a deep dip less, lest the errors of its shape pass for signals."""
        white = self.prewhitener.start(model).noise.white
        misfit = BUDGET.dip_misfit * model.part(model.points.time, [mode], [])
        inflation = 1 + misfit**2 / white
        self.prewhitener.variance = self.prewhitener.variance * inflation
        self._inflation *= inflation

    def _total(self, time: Floats) -> Floats:
        model, time = self.model, time - self.task.curve.middle
        return model.part(time, range(len(model.modes)), range(len(model.terms)))

    def _settle(self, state: Prewhitened) -> None:
        self.adopt(self.prewhitener.discount_strays(state))

    def adopt(self, state: Prewhitened) -> None:
        self.state = state
        self.__dict__.pop("families", None)
