"""Whole processes: importing, --help, both commands on a small file, and the first compile."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import misspec
from benchmarks.speed.harness import Case, Figure, duration

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = "import sys; from misspec.cli import main; sys.exit(main())"
FIT = ["fit", str(EXAMPLES / "decay.csv"), "counts ~ a*exp(-t/tau) + c", "--json"]
PERIOD = ["period", str(EXAMPLES / "star.csv"), "--min-period=0.2", "--max-period=1", "--json"]
SLOWEST_COMPILE = 30

PEER_FIT = """
import sys, numpy, pandas, scipy.optimize
table = pandas.read_csv(sys.argv[1])
model = lambda t, a, tau, c: a * numpy.exp(-t / tau) + c
print(scipy.optimize.curve_fit(model, table.t, table.counts, (1000, 1, 0))[0].tolist())
"""
PEER_PERIOD = """
import sys, pandas, astropy.timeseries
table = pandas.read_csv(sys.argv[1])
mag = table.mag - table.groupby("band").mag.transform("mean")
model = astropy.timeseries.LombScargle(table.time, mag, table.magerr)
frequency, power = model.autopower(minimum_frequency=1, maximum_frequency=5, samples_per_peak=10)
print(1 / frequency[power.argmax()])
"""


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # An install has its bytecode, as the peers do.
    options = {"env": os.environ | environment, "capture_output": True, "text": True}
    return lambda: subprocess.run(command, check=True, **options)


def printed(process):
    return json.loads(process.stdout)


def first_run(arguments):
    """From a read-only copy of the package, with no compiled code and an empty user cache."""
    with tempfile.TemporaryDirectory() as folder:
        install, cache = Path(folder, "misspec"), Path(folder, "cache")
        source = Path(misspec.__file__).parent
        shutil.copytree(source, install, ignore=shutil.ignore_patterns("__pycache__"))
        for package in install.rglob("__init__.py"):
            # A file in the cache's place stops even root, whom permissions do not.
            package.with_name("__pycache__").touch()
        homes = {"HOME": str(cache), "XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": ""}
        run = python(COMMAND, *arguments, PYTHONPATH=folder, **homes)
        start = time.perf_counter()
        first = run()
        seconds = time.perf_counter() - start
        announced, kept = "compiling" in first.stderr, "compiling" not in run().stderr
        compiled = any(cache.rglob("*.nbi"))
    return Figure(
        f"First `misspec {arguments[0]}` from a read-only install",
        f"{duration(seconds)}; "
        + (f"announced: {announced}; cached: {kept}" if compiled else "nothing was cached"),
        seconds < SLOWEST_COMPILE and announced == compiled and kept,
    )


def cases():
    scipy = "`import scipy.optimize`", python("import scipy.optimize")
    for job, ours, expected in (
        ("`import misspec`", python("import misspec"), ""),
        ("`misspec --help`", python(COMMAND, "--help"), "period"),
    ):
        yield Case(
            job,
            scipy[0],
            ours,
            scipy[1],
            lambda run, _, x=expected: x in run.stdout,
            1,
            agreement="none to compare",
        )
    yield Case(
        "`misspec fit` on a small file",
        "a pandas and SciPy script",
        python(COMMAND, *FIT),
        python(PEER_FIT, FIT[1]),
        lambda ours, theirs: np.allclose(printed(ours)["params"], printed(theirs), rtol=1e-4),
        0.5,
        agreement="to 1e-4",
    )
    yield Case(
        "`misspec period` on a small file",
        "a pandas and astropy script",
        python(COMMAND, *PERIOD),
        python(PEER_PERIOD, PERIOD[1]),
        lambda ours, theirs: abs(printed(ours)[0]["period"] / printed(theirs) - 1) < 1e-3,
        0.5,
        agreement="to 1e-3",
    )
    yield first_run(FIT)
    yield first_run(PERIOD)
