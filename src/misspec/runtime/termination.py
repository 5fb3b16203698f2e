"""Ending tidily on Ctrl-C, or when a scheduler or `kill` asks."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from traceback import walk_stack
from types import FrameType

_SECONDS_TO_TRY_AGAIN = 0.01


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
def unwinding_on(*numbers: signal.Signals) -> Iterator[None]:
    """These signals raise an exception, so that temporary files are removed.

    A program's own handler stays.
    """
    with ExitStack() as stack:
        for number in numbers:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                stack.enter_context(handling(number, _unwind))
        yield


def _unwind(number: int, frame: FrameType | None) -> None:
    # An exception in one of the compiler's callbacks would be printed and lost.
    if any("llvmlite" in outer.f_code.co_filename for outer, _ in walk_stack(frame)):
        threading.Timer(_SECONDS_TO_TRY_AGAIN, signal.raise_signal, [number]).start()
    else:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
