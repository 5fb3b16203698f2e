"""python -m benchmarks.speed [GROUP...]: Markdown tables of misspec's speed beside its peers."""

import argparse
import json
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.speed.harness import HEADER, SECONDS_A_CASE, Figure, hardware, measure

Times = dict[str, float]
_THREAD_LIMITS = "MISSPEC NUMBA_NUM OMP_NUM OPENBLAS_NUM MKL_NUM RAYON_NUM POLARS_MAX"


def group_names() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [name for _, name, _ in modules if name != "harness" and not name.startswith("_")]


def run_group(name: str, only: str, seconds: float, earlier: Times, times: Times) -> bool:
    """Print one group's results as they come. True if all agreed and met their targets."""
    titles, rule = HEADER.splitlines()
    header = f"{titles} Time over the earlier run's |\n{rule}--:|" if earlier else HEADER
    print(f"\n## {name.capitalize()}\n\n{header}", flush=True)
    passed, figures = True, []
    for case in import_module(f"benchmarks.speed.{name}").cases():
        if isinstance(case, Figure):
            figures.append(f"- {case.name}: {case.value}{'' if case.met else ' (MISSED)'}")
            passed &= case.met
        elif only in case.job:
            timing, key = measure(case, seconds), f"{case.job} / {case.peer}"
            times[key] = timing.ours
            change = f" {timing.ours / earlier[key]:.2f} |" if key in earlier else ""
            print(timing.row() + change, flush=True)
            passed &= timing.agreed and timing.met
    if figures:
        print("", *figures, sep="\n", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(group_names()))
    parser.add_argument("--only", default="", metavar="TEXT", help="time jobs with this text alone")
    parser.add_argument("--seconds", type=float, default=SECONDS_A_CASE, help="to spend on a row")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep misspec's times as JSON")
    parser.add_argument("--against", type=Path, metavar="FILE", help="compare with saved times")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(group_names()):
        parser.error(f"no group is named {min(unknown)!r}; choose from {', '.join(group_names())}")
    # Libraries read these as they load, and no group has been imported yet.
    os.environ.update({f"{prefix}_THREADS": "1" for prefix in _THREAD_LIMITS.split()})
    print(hardware())
    earlier, times = json.loads(options.against.read_text()) if options.against else {}, {}
    passed = []
    for name in options.groups or group_names():
        passed.append(run_group(name, options.only, options.seconds, earlier, times))
        if options.save:
            options.save.write_text(json.dumps(times, indent=1))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
