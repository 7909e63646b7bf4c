"""Saving and loading."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from statekit import _native
from statekit._errors import ConversionError

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]
TensorStyle = Literal["statekit", "numpy", "torch"]
_STYLES = ("statekit", "numpy", "torch")


@dataclasses.dataclass(frozen=True)
class Limits:
    """How deep and how large a result may grow."""

    __module__ = "statekit"

    max_depth: int = 256
    """Levels of nested containers and records."""

    max_bytes: int | None = None
    """The input's size plus all it expands to. None: 256 MiB plus 64 times the input's size."""

    def __post_init__(self) -> None:
        for limit in (self.max_depth, 0 if self.max_bytes is None else self.max_bytes):
            if type(limit) is not int or not 0 <= limit < 2**64:
                raise ConversionError(f"expected a limit from 0 to 2**64 - 1, found {limit!r}")


LimitsLike = Limits | Mapping[str, int] | None
_DEFAULT_LIMITS = Limits()


def _limits(limits: LimitsLike) -> Limits:
    if limits is None:
        return _DEFAULT_LIMITS
    return limits if isinstance(limits, Limits) else Limits(**limits)


def _style(tensors: str) -> int:
    if tensors not in _STYLES:
        raise ValueError(f"expected tensors= to be one of {_STYLES}, found {tensors!r}")
    return _STYLES.index(tensors)


class Reading(NamedTuple):
    """The options of one load, in the order in which C++ reads them."""

    tensors: int
    type: Any
    strict: bool
    verify_tensors: bool
    mmap: bool | None
    limits: Limits
    allow_missing_tensors: bool
    allow_unknown_tensors: bool


def dumps(obj: Any, *, limits: LimitsLike = None) -> bytes:
    """The state encoding of ``obj``. Equal state with the same sharing gives the same bytes."""
    return _native._dumps(obj, _limits(limits))


def save(path: PathLike, obj: Any, durable: bool = True, *, limits: LimitsLike = None) -> None:
    """Replaces the file at once or not at all. With ``durable`` it also survives a power cut.

    Tensor data goes to the file without a copy, so no thread may change it meanwhile.
    """
    _native._save(os.fsencode(path), obj, durable, _limits(limits))


def loads(
    data: bytes | bytearray | memoryview,
    tensors: TensorStyle = "statekit",
    type: Any = None,
    strict: bool = False,
    verify_tensors: bool = True,
    mmap: bool | None = None,
    limits: LimitsLike = None,
    *,
    allow_missing_tensors: bool = False,
    allow_unknown_tensors: bool = False,
) -> Any:
    """What `dumps` was given. The keywords are those of `load`; tensors are copied out."""
    allowed = allow_missing_tensors, allow_unknown_tensors
    reading = Reading(
        _style(tensors), type, strict, verify_tensors, mmap, _limits(limits), *allowed
    )
    return _native._loads(data if isinstance(data, bytes) else bytes(memoryview(data)), reading)


def load(
    path: PathLike,
    tensors: TensorStyle = "statekit",
    type: Any = None,
    strict: bool = False,
    verify_tensors: bool = True,
    mmap: bool | None = None,
    limits: LimitsLike = None,
    *,
    allow_missing_tensors: bool = False,
    allow_unknown_tensors: bool = False,
) -> Any:
    """The state in a file. Nothing that the file names is imported or run.

    A record becomes a `Record` unless its class is bound, registered, or is ``type`` or in its
    annotations. ``tensors`` chooses the kind of array. ``strict`` makes every missing or unknown
    field an error; without it only those that hold tensors are, unless the last two keywords allow
    it. ``verify_tensors=False`` skips the tensors' checksums, and ``mmap=False`` reads the file
    instead of mapping it.
    """
    allowed = allow_missing_tensors, allow_unknown_tensors
    reading = Reading(
        _style(tensors), type, strict, verify_tensors, mmap, _limits(limits), *allowed
    )
    return _native._load(os.fsencode(path), reading)
