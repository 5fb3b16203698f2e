"""Few points: coverage (%), and the share (%) of negative limits of a constant."""

from dataclasses import replace

import numpy as np

from benchmarks.error_bars.examples import EXAMPLES
from benchmarks.error_bars.measures import DECAY, DOSE, ENZYME, Curve, span
from misspec.studies import best_approximation

# The curve, its positive constant, how its inputs are spaced, and the numbers of points.
CASES = {
    "Michaelis-Menten": (replace(ENZYME, noise=0.04), "k", np.geomspace, (6, 10, 16)),
    "Decay": (replace(DECAY, noise=0.2), "k", np.linspace, (7, 10, 16)),
    "Dose curve": (replace(DOSE, noise=4.0), "ec50", np.geomspace, (9, 12, 16)),
}


def inside(estimate, truth):
    return 100 * np.mean((estimate.lower <= truth) & (truth <= estimate.upper), 0)


def rows(replicates):
    rng = np.random.default_rng(14)
    yield "Model", "Points", "Parameters", "Inverse readings", "Band", "Negative limits"
    for name, (curve, constant, spacing, sizes) in CASES.items():
        for points in sizes:
            x, at = spacing(*curve.limits, points), spacing(*curve.limits, 13)
            fits = curve.fit(x, curve(x) + curve.noise * rng.normal(size=(replicates, points)))
            ends, unknown = fits.conf_int(), at[[3, 5, 6]]
            readings = curve(unknown) + curve.noise * rng.normal(size=(replicates, len(unknown)))
            negative = 100 * np.mean(ends[:, list(curve.truth).index(constant), 0] < 0)
            yield (
                name,
                points,
                span(curve.covered(ends)),
                span(inside(fits.invert(readings), unknown)),
                span(inside(fits.predict(at), curve(at))),
                f"{negative:.1f}",
            )
    yield from wrong_exponential(rng, 5 * replicates)


def wrong_exponential(rng, replicates):
    """On random inputs. This is the hardest case known, so it gets more replicates."""
    example = EXAMPLES["exponential"]
    target = best_approximation(example.wrong, example.model, example.design("random", 10))
    curve = Curve(example.model, dict(zip("ab", target, strict=True)), example.limits, 0)
    for points in (10, 30):
        ends = curve.fit(*example.draw(example.wrong, (replicates, points), rng)).conf_int()
        negative = f"{100 * np.mean(ends[:, 1, 0] < 0):.1f}"
        yield "A wrong exponential", points, span(curve.covered(ends)), "", "", negative
