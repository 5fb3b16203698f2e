"""Spreading independent pieces of work over threads, without oversubscribing the cores."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from misspec.errors import checked_count

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 1024
_LIMIT_VARIABLES = ("MISSPEC_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


def thread_count(threads: int | None = None) -> int:
    """The number asked for; else one inside somebody's pool; else a set limit or every core."""
    if threads is not None:
        return checked_count(threads, "the number of threads or workers", MOST_THREADS)
    in_pool = threading.current_thread() is not threading.main_thread()
    if in_pool or multiprocessing.parent_process() is not None:
        return 1
    for name in _LIMIT_VARIABLES:
        if (limit := os.environ.get(name, "")).isdigit():
            return min(max(int(limit), 1), MOST_THREADS)
    return _usable_cores()


@cache
def _usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """`function` of each item, in order."""
    alone = threads is None and len(items) < 2  # Then the cores need not be counted.
    count = 1 if alone else min(thread_count(threads), len(items))
    if count <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
