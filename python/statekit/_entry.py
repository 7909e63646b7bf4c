"""What is known of one class: its stored names, its fields, and how to make an instance."""

import collections
import dataclasses
import enum
import functools
import operator
import typing
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from statekit._errors import ConversionError
from statekit._records import Record
from statekit._text import brief
from statekit._typing import field_hints, field_names, has_init_vars, holds_tensors

Form = Literal["enum", "tensor", "fields", "open", "bound", "converted", "other"]
Upgrade = Callable[[Record, int], Any]


class _Base(NamedTuple):
    """A built-in class that a dataclass may derive from. Its content is stored as a last field."""

    cls: Any
    field: str
    get: Callable[[Any], Any]

    def make(self, derived: Any, content: Any) -> Any:
        if self.cls is BaseException:
            own = next(each for each in derived.__mro__ if each.__module__ == "builtins")
            error = own.__new__(derived)
            error.args = content or ()
            return error
        arguments = () if content is None else (content,)
        instance = self.cls.__new__(derived, *arguments)
        if self.cls.__hash__ is None:  # What is mutable gets its content only now.
            self.cls.__init__(instance, *arguments)
        return instance


# The fields have the names that they have in a record from a pickle.
_BASES = (
    _Base(BaseException, "__args__", operator.attrgetter("args")),
    *(
        _Base(cls, "__entries__", lambda it: dict(it.items()))
        for cls in (collections.OrderedDict, dict)
    ),
    *(_Base(cls, "__elements__", cls) for cls in (list, tuple, set, frozenset)),
    _Base(collections.deque, "__elements__", list),
    *(_Base(cls, "__state__", lambda it: it.real) for cls in (int, float)),
    _Base(str, "__state__", str.__str__),
    _Base(bytes, "__state__", bytes),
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
            return "bound"
        if issubclass(self.cls, enum.Enum):
            return "enum"
        return "open" if field_names(self.cls) is None else "fields"

    @functools.cached_property
    def base(self) -> _Base | None:
        """For a dataclass, the built-in class under it that has a content of its own."""
        if not hasattr(self.cls, "__dataclass_fields__"):
            return None
        return next((base for base in _BASES if issubclass(self.cls, base.cls)), None)

    @functools.cached_property
    def fields(self) -> tuple[str, ...]:
        return (field_names(self.cls) or ()) + ((self.base.field,) if self.base else ())

    @functools.cached_property
    def hints(self) -> list[Any]:
        return field_hints(self.cls) + ([None] if self.base else [])

    @functools.cached_property
    def holds_weights(self) -> list[bool]:
        return [
            holds_tensors(hint) and type(None) not in typing.get_args(hint) for hint in self.hints
        ]

    @property
    def is_immutable(self) -> bool:
        parameters = getattr(self.cls, "__dataclass_params__", None)
        if parameters is None:
            return issubclass(self.cls, tuple)
        return parameters.frozen and self.base is None

    def member(self, name: str) -> Any:
        members = self.cls.__members__
        is_flags = issubclass(self.cls, enum.Flag)
        parts = [part for part in name.split("|") if part] if is_flags else [name]
        if any(part not in members for part in parts):
            raise ConversionError(
                f"expected a member of {self.name} ({', '.join(members)}), found {brief(name)}"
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

    def as_record(self, instance: Any) -> Record:
        """The fields and the content of a dataclass that has a `base`."""
        assert self.base is not None
        fields = {name: getattr(instance, name) for name in self.fields[:-1]}
        return Record(self.name, {**fields, self.base.field: self.base.get(instance)}, self.version)

    def build(self, values: dict[str, Any]) -> Any:
        """An instance with exactly the stored values. As in pickle, ``__init__`` is not called."""
        if len(values) < len(self.fields):
            self._add_defaults(values)
        if self.base:
            instance = self.base.make(self.cls, values.pop(self.base.field, None))
        elif issubclass(self.cls, tuple):
            return tuple.__new__(self.cls, (values[name] for name in self.fields))
        else:
            instance = object.__new__(self.cls)
        if self.form == "open":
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
        derived = {self.base.field} if self.base else set()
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
