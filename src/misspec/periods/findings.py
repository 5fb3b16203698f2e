"""What a period search finds, as numbers."""

from dataclasses import dataclass, field
from math import nan

import numpy as np

from misspec.arrays import Floats
from misspec.errors import FitError, InputError
from misspec.periods.curve import LightCurve
from misspec.periods.searches.search import FittedSignal

FLAGS = {
    "range-edge": "the period is at an edge of the range searched, and the true one may lie beyond",
    "few-cycles": "the data cover under two cycles",
    "coarse-grid": "the frequencies given are so far apart that the true peak may lie between them",
}


@dataclass(frozen=True)
class Candidate:
    """One peak, and the chance that it is the true one.

    `relation` says how it stands to the first candidate: "best", "half", "double", "third",
    "triple", "daily alias", "yearly alias", or "" for none of these.
    """

    period: float
    probability: float
    relation: str


@dataclass(frozen=True)
class FoldedBand:
    """One band's points by phase, with the fitted curve, in the units that were given."""

    name: str
    phase: Floats
    value: Floats
    sigma: Floats | None
    model_phase: Floats
    model_value: Floats


@dataclass(frozen=True)
class PeriodFindings:
    """A light curve's period, and how far to trust it.

    Attributes:
        period: In the unit of the times. NaN, like the other estimates, unless `status` is "ok".
        period_err: Its standard error, given that it lies on the right peak.
        probability: The chance that it is right, given that the source is periodic. Right means
            a frequency within 1% of the true one, or within half a cycle over the baseline.
        false_alarm: The chance that noise alone would look at least this periodic.
        class_probability: The chance that the source is of the prior's class, starting from even
            odds. NaN without a prior.
        status: "ok", "too-few-points", "constant", "no-baseline" or "times-too-coarse".
        flags: Cautions about the period; `FLAGS` explains each.
        shape: The name of the kind of signal that fits best.
        candidates: The likeliest peaks, the reported one first.
        harmonics: The number that least squares used; None for the evidence method.
        period_range: The shortest and the longest period searched.
        curve: The observations that were used.
    """

    curve: LightCurve = field(repr=False)
    method: str
    period_range: tuple[float, float]
    flux: bool = field(default=False, repr=False)
    status: str = "ok"
    period: float = nan
    period_err: float = nan
    probability: float = nan
    false_alarm: float = nan
    class_probability: float = nan
    flags: tuple[str, ...] = ()
    shape: str = ""
    harmonics: int | None = field(default=None, repr=False)
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    _signal: FittedSignal | None = field(default=None, repr=False)

    @property
    def n_points(self) -> int:
        return self.curve.n_points

    @property
    def n_dropped(self) -> int:
        return self.curve.n_dropped

    @property
    def flag_meanings(self) -> dict[str, str]:
        """Each of the `flags`, in words."""
        return {flag: FLAGS[flag] for flag in self.flags}

    def spectrum(self) -> tuple[Floats, Floats]:
        """The frequencies searched, and the share of the variance that the scan explains at each.

        The evidence method goes on to weigh shapes, so its period need not be the highest peak.
        """
        if self._signal is None:
            raise self._no_period()
        return self._signal.spectrum()

    def fold(self, rank: int = 0) -> list[FoldedBand]:
        """Each band folded at the period of `candidates[rank]`. Phase 0 is at the first time."""
        if self._signal is None:
            raise self._no_period()
        if not 0 <= rank < len(self.candidates):
            raise InputError(f"rank must be from 0 to {len(self.candidates) - 1}, not {rank}")
        curve, frequency = self.curve, 1 / self.candidates[rank].period
        phase = (curve.time - curve.time.min()) * frequency % 1
        model = self._signal.cycle(frequency)
        model_phase = np.arange(model.shape[1]) / model.shape[1]
        folded = []
        for band, name in enumerate(curve.band_names or ("",)):
            rows = curve.band == band
            sigma = None if curve.sigma is None else curve.sigma[rows]
            folded.append(
                FoldedBand(name, phase[rows], curve.value[rows], sigma, model_phase, model[band])
            )
        return folded

    def _no_period(self) -> FitError:
        return FitError(f"there is no period: {self.curve.explain(self.status)}")
