"""Noise with a memory, by default: the least coverage (%) of a parameter / its greatest width."""

import numpy as np

from benchmarks.error_bars.measures import DECAY, GROWTH, LINE, PEAK, median_widths

CURVES = (DECAY, LINE, PEAK, GROWTH)
# Points, inputs as declared, and whether the times are even.
DESIGNS = {
    "60 points": (60, "random", True),
    "200 points": (200, "random", True),
    "1,000 points": (1000, "random", True),
    '200, `inputs="fixed"`': (200, "fixed", True),
    "200 at random times": (200, "random", False),
}


def autoregression(rho):
    def draw(rng, steps):
        noise, kept = rng.normal(size=steps.shape), rho ** np.diff(steps)
        for i in range(1, steps.shape[1]):
            noise[:, i] *= np.sqrt(1 - kept[:, i - 1] ** 2)
            noise[:, i] += kept[:, i - 1] * noise[:, i - 1]
        return noise

    return draw


def white(rng, steps):
    return rng.normal(size=steps.shape)


def moving_average(rng, steps):
    noise = rng.normal(size=(len(steps), steps.shape[1] + 4))
    return np.lib.stride_tricks.sliding_window_view(noise, 5, 1).sum(-1) / np.sqrt(5)


def half_white(rng, steps):
    return (white(rng, steps) + autoregression(0.9)(rng, steps)) / np.sqrt(2)


NOISES = {
    "White": white,
    **{f"AR(1), {rho}": autoregression(rho) for rho in (0.5, 0.8, 0.95)},
    "Moving average of 5": moving_average,
    "Half white, half AR(1) 0.9": half_white,
}


def cell(noise, points, inputs, even, replicates):
    rng, covered, widths = np.random.default_rng(14), [], []
    for curve in CURVES:
        shape = (replicates, points)
        steps = np.ones(shape).cumsum(1) if even else np.sort(rng.uniform(0, points, shape))
        x = steps * curve.limits[1] / points
        y = curve(x) + curve.noise * noise(rng, steps)
        fits = curve.fit(x[0] if even else x, y, inputs=inputs)
        ends = fits.conf_int()
        covered.extend(curve.covered(ends))
        widths.extend(median_widths(ends) / (2 * 1.96 * curve.errors(fits)))
    return f"{min(covered):.1f} / {max(widths):.2f}"


def rows(replicates):
    yield "Noise", *DESIGNS
    for name, noise in NOISES.items():
        yield name, *(cell(noise, *design, replicates) for design in DESIGNS.values())
