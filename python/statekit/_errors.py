"""The exceptions of C++. Each is also the built-in one that Python code expects."""

import builtins
import functools
import os
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any


class Error(Exception):
    """The base of every error that statekit raises."""

    path: str = ""
    """Where in the state, such as ``layers[2].weight``; empty at the top."""

    offset: int | None = None
    """Where in the input, in bytes, if that is known."""

    def __str__(self) -> str:
        # KeyError would quote the message, and OSError would replace it.
        return Exception.__str__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return *_recipe(self), vars(self)


class DecodeError(Error, ValueError):
    """The input is malformed, damaged or over a limit."""


class EncodeError(Error, ValueError):
    """The state cannot be stored."""


class ConversionError(Error, TypeError):
    """A value does not fit a type."""


class NotFoundError(Error, KeyError):
    """There is no such key, index or name."""


class IoError(Error, OSError):
    """The operating system refused a file operation.

    It is also the subclass of ``OSError`` that goes with its ``errno``, such as
    ``FileNotFoundError``.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"errno": self.errno, "strerror": self.strerror, "filename": self.filename}
        return *_recipe(self), {**vars(self), **state}


class LossWarning(UserWarning):
    """A save has changed or left out a part of the state. ``strict=True`` makes that an error."""

    losses: Sequence[tuple[str, str]] = ()
    """The path of each such part, and what happens to it."""


def warn_of_losses(listing: str, losses: list[tuple[str, str]]) -> None:
    """Warns in the name of the first caller outside this package."""
    warning = LossWarning(f"this state will not load as it is saved:{listing}")
    warning.losses = losses
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def _recipe(error: Error) -> tuple[Any, ...]:
    if vars(type(error)).get("_is_blend"):
        # By name: up to protocol 2, pickle turns the subclasses of OSError into OSError.
        return blended, (tuple(base.__name__ for base in type(error).__bases__), *error.args)
    return type(error), error.args


@functools.cache
def _blend(*bases: type) -> Any:
    """A class that is all of ``bases``. It has no public name, so it shows as the first."""
    return type(bases[0].__name__, bases, {"__module__": "statekit", "_is_blend": True})


def blended(bases: tuple[str, ...], *args: object) -> Any:
    """An instance of such a class. Pickles name this function."""
    return _blend(*(globals().get(name) or getattr(builtins, name) for name in bases))(*args)


MisfitError = _blend(DecodeError, ConversionError)
"""Well-formed input that does not fit the type asked for."""

FrozenError = _blend(ConversionError, AttributeError)
"""A write to a copy, which would have had no effect on the original."""

EndOfStreamError = _blend(DecodeError, EOFError)
"""A file object had no byte left."""

NameTakenError = _blend(Error, ValueError)
"""Two classes were registered under one name."""


def io_error(errno: int | None, *args: object) -> IoError:
    """An ``IoError`` of the class that goes with ``errno``."""
    if errno is None:
        return IoError(*args)
    builtin: type = type(OSError(errno, ""))
    error: IoError = (IoError if builtin is OSError else _blend(IoError, builtin))(*args)
    error.errno = errno
    error.strerror = os.strerror(errno)
    return error


def explain(error: Exception) -> str:
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return text.encode(errors="backslashreplace").decode()
