"""Saving in the background, to a file or to the folder of a training run."""

from __future__ import annotations

import builtins
import functools
import operator
import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from statekit import _futures, _io, _native, _saving
from statekit._channels import Channel, PathLike, ProgressCallback, target
from statekit._errors import ConversionError
from statekit._limits import LimitsLike
from statekit._remote import Location, StorageOptions, resolved
from statekit._text import brief

if TYPE_CHECKING:
    from statekit._io import _Content

_Fill = Callable[[Channel], None]
"""Writes a snapshot."""


class UrlStore:
    """A remote folder, as C++ uses it."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder

    def __str__(self) -> str:
        return str(self._folder)

    def file(self, name: bytes) -> Location:
        return self._folder / os.fsdecode(name)

    def names(self) -> list[bytes]:
        entries = self._folder.entries().items()
        return [os.fsencode(name) for name, info in entries if info["type"] != "directory"]

    def read(self, name: bytes) -> bytes:
        return self.file(name).read()

    def write(self, name: bytes, fill: _Fill) -> None:
        _upload(self.file(name), "statekit", None, fill)

    def remove(self, name: bytes) -> None:
        self.file(name).remove()


def _encoded_path(path: object) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ConversionError(f"expected a path or a URL first, found {type(path).__name__}")
    return os.fsencode(path)


def save_async(
    path: PathLike | Location,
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
) -> Future[None]:
    """Copies ``obj``, which may then change, and has another thread write what `save` would.

    While two earlier copies are still unwritten, it waits first. Saves land in the order of their
    calls. Losses, and state that no format stores, surface here. Any later failure is raised by the
    future, or else printed when the interpreter exits, which waits for the save.

    The other thread takes the GIL only to call ``progress`` or to upload to a URL.
    """
    arguments = _saving.save_arguments(
        obj, durable, limits, metadata, max_shard_size, format, strict
    )
    return start_saving(resolved(path, storage_options), arguments, format, progress)


def start_saving(
    place: PathLike | Location,
    arguments: tuple[Any, ...],
    format: str | None,
    progress: ProgressCallback | None = None,
    owner: object = None,
) -> _futures.Save:
    if isinstance(place, Location):
        channel = target(_saving.name_to_save(place), progress)
        name, url = channel.name, str(place)
        upload = functools.partial(_upload, place, format, progress)
    else:
        channel = target(_encoded_path(place), progress)
        name, url, upload = channel.name, None, None
        if name and not os.path.isabs(name):
            name = os.path.join(os.getcwdb(), name)  # abspath would take ".." without its links.
    writing = channel._replace(name=name, gets_signals=False)
    take = functools.partial(_native._Snapshot, channel._replace(progress=None), *arguments)
    return _futures.start(take, lambda snapshot: snapshot.write(writing, upload), owner, url)


def _upload(
    place: Location, format: str | None, progress: ProgressCallback | None, fill: _Fill
) -> None:
    with _saving.uploading(place, format, progress) as channel:
        fill(channel)


def _integer(number: Any, name: str) -> int:
    try:
        if not isinstance(number, bool) and abs(result := operator.index(number)) < 2**63:
            return result
    except TypeError:
        pass
    raise ConversionError(f"expected {name} to be an int of 64 bits, found {brief(number)}")


def _optional_integer(number: Any, name: str) -> int | None:
    return None if number is None else _integer(number, name)


class CheckpointManager:
    """A folder, or a URL, of files such as ``step-00001000.sk``, which are saved in the background.

    The ``keep`` newest stay, or with None all of them, and so does each whose step is a multiple of
    ``keep_every``. It removes one only once a later one is durable, and touches no other file.

    Each call first raises the failure of an earlier save, unless its future has, and all but `save`
    wait for the pending saves before that. So does the end of a ``with`` block.
    """

    def __init__(
        self,
        folder: PathLike,
        keep: int | None = None,
        keep_every: int | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        counts = _optional_integer(keep, "keep"), _optional_integer(keep_every, "keep_every")
        place = resolved(folder, storage_options)
        self._store = UrlStore(place) if isinstance(place, Location) else None
        self._steps = _native._Steps(self._store or _encoded_path(place), *counts)
        if self._store:
            place.make_folder()

    def save(
        self, step: SupportsIndex, obj: Any, *, limits: LimitsLike = None, strict: bool = False
    ) -> Future[None]:
        """As `save_async`. A step that exists is replaced."""
        _futures.raise_failure(self)
        number = _integer(step, "step")
        channel = target(self._steps.locate(number), None)
        url = None if self._store is None else str(self._store.file(channel.name))
        arguments = _saving.save_arguments(obj, True, limits, None, None, "statekit", strict)
        take = functools.partial(_native._Snapshot, channel, *arguments)
        return _futures.start(take, lambda taken: taken.write_step(self._steps, number), self, url)

    def wait(self) -> None:
        """Returns once every save so far is durable."""
        _futures.wait_for(self)
        _futures.raise_failure(self)

    def steps(self) -> list[int]:
        """In rising order, without those that `load` has passed over."""
        self.wait()
        return self._steps.all()

    def latest_step(self) -> int | None:
        """The last of `steps`, or None."""
        return max(self.steps(), default=None)

    @overload
    def load(
        self, step: SupportsIndex | None = ..., *, type: builtins.type[_Content], **keywords: Any
    ) -> _Content: ...
    @overload
    def load(self, step: SupportsIndex | None = ..., **keywords: Any) -> Any: ...
    def load(self, step: SupportsIndex | None = None, **keywords: Any) -> Any:
        """That step, or else the newest that is whole. The keywords are those of `statekit.load`.

        A warning names each damaged checkpoint that it passes over. It is a `NotFoundError` if
        there is no checkpoint, and a `DecodeError` if all are damaged.
        """
        self.wait()
        loaded = []

        def load_file(name: bytes) -> None:
            file = name if self._store is None else self._store.file(name)
            loaded.append(_io.load(file, **keywords))

        warn = functools.partial(warnings.warn, stacklevel=2)
        self._steps.read(_optional_integer(step, "step"), load_file, warn)
        return loaded.pop()

    def __enter__(self) -> CheckpointManager:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        _futures.wait_for(self)
        if kind is None:  # Otherwise it would hide that exception. The exit will report it.
            _futures.raise_failure(self)
