"""A local folder that stands for a remote one, so that C++ reads a URL as it reads a path.

It holds placeholders, which have the names and sizes of the remote files and take no room. C++ asks
for their bytes through the functions at the end; core/os/mirror.hpp has its side.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator

from statekit._errors import Error
from statekit._remote.locations import Info, Location, failure
from statekit._remote.temporaries import local_folder
from statekit._remote.versions import Version

_mirrors: weakref.WeakValueDictionary[str, Mirror] = weakref.WeakValueDictionary()
_ROOT = r"statekit-mirror-\w+"
_PLACEHOLDER = re.compile(rf"/({_ROOT})/files(?:/|\Z)(.*)", re.DOTALL)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves it to its parent.
        shutil.rmtree(folder, ignore_errors=True)


class Mirror:
    """Lasts until it is closed or collected. Each file stays the version that was first seen."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._root = local_folder("mirror", folder)
        self.close = weakref.finalize(self, _remove, self._root, os.getpid())
        self._files = os.path.join(self._root, "files")
        os.mkdir(self._files)
        self.path = self._files
        """What stands for the URL."""
        self._locations = {"": folder}
        self._versions: dict[str, Version] = {}
        self._first_read: Version | None = None
        self._copies: dict[str, str] = {}
        self._lock = threading.RLock()
        _mirrors[os.path.basename(self._root)] = self

    @classmethod
    def of(cls, location: Location) -> Mirror:
        """For a file or a folder. All that is listed now counts as opened now."""
        if location.speaks("http") and location.names_folder:
            cause = "HTTP cannot list a folder; name its file of weights, or its index"
            raise failure(str(location), "open", errno.EISDIR, cause)
        info = location.info()
        if info["type"] == "directory" or location.names_folder:
            # A bucket may have a file and a folder of one name.
            if info["type"] != "directory" and not location.entries():
                raise failure(str(location), "open", errno.ENOTDIR, os.strerror(errno.ENOTDIR))
            mirror = cls(location)
            if "onnx" in mirror._add_listing(""):  # Where Optimum puts a model.
                mirror._add_listing("onnx")
            return mirror
        mirror, name = cls(location.parent), location.name or "file"
        mirror._locations[name] = location  # It may have a query.
        mirror.path = mirror.path_of(name)
        mirror._add(name, info)
        if name.lower().endswith(".index.json") and not location.speaks("http"):
            with contextlib.suppress(OSError):  # The right to read need not include that to list.
                mirror._add_listing("")
        return mirror

    def path_of(self, name: str) -> str:
        return os.path.join(self._files, name)

    def place(self, name: str) -> None:
        with self._lock:
            if name in self._versions:
                return
            with contextlib.suppress(FileNotFoundError):
                self._add(name, self._location_of(name).info())
            # The file that has named this one must be of the same save.
            try:
                if self._first_read is not None:
                    self._first_read.require_current()
            except BaseException:
                self._versions.pop(name, None)
                raise

    def _location_of(self, name: str) -> Location:
        return self._locations.get(name) or self._folder / name

    def _add_listing(self, folder: str) -> list[str]:
        """Gives the names of the folders in it."""
        entries = self._location_of(folder).entries()
        for name, info in entries.items():
            if (path := os.path.join(folder, name)) in self._versions:
                continue
            # A store allows names that a disk does not. If one is needed, `place` says so then.
            with contextlib.suppress(OSError):
                if info["type"] in ("file", "directory") and info.get("size") is not None:
                    self._add(path, info | {"is_listed": True})
                else:  # Such as a link.
                    self.place(path)
        return [name for name, info in entries.items() if info["type"] == "directory"]

    def _add(self, name: str, info: Info) -> None:
        location, path = self._location_of(name), self.path_of(name)
        version = None if info["type"] == "directory" else Version(location, info)
        with location.errors("make a placeholder"):
            if name.startswith("/") or ".." in name.split("/"):
                raise ValueError("its name leaves the folder")
            os.makedirs(os.path.dirname(path) if version else path, exist_ok=True)
            if version:
                with open(path, "wb") as file:
                    file.truncate(version.size)
                self._versions[name] = version

    def pieces(self, name: str, offset: int, size: int) -> Iterator[bytes]:
        self._first_read = self._first_read or self._versions[name]
        return self._versions[name].pieces(offset, size)

    def download(self, name: str) -> Iterator[bytes]:
        """Makes a local copy unless there is one, and gives its pieces as they arrive."""
        with self._lock:
            if name in self._copies:
                return
            with (
                self._location_of(name).errors("copy it to the temporary folder"),
                tempfile.NamedTemporaryFile(dir=self._root, delete=False) as file,
            ):
                for piece in self.pieces(name, 0, self._versions[name].size):
                    file.write(piece)
                    yield piece
            self._copies[name] = file.name

    def with_urls(self, text: str) -> str:
        def url(found: re.Match[str]) -> str:
            return str(self._location_of(found[1] or ""))

        return re.sub(re.escape(self._files) + r"(?:/([^\s:;'\"]*))?", url, text)


def with_urls(text: str) -> str:
    """``text`` with URLs for the paths of placeholders."""
    for mirror in filter(None, map(_mirrors.get, re.findall(_ROOT, text))):
        text = mirror.with_urls(text)
    return text


@contextlib.contextmanager
def naming_urls() -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.args = (with_urls(str(error)),)
        if isinstance(error, OSError) and isinstance(error.filename, str):
            error.filename = with_urls(error.filename)
        raise


class MirroredContents:
    """Has the methods of ``contents``, with URLs in their errors, and keeps its mirror."""

    def __init__(self, contents: object, mirror: Mirror) -> None:
        self._contents = contents
        self._mirror = mirror

    def __getattr__(self, name: str) -> Callable[..., object]:
        def call(*arguments: object) -> object:  # It holds the mirror even through a `close`.
            with naming_urls():
                return getattr(self._contents, name)(*arguments)

        return call


def content_of(path: bytes) -> bytes:
    """Of a placeholder or an ordinary file."""
    if holds(path):
        return b"".join(pieces(path, 0, os.path.getsize(path)))
    with open(path, "rb") as file:
        return file.read()


def _find(path: bytes) -> tuple[Mirror, str]:
    found = _PLACEHOLDER.search(os.fsdecode(path))
    if not found or (mirror := _mirrors.get(found[1])) is None:
        raise LookupError(path)
    return mirror, os.path.normpath(found[2])


def holds(path: bytes) -> bool:
    try:
        return bool(_find(path))
    except LookupError:
        return False


def place(path: bytes) -> None:
    Mirror.place(*_find(path))


def pieces(path: bytes, offset: int, size: int) -> Iterator[bytes]:
    return Mirror.pieces(*_find(path), offset, size)


def download(path: bytes) -> Iterator[bytes]:
    return Mirror.download(*_find(path))


def copy_of(path: bytes) -> bytes:
    mirror, name = _find(path)
    return os.fsencode(mirror._copies[name])
