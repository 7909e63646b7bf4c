"""What the objects of each class are stored as."""

import collections
import enum
import os
import sys
from collections.abc import Callable
from typing import Any

from statekit._entry import Form
from statekit._errors import ConversionError
from statekit._records import EnumMember, Record
from statekit._registry import bound_base, descriptions, entry_for
from statekit._typing import slot_names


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
    if entry := entry_for(bound_base(cls)):
        return "bound", entry.name, entry.version, (), entry.native
    if issubclass(cls, EnumMember | Record):
        return "open" if issubclass(cls, Record) else "enum", "", 0, (), None
    if entry := entry_for(cls):
        if entry.base and entry.form == "fields":
            return "converted", "", 0, (), entry.as_record
        return entry.form, entry.name, entry.version, entry.fields, None
    if convert := _conversion(cls):
        return "converted", "", 0, (), convert
    numpy = sys.modules.get("numpy")
    is_array = hasattr(cls, "__dlpack__") and not (numpy and issubclass(cls, numpy.generic))
    return "tensor" if is_array else "other", "", 0, (), None


def describe(cls: type) -> tuple[Any, ...]:
    """The form, name, version and fields of a class, then its converter or its capsule.

    C++ sorts the built-in classes and their subclasses itself.
    """
    return descriptions.get(cls) or descriptions.setdefault(cls, _describe(cls))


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


def python_state(instance: object) -> dict[str, Any] | None:
    """The attributes that an instance of a bound class has in Python, if any."""
    names = (name for name in slot_names(type(instance)) if hasattr(instance, name))
    slots = {name: getattr(instance, name) for name in names}
    return {**getattr(instance, "__dict__", {}), **slots} or None
