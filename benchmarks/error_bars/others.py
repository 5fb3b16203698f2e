"""Coverage (%) of the other intervals, and the size of the nested test, on 100 rows."""

import numpy as np
from scipy.signal import lfilter

import misspec
from benchmarks.error_bars.examples import EXAMPLES
from misspec.models import evaluate_text


def span(lower, target, upper):
    covered = 100 * np.atleast_1d(np.mean((lower <= target) & (target <= upper), axis=0))
    return f"{covered.min():.1f}-{covered.max():.1f}" if len(covered) > 1 else f"{covered[0]:.1f}"


def parameters(fits, target):
    ends = fits.conf_int()
    return span(ends[..., 0], target, ends[..., 1])


def rows(replicates):
    rng, shape, decay = np.random.default_rng(0), (replicates, 100), EXAMPLES["exponential"]
    yield "Interval", "Case", "Coverage (%)"
    at = np.linspace(0.2, 3.8, 5)
    for case, sigma in (("even noise", lambda x: decay.noise), ("uneven noise", decay.uneven)):
        fits = misspec.fit_many(
            decay.model, *decay.draw(decay.right, shape, rng, sigma), start=[1, 1]
        )
        new = evaluate_text(decay.right, {"x": at}) + sigma(at) * rng.normal(size=(replicates, 5))
        band = fits.predict(at, interval="observation")
        yield "a new observation", case, span(band.lower, new, band.upper)
    half_life = fits.derive("log(2)/b")
    yield "a half-life", "uneven noise", span(half_life.lower, np.log(2), half_life.upper)

    grid, line = np.linspace(0, 1, 100), np.array([-1 / 6, 1])
    x = rng.uniform(size=shape)
    y = x**2 + 0.05 * rng.normal(size=shape)
    yield (
        "bootstrap",
        "wrong line, random inputs",
        parameters(misspec.fit_many("a + b*x", x, y, covariance=misspec.Bootstrap(199)), line),
    )
    y = grid**2 + 0.05 * rng.normal(size=shape)
    yield (
        "bootstrap",
        "wrong line, fixed inputs",
        parameters(
            misspec.fit_many("a + b*x", grid, y, inputs="fixed", covariance=misspec.Bootstrap(199)),
            np.polyfit(grid, grid**2, 1)[::-1],
        ),
    )
    groups = np.arange(100) // 5
    y = x + rng.normal(size=(replicates, 20))[:, groups] + rng.normal(size=shape)
    fits = misspec.fit_many("a + b*x", x, y, groups=groups, covariance="cluster")
    yield "cluster", "20 clusters of 5", parameters(fits, [0, 1])
    for rho in (0.3, 0.7):
        y = grid + lfilter([1], [1, -rho], rng.normal(size=(replicates, 150)))[:, 50:]
        fits = misspec.fit_many("a + b*x", grid, y, covariance="hac")
        yield "hac", f"a trend, autocorrelation {rho}", parameters(fits, [0, 1])

    x, y = decay.draw(decay.right, (replicates // 2, 100), rng, decay.uneven)
    pairs = zip(
        *(misspec.fit_many(decay.model + extra, x, y) for extra in ("", " + c")), strict=True
    )
    kept = np.mean([misspec.compare(*pair)["pvalue"][1] > 0.05 for pair in pairs])
    yield "`compare` keeps the right model", "uneven noise", f"{100 * kept:.1f}"
