"""A learned prior: one class of star's shapes, periods, amplitudes and colours, and its file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.background import Background
from misspec.periods.evidence.hypothesis import ColourPrior, Hypothesis
from misspec.periods.evidence.scaled_curve import standardise
from misspec.periods.evidence.signal_prior import AmplitudePrior
from misspec.periods.settings import BUDGET, PRIORS
from misspec.periods.signals.population import Population
from misspec.periods.signals.shape import MODES, PHASES
from misspec.runtime.records import lazy

# Entry k turns a file's content of version k + 1 into the next, so that every older prior opens.
_MIGRATIONS: tuple[Callable[[dict[str, object]], dict[str, object]], ...] = ()
FORMAT, VERSION = "misspec-prior", 1 + len(_MIGRATIONS)
SHIPPED = ("rrlyrae",)
HARMONICS = 40  # Kept of each shape: enough for eclipses of a thirtieth of a cycle.
_LARGEST_FILE = 20_000_000
_LARGEST_LOG_AMPLITUDE = 15.0  # Keeps values in absurd units from overflowing the fits.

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

    @lazy
    def population(self) -> Population:
        spectrum = np.zeros((*self.harmonics.shape[:2], HARMONICS + 1), complex)
        spectrum[..., 1:] = self.harmonics @ [1, -1j]
        shapes = np.fft.irfft(spectrum, PHASES) * (PHASES / 2)
        weight = self.weight / self.weight.sum()
        return Population(
            names=(self.name or "learned",) * len(shapes),
            has_dips=(False,) * len(shapes),
            shapes=shapes,
            weight=weight,
            roughness=self.roughness,
            stretch=np.zeros(len(shapes)),
            log_period=self.log_period,
            any_period=np.full(len(shapes), PRIORS.class_any_period),
        )

    def hypothesis(
        self, curve: LightCurve, flux: bool, background: Background, less: Floats | float = 0.0
    ) -> Hypothesis:
        """What the class implies for this curve. A band of another name may be any of them."""
        own, known = self._match(curve)
        ratios = self.log_ratio[:, 0]
        usual, doubt = ratios.mean(), PRIORS.band_spread
        if curve.n_bands == 1:  # Who observes in one band picks one where stars vary well.
            usual, doubt = (usual + ratios.max()) / 2, PRIORS.lone_band_spread * doubt
        log_ratio, band_sd = np.full(curve.n_bands, usual), np.full(curve.n_bands, doubt)
        log_ratio[own], band_sd[own] = self.log_ratio[known].T
        scaled = standardise(curve, flux, log_ratio, band_sd, less)
        if scaled.curve.n_bands < curve.n_bands:
            raise InputError(f"a prior can be used with at most {BUDGET.most_fitted_bands} bands")
        mean, sd = np.array(self.log_amplitude.T, order="C")
        expected = mean[:, None] + log_ratio - np.log(scaled.scale)
        expected = expected.clip(-_LARGEST_LOG_AMPLITUDE, _LARGEST_LOG_AMPLITUDE)
        amplitudes, colours = AmplitudePrior(expected, sd, band_sd), None
        if not scaled.in_magnitudes:  # Their unit is unknown, so the values' size says nothing.
            amplitudes = AmplitudePrior(0 * expected, np.ones(len(sd)), band_sd)
        elif len(own) > 1:
            colours = ColourPrior(own, self.colour[known], self.colour_cov[np.ix_(known, known)])
        return Hypothesis(
            scaled,
            self.population,
            background,
            amplitudes,
            PRIORS.class_upside_down,
            is_learned=True,
            colours=colours,
        )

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
    return _parse((files("misspec.periods.priors") / f"{name}.json").read_bytes(), name)


def _parse(text: bytes, source: str) -> Prior:
    try:
        content = json.loads(text)
        if content["format"] != FORMAT:
            raise ValueError("its format has another name")
        if content["version"] not in range(1, VERSION + 1):
            raise ValueError(f"it has version {content['version']}, so needs a newer misspec")
        for migrate in _MIGRATIONS[content["version"] - 1 :]:
            content = migrate(content)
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
