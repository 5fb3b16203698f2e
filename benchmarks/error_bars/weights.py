"""A line on 100 random inputs: squared error relative to the best weights (joint coverage, %)."""

import misspec
from benchmarks.error_bars.examples import LONG_SIGMA, long_steps
from misspec.studies import KnownDelta, Noise, Random

LONG_BEST = KnownDelta(43 / 5040)
WEIGHTS = ("auto", "equal", "inverse-variance", "adaptive")
CASES = {
    "Long's simulation": ("x^2", Noise(LONG_SIGMA, reported=True), LONG_BEST),
    "the same, sigma reported twice too large": ("x^2", Noise(LONG_SIGMA, reported=2), None),
    "a right line, Long's sigma": ("x", Noise(LONG_SIGMA, reported=True), "inverse-variance"),
    "a right line, sigma = 0.01 + 0.2 x": (
        "x",
        Noise("0.01 + 0.2*x", reported=True),
        "inverse-variance",
    ),
    "Long's dependent example": ("x^2", Noise(long_steps, reported=True), "equal"),
}


def joint(truth, noise, weights, replicates):
    options = {"weights": weights, "covariance": "auto", "replicates": replicates}
    table = misspec.study(truth, "a + b*x", Random((0, 1), 100), noise, **options).table
    return table[table["kind"] == "joint"].iloc[0]


def versus(row, best):
    return f"{row['squared_error'] / best['squared_error']:.2f} ({100 * row['coverage']:.1f})"


def rows(replicates):
    yield "Case", *WEIGHTS
    oracle = joint(*CASES["Long's simulation"], replicates)
    for name, (truth, noise, ideal) in CASES.items():
        best = oracle if ideal is None else joint(truth, noise, ideal, replicates)
        yield name, *(versus(joint(truth, noise, each, replicates), best) for each in WEIGHTS)
    grouped = joint("x^2", Noise(LONG_SIGMA, groups=True), "auto", replicates)
    yield "Long's simulation, groups without sigma", versus(grouped, oracle), "", "", ""
