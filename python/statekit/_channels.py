"""Where a save goes and a load comes from: a path or a binary file object."""

from __future__ import annotations

import codecs
import errno
import io
import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from statekit._errors import ConversionError, EndOfStreamError, io_error

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
ProgressCallback = Callable[[int, int], object]


class Readable(Protocol):
    def read(self, size: int, /) -> bytes | None: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


def _not_ready(action: str) -> OSError:
    message = f"cannot {action}: the file object is not ready; is it in non-blocking mode?"
    return io_error(errno.EAGAIN, message)


class _Reader:
    """Gives C++ bytes, no more than it asks for, and none only at the end."""

    def __init__(self, file: Readable) -> None:
        self._file = file
        self._started = False

    def __call__(self, size: int) -> bytes:
        data = self._file.read(size)
        if data is None:
            raise _not_ready("read")
        if isinstance(data, str):
            raise _text_mode("rb")
        if len(data) > size:
            raise io_error(None, f"expected read({size}) to give no more, found {len(data)} bytes")
        if not data and not self._started:
            raise EndOfStreamError(
                "expected a checkpoint, found the end of the file object; "
                "is it empty, or does it need seek(0)?"
            )
        self._started = True
        return bytes(data)


class _Writer:
    """Writes all that C++ gives it, however little the file takes at a time. None is the end."""

    def __init__(self, file: Writable) -> None:
        self._file = file

    def __call__(self, data: bytes | None) -> None:
        if data is None and hasattr(self._file, "flush"):
            self._file.flush()
        rest: Any = data
        while rest:
            count = self._file.write(rest)
            if count is None and isinstance(self._file, io.RawIOBase):
                raise _not_ready("write")
            if type(count) is not int:  # Simple writers take everything, and say nothing.
                return
            if count <= 0:
                raise io_error(None, f"cannot write: the file took {count} of {len(rest)} bytes")
            rest = memoryview(rest)[count:]


class Channel(NamedTuple):
    """In the order in which C++ reads the fields."""

    name: bytes
    """The path. For a file object, what errors call it and where its suffix is; it may be empty."""
    stream: _Reader | _Writer | None
    size: int
    """The bytes that a file object has left, or 0 if that is not known."""
    progress: ProgressCallback | None
    gets_signals: bool


def _text_mode(mode: str) -> ConversionError:
    return ConversionError(
        f"expected a binary file, found one in text mode; open it with {mode!r}, "
        "or use io.BytesIO or its .buffer"
    )


def _name_of_file(file: object, method: str, mode: str) -> bytes:
    if not hasattr(file, method):
        hint = "; the path comes first: save(path, obj)" if method == "write" else ""
        raise ConversionError(
            f"expected a path or a binary file with {method}(), found {type(file).__name__}{hint}"
        )
    # Temporary files wrap a text file without being one.
    texts = io.TextIOBase, codecs.StreamReader, codecs.StreamWriter
    if isinstance(file, texts) or isinstance(getattr(file, "encoding", None), str):
        raise _text_mode(mode)
    name = getattr(file, "name", None)
    return os.fsencode(name) if isinstance(name, str | bytes | os.PathLike) else b""


def _size_left(file: object) -> int:
    # Other files that can seek may have to read everything to do so, as compressed ones do.
    raw = file.raw if isinstance(file, io.BufferedReader | io.BufferedRandom) else file
    if not (isinstance(raw, io.FileIO | io.BytesIO) and isinstance(file, io.IOBase)):
        return 0
    if isinstance(raw, io.FileIO):
        return max(0, os.fstat(raw.fileno()).st_size - file.tell()) if file.seekable() else 0
    position = file.tell()
    end = file.seek(0, os.SEEK_END)
    return max(0, end - file.seek(position))


def _channel(
    name: bytes, stream: _Reader | _Writer | None, size: int, progress: ProgressCallback | None
) -> Channel:
    if progress is not None and not callable(progress):
        raise ConversionError(f"expected progress to be callable, found {progress!r}")
    is_main = threading.get_ident() == threading.main_thread().ident
    return Channel(name, stream, size, progress, is_main)


def source(file: PathLike | Readable, progress: ProgressCallback | None) -> Channel:
    if isinstance(file, bytes) and file.startswith(b"\x89SK\n"):
        raise ConversionError("expected a path, found what dumps gives; pass that to loads")
    if isinstance(file, str | bytes | os.PathLike):
        return _channel(os.fsencode(file), None, 0, progress)
    return _channel(_name_of_file(file, "read", "rb"), _Reader(file), _size_left(file), progress)


def target(file: PathLike | Writable, progress: ProgressCallback | None) -> Channel:
    if isinstance(file, str | bytes | os.PathLike):
        return _channel(os.fsencode(file), None, 0, progress)
    return _channel(_name_of_file(file, "write", "wb"), _Writer(file), 0, progress)
