"""Peak memory, in bytes a row, of a three-parameter fit with its intervals."""

import tracemalloc

import numpy as np

import misspec
from misspec.fitting.arguments.methods import COVARIANCES

SIZES = (100_000, 1_000_000)


def peak(n, covariance, design):
    rng = np.random.default_rng(0)
    setpoints = np.linspace(0, 4, n).round(1 if design == "replicated" else 12)
    x = setpoints + (0.01 * rng.normal(size=n) if design == "jittered" else 0)
    sigma = rng.uniform(0.01, 0.03, n)
    y = (np.exp(-3 * x) + np.exp(-x / 2)) / 2 + sigma * rng.normal(size=n)
    options = {
        "inputs": {"random": "random", "jittered": setpoints}.get(design, "fixed"),
        "covariance": misspec.Bootstrap(20) if covariance == "bootstrap" else covariance,
        "groups": np.arange(n) // 10 if covariance == "cluster" else None,
    }
    tracemalloc.start()
    misspec.fit("a*exp(-b*x) + c", x, y, sigma, start=[1, 1, 0], **options).conf_int()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most // n


def rows(replicates):
    yield "Covariance", "Inputs", *(f"{n:,} rows" for n in SIZES)
    cases = [(name, "random") for name in COVARIANCES]
    for case in cases + [("auto", design) for design in ("fixed", "replicated", "jittered")]:
        peak(1000, *case)  # Imports and compiles.
        yield *case, *(peak(n, *case) for n in SIZES)
