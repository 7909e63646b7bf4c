"""A checkpoint that is open, and of which only what is asked for is read."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, cast

from statekit import _native
from statekit._channels import PathLike, ProgressCallback, Readable, source
from statekit._errors import ConversionError, NotFoundError
from statekit._io import TensorStyle, encoded_name, load_keywords
from statekit._limits import LimitsLike
from statekit._remote import Location, StorageOptions, resolved
from statekit._text import brief


class Checkpoint(Mapping[str, Any]):
    """The leaves of a checkpoint by their dotted names, as `open` gives them.

    A tensor is read and verified each time that it is asked for, into memory of its own, which
    outlives the checkpoint. Threads may read at once.
    """

    def __init__(self, contents: _native._Contents) -> None:
        self._open: _native._Contents | None = contents
        self._format = contents.format()

    @property
    def _contents(self) -> _native._Contents:
        if (contents := self._open) is None:
            raise ValueError("expected an open checkpoint, found one that is closed")
        return contents

    @cached_property
    def _names(self) -> list[str]:
        return self._contents.names()

    @cached_property
    def metadata(self) -> dict[Any, Any]:
        """What the file says about itself. A model's folder has its ``config`` here."""
        return self._contents.metadata()

    @property
    def format(self) -> str:
        """The name of the format, as `load_document` gives it."""
        return self._format

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._contents.contains(_key(name))

    def __getitem__(self, name: str) -> Any:
        return self._contents.read(_key(name))

    def get(self, name: str, default: Any = None) -> Any:
        """The leaf of this name, or ``default`` if there is none."""
        return self[name] if name in self else default  # noqa: SIM401

    def properties(self, name: str) -> _native.TensorProperties:
        """The shape and dtype of a tensor, which is not read for them."""
        return self._contents.properties(_key(name))

    def slice(self, name: str) -> _Slice:
        """A tensor that is yet to be read. Index it as in NumPy, and only that part is.

        It has the tensor's ``shape`` and ``dtype``.
        """
        return _Slice(self, name)

    def close(self) -> None:
        """Closes the files. The tensors that were read stay valid."""
        self._open = None

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed' if self._open is None else 'open'} {self.format} checkpoint>"


class _Slice:
    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint = checkpoint
        self._name = name
        properties = checkpoint.properties(name)
        self.shape = properties.shape
        self.dtype = properties.dtype

    def __getitem__(self, key: Any) -> Any:
        axes = iter(enumerate(self.shape))
        runs, shape = [], []
        for part in _spelled_out(key, len(self.shape)):
            if part is None:
                shape.append(1)
                continue
            axis, length = next(axes)
            if isinstance(part, slice):
                taken = range(length)[part]
                shape.append(len(taken))
            elif -length <= part < length:
                taken = range(part % length, part % length + 1)
            else:
                raise IndexError(f"axis {axis} of {self._name!r} has {length} indices, not {part}")
            runs.append((taken.start, len(taken), taken.step if len(taken) > 1 else 1))
        return self._checkpoint._contents.read_view(_key(self._name), runs, shape)


def _spelled_out(key: Any, rank: int) -> list[int | slice | None]:
    """An index with an int or a slice for every axis."""
    parts = list(key) if isinstance(key, tuple) else [key]
    given = sum(part is not None and part is not ... for part in parts)
    ellipses = [at for at, part in enumerate(parts) if part is ...]
    if given > rank or len(ellipses) > 1:
        raise IndexError(f"expected an index of at most {rank} axes, found {brief(key)}")
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * (rank - given)
    return [part if isinstance(part, slice | None) else _integer(part) for part in parts]


def _integer(part: Any) -> int:
    # To NumPy a bool is a mask, and an array a list of indices.
    if isinstance(part, bool) or getattr(part, "ndim", 0) != 0 or not hasattr(part, "__index__"):
        raise ConversionError(
            f"expected ints, slices, None or ... as an index, found {brief(part)}"
        )
    return operator.index(part)


def _key(name: object) -> bytes:
    if not isinstance(name, str):
        raise NotFoundError(f"expected a dotted name, found {brief(name)}")
    return encoded_name(name)


def open(
    path: PathLike | Readable | Location,
    tensors: TensorStyle = "statekit",
    type: Any = None,
    strict: bool = False,
    verify_tensors: bool = True,
    mmap: bool | None = None,
    limits: LimitsLike = None,
    *,
    allow_missing_tensors: bool = False,
    allow_unknown_tensors: bool = False,
    rebuild: bool = False,
    dtype: object = None,
    check_types: bool = False,
    progress: ProgressCallback | None = None,
    device: object = None,
    storage_options: StorageOptions = None,
) -> Checkpoint:
    """Opens a file of any format, or a model's folder, and reads only its structure.

    The result is a read-only mapping from dotted names to leaves, and a context manager. The
    keywords are those of `load`, and hold for each leaf that is read; ``progress`` follows this
    call alone. With ``mmap=False`` each tensor is read by its position, as suits a network disk. A
    file object is read to its end at once. From a URL, the tensors of a ``.sk`` or safetensors file
    are fetched one by one, and any other file is first downloaded.
    """
    keywords = load_keywords(dict(locals()))
    del keywords["path"]
    place = resolved(path, storage_options)
    if not isinstance(place, Location):
        return Checkpoint(_native._open(source(place, progress), keywords))
    from statekit._remote.mirrors import Mirror, MirroredContents, naming_urls

    mirror = Mirror.of(place)
    try:
        with naming_urls():
            contents = _native._open(source(mirror.path, progress), keywords)
    except BaseException:
        mirror.close()
        raise
    return Checkpoint(cast(_native._Contents, MirroredContents(contents, mirror)))
