"""The period of one light curve."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError, unknown_choice
from misspec.periods.candidates import MOST_CANDIDATES, label_candidates, period_flags
from misspec.periods.curve import LightCurve, clean_curve
from misspec.periods.evidence import scan_power
from misspec.periods.fits import T
from misspec.periods.grid import Frequencies, as_frequencies, check_harmonics, frequency_limits, search_grid
from misspec.periods.posterior import weigh
from misspec.periods.prior import Prior, load_prior
from misspec.periods.result import PeriodResult
from misspec.periods.sample import as_fluxes, as_magnitudes, is_logarithmic
from misspec.runtime.threads import thread_count

METHODS = ("evidence", "least-squares")
SHORTEST_PERIOD, LONGEST_PERIOD = 0.04, 2000.0  # Days: from delta Scuti stars to Miras.


def find_period(
    t: Any,
    y: Any,
    sigma: Any = None,
    *,
    band: Any = None,
    period_range: tuple[float | None, float | None] | None = None,
    frequency: Any = None,
    flux: bool = False,
    method: str = "evidence",
    harmonics: int | None = None,
    weights: Any = "auto",
    prior: Any = None,
    threads: int | None = None,
) -> PeriodResult:
    prior = None if prior is None else load_prior(prior)
    curve = clean_curve(t, y, sigma, band).without_repeats()
    low, high = period_range or (None, None)
    high = high or min(LONGEST_PERIOD, curve.baseline)
    period_range = (low or SHORTEST_PERIOD, high)
    found = PeriodResult(curve, method, period_range, flux, curve.status(2, 1 / period_range[0]))
    if found.status != "ok":
        return found
    grid = search_grid(curve.baseline, 1 / period_range[1], 1 / period_range[0], T["spp"])
    magnitudes = as_magnitudes(curve) if flux else curve
    post = weigh(magnitudes, grid, prior, not flux or is_logarithmic(curve), threads)
    candidates = label_candidates(post.frequency[:MOST_CANDIDATES], post.probability[:MOST_CANDIDATES], period_range, curve.baseline)
    period = candidates[0].period
    err = post.fits.summary[post.row, 4] ** 0.5 * period**2
    T["last"] = post
    return replace(found, period=period, period_err=err, probability=post.chance_near(post.frequency[0]), false_alarm=post.false_alarm, class_probability=post.class_probability, candidates=candidates, flags=period_flags(period, err, period_range, curve.baseline), _spectrum=partial(scan_power, magnitudes, grid))
