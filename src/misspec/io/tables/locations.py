"""From the paths, folders, globs, archives and URLs that a user gives to files."""

import bz2
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from time import time_ns
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from misspec.errors import InputError, MissingExtraError, MisspecError
from misspec.io.values import is_from

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

STANDARD_INPUT = "-"
_FORMATS = {
    "text": ".csv .tsv .tab .txt .dat .lc",
    "parquet": ".parquet .parq .pq",
    "workbook": ".xlsx .xlsm .xlsb .xls .ods",
    "fits": ".fits .fit .fts",
    "votable": ".xml .vot .votable",
    "ipac": ".tbl .ipac",
    "ascii.ecsv": ".ecsv",
    "json": ".json",
    "archive": ".zip",
}
_FORMAT_OF = {suffix: kind for kind, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HIDDEN = (".", "_", "~$")


@dataclass(frozen=True)
class InputFile:
    """A file, or a `member` of a zip archive. `system` is None for a local one."""

    location: str
    system: "AbstractFileSystem | None" = None
    member: str = ""
    _occasion: int = field(default_factory=time_ns, compare=False)

    @cached_property
    def path(self) -> PurePosixPath:
        """For names and messages, so without the password or signature that a URL may hold."""
        plain = unquote(urlsplit(self.location).path) if self.on_web else self.location
        return PurePosixPath("stdin" if plain == STANDARD_INPUT else plain, self.member)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self._uncompressed.stem

    @cached_property
    def format(self) -> str | None:
        return _FORMAT_OF.get(self._uncompressed.suffix.lower())

    @cached_property
    def is_stream(self) -> bool:
        """Whether only this process can read it, and only once."""
        path = Path(self.location)
        pipe = not (self.system or path.is_file()) and path.exists()
        return pipe or self.location == STANDARD_INPUT

    @cached_property
    def _unpack(self) -> Callable[..., Any] | None:
        return _UNPACKERS.get(self.path.suffix.lower())

    @cached_property
    def _uncompressed(self) -> PurePosixPath:
        return self.path.with_suffix("") if self._unpack else self.path

    @property
    def is_folder(self) -> bool:
        if self.on_web:
            return self.location.endswith("/")
        return bool(
            self.system.isdir(self.location) if self.system else Path(self.location).is_dir()
        )

    @property
    def on_web(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def can_be_read_in_parts(self) -> bool:
        return not (self.on_web or self.member or self._unpack)

    @cached_property
    def size(self) -> int:
        return self.fingerprint()[1]

    def fingerprint(self) -> tuple[str, int, object]:
        """Where it really is, its size, and when it changed. Saved runs rely on exactly these."""
        if self.is_stream:  # What comes down a pipe is never known to be the same again.
            return self.location, 0, self._occasion
        if self.system:
            with _reaching(self):
                facts = self.system.info(self.location)
            stamps = (facts.get(key) for key in ("ETag", "Last-Modified", "LastModified", "mtime"))
            return self.location + self.member, facts["size"] or 0, str([*stamps])
        place = os.path.realpath(self.location) + self.member
        try:
            status = Path(self.location).stat()
        except OSError:  # Reading it will say why.
            return place, 0, None
        return place, status.st_size, status.st_mtime_ns

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked."""
        with ExitStack() as stack, _reaching(self):
            stream: IO[bytes]
            if self.location == STANDARD_INPUT:
                stream = stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
            elif not self.system:
                stream = stack.enter_context(Path(self.location).open("rb"))
            elif self.on_web:  # Many servers cannot send part of a file.
                stream = stack.enter_context(TemporaryFile())
                # Servers often call a .gz an encoding, and it would then be unpacked twice.
                as_stored = {"auto_decompress": False, "headers": {"Accept-Encoding": "identity"}}
                options = as_stored if self._unpack else {}
                with self.system.open(self.location, block_size=0, **options) as download:
                    shutil.copyfileobj(download, stream)
                stream.seek(0)
            else:
                stream = stack.enter_context(self.system.open(self.location))
            if self.member:
                try:
                    stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
                except RuntimeError as error:
                    raise InputError("its archive has a password or a rare compression") from error
            yield self._unpack(stream) if self._unpack else stream


@contextmanager
def _reaching(file: InputFile) -> Iterator[None]:
    """A network's trouble is not the file's, so it ends a run rather than spoil a source."""
    try:
        yield
    except Exception as error:
        if is_from(error, "aiohttp") or is_from(error, "botocore"):
            reason = getattr(error, "message", "") or type(error).__name__
            raise MisspecError(f"cannot fetch {file.name}: {reason}") from error
        raise


def find_files(patterns: Iterable[str | os.PathLike[str]]) -> list[InputFile]:
    """The files that the patterns name, each once."""
    found: dict[str, InputFile] = {}
    for pattern in patterns:
        for match in _matches(str(pattern)):
            with _reaching(match):
                for file in _tables_at(match):
                    place = file.location if file.system else os.path.realpath(file.location)
                    found.setdefault(place + file.member, file)
    return list(found.values())


def find_file(pattern: str | os.PathLike[str]) -> InputFile:
    files = find_files([pattern])
    if len(files) != 1:
        names = "".join(f", {file.name}" for file in files[:5])
        raise InputError(f"name one table: this directory or archive holds {len(files)}{names}")
    return files[0]


def _matches(pattern: str) -> list[InputFile]:
    if pattern == STANDARD_INPUT:
        return [InputFile(pattern)]
    if "://" not in pattern:
        path = str(Path(pattern).expanduser())
        # Path.glob takes no absolute pattern.
        paths = [path] if os.path.lexists(path) else glob.glob(path, recursive=True)  # noqa: PTH207
        if not paths:
            raise InputError(f"there is no file or folder {pattern!r}")
        return [InputFile(Path(match).absolute().as_posix()) for match in sorted(paths)]
    try:
        from fsspec.core import filesystem, url_to_fs

        # To fsspec, a :: would chain two URLs.
        on_web = InputFile(pattern).on_web
        system, location = (filesystem("https"), pattern) if on_web else url_to_fs(pattern)
    except ImportError as error:
        raise MissingExtraError(
            "reading a URL needs the 'remote' extra: in misspec's folder, pip install \".[remote]\""
        ) from error
    except ValueError as error:
        raise InputError(f"this kind of URL cannot be read: {error}") from error
    with _reaching(whole := InputFile(location, system)):
        urls = sorted(system.glob(location)) if "*" in whole.path.as_posix() else [location]
        if not (urls and system.exists(urls[0])):
            host = urlsplit(pattern).hostname
            raise InputError(f"cannot find {whole.name!r} at {host}, or may not read it")
    return [InputFile(url, system) for url in urls]


def _tables_at(file: InputFile, named: bool = True) -> Iterator[InputFile]:
    """A file that was `named` may have any extension. JSON in a folder is seldom a table."""
    if file.is_folder:
        for child in _children(file):
            yield from _tables_at(child, named=False)
    elif file.format == "archive":
        yield from _members(file)
    elif named or file.format not in (None, "json"):
        yield file


def _members(archive: InputFile) -> list[InputFile]:
    with suppress(zipfile.BadZipFile, OSError), archive.open() as stream:
        names = [name for name in sorted(zipfile.ZipFile(stream).namelist()) if name[-1] != "/"]
        members = [
            replace(archive, member=name)
            for name in names
            if not any(part.startswith(_HIDDEN) for part in PurePosixPath(name).parts)
        ]
        tables = [member for member in members if member.format not in (None, "json", "archive")]
        return tables or members[:1] * (len(members) == 1)
    return [archive]  # Reading it will say that it is broken.


def _children(folder: InputFile) -> list[InputFile]:
    """Not hidden ones, nor the margins and maps of a HATS catalogue."""
    if folder.system:
        linked = (
            replace(folder, location=url) for url in folder.system.ls(folder.location, detail=False)
        )
        inside = [child for child in linked if child.path.parent.name == folder.name]
    else:
        inside = [InputFile(path.as_posix()) for path in Path(folder.location).iterdir()]
    children = {child.name: child for child in inside if not child.name.startswith(_HIDDEN)}
    if collection := children.get("collection.properties"):
        with collection.open() as stream:
            text = stream.read().decode()
        primary = re.search(r"hats_primary_table_url\s*=\s*(.+)", text)
        if primary and (name := PurePosixPath(primary[1].strip()).name) in children:
            return [children[name]]
    if "dataset" in children and children.keys() & {"properties", "hats.properties"}:
        return [c for c in _children(children["dataset"]) if c.name.startswith("Norder=")]
    return [children[name] for name in sorted(children)]
