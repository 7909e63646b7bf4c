"""Which classes are stored as what, and which stored names stand for classes."""

from __future__ import annotations

import collections
import copyreg
import dataclasses
import enum
import functools
import keyword
import math
import operator
import os
import sys
import types
import typing
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from statekit._errors import ConversionError, Error
from statekit._records import EnumMember, Record
from statekit._typing import (
    element_hint,
    field_hints,
    field_names,
    has_init_vars,
    holds_tensors,
    walk_annotation,
    without_none,
)

_Class = TypeVar("_Class", bound=type)
Upgrade = Callable[[Record, int], Any]

# The numbers of the C++ enum of the same name.
Form = enum.IntEnum(
    "Form",
    "NONE BOOL INT FLOAT COMPLEX STR BYTES LIST TUPLE SET DICT SLICE ELLIPSIS ENUM TENSOR "
    "FIELDS OPEN BOUND CONVERTED OTHER",
    start=0,
)

_BUILT_IN: tuple[tuple[type, Form], ...] = (
    (int, Form.INT),
    (float, Form.FLOAT),
    (complex, Form.COMPLEX),
    (str, Form.STR),
    (bytes, Form.BYTES),
    (bytearray, Form.BYTES),
    (list, Form.LIST),
    (tuple, Form.TUPLE),
    (set, Form.SET),
    (frozenset, Form.SET),
    (dict, Form.DICT),
    (types.MappingProxyType, Form.DICT),
    (slice, Form.SLICE),
    (types.EllipsisType, Form.ELLIPSIS),
)


@dataclasses.dataclass(eq=False)
class Entry:
    """A class, and the names that it is stored under."""

    cls: Any
    name: str
    was: tuple[str, ...] = ()
    version: int = 0
    upgrade: Upgrade | None = None
    native: object = None
    """For a class that C++ has bound, the capsule of its functions."""

    @property
    def form(self) -> Form:
        if self.native is not None:
            return Form.BOUND
        if issubclass(self.cls, enum.Enum):
            return Form.ENUM
        return Form.OPEN if field_names(self.cls) is None else Form.FIELDS

    @property
    def fields(self) -> tuple[str, ...]:
        return field_names(self.cls) or ()

    @functools.cached_property
    def hints(self) -> list[Any]:
        return field_hints(self.cls)

    @functools.cached_property
    def holds_weights(self) -> list[bool]:
        return [
            holds_tensors(hint) and type(None) not in typing.get_args(hint) for hint in self.hints
        ]

    @property
    def is_immutable(self) -> bool:
        parameters = getattr(self.cls, "__dataclass_params__", None)
        return issubclass(self.cls, tuple) or getattr(parameters, "frozen", False)

    def member(self, name: str) -> Any:
        members = self.cls.__members__
        is_flags = issubclass(self.cls, enum.Flag)
        parts = [part for part in name.split("|") if part] if is_flags else [name]
        if any(part not in members for part in parts):
            raise ConversionError(
                f"expected a member of {self.name} ({', '.join(members)}), found {name!r}"
            )
        if not is_flags:
            return members[name]
        return functools.reduce(operator.or_, (members[part] for part in parts), self.cls(0))

    def upgraded(self, stored: Record, version: int) -> Any:
        result = self.upgrade(stored, version) if self.upgrade else None
        if result is not None and not isinstance(result, Record | dict):
            raise ConversionError(
                f"expected None, a Record or a dict from the upgrade, found {type(result).__name__}"
            )
        return stored if result is None else result

    def build(self, values: dict[str, Any]) -> Any:
        """An instance with exactly the stored values. As in pickle, ``__init__`` is not called."""
        if len(values) < len(self.fields):
            self._add_defaults(values)
        if issubclass(self.cls, tuple):
            return tuple.__new__(self.cls, (values[name] for name in self.fields))
        instance = object.__new__(self.cls)
        if self.form is Form.OPEN:
            vars(instance).update(values)
            return instance
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        check = getattr(instance, "__post_init__", None)
        if check is not None and not has_init_vars(self.cls):
            check()
            # What it did to the fields was done before they were saved.
            for name, value in values.items():
                object.__setattr__(instance, name, value)
        return instance

    def _add_defaults(self, values: dict[str, Any]) -> None:
        for name, default in getattr(self.cls, "_field_defaults", {}).items():
            values.setdefault(name, default)
        derived = set()
        for field in dataclasses.fields(self.cls) if dataclasses.is_dataclass(self.cls) else ():
            if field.name in values:
                continue
            if field.default is not dataclasses.MISSING:
                values[field.name] = field.default
            elif field.default_factory is not dataclasses.MISSING:
                values[field.name] = field.default_factory()
            elif not field.init and not has_init_vars(self.cls):
                derived.add(field.name)
        if missing := [name for name in self.fields if name not in values and name not in derived]:
            raise ConversionError(f"missing fields that have no default: {', '.join(missing)}")


bound: dict[type, object] = {}
"""The capsule of each class that C++ has bound."""

_layouts: dict[type, str] = {}
_registered: dict[type, Entry] = {}
_by_name: dict[str, list[Entry]] = collections.defaultdict(list)
_descriptions: weakref.WeakKeyDictionary[type, tuple[Any, ...]] = weakref.WeakKeyDictionary()


def _add(entry: Entry) -> None:
    if earlier := _registered.get(entry.cls):
        for entries in _by_name.values():
            entries[:] = (other for other in entries if other is not earlier)
    _registered[entry.cls] = entry
    for name in {entry.name, *entry.was}:
        _by_name[name].append(entry)
    _descriptions.clear()
    _classes_in.cache_clear()


def require_layout(cls: type, layout: str) -> None:
    if _layouts.setdefault(cls, layout) != layout:
        raise ImportError(
            f"expected the C++ type behind {_qualified(cls)}, found a different one of the same "
            "name; put one of them in another namespace, or rebuild both modules from one header"
        )


class _RespelledEnumType(enum.EnumMeta):
    """Lets ``getattr`` find a member whose name is a keyword."""

    def __getattr__(cls, name: str) -> Any:
        if keyword.iskeyword(name) and name in cls.__members__:
            return cls[name]
        raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")


def add_bound(cls: type, name: str, was: list[str], version: int, native: object) -> None:
    """Two modules may bind types of one name; it is loading that name that is then an error."""
    if native is not None:
        bound[cls] = native
    elif issubclass(cls, enum.Enum):
        # An attribute named `None` could not be written, nor stand in a stub.
        for member in filter(keyword.iskeyword, cls.__members__):
            type.__delattr__(cls, member)
            type.__setattr__(cls, python_name(member), cls[member])
            type.__setattr__(cls, "__class__", _RespelledEnumType)
    _add(Entry(cls, name, tuple(was), version, native=native))


def register(
    cls: _Class,
    name: str | None = None,
    was: str | Iterable[str] = (),
    version: int = 0,
    upgrade: Upgrade | None = None,
) -> _Class:
    """Makes stored records or enum members of this name load as ``cls``, and returns ``cls``.

    It takes a dataclass, a named tuple, an enum, or a plain class, whose state is its ``vars``.
    ``name`` is by default the class's own, and ``was`` lists former ones. Data of an older
    ``version`` first goes through ``upgrade(record, stored_version)``, which edits the `Record` or
    returns another; a newer one is refused. Two classes of one name are an error.
    """
    if not isinstance(cls, type):
        raise ConversionError(f"expected a class, found {type(cls).__name__}")
    former = (was,) if isinstance(was, str) else tuple(was)
    entry = Entry(cls, cls.__name__ if name is None else name, former, version, upgrade)
    if not all(isinstance(each, str) for each in (entry.name, *former)):
        raise ConversionError(f"expected names that are str, found {(entry.name, *former)!r}")
    if type(version) is not int or not 0 <= version < 2**31:
        raise ConversionError(f"expected a version from 0 to 2**31 - 1, found {version!r}")
    if any(base in bound for base in cls.__mro__):
        raise ConversionError(f"{cls.__name__} is bound from C++, where describe<T> names it")
    if entry.form is Form.OPEN and (entry.cls.__new__ is not object.__new__ or _slot_names(cls)):
        raise ConversionError(
            f"expected a class whose state is its __dict__, found {cls.__name__}; "
            "make it a dataclass"
        )
    for each in (entry.name, *former):
        for other in _by_name.get(each, ()):
            if other.cls is not cls:
                raise NameTakenError(
                    f"the name {each!r} already stands for {_qualified(other.cls)}; "
                    f"register {_qualified(cls)} with another name="
                )
    _add(entry)
    return cls


class NameTakenError(Error, ValueError):
    """Two classes were registered under one name."""


def _qualified(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def entry_for(annotation: Any) -> Entry | None:
    """The entry of a class that was asked for by the caller, registered or not."""
    annotation = typing.get_origin(annotation) or annotation
    if not isinstance(annotation, type):
        return None
    if annotation in _registered:
        return _registered[annotation]
    if issubclass(annotation, enum.Enum) or field_names(annotation) is not None:
        return Entry(annotation, annotation.__name__)
    return None


def entry_in(hint: Any) -> Entry | None:
    """`entry_for` a class that may be optional."""
    return entry_for(without_none(hint))


def innermost_entry(hint: Any) -> tuple[Entry | None, int]:
    """The entry of the class inside nested containers, and how many of them there are."""
    depth = 0
    while not (entry := entry_in(hint)) and (hint := element_hint(without_none(hint))):
        depth += 1
    return entry, depth


def is_flat_dict(hint: Any) -> bool:
    """Whether it is a dict of arrays by name, whose keys may hold dots."""
    parts = typing.get_args(without_none(hint))
    if len(parts) != 2 or parts[0] is not str:
        return False
    return hasattr(typing.get_origin(parts[1]) or parts[1], "__dlpack__")


@functools.lru_cache(maxsize=64)
def _classes_in(annotation: Any) -> list[Entry]:
    found: dict[type, Entry] = {}
    pending = [annotation]
    while pending:
        for part in walk_annotation(pending.pop()):
            entry = entry_for(part)
            if entry and found.setdefault(entry.cls, entry) is entry:
                pending += entry.hints
    return list(found.values())


def resolve(name: str, is_enum: bool, annotation: Any) -> Entry | None:
    """The class for a stored name: one that ``annotation`` mentions, else a registered one."""
    for entries in (_classes_in(annotation), _by_name.get(name, ())):
        alike = [entry for entry in entries if (entry.form is Form.ENUM) == is_enum]
        matches = [entry for entry in alike if entry.name == name]
        matches = matches or [entry for entry in alike if name in entry.was]
        if len(matches) > 1:
            classes = " and ".join(_qualified(entry.cls) for entry in matches)
            raise ConversionError(f"{name!r} could be {classes}; choose one with type=")
        if matches:
            return matches[0]
    return None


def require_type(value: Any, annotation: Any) -> Any:
    origin = typing.get_origin(annotation) or annotation
    if origin in (typing.Union, types.UnionType, Any) or not isinstance(origin, type):
        return value
    if not isinstance(value, origin):
        found = value.type_name if isinstance(value, Record) else type(value).__name__
        raise ConversionError(f"expected {origin.__name__}, found {found!r}")
    return value


def _path_text(path: os.PathLike[Any]) -> str | bytes:
    """As C++ stores a path: text, unless it is not UTF-8."""
    encoded = os.fsencode(path)
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        return encoded


def _conversion(cls: type) -> Callable[[Any], Any] | None:
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(cls, numpy.generic) and not issubclass(cls, str | bytes):
        dtype = numpy.dtype(cls)
        if "float" in dtype.name and dtype.itemsize <= 8:
            return float
        exact = dtype.kind in "biu" or (dtype.kind == "c" and dtype.itemsize <= 16)
        return numpy.generic.item if exact else None
    if issubclass(cls, os.PathLike):
        return _path_text
    if issubclass(cls, collections.deque):
        return list
    return bytes if cls is memoryview else None


def _describe(cls: type) -> tuple[Form, str, int, tuple[str, ...], Any]:
    if base := next((base for base in cls.__mro__ if base in bound), None):
        return Form.BOUND, _registered[base].name, _registered[base].version, (), bound[base]
    if issubclass(cls, EnumMember | Record):
        return Form.OPEN if issubclass(cls, Record) else Form.ENUM, "", 0, (), None
    if entry := entry_for(cls):
        return entry.form, entry.name, entry.version, entry.fields, None
    if convert := _conversion(cls):
        return Form.CONVERTED, "", 0, (), convert
    numpy = sys.modules.get("numpy")
    is_array = hasattr(cls, "__dlpack__") and not (numpy and issubclass(cls, numpy.generic))
    forms = (form for base, form in _BUILT_IN if issubclass(cls, base))
    return next(forms, Form.TENSOR if is_array else Form.OTHER), "", 0, (), None


def describe(cls: type) -> tuple[Any, ...]:
    """The form, name, version and fields of a class, then its converter or its capsule."""
    return _descriptions.get(cls) or _descriptions.setdefault(cls, _describe(cls))


def _flags_name(value: enum.Flag) -> str | None:
    """As C++ spells it: a member's own name, else its flags by rising value."""
    members: dict[int, str] = {}
    for name, member in type(value).__members__.items():
        members.setdefault(member.value, name)
    if value.value in members:
        return members[value.value]
    names, left = [], value.value
    for bits in sorted(members):
        if bits & left and not bits & ~value.value:
            names.append(members[bits])
            left &= ~bits
    return None if left else "|".join(names)


def stored_names(value: Any) -> tuple[str, str | int | None]:
    """The type's name, then a member's name (None if it has none) or a record's version."""
    if isinstance(value, Record):
        name, version = value.type_name, value.type_version
        if not isinstance(name, str) or type(version) is not int or not 0 <= version < 2**31:
            raise ConversionError(
                f"expected a type's name and version, found {name!r}, {version!r}"
            )
        return name, version
    if isinstance(value, EnumMember):
        return str(value.type_name), value.name
    _, name, version, *_ = describe(type(value))
    if isinstance(value, enum.Enum):
        return name, _flags_name(value) if isinstance(value, enum.Flag) else value.name
    return name, version


def _slot_names(cls: type) -> list[str]:
    return typing.cast("list[str]", copyreg._slotnames(cls))  # type: ignore[attr-defined]


def python_state(instance: object) -> dict[str, Any] | None:
    """The attributes that an instance of a bound class has in Python, if any."""
    names = (name for name in _slot_names(type(instance)) if hasattr(instance, name))
    slots = {name: getattr(instance, name) for name in names}
    return {**getattr(instance, "__dict__", {}), **slots} or None


def explain(error: Exception) -> str:
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return text.encode(errors="backslashreplace").decode()


def _default_text(instance: object, name: str) -> str:
    try:
        value = getattr(instance, name)
    except Exception:  # A getter may refuse the default state.
        return "..."
    if isinstance(value, enum.Enum):
        plain = value.name and value.name.isidentifier()
        return f"{_qualified(type(value))}.{python_name(value.name)}" if plain else "..."
    if isinstance(value, list | tuple | dict):
        return "..." if value else repr(value)
    literal = value is None or type(value) in (bool, int, str, bytes)
    return repr(value) if literal or (type(value) is float and math.isfinite(value)) else "..."


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


def constructor_signature(names: list[str], hints: list[str], defaults: object) -> str:
    """``defaults`` is the default instance or, if there is none, the class."""
    cls = defaults if isinstance(defaults, type) else type(defaults)
    parameters = [f"self: {_qualified(cls)}"]
    members = []  # Unless asked to, pybind11-stubgen shows these only in a docstring.
    for name, hint in zip(names, hints, strict=True):
        if not name.isidentifier():
            parameters.append("*args, **kwargs")  # Python cannot spell this parameter.
            break
        default = _default_text(defaults, name)
        parameters.append(f"{name}: {hint} = {default}")
        if "." in default and all(part.isidentifier() for part in default.split(".")):
            members.append(f"{name} = {default}")
    note = f"\n\nBy default, {', '.join(members)}." if members else ""
    return f"({', '.join(parameters)}) -> None{note}"
