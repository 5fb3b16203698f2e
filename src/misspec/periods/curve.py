"""The one entrance for a light curve: whatever the user holds, to clean and ordered arrays."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Bools, Floats, Ints
from misspec.errors import InputError, unknown_choice
from misspec.io.values import MOST_BANDS, as_floats, as_times
from misspec.runtime.records import lazy

# Up to this share, rows that lack an error are the faulty ones. Past it, the errors are left out.
MOST_ROWS_WITHOUT_ERRORS = 0.25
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
    given_rows: Ints | None = None  # Where each row stood in the input, if it has moved.

    @property
    def n_points(self) -> int:
        return len(self.time)

    @property
    def n_epochs(self) -> int:
        """The points, counting those in a row at one time as one."""
        return int(np.count_nonzero(self.time[1:] != self.time[:-1])) + bool(self.n_points)

    @property
    def n_bands(self) -> int:
        return max(len(self.band_names), 1)

    @lazy
    def band_edges(self) -> Ints:
        """Band b fills the rows from `band_edges[b]` up to `band_edges[b + 1]`."""
        return self.band.searchsorted(np.arange(self.n_bands + 1))

    @lazy
    def baseline(self) -> float:
        return float(self.time.max() - self.time.min()) if self.n_points else 0.0

    @lazy
    def middle(self) -> float:
        return float(self.time.min() + self.time.max()) / 2

    @property
    def highest_frequency(self) -> float:
        """The frequency above which the rounding of the times scrambles phases."""
        return _COARSEST_PHASE / self.time_resolution if self.time_resolution else np.inf

    @property
    def fullest_band(self) -> int:
        return int(np.diff(self.band_edges).argmax())

    def band_numbers(self, band: ArrayLike | None, shape: tuple[int, ...]) -> Ints:
        """The curve's numbers for some labels, or for one that all share."""
        if band is None and self.n_bands > 1:
            raise InputError(f"give band, one of {', '.join(self.band_names)}")
        if band is None or not self.band_names:
            return np.zeros(shape, np.int64)
        labels = np.asarray(band, dtype=object)
        if labels.shape not in ((), shape):
            raise InputError(f"t has shape {shape}, but band has shape {labels.shape}")
        texts = [_label(label) for label in labels.ravel()]
        if unknown := set(texts) - set(self.band_names):
            raise unknown_choice("band", unknown.pop(), self.band_names)
        numbers = np.searchsorted(self.band_names, texts).reshape(labels.shape)
        return np.broadcast_to(numbers, shape).astype(np.int64)

    def as_given(self, values: Floats) -> Floats:
        """A value for each point, in the order of the input, with NaN for the rows dropped."""
        given = np.full(self.n_points + self.n_dropped, np.nan)
        given[slice(None) if self.given_rows is None else self.given_rows] = values
        return given

    def varies_by(self, share: float) -> bool:
        """Whether the values of some band differ by more than this share of their size."""
        firsts = self.band_edges[:-1]
        low, high = np.minimum.reduceat(self.value, firsts), np.maximum.reduceat(self.value, firsts)
        return bool((high - low > share * abs(high)).any())

    def status(self, harmonics: int = 1, max_frequency: float = 0.0) -> str:
        """Whether this many harmonics can be fitted up to this frequency: "ok", or why not."""
        if self.n_points <= 2 * harmonics + self.n_bands:
            return "too-few-points"
        if not self.varies_by(_ROUNDING):
            return "constant"
        if max_frequency > self.highest_frequency:
            return "times-too-coarse"
        if self.baseline == 0:
            return "no-baseline"
        return "ok" if self.n_epochs > 2 * harmonics + 1 else "too-few-points"

    def explain(self, status: str) -> str:
        """One line for the user about a status other than "ok"."""
        dropped = f" ({self.n_dropped} dropped)" if self.n_dropped else ""
        points = f"{self.n_points} usable points{dropped}"
        points += f" at {self.n_epochs} times" if self.n_epochs < self.n_points else ""
        return {
            "too-few-points": f"{points} are too few for the model",
            "constant": "all the values are equal",
            "no-dips": "the points show no dip that is narrow beside the periods searched",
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
        return _take(self, rows)


def clean_curve(
    t: ArrayLike, y: ArrayLike, sigma: ArrayLike | None = None, band: ArrayLike | None = None
) -> LightCurve:
    """Convert, check and order one curve.

    A row is dropped, and counted, where its time, value, error or band is missing or infinite,
    or its error is not positive; but where many errors are so, all are left out instead.
    Only malformed arguments raise: see `LightCurve.status`.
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
        has_error = (_matching(errors, "sigma", len(time)) > 0) & (errors < np.inf)
        if np.sum(usable & ~has_error) > MOST_ROWS_WITHOUT_ERRORS * usable.sum():
            errors = None
        else:
            usable &= has_error
    codes, names = _number_bands(band, usable)
    curve = LightCurve(time, value, errors, codes, names)
    curve = _take(curve, _ordered_rows(curve, usable if band is None else usable & (codes >= 0)))
    step = _float32_step(curve.time, t)
    return replace(curve, time_resolution=step) if step else curve


def _matching(column: np.ndarray, name: str, length: int) -> np.ndarray:
    if column.shape != (length,):
        raise InputError(f"t has {length} values, but {name} has shape {column.shape}")
    return column


def _number_bands(band: ArrayLike | None, usable: Bools) -> tuple[Ints, tuple[str, ...]]:
    """A number for each row, or -1, and the sorted labels of the bands that have usable rows."""
    if band is None:
        return np.zeros(len(usable), np.int64), ()
    if np.ndim(band) == 0:
        return np.zeros(len(usable), np.int64), (_label(band),)
    labels = _matching(np.ma.asarray(band, dtype=object), "band", len(usable)).tolist()
    texts = {label: _label(label) for label in set(labels)}
    names = sorted({texts[label] for label in set(compress(labels, usable.tolist()))} - {""})
    if len(names) > MOST_BANDS:
        raise InputError(f"{len(names):,} bands are over the limit of {MOST_BANDS:,}")
    places = {name: place for place, name in enumerate(names)}
    numbers = {label: places.get(text, -1) for label, text in texts.items()}
    return np.fromiter(map(numbers.get, labels), np.int64, len(labels)), tuple(names)


def _label(band: object) -> str:
    if isinstance(band, float) and band.is_integer():  # A gap turns whole numbers into floats.
        band = int(band)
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
    time, value, band = curve.time[rows].copy(), curve.value[rows].copy(), curve.band[rows].copy()
    sigma = None if curve.sigma is None else curve.sigma[rows].copy()
    dropped = curve.n_dropped + curve.n_points - len(time)
    given = (np.arange(curve.n_points) if curve.given_rows is None else curve.given_rows)[rows]
    return replace(
        curve, time=time, value=value, sigma=sigma, band=band, n_dropped=dropped, given_rows=given
    )


def _float32_step(time: Floats, original: object) -> float:
    """The rounding of times that have been through float32, whatever their type is now."""
    # float32 fills 24 of the 53 bits.
    if any((part.view(np.int64) & (2**29 - 1)).any() for part in (time[:4], time)):
        return 0.0
    step = float(np.spacing(abs(time).max(initial=0.0))) * 2**29
    if getattr(getattr(original, "dtype", None), "type", None) is np.float32:
        return step
    # Round or evenly spaced times also fit in float32, but have lost nothing.
    fills_last_bit = step != 1 and np.fmod(time, 2 * step).any()
    return step if fills_last_bit and np.diff(time, 2).any() else 0.0
