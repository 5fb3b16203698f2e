"""Eight models that no speed work was tuned on, each with curves and starts that differ."""

import warnings

import numpy as np
from scipy.optimize import curve_fit

import misspec
from benchmarks.speed.harness import Case

_POINTS, _CALLS, _FITS, _LOOPED = 50, 25, 10_000, 100
_NOISE, _MISFIT = 0.02, 0.05  # Shares of each curve's range.
_TRUTH_SPREAD, _START_SPREAD = 0.2, 0.3
_AGREEING = 0.99


def gompertz(x, top, delay, rate):
    return top * np.exp(-delay * np.exp(-rate * x))


def stretched(x, height, tau, beta):
    return height * np.exp(-((x / tau) ** beta))


def pulse(x, height, centre, width, base):
    return height / np.cosh((x - centre) / width) ** 2 + base


def planck(x, height, cut):
    return height * x**3 / np.expm1(x / cut)


def absorption(x, dose, fast, slow):
    return dose * (np.exp(-slow * x) - np.exp(-fast * x))


def inhibition(x, top, half, block):
    return top * x / (half + x + x**2 / block)


def lognormal(x, area, median, width, base):
    return area / x * np.exp(-(np.log(x / median) ** 2) / (2 * width**2)) + base


def line_on_slope(x, height, centre, width, base, slope):
    return height * np.exp(-((x - centre) ** 2) / (2 * width**2)) + base + slope * x


TRUTHS = {
    gompertz: [20, 5, 0.7],
    stretched: [30, 3, 0.7],
    pulse: [12, 5, 1.2, 2.5],
    planck: [4, 1.2],
    absorption: [40, 1.8, 0.25],
    inhibition: [25, 1, 8],
    lognormal: [20, 3, 0.45, 1],
    line_on_slope: [15, 5, 0.9, 3, 0.2],
}


def simulate(function, fits, misfit):
    """Sampled inputs, and for each fit a curve of its own and a start that is some way off."""
    rng, truth = np.random.default_rng(fits), TRUTHS[function]
    x = np.sort(rng.uniform(0.2, 10, _POINTS))
    truths = truth * rng.uniform(1 - _TRUTH_SPREAD, 1 + _TRUTH_SPREAD, (fits, len(truth)))
    starts = truths * rng.uniform(1 - _START_SPREAD, 1 + _START_SPREAD, truths.shape)
    curves = function(x, *truths.T[..., None])
    errors = _NOISE * rng.normal(size=curves.shape) + misfit * np.sin(1.3 * x)
    return function, x, curves + np.ptp(curves, 1, keepdims=True) * errors, starts


def looped(fitter, jobs, most):
    found = []
    with warnings.catch_warnings(action="ignore"):
        for function, x, y, starts in jobs:
            for row, start in zip(y[:most], starts, strict=False):
                try:
                    found.append(fitter(function, x, row, start)[0])
                except RuntimeError:
                    found.append(start)
    return found


def as_low(jobs, most):
    """A test of whether our sums of squares are, nearly all, no higher than the peer's."""
    fits = [(function, x, row) for function, x, y, _ in jobs for row in y[:most]]

    def rss(found):
        return np.array(
            [np.sum((y - f(x, *p)) ** 2) for (f, x, y), p in zip(fits, found, strict=True)]
        )

    return lambda ours, theirs: np.mean(rss(ours) <= rss(theirs) * (1 + 1e-9)) >= _AGREEING


def calls(label, misfit, target):
    jobs = [simulate(function, _CALLS, misfit) for function in TRUTHS]
    return Case(
        f"misspec.curve_fit, {len(jobs) * _CALLS} calls on eight {label} models, {_POINTS} points",
        "curve_fit",
        lambda: looped(misspec.curve_fit, jobs, _CALLS),
        lambda: looped(curve_fit, jobs, _CALLS),
        as_low(jobs, _CALLS),
        target,
        agreement="rss no higher in 99%",
    )


def batches(label, misfit, target, *, started=True):
    jobs = [simulate(function, _FITS, misfit) for function in TRUTHS]

    def ours():
        fits = [misspec.fit_many(f, x, y, start=s if started else None) for f, x, y, s in jobs]
        return [params for fit in fits for params in fit.params[:_LOOPED]]

    return Case(
        f"fit_many, {_FITS:,} fits of each of eight {label} models, {_POINTS} points"
        + ("" if started else ", no start"),
        "curve_fit loop" + ("" if started else ", given a start"),
        ours,
        lambda: looped(curve_fit, jobs, _LOOPED),
        as_low(jobs, _LOOPED),
        target,
        peer_share=_LOOPED / _FITS,
        agreement="rss no higher in 99%",
    )


def cases():
    yield from (calls("right", 0.0, 1.5), calls("wrong", _MISFIT, None))
    yield from (batches("right", 0.0, 60), batches("wrong", _MISFIT, None))
    yield batches("right", 0.0, 10, started=False)
