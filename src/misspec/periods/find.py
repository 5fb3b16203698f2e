"""The period of one light curve."""

from dataclasses import replace
from functools import partial
from typing import Any

from misspec.arrays import Floats
from misspec.errors import InputError, unknown_choice
from misspec.periods import evidence
from misspec.periods.belief import general_belief
from misspec.periods.candidates import MOST_CANDIDATES, label_candidates, period_flags
from misspec.periods.curve import LightCurve, clean_curve
from misspec.periods.fits import fit_every_shape
from misspec.periods.grid import Frequencies, check_harmonics
from misspec.periods.harmonic_fit import HarmonicFit
from misspec.periods.least_squares import choose_weighting, default_grid, search_least_squares
from misspec.periods.period_error import frequency_error
from misspec.periods.posterior import Posterior, find_posterior
from misspec.periods.prior import load_prior
from misspec.periods.ranges import choose_range, is_coarse, own_frequencies
from misspec.periods.result import PeriodResult
from misspec.periods.sample import as_fluxes
from misspec.periods.scan import scan_power
from misspec.runtime.threads import thread_count

METHODS = ("evidence", "least-squares")
_USUAL_HARMONICS = (1, 3)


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
    weights: str = "auto",
    prior: Any = None,
    threads: int | None = None,
) -> PeriodResult:
    """Find the period of a light curve, with the odds that it is right.

    Args:
        t: Times in days, in any order.
        y: Magnitudes, or fluxes. Rows with a missing value are dropped and counted.
        sigma: Standard errors of y, if known. They need only be roughly right.
        band: Each row's band. Bands share the period and the phase.
        period_range: The shortest and longest period. Either may be None, for its default:
            0.04 days, and the lesser of 2000 days and the time that the data span.
        frequency: Frequencies to search instead, in cycles a day. Least squares returns one of
            them exactly; the evidence method refines the best.
        flux: True where y is a flux. The search also finds the periods of undeclared fluxes, but
            needs this for the best odds on sparse curves, and for a prior.
        method: "evidence" averages over the shapes of variable stars and has nothing to tune.
            "least-squares" takes the frequency whose harmonics fit best (Long 2017).
        harmonics: For least squares. By default 1, or 3 where they fit clearly better.
        weights: For least squares: "adaptive", "inverse-variance" or "equal". "auto" is
            adaptive, or equal without sigma.
        prior: "rrlyrae", or the result of `learn_prior`, or its file. A prior assumes that the
            star is likely to be of its class.
        threads: By default every core, or one inside another pool.

    Returns:
        The result. A curve that can have no period gets a `status` and NaNs, not an exception.
    """
    curve = clean_curve(t, y, sigma, band)
    distinct, threads = curve.without_repeats(), thread_count(threads)
    if flux not in (True, False):
        raise InputError(f"flux must be True or False, not {flux!r}")
    if method == "evidence":
        if harmonics is not None or weights != "auto":
            raise InputError('harmonics and weights are options of method="least-squares" only')
        curve, needed = distinct, evidence.FEWEST_HARMONICS
        prior = None if prior is None else load_prior(prior)
    elif method == "least-squares":
        if prior is not None:
            raise InputError('a prior is an option of method="evidence" only')
        needed = 1 if harmonics is None else check_harmonics(harmonics)
        choose_weighting(weights, curve, "adaptive")
    else:
        raise unknown_choice("method", method, METHODS)
    own = None if frequency is None else own_frequencies(frequency, period_range)
    periods = choose_range(period_range, own, curve.baseline)
    found = PeriodResult(
        curve, method, periods, bool(flux), distinct.status(needed, 1 / periods[0])
    )
    if found.status != "ok":
        return found

    grid = evidence.default_grid(curve.baseline, periods) if own is None else own
    posterior = find_posterior(distinct, grid, prior, bool(flux), threads)
    if method == "least-squares":
        found = _by_least_squares(found, posterior, own, harmonics, weights, threads)
    else:
        error = frequency_error(posterior.fits, posterior.row, posterior.inflation)
        found = replace(
            _with_peaks(found, posterior, posterior.frequency, posterior.probability, error),
            _spectrum=partial(_evidence_spectrum, curve, found.flux, grid),
            _model=partial(_evidence_cycle, curve, found.flux),
        )
    coarse = own is not None and is_coarse(own, curve.baseline)
    return replace(found, flags=(*found.flags, "coarse-grid")) if coarse else found


def _by_least_squares(
    found: PeriodResult,
    posterior: Posterior,
    own: Frequencies | None,
    harmonics: int | None,
    weights: str,
    threads: int,
) -> PeriodResult:
    """The published estimator's period, with the odds that the evidence gives to it."""
    curve, (shortest, longest) = found.curve, found.period_range
    usual = [count for count in _USUAL_HARMONICS if count == 1 or curve.n_points > 5 * count]
    tried = []
    for count in usual if harmonics is None else [harmonics]:
        grid = (
            default_grid(curve.baseline, 1 / longest, 1 / shortest, count) if own is None else own
        )
        search = search_least_squares(curve, grid, count, weights, own is None, threads)
        tried.append((HarmonicFit(curve, search.weights, count), search.frequency, grid))
    fit, peaks, grid = min(tried, key=lambda each: each[0].schwarz(each[1][0]))
    odds = posterior.chance_of_peaks(peaks)
    return replace(
        _with_peaks(found, posterior, peaks, odds, fit.frequency_error(peaks[0])),
        harmonics=fit.harmonics,
        _spectrum=partial(_harmonic_spectrum, fit, grid),
        _model=fit.cycle,
    )


def _with_peaks(
    found: PeriodResult, posterior: Posterior, peaks: Floats, odds: Floats, error: float
) -> PeriodResult:
    periods, baseline = found.period_range, found.curve.baseline
    candidates = label_candidates(
        peaks[:MOST_CANDIDATES], odds[:MOST_CANDIDATES], periods, baseline
    )
    period = candidates[0].period
    return replace(
        found,
        period=period,
        period_err=error * period**2,
        probability=posterior.chance_near(peaks[0]),
        false_alarm=posterior.false_alarm,
        class_probability=posterior.class_probability,
        flags=period_flags(period, error * period**2, periods, baseline),
        candidates=candidates,
    )


def _evidence_spectrum(curve: LightCurve, flux: bool, grid: Frequencies) -> tuple[Floats, Floats]:
    return grid[:], evidence.explained(general_belief(curve, flux).sample, grid)


def _evidence_cycle(curve: LightCurve, flux: bool, frequency: float) -> Floats:
    fits = fit_every_shape(general_belief(curve, flux), frequency)
    cycle = fits.cycle(fits.best)
    return as_fluxes(cycle, curve) if flux else cycle


def _harmonic_spectrum(fit: HarmonicFit, grid: Frequencies) -> tuple[Floats, Floats]:
    return grid[:], scan_power(fit.curve, fit.weights, grid, fit.harmonics, None)
