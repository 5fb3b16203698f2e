"""Keeping the allocator from working against a loop over blocks."""

import numpy as np


def keep_freed_memory() -> None:
    """Stop glibc from returning each block's arrays to the system, only to fault them in again.

    It keeps up to twice the largest array that it has seen freed, if that was under 32 MiB. This
    one is never touched, so it costs microseconds, and elsewhere it has no effect.
    """
    np.empty(30 << 20, np.uint8)
