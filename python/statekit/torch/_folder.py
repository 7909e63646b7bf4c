"""The folder of a checkpoint, on a disk or behind a URL."""

from __future__ import annotations

import abc
import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import statekit
from statekit._errors import io_error
from statekit._remote import Location, StorageOptions, resolved
from statekit.torch import _layout

Place = str | os.PathLike[str]


class Folder(abc.ABC):
    @abc.abstractmethod
    def __truediv__(self, name: str) -> Path | Location: ...

    @abc.abstractmethod
    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    def sizes(self, names: list[str]) -> list[int | None]:
        return [self.size(name) for name in names]

    @abc.abstractmethod
    def names(self) -> list[str]: ...

    @abc.abstractmethod
    def remove(self, name: str) -> None: ...

    @abc.abstractmethod
    def make(self, durable: bool) -> None: ...

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Keeps out the commit and the cleaning of another save, where there are locks."""
        return contextlib.nullcontext()

    def remove_saves(self, but: str | None) -> None:
        """Removes the ranks' files of every other save. What cannot be removed waits for later."""
        with contextlib.suppress(OSError):
            for name in self.names():
                if _layout.save_of(name) not in (None, but):
                    with contextlib.suppress(OSError):
                        self.remove(name)

    def torchs_own(self) -> str | None:
        """The name of the metadata that torch's writer has left here, if any."""
        return next((name for name in _layout.TORCHS_OWN if self.size(name) is not None), None)

    def index(self) -> _layout.Index:
        stored = statekit.load(self / _layout.INDEX)
        with self.reading_index():
            return _layout.index_in(stored)

    @contextlib.contextmanager
    def reading_index(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise statekit.DecodeError(
                f"{self / _layout.INDEX}: expected the index of a distributed checkpoint: {cause}"
            ) from None


def folder_at(place: Place, options: StorageOptions) -> Folder:
    if isinstance(found := resolved(place, options), Location):
        return _RemoteFolder(found, place, options)
    return _LocalFolder(found)


@contextlib.contextmanager
def _errors(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise io_error(error.errno, f"{path}: cannot {action}: {error.strerror}") from None


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    with _errors(folder, "open"):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class _LocalFolder(Folder):
    def __init__(self, place: Place) -> None:
        self._path = Path(place).absolute()  # A background save may outlast the working folder.

    def __str__(self) -> str:
        return str(self._path)

    def __truediv__(self, name: str) -> Path:
        return self._path / name

    def size(self, name: str) -> int | None:
        with (
            contextlib.suppress(FileNotFoundError, NotADirectoryError),
            _errors(self / name, "open"),
        ):
            return (self / name).stat().st_size
        return None

    def names(self) -> list[str]:
        return os.listdir(self._path)

    def remove(self, name: str) -> None:
        (self / name).unlink()

    def make(self, durable: bool) -> None:
        missing = [path for path in (self._path, *self._path.parents) if not path.exists()]
        with _errors(self._path, "create"):
            self._path.mkdir(parents=True, exist_ok=True)
        for path in missing if durable else ():
            # Some systems cannot sync a folder, and some folders cannot be opened.
            with contextlib.suppress(OSError), _opened(path.parent) as parent:
                os.fsync(parent)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with _opened(self._path) as descriptor:
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # Closing is not enough if a data loader has forked meanwhile.
                with contextlib.suppress(OSError):
                    fcntl.flock(descriptor, fcntl.LOCK_UN)


class _RemoteFolder(Folder):
    def __init__(self, location: Location, url: Place, options: StorageOptions) -> None:
        self._location = location
        self._origin = url, options

    def __reduce__(self) -> tuple[Any, ...]:
        return folder_at, self._origin

    def __str__(self) -> str:
        return str(self._location)

    def __truediv__(self, name: str) -> Location:
        return self._location / name

    def size(self, name: str) -> int | None:
        with contextlib.suppress(FileNotFoundError):
            return int((self / name).info()["size"])
        return None

    def sizes(self, names: list[str]) -> list[int | None]:
        """In one listing, as each request takes long."""
        entries = self._location.entries()
        return [entries.get(name, {}).get("size") for name in names]

    def names(self) -> list[str]:
        return list(self._location.entries())

    def remove(self, name: str) -> None:
        (self / name).remove()

    def make(self, durable: bool) -> None:
        self._location.make_folder()
