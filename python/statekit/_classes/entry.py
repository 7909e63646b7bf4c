"""What is known of one class: its stored names, its fields, and how to make an instance."""

import collections
import contextlib
import dataclasses
import enum
import functools
import operator
import pathlib
import sys
import typing
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import statekit
from statekit._classes.annotations import field_hints, holds_tensors, qualified
from statekit._classes.field_classes import (
    STANDARD_FAMILIES,
    Family,
    annotation_text,
    attributes_of,
    family_of,
    field_names,
    is_plain,
    own_attributes,
    set_attributes,
)
from statekit._classes.state_hooks import StateHooks, own_hooks
from statekit._errors import ConversionError
from statekit._records import Record, attributes_in, noted
from statekit._text import brief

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


def _like(derived: Any, stored: Any) -> Any:
    """A stored attribute, in the type that its class gives it: a path was stored as a str, say."""
    if derived is None or (type(derived) is type(stored) and hasattr(stored, "__dlpack__")):
        return stored
    with contextlib.suppress(statekit.Error):
        if statekit.dumps(derived, strict=True) == statekit.dumps(stored, strict=True):
            return derived
    if isinstance(derived, pathlib.PurePath) and type(stored) is str:
        return type(derived)(stored)
    if type(derived) is collections.deque and type(stored) is list:
        return collections.deque(stored, derived.maxlen)
    if type(derived) is collections.defaultdict and type(stored) is dict:
        return collections.defaultdict(derived.default_factory, stored)
    return stored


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
    functions: StateHooks | None = None
    """Those that `register` was given."""
    is_registered: bool = False

    @functools.cached_property
    def form(self) -> Form:
        if self.native is not None:
            return "bound"
        if self.functions:
            return "open"
        if issubclass(self.cls, enum.Enum):
            return "enum"
        # Any class that is registered and has all its state in its __dict__ is stored as that.
        is_standard = self.family in STANDARD_FAMILIES
        is_open = not self.family or (self.is_registered and not is_standard and is_plain(self.cls))
        return "open" if is_open else "fields"

    @functools.cached_property
    def family(self) -> Family | None:
        return family_of(self.cls)

    @functools.cached_property
    def hooks(self) -> StateHooks | None:
        """What gives an instance's state and restores it, if that is not simply its fields."""
        if self.functions or self.form not in ("open", "fields"):
            return self.functions
        return own_hooks(self.cls)

    @property
    def saves_state(self) -> bool:
        return self.is_registered and self.hooks is not None

    @property
    def pickled_name(self) -> str:
        return qualified(self.cls)

    @functools.cached_property
    def base(self) -> _Base | None:
        """For a class with fields, the built-in class under it that has a content of its own."""
        if self.form != "fields" or hasattr(self.cls, "_fields"):
            return None
        return next((base for base in _BASES if issubclass(self.cls, base.cls)), None)

    @functools.cached_property
    def fields(self) -> tuple[str, ...]:
        own = field_names(self.cls) if self.form == "fields" else None
        return (own or ()) + ((self.base.field,) if self.base else ())

    @functools.cached_property
    def hints(self) -> list[Any]:
        own = field_hints(self.cls) if self.form == "fields" else []
        return own + ([None] if self.base else [])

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

    @property
    def members_are_values(self) -> bool:
        return issubclass(self.cls, int | float | str)

    def member_for(self, stored: str | float) -> Any:
        """The member for what a format without enums holds: its value or its name."""
        if self.members_are_values:
            for member in self.cls.__members__.values():
                if member == stored:
                    return member
            if issubclass(self.cls, enum.Flag) and isinstance(stored, int):
                return self.cls(stored)
        if not isinstance(stored, str):
            raise ConversionError(f"expected a member of {self.name}, found {brief(stored)}")
        return self.member(stored)

    def upgraded(self, stored: Record, version: int) -> Any:
        result = self.upgrade(stored, version) if self.upgrade else None
        if result is not None and not isinstance(result, Record | dict):
            raise ConversionError(
                f"expected None, a Record or a dict from the upgrade, found {type(result).__name__}"
            )
        return stored if result is None else result

    def as_record(self, instance: Any) -> Record:
        """An instance as the record that it is stored as."""
        if (
            self.hooks
            and self.saves_state
            and (state := self.hooks.fields_of(instance)) is not None
        ):
            return noted(Record(self.name, state, self.version), {"is_state": True})
        if self.form == "open":
            if self.functions:
                raise ConversionError(f"expected a get_state that does not save the {self.name}")
            return Record(self.name, own_attributes(instance), self.version)
        record = Record(self.name, self.field_values(instance), self.version)
        return noted(record, {"attributes": attributes_of(instance)})

    def field_values(self, instance: Any) -> dict[str, Any]:
        fields = {
            name: getattr(instance, name) for name in self.fields if name != self._content_field
        }
        if self.base:
            fields[self.base.field] = self.base.get(instance)
        return fields

    @property
    def _content_field(self) -> str | None:
        return self.base.field if self.base else None

    def build(self, values: dict[str, Any], note: dict[str, Any] | None, is_upgraded: bool) -> Any:
        """An instance with exactly the stored values. As in pickle, ``__init__`` is not called."""
        if self.functions or (note and "is_state" in note and self.hooks):
            assert self.hooks
            instance = self.hooks.instance_from(values)
            if self.family and self.form == "fields":
                self.family.add_defaults(instance, own_attributes(instance))
            return instance
        attributes = attributes_in(note) if note else {}
        if self.form == "open":
            return self._build_open(attributes | values)
        if note and "is_state" in note and (unknown := values.keys() - set(self.fields)):
            raise ConversionError(
                f"expected the fields of {self.name}, found a state that has {brief(unknown)}; "
                "give the class its __setstate__ again"
            )
        if attributes:  # The class may have made a field of one since.
            values = {k: attributes[k] for k in self.fields if k in attributes} | values
        instance = self._build_fields(values)
        if attributes:
            derived = own_attributes(instance)
            # What the class has derived from upgraded fields is newer than what was stored.
            taken = {*self.fields, *(derived if is_upgraded else ())}
            stored = {k: v for k, v in attributes.items() if k not in taken}
            self._add(instance, {k: _like(derived.get(k), v) for k, v in stored.items()})
        return instance

    def class_to_fill(self) -> Any:
        """The class, if `build` only sets the fields on a new object when it is given them all."""
        assert self.family
        is_bare = dataclasses.is_dataclass(self.cls) and self.cls.__new__ is object.__new__
        has_more = self.base or self.family.runs_hook(self.cls) or self._torch_dtype_fields
        return self.cls if is_bare and not has_more else None

    def _build_open(self, values: dict[str, Any]) -> Any:
        if values.keys() == {"__state__"}:
            raise ConversionError(
                f"expected the attributes of {self.name}, found a state for __setstate__ or for "
                "from_state; register the class as it was registered for saving"
            )
        instance = self.cls.__new__(self.cls)
        self._add(instance, values)
        return instance

    def _build_fields(self, values: dict[str, Any]) -> Any:
        assert self.family
        if len(values) < len(self.fields):
            self._require_fields(values)
        for name in self._torch_dtype_fields:
            if isinstance(values.get(name), statekit.DType) and "torch" in sys.modules:
                values[name] = values[name].torch()
        base = self.base
        if base is None:
            return self.family.make(self.cls, values, lambda: object.__new__(self.cls))
        content = values.pop(base.field, None)
        return self.family.make(self.cls, values, lambda: base.make(self.cls, content))

    @functools.cached_property
    def _torch_dtype_fields(self) -> list[str]:
        return [name for name in self.fields if "torch.dtype" in annotation_text(self.cls, name)]

    def _require_fields(self, values: dict[str, Any]) -> None:
        assert self.family
        optional = {*self.family.optional(self.cls), self._content_field}
        if missing := [name for name in self.fields if name not in values and name not in optional]:
            raise ConversionError(
                f"missing fields that have no default: {', '.join(missing)}; give each a default "
                "value, or rename a record's fields with statekit.register(cls, version=..., "
                "upgrade=...)"
            )

    def _add(self, instance: Any, attributes: dict[str, Any]) -> None:
        """One that has no place is skipped as an unknown field is, unless it is a tensor."""
        for name, value in set_attributes(instance, attributes).items():
            if hasattr(value, "__dlpack__"):
                raise ConversionError(f"expected a place in {self.name} for the tensor {name!r}")
