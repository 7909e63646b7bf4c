"""Saving, to bytes, to a file or to a URL."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from statekit import _futures, _native
from statekit._channels import (
    Channel,
    PathLike,
    ProgressCallback,
    Writable,
    checked_progress,
    target,
)
from statekit._errors import ConversionError, EncodeError
from statekit._limits import LimitsLike, checked_limits
from statekit._remote import Location, StorageOptions, replacing, resolved
from statekit._text import brief


def dumps(obj: Any, *, limits: LimitsLike = None, strict: bool = False) -> bytes:
    """The state encoding of ``obj``. Equal state with the same sharing gives the same bytes.

    ``strict`` is as in `save`.
    """
    return _native._dumps(obj, checked_limits(limits), strict)


def _plain_text(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise EncodeError(f"expected metadata that UTF-8 can hold, found {text[:80]!r}") from None


def _checked_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """The format's writer judges the values that are no strs."""
    if metadata and not hasattr(metadata, "items"):
        raise ConversionError(f"expected a dict as metadata, found {type(metadata).__name__}")
    checked = {}
    for key, value in (metadata or {}).items():
        if not isinstance(key, str):
            raise ConversionError(f"expected metadata with str keys, found {type(key).__name__}")
        checked[_plain_text(key)] = _plain_text(value) if isinstance(value, str) else value
    return checked


def save_arguments(
    obj: Any,
    durable: bool,
    limits: LimitsLike,
    metadata: Mapping[str, Any] | None,
    max_shard_size: int | None,
    format: str | None,
    strict: bool,
) -> tuple[Any, ...]:
    """Those of a save that follow its target, as C++ takes them."""
    size = max_shard_size
    if size is not None and not (isinstance(size, int) and 0 <= size < 2**64):
        raise ConversionError(
            f"expected max_shard_size to be a number of bytes, found {brief(size)}"
        )
    if not isinstance(format, str | None):
        raise ConversionError(
            f"expected format to be a name such as 'torch', found {brief(format)}"
        )
    name = (format or "").encode(errors="replace")
    return obj, durable, checked_limits(limits), _checked_metadata(metadata), size, name, strict


def name_to_save(place: Location) -> bytes:
    """The suffix must come last, and a query or the rest of a chain may follow it."""
    return os.fsencode(str(place) if str(place).endswith(place.name) else place.name)


@contextlib.contextmanager
def uploading(
    place: Location, format: str | None, progress: ProgressCallback | None
) -> Iterator[Channel]:
    """Where to save what is to replace ``place``. For shards it is a local path."""
    if (format or _native._format_of_name(os.fsencode(place.name))) == "sharded":
        from statekit._remote.shards import staged

        with staged(place, checked_progress(progress)) as index:
            yield target(index, None)
    else:
        with replacing(place) as upload:
            yield target(upload, progress)._replace(name=name_to_save(place))


def save(
    path: PathLike | Writable | Location,
    obj: Any,
    durable: bool = True,
    *,
    limits: LimitsLike = None,
    metadata: Mapping[str, Any] | None = None,
    max_shard_size: int | None = None,
    format: str | None = None,
    progress: ProgressCallback | None = None,
    strict: bool = False,
    storage_options: StorageOptions = None,
) -> None:
    """Replaces the file at once or not at all. With ``durable`` it also survives a power cut.

    The suffix chooses the format: ``.safetensors``, ``.index.json`` (shards of at most
    ``max_shard_size`` bytes, by default 5 GB), ``.pt``, ``.pth``, ``.bin``, ``.pkl``, ``.npy``,
    ``.npz``, ``.meta``, ``.json`` (if JSON can hold ``obj``), or else statekit's own. Only the
    first two take ``metadata``. Tensor data goes to the file block by block, so no thread may
    change it meanwhile. ``format`` overrides the suffix: "statekit", "safetensors", "sharded",
    "torch", "pickle", "npy", "npz", "paddle-meta" or "json".

    If a part of ``obj`` would not load as it is, a `LossWarning` names it. With ``strict`` that is
    an `EncodeError` instead, and nothing is written.

    A binary file object is written from where it stands, and flushed. It is not synced, and a
    failure can leave it with a part of the data. To save over a file that is loaded, pass its path:
    opening it for writing empties it under the tensors that map it.

    ``progress(done_bytes, total_bytes)`` is called every few mebibytes. If it raises, as with
    Ctrl-C, the save is cancelled and the old file stays.

    ``path`` may be a URL, such as ``s3://bucket/run.sk``, which needs fsspec. ``storage_options``
    go to its file system.
    """
    arguments = save_arguments(obj, durable, limits, metadata, max_shard_size, format, strict)
    place = resolved(path, storage_options)
    if not isinstance(place, Location):
        return _native._save(target(place, progress), *arguments)
    _futures.wait_for_url(str(place))
    with uploading(place, format, progress) as channel:
        _native._save(channel, obj, channel.stream is not None and durable, *arguments[2:])


def save_index(
    path: PathLike | Location,
    shards: Iterable[PathLike | Location],
    durable: bool = True,
    *,
    metadata: Mapping[str, Any] | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Writes an index through which `load` gives the entries of all ``shards`` as one dict.

    Each shard is a ``.sk``, safetensors or torch file in the index's folder or below it, and holds
    a dict with str keys. A key that two shards have is an error. The index appears at once or not
    at all, so give each checkpoint a new folder and write the index last: one that has it is whole.
    ``metadata`` goes in the index, and ``storage_options`` serve URLs, as with `save`.
    """
    if isinstance(shards, str | bytes | os.PathLike):
        raise ConversionError(f"expected a list of shards, found the one path {shards!r}")
    index, *parts = (resolved(each, storage_options) for each in (path, *shards))
    places: contextlib.AbstractContextManager[Any] = contextlib.nullcontext((index, parts))
    if any(isinstance(each, Location) for each in (index, *parts)):
        from statekit._remote.shards import mirrored

        places = mirrored(index, parts)
    with places as (index, parts):
        names = [os.fsencode(shard) for shard in parts]
        _native._save_index(os.fsencode(index), names, _checked_metadata(metadata), durable)
