"""Loading, from bytes, from a file or from a URL."""

from __future__ import annotations

import builtins
import contextlib
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypedDict, TypeVar, overload

from statekit import _native
from statekit._channels import PathLike, ProgressCallback, Readable, source
from statekit._devices import mover_maker
from statekit._errors import ConversionError
from statekit._limits import LimitsLike, checked_limits
from statekit._remote import Location, StorageOptions, resolved
from statekit._text import brief

TensorStyle = Literal["statekit", "numpy", "torch"]
_STYLES = ("statekit", "numpy", "torch")
_Result = TypeVar("_Result")

if TYPE_CHECKING:
    import typing_extensions
    from typing_extensions import Unpack

    # Without the default, a load with a class that is known only as a `type` would give Never.
    _Content = typing_extensions.TypeVar("_Content", covariant=True, default=Any)

    # The keywords that the overloads share. A test holds them to the functions' own.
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


def _style(tensors: str) -> int:
    if tensors not in _STYLES:
        hint = "; pass a class as type=" if isinstance(tensors, type) else ""
        raise ValueError(f"expected tensors= to be one of {_STYLES}, found {brief(tensors)}{hint}")
    if tensors == "torch":
        importlib.import_module("torch")  # If it is missing, that is no fault of the file.
    return _STYLES.index(tensors)


def load_keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a load by their names, which is how C++ reads them."""
    tensors = arguments["tensors"]
    arguments["tensors"] = _style(tensors)
    arguments["limits"] = checked_limits(arguments["limits"])
    device = arguments.get("device")
    if device is not None and (make_mover := mover_maker(device, tensors)):
        arguments["make_mover"] = make_mover
    return arguments


def _reading(read: Callable[..., _Result], keywords: dict[str, Any], *more: object) -> _Result:
    """Calls a native function that reads the ``path`` among a load's keywords."""
    path, progress = resolved(keywords["path"], keywords["storage_options"]), keywords["progress"]
    if not isinstance(path, Location):
        return read(source(path, progress), keywords, *more)
    from statekit._remote.mirrors import Mirror, naming_urls

    with contextlib.closing(Mirror.of(path)) as mirror, naming_urls():
        return read(source(mirror.path, progress), keywords, *more)


def encoded_name(name: str) -> bytes:
    try:
        return name.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return name.encode(errors="surrogatepass")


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
    keywords = load_keywords(dict(locals()))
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
    keywords = load_keywords(dict(locals()))
    if select is None:
        return _reading(_native._load, keywords)[0]
    if not isinstance(select, str):
        raise ConversionError(f"expected select to be a dotted name, found {brief(select)}")
    return _reading(_native._load_part, keywords, encoded_name(select))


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
    keywords = load_keywords(dict(locals()))
    return Document(*_reading(_native._load, keywords))
