"""What a method of search is asked, and what it answers."""

from math import nan
from typing import NamedTuple, Protocol

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.scaled_curve import as_fluxes, as_magnitudes, flux_slope
from misspec.periods.grid import Frequencies, Limits
from misspec.periods.inference.features import SignalFeatures
from misspec.periods.priors.prior import Prior
from misspec.periods.sampling import Gaps, shortest_period
from misspec.periods.settings import BUDGET
from misspec.periods.signals.shape import Shape
from misspec.runtime.records import lazy, record


class MethodOptions(NamedTuple):
    """The options that only some methods take, with their defaults."""

    harmonics: int | None = None
    weights: str = "auto"
    prior: Prior | None = None
    shapes: tuple[Shape, ...] = ()


@record
class SearchTask:
    curve: LightCurve  # Its status is "ok".
    flux: bool
    period_range: tuple[float, float]
    own_grid: Frequencies | None
    threads: int
    dip_inflation: Floats | float = 1.0  # Of each point's variance, where dips are sought.

    def as_magnitudes(self, values: Floats) -> Floats:
        return as_magnitudes(values, self.curve) if self.flux else values

    def as_given(self, magnitudes: Floats) -> Floats:
        return as_fluxes(magnitudes, self.curve) if self.flux else magnitudes

    def given_slope(self, magnitudes: Floats) -> Floats | float:
        """The derivative of `as_given`."""
        return flux_slope(magnitudes, self.curve) if self.flux else 1.0

    def holds(self, frequency: float) -> bool:
        """Whether a frequency is in the range, or so near that its peak is."""
        (shortest, longest), reach = self.period_range, 1 / self.curve.baseline
        return 1 / longest - reach < frequency < 1 / shortest + reach

    @lazy
    def is_dense(self) -> bool:
        """Whether the points mostly follow each other at one cadence."""
        return Gaps(np.sort(self.curve.time)).are_steady

    @lazy
    def mode_limits(self) -> Limits:
        """On a dense series, signals outside the range asked for are sought too, as background."""
        (shortest, longest), baseline = self.period_range, self.curve.baseline
        usual = shortest_period(np.unique(self.curve.time))
        if not self.is_dense or baseline / usual > BUDGET.widest_modes:
            return 1 / longest, 1 / shortest
        return 1 / max(longest, baseline), 1 / min(shortest, usual)


class CurveModel(Protocol):
    """A fit in the units and times that were given. Bands are numbered as the curve's."""

    def periodic(self, time: Floats, band: Ints) -> Floats:
        """The signal about each band's mean."""

    def predict(self, time: Floats, band: Ints) -> Floats:
        """The same with the background, and with any other signals."""


class FittedSignal(CurveModel, Protocol):
    """Plots and features are not always wanted, so a result keeps only the means to make them."""

    def spectrum(self) -> tuple[Floats, Floats]:
        """The frequencies searched, and the share of the variance explained at each."""

    def cycle(self, frequency: float) -> Floats:
        """The fitted values over a cycle that starts at the first time: (bands, phases)."""

    def describe(self) -> SignalFeatures: ...


@record
class SearchOutcome:
    frequency: Floats  # Of each peak, the reported one first.
    peak_probability: Floats
    frequency_error: float
    probability: float  # That the first is right.
    false_alarm: float
    signal: FittedSignal
    shape: str
    class_probability: float = nan
    harmonics: int | None = None
    scanned: FittedSignal | None = None  # For the spectrum, where `signal` had a narrower search.


class SearchMethod(Protocol):
    """Made from `MethodOptions` and the curve, which it checks."""

    @property
    def harmonics_needed(self) -> int:
        """A curve with too few points for so many has no period."""

    @property
    def shortest_default(self) -> float:
        """The default range starts no lower."""

    @property
    def finds_waves(self) -> bool:
        """Whether sinusoids count as signals, and not as background."""

    def usable(self, curve: LightCurve) -> LightCurve:
        """The rows that count."""

    def search(self, task: SearchTask) -> SearchOutcome | None:
        """None where the method has nothing to propose."""
