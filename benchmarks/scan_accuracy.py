"""The periodogram against an exact solve on real cadences, and the search against Long's periods.

python benchmarks/scan_accuracy.py [--data DIR] [--stars N]
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import misspec
from misspec.periods.curve import clean_curve
from misspec.periods.grid import Grid
from misspec.periods.searches.least_squares import search_least_squares

SETS = ("stripe82", "asas3", "catalina", "sculptor")
# The exact solve is itself trusted up to this condition number of the weighted design.
RELIABLE = 1e8


def exact_power(t, y, sigma, frequency, harmonics):
    """Power by the singular value decomposition, and the design's condition number."""
    turns = np.outer(frequency, t - t.mean())
    angles = 2 * np.pi * (turns - np.rint(turns))[..., None] * np.arange(1, harmonics + 1)
    design = np.dstack([np.ones_like(turns), np.cos(angles), np.sin(angles)]) / sigma[:, None]
    values = (y - np.average(y, weights=sigma**-2)) / sigma
    basis, singular, _ = np.linalg.svd(design, full_matrices=False)
    with np.errstate(divide="ignore"):
        condition = singular[:, 0] / singular[:, -1]
    return ((values @ basis) ** 2).sum(axis=1) / (values @ values), condition


def power_errors(curve, harmonics, rng):
    """Errors near 0 and each whole cycle a day (solar and sidereal), at the peak and at random."""
    t, y, sigma = (curve[name].to_numpy(float) for name in ("time", "mag", "magerr"))
    step = 0.1 / np.ptp(t)
    frequency = np.arange(step / 2, 5.1, step)
    power = misspec.periodogram(t, y, sigma, frequency=frequency, harmonics=harmonics)
    assert power.min() >= 0 and power.max() <= 1
    whole = np.outer([1, 366.25 / 365.25], [0, 0.5, 1, 2, 3, 4, 5]).ravel()
    near = np.searchsorted(frequency, whole)[:, None] + np.arange(-15, 15)
    chosen = np.unique([*near.ravel().clip(0), power.argmax(), *rng.integers(len(power), size=100)])
    exact, condition = exact_power(t, y, sigma, frequency[chosen], harmonics)
    return abs(power[chosen] - exact)[condition < RELIABLE]


def power_table(data, stars):
    print("| Cadences | Points | K = 1 | K = 3 | K = 8 | Frequencies compared |")
    print("|---|---|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    for name in SETS:
        table = pd.read_parquet(data / name / "observations.parquet")
        curves = [curve for _, curve in table.groupby(["id", "band"]) if len(curve) >= 20]
        curves = [curves[i] for i in rng.permutation(len(curves))[:stars]]
        for label, draws in ("20", [c.sample(20, random_state=0) for c in curves]), ("all", curves):
            errors = [np.concatenate([power_errors(c, k, rng) for c in draws]) for k in (1, 3, 8)]
            worst = " | ".join(f"{e.max():.0e}" for e in errors)
            print(f"| {name} | {label} | {worst} | {sum(map(len, errors)):,} |", flush=True)


def published_table(data):
    draws = pd.read_parquet(data / "stripe82" / "published_subsamples.parquet")
    curves = {
        key: clean_curve(draw.time, draw.mag, draw.magerr)
        for key, draw in draws.groupby(["points", "id"])
    }
    published = pd.read_csv(data / "stripe82" / "published_estimates.csv")
    same = []
    for row in published.itertuples():
        curve = curves[row.points, row.id]
        step = 0.1 / curve.baseline
        grid = Grid(1.0, step, int(4 / step) + 1)
        for weights in "inverse-variance", "equal", "adaptive":
            found = search_least_squares(curve, grid, row.harmonics, weights, refine=False)
            theirs = 1 / getattr(row, f"period_{weights.replace('-', '_')}")
            same.append((row.points, row.harmonics, abs(found.frequency[0] - theirs) < step / 2))
    shares = pd.DataFrame(same, columns=["points", "harmonics", "same"])
    print("\nShare of periods that equal the published ones\n")
    print(shares.pivot_table("same", "points", "harmonics").round(4))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("MISSPEC_DATA")
    parser.add_argument("--data", type=Path, default=data, required=data is None)
    parser.add_argument("--stars", type=int, default=40, help="curves drawn from each set")
    options = parser.parse_args()
    power_table(options.data, options.stars)
    published_table(options.data)


if __name__ == "__main__":
    main()
