"""python -m benchmarks.speed [GROUP...]: Markdown tables of misspec's speed beside its peers."""

import argparse
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.speed.harness import HEADER, Figure, hardware, measure

_THREAD_LIMITS = "MISSPEC NUMBA_NUM OMP_NUM OPENBLAS_NUM MKL_NUM RAYON_NUM POLARS_MAX"


def group_names() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [name for _, name, _ in modules if name != "harness" and not name.startswith("_")]


def run_group(name: str, only: str) -> bool:
    """Print one group's results as they come. True if all agreed and met their targets."""
    print(f"\n## {name.capitalize()}\n\n{HEADER}", flush=True)
    passed, figures = True, []
    for case in import_module(f"benchmarks.speed.{name}").cases():
        if isinstance(case, Figure):
            figures.append(f"- {case.name}: {case.value}{'' if case.met else ' (MISSED)'}")
            passed &= case.met
        elif only in case.job:
            timing = measure(case)
            print(timing.row(), flush=True)
            passed &= timing.agreed and timing.met
    if figures:
        print("", *figures, sep="\n", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(group_names()))
    parser.add_argument("--only", default="", metavar="TEXT", help="time jobs with this text alone")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(group_names()):
        parser.error(f"no group is named {min(unknown)!r}; choose from {', '.join(group_names())}")
    # Libraries read these as they load, and no group has been imported yet.
    os.environ.update({f"{prefix}_THREADS": "1" for prefix in _THREAD_LIMITS.split()})
    print(hardware())
    passed = [run_group(name, options.only) for name in options.groups or group_names()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
