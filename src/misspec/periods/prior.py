"""A learned prior: one class of star's shapes, periods, amplitudes and colours, and its file."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from os import PathLike
from pathlib import Path

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.periods.belief import BAND_SPREAD, Belief
from misspec.periods.curve import LightCurve
from misspec.periods.fits import Fits
from misspec.periods.population import MODES, PHASES, Population
from misspec.periods.sample import standardise

FORMAT, VERSION = "misspec-prior", 1
SHIPPED = ("rrlyrae",)
HARMONICS = 40  # Kept of each shape: enough for eclipses of a thirtieth of a cycle.
_STRAYS = 0.02  # The share of the class with periods unlike any that it was learned from.
_ANY_COLOUR = 0.5  # The scatter, in magnitudes, of the colours of stars at large.
_OTHER_COLOURS = 0.1  # The chance that dust or another survey's filters have moved the colours.
_LARGEST_FILE = 20_000_000

# Each array of a prior, and its shape: s counts the shapes and b the bands.
_ARRAYS = {
    "weight": ("s",),
    "harmonics": ("s", 1 + MODES, HARMONICS, 2),
    "roughness": ("s",),
    "log_period": ("s", 2),
    "log_amplitude": ("s", 2),
    "log_ratio": ("b", 2),
    "colour": ("b",),
    "colour_cov": ("b", "b"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Prior:
    """What `learn_prior` found out about a class of stars. Pass it, or its file, as `prior=`.

    Pairs hold a mean and a standard deviation. An amplitude is the root mean square of the
    variation in magnitudes; a band's is the star's times the band's ratio.
    """

    name: str
    credit: str
    n_stars: int
    band_names: tuple[str, ...]
    weight: Floats
    harmonics: Floats  # Cosine and sine coefficients of each shape and of its modes.
    roughness: Floats
    log_period: Floats
    log_amplitude: Floats
    log_ratio: Floats
    colour: Floats  # Each band's mean magnitude, up to a constant.
    colour_cov: Floats

    def __repr__(self) -> str:
        return f"Prior({self.name!r}, {self.n_stars} stars, bands {self.band_names})"

    @cached_property
    def population(self) -> Population:
        spectrum = np.zeros((*self.harmonics.shape[:2], HARMONICS + 1), complex)
        spectrum[..., 1:] = self.harmonics @ [1, -1j]
        shapes = np.fft.irfft(spectrum, PHASES) * (PHASES / 2)
        strays = np.full(len(shapes), _STRAYS)
        weight = self.weight / self.weight.sum()
        return Population(shapes, weight, self.roughness, 0 * weight, self.log_period, strays)

    def belief(self, curve: LightCurve, flux: bool) -> Belief:
        """What the class implies for this curve. A band of another name may be any of them."""
        own, known = self._match(curve)
        usual, doubt = self.log_ratio[:, 0].mean(), BAND_SPREAD
        if curve.n_bands == 1:  # Who observes in one band picks one where stars vary well.
            usual, doubt = (usual + self.log_ratio[:, 0].max()) / 2, 0.75 * doubt
        log_ratio, spread = np.full(curve.n_bands, usual), np.full(curve.n_bands, doubt)
        log_ratio[own], spread[own] = self.log_ratio[known].T
        sample = standardise(curve, flux, log_ratio, spread)
        mean, sd = np.array(self.log_amplitude.T, order="C")
        expected = np.clip(mean[:, None] + log_ratio - np.log(sample.scale), -15, 15)
        if (
            not sample.in_magnitudes
        ):  # The unit of the values is unknown, so their size says nothing.
            expected, sd = 0 * expected, np.ones(len(sd))
        return Belief(self.population, sample, expected, sd, spread, upside_down=1e-9)

    def log_colour_odds(self, fits: Fits) -> Floats:
        """How much likelier each fit's colours are for this class than for any star."""
        sample = fits.belief.sample
        own, known = self._match(sample.curve)
        if len(own) < 2 or not sample.in_magnitudes:
            return np.zeros(len(fits.shape))
        contrasts = np.linalg.qr(np.ones((len(own), 1)), mode="complete")[0][:, 1:]
        gap = (fits.offsets()[:, own] - self.colour[known]) @ contrasts
        measured = (fits.offset_cov * np.outer(sample.scale, sample.scale))[:, own][:, :, own]
        cov = contrasts.T @ (measured + self.colour_cov[np.ix_(known, known)]) @ contrasts
        distance = (gap * np.linalg.solve(cov, gap[..., None])[..., 0]).sum(axis=1)
        log_odds = -0.5 * (distance + np.linalg.slogdet(cov / _ANY_COLOUR**2)[1])
        return np.logaddexp(log_odds + np.log1p(-_OTHER_COLOURS), np.log(_OTHER_COLOURS))

    def to_json(self) -> str:
        """The text of the prior's file."""
        header = {"format": FORMAT, "version": VERSION, "name": self.name, "credit": self.credit}
        header |= {"n_stars": self.n_stars, "band_names": self.band_names}
        content = header | {name: getattr(self, name).tolist() for name in _ARRAYS}
        lines = (
            f'"{key}": {json.dumps(item, separators=(",", ":"))}' for key, item in content.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | PathLike[str]) -> None:
        """Write the prior as JSON, which holds only numbers and names."""
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def _match(self, curve: LightCurve) -> tuple[Ints, Ints]:
        """The bands that the curve and the prior share, as numbered by each."""
        names = curve.band_names or ("",)
        own = [b for b, name in enumerate(names) if name in self.band_names]
        return np.array(own, int), np.array([self.band_names.index(names[b]) for b in own], int)


def load_prior(source: "Prior | str | PathLike[str]") -> Prior:
    """A shipped prior by its name, or a learned one from its file."""
    if isinstance(source, Prior):
        return source
    if not isinstance(source, str | PathLike):
        raise InputError(f"prior must be a name, a path or a learned prior, not {source!r}")
    if source in SHIPPED:
        return _shipped(source)
    path = Path(source)
    if not path.is_file():
        raise InputError(f"prior {str(source)!r} is neither a file nor one of {', '.join(SHIPPED)}")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is not a prior: it is far too large")
    return _parse(path.read_bytes(), str(path))


@cache
def _shipped(name: str) -> Prior:
    return _parse((files("misspec.periods") / "priors" / f"{name}.json").read_bytes(), name)


def _parse(text: bytes, source: str) -> Prior:
    try:
        content = json.loads(text)
        if content["format"] != FORMAT:
            raise ValueError("its format has another name")
        if content["version"] != VERSION:
            raise ValueError(f"it has version {content['version']}, so needs a newer misspec")
        names = tuple(map(str, content["band_names"]))
        arrays = {name: np.array(content[name], dtype=np.float64) for name in _ARRAYS}
        _check(arrays, {"s": len(arrays["weight"]), "b": len(names)})
        name, credit, stars = str(content["name"]), str(content["credit"]), int(content["n_stars"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{source} cannot be read as a prior: {reason}") from error
    return Prior(name, credit, stars, names, **arrays)


def _check(arrays: dict[str, Floats], sizes: dict[object, int]) -> None:
    for name, axes in _ARRAYS.items():
        array = arrays[name]
        if array.shape != tuple(sizes.get(axis, axis) for axis in axes) or not array.size:
            raise ValueError(f"{name} has the wrong shape")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
    widths = [arrays[name][:, 1] for name in ("log_period", "log_amplitude", "log_ratio")]
    variances = np.linalg.eigvalsh(arrays["colour_cov"])
    if np.concatenate([arrays["weight"], variances, *widths]).min() <= 0:
        raise ValueError("its weights and spreads must be positive")
