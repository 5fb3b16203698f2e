"""Bands that are taken together, as one point for each visit.

Within a visit the bands differ by the star's colour, which follows no shape of the model. A fit to
every point can spend its shape on that, leave the light itself to the background, and be sure of
an alias. The means of the visits cannot be misread in this way.
"""

from dataclasses import replace

import numpy as np

from misspec.arrays import Floats, Ints
from misspec.periods.curve import LightCurve
from misspec.periods.evidence.shape_fits import ShapeFit
from misspec.periods.inference.posterior import Posterior
from misspec.periods.searches.search import SearchTask
from misspec.periods.settings import CALIBRATION

_LEAST_KEPT = 1e-3  # A visit of nothing but strays has a mean too.


def visit_means(null: ShapeFit, task: SearchTask) -> LightCurve | None:
    """In the units of the fullest band; None unless most visits hold several bands."""
    scaled, curve, points = null.scaled, task.curve, null.scaled.in_time_order
    if scaled.curve.n_bands == 1:
        return None
    visit = _number_visits(points.time, CALIBRATION.visit_cycles * task.period_range[0])
    count, band = visit[-1] + 1, curve.fullest_band
    if len(np.unique(visit * curve.n_bands + points.band)) < CALIBRATION.visit_bands * count:
        return None
    share = np.maximum(null.kept, _LEAST_KEPT) / null.white
    share /= np.bincount(visit, share)[visit]
    time, value, variance = (
        np.bincount(visit, share * each).astype(np.float64)
        for each in (points.time, points.value, share * points.variance)
    )
    magnitudes = scaled.centre[band] + scaled.scale[band] * value + scaled.trend_at(time)
    sigma = scaled.scale[band] * np.sqrt(variance)
    return LightCurve(
        time=time + curve.middle,
        value=task.as_given(magnitudes),
        sigma=None if curve.sigma is None else sigma * abs(task.given_slope(magnitudes)),
        band=np.zeros(count, np.int64),
        band_names=curve.band_names[band : band + 1],
        time_resolution=curve.time_resolution,
    )


def _number_visits(time: Floats, longest: float) -> Ints:
    """Runs of sorted times without a gap of `longest`, cut into pieces of no more than that."""
    starts = np.diff(time, prepend=-np.inf) > longest
    piece = (time - time[starts][starts.cumsum() - 1]) // longest
    return (starts | (np.diff(piece, prepend=0) != 0)).cumsum() - 1


def with_odds_of_visits(by_point: Posterior, by_visit: Posterior) -> Posterior:
    """The first posterior, with each peak's odds averaged over both, the likeliest first."""
    baseline, trust = by_point.fit.scaled.curve.baseline, CALIBRATION.trust_in_visits
    cycles = abs(by_visit.frequency[:, None] - by_point.frequency) * baseline
    is_new = cycles.min(axis=1) > CALIBRATION.right_cycles
    frequency = np.append(by_point.frequency, by_visit.frequency[is_new])
    probability = np.append(
        (1 - trust) * by_point.probability + trust * by_visit.chance_of_peaks(by_point.frequency),
        trust * by_visit.probability[is_new],
    )
    order = (-probability).argsort(kind="stable")
    return replace(by_point, frequency=frequency[order], probability=probability[order])
