"""Replaces a remote file at once or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import Any, Protocol

from statekit._remote.locations import Location, failure
from statekit._remote.temporaries import abandoned, temporary_in

_BLOCK_SIZE = 4 << 20


class Upload(Protocol):
    def write(self, data: bytes | memoryview, /) -> object: ...
    def commit(self) -> None: ...
    def discard(self) -> None: ...


def require_writable(target: Location) -> None:
    """Refuses a URL that cannot name a file to write. It makes no request."""
    if target.speaks("http"):
        raise failure(str(target), "write", errno.EROFS, "HTTP is only for reading")
    is_s3 = target.speaks("s3")
    if is_s3 and "?versionId=" in target.path:
        raise failure(str(target), "write", errno.EROFS, "a version is only for reading")
    if is_s3 and not target.system.split_path(target.path)[1]:
        raise failure(str(target), "write", errno.EISDIR, "it is a bucket; name a file in it")
    if target.names_folder:
        raise failure(str(target), "write", errno.EISDIR, "it is a folder; name a file in it")


@contextlib.contextmanager
def replacing(target: Location) -> Iterator[Upload]:
    """A file to write to, which takes the place of ``target`` if the block raises nothing."""
    from statekit._remote.s3 import S3Upload  # It imports asyncio.

    require_writable(target)
    upload: Upload = S3Upload(target) if target.speaks("s3") else _RenamedUpload(target)
    try:
        yield upload
        upload.commit()
    except BaseException:
        with contextlib.suppress(OSError):  # The first error is the one to tell.
            upload.discard()
        raise


def put(target: Location, content: bytes | str | os.PathLike[str]) -> None:
    """Replaces ``target`` with these bytes, or with the local file of this path."""
    with replacing(target) as upload:
        if isinstance(content, bytes):
            upload.write(content)
            return
        with open(content, "rb") as file:
            while block := file.read(_BLOCK_SIZE):
                upload.write(block)


class _RenamedUpload:
    """Writes under a hidden name, since most file systems show a file while it is written."""

    def __init__(self, target: Location) -> None:
        self._target = target
        self._temporary = temporary_in(target.parent, "tmp")[0]
        self._file: Any = None
        self._size = 0

    def write(self, data: bytes | memoryview, /) -> None:
        if self._file is None:
            self._begin()
        with self._target.using("write"):
            self._file.write(data)
        self._size += len(data)

    def _begin(self) -> None:
        target = self._target
        if target.is_folder():  # A rename would move the file into it.
            raise failure(str(target), "write", errno.EISDIR, os.strerror(errno.EISDIR))
        with contextlib.suppress(OSError):  # The right to write need not include that to list.
            for leftover, _ in abandoned(target.parent, "tmp"):
                leftover.remove()
        with target.using("create"):
            self._file = target.system.open(self._temporary.path, "wb")

    def commit(self) -> None:
        from fsspec import AbstractFileSystem

        target, temporary, system = self._target, self._temporary, self._target.system
        self.write(b"")
        with target.using("write"):
            self._file.close()
        if (size := temporary.info()["size"]) != self._size:
            raise failure(str(target), "write", errno.EIO, f"{size} of {self._size} bytes arrived")
        # The inherited `mv` copies too, but takes brackets in a name for a pattern.
        copies = type(system).mv is AbstractFileSystem.mv
        with target.using("replace"):
            (system.cp_file if copies else system.mv)(temporary.path, target.path)
        if copies:
            with contextlib.suppress(OSError):
                temporary.remove()
        elif temporary.exists():  # HDFS, for one, declines with no error.
            raise failure(str(target), "replace", errno.EEXIST, "the file system did not rename")

    def discard(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError), self._target.using("write"):
                self._file.close()
        self._temporary.remove()
