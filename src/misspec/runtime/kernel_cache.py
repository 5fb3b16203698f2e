"""A disk cache that forgets a kernel when any source that went into it changes.

Numba looks only at the kernel's own file. But it compiles in the helpers and constants of other
files too, so after an upgrade or an edit their old versions would silently keep running.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from numba.core import caching
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_ROOT = Path(__file__).parents[2]
# Only the imports at a module's top level can reach a kernel. Parsing would slow every start.
_IMPORT = re.compile(r"^(?:from ([.\w]+) import (\([^)]*\)|.*)|import ([.\w]+))", re.MULTILINE)


def source_digest(module: str) -> str:
    """A digest of one of misspec's modules and of all those that it imports, however indirectly."""
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imports = _read_module(name)
            waiting += imports
    return hashlib.sha256(b"".join(digests[name] for name in sorted(digests))).hexdigest()[:16]


@cache
def _read_module(name: str) -> tuple[bytes, list[str]]:
    """Its digest, and the names that it imports from misspec; nothing if it is not a module."""
    stem = _ROOT.joinpath(*name.split("."))
    path, package = stem.with_suffix(".py"), name.rpartition(".")[0]
    if stem.is_dir():
        path, package = stem / "__init__.py", name
    if not path.is_file():
        return b"", []
    source = path.read_bytes()
    own = [each for each in _imports(source.decode(), package) if each.startswith("misspec.")]
    return hashlib.sha256(source).digest(), own


def _imports(source: str, package: str) -> Iterator[str]:
    for parent, names, whole in _IMPORT.findall(source):
        module = resolve_name(parent or whole, package)
        yield module
        if module.startswith("misspec") and _ROOT.joinpath(*module.split(".")).is_dir():
            yield from (f"{module}.{name}" for name in re.findall(r"\w+", names))


class _NamedBySources(caching.CompileResultCacheImpl):
    """The digest is in the files' names, since even reading a stale index imports its old types."""

    def __init__(self, function: object) -> None:
        self._digest = source_digest(function.__module__)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return str(super().get_filename_base(f"{fullname}-{self._digest}", abiflags))

    def stale_files(self) -> list[Path]:
        """What was compiled for this kernel from other sources."""
        kernel = self.filename_base.partition("-")[0]
        files = Path(self.locator.get_cache_path()).glob(f"{kernel}-*.nb[ic]")
        return [path for path in files if self._digest not in path.name]


class KernelCache(caching.FunctionCache):
    """Lies wherever Numba's own would: NUMBA_CACHE_DIR, the install, or the user's cache folder."""

    _impl_class = _NamedBySources

    def load_overload(self, sig: object, target_context: BaseContext) -> CompileResult | None:
        """Numba's own first imports all that it can compile, which is a quarter of a warm start.

        Machine code needs only the allocator. The compiler loads the rest when it runs.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: object, data: CompileResult) -> None:
        with suppress(OSError):  # Another process is clearing them too.
            for path in self._impl.stale_files():
                path.unlink()
        super().save_overload(sig, data)
