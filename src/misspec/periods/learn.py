"""Learning a prior from the light curves of one class of star."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from misspec.arrays import Floats, Ints
from misspec.errors import InputError
from misspec.io.values import as_floats
from misspec.periods.curve import LightCurve, clean_curve
from misspec.periods.find import find_period
from misspec.periods.grid import search_grid
from misspec.periods.priors.prior import HARMONICS, Prior
from misspec.periods.searches.by_evidence import find_best_shape
from misspec.periods.searches.search import MethodOptions, SearchTask
from misspec.periods.signals.shape import MODES, PHASES
from misspec.runtime.threads import map_threads
from misspec.weights.losses import NORMAL_QUARTILE

Columns = tuple[ArrayLike, ArrayLike, ArrayLike | None, ArrayLike | None]
Spectra = NDArray[np.complex128]

FEWEST_STARS = 5
_FEWEST_POINTS = 10
_CONFIDENT = 0.9  # The probability that a detection needs, for its star to be learned from.
_FALSE_ALARM = 0.05
_PERIOD_SLACK = 5e-4  # Catalogues round periods; this is under the gap to a yearly alias.
_STARS_PER_SHAPE, _MOST_SHAPES = 12, 16
_LAGS = 256
# No spread is taken as less than these, so that a small or uniform sample is not over-learned.
_LEAST_PERIOD_SD, _LEAST_AMPLITUDE_SD, _LEAST_RATIO_SD = 0.05, 0.1, 0.04
_LEAST_ROUGHNESS, _LEAST_COLOUR_SD = 0.04, 0.02


class _Star(NamedTuple):
    log_period: float
    spectrum: Spectra  # Complex amplitudes of the harmonics of a shape with variance 1.
    band_names: tuple[str, ...]
    log_amplitude: Floats
    magnitude: Floats


def learn_from_curves(
    curves: Iterable[Columns],
    periods: ArrayLike | None = None,
    *,
    period_range: tuple[float | None, float | None] | None = None,
    flux: bool = False,
    name: str = "",
    credit: str = "",
    threads: int | None = None,
) -> Prior:
    """Learn the shapes, periods, amplitudes and colours that some stars have in common.

    Args:
        curves: For each star, the arguments (t, y, sigma, band) of `find_period`.
        periods: One for each star; NaN leaves the star out. With None, each star is searched
            within `period_range`, and those with a confident period are learned from.
        flux: Whether y is a flux and not a magnitude.
        name, credit: Kept in the prior, to say what it describes and whose data it came from.
    """
    listed = list(curves)
    if periods is None:

        def detect(curve: Columns) -> float:
            t, y, sigma, band = curve
            found = find_period(
                t, y, sigma, band=band, period_range=period_range, flux=flux, threads=1
            )
            sure = found.probability >= _CONFIDENT and found.false_alarm <= _FALSE_ALARM
            return found.period if sure and not found.flags else np.nan

        periods = map_threads(detect, listed, threads)
    elif period_range is not None:
        raise InputError("period_range only applies where no periods are given")
    periods = as_floats(periods, "periods")
    if periods.shape != (len(listed),):
        raise InputError(f"there are {len(listed)} curves, but periods has shape {periods.shape}")
    if (periods <= 0).any() or np.isinf(periods).any():
        raise InputError("periods must be positive and finite")

    def describe(index: int) -> _Star | None:
        return _describe(clean_curve(*listed[index]).without_repeats(), periods[index], flux)

    described = map_threads(describe, np.flatnonzero(~np.isnan(periods)).tolist(), threads)
    stars = [star for star in described if star is not None]
    if len(stars) < FEWEST_STARS:
        raise InputError(
            f"a prior needs {FEWEST_STARS} stars with a known or confident period and "
            f"{_FEWEST_POINTS} points each, but only {len(stars)} of {len(listed)} have that"
        )
    return _summarise(stars, name, credit)


def _describe(curve: LightCurve, period: float, flux: bool) -> _Star | None:
    """The star's best fit near its period, or None where it shows no variation there."""
    if curve.n_points < _FEWEST_POINTS or curve.status(2, 1 / period) != "ok":
        return None
    reach = min(max(_PERIOD_SLACK / period, 0.25 / curve.baseline), 0.1 / period)
    grid = search_grid(curve.baseline, 1 / period - reach, 1 / period + reach, 10)
    task = SearchTask(curve, flux, (1 / grid[-1], 1 / grid[0]), grid, 1)
    found = find_best_shape(task, MethodOptions()).posterior
    if found.false_alarm > _FALSE_ALARM:
        return None
    cycle = found.fit.cycle()
    amplitude = cycle.std(axis=1)
    shape = np.diff(curve.band_edges) @ (cycle / amplitude[:, None])
    spectrum = np.fft.rfft(shape / shape.std())[1 : HARMONICS + 1] * (2 / PHASES)
    names = curve.band_names or ("",)
    return _Star(np.log(period), spectrum, names, np.log(amplitude), cycle.mean(axis=1))


def _summarise(stars: list[_Star], name: str, credit: str) -> Prior:
    every_name = [band for star in stars for band in star.band_names]
    names = sorted({band for band in every_name if every_name.count(band) >= FEWEST_STARS})
    names = names or sorted(set(every_name))
    by_band = np.full((2, len(stars), len(names)), np.nan)
    for row, star in enumerate(stars):
        for column, band in enumerate(star.band_names):
            if band in names:
                by_band[:, row, names.index(band)] = (
                    star.log_amplitude[column],
                    star.magnitude[column],
                )
    seen = ~np.isnan(by_band[0]).all(axis=1)
    stars, by_band = [star for star, ok in zip(stars, seen, strict=True) if ok], by_band[:, seen]
    log_amplitude, log_ratio, ratio_misfit = _star_and_band_effects(by_band[0])
    _, colour, colour_misfit = _star_and_band_effects(by_band[1])
    ratio_sd = np.hypot(np.sqrt(np.diag(_covariance(ratio_misfit))), _LEAST_RATIO_SD)

    traits = np.column_stack([[star.log_period for star in stars], log_amplitude])
    group, spectra = _cluster(np.array([star.spectrum for star in stars]), traits)
    members = [group == label for label in np.unique(group)]
    shapes, roughness = zip(*(_mean_and_modes(spectra[rows]) for rows in members), strict=True)
    means = np.array([traits[rows].mean(axis=0) for rows in members])
    sds = np.hypot(
        [traits[rows].std(axis=0) for rows in members], [_LEAST_PERIOD_SD, _LEAST_AMPLITUDE_SD]
    )
    arrays = {
        "weight": np.mean(members, axis=1),
        "harmonics": np.stack([np.real(shapes), -np.imag(shapes)], axis=-1),
        "roughness": np.array(roughness),
        "log_period": np.column_stack([means[:, 0], sds[:, 0]]),
        "log_amplitude": np.column_stack([means[:, 1], sds[:, 1]]),
        "log_ratio": np.column_stack([log_ratio, ratio_sd]),
        "colour": colour,
        "colour_cov": _covariance(colour_misfit) + _LEAST_COLOUR_SD**2 * np.eye(len(names)),
    }
    rounded = {
        key: array.round(4 if key == "harmonics" else 7) + 0.0 for key, array in arrays.items()
    }
    return Prior(name, credit, len(stars), tuple(names), **rounded)


def _star_and_band_effects(table: Floats) -> tuple[Floats, Floats, Floats]:
    """Split (stars, bands), which has gaps, into a term for each star, each band, and the rest."""
    band = np.zeros(table.shape[1])
    for _ in range(20):
        star = np.nanmean(table - band, axis=1)
        band = np.nanmedian(table - star[:, None], axis=0)
        band -= band.mean()
    return star, band, table - star[:, None] - band


def _covariance(misfit: Floats) -> Floats:
    """Of the columns, with gaps, and with each held to four robust standard deviations."""
    limit = 4 * np.nanmedian(abs(misfit), axis=0) / NORMAL_QUARTILE
    filled = np.nan_to_num(np.clip(misfit, -limit, limit))
    filled /= np.sqrt((~np.isnan(misfit)).sum(axis=0))
    return filled.T @ filled


def _cluster(spectra: Spectra, traits: Floats) -> tuple[Ints, Spectra]:
    """K-means on shape, period and amplitude, with each shape turned to match its group's."""
    count = int(np.clip(len(spectra) // _STARS_PER_SHAPE, 1, _MOST_SHAPES))
    # One unit of distance is a fifth of the rms in shape, 10% in period or 20% in amplitude.
    spectra, traits = spectra * (5 / np.sqrt(2)), traits / [0.1, 0.2]
    seeds = np.argsort(traits[:, 0])[((np.arange(count) + 0.5) * len(spectra) / count).astype(int)]
    shapes, places = spectra[seeds], traits[seeds]
    for _ in range(30):
        distance, lag = np.empty((2, len(shapes), len(spectra)))
        for label, (shape, place) in enumerate(zip(shapes, places, strict=True)):
            products = np.pad(spectra * shape.conj(), ((0, 0), (1, 0)))
            overlap = np.fft.irfft(products, _LAGS) * (_LAGS / 2)
            lag[label] = overlap.argmax(axis=1) / _LAGS
            distance[label] = (abs(shape) ** 2).sum() - 2 * overlap.max(axis=1)
            distance[label] += ((traits - place) ** 2).sum(axis=1)
        group = distance.argmin(axis=0)
        turn = np.outer(lag[group, np.arange(len(group))], np.arange(1, HARMONICS + 1))
        turned = spectra * np.exp(2j * np.pi * turn)
        shapes = np.array([turned[group == label].mean(axis=0) for label in np.unique(group)])
        places = np.array([traits[group == label].mean(axis=0) for label in np.unique(group)])
    return group, turned * (np.sqrt(2) / 5)


def _mean_and_modes(spectra: Spectra) -> tuple[Spectra, float]:
    """A group's mean spectrum and principal modes, and the roughness that covers the rest."""
    mean = spectra.mean(axis=0)
    deviations = np.vstack([spectra - mean, np.zeros((MODES, HARMONICS))]).view(np.float64)
    _, sizes, directions = np.linalg.svd(deviations / np.sqrt(len(spectra)), full_matrices=False)
    modes = np.ascontiguousarray(sizes[:MODES, None] * directions[:MODES]).view(complex)
    rest = (sizes[MODES:] ** 2).sum() / 2 / (np.pi**2 / 6)
    unit = mean / np.sqrt((abs(mean) ** 2).sum() / 2)
    return np.vstack([unit, modes]), float(np.sqrt(rest + _LEAST_ROUGHNESS**2))
