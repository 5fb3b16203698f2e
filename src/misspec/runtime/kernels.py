"""The one compiler policy for every Numba kernel."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from misspec.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering lets sums vectorise. NaN and infinity keep their meaning, since they carry failures.
# Without inlining, the process that compiles a kernel calls other copies of its helpers than a
# process that loads it from the cache, and the two round differently.
_FAST = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, release the GIL, and allow sums to be reordered."""
    return _compile(function, **_FAST)


def strict_kernel(function: Function) -> Function:
    """As `kernel`, for arithmetic that depends on the order of its roundings."""
    return _compile(function, fastmath=False)


def routine(function: Function) -> Function:
    """As `kernel`, for code that allocates nothing, and so need not count references to views.

    Counting them would double the time that a problem of a hundred points takes.
    """
    return _compile(function, _nrt=False, **_FAST)


def subroutine(function: Function) -> Function:
    """As `routine`, for one too long to copy into each caller. So its sums keep their order."""
    return _compile(function, _nrt=False, fastmath=False)


def helper(function: Function) -> Function:
    """As `routine`, for code that only kernels need compiled. From Python it runs as written.

    Unpacking Python's records for it would take longer to compile than its own work.
    """
    return register_jitable(_nrt=False, error_model="numpy", **_FAST)(function)


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


class _CompileNotice(event.Listener):
    """Explains the pause of the first run, once."""

    shown = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("misspec."):
            self.shown = True
            print("misspec: compiling for this machine; later runs skip this", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
