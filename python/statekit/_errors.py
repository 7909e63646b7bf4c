"""The exceptions of C++. Each is also the built-in one that Python code expects."""

import functools
import os
from typing import Any


class Error(Exception):
    """The base of every error that statekit raises."""

    __module__ = "statekit"

    path: str = ""
    """Where in the state, such as ``layers[2].weight``; empty at the top."""

    offset: int | None = None
    """Where in the input, in bytes, if that is known."""

    def __str__(self) -> str:
        # KeyError would quote the message, and OSError would replace it.
        return Exception.__str__(self)


class DecodeError(Error, ValueError):
    """The input is malformed, damaged or over a limit."""

    __module__ = "statekit"


class EncodeError(Error, ValueError):
    """The state cannot be stored."""

    __module__ = "statekit"


class ConversionError(Error, TypeError):
    """A value does not fit a type."""

    __module__ = "statekit"


class MisfitError(DecodeError, ConversionError):
    """Well-formed input that does not fit the type asked for."""


class NotFoundError(Error, KeyError):
    """There is no such key, index or name."""

    __module__ = "statekit"


class IoError(Error, OSError):
    """The operating system refused a file operation.

    It is also the subclass of ``OSError`` that goes with its ``errno``, such as
    ``FileNotFoundError``.
    """

    __module__ = "statekit"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {**vars(self), "strerror": self.strerror, "filename": self.filename}
        if type(self).__module__ == "statekit":
            return io_error, (self.errno, *self.args), state
        return type(self), self.args, {**state, "errno": self.errno}


@functools.cache
def _io_error_class(builtin: type[OSError]) -> type[IoError]:
    if builtin is OSError:
        return IoError
    return type("IoError", (IoError, builtin), {"__module__": "statekit"})


def io_error(errno: int | None, *args: object) -> IoError:
    """An ``IoError`` of the class that goes with ``errno``."""
    if errno is None:
        return IoError(*args)
    builtin: type = type(OSError(errno, ""))
    error = _io_error_class(builtin)(*args)
    error.errno = errno
    error.strerror = os.strerror(errno)
    return error
