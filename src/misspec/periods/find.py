"""The period of one light curve."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from typing import NamedTuple, TypedDict, Unpack

from numpy.typing import ArrayLike

from misspec.errors import InputError, unknown_choice
from misspec.periods.curve import LightCurve, clean_curve
from misspec.periods.inference.candidates import MOST_CANDIDATES, label_candidates, period_flags
from misspec.periods.priors.prior import Prior, load_prior
from misspec.periods.ranges import PeriodRange, choose_range, is_coarse, own_frequencies
from misspec.periods.result import PeriodResult
from misspec.periods.searches.by_evidence import ByEvidence
from misspec.periods.searches.by_least_squares import ByLeastSquares
from misspec.periods.searches.by_transit import ByTransit
from misspec.periods.searches.search import MethodOptions, SearchMethod, SearchOutcome, SearchTask
from misspec.periods.signals.shape import Shape, checked_shapes
from misspec.runtime.threads import thread_count

METHODS: dict[str, Callable[[MethodOptions, LightCurve], SearchMethod]] = {
    "evidence": ByEvidence,
    "least-squares": ByLeastSquares,
    "transit": ByTransit,
}


class PeriodOptions(TypedDict, total=False):
    """The keywords of `find_period`."""

    band: ArrayLike | None
    period_range: PeriodRange | None
    frequency: ArrayLike | None
    flux: bool
    method: str
    harmonics: int | None
    weights: str
    prior: Prior | str | PathLike[str] | None
    shapes: Iterable[Shape] | None
    threads: int | None


class PreparedSearch(NamedTuple):
    method: SearchMethod
    task: SearchTask
    blank: PeriodResult  # With the status, and nothing found yet.


def find_period(
    t: ArrayLike,
    y: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    band: ArrayLike | None = None,
    period_range: PeriodRange | None = None,
    frequency: ArrayLike | None = None,
    flux: bool = False,
    method: str = "evidence",
    harmonics: int | None = None,
    weights: str = "auto",
    prior: Prior | str | PathLike[str] | None = None,
    shapes: Iterable[Shape] | None = None,
    threads: int | None = None,
) -> PeriodResult:
    """Find the period of a light curve, with the odds that it is right.

    Args:
        t: Times in days, in any order.
        y: Magnitudes, or fluxes. Rows with a missing value are dropped and counted.
        sigma: Standard errors of y, if known. They need only be roughly right.
        band: Each row's band. Bands share the period and the phase.
        period_range: The shortest and longest period. Either may be None, for its default:
            what the cadence resolves (0.04 days on a sparse curve), and the baseline.
        frequency: Frequencies to search instead, in cycles a day. Least squares returns one of
            them exactly; the evidence method refines the best.
        flux: True where y is a flux. The search also finds the periods of undeclared fluxes, but
            needs this for the best odds on sparse curves, and for a prior.
        method: "evidence" averages over the shapes of variable stars and has nothing to tune.
            "least-squares" takes the frequency whose harmonics fit best (Long 2017).
            "transit" looks for narrow dips alone, and takes everything else as background.
        harmonics: For least squares. By default 1, or 3 where they fit clearly better.
        weights: For least squares: "adaptive", "inverse-variance" or "equal". "auto" is
            adaptive, or equal without sigma.
        prior: "rrlyrae", or the result of `learn_prior`, or its file. A prior assumes that the
            star is likely to be of its class.
        shapes: Kinds of signal to try beside the usual ones: instances of `Shape`.
        threads: By default every core, or one inside another pool.

    Returns:
        The result. A curve that can have no period gets a `status` and NaNs, not an exception.
    """
    search = prepare_search(
        t,
        y,
        sigma,
        band=band,
        period_range=period_range,
        frequency=frequency,
        flux=flux,
        method=method,
        harmonics=harmonics,
        weights=weights,
        prior=prior,
        shapes=shapes,
        threads=threads,
    )
    if search.blank.status != "ok":
        return search.blank
    outcome = search.method.search(search.task)
    return (
        with_outcome(search.blank, outcome) if outcome else replace(search.blank, status="no-dips")
    )


def prepare_search(
    t: ArrayLike, y: ArrayLike, sigma: ArrayLike | None, **options: Unpack[PeriodOptions]
) -> PreparedSearch:
    """Check the options, clean the curve and choose the range."""
    for name in options.keys() - PeriodOptions.__optional_keys__:
        raise unknown_choice("an option", name, PeriodOptions.__annotations__)
    curve, threads = clean_curve(t, y, sigma, options.get("band")), options.get("threads")
    flux, name, prior = (
        options.get("flux", False),
        options.get("method", "evidence"),
        options.get("prior"),
    )
    if flux not in (True, False):
        raise InputError(f"flux must be True or False, not {flux!r}")
    if not isinstance(name, str) or name not in METHODS:
        raise unknown_choice("method", name, METHODS)
    chosen = MethodOptions(
        options.get("harmonics"),
        options.get("weights", "auto"),
        None if prior is None else load_prior(prior),
        checked_shapes(options.get("shapes")),
    )
    method = METHODS[name](chosen, curve)
    curve, period_range, frequency = (
        method.usable(curve),
        options.get("period_range"),
        options.get("frequency"),
    )
    own = None if frequency is None else own_frequencies(frequency, period_range)
    periods = choose_range(period_range, own, curve, method.shortest_default)
    status = curve.without_repeats().status(method.harmonics_needed, 1 / periods[0])
    coarse = status == "ok" and own is not None and is_coarse(own, curve.baseline)
    blank = PeriodResult(curve, name, periods, bool(flux), status, flags=("coarse-grid",) * coarse)
    return PreparedSearch(
        method, SearchTask(curve, bool(flux), periods, own, thread_count(threads)), blank
    )


def with_outcome(found: PeriodResult, outcome: SearchOutcome) -> PeriodResult:
    periods, baseline = found.period_range, found.curve.baseline
    peaks, odds = outcome.frequency[:MOST_CANDIDATES], outcome.peak_probability[:MOST_CANDIDATES]
    candidates = label_candidates(peaks, odds, periods, baseline)
    period = candidates[0].period
    error = outcome.frequency_error * period**2
    return replace(
        found,
        period=period,
        period_err=error,
        probability=outcome.probability,
        false_alarm=outcome.false_alarm,
        class_probability=outcome.class_probability,
        flags=(*period_flags(period, error, periods, baseline), *found.flags),
        shape=outcome.shape,
        harmonics=outcome.harmonics,
        candidates=candidates,
        _signal=outcome.signal,
        _scanned=outcome.scanned,
    )
