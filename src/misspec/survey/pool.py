"""Running tasks here, on local processes or on Dask, with their results in order."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, TypeVar

from misspec.errors import MisspecError
from misspec.runtime.termination import handling
from misspec.runtime.threads import thread_count

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from distributed import Client, Future
    from loky import ProcessPoolExecutor

Result = TypeVar("Result")
Pending = TypeVar("Pending")

# Fewer tasks than this are done before new processes could load the compiled search.
FEWEST_SHARED_TASKS = 8
_TASKS_IN_HAND = 4  # For each thread: enough to keep it busy, few enough to bound the memory.
_SECONDS_BETWEEN_CHECKS = 2
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Pool:
    """Processes and not threads, since a small curve's search spends much of its time in Python."""

    def __init__(self, workers: int | None = None, client: "Client | None" = None) -> None:
        self.workers, self.client = thread_count(workers), client
        self._processes: ProcessPoolExecutor | None = None

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End the processes. Later tasks would start new ones."""
        if self._processes:
            self._processes.shutdown(kill_workers=True)
            self._processes = None

    def shares(self, count: int) -> bool:
        """Whether so many tasks would run outside this process."""
        return self.client is not None or (self.workers > 1 and count >= FEWEST_SHARED_TASKS)

    def run(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        if self.client is not None:
            return _on_cluster(tasks, self.client)
        return self._on_processes(tasks) if self.shares(len(tasks)) else (task() for task in tasks)

    def _on_processes(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        from multiprocessing import Pipe

        from loky import ProcessPoolExecutor

        if not self._processes:
            watched, self._lifeline = Pipe(duplex=False)
            self._processes = ProcessPoolExecutor(
                self.workers, initializer=_follow_parent, initargs=(watched,), env=_ONE_THREAD
            )
            # Workers start with the first task, and so inherit this before they import anything.
            with handling(signal.SIGINT, signal.SIG_IGN):
                self._processes.submit(int)
        try:
            yield from _in_order(tasks, self._processes.submit, lambda: self.workers)
        except BrokenExecutor as error:
            raise MisspecError("a worker process died, perhaps for want of memory") from error


def _on_cluster(tasks: Sequence[Callable[[], Result]], client: "Client") -> Iterator[Result]:
    from distributed import KilledWorker, wait
    from distributed.comm import CommClosedError

    def result(future: "Future[Result]") -> Result:
        told = False
        while not future.done():
            if not (told or client.nthreads()):
                print("misspec: waiting for a worker to join the cluster", file=sys.stderr)
                told = True
            with suppress(TimeoutError):
                wait(future, timeout=_SECONDS_BETWEEN_CHECKS)
        return future.result()

    submit = partial(client.submit, pure=False)
    try:
        yield from _in_order(tasks, submit, lambda: sum(client.nthreads().values()), result)
    except (KilledWorker, CancelledError, RuntimeError, CommClosedError) as error:
        raise MisspecError(f"the cluster gave up: {error}") from error


def _in_order(
    tasks: Sequence[Callable[[], Result]],
    submit: Callable[[Callable[[], Result]], Pending],
    threads: Callable[[], int],
    result: Callable[[Pending], Result] = methodcaller("result"),
) -> Iterator[Result]:
    waiting, started = deque(tasks), deque[Pending]()
    while waiting or started:
        room = _TASKS_IN_HAND * max(threads(), 1) - len(started)
        started.extend(submit(waiting.popleft()) for _ in range(min(room, len(waiting))))
        yield result(started.popleft())


def _follow_parent(watched: "Connection") -> None:
    """Leave Ctrl-C to the parent, and end with it: on any system, its death closes the pipe."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            watched.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
