"""What a method of search is asked, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from misspec.arrays import Floats
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies
from misspec.periods.inference.posterior import Posterior
from misspec.periods.priors.prior import Prior
from misspec.periods.signals.shape import Shape


class MethodOptions(NamedTuple):
    """The options that only some methods take, with their defaults."""

    harmonics: int | None = None
    weights: str = "auto"
    prior: Prior | None = None
    shapes: tuple[Shape, ...] = ()


@dataclass(frozen=True)
class SearchTask:
    curve: LightCurve  # Its status is "ok".
    flux: bool
    period_range: tuple[float, float]
    own_grid: Frequencies | None
    threads: int


class FittedSignal(Protocol):
    """Plots are rare and their arrays large, so a result keeps only the means to compute them."""

    def spectrum(self) -> tuple[Floats, Floats]:
        """The frequencies searched, and the share of the variance explained at each."""

    def cycle(self, frequency: float) -> Floats:
        """The fitted values over a cycle that starts at the first time: (bands, PHASES)."""


@dataclass(frozen=True)
class SearchOutcome:
    frequency: Floats  # Of each peak, the reported one first.
    probability: Floats
    frequency_error: float
    posterior: Posterior
    signal: FittedSignal
    shape: str
    harmonics: int | None = None


class SearchMethod(Protocol):
    """Made from `MethodOptions` and the curve, which it checks."""

    @property
    def harmonics_needed(self) -> int:
        """A curve with too few points for so many has no period."""

    def usable(self, curve: LightCurve) -> LightCurve:
        """The rows that count."""

    def search(self, task: SearchTask) -> SearchOutcome: ...
