"""Saving and loading."""

from __future__ import annotations

import builtins
import contextlib
import dataclasses
import importlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypedDict, TypeVar, overload

from statekit import _futures, _native
from statekit._channels import (
    Channel,
    PathLike,
    ProgressCallback,
    Readable,
    Writable,
    checked_progress,
    source,
    target,
)
from statekit._devices import mover_maker
from statekit._errors import ConversionError, EncodeError
from statekit._remote import Location, StorageOptions, locate, replacing
from statekit._text import brief

TensorStyle = Literal["statekit", "numpy", "torch"]
_STYLES = ("statekit", "numpy", "torch")
_Result = TypeVar("_Result")

if TYPE_CHECKING:
    import typing_extensions
    from typing_extensions import Unpack

    # Without the default, a load with a class that is known only as a `type` would give Never.
    _Content = typing_extensions.TypeVar("_Content", covariant=True, default=Any)

    # The keywords that the overloads share. stubtest holds them to the functions' own.
    class _LoadsKeywords(TypedDict, total=False):
        allow_missing_tensors: bool
        allow_unknown_tensors: bool
        rebuild: bool
        dtype: object
        check_types: bool

    class _DocumentKeywords(_LoadsKeywords, total=False):
        progress: ProgressCallback | None
        device: object
        storage_options: StorageOptions

    class _LoadKeywords(_DocumentKeywords, total=False):
        select: str | None


@dataclasses.dataclass(frozen=True)
class Limits:
    """How deep and how large a result may grow."""

    max_depth: int = 256
    """Levels of nested containers and records."""

    max_bytes: int | None = None
    """The input's size plus all it expands to. None: 256 MiB plus 64 times the input's size."""

    def __post_init__(self) -> None:
        for limit in (self.max_depth, 0 if self.max_bytes is None else self.max_bytes):
            if type(limit) is not int or not 0 <= limit < 2**64:
                raise ConversionError(f"expected a limit from 0 to 2**64 - 1, found {brief(limit)}")


LimitsLike = Limits | Mapping[str, int] | None
_DEFAULT_LIMITS = Limits()


def _limits(limits: LimitsLike) -> Limits:
    if limits is None:
        return _DEFAULT_LIMITS
    if isinstance(limits, Limits):
        return limits
    if not (isinstance(limits, Mapping) and limits.keys() <= vars(_DEFAULT_LIMITS).keys()):
        found = list(limits) if isinstance(limits, Mapping) else limits
        raise ConversionError(
            f"expected Limits, or a dict of max_depth and max_bytes, found {brief(found)}"
        )
    return Limits(**limits)


def _style(tensors: str) -> int:
    if tensors not in _STYLES:
        hint = "; pass a class as type=" if isinstance(tensors, type) else ""
        raise ValueError(f"expected tensors= to be one of {_STYLES}, found {brief(tensors)}{hint}")
    if tensors == "torch":
        importlib.import_module("torch")  # If it is missing, that is no fault of the file.
    return _STYLES.index(tensors)


def _keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a load by their names, which is how C++ reads them."""
    tensors = arguments["tensors"]
    arguments["tensors"] = _style(tensors)
    arguments["limits"] = _limits(arguments["limits"])
    device = arguments.get("device")
    if device is not None and (make_mover := mover_maker(device, tensors)):
        arguments["make_mover"] = make_mover
    return arguments


def _resolved(path: Any, options: StorageOptions) -> Any:
    """A `Location` for a URL, but for ``file://`` its path. All else stays as it is."""
    remote = locate(path, options)
    return path if remote is None else remote.local_path or remote


def _reading(read: Callable[..., _Result], keywords: dict[str, Any], *more: object) -> _Result:
    """Calls a native function that reads the ``path`` among a load's keywords."""
    path, progress = _resolved(keywords["path"], keywords["storage_options"]), keywords["progress"]
    if not isinstance(path, Location):
        return read(source(path, progress), keywords, *more)
    from statekit._remote.mirrors import Mirror, naming_urls

    with contextlib.closing(Mirror.of(path)) as mirror, naming_urls():
        return read(source(mirror.path, progress), keywords, *more)


def _encoded_name(name: str) -> bytes:
    try:
        return name.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return name.encode(errors="surrogatepass")


def dumps(obj: Any, *, limits: LimitsLike = None, strict: bool = False) -> bytes:
    """The state encoding of ``obj``. Equal state with the same sharing gives the same bytes.

    ``strict`` is as in `save`.
    """
    return _native._dumps(obj, _limits(limits), strict)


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


def _save_arguments(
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
    return obj, durable, _limits(limits), _checked_metadata(metadata), size, name, strict


def _name_to_save(place: Location) -> bytes:
    """The suffix must come last, and a query or the rest of a chain may follow it."""
    return os.fsencode(str(place) if str(place).endswith(place.name) else place.name)


@contextlib.contextmanager
def _uploading(
    place: Location, format: str | None, progress: ProgressCallback | None
) -> Iterator[Channel]:
    """Where to save what is to replace ``place``. For shards it is a local path."""
    if (format or _native._format_of_name(os.fsencode(place.name))) == "sharded":
        from statekit._remote.shards import staged

        with staged(place, checked_progress(progress)) as index:
            yield target(index, None)
    else:
        with replacing(place) as upload:
            yield target(upload, progress)._replace(name=_name_to_save(place))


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
    arguments = _save_arguments(obj, durable, limits, metadata, max_shard_size, format, strict)
    place = _resolved(path, storage_options)
    if not isinstance(place, Location):
        return _native._save(target(place, progress), *arguments)
    _futures.wait_for_url(str(place))
    with _uploading(place, format, progress) as channel:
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
    index, *parts = (_resolved(each, storage_options) for each in (path, *shards))
    places: contextlib.AbstractContextManager[Any] = contextlib.nullcontext((index, parts))
    if any(isinstance(each, Location) for each in (index, *parts)):
        from statekit._remote.shards import mirrored

        places = mirrored(index, parts)
    with places as (index, parts):
        names = [os.fsencode(shard) for shard in parts]
        _native._save_index(os.fsencode(index), names, _checked_metadata(metadata), durable)


def _bytes_in(data: Any) -> bytes:
    try:
        return bytes(memoryview(data))
    except TypeError:
        raise ConversionError(
            f"expected bytes, found {type(data).__name__}; load takes a path or a file"
        ) from None


@overload
def loads(
    data: bytes | bytearray | memoryview,
    tensors: TensorStyle = ...,
    *,
    type: builtins.type[_Content],
    strict: bool = ...,
    verify_tensors: bool = ...,
    mmap: bool | None = ...,
    limits: LimitsLike = ...,
    **keywords: Unpack[_LoadsKeywords],
) -> _Content: ...
@overload
def loads(
    data: bytes | bytearray | memoryview,
    tensors: TensorStyle = ...,
    type: Any = ...,
    strict: bool = ...,
    verify_tensors: bool = ...,
    mmap: bool | None = ...,
    limits: LimitsLike = ...,
    **keywords: Unpack[_LoadsKeywords],
) -> Any: ...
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
    rebuild: bool = False,
    dtype: object = None,
    check_types: bool = False,
) -> Any:
    """What `dumps` was given. The keywords are those of `load`; tensors are copied out."""
    keywords = _keywords(dict(locals()))
    return _native._loads(data if isinstance(data, bytes) else _bytes_in(data), keywords)


@overload
def load(
    path: PathLike | Readable | Location,
    tensors: TensorStyle = ...,
    *,
    type: builtins.type[_Content],
    strict: bool = ...,
    verify_tensors: bool = ...,
    mmap: bool | None = ...,
    limits: LimitsLike = ...,
    **keywords: Unpack[_LoadKeywords],
) -> _Content: ...
@overload
def load(
    path: PathLike | Readable | Location,
    tensors: TensorStyle = ...,
    type: Any = ...,
    strict: bool = ...,
    verify_tensors: bool = ...,
    mmap: bool | None = ...,
    limits: LimitsLike = ...,
    **keywords: Unpack[_LoadKeywords],
) -> Any: ...
def load(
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
    select: str | None = None,
    device: object = None,
    storage_options: StorageOptions = None,
) -> Any:
    """The state in a file of any format, or in a model's folder. Nothing in it is imported or run.

    A record becomes a `Record` unless its class is bound, registered, or is ``type`` or in its
    annotations. ``tensors`` chooses the kind of array. ``strict`` makes every missing or unknown
    field an error; without it only those that hold tensors are, unless the ``allow_`` keywords say
    so. ``verify_tensors=False`` skips the tensors' checksums, and ``mmap=False`` reads the file
    instead of mapping it. ``progress`` is as in `save`. ``rebuild`` turns a pickle's paths, dates,
    decimals, UUIDs, namespaces and sparse or quantized tensors from records into real objects.
    ``dtype`` is a dtype of floats, or its name, to which floats and quantized tensors convert.
    ``check_types`` holds ``type``, and the values of classes written in Python, to the annotations.
    ``select`` is the dotted name of the one part to give; no other part's tensors are read.
    ``device`` is where torch's tensors go, with their ties; it needs ``tensors="torch"``. ``path``
    may be a URL, with ``storage_options`` as in `save`.

    From a binary file object it reads one statekit message, and no byte after it, or in another
    format all that is left. If nothing is left, the `DecodeError` is an `EOFError` too.
    """
    keywords = _keywords(dict(locals()))
    if select is None:
        return _reading(_native._load, keywords)[0]
    if not isinstance(select, str):
        raise ConversionError(f"expected select to be a dotted name, found {brief(select)}")
    return _reading(_native._load_part, keywords, _encoded_name(select))


if TYPE_CHECKING:  # Python 3.10 cannot make a generic NamedTuple.

    class Document(NamedTuple, Generic[_Content]):
        """What a file holds, what it says about itself, and the name of its format."""

        content: _Content
        metadata: dict[Any, Any]
        format: str

else:

    class Document(NamedTuple):
        """What a file holds, what it says about itself, and the name of its format."""

        content: Any
        """The state, as `load` gives it."""

        metadata: dict[Any, Any]
        """What the file says about itself, which is no part of the content."""

        format: str
        """Such as "statekit" or "torch". A compressed file has the format of what it holds."""


@overload
def load_document(
    path: PathLike | Readable | Location,
    tensors: TensorStyle = ...,
    *,
    type: builtins.type[_Content],
    strict: bool = ...,
    verify_tensors: bool = ...,
    mmap: bool | None = ...,
    limits: LimitsLike = ...,
    **keywords: Unpack[_DocumentKeywords],
) -> Document[_Content]: ...
@overload
def load_document(
    path: PathLike | Readable | Location,
    tensors: TensorStyle = ...,
    type: Any = ...,
    strict: bool = ...,
    verify_tensors: bool = ...,
    mmap: bool | None = ...,
    limits: LimitsLike = ...,
    **keywords: Unpack[_DocumentKeywords],
) -> Document: ...
def load_document(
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
) -> Document:
    """What `load` gives, with the file's metadata and the name of its format."""
    keywords = _keywords(dict(locals()))
    return Document(*_reading(_native._load, keywords))


def load_plain(path: PathLike, verify_tensors: bool, mmap: bool | None, limits: Limits) -> Document:
    """`load_document`, but every record is a `Record`, whatever classes there are."""
    return Document(*_native._load(source(path, None), {**locals(), "classes": False}))
