"""Losses, errors in x and a covariance matrix, on few rows and on many."""

import warnings

import numpy as np
from scipy.optimize import curve_fit

import misspec
from benchmarks.speed.everyday import LORENTZIAN
from benchmarks.speed.harness import Case

MODEL, START, NOISE, X_SIGMA = LORENTZIAN.function, LORENTZIAN.start, LORENTZIAN.noise, 0.03


def case(job, points, peer, ours, theirs):
    def agree(fit, params):
        return bool(np.all(np.abs(fit.params - params) < fit.stderr))

    job = f"fit, one lorentzian of {points:,} points, {job}"
    return Case(job, peer, ours, theirs, agree, agreement="to an error")


def with_strays(points, loss, peer_loss, tuning):
    x, (y,) = LORENTZIAN.simulate(points, 1)
    y[7::40] += 15 * NOISE
    y[27::40] -= 15 * NOISE
    options = {"method": "trf", "loss": peer_loss, "f_scale": tuning * NOISE}
    return case(
        f"loss={loss!r}",
        points,
        f"curve_fit with loss={peer_loss!r}, given the scale",
        lambda: misspec.fit(MODEL, x, y, start=START, loss=loss),
        lambda: curve_fit(MODEL, x, y, START, **options)[0],
    )


def with_errors_in_x(points):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from scipy import odr
    x, (y,) = LORENTZIAN.simulate(points, 1)
    x = x + X_SIGMA * np.random.default_rng(0).normal(size=points)
    data = odr.RealData(x, y, np.full(points, X_SIGMA), np.full(points, NOISE))
    return case(
        "x_sigma",
        points,
        "scipy.odr",
        lambda: misspec.fit(MODEL, x, y, NOISE, start=START, x_sigma=X_SIGMA),
        lambda: odr.ODR(data, odr.Model(lambda p, x: MODEL(x, *p)), START).run().beta,
    )


def with_matrix(points):
    x, (y,) = LORENTZIAN.simulate(points, 1)
    matrix = NOISE**2 * 0.5 ** np.abs(np.subtract.outer(range(points), range(points)))
    return case(
        "a covariance matrix",
        points,
        "curve_fit",
        lambda: misspec.fit(MODEL, x, y, matrix, start=START),
        lambda: curve_fit(MODEL, x, y, START, matrix)[0],
    )


def cases():
    for points in (50, 100_000):
        yield with_strays(points, "robust", "cauchy", 2.385)
        yield with_strays(points, "huber", "huber", 1.345)
        yield with_errors_in_x(points)
    yield from (with_matrix(50), with_matrix(1_000))
