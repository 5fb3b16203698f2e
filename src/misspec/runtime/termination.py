"""Ending tidily when a scheduler or `kill` asks."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_STATUS = 128 + signal.SIGTERM


@contextmanager
def handling(
    number: signal.Signals, handler: Callable[[int, FrameType | None], None] | signal.Handlers
) -> Iterator[None]:
    """Only the main thread can set a handler, so in any other this does nothing."""
    earlier = signal.getsignal(number)
    if earlier is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier)


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """By default Python dies at once, leaving temporary files. A program's own handler stays."""

    def unwind(number: int, frame: FrameType | None) -> None:
        raise SystemExit(_STATUS)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        with handling(signal.SIGTERM, unwind):
            yield
    else:
        yield
