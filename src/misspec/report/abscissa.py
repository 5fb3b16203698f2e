"""What a fit is drawn against: which input, on which scale, and the curves along it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from misspec.arrays import Bools, Floats
from misspec.report.drawing import COLOURS

if TYPE_CHECKING:
    from misspec.fitting.fit_result import Fit

# Each point of a band costs a pass over the rows or, for an opaque function, two calls of it.
_BAND_BUDGET = 50_000_000
_FEWEST_STEPS, _USUAL_STEPS, _STEPS_FOR_WAVES = 60, 300, 3_000
_PROBES = 12


@dataclass(frozen=True)
class Abscissa:
    """`name` is an input's, or None where several vary and the fitted value stands in for them.

    `series` holds the rows at each level of a second input, or else all rows under "".
    """

    name: str | None
    values: Floats
    series: dict[str, Bools]
    logarithmic: bool = False

    @classmethod
    def of(cls, fit: "Fit") -> "Abscissa":
        inputs = fit.x
        rows: Any = np.isfinite([fit.y, *inputs.values()]).all(0)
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
        return cls(name, inputs[name], series, _log_spaced(levels[name]))

    @property
    def title(self) -> str:
        return self.name or "fitted value"

    def set_scale(self, axes: Axes) -> None:
        if not self.logarithmic:
            return
        used = self.values[np.any(list(self.series.values()), axis=0)]
        if used.min() > 0:
            axes.set_xscale("log")
        else:  # A zero dose gets its own place, left of the decades.
            axes.set_xscale("symlog", linthresh=_first_decade(used), linscale=0.7)

    def curve(self, fit: "Fit", rows: Bools, level: float) -> tuple[Any, ...]:
        """Places along the axis and the curve there, then the ends of its band if it has one."""
        order = np.flatnonzero(rows)[self.values[rows].argsort()]
        places, fitted = self.values[order], fit.fitted[order]
        if self.name is None:
            return places[[0, -1]], fitted[[0, -1]]
        probes = np.linspace(0, len(order) - 1, _PROBES).astype(int)
        grid = np.union1d(self._grid(fit, places), places[probes])
        inputs = {name: values[order[0]] for name, values in fit.x.items()} | {self.name: grid}
        try:
            band = fit.predict(inputs, level)
        except Exception:  # The user's function may take no inputs but the ones it was fitted to.
            return places, fitted
        # A running sum or a convolution gives another curve on another grid.
        gap = np.abs(band.value[grid.searchsorted(places[probes])] - fitted[probes]).max()
        if not fit.model.pointwise and not gap <= 1e-2 * np.ptp(fitted):
            return places, fitted
        return grid, band.value, band.lower, band.upper

    def _grid(self, fit: "Fit", places: Floats) -> Floats:
        wanted = _STEPS_FOR_WAVES if fit.model.oscillates else _USUAL_STEPS
        steps = np.clip(_BAND_BUDGET // len(self.values), _FEWEST_STEPS, wanted)
        if not self.logarithmic or places[-1] == 0:
            return np.linspace(places[0], places[-1], steps)
        first = places[0] or _first_decade(places)
        return np.append(np.linspace(places[0], first, 20), np.geomspace(first, places[-1], steps))


def _log_spaced(levels: Floats) -> bool:
    """Whether sorted, distinct values crowd to one end of a linear axis but fill a log axis."""
    positive = levels[levels > 0]
    if len(positive) < 4 or levels[0] < 0 or np.median(positive) > positive[-1] / 10:
        return False
    low, middle, high = np.log([positive[0], np.median(positive), positive[-1]])
    return bool(abs((middle - low) / (high - low) - 0.5) < 0.15)


def _first_decade(values: Floats) -> float:
    return float(10 ** np.floor(np.log10(values[values > 0].min()) + 1e-9))
