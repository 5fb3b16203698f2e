"""What a fit is drawn against: which input, on which scale, and the curves along it."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Bools, Floats
from misspec.fitting.intervals.inference import FitInference
from misspec.report.panels import COLOURS, Axis

# Each point of a band costs a pass over the rows or, for an opaque function, two calls of it.
_BAND_BUDGET = 50_000_000
_FEWEST_STEPS, _USUAL_STEPS, _STEPS_FOR_WAVES = 60, 300, 3_000
_PROBES = 12
# The median's place on a linear axis, which is 3/8 for four doses in two-fold steps; and how far
# from the middle of a log axis it may lie.
_CROWDED, _OFF_CENTRE = 0.38, 0.1


@dataclass(frozen=True)
class DrawnCurve:
    """The fit at some places along the axis, with the ends (2, places) of any band."""

    places: Floats
    values: Floats
    band: Floats | None = None


@dataclass(frozen=True)
class Abscissa:
    """`name` is an input's, or None where several vary and the fitted value stands in for them.

    `series` holds the rows at each level of a second input, or else all rows under "".
    """

    name: str | None
    values: Floats
    series: dict[str, Bools]
    logarithmic: bool = False
    sigma: Floats | None = None

    @classmethod
    def of(cls, fit: FitInference) -> "Abscissa":
        inputs = fit.x
        rows = np.asarray(np.isfinite([fit.y, *inputs.values()]).all(0))
        if np.isfinite(fit.rss):
            rows &= np.isfinite(fit.residuals)
        levels = {name: np.unique(values[rows]) for name, values in inputs.items()}
        name, *others = sorted(levels, key=lambda name: -len(levels[name]))
        varying = [other for other in others if len(levels[other]) > 1]
        series = {"": rows}
        if len(varying) == 1 and len(levels[other := varying[0]]) <= len(COLOURS):
            series = {f"{other} = {v:g}": rows & (inputs[other] == v) for v in levels[other]}
        elif varying:
            return cls(None, fit.fitted, series)
        x_sigma = fit.blocks[0].sample.x_sigma
        sigma = None if x_sigma is None else x_sigma[list(inputs).index(name), 0]
        return cls(name, inputs[name], series, _log_spaced(levels[name]), sigma)

    @property
    def axis(self) -> Axis:
        if not self.logarithmic:
            return Axis(self.name or "fitted value")
        used = self.values[np.any(list(self.series.values()), axis=0)]
        return Axis(str(self.name), "log", None if used.min() > 0 else _first_decade(used))

    def curve(self, fit: FitInference, rows: Bools, level: float) -> DrawnCurve:
        order = np.flatnonzero(rows)[self.values[rows].argsort()]
        places, fitted = self.values[order], fit.fitted[order]
        if self.name is None:
            return DrawnCurve(places[[0, -1]], fitted[[0, -1]])
        probes = np.linspace(0, len(order) - 1, _PROBES).astype(int)
        grid = np.union1d(self._grid(fit, places), places[probes])
        inputs = {name: values[order[0]] for name, values in fit.x.items()} | {self.name: grid}
        try:
            band = fit.predict(inputs, level)
        except Exception:  # The user's function may take no inputs but the ones it was fitted to.
            return DrawnCurve(places, fitted)
        # A running sum or a convolution gives another curve on another grid.
        gap = np.abs(band.value[grid.searchsorted(places[probes])] - fitted[probes]).max()
        if not fit.model.pointwise and not gap <= 1e-2 * np.ptp(fitted):
            return DrawnCurve(places, fitted)
        ends = np.array([band.lower, band.upper])
        return DrawnCurve(grid, band.value, ends if np.isfinite(ends).any() else None)

    def _grid(self, fit: FitInference, places: Floats) -> Floats:
        wanted = _STEPS_FOR_WAVES if fit.model.oscillates else _USUAL_STEPS
        steps = np.clip(_BAND_BUDGET // len(self.values), _FEWEST_STEPS, wanted)
        if not self.logarithmic or places[-1] == 0:
            return np.linspace(places[0], places[-1], steps)
        first = places[0] or _first_decade(places)
        return np.append(np.linspace(places[0], first, 20), np.geomspace(first, places[-1], steps))


def _log_spaced(levels: Floats) -> bool:
    """Whether sorted, distinct values crowd to one end of a linear axis but fill a log axis."""
    positive = levels[levels > 0]
    if len(positive) < 4 or levels[0] < 0 or np.median(positive) > _CROWDED * positive[-1]:
        return False
    low, middle, high = np.log([positive[0], np.median(positive), positive[-1]])
    return bool(abs((middle - low) / (high - low) - 0.5) < _OFF_CENTRE)


def _first_decade(values: Floats) -> float:
    return float(10 ** np.floor(np.log10(values[values > 0].min()) + 1e-9))
