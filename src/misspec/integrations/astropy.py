"""misspec's scan as a method of astropy's `LombScargle`. Importing this module registers it.

    import misspec.integrations.astropy
    LombScargle(t, y, dy, nterms=3).autopower(method="misspec_chi2")

astropy passes `nterms` only to methods whose name ends in "chi2"; "misspec" is the same method
for one term. Both take any grid, and `method_kwds={"threads": 1}`.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from misspec.arrays import Floats
from misspec.errors import import_extra, unknown_choice
from misspec.periods.curve import clean_curve
from misspec.periods.power import curve_power

NORMALIZATIONS = ("standard", "model", "log", "psd")


def lombscargle(
    t: ArrayLike,
    y: ArrayLike,
    dy: ArrayLike | None = None,
    *,
    frequency: ArrayLike,
    nterms: int = 1,
    normalization: str = "standard",
    fit_mean: bool = True,
    center_data: bool = True,
    threads: int | None = None,
) -> Floats:
    """What astropy's exact "chi2" method gives, with its arguments."""
    if normalization not in NORMALIZATIONS:
        raise unknown_choice("normalization", normalization, NORMALIZATIONS)
    curve = clean_curve(t, y, dy)
    weights = np.ones(curve.n_points) if curve.sigma is None else curve.sigma**-2
    if curve.n_points and (center_data or fit_mean):
        curve = replace(curve, value=curve.value - np.average(curve.value, weights=weights))
    power = curve_power(curve, frequency, nterms, "auto", threads, fit_mean)
    with np.errstate(divide="ignore"):
        if normalization == "model":
            return power / (1 - power)
        if normalization == "log":
            return -np.log1p(-power)
    return power * (weights @ curve.value**2 / 2) if normalization == "psd" else power


import_extra(
    "astropy.timeseries.periodograms.lombscargle.implementations.main",
    "astro",
    "The LombScargle method",
).METHODS.update(misspec=lombscargle, misspec_chi2=lombscargle)
