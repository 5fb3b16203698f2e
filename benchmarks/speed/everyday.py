"""What people who switch from SciPy do most: one small fit, and batches with each option."""

from collections.abc import Callable
from typing import NamedTuple

import lmfit
import numpy as np
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import misspec
from benchmarks.speed.fitting import BATCH, LOOPED, SAME, same_estimates
from benchmarks.speed.harness import Case

_PROFILED, _PROFILED_BY_PEER = 2_000, 5
_MEMORY, _SETTLING = 0.7, 30  # Of correlated noise: its lag-one correlation, and rows to discard.


def lorentzian(x, height, centre, width, base):
    return height / (1 + ((x - centre) / width) ** 2) + base


def saturation(x, top, rate):
    return top * (1 - np.exp(-rate * x))


def untraceable_saturation(x, top, rate):
    return saturation(np.asarray(x), top, rate)


class Curve(NamedTuple):
    function: Callable
    truth: list
    start: list
    noise: float

    @property
    def name(self):
        return self.function.__name__

    def simulate(self, points, fits, noise=lambda draws: draws):
        x = np.linspace(0.2, 10, points)
        draws = np.random.default_rng(points).normal(size=(fits, points + _SETTLING))
        return x, self.function(x, *self.truth) + self.noise * noise(draws)[:, _SETTLING:]


LORENTZIAN = Curve(lorentzian, [80, 4.6, 1.2, 20], [60, 5, 1, 15], 2.0)
SATURATION = Curve(saturation, [100, 0.5], [80, 1], 2.0)


def _similar(ours, theirs):
    """For other estimators of the same parameters: typically within a standard error."""
    some = slice(len(theirs))
    return bool(np.median(np.abs(ours.params[some] - theirs) / ours.stderr[some]) < 1)


def single(curve):
    x, (y,) = curve.simulate(50, 1)
    return Case(
        f"fit, one {curve.name} of 50 points",
        "curve_fit",
        lambda: misspec.fit(curve.function, x, y, start=curve.start),
        lambda: curve_fit(curve.function, x, y, curve.start)[0],
        same_estimates,
        1.5,
        agreement=SAME,
    )


def drop_in(curve, target, label=""):
    x, (y,) = curve.simulate(50, 1)
    return Case(
        f"misspec.curve_fit, one {label or curve.name} of 50 points",
        "curve_fit",
        lambda: misspec.curve_fit(curve.function, x, y, curve.start)[0],
        lambda: curve_fit(curve.function, x, y, curve.start)[0],
        lambda ours, theirs: np.allclose(ours, theirs, rtol=1e-5, atol=0),
        target,
        agreement="to 1e-5",
    )


def batch(curve, label, target, x, y, sigma=None, peer_sigma=None, **options):
    options = {"start": curve.start} | options
    peer_sigma = sigma if peer_sigma is None else peer_sigma
    sigmas = [None] * LOOPED if peer_sigma is None else np.broadcast_to(peer_sigma, y.shape)
    pairs = list(zip(y[:LOOPED], sigmas, strict=False))
    return Case(
        f"fit_many, {len(y):,} {curve.name} fits of {len(x)} points{label}",
        "curve_fit loop" + ("" if options["start"] else ", given a start"),
        lambda: misspec.fit_many(curve.function, x, y, sigma, **options),
        lambda: np.array([curve_fit(curve.function, x, v, curve.start, s)[0] for v, s in pairs]),
        same_estimates if peer_sigma is None else _similar,
        target,
        peer_share=LOOPED / len(y),
        agreement=SAME if peer_sigma is None else "other weights: to an error",
    )


def batches(curve, points):
    x, y = curve.simulate(points, BATCH)
    yield batch(curve, "", 60, x, y)
    yield batch(curve, ", fixed inputs", 30, x, y, inputs="fixed")
    yield batch(curve, ", no start", 10, x, y[: BATCH // 5], start=None)
    scales = np.resize([0.6, 1.0, 1.6], points + _SETTLING)
    _, uneven = curve.simulate(points, BATCH, lambda draws: draws * scales)
    yield batch(curve, ", with sigma", 30, x, uneven, curve.noise * scales[_SETTLING:])
    counts = np.random.default_rng(0).poisson(curve.function(x, *curve.truth), y.shape) * 1.0
    roots = np.sqrt(np.maximum(counts, 1))
    yield batch(curve, ", counts", 30, x, counts, peer_sigma=roots, weights="counts")
    _, drifting = curve.simulate(points, BATCH, lambda draws: lfilter([1], [1, -_MEMORY], draws))
    yield batch(curve, ", correlated noise", 15, x, drifting)


def profiles(curve):
    """Classical errors on both sides, so that the intervals are the same."""
    x, y = curve.simulate(10, _PROFILED)
    model = lmfit.Model(curve.function)
    guess = model.make_params(**dict(zip(model.param_names, curve.start, strict=True)))

    def looped():
        found = [
            model.fit(row, guess, x=x).conf_interval(sigmas=[0.95]) for row in y[:_PROFILED_BY_PEER]
        ]
        return np.array([[(own[0][1], own[-1][1]) for own in one.values()] for one in found])

    def agree(ours, theirs):
        return np.all(np.abs(ours[: len(theirs)] - theirs) < 0.01 * np.diff(theirs))

    options = {"start": curve.start, "covariance": "isj"}
    return Case(
        f"fit_many and profile intervals, {_PROFILED:,} {curve.name} fits of 10 points",
        "lmfit's conf_interval",
        lambda: misspec.fit_many(curve.function, x, y, **options).conf_int(method="profile"),
        looped,
        agree,
        100,
        peer_share=_PROFILED_BY_PEER / _PROFILED,
        agreement="to 1% of the width",
    )


def two_threads(curve):
    x, y = curve.simulate(100, 4 * BATCH)

    def on(threads):
        return misspec.fit_many(curve.function, x, y, start=curve.start, threads=threads).params

    job = f"fit_many, {len(y):,} {curve.name} fits on two threads"
    return Case(job, "one thread", lambda: on(2), lambda: on(1), np.array_equal, 1.8, 1.0, "equal")


def cases():
    for curve in (SATURATION, LORENTZIAN):
        yield from (single(curve), drop_in(curve, 1.5))
    hidden = SATURATION._replace(function=untraceable_saturation)
    yield drop_in(hidden, 0.6, "untraceable saturation")
    yield from batches(SATURATION, 50)
    yield from batches(LORENTZIAN, 100)
    yield from (profiles(SATURATION), two_threads(LORENTZIAN))
