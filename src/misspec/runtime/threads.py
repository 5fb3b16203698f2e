"""Spreading independent pieces of work over threads, without oversubscribing the cores."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from misspec.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIMIT_VARIABLES = ("MISSPEC_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


def thread_count(threads: int | None = None) -> int:
    """The number asked for; else one inside somebody's pool; else a set limit or every core."""
    if threads is not None:
        if threads < 1:
            raise InputError(f"the number of threads must be at least 1, not {threads}")
        return threads
    in_pool = threading.current_thread() is not threading.main_thread()
    if in_pool or multiprocessing.parent_process() is not None:
        return 1
    for name in _LIMIT_VARIABLES:
        if (limit := os.environ.get(name, "")).isdigit():
            return max(int(limit), 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_threads(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """`function` of each item, in order."""
    count = min(thread_count(threads), len(items))
    if count <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
