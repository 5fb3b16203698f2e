"""The one entrance for a light curve: whatever the user holds, to clean and ordered arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from misspec.arrays import Bools, Floats, Ints
from misspec.errors import InputError
from misspec.io.values import as_floats, as_times

# Times rounded to this share of a cycle cost a sinusoid a fifth of its power.
_COARSEST_PHASE = 0.25
# Values that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class LightCurve:
    """Usable observations, ordered by band and then by time.

    `band` numbers each row's band from 0, and `band_names` holds the labels in that order; it is
    empty where no bands were given. `time_resolution` is the step to which float32 storage has
    rounded the times, or 0.
    """

    time: Floats
    value: Floats
    sigma: Floats | None
    band: Ints
    band_names: tuple[str, ...] = ()
    n_dropped: int = 0
    time_resolution: float = 0.0

    @property
    def n_points(self) -> int:
        return len(self.time)

    @property
    def n_bands(self) -> int:
        return max(len(self.band_names), 1)

    @property
    def band_edges(self) -> Ints:
        """Band b fills the rows from `band_edges[b]` up to `band_edges[b + 1]`."""
        return self.band.searchsorted(np.arange(self.n_bands + 1))

    @property
    def baseline(self) -> float:
        return float(self.time.max() - self.time.min()) if self.n_points else 0.0

    @property
    def highest_frequency(self) -> float:
        """The frequency above which the rounding of the times scrambles phases."""
        return _COARSEST_PHASE / self.time_resolution if self.time_resolution else np.inf

    def centred(self, weights: Floats) -> Floats:
        """The values less the weighted mean of their band."""
        firsts = self.band_edges[:-1]
        # Differences from a typical value are exact, however large the offset.
        gaps = self.value - self._by_row(self.value[firsts])
        means = np.add.reduceat(weights * gaps, firsts) / np.add.reduceat(weights, firsts)
        gaps -= self._by_row(means)
        return gaps

    def _by_row(self, by_band: Floats) -> Floats:
        return by_band[self.band] if self.n_bands > 1 else by_band

    def status(self, harmonics: int = 1, max_frequency: float = 0.0) -> str:
        """Whether this many harmonics can be fitted up to this frequency: "ok", or why not."""
        if self.n_points <= 2 * harmonics + self.n_bands:
            return "too-few-points"
        firsts = self.band_edges[:-1]
        low, high = np.minimum.reduceat(self.value, firsts), np.maximum.reduceat(self.value, firsts)
        if (high - low <= _ROUNDING * abs(high)).all():
            return "constant"
        if max_frequency > self.highest_frequency:
            return "times-too-coarse"
        return "ok" if self.baseline > 0 else "no-baseline"

    def explain(self, status: str) -> str:
        """One line for the user about a status other than "ok"."""
        dropped = f" ({self.n_dropped} dropped)" if self.n_dropped else ""
        return {
            "too-few-points": f"{self.n_points} usable points{dropped} are too few for the model",
            "constant": "all the values are equal",
            "no-baseline": "all the times are equal",
            "times-too-coarse": (
                f"the times are too coarse for frequencies above {self.highest_frequency:.3g}: "
                f"float32 has rounded them to steps of {self.time_resolution:.3g}; "
                "read them from their source as float64"
            ),
        }[status]

    def without_repeats(self) -> "LightCurve":
        """The curve with each observation once, since a copied row is no new evidence."""
        if (self.time[1:] != self.time[:-1]).all():
            return self
        keys = np.column_stack([self.band, self.time, self.value])
        rows = np.unique(keys, axis=0, return_index=True)[1]
        return replace(_take(self, rows), n_dropped=self.n_dropped + self.n_points - len(rows))


def clean_curve(t: Any, y: Any, sigma: Any = None, band: Any = None) -> LightCurve:
    """Convert, check and order one curve.

    A row is dropped, and counted, where its time, value, error or band is missing or infinite,
    or its error is not positive. Only malformed arguments raise: see `LightCurve.status`.
    """
    time = as_times(t, "t")
    if time.ndim != 1:
        raise InputError(f"t must be one-dimensional, not of shape {time.shape}")
    value = _matching(as_floats(y, "y"), "y", len(time))
    usable = np.isfinite(time) & np.isfinite(value)
    errors = None
    if sigma is not None:
        errors = as_floats(sigma, "sigma", like=y)
        errors = np.full(len(time), errors) if errors.ndim == 0 else errors
        usable &= (_matching(errors, "sigma", len(time)) > 0) & (errors < np.inf)
    codes, names = _number_bands(band, usable)
    curve = LightCurve(time, value, errors, codes, names)
    rows = _ordered_rows(curve, usable & (codes >= 0))
    curve = _take(curve, rows)
    return replace(
        curve, n_dropped=len(time) - curve.n_points, time_resolution=_float32_step(curve.time)
    )


def _matching(column: Any, name: str, length: int) -> Any:
    if column.shape != (length,):
        raise InputError(f"t has {length} values, but {name} has shape {column.shape}")
    return column


def _number_bands(band: Any, usable: Bools) -> tuple[Ints, tuple[str, ...]]:
    """A number for each row, or -1, and the sorted labels of the bands that have usable rows."""
    if band is None:
        return np.zeros(len(usable), np.int64), ()
    if np.ndim(band) == 0:
        return np.zeros(len(usable), np.int64), (_label(band),)
    labels = _matching(np.ma.asarray(band, dtype=object), "band", len(usable)).tolist()
    texts = {label: _label(label) for label in set(labels)}
    names = sorted({texts[label] for label, ok in zip(labels, usable, strict=True) if ok} - {""})
    numbers = {label: names.index(text) if text in names else -1 for label, text in texts.items()}
    return np.array([numbers[label] for label in labels], np.int64), tuple(names)


def _label(band: Any) -> str:
    text = (band.decode() if isinstance(band, bytes) else str(band)).strip()
    return "" if text in ("None", "nan", "<NA>") else text


def _ordered_rows(curve: LightCurve, usable: Bools) -> Ints | slice:
    time = curve.time
    if curve.n_bands == 1 and usable.all() and (time[1:] >= time[:-1]).all():
        return slice(None)
    rows = np.flatnonzero(usable)
    rows = rows[time[rows].argsort()]
    return rows[curve.band[rows].argsort(kind="stable")]


def _take(curve: LightCurve, rows: Ints | slice) -> LightCurve:
    # Copies, so that kernels meet one layout and later edits by the caller change no result.
    time, value, band = (np.array(a[rows]) for a in (curve.time, curve.value, curve.band))
    sigma = None if curve.sigma is None else np.array(curve.sigma[rows])
    return replace(curve, time=time, value=value, sigma=sigma, band=band)


def _float32_step(time: Floats) -> float:
    """The rounding of times that have been through float32, whatever their type is now."""
    with np.errstate(over="ignore"):
        if not all(np.array_equal(part, part.astype(np.float32)) for part in (time[:4], time)):
            return 0.0
    step = float(np.spacing(np.float32(abs(time).max(initial=0.0))))
    # Round or evenly spaced times also fit in float32, but have lost nothing.
    fills_last_bit = step != 1 and np.fmod(time, 2 * step).any()
    return step if fills_last_bit and np.diff(time, 2).any() else 0.0
