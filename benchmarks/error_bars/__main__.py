"""`python -m benchmarks.error_bars [GROUP...]` prints each group's table as Markdown."""

import argparse
from importlib import import_module

GROUPS = (
    "cells",
    "serial",
    "shared",
    "small",
    "choices",
    "weights",
    "diagnostics",
    "networks",
    "refits",
    "others",
    "memory",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
parser.add_argument("--replicates", type=int, default=4000)
options = parser.parse_args()
for group in options.groups or GROUPS:
    print(f"\n## {group}\n")
    for number, row in enumerate(import_module(f"{__package__}.{group}").rows(options.replicates)):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if number == 0:
            print("|" + "---|" * len(row))
