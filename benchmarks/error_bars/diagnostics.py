"""How often (%) each test rejects at the 5% level, on 100 random inputs."""

import numpy as np

import misspec
from benchmarks.error_bars.examples import EXAMPLES, LONG_SIGMA, long_steps

TESTS = (
    "lack_of_fit",
    "correlation",
    "uneven_noise",
    "sigma_depends_on_inputs",
    "sigma_misreported",
    "outliers",
)


def rejections(example, x, y, sigma=None):
    found = misspec.fit_many(example.model, x, y, sigma, start=example.start).diagnose()
    return [100 * np.mean(found[test].flagged) if test in found else np.nan for test in TESTS]


def spans(rates):
    low, high = np.min(rates, axis=0), np.max(rates, axis=0)
    return [
        "" if np.isnan(a) else f"{a:.1f}" if a == b else f"{a:.1f}-{b:.1f}"
        for a, b in zip(low, high, strict=True)
    ]


def rows(replicates):
    rng, shape = np.random.default_rng(0), (replicates, 100)
    line, neuron = EXAMPLES["line"], EXAMPLES["neuron"]
    spread = np.exp(0.5 * rng.normal(size=shape))
    long_sigma = rng.choice(list(LONG_SIGMA), shape, p=list(LONG_SIGMA.values()))

    def case(example, truth, sigma=None, reported=None):
        x, y = example.draw(truth, shape, rng, sigma)
        return rejections(example, x, y, reported and reported * sigma(x))

    def right_models(noise, reported=None):
        return [case(each, each.right, noise(each), reported) for each in EXAMPLES.values()]

    yield "Case", *TESTS
    yield "Five right models", *spans(right_models(lambda each: None))
    yield "with a true sigma", *spans(right_models(lambda e: lambda x: e.noise * spread, 1))
    yield "with noise that grows", *spans(right_models(lambda each: each.uneven))
    yield "Rivals' wrong neuron", *spans([case(neuron, neuron.wrong)])
    yield "Long's simulation", *spans([case(line, line.wrong, lambda x: long_sigma, 1)])
    yield "the same, sigma halved", *spans([case(line, line.wrong, lambda x: long_sigma, 0.5)])
    yield "the same, without sigma", *spans([case(line, line.wrong, lambda x: long_sigma)])
    yield "Long's dependent example", *spans([case(line, line.wrong, long_steps, 1)])
