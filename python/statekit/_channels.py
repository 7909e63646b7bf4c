"""Where a save goes and a load comes from: a path or a binary file object."""

from __future__ import annotations

import codecs
import errno
import io
import os
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, cast

from statekit._errors import ConversionError, EndOfStreamError, io_error
from statekit._native import _signatures
from statekit._text import brief

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
ProgressCallback = Callable[[int, int], object]

# Where wrappers keep the files that they wrap.
_WRAPPED = ("raw", "fileobj", "_fp", "_file", "file")
_COMPRESSORS = ("gzip", "bz2", "lzma", "compression", "backports", "isal", "lz4", "pyzstd")
_COMPRESSED = re.compile(rb"\.(gz|gzip|bz2|xz|lzma|zst|zstd|lz4)\Z", re.IGNORECASE)

_LONGEST_PATH = 4096
_DATA_HINT = "; wrap it in io.BytesIO() or, if it is what dumps gives, pass that to loads"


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
    """What C++ needs to know of a path or a file object."""

    name: bytes
    """The path. For a file object, what errors call it and where its suffix is; it may be empty."""
    stream: _Reader | _Writer | None
    size: int
    """The bytes that a file object has left, or 0 if that is not known."""
    progress: ProgressCallback | None
    gets_signals: bool
    is_name_inferred: bool
    """The name is not a file object's own ``name``."""


def _text_mode(mode: str) -> ConversionError:
    return ConversionError(
        f"expected a binary file, found one in text mode; open it with {mode!r}, "
        "or use io.BytesIO or its .buffer"
    )


def _require_binary(file: object, method: str, mode: str) -> None:
    if not hasattr(file, method):
        hint = "; the path comes first: save(path, obj)" if method == "write" else ""
        if isinstance(file, bytearray | memoryview) and method == "read":
            hint = _DATA_HINT
        elif hasattr(file, "__enter__") and hasattr(file, "open"):  # As fsspec.open gives.
            hint = "; open it, as a with statement does"
        raise ConversionError(
            f"expected a path or a binary file with {method}(), found {type(file).__name__}{hint}"
        )
    # Temporary files wrap a text file without being one.
    texts = io.TextIOBase, codecs.StreamReader, codecs.StreamWriter
    if isinstance(file, texts) or isinstance(getattr(file, "encoding", None), str):
        raise _text_mode(mode)


def _name_in(file: object, attribute: str) -> bytes:
    name = getattr(file, attribute, None)
    return os.fsencode(name) if isinstance(name, str | bytes | os.PathLike) else b""


def _compresses(file: object) -> bool:
    # A proxy gives the class of what it wraps as `__class__`.
    return any(base.__module__.partition(".")[0] in _COMPRESSORS for base in file.__class__.__mro__)


def _name_of_file(file: object, wrappers_left: int = 8) -> bytes:
    """The name of what is written to ``file``, which for a compressor lacks its own suffix."""
    name = _name_in(file, "name")
    if b"." not in os.path.basename(name):  # A file of fsspec's has none, or that of its cache.
        name = _name_in(file, "path") or name
    if not name and wrappers_left:
        inner = (getattr(file, attribute, None) for attribute in _WRAPPED)
        if (wrapped := next((each for each in inner if each is not None), None)) is not None:
            name = _name_of_file(wrapped, wrappers_left - 1)
    return _COMPRESSED.sub(b"", name) if _compresses(file) else name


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


def checked_progress(progress: ProgressCallback | None) -> ProgressCallback | None:
    if progress is not None and not callable(progress):
        raise ConversionError(f"expected progress to be callable, found {brief(progress)}")
    return progress


def _channel(
    file: Any, stream: _Reader | _Writer | None, size: int, progress: ProgressCallback | None
) -> Channel:
    checked_progress(progress)
    is_main = threading.get_ident() == threading.main_thread().ident
    if stream is not None:
        name = _name_of_file(file)
        return Channel(name, stream, size, progress, is_main, name != _name_in(file, "name"))
    name = os.fsencode(file)
    if len(name) > _LONGEST_PATH:  # The system's error would repeat all of it.
        cause = os.strerror(errno.ENAMETOOLONG)
        raise io_error(errno.ENAMETOOLONG, f"cannot open {brief(os.fspath(file))}: {cause}")
    return Channel(name, None, 0, progress, is_main, False)


def _is_data(file: object) -> bool:
    if not isinstance(file, bytes):
        return False
    # One NUL may be a slip in a name, and gets the error for that.
    return file.startswith(_signatures) or len(file) > _LONGEST_PATH or file.count(0) > 1


def source(file: PathLike | Readable, progress: ProgressCallback | None) -> Channel:
    if _is_data(file):
        raise ConversionError(f"expected a path, found the content of a file{_DATA_HINT}")
    if isinstance(file, str | bytes | os.PathLike):
        return _channel(file, None, 0, progress)
    _require_binary(file, "read", "rb")
    return _channel(file, _Reader(file), _size_left(file), progress)


def target(file: PathLike | Writable, progress: ProgressCallback | None) -> Channel:
    if _is_data(file):
        raise ConversionError("expected a path, found data; the path comes first: save(path, obj)")
    # An open file of fsspec's is a path too, but replacing that would leave the file behind. Only
    # shards need the path.
    is_open = isinstance(file, io.IOBase) and not _name_of_file(file).endswith(b".index.json")
    if isinstance(file, str | bytes | os.PathLike) and not is_open:
        return _channel(file, None, 0, progress)
    _require_binary(file, "write", "wb")
    return _channel(file, _Writer(cast(Writable, file)), 0, progress)
