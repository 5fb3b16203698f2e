"""Counts, outliers and errors in x: coverage (%), and the error relative to a yardstick."""

from dataclasses import replace

import numpy as np

from benchmarks.error_bars.measures import DECAY, GROWTH, LINE, PEAK, Curve, span

POINTS = 100
COUNTED = (
    Curve("a*exp(-k*x)", {"a": 25, "k": 0.41}, (0, 10), 1),  # Down to 0.4 counts.
    replace(DECAY, truth={"a": 100, "k": 0.7, "c": 2}),
    replace(PEAK, truth={"c": 1, "a": 20, "m": 4, "s": 1.2}),
)
MEASURED = (LINE, DECAY, PEAK, GROWTH)


def poisson_bound(curve, x):
    """Cramer and Rao's: the least standard error that an unbiased estimate can have."""
    slopes = np.array(
        [
            (replace(curve, truth=curve.truth | {name: value + 1e-6})(x) - curve(x)) / 1e-6
            for name, value in curve.truth.items()
        ]
    )
    return np.sqrt(np.diag(np.linalg.inv(slopes / curve(x) @ slopes.T)))


def counts(rng, curve, x, shape, from_sigma):
    y = rng.poisson(curve(x), shape)
    fits = curve.fit(x, y, np.sqrt(y)) if from_sigma else curve.fit(x, y, weights="counts")
    return fits, poisson_bound(curve, x)


def proportional(rng, curve, x, shape, weights):
    y = curve(x) * (1 + 0.1 * rng.normal(size=shape))
    best = curve.fit(x, y, curve(x), weights="inverse-variance", covariance="isj")
    return curve.fit(x, y, weights=weights), curve.errors(best)


def outliers(rng, curve, x, shape, loss):
    clean = curve(x) + curve.noise * rng.normal(size=shape)
    y = clean + (rng.random(shape) < 0.08) * curve.noise * rng.uniform(10, 60, shape)
    return curve.fit(x, y, loss=loss), curve.errors(curve.fit(x, clean, covariance="isj"))


def errors_in_x(rng, curve, x, shape, told):
    """They add about as much to y's variance as its own noise does."""
    x_sigma = curve.noise / np.sqrt(np.mean(np.gradient(curve(x), x) ** 2))
    measured, y = (
        x + x_sigma * rng.normal(size=shape),
        curve(x) + curve.noise * rng.normal(size=shape),
    )
    fits = curve.fit(measured, y, curve.noise if told else None, x_sigma=x_sigma)
    return fits, curve.errors(curve.fit(measured, y, covariance="isj"))


def matrix(rng, curve, x, shape, _):
    covariance = curve.noise**2 * (0.7 ** np.abs(np.subtract.outer(*[range(len(x))] * 2)) + 0.3)
    y = rng.multivariate_normal(curve(x), covariance, shape[0])
    return curve.fit(x, y, covariance), curve.errors(curve.fit(x, y, covariance="isj"))


CASES = (
    ('`weights="counts"`', counts, False, COUNTED, "the least possible"),
    ("`sigma=sqrt(y)`", counts, True, COUNTED, "the least possible"),
    ('10% noise, `weights="proportional"`', proportional, "proportional", COUNTED, "true weights"),
    ('10% noise, `weights="power"`', proportional, "power", COUNTED, "true weights"),
    ('8% outliers, `loss="robust"`', outliers, "robust", MEASURED, "squares on clean data"),
    ('8% outliers, `loss="huber"`', outliers, "huber", MEASURED, "squares on clean data"),
    ("`x_sigma` with `sigma`", errors_in_x, True, MEASURED, "the plain fit"),
    ("`x_sigma` alone", errors_in_x, False, MEASURED, "the plain fit"),
    ("A covariance matrix", matrix, None, MEASURED, "the plain fit"),
)


def rows(replicates):
    rng = np.random.default_rng(14)
    yield "Case", "Coverage (%)", "Relative error", "Relative to"
    for name, simulate, option, curves, yardstick in CASES:
        covered, errors = [], []
        for curve in curves:
            x = np.linspace(*curve.limits, POINTS)
            fits, best = simulate(rng, curve, x, (replicates, POINTS), option)
            covered.extend(curve.covered(fits.conf_int()))
            errors.extend(curve.errors(fits) / best)
        yield name, span(covered), span(errors, 2), yardstick
