"""Fits: batches, one small fit, a million points, and the costlier kinds of inference."""

import numpy as np
import statsmodels.api as sm
from lmfit import Model
from scipy.optimize import curve_fit

import misspec
from benchmarks.speed.harness import Case

BATCH, LOOPED = 10_000, 500
SAME = "to 0.01 errors"


def neuron(x, a, b):
    return np.tanh(a + b * x)


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def peak(x, a, mu, s, c):
    return a * np.exp(-((x - mu) ** 2) / (2 * s**2)) + c


def untraceable_decay(x, a, tau, c):
    return decay(np.asarray(x), a, tau, c)


# Name: function, expression, truth, start, range of x, noise.
MODELS = {
    "tanh": (neuron, "tanh(a + b*x)", [0.2, 1.2], [0, 1], (-1.5, 1.5), 0.1),
    "decay": (decay, "a*exp(-x/tau) + c", [2, 1.3, 0.5], [1, 1, 0], (0, 4), 0.05),
    "peak": (peak, "a*exp(-(x-mu)^2/(2*s^2)) + c", [3, 0.3, 0.8, 1], [2, 0, 1, 0], (-4, 4), 0.1),
}


def simulate(name, points, fits=None, sigma=None):
    function, _, truth, _, limits, noise = MODELS[name]
    rng = np.random.default_rng(points)
    x = np.linspace(*limits, points)
    noise = noise if sigma is None else sigma
    return x, function(x, *truth) + noise * rng.normal(size=(fits, points) if fits else points)


def same_estimates(ours, theirs):
    """Within a hundredth of a standard error, which is about where the peers stop."""
    some = slice(len(theirs))
    return bool(np.all(np.abs(ours.params[some] - theirs) < 0.01 * ours.stderr[some]))


def batch(label, name, points, model, target=None, sigma=None, **options):
    function, _, _, start, _, _ = MODELS[name]
    x, y = simulate(name, points, BATCH, sigma)
    options = {"start": start} | options
    return Case(
        f"fit_many, 10,000 {name} fits of {points} points, {label}",
        "curve_fit loop",
        lambda: misspec.fit_many(model, x, y, sigma, **options),
        lambda: np.array([curve_fit(function, x, row, start, sigma)[0] for row in y[:LOOPED]]),
        same_estimates,
        target,
        peer_share=LOOPED / BATCH,
        agreement=SAME,
    )


def small(name):
    function, text, _, start, _, _ = MODELS[name]
    x, y = simulate(name, 50)
    peer = Model(function)
    guess = peer.make_params(**dict(zip(peer.param_names, start, strict=True)))
    return Case(
        f"fit, one {name} of 50 points",
        "lmfit",
        lambda: misspec.fit(text, x, y, start=start),
        lambda: list(peer.fit(y, guess, x=x).best_values.values()),
        same_estimates,
        2,
        agreement=SAME,
    )


def long(name, label, **options):
    function, text, _, start, _, _ = MODELS[name]
    x, y = simulate(name, 1_000_000)
    return Case(
        f"fit, one {name} of a million points{label}",
        "curve_fit",
        lambda: misspec.fit(text, x, y, start=start, **options),
        lambda: curve_fit(function, x, y, start)[0],
        lambda ours, theirs: np.allclose(ours.params, theirs, rtol=1e-4),
        2,
        agreement="to 1e-4",
    )


def linear(columns):
    rng = np.random.default_rng(columns)
    x = rng.normal(size=(1_000_000, columns))
    y = x @ rng.normal(size=columns) + rng.normal(size=len(x))
    return Case(
        f"fit, linear, a million rows by {columns} columns, HC3",
        "statsmodels",
        lambda: misspec.fit(misspec.models.Linear(intercept=False), x, y, covariance="hc3").stderr,
        lambda: sm.OLS(y, x).fit(cov_type="HC3").bse,
        lambda ours, theirs: np.allclose(ours, theirs, rtol=1e-9, atol=0),
        3,
        agreement="errors to 1e-9",
    )


def bootstrap():
    function, text, _, start, _, _ = MODELS["decay"]
    x, y = simulate("decay", 100)

    def looped():
        centre = curve_fit(function, x, y, start)[0]
        rows = np.random.default_rng(0).integers(len(x), size=(999, len(x)))
        return np.std([curve_fit(function, x[k], y[k], centre)[0] for k in rows], axis=0)

    return Case(
        "fit, bootstrap of 999 refits",
        "curve_fit loop",
        lambda: misspec.fit(text, x, y, start=start, covariance="bootstrap").stderr,
        looped,
        lambda ours, theirs: np.allclose(ours, theirs, rtol=0.15, atol=0),
        agreement="other draws: errors to 15%",
    )


def network():
    from sklearn.neural_network import MLPRegressor

    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    y = np.tanh(x @ rng.normal(size=(2, 3)) + [0, 1, -1]) @ [1, -1, 2] + 0.1 * rng.normal(size=500)

    def restarted():
        options = {"activation": "tanh", "solver": "lbfgs", "alpha": 0, "max_iter": 2000}
        peers = [
            MLPRegressor(hidden_layer_sizes=(3,), random_state=k, **options).fit(x, y)
            for k in range(8)
        ]
        return min(np.sum((y - peer.predict(x)) ** 2) for peer in peers)

    return Case(
        "fit, network of 3 units, 500 points, 8 starts",
        "scikit-learn",
        lambda: misspec.fit(misspec.models.Network(3), x, y, restarts=8).rss,
        restarted,
        lambda ours, theirs: ours <= theirs * 1.001,
        agreement="rss at most 0.1% higher",
    )


def cases():
    for name, (function, text, *_) in MODELS.items():
        for points in (50, 100):
            yield batch("expression", name, points, text, 60)
        yield batch("callable", name, 100, function, 60)
    text = MODELS["decay"][1]
    yield batch("untraceable callable", "decay", 100, untraceable_decay)
    sigma = np.resize([0.03, 0.05, 0.08], 100)
    yield batch("weights of 1/sigma^2", "decay", 100, text, sigma=sigma, weights="inverse-variance")
    yield from map(small, MODELS)
    yield from (long(name, "") for name in MODELS)
    yield long("decay", ", ISJ", covariance="isj")
    yield from map(linear, (12, 20))
    yield from (bootstrap(), network())
