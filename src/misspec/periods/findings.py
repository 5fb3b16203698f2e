"""What a period search finds, as numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import nan
from typing import Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import FitError, InputError
from misspec.io.values import as_times
from misspec.periods.curve import LightCurve
from misspec.periods.inference.features import SignalFeatures
from misspec.periods.searches.search import CurveModel, FittedSignal
from misspec.periods.settings import PRIORS
from misspec.runtime.records import lazy

_MAGNITUDE_SHARE = 0.9  # The rest may be placeholders, such as 99.
Value = TypeVar("Value")
ByBand = float | dict[str, float]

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


class _Feature(Generic[Value]):
    """One of a result's `features`, under its own name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, found: "PeriodFindings | None", owner: type) -> Value:
        if found is None:
            return cast(Value, self)
        value, names = getattr(found.features, self.name), found.curve.band_names
        if isinstance(value, np.ndarray):
            value = dict(zip(names, value.tolist(), strict=True)) if names else float(value[0])
        return cast(Value, value)


@dataclass(frozen=True)
class FittedCurve(ABC):
    """A curve, how it was searched, and the fit to it."""

    curve: LightCurve = field(repr=False)
    method: str
    period_range: tuple[float, float]
    flux: bool = field(default=False, repr=False)
    status: str = "ok"

    @property
    @abstractmethod
    def _model(self) -> CurveModel: ...

    @property
    def n_points(self) -> int:
        return self.curve.n_points

    @property
    def n_dropped(self) -> int:
        return self.curve.n_dropped

    @property
    def quantity(self) -> str:
        """What the values are: "flux" if declared so, "magnitude" if they look it, or "value"."""
        if self.flux:
            return "flux"
        (low, high), value = PRIORS.magnitude_range, self.curve.value
        inside = np.count_nonzero((low < value) & (value < high))
        return "magnitude" if inside >= _MAGNITUDE_SHARE * len(value) else "value"

    def predict(
        self, t: ArrayLike, band: ArrayLike | None = None, *, background: bool = True
    ) -> Floats:
        """The fitted values at any times. `band` is one label or one for each time.

        They include the background and any other signals, unless `background` is False.
        """
        time = as_times(t, "t")
        numbers, known = (
            self.curve.band_numbers(band, time.shape).ravel(),
            np.isfinite(time.ravel()),
        )
        model = self._model.predict if background else self._model.periodic
        values = np.full(time.size, nan)
        values[known] = model(time.ravel()[known], numbers[known])
        return values.reshape(time.shape)

    @lazy
    def residuals(self) -> Floats:
        """Each value less `predict`, in the order of the rows given. NaN where one was dropped."""
        return self.curve.as_given(self.curve.value - self._fitted)

    def background(self) -> Floats:
        """All that is fitted but the signal, at the points of `curve`."""
        return self._fitted - self._periodic

    @lazy
    def _fitted(self) -> Floats:
        return self._model.predict(self.curve.time, self.curve.band)

    @lazy
    def _periodic(self) -> Floats:
        return self._model.periodic(self.curve.time, self.curve.band)

    def _no_period(self) -> FitError:
        return FitError(f"there is no period: {self.curve.explain(self.status)}")


@dataclass(frozen=True)
class PeriodFindings(FittedCurve):
    """A light curve's period, and how far to trust it.

    Attributes:
        period: In the unit of the times. NaN, like the other estimates, unless `status` is "ok".
        period_err: Its standard error, given that it lies on the right peak.
        probability: The chance that it is right, given that the source is periodic. Right means
            a frequency within 1% of the true one, or within half a cycle over the baseline.
        false_alarm: The chance that noise alone would look at least this periodic.
        class_probability: The chance that the source is of the prior's class, starting from even
            odds. NaN without a prior.
        status: "ok", "too-few-points", "constant", "no-baseline", "times-too-coarse" or "no-dips".
        flags: Cautions about the period; `FLAGS` explains each.
        shape: The name of the kind of signal that fits best.
        relation: Among `find_signals`' results, how it stands to the stronger signals, if at all.
        candidates: The likeliest peaks, the reported one first.
        harmonics: The number that least squares used; None for the evidence method.
        period_range: The shortest and the longest period searched.
        curve: The observations that were used.
        epoch: The time of maximum light or, for a shape with dips, the middle of the deepest, in
            the cycle at the middle of the data. Like those below, it has an error, `epoch_err`.
        amplitude, mean: Half the range of the fitted cycle, and its mean. Where bands were given,
            each is a dictionary by band.
        fourier: R21, R31, R41, phi21, phi31 and phi41 of a cosine series in magnitudes.
        depth, duration: Of the deepest dip; NaN for a shape without dips.
        odd_even: The depth of the dips an odd number of periods from `epoch`, less the others'.
    """

    period: float = nan
    period_err: float = nan
    probability: float = nan
    false_alarm: float = nan
    class_probability: float = nan
    flags: tuple[str, ...] = ()
    shape: str = ""
    relation: str = field(default="", repr=False)
    harmonics: int | None = field(default=None, repr=False)
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    _signal: FittedSignal | None = field(default=None, repr=False)
    _scanned: FittedSignal | None = field(default=None, repr=False)

    @property
    def _model(self) -> FittedSignal:
        if self._signal is None:
            raise self._no_period()
        return self._signal

    @property
    def frequency(self) -> float:
        return 1 / self.period

    @property
    def frequency_err(self) -> float:
        return self.period_err / self.period**2

    @property
    def flag_meanings(self) -> dict[str, str]:
        """Each of the `flags`, in words."""
        return {flag: FLAGS[flag] for flag in self.flags}

    @lazy
    def features(self) -> SignalFeatures:
        """The properties below in one record, with arrays in the order of the curve's bands."""
        if self._signal is None:
            return SignalFeatures(*np.full((4, self.curve.n_bands), nan))
        with np.errstate(all="ignore"):
            return self._signal.describe()

    epoch, epoch_err = _Feature[float](), _Feature[float]()
    amplitude, amplitude_err = _Feature[ByBand](), _Feature[ByBand]()
    mean, mean_err = _Feature[ByBand](), _Feature[ByBand]()
    fourier, fourier_err = _Feature[dict[str, float]](), _Feature[dict[str, float]]()
    depth, depth_err = _Feature[float](), _Feature[float]()
    duration, duration_err = _Feature[float](), _Feature[float]()
    odd_even, odd_even_err = _Feature[float](), _Feature[float]()

    def spectrum(self) -> tuple[Floats, Floats]:
        """The frequencies searched, and the share of the variance that the scan explains at each.

        The evidence method goes on to weigh shapes, so its period need not be the highest peak.
        """
        return (self._scanned or self._model).spectrum()

    def fold(self, rank: int = 0) -> list[FoldedBand]:
        """Each band folded at the period of `candidates[rank]`. Phase 0 is at the first time.

        The background and any other signals are taken from the values.
        """
        signal = self._model
        if not 0 <= rank < len(self.candidates):
            raise InputError(f"rank must be from 0 to {len(self.candidates) - 1}, not {rank}")
        curve, frequency = self.curve, 1 / self.candidates[rank].period
        phase = (curve.time - curve.time.min()) * frequency % 1
        model, value = signal.cycle(frequency), curve.value - self.background()
        model_phase = np.arange(model.shape[1]) / model.shape[1]
        folded = []
        for band, name in enumerate(curve.band_names or ("",)):
            rows = curve.band == band
            sigma = None if curve.sigma is None else curve.sigma[rows]
            folded.append(
                FoldedBand(name, phase[rows], value[rows], sigma, model_phase, model[band])
            )
        return folded
