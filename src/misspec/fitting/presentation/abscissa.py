"""What a fit is drawn against: which input, on which scale, and the curves along it."""

from dataclasses import dataclass, replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.fitting.intervals.inference import FitInference
from misspec.models.complex_terms import IMAGINARY
from misspec.models.inputs import Inputs
from misspec.report.panels import COLOURS, Axis

# Each point of a band costs a pass over the rows or, for an opaque function, two calls of it.
_BAND_BUDGET = 50_000_000
_FEWEST_STEPS, _USUAL_STEPS, _STEPS_FOR_WAVES = 60, 300, 3_000
_PROBES = 12
MOST_CURVES = 200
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

    `series` holds the rows of each group, part or level of a second input, or else all under "".
    There are `unshown` more.
    """

    name: str | None
    values: Floats
    series: dict[str, Ints]
    unshown: int = 0
    logarithmic: bool = False
    sigma: Floats | None = None

    @classmethod
    def of(cls, fit: FitInference) -> "Abscissa":
        x, own = fit.x, fit.blocks[0].sample.problems.inputs
        usable = np.isfinite([fit.y, *x.values()]).all(0)
        rows = np.flatnonzero(
            usable & np.isfinite(fit.residuals) if np.isfinite(fit.rss) else usable
        )
        kinds = [name for name in x if name in own.labels or name == IMAGINARY]
        levels = {name: np.unique(x[name][rows]) for name in x if name not in kinds}
        name, *others = sorted(levels, key=lambda name: -len(levels[name]))
        groups = _split(rows, [x[kind] for kind in kinds])
        varying = [o for o in others if any(np.ptp(x[o][group]) for group in groups if len(group))]
        if drawable := not varying or (
            len(varying) == 1 and len(levels[varying[0]]) <= len(COLOURS)
        ):
            kinds += varying
            groups = _split(rows, [x[kind] for kind in kinds])
        series = {
            ", ".join(
                _level_text(own, kind, x[kind][group[0]]) for kind in kinds if len(group)
            ): group
            for group in groups[:MOST_CURVES]
        }
        unshown = len(groups[MOST_CURVES:])
        if not drawable:
            return cls(None, fit.fitted, series, unshown)
        x_sigma = fit.blocks[0].sample.x_sigma
        sigma = None if x_sigma is None else x_sigma[own.names.index(name), 0]
        return cls(name, x[name], series, unshown, _log_spaced(levels[name]), sigma)

    @property
    def axis(self) -> Axis:
        if not self.logarithmic:
            return Axis(self.name or "fitted value")
        used = self.values[np.concatenate(list(self.series.values()))]
        return Axis(str(self.name), "log", None if used.min() > 0 else _first_decade(used))

    def curve(self, fit: FitInference, rows: Ints, level: float | None) -> DrawnCurve:
        order = rows[self.values[rows].argsort()]
        places, fitted = self.values[order], fit.fitted[order]
        if self.name is None:
            return DrawnCurve(places[[0, -1]], fitted[[0, -1]])
        probes = np.linspace(0, len(order) - 1, _PROBES).astype(int)
        grid = np.union1d(self._grid(fit, places), places[probes])
        own = fit.blocks[0].sample.problems.inputs
        columns = own.columns[..., order[:1]].repeat(len(grid), axis=-1)
        columns[own.names.index(self.name)] = grid
        if own.layout == "foreign":
            return DrawnCurve(places, fitted)
        try:
            band = fit.predict(replace(own, columns=columns), level)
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


def _split(rows: Ints, columns: list[Floats]) -> list[Ints]:
    """The rows of each combination of values."""
    if not columns or not len(rows):
        return [rows]
    keys = np.array(columns)[:, rows]
    order = np.lexsort(keys[::-1])
    return np.split(rows[order], np.flatnonzero(np.diff(keys[:, order]).any(0)) + 1)


def _level_text(inputs: Inputs, name: str, value: float) -> str:
    if name == IMAGINARY:
        return "imaginary" if value else "real"
    return inputs.labels[name].names[int(value)] if name in inputs.labels else f"{name} = {value:g}"


def _log_spaced(levels: Floats) -> bool:
    """Whether sorted, distinct values crowd to one end of a linear axis but fill a log axis."""
    positive = levels[levels > 0]
    if len(positive) < 4 or levels[0] < 0 or np.median(positive) > _CROWDED * positive[-1]:
        return False
    low, middle, high = np.log([positive[0], np.median(positive), positive[-1]])
    return bool(abs((middle - low) / (high - low) - 0.5) < _OFF_CENTRE)


def _first_decade(values: Floats) -> float:
    return float(10 ** np.floor(np.log10(values[values > 0].min()) + 1e-9))
