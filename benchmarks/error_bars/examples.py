"""Models, each with a truth that it contains and one that it only approximates."""

from dataclasses import dataclass

import numpy as np

from misspec.models import evaluate_text
from misspec.studies import Fixed, Jittered, Random


@dataclass(frozen=True)
class Example:
    model: str
    start: list
    right: str
    wrong: str
    limits: tuple
    noise: float

    def design(self, kind, n):
        grid = np.linspace(*self.limits, n)
        if kind == "random":
            return Random(self.limits, n)
        return Fixed(grid) if kind == "fixed" else Jittered(grid, 0.0105 * np.ptp(grid))

    def draw(self, truth, shape, rng, sigma=None):
        """Random inputs, and observations with noise of sigma(x), by default even."""
        x = rng.uniform(*self.limits, shape)
        noise = (self.noise if sigma is None else sigma(x)) * rng.normal(size=shape)
        return x, evaluate_text(truth, {"x": x}) + noise

    def uneven(self, x):
        return self.noise * (0.4 + 1.2 * (x - self.limits[0]) / np.ptp(self.limits))


EXAMPLES = {
    "neuron": Example(
        "tanh(a + b*x)", [0, 1], "tanh(x)", "tanh(x) + 1.5*exp(-8*x^2)", (-1.5, 1.5), 0.1
    ),
    "line": Example("a + b*x", [0, 1], "x - 1/6", "x^2", (0, 1), 0.05),
    "exponential": Example(
        "a*exp(-b*x)", [1, 1], "exp(-x)", "(exp(-3*x) + exp(-x/2))/2", (0, 4), 0.02
    ),
    "saturation": Example(
        "v*x/(k + x)", [1, 2], "x/(2 + x)", "abs(x)^1.7/(3 + abs(x)^1.7)", (0.3, 10), 0.03
    ),
    "peak": Example(
        "a*exp(-((x - m)/s)^2)", [1, 0, 1], "exp(-(x/1.3)^2)", "1/(1 + x^2)", (-3, 3), 0.04
    ),
}  # fmt: skip


LONG_SIGMA = {0.01: 0.05, 0.1: 0.9, 1.0: 0.05}


def long_steps(x):
    """The sigma of Long's dependent example."""
    return np.where(x < 0.05, 0.01, np.where(x > 0.95, 1.0, 0.1))
