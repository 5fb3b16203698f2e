"""How time and memory grow, from a job's usual size to ten times that.

    python -m benchmarks.scaling [JOB...] [--shrink N]

Each size runs in a process of its own, on one thread, after a small run that loads the code.
Memory is the rise in the process's peak. Growth is the power of the size: 1 is linear.
"""

import argparse
import math
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import misspec
from benchmarks.speed._curves import nightly_curve
from benchmarks.speed.harness import duration, hardware
from misspec.survey.job import open_catalogue
from misspec.survey.partition import make_selection
from misspec.survey.pool import Pool

_BYTES_A_UNIT_OF_PEAK = 1 if sys.platform == "darwin" else 1024


def black_box(parameters, folder):
    """Bumps of known place and width, through a function that cannot be traced."""
    grid, places = np.linspace(0, 1, 2000), np.linspace(0, 1, parameters)
    bumps = np.exp(-(((grid[:, None] - places) * parameters) ** 2))
    y = bumps.sum(1) + np.random.default_rng(0).normal(0, 0.05, len(grid))

    def model(x, *heights):
        return np.interp(np.asarray(x), grid, bumps @ np.exp(np.array(heights, float)))

    return lambda: misspec.curve_fit(model, grid, y, np.full(parameters, 0.1))


def bands(count, folder):
    t, y, sigma, _ = nightly_curve(10 * count)
    band = np.arange(len(t)) % count
    return lambda: misspec.find_period(t, y + 0.01 * band, sigma, band=band, period_range=(0.2, 1))


def fixed_inputs(rows, folder):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 10))
    y = x.sum(1) + 0.3 * x[:, 0] ** 2 + random.normal(size=rows)
    return lambda: misspec.fit(misspec.models.Linear(), x, y, inputs="fixed").conf_int()


def period_report(points, folder):
    found = misspec.find_period(*nightly_curve(points)[:3])
    return lambda: misspec.write_report(found, folder / "report.html")


def _reading(path):
    """An internal step, which gives the bytes of the sorted copy."""

    def read():
        with open_catalogue(path, make_selection(), Pool(1), False) as catalogue:
            runs = {run for part in catalogue.partitions for run in part.runs if type(run) is str}
            return sum(Path(run).stat().st_size for run in runs)

    return read


def long_id(length, folder):
    random = np.random.default_rng(0)
    ids = np.array(["x" * length, *map(str, range(33_000))], object)
    columns = {"time": random.random(10**6), "mag": random.random(10**6)}
    pd.DataFrame({"id": random.choice(ids, 10**6)} | columns).to_parquet(folder / "a.parquet")
    return _reading(folder / "a.parquet")


def dated_rows(rows, folder):
    moments = pd.date_range("2020-01-13", periods=rows, freq="min").strftime("%d/%m/%Y %H:%M")
    pd.DataFrame({"date": moments, "mag": 15.5}).to_csv(folder / "a.csv", index=False)
    return _reading(folder / "a.csv")


class Job(NamedTuple):
    """`prepare` takes a size and a folder, and returns the call to measure."""

    prepare: Callable
    usual_size: int
    what: str


JOBS = {
    job.prepare.__name__: job
    for job in (
        Job(black_box, 10, "parameters of a black box, 2,000 points"),
        Job(bands, 50, "bands of 10 points"),
        Job(fixed_inputs, 10_000, "rows of ten fixed inputs"),
        Job(period_report, 300, "points in a period's report"),
        Job(long_id, 25, "characters in one id among a million rows"),
        Job(dated_rows, 50_000, "rows of day-first dates"),
    )
}


def measure(name, size):
    """Seconds, bytes of memory, and bytes of disk."""
    with TemporaryDirectory() as folder:
        prepare = JOBS[name].prepare
        if name != "long_id":  # Its small run is as large as any, and would hide the peak.
            prepare(max(JOBS[name].usual_size // 10, 2), Path(folder))()
        call = prepare(size, Path(folder))
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        outcome = call()
        seconds = time.process_time() - start
    rise = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds, rise * _BYTES_A_UNIT_OF_PEAK, outcome if type(outcome) is int else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide every size")
    asked = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(f"{hardware()}\n\n| Sizes | CPU time | Growth | Memory, MB | Sorted copy, MB |")
    print("|---|--:|--:|--:|--:|")
    for name in asked.jobs or JOBS:
        usual = max(JOBS[name].usual_size // asked.shrink, 2)
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            both = pool.map(measure, [name] * 2, [usual, 10 * usual])
            seconds, memory, disk = zip(*both, strict=True)
        cells = [
            f"{usual:,} and {10 * usual:,} {JOBS[name].what}",
            ", ".join(map(duration, seconds)),
            f"{math.log10(seconds[1] / seconds[0]):.1f}",
            *(", ".join(f"{n / 1e6:.0f}" for n in sizes) * any(sizes) for sizes in (memory, disk)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
