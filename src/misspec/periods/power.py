"""The periodogram."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import InputError
from misspec.io.values import is_from
from misspec.periods.curve import LightCurve, clean_curve
from misspec.periods.grid import as_frequencies, check_harmonics, frequency_limits
from misspec.periods.scans.harmonics import scan_power
from misspec.periods.searches.least_squares import choose_weighting, weigh


def periodogram(
    t: ArrayLike,
    y: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    frequency: ArrayLike,
    harmonics: int = 1,
    weights: str = "auto",
    band: ArrayLike | None = None,
    threads: int | None = None,
) -> Floats:
    """The share of the variance that a constant and a few harmonics explain, at each frequency.

    Parameters
    ----------
    t, y : array-like
        Times, in any order, and values. Dates, astropy times and quantities count in days.
    sigma : array-like or float, optional
        The standard deviation of each value.
    frequency : array-like
        Cycles per unit of time, of any shape and spacing. An even spacing is the quickest.
    harmonics : int
        The number of sinusoids, from 1 (the floating-mean Lomb-Scargle periodogram) to 20.
    weights : {"auto", "equal", "inverse-variance", "adaptive"}
        "auto" is 1/sigma^2, or equal without sigma. "adaptive" is Long's 1/(sigma^2 + Delta),
        with Delta from the best equal-weight fit among these frequencies, so it scans twice.
    band : array-like, optional
        A label for each point. Each band has its own constant, and all share the harmonics.
    threads : int, optional
        By default every core, or one inside a pool of workers.

    Returns
    -------
    ndarray
        1 - RSS(frequency)/RSS(constant), between 0 and 1, in the shape of `frequency`.

    Raises
    ------
    InputError
        For bad options, too few points, equal values, or float32 times too coarse for the grid.

    Notes
    -----
    Rows with a missing entry or an error that is not positive are dropped, with a warning that
    counts them. To find a period, use `find_period`, which chooses the grid and weighs aliases.
    """
    _check_units(t, frequency)
    curve = clean_curve(t, y, sigma, band)
    return curve_power(curve, frequency, harmonics, weights, threads)


def curve_power(
    curve: LightCurve,
    frequency: ArrayLike,
    harmonics: int,
    weights: str,
    threads: int | None,
    fit_offsets: bool = True,
) -> Floats:
    """`periodogram` of a clean curve, with or without the constants."""
    harmonics = check_harmonics(harmonics)
    weighting = choose_weighting(weights, curve, "inverse-variance")
    frequencies = as_frequencies(frequency)
    if len(frequencies) == 0:
        return np.empty(np.shape(frequency))
    status = curve.status(harmonics, max(map(abs, frequency_limits(frequencies))))
    if status != "ok":
        raise InputError(f"there is no periodogram: {curve.explain(status)}")
    if curve.n_dropped:
        warnings.warn(
            f"dropped {curve.n_dropped} of {curve.n_dropped + curve.n_points} rows, "
            "for a missing entry or an error that is not positive",
            stacklevel=3,
        )
    relative, _ = weigh(curve, weighting, frequencies, harmonics, False, threads)
    power = scan_power(curve, relative, frequencies, harmonics, threads, fit_offsets=fit_offsets)
    return power.reshape(np.shape(frequency))


def _check_units(t: ArrayLike, frequency: ArrayLike) -> None:
    """Units are converted to days, which would surprise where only one side has any."""
    t_unit, unit = (getattr(x, "unit", 0) if is_from(x, "astropy") else 0 for x in (t, frequency))
    if t_unit and not unit and t_unit != "d":
        raise InputError(f"t is in {t_unit}, so frequency needs a unit too")
    if unit and not t_unit and unit != "1/d" and np.asarray(t).dtype.kind in "fiu":
        raise InputError(f"frequency is in {unit}, so t needs a unit too")
