"""What stands for stored state that has no class, and the frozen copies that attributes give."""

from __future__ import annotations

import reprlib
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from types import MappingProxyType
from typing import Any, NoReturn

from statekit._errors import ConversionError, FrozenError, NotFoundError
from statekit._text import brief as brief  # C++ looks for it here.
from statekit._text import name_text, short

_NO_NOTE: Mapping[str, Any] = MappingProxyType({})


def refuse_write(copy: object, *_args: object, **_kwargs: object) -> NoReturn:
    name = type(copy).__name__.removeprefix("Frozen")
    raise FrozenError(
        f"this {name} is a frozen copy of what C++ holds, so a change would be lost; "
        "change a copy of it (copy.deepcopy) and assign the field back"
    )


def refuse_removed(handle: object) -> NoReturn:
    raise FrozenError(
        f"this {type(handle).__name__} has been removed or replaced and keeps its last value, so a "
        "change would be lost; look it up again, or use a copy of it (copy.deepcopy)"
    )


class FrozenList(list[Any]):
    """As with a tuple, ``+=`` and its like give a new object, which a field is then assigned."""

    __slots__ = ()
    append = clear = extend = insert = pop = remove = reverse = sort = refuse_write
    __setitem__ = __delitem__ = refuse_write

    def __iadd__(self, other: Any) -> list[Any]:  # type: ignore[override, misc]
        return [*self, *other]

    def __imul__(self, times: Any) -> list[Any]:  # type: ignore[override, misc]
        return list(self).__imul__(times)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)


class FrozenDict(dict[Any, Any]):
    __slots__ = ()
    clear = pop = popitem = setdefault = update = refuse_write
    __setitem__ = __delitem__ = refuse_write

    def __ior__(self, other: Any) -> dict[Any, Any]:  # type: ignore[override, misc]
        return dict(self).__ior__(other)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


class FrozenSet(set[Any]):
    __slots__ = ()
    add = clear = discard = pop = remove = update = refuse_write
    difference_update = intersection_update = symmetric_difference_update = refuse_write
    __iand__, __ior__ = set.__and__, set.__or__  # type: ignore[assignment]
    __isub__, __ixor__ = set.__sub__, set.__xor__  # type: ignore[assignment]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return set, (set(self),)

    def __repr__(self) -> str:
        return repr(set(self))


class EnumMember(str):
    """A member of an enum that has no class here. It equals its name, and saves back unchanged.

    One that was an int, a float or a str, as an ``IntEnum``'s is, also equals that value, and is as
    truthy as it. Its hash is always that of its name.
    """

    _type_name: str
    _note: Mapping[str, Any] = _NO_NOTE

    def __new__(cls, type_name: str, name: str) -> EnumMember:
        member = super().__new__(cls, name)
        member._type_name = type_name
        return member

    @property
    def type_name(self) -> str:
        """The enum's name."""
        return self._type_name

    @property
    def name(self) -> str:
        """The member's name; for a set of flags, such as ``Read|Write``."""
        return str(self)

    @property
    def value(self) -> Any:
        """The member's value, which is stored for enums that are written in Python."""
        if "value" not in self._note:
            raise AttributeError(f"{self!r} was stored without its value; load it with its enum")
        return self._note["value"]

    @property
    def _is_value(self) -> bool:
        return "value" in self._note and "is_value" in self._note

    def __eq__(self, other: object) -> bool:
        if isinstance(other, EnumMember):
            return other.type_name == self.type_name and super().__eq__(other)
        if self._is_value and self.value == other:
            return True
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __bool__(self) -> bool:
        return bool(self.value if self._is_value else self.name)

    def __int__(self) -> int:
        return int(self.value if self._is_value else self.name)

    def __float__(self) -> float:
        return float(self.value if self._is_value else self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        state = [{"_note": self._note}] if self._note else []
        return EnumMember, (self.type_name, self.name), *state

    def __repr__(self) -> str:
        return f"{name_text(self.type_name)}.{name_text(self.name)}"


class Record:
    """A record that has no class here. Its fields are items and attributes, in stored order.

    A field hides a method of the same name; ``vars(record)`` is always the dict of fields. The
    record of a subclass of ``dict`` can be indexed by that dict's keys too.
    """

    __slots__ = ("__dict__", "__note__", "__weakref__", "type_name", "type_version")

    type_name: str
    """The name under which its class was stored."""
    type_version: int
    """The version of that class, which is 0 unless the class said otherwise."""
    __note__: Mapping[str, Any]
    """Its note, whose "attributes" are only the names of those that stand among the fields."""

    def __init__(
        self, type_name: str, fields: Mapping[str, Any] | None = None, /, type_version: int = 0
    ) -> None:
        if not isinstance(type_name, str):
            raise ConversionError(
                f"expected a type's name, found {type(type_name).__name__}; "
                "write Record('Name', {'field': value})"
            )
        object.__setattr__(self, "type_name", type_name)
        object.__setattr__(self, "type_version", type_version)
        object.__setattr__(self, "__note__", _NO_NOTE)
        vars(self).update(fields or {})

    def __getattr__(self, name: str) -> Any:
        kind = object.__getattribute__(self, "type_name")
        if name in _entries(self):
            return _entries(self)[name]
        raise AttributeError(_no_field(self, kind, name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _entries(self) and name not in Record.__slots__:
            self[name] = value
        else:
            object.__setattr__(self, name, value)

    def __getitem__(self, name: Any) -> Any:
        if name not in self:
            raise NotFoundError(_no_field(self, self.type_name, name))
        return _holders(self, name)[0][name]

    def __setitem__(self, name: Any, value: Any) -> None:
        for holder in _holders(self, name) or [vars(self)]:
            holder[name] = value

    def __delitem__(self, name: Any) -> None:
        self[name]
        for holder in _holders(self, name):
            del holder[name]

    def __contains__(self, name: object) -> bool:
        return name in vars(self) or name in _entries(self)

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __bool__(self) -> bool:
        return True

    def keys(self) -> KeysView[str]:
        """The fields' names."""
        return vars(self).keys()

    def values(self) -> ValuesView[Any]:
        """The fields' values."""
        return vars(self).values()

    def items(self) -> ItemsView[str, Any]:
        """The fields' names and values."""
        return vars(self).items()

    def get(self, name: str, default: Any = None) -> Any:
        """The field, or ``default`` if there is none."""
        return next((holder[name] for holder in _holders(self, name)), default)

    def pop(self, name: str, *default: Any) -> Any:
        """Removes the field and returns it."""
        if name not in self:
            return vars(self).pop(name, *default)
        value = self[name]
        del self[name]
        return value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record):
            return NotImplemented
        same_type = (self.type_name, self.type_version) == (other.type_name, other.type_version)
        return same_type and vars(self) == vars(other)

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        fields = dict(vars(self))
        state = (fields, {"__note__": self.__note__}) if self.__note__ else fields
        return Record, (self.type_name, None, self.type_version), state

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        fields = (f"{name_text(name)}={short(value)}" for name, value in vars(self).items())
        return f"{name_text(self.type_name)}({', '.join(fields)})"


def _entries(record: Record) -> dict[Any, Any]:
    entries = vars(record).get("__entries__")
    return entries if isinstance(entries, dict) else {}


def _holders(record: Record, name: object) -> list[dict[Any, Any]]:
    """Both, for a class that keeps each item as an attribute too."""
    return [holder for holder in (vars(record), _entries(record)) if name in holder]


def attributes_in(note: Mapping[str, Any]) -> dict[Any, Any]:
    attributes = note.get("attributes", {})
    if not isinstance(attributes, dict):
        raise ConversionError(f"expected a dict of attributes, found {type(attributes).__name__}")
    return attributes


def noted(record: Record, note: Mapping[str, Any]) -> Record:
    """``record``, which now has this note. The note's attributes join its fields."""
    attributes = attributes_in(note)
    if repeated := vars(record).keys() & attributes.keys():
        raise ConversionError(f"expected attributes that are no fields, found {brief(repeated)}")
    vars(record).update(attributes)
    object.__setattr__(record, "__note__", {**note, "attributes": tuple(attributes)})
    return record


def fields_of(instance: object) -> dict[str, Any]:
    """A copy of what is stored as the fields of a `Record` or of a plain object."""
    fields = dict(vars(instance))
    if isinstance(instance, Record):
        for name in instance.__note__.get("attributes", ()):
            fields.pop(name, None)
    return fields


def _no_field(record: Record, type_name: str, name: str) -> str:
    return f"{name_text(type_name)} has no field {name!r}; it has {short(list(record))}"


class FrozenRecord(Record):
    __slots__ = ()
    __setattr__ = __delattr__ = __setitem__ = __delitem__ = pop = refuse_write


class FrozenKey(FrozenRecord):
    """A record that is a key. Unlike other frozen records, it stays frozen when it is copied."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.type_name, frozenset(fields_of(self).items())))

    def __reduce__(self) -> tuple[Any, ...]:
        return as_key, (with_fields(self, Record, vars(self)),)


def with_fields(record: Record, cls: type[Record], fields: dict[str, Any]) -> Record:
    made = cls(record.type_name, fields, record.type_version)
    object.__setattr__(made, "__note__", record.__note__)
    return made


def make_record(type_name: str, version: int, fields: dict[str, Any], frozen: bool) -> Record:
    return (FrozenRecord if frozen else Record)(type_name, fields, version)


def as_key(value: Any) -> Any:
    """The immutable form of a value, for use as a dict's key or a set's element."""
    if isinstance(value, list) or type(value) is tuple:
        return tuple(map(as_key, value))
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, Record):
        fields = {name: as_key(field) for name, field in fields_of(value).items()}
        return with_fields(value, FrozenKey, vars(value) | fields)
    if type(value).__hash__ is None:
        raise ConversionError(f"expected a key that Python can hash, found {type(value).__name__}")
    return value
