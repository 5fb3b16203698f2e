"""The default intervals in each design and truth: coverage (%) / median and greatest width."""

import numpy as np

import misspec
from benchmarks.error_bars.examples import EXAMPLES

SIZES = (10, 30, 100, 1000)


def quantities(example, design, truth, n, replicates):
    """A row for every parameter and for five outputs."""
    table = misspec.study(
        example.wrong if truth == "wrong" else example.right,
        example.model,
        example.design(design, n),
        example.uneven if truth == "uneven" else example.noise,
        covariance="auto",
        at=np.linspace(*example.limits, 5),
        start=example.start,
        replicates=replicates,
    ).table
    return table[table["kind"] != "joint"]


def cell(*arguments):
    tables = [quantities(example, *arguments) for example in EXAMPLES.values()]
    covered = 100 * np.concatenate([table["coverage"] for table in tables])
    width = np.concatenate([table["relative_width"] for table in tables])
    return f"{covered.min():.1f}-{covered.max():.1f} / {np.median(width):.2f}, {width.max():.3g}"


def rows(replicates):
    yield "Inputs", "Truth", *(f"N = {n:,}" for n in SIZES)
    for design in ("random", "fixed", "jittered"):
        for truth in ("right", "uneven", "wrong"):
            yield design, truth, *(cell(design, truth, n, replicates) for n in SIZES)
