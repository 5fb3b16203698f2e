"""Options in advice and errors, written as the user at hand would type them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_AS_FLAGS = ContextVar("as_flags", default=False)


def typed(option: str, value: str) -> str:
    """Only for a keyword that the command has as a flag of the same name."""
    return f"--{option} {value}" if _AS_FLAGS.get() else f'{option}="{value}"'


@contextmanager
def options_as_flags() -> Iterator[None]:
    token = _AS_FLAGS.set(True)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)
