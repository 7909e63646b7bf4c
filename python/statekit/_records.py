"""What stands for stored state that has no class, and the frozen copies that attributes give."""

from __future__ import annotations

import reprlib
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, NoReturn

from statekit._errors import ConversionError, FrozenError, NotFoundError
from statekit._text import brief as brief  # C++ looks for it here.
from statekit._text import name_text, short


def refuse_write(copy: object, *_args: object, **_kwargs: object) -> NoReturn:
    name = type(copy).__name__.removeprefix("Frozen")
    raise FrozenError(
        f"this {name} is a frozen copy of what C++ holds, so a change would be lost; "
        "change a copy of it (copy.deepcopy) and assign the field back"
    )


class FrozenList(list[Any]):
    __slots__ = ()
    append = clear = extend = insert = pop = remove = reverse = sort = refuse_write
    __setitem__ = __delitem__ = __iadd__ = __imul__ = refuse_write

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)


class FrozenDict(dict[Any, Any]):
    __slots__ = ()
    clear = pop = popitem = setdefault = update = refuse_write
    __setitem__ = __delitem__ = __ior__ = refuse_write

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


class FrozenSet(set[Any]):
    __slots__ = ()
    add = clear = discard = pop = remove = update = refuse_write
    difference_update = intersection_update = symmetric_difference_update = refuse_write
    __iand__ = __ior__ = __isub__ = __ixor__ = refuse_write

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return set, (set(self),)

    def __repr__(self) -> str:
        return repr(set(self))


class EnumMember(str):
    """A member of an enum that has no class here. It equals its name, and saves back unchanged."""

    _type_name: str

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

    def __eq__(self, other: object) -> bool:
        is_foreign = isinstance(other, EnumMember) and other.type_name != self.type_name
        return not is_foreign and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return EnumMember, (self.type_name, self.name)

    def __repr__(self) -> str:
        return f"{name_text(self.type_name)}.{name_text(self.name)}"


class Record:
    """A record that has no class here. Its fields are items and attributes, in stored order.

    A field hides a method of the same name; ``vars(record)`` is always the dict of fields.
    """

    __slots__ = ("__dict__", "__weakref__", "type_name", "type_version")

    type_name: str
    type_version: int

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
        vars(self).update(fields or {})

    def __getattr__(self, name: str) -> Any:
        kind = object.__getattribute__(self, "type_name")
        raise AttributeError(_no_field(self, kind, name))

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise NotFoundError(_no_field(self, self.type_name, name))
        return vars(self)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        vars(self)[name] = value

    def __delitem__(self, name: str) -> None:
        self[name]
        del vars(self)[name]

    def __contains__(self, name: object) -> bool:
        return name in vars(self)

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
        return vars(self).get(name, default)

    def pop(self, name: str, *default: Any) -> Any:
        """Removes the field and returns it."""
        return vars(self).pop(name, *default)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record):
            return NotImplemented
        same_type = (self.type_name, self.type_version) == (other.type_name, other.type_version)
        return same_type and vars(self) == vars(other)

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (self.type_name, None, self.type_version), dict(vars(self))

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        fields = (f"{name_text(name)}={short(value)}" for name, value in vars(self).items())
        return f"{name_text(self.type_name)}({', '.join(fields)})"


def _no_field(record: Record, type_name: str, name: str) -> str:
    return f"{name_text(type_name)} has no field {name!r}; it has {short(list(record))}"


class FrozenRecord(Record):
    __slots__ = ()
    __setattr__ = __delattr__ = __setitem__ = __delitem__ = pop = refuse_write


class FrozenKey(FrozenRecord):
    """A record that is a key. Unlike other frozen records, it stays frozen when it is copied."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash((self.type_name, frozenset(vars(self).items())))

    def __reduce__(self) -> tuple[Any, ...]:
        return as_key, (Record(self.type_name, vars(self), self.type_version),)


def make_record(type_name: str, version: int, fields: dict[str, Any], frozen: bool) -> Record:
    return (FrozenRecord if frozen else Record)(type_name, fields, version)


def as_key(value: Any) -> Any:
    """The immutable form of a value, for use as a dict's key or a set's element."""
    if isinstance(value, list) or type(value) is tuple:
        return tuple(map(as_key, value))
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, Record):
        fields = {name: as_key(field) for name, field in vars(value).items()}
        return FrozenKey(value.type_name, fields, value.type_version)
    if type(value).__hash__ is None:
        raise ConversionError(f"expected a key that Python can hash, found {type(value).__name__}")
    return value
