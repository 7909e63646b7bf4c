"""Annotations: those that statekit offers, and what it reads from those of a user's classes."""

import collections
import sys
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from statekit._classes.field_classes import field_names, own_annotations
from statekit._errors import ConversionError
from statekit._records import Record
from statekit._text import brief

# What the evaluation of an annotation that is text may raise.
UNEVALUABLE = (AttributeError, NameError, SyntaxError, TypeError)
UNIONS: tuple[Any, ...] = (typing.Union, types.UnionType)


class TensorLike(Protocol):
    """What a C++ ``Tensor`` argument takes: an array of NumPy, torch or any DLPack producer."""

    def __dlpack__(self, /) -> Any: ...


def qualified(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_tensor(cls: type) -> bool:
    numpy = sys.modules.get("numpy")
    return hasattr(cls, "__dlpack__") and not (numpy and issubclass(cls, numpy.generic))


def is_typed_dict(cls: Any) -> bool:
    """Also one of ``typing_extensions``, which `typing` does not know."""
    return isinstance(cls, type) and issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def class_in(annotation: Any) -> Any:
    """``list`` for ``list[int]``, also inside ``Annotated``."""
    origin = typing.get_origin(annotation)
    if origin is typing.Annotated:
        return class_in(typing.get_args(annotation)[0])
    return origin or annotation


def walk_annotation(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from walk_annotation(argument)


def holds_tensors(annotation: Any, enclosing: tuple[type, ...] = ()) -> bool:
    for part in walk_annotation(annotation):
        cls = typing.get_origin(part) or part
        if isinstance(cls, str) and any(word in cls for word in ("Tensor", "ndarray", "NDArray")):
            return True
        if isinstance(cls, type) and cls not in enclosing:
            inner = (holds_tensors(hint, (*enclosing, cls)) for hint in field_hints(cls))
            if hasattr(cls, "__dlpack__") or any(inner):
                return True
    return False


def field_hints(cls: type) -> list[Any]:
    names = field_names(cls) or ()
    try:
        hints = typing.get_type_hints(cls) if names else {}
    except UNEVALUABLE:  # They name something local, say, so stay as they were written.
        hints = {}
        for base in reversed(cls.__mro__):
            hints.update(own_annotations(base))
    return [hints.get(name) for name in names]


def without_none(hint: Any) -> Any:
    options = [option for option in typing.get_args(hint) if option is not type(None)]
    is_union = typing.get_origin(hint) in UNIONS
    return options[0] if is_union and len(options) == 1 else hint


def element_hint(hint: Any) -> Any:
    """What a sequence's elements are, or the values of a mapping by str or int; otherwise None."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if not isinstance(origin, type) or not parts:
        return None
    if issubclass(origin, tuple):
        return parts[0] if parts[-1] is ... else None
    if issubclass(origin, Mapping):
        return parts[-1] if parts[0] in (str, int) else None
    return parts[0] if issubclass(origin, Sequence) else None


def is_flat_dict(hint: Any) -> bool:
    """Whether it is a dict of arrays by name, whose keys may hold dots."""
    parts = typing.get_args(without_none(hint))
    if len(parts) != 2 or parts[0] is not str:
        return False
    return hasattr(typing.get_origin(parts[1]) or parts[1], "__dlpack__")


# What is stored as each of these can be asked for as any of the classes beside it.
_STORED_AS: dict[type, tuple[type, ...]] = {
    list: (tuple, collections.deque),
    tuple: (list, collections.deque),
    set: (frozenset,),
    dict: (collections.OrderedDict, collections.Counter),
    bytes: (bytearray,),
}


def exact_float(value: Any) -> float | None:
    """For an int that a float holds exactly."""
    is_exact = type(value) is int and abs(value) < 2**1023 and float(value) == value
    return float(value) if is_exact else None


def require_type(value: Any, annotation: Any) -> Any:
    """The loaded ``value`` as what ``type=`` asked for. Only the outermost class is checked."""
    if typing.get_origin(annotation) is typing.Annotated:
        annotation = typing.get_args(annotation)[0]
    is_union = typing.get_origin(annotation) in UNIONS
    options = map(class_in, typing.get_args(annotation) if is_union else [annotation])
    classes = [dict if is_typed_dict(option) else option for option in options]
    if any(cls is Any or not isinstance(cls, type) for cls in classes):
        if type(annotation).__module__ not in ("typing", "types", "typing_extensions"):
            raise ConversionError(
                f"expected a class or an annotation as type=, found {brief(annotation)}"
            )
        return value
    if any(isinstance(value, cls) and (cls, type(value)) != (int, bool) for cls in classes):
        return value
    for cls in classes:
        if cls in _STORED_AS.get(type(value), ()):
            return cls(value)
        if cls is float and (exact := exact_float(value)) is not None:
            return exact
    wanted = " or ".join("None" if cls is types.NoneType else cls.__name__ for cls in classes)
    found = value.type_name if isinstance(value, Record) else type(value).__name__
    raise ConversionError(f"expected {wanted}, found {brief(found)}")
