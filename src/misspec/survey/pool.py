"""Running tasks here, on local processes or on Dask, with their results in order."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from misspec.errors import MisspecError
from misspec.runtime.threads import thread_count

if TYPE_CHECKING:
    from distributed import Client
    from loky import ProcessPoolExecutor

Result = TypeVar("Result")
_Outcome = TypeVar("_Outcome", covariant=True)

# Fewer tasks than this are done before new processes could load the compiled search.
FEWEST_SHARED_TASKS = 8
_TASKS_IN_HAND = 4  # For each thread: enough to keep it busy, few enough to bound the memory.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class _Pending(Protocol[_Outcome]):
    def result(self) -> _Outcome: ...


class Pool:
    """Processes and not threads, since a small curve's search spends much of its time in Python."""

    def __init__(self, workers: int | None = None, client: "Client | None" = None) -> None:
        self.workers, self.client = thread_count(workers), client
        self._processes: ProcessPoolExecutor | None = None

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        if self._processes:
            self._processes.shutdown(kill_workers=True)

    def shares(self, count: int) -> bool:
        """Whether so many tasks would run outside this process."""
        return self.client is not None or (self.workers > 1 and count >= FEWEST_SHARED_TASKS)

    def run(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        if self.client is not None:
            return _on_cluster(tasks, self.client)
        return self._on_processes(tasks) if self.shares(len(tasks)) else (task() for task in tasks)

    def _on_processes(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        from loky import ProcessPoolExecutor

        self._processes = self._processes or ProcessPoolExecutor(
            self.workers, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        try:
            yield from _in_order(tasks, self._processes.submit, lambda: self.workers)
        except BrokenExecutor as error:
            raise MisspecError("a worker process died, perhaps for want of memory") from error


def _on_cluster(tasks: Sequence[Callable[[], Result]], client: "Client") -> Iterator[Result]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    submit = partial(client.submit, pure=False)
    try:
        yield from _in_order(tasks, submit, lambda: sum(client.nthreads().values()))
    except (KilledWorker, CancelledError, RuntimeError, CommClosedError) as error:
        raise MisspecError(f"the cluster gave up: {error}") from error


def _in_order(
    tasks: Sequence[Callable[[], Result]],
    submit: Callable[..., "_Pending[Result]"],
    threads: Callable[[], int],
) -> Iterator[Result]:
    waiting, started = deque(tasks), deque[_Pending[Result]]()
    while waiting or started:
        room = _TASKS_IN_HAND * max(threads(), 1) - len(started)
        started.extend(submit(waiting.popleft()) for _ in range(min(room, len(waiting))))
        yield started.popleft().result()


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
