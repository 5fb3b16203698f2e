"""A run's finished work, saved as it goes, in a folder that also holds its sorted rows."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from misspec.errors import InputError, MisspecError
from misspec.io.output import WriteError

VERSION = 2
_DATABASE = "checkpoint.sqlite"
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_SCRATCH = ("run-*.rows", ".*.draft.*")


class DamagedWorkError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{str(path)!r} is damaged or cut short: start afresh with --overwrite")


class Checkpoint:
    """Lists of JSON values, one for each stage. A kill leaves each append whole or undone.

    The database stays locked while it is open, so two runs can never share it.
    """

    def __init__(self, folder: Path, renew_if_damaged: bool = False) -> None:
        self.folder = folder
        if folder.exists() and not (
            exists(folder) or (folder.is_dir() and not any(folder.iterdir()))
        ):
            raise InputError(f"{str(folder)!r} is in the way of the checkpoint: move it")
        try:
            self._open()
        except DamagedWorkError:
            self.close()
            if not renew_if_damaged:
                raise
            self._remove([*_SCRATCH, f"{_DATABASE}*"])
            self._open()

    def _open(self) -> None:
        with self._writing():
            self.folder.mkdir(exist_ok=True)
            path = self.folder / _DATABASE
            self._database = sqlite3.connect(path, timeout=0.2, isolation_level=None)
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS done (stage TEXT, value BLOB);"
                "CREATE INDEX IF NOT EXISTS by_stage ON done (stage); COMMIT;"
            )
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise InputError(
                    f"a later misspec wrote {str(self.folder)!r}: upgrade to resume it"
                )
            if self._database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise DamagedWorkError(self.folder)
            for (packed,) in self._database.execute("SELECT value FROM done"):
                zlib.decompress(packed)  # This tests its checksum.
            self._database.execute(f"PRAGMA user_version = {VERSION}")

    def append(self, stage: str, value: object) -> None:
        packed = zlib.compress(json.dumps(value).encode(), 1)
        with self._writing():
            self._database.execute("INSERT INTO done VALUES (?, ?)", (stage, packed))

    def results(self, stage: str) -> Iterator[Any]:
        query = "SELECT value FROM done WHERE stage = ? ORDER BY rowid"
        for (packed,) in self._database.execute(query, (stage,)):
            yield json.loads(zlib.decompress(packed))

    def clear(self, *stages: str) -> None:
        """Forget these stages, and the sorted rows."""
        with self._writing():
            self._database.executemany("DELETE FROM done WHERE stage = ?", zip(stages))
        self._remove(_SCRATCH)

    def close(self) -> None:
        self._database.close()

    def remove(self) -> None:
        """The rows go first: a run that is killed here has every result, and needs them no more."""
        self._remove(_SCRATCH)
        self.close()
        self._remove([f"{_DATABASE}-journal", _DATABASE])
        with suppress(OSError):  # Somebody has put a file of their own there.
            self.folder.rmdir()

    def _remove(self, patterns: Iterable[str]) -> None:
        for path in [path for pattern in patterns for path in self.folder.glob(pattern)]:
            path.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, zlib.error) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _SIGNS_OF_DAMAGE or isinstance(error, zlib.error):
                raise DamagedWorkError(self.folder) from error
            if code == sqlite3.SQLITE_BUSY:
                raise MisspecError(f"another run is using {str(self.folder)!r}") from error
            raise WriteError(f"cannot write to {str(self.folder)!r}: {error}") from error


def exists(folder: Path) -> bool:
    return (folder / _DATABASE).is_file()
