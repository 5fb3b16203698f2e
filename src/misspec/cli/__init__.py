"""The `misspec` command. Its modules import nothing heavy until a command runs."""

import atexit
import gc
import sys
from collections.abc import Sequence

_INTERRUPTED = 130
# Loading Numba and SciPy makes a few hundred thousand objects, and no garbage to look for.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 1 for bad input, 2 for a bad command line, 130 for Ctrl-C."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Nor need they be taken apart one by one at the end.
    try:
        from misspec.cli.app import run  # Here, since Ctrl-C may come while it loads.

        status = run(arguments)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    if status == _INTERRUPTED:
        print("misspec: interrupted", file=sys.stderr)
    return status
