"""The published estimator (Long 2017): the frequency whose harmonics leave the least residual."""

from dataclasses import dataclass

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.errors import InputError, unknown_choice
from misspec.periods.curve import LightCurve
from misspec.periods.grid import Frequencies, Grid, search_grid
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.scans.peaks import highest_peaks, parabola_summit
from misspec.periods.signals.waves import harmonic_waves

WEIGHTINGS = ("auto", "equal", "inverse-variance", "adaptive")

_PEAKS = 32
# Each round of refinement looks this far to either side of a peak, in steps of the grid.
_REACHES = (1, 1 / 4, 1 / 32, 1 / 512)
_LONGEST_STEP = 3  # In reaches, where there is no summit in sight.
# Powers that agree to this many decimals are aliases, of which the lowest frequency leads.
_TIED_DECIMALS = 11


@dataclass(frozen=True)
class LeastSquaresSearch:
    """The highest peaks, best first, and how they were found.

    `weights` are relative, with the largest equal to 1. `delta` is the variance that adaptive
    weights add to sigma^2, and NaN for the others.
    """

    frequency: Floats
    power: Floats
    weights: Floats
    weighting: str
    delta: float


def default_grid(baseline: float, low: float, high: float, harmonics: int) -> Grid:
    """The paper's ten samples a peak, or five on the narrower peak of the last harmonic."""
    return search_grid(baseline, low, high, max(10, 5 * harmonics))


def search_least_squares(
    curve: LightCurve,
    frequencies: Frequencies,
    harmonics: int,
    weights: str = "auto",
    refine: bool = True,
    threads: int | None = None,
) -> LeastSquaresSearch:
    """Search a curve whose status is "ok". Without `refine`, the peaks are points of the grid.

    "auto" weights are adaptive, or equal where there are no errors.
    """
    weighting = choose_weighting(weights, curve, "adaptive")
    relative, delta = weigh(curve, weighting, frequencies, harmonics, refine, threads)
    power = scan_power(curve, relative, frequencies, harmonics, threads)
    peaks = _best_peaks(curve, relative, frequencies, power, harmonics, refine)
    return LeastSquaresSearch(*peaks, relative, weighting, delta)


def choose_weighting(weights: str, curve: LightCurve, given_errors: str) -> str:
    """Check the option, and settle "auto" as `given_errors`, or as equal without any."""
    if not isinstance(weights, str) or weights not in WEIGHTINGS:
        raise unknown_choice("weights", weights, WEIGHTINGS)
    if curve.sigma is not None:
        return given_errors if weights == "auto" else weights
    if weights not in ("auto", "equal"):
        raise InputError(f"weights={weights!r} needs the errors, sigma")
    return "equal"


def weigh(
    curve: LightCurve,
    weighting: str,
    frequencies: Frequencies,
    harmonics: int,
    refine: bool,
    threads: int | None,
) -> tuple[Floats, float]:
    """Relative weights, and Long's Delta-hat from the best equal-weight fit where it is used."""
    if weighting == "equal" or curve.sigma is None:
        return np.ones(curve.n_points), np.nan
    scatter, delta = curve.sigma, np.nan
    if weighting == "adaptive":
        first = search_least_squares(curve, frequencies, harmonics, "equal", refine, threads)
        delta = _misfit_variance(curve, curve.sigma, first.frequency[0], harmonics)
        scatter = np.hypot(scatter, np.sqrt(delta))
    return ((scatter.min() / scatter) ** 2).clip(1e-200), delta


def harmonic_design(curve: LightCurve, frequency: float, harmonics: int) -> Floats:
    """A row for each band's offset, then the cosine and sine of each harmonic about mid-time."""
    waves = harmonic_waves(curve.time - curve.middle, frequency, harmonics)
    return np.vstack([curve.band == np.arange(curve.n_bands)[:, None], waves])


def _misfit_variance(curve: LightCurve, sigma: Floats, frequency: float, harmonics: int) -> float:
    from misspec.weights.published import long_delta

    design = harmonic_design(curve, frequency, harmonics)
    residuals = curve.value - np.linalg.lstsq(design.T, curve.value)[0] @ design
    delta = float(long_delta(design[:, None], residuals[None], sigma[None])[0])
    # A singular design, as at a whole number of cycles between all the times, has no Delta-hat.
    return delta if np.isfinite(delta) else max(float(np.mean(residuals**2 - sigma**2)), 0.0)


def _best_peaks(
    curve: LightCurve,
    weights: Floats,
    frequencies: Frequencies,
    power: Floats,
    harmonics: int,
    refine: bool,
) -> tuple[Floats, Floats]:
    if not isinstance(frequencies, Grid):
        frequencies, rising = np.unique(frequencies, return_index=True)
        power = power[rising]
    index = highest_peaks(power, _PEAKS)
    if refine:
        frequency, height = _refine(curve, weights, frequencies, index, harmonics)
    else:
        frequency, height = frequencies[index], power[index]
    order = np.lexsort((frequency, -height.round(_TIED_DECIMALS)))
    return frequency[order], height[order]


def _refine(
    curve: LightCurve, weights: Floats, frequencies: Frequencies, index: Ints, harmonics: int
) -> tuple[Floats, Floats]:
    """Climb each peak by ever narrower parabolas, staying between its neighbours on the grid."""
    low = frequencies[np.maximum(index - 1, 0)]
    high = frequencies[np.minimum(index + 1, len(frequencies) - 1)]
    centre, trials, heights = frequencies[index], [], []
    for reach in _REACHES:
        width = reach * (high - low) / 2
        centre = np.minimum(np.maximum(centre, low + width), high - width)
        trials.append(np.clip([centre - width, centre, centre + width], low, high))
        heights.append(scan_power(curve, weights, trials[-1].ravel(), harmonics, 1).reshape(3, -1))
        centre = centre + width * parabola_summit(*heights[-1]).clip(-_LONGEST_STEP, _LONGEST_STEP)
    trials.append(np.clip([centre], low, high))
    heights.append(scan_power(curve, weights, trials[-1][0], harmonics, 1)[None])
    best = np.concatenate(heights).argmax(axis=0), np.arange(len(index))
    return np.concatenate(trials)[best], np.concatenate(heights)[best]
