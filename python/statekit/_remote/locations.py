"""A file or a folder in a file system of fsspec's, and that library's errors as statekit's."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import inspect
import os
import posixpath
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from statekit._errors import ConversionError, Error, io_error
from statekit._remote.redaction import redacted, scrubbed, secrets_of
from statekit._text import printable

StorageOptions = Mapping[str, Any] | None
Info = dict[str, Any]
"""What fsspec knows of a file: its ``name``, ``type`` and ``size``, and what its store adds."""

_URL_START = re.compile(r"(?:[a-z]\w+::)*[A-Za-z][\w+.-]+:(?=//)", re.ASCII)
_LOCAL = "", "file", "local"
_CODES = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    FileExistsError: errno.EEXIST,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
    TimeoutError: errno.ETIMEDOUT,
    NotImplementedError: errno.ENOTSUP,
}
_HTTP_CODES = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT}


def _is_url(path: object, options: StorageOptions = None) -> bool:
    """``a://b`` is also a path in the folder ``a:``, which it stays if that exists."""
    start = _URL_START.match(path) if isinstance(path, str) and "://" in path else None
    if start and options is None and os.path.isdir(start[0]):
        # `os.makedirs` of a URL makes such a folder, and saves would then miss the store unnoticed.
        warnings.warn(
            f"{start[0]}// is taken for a local path, as the working folder has a folder "
            f"{start[0]!r}; remove that or pass storage_options={{}} for the URL, "
            "or put ./ before the path",
            stacklevel=1,
        )
        return False
    return start is not None


def locate(path: object, options: StorageOptions = None) -> Location | None:
    """None for what is neither a URL, a remote ``UPath`` nor a `Location`."""
    if isinstance(path, Location):
        return path
    own: StorageOptions = None
    if hasattr(type(path), "storage_options") and getattr(path, "protocol", "") not in _LOCAL:
        path, own = str(path), _options_of(path)
    if not (isinstance(path, str) and _is_url(path, own if options is None else options)):
        return None
    if not isinstance(options, Mapping | None):
        raise ConversionError(f"expected a dict as storage_options, found {type(options).__name__}")
    store = _Store(path, {**(own or {}), **(options or {})})
    shown = redacted(path)
    innermost = shown.partition("://")[2].partition("::")[0]
    return Location(store, store.root, shown, innermost.endswith("/"))


def resolved(path: Any, options: StorageOptions) -> Any:
    """A `Location` for a URL, but for ``file://`` its path. All else stays as it is."""
    remote = locate(path, options)
    return path if remote is None else remote.local_path or remote


def _options_of(upath: Any) -> dict[str, Any]:
    """It nests those of a chain's links, which fsspec wants by their protocols."""
    options = link = dict(upath.storage_options)
    while "::" in str(upath) and (protocol := link.pop("target_protocol", None)):
        link.pop("fo", None)
        options[protocol] = link = dict(link.pop("target_options", {}))
    return options


def _leads_to_another(system: Any) -> bool:
    """Whether it can be a link of a chain, as an archive can."""
    return bool({"fo", "target_protocol"} & inspect.signature(system.__init__).parameters.keys())


class _Store:
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url = url
        self._options = options
        self._secrets = secrets_of(url, options)
        self.turn: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        self._connect()

    @property
    def system(self) -> Any:
        if self._process != os.getpid():  # Connections do not survive a fork.
            self._connect()
        return self._system

    def _connect(self) -> None:
        shown = redacted(self._url)
        try:
            from fsspec.core import url_to_fs
            from fsspec.implementations.cached import CachingFileSystem
        except ImportError:
            raise ImportError(f"{shown}: a URL needs fsspec; pip install fsspec") from None
        with self.errors(shown, "open"):
            self._system, self.root = url_to_fs(self._url, **self._options)
        while isinstance(self._system, CachingFileSystem):  # It may have any older version.
            self._system = self._system.fs
        if "://" not in self._url.rpartition("::")[2] and not _leads_to_another(self._system):
            cause = "fsspec would drop all from '::' on, which it keeps for chains of URLs"
            raise failure(shown, "open", errno.EINVAL, cause)
        if not self._system.async_impl:
            # FTP, for one, has a single connection, which fsspec shares among all its users.
            self.turn = vars(self._system).setdefault("_statekit_lock", threading.RLock())
        self._process = os.getpid()

    @contextlib.contextmanager
    def errors(self, shown: str, action: str) -> Iterator[None]:
        # No error keeps its cause, since a traceback would print that with its credentials.
        try:
            yield
        except (Error, MemoryError):
            raise
        except ImportError as error:
            cause = scrubbed(str(error), self._secrets)
            raise ImportError(f"{shown}: its protocol needs another package: {cause}") from None
        except Exception as error:
            code, cause = _explained(error)
            raise failure(shown, action, code, scrubbed(cause, self._secrets)) from None


def _explained(error: BaseException) -> tuple[int | None, str]:
    # fsspec calls any failure of HTTP a missing file.
    if type(error) is FileNotFoundError and "aiohttp" in type(error.__cause__).__module__:
        error = error.__cause__ or error
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
    code = code or _HTTP_CODES.get(getattr(error, "status", 0))
    if isinstance(error, OSError) and error.errno in errno.errorcode:
        code = code or error.errno
    if code == errno.ENOENT and "bucket" not in str(error).partition("/")[0]:
        return code, os.strerror(code)
    return code, f"{type(error).__name__}: {error}".removesuffix(": ")


def failure(shown: str, action: str, code: int | None, cause: str) -> OSError:
    error = io_error(code, f"{shown}: cannot {action}: {printable(cause[:1000])}")
    error.filename = shown
    return error


@dataclasses.dataclass(frozen=True, repr=False)
class Location:
    """Its ``str`` is the URL without credentials. Any threads may use it."""

    _store: _Store
    path: str
    """As `system` takes it."""
    _shown: str
    names_folder: bool = False
    """The URL ends in a slash, which fsspec drops."""

    def __str__(self) -> str:
        return self._shown

    def __repr__(self) -> str:
        return f"<{self}>"

    def __truediv__(self, name: str) -> Location:
        path = posixpath.join(self._bare_path, name)
        return Location(self._store, path, self._shown_folder(0) + name + self._shown_outside)

    @property
    def parent(self) -> Location:
        shown = self._shown_folder(1) + self._shown_outside
        return Location(self._store, posixpath.dirname(self._bare_path), shown)

    @property
    def name(self) -> str:
        return posixpath.basename(self._bare_path)

    @property
    def system(self) -> Any:
        return self._store.system

    @property
    def local_path(self) -> str | None:
        """The path that a ``file://`` URL stands for."""
        if not self.speaks("file"):
            return None
        return os.path.join(self.path, "") if self.names_folder else self.path

    def path_from(self, folder: Location) -> str | None:
        """The way to this from ``folder``, if it is inside that."""
        ours, theirs = self.system, folder.system
        if (type(ours), ours.storage_options) != (type(theirs), theirs.storage_options):
            return None
        start, path = ("/" + each.path.strip("/") for each in (folder, self))
        way = posixpath.relpath(path, start)
        return None if way.partition("/")[0] in (".", "..") else way

    @property
    def _bare_path(self) -> str:
        has_query = self.speaks("http") or "?versionId=" in self.path
        return (self.path.partition("?")[0] if has_query else self.path).rstrip("/") or self.path

    @property
    def _shown_outside(self) -> str:
        """In ``zip://a.sk::s3://b/c.zip``, all from the two colons on."""
        found = re.search(r"://.*?(::[\w+.-]+:[:/].*)", self._shown)
        return found[1] if found else ""

    def _shown_folder(self, levels_up: int) -> str:
        inside = self._shown.removesuffix(self._shown_outside).removesuffix("?***")
        protocol, _, path = inside.partition("://")
        parts = path.rstrip("/").split("/") if path else []
        return f"{protocol}://" + "".join(f"{part}/" for part in parts[: len(parts) - levels_up])

    def speaks(self, protocol: str) -> bool:
        known = self.system.protocol
        return protocol in ((known,) if isinstance(known, str) else known)

    def errors(self, action: str) -> contextlib.AbstractContextManager[None]:
        """Turns what is raised into an `IoError` that says "cannot ``action``"."""
        return self._store.errors(self._shown, action)

    @contextlib.contextmanager
    def using(self, action: str) -> Iterator[Any]:
        """The same around a use of `system`, at which threads take turns if they must."""
        system = self.system
        with self._store.turn, self.errors(action):
            yield system

    def info(self) -> Info:
        with self.using("open") as system:
            self._forget()
            return dict(system.info(self.path))

    def exists(self) -> bool:
        try:
            return bool(self.info())
        except FileNotFoundError:
            return False

    def is_folder(self) -> bool:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            return self.names_folder or self.info()["type"] == "directory"
        return False

    def entries(self) -> dict[str, Info]:
        """What this folder holds now, by name. One that does not exist holds nothing."""
        try:
            with self.using("list") as system:
                self._forget()
                listed = system.ls(self.path, detail=True)
        except FileNotFoundError:
            return {}
        own = self.path.strip("/")  # A file lists itself, and so may a folder of a bucket.
        paths = ((info["name"].strip("/"), info) for info in listed)
        return {posixpath.basename(path): info for path, info in paths if path != own}

    def read(self) -> bytes:
        """All of one version of a small file."""
        with self.using("read") as system:
            self._forget()
            return bytes(system.cat_file(self.path))

    def remove(self) -> None:
        """Deletes this file, if it exists."""
        with contextlib.suppress(FileNotFoundError), self.using("remove") as system:
            try:
                system.rm_file(self.path)
            except NotImplementedError:
                system.rm(self.path)
            except KeyError:  # That is how older versions of memory:// say that it is missing.
                pass

    def make_folder(self) -> None:
        """Creates this folder and those above it, but never a bucket."""
        if not self.system.async_impl:  # The others are stores of objects, which have no folders.
            with self.using("create") as system:
                system.makedirs(self.path, exist_ok=True)

    def _forget(self) -> None:
        for path in self.path, self.parent.path:
            self.system.invalidate_cache(path)
