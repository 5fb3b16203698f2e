"""Time and peak memory of `misspec period` on simulated catalogues, on one core and on two.

    python -m benchmarks.survey
    python -m benchmarks.survey --counts 2000 20000 --one-core-up-to 20000
    python -m benchmarks.survey --counts 1000 --points 300 --default-range --against OTHER/src

Each catalogue is a Parquet file of light curves with its rows shuffled, which is the hardest
order. Time is the whole command's, start-up included. Memory is the largest sum of the resident
sizes of the command and its workers, which counts shared libraries once for each.
Only the smaller catalogue is also run on one core, which keeps the whole to a few minutes.
`--against` also runs another checkout's source on one core, on the same catalogue.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from benchmarks.speed.harness import hardware

NIGHTS = 1000
_MAIN = "import sys, misspec.cli; sys.exit(misspec.cli.main())"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def simulate(path: Path, count: int, points: int) -> np.ndarray:
    """Write sawtooth pulsators seen at night, and return their periods."""
    random = np.random.default_rng(count)
    shape = count, points
    periods = random.uniform(0.46, 0.74, count)
    times = 60000 + random.integers(NIGHTS, size=shape) + random.normal(0.25, 0.07, shape)
    phase = 2 * np.pi * (times / periods[:, None] + random.random((count, 1)))
    errors = random.uniform(0.01, 0.08, shape)
    mags = random.normal(17 - 0.3 * sum(np.sin(k * phase) / k for k in range(1, 6)), errors)
    columns = {"time": times.ravel(), "mag": mags.ravel(), "magerr": errors.ravel()}
    frame = pd.DataFrame({"id": np.repeat(np.arange(count), points)} | columns)
    frame.sample(frac=1, random_state=0).to_parquet(path, index=False)
    return periods


def run(
    catalogue: Path, output: Path, options: list[str], source: Path | None = None
) -> tuple[float, int]:
    """The seconds that the command takes, and its peak memory in bytes."""
    command = [sys.executable, "-c", _MAIN, "period", catalogue, "-o", output, "--quiet", *options]
    paths = {"PYTHONPATH": str(source.resolve())} if source else {}
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, env=os.environ | _ONE_THREAD | paths) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--points", type=int, default=30)
    parser.add_argument(
        "--against", type=Path, metavar="SOURCE", help="a folder with misspec in it"
    )
    parser.add_argument("--one-core-up-to", type=int, default=10_000, metavar="COUNT")
    parser.add_argument("--period-range", nargs=2, default=["0.2", "1"], metavar=("MIN", "MAX"))
    parser.add_argument("--default-range", action="store_true", help="give the search no range")
    asked = parser.parse_args()
    low, high = asked.period_range
    options = [] if asked.default_range else ["--min-period", low, "--max-period", high]
    periods = "the default range" if asked.default_range else f"periods of {low} to {high} days"
    job = f"{asked.points} points in {NIGHTS} nights, and {periods}"
    print(f"{hardware()}\n\n{job}.\n")
    print("| Curves | Cores | Seconds | ms a curve | Peak MB | Speed-up | Periods right |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as name:
        folder = Path(name)
        catalogue = folder / "catalogue.parquet"
        simulate(catalogue, 20, asked.points)
        run(catalogue, folder / "compile.parquet", options)
        if asked.against:
            run(catalogue, folder / "compile-other.parquet", options, asked.against)
        for count in asked.counts:
            truth, seconds, found = simulate(catalogue, count, asked.points), {}, {}
            for cores in (1, 2) if count <= asked.one_core_up_to else (2,):
                output = folder / f"{count}-{cores}.parquet"
                seconds[cores], peak = run(catalogue, output, [*options, "--workers", str(cores)])
                found[cores] = pd.read_parquet(output)
                right = np.mean(abs(found[cores].period / truth - 1) < 0.01)
                gain = f"{seconds[1] / seconds[cores]:.2f}x" if 1 in seconds else ""
                print(
                    f"| {count:,} | {cores} | {seconds[cores]:.1f} "
                    f"| {1e3 * seconds[cores] / count:.2f} | {peak / 1e6:.0f} "
                    f"| {gain} | {right:.1%} |",
                    flush=True,
                )
            pd.testing.assert_frame_equal(found[min(found)], found[2], check_exact=True)
            if asked.against and 1 in seconds:
                output = folder / f"{count}-other.parquet"
                other, peak = run(catalogue, output, [*options, "--workers", "1"], asked.against)
                right = np.mean(abs(pd.read_parquet(output).period / truth - 1) < 0.01)
                print(
                    f"| {count:,}, by the other | 1 | {other:.1f} | {1e3 * other / count:.2f} "
                    f"| {peak / 1e6:.0f} | {seconds[1] / other:.2f}x | {right:.1%} |"
                )
    hours = 2 * seconds[2] / count * 1e8 / 3600
    print(
        f"\nAt the rate on two cores, 100 million curves take {hours:.0f} core-hours, with {job}."
    )


if __name__ == "__main__":
    main()
