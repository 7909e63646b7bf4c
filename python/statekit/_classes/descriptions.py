"""What the objects of each class are stored as."""

import collections
import enum
import os
import pathlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from statekit._classes.annotations import is_tensor, qualified
from statekit._classes.entry import Entry, Form
from statekit._classes.field_classes import STANDARD_FAMILIES, has_dict, own_attributes, slot_names
from statekit._classes.notes import (
    NoteFinder,
    note_on_dict,
    note_on_member,
    note_on_object,
    note_on_path,
    note_on_record,
    note_on_tensor,
    note_on_tensor_subclass,
)
from statekit._classes.registry import bound_base, descriptions, entry_for, is_bound_enum
from statekit._errors import ConversionError
from statekit._records import EnumMember, Record

_BASES = (list, tuple, set, frozenset, int, float, complex, str, bytes, bytearray)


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


class Description(NamedTuple):
    """In the order in which C++ reads the fields."""

    form: Form
    name: str = ""
    version: int = 0
    fields: tuple[str, ...] = ()
    converter_or_capsule: Any = None
    find_note: NoteFinder | None = None
    notes_only_dict: bool = False
    """Whether only names in an object's ``__dict__`` that are no fields can make a note."""
    has_identity: bool = False


def _with_attributes(cls: type, description: Description) -> Description:
    has_slots = not set(slot_names(cls)) <= set(description.fields)
    if not (has_dict(cls) or has_slots):
        return description
    return description._replace(find_note=note_on_object, notes_only_dict=not has_slots)


def _describe_known(entry: Entry) -> Description:
    if entry.saves_state or entry.base:
        return Description(
            "converted", entry.name, converter_or_capsule=entry.as_record, has_identity=True
        )
    description = Description(entry.form, entry.name, entry.version, entry.fields)
    if entry.form == "enum":
        is_bound = is_bound_enum(entry.cls)  # It is stored as C++ stores it.
        return description if is_bound else description._replace(find_note=note_on_member)
    return _with_attributes(entry.cls, description) if entry.form == "fields" else description


def _describe(cls: type) -> Description:
    from statekit._native import _Handle, _live_copy  # It imports this module.

    if issubclass(cls, _Handle):
        return Description("converted", converter_or_capsule=_live_copy, has_identity=True)
    if entry := entry_for(bound_base(cls)):
        return Description("bound", entry.name, entry.version, (), entry.native)
    if issubclass(cls, Record):
        return Description("open", find_note=note_on_record)
    if issubclass(cls, EnumMember):
        return Description("enum", find_note=note_on_member)
    if entry := entry_for(cls):
        # Other libraries' objects stay themselves inside C++, and have a stand-in for saving.
        if entry.is_registered or entry.form == "enum" or entry.family in STANDARD_FAMILIES:
            return _describe_known(entry)
        if not entry.base:
            return Description("other", has_identity=True)
    if convert := _conversion(cls):
        description = Description("converted", converter_or_capsule=convert)
        if issubclass(cls, pathlib.PurePath) and has_dict(cls):  # Its slots are the path itself.
            return description._replace(find_note=note_on_path)
        return _with_attributes(cls, description) if convert is list else description
    if issubclass(cls, dict):
        return Description("other", find_note=note_on_dict)
    description = Description("tensor" if is_tensor(cls) else "other")
    bases = set(map(qualified, cls.__mro__))
    if qualified(cls) in ("torch.Tensor", "torch.nn.parameter.Parameter"):
        return description._replace(find_note=note_on_tensor, notes_only_dict=True)
    if "torch.Tensor" in bases:
        return description._replace(find_note=note_on_tensor_subclass)
    # Other libraries' arrays keep their own machinery in attributes.
    is_stored = issubclass(cls, _BASES) or "numpy.ndarray" in bases
    is_own = cls.__module__.partition(".")[0] == "statekit"
    return _with_attributes(cls, description) if is_stored and not is_own else description


def describe(cls: type) -> tuple[Any, ...]:
    """A `Description`. C++ sorts the built-in classes and their subclasses itself."""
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
    return own_attributes(instance) or None
