"""Notes: what an object has besides the dict, record or enum member that it is stored as.

docs/format.md specifies their keys. To the walk, a note is a pair: its facts and its attributes.
"""

import collections
import enum
from collections.abc import Callable, Iterable
from typing import Any

from statekit._classes.annotations import qualified
from statekit._classes.field_classes import attributes_of, is_plain_data
from statekit._classes.registry import is_registered
from statekit._records import EnumMember, Record, attributes_in, noted

Note = tuple[dict[str, Any], dict[Any, Any]]
NoteFinder = Callable[[Any], Note | None]

_DICT_CLASSES = {qualified(cls): cls for cls in (collections.OrderedDict, collections.Counter)}


def note_on_object(instance: object) -> Note | None:
    attributes = attributes_of(instance)
    return ({}, attributes) if attributes else None


def note_on_tensor(tensor: Any) -> Note | None:
    attributes = dict(vars(tensor))
    if attributes.pop("_is_buffer", None):  # A Buffer loads as a tensor, as a Parameter does.
        attributes.pop("persistent", None)
    return {}, attributes


def note_on_tensor_subclass(tensor: Any) -> Note | None:
    """No tensor keeps a note, so its class is reported as a loss, with its attributes."""
    return {}, {"__class__": type(tensor), **vars(tensor)}


def note_on_path(path: Any) -> Note | None:
    return {}, {name: value for name, value in attributes_of(path).items() if name in vars(path)}


def note_on_dict(mapping: dict[Any, Any]) -> Note | None:
    # Some classes keep each item as an attribute too.
    attributes = {
        name: value
        for name, value in attributes_of(mapping).items()
        if name not in mapping or dict.get(mapping, name) is not value
    }
    name = next((name for name, cls in _DICT_CLASSES.items() if isinstance(mapping, cls)), None)
    facts = {"class": name} if name else {}
    return (facts, attributes) if facts or attributes else None


def note_on_record(record: Record) -> Note | None:
    if not record.__note__:
        return None
    facts, fields = dict(record.__note__), vars(record)
    return facts, {name: fields[name] for name in facts.pop("attributes", ()) if name in fields}


def note_on_member(member: enum.Enum | EnumMember) -> Note | None:
    if isinstance(member, EnumMember):
        return dict(member._note), {}
    if not is_plain_data(member.value):
        return None
    if isinstance(member, int | float | str) and member == member.value:
        return {"value": member.value, "is_value": True}, {}
    # A registered enum is stored as its twin in C++ is.
    return None if is_registered(type(member)) else ({"value": member.value}, {})


def has_clashing_keys(keys: Iterable[object]) -> bool:
    """Whether two of them would be equal if the enums among them were not known."""
    names = {
        key.name for key in keys if isinstance(key, enum.Enum) and not is_registered(type(key))
    }
    return any(type(key) is str and key in names for key in keys)


def rebuild(record: Record, implicit: bool = False) -> object:
    from statekit._classes import well_known  # Here, as it imports those types' modules.

    return well_known.rebuild(record, implicit)


def cost_of_repeats(record: object, met: dict[int, object]) -> int:
    """About the bytes that rebuilding takes for the text in ``met``, to which the rest is added."""
    fields = vars(record) if isinstance(record, Record) else {}
    size = 0
    for parts in fields.get("__args__"), fields.get("values"):
        if not isinstance(parts, list | tuple):
            continue
        is_repeat = id(parts) in met
        met[id(parts)] = parts
        for part in parts:
            length = len(part) if isinstance(part, str | bytes) else 0
            if is_repeat or id(part) in met:
                size += 1 + length
            elif length > 64:  # Short ones recur in any pickle, and take little.
                met[id(part)] = part
    return size * 32


def with_note(value: Any, note: dict[Any, Any], makes_classes: bool) -> object:
    """What a loaded ``value`` is with its note. An instance of a known class has had it already."""
    attributes = attributes_in(note)
    if type(value) is dict:
        name = note.get("class")
        cls = _DICT_CLASSES.get(name) if isinstance(name, str) else None
        if cls is None and not attributes:
            return value
        mapping = (cls or collections.OrderedDict)(value)  # A plain dict cannot have attributes.
        vars(mapping).update(attributes)
        return mapping
    if isinstance(value, EnumMember):
        member = EnumMember(value.type_name, value.name)
        member._note = dict(note)
        return member
    if not isinstance(value, Record):
        return value
    record = noted(value, note)
    return rebuild(record, implicit=True) if makes_classes and "rebuild" in note else record
