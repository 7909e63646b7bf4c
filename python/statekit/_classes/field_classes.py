"""The families of classes that declare their fields, and what an instance has besides those.

A family's library is never imported: whoever has such a class has done so.
"""

import abc
import contextlib
import copyreg
import dataclasses
import functools
import inspect
import re
import sys
import typing
from collections.abc import Callable, Iterable
from typing import Any

from statekit._records import Record, fields_of


def slot_names(cls: type) -> list[str]:
    return typing.cast("list[str]", copyreg._slotnames(cls))  # type: ignore[attr-defined]


def has_dict(cls: type) -> bool:
    return any("__dict__" in vars(base) for base in cls.__mro__)


def is_plain(cls: Any) -> bool:
    """Whether all the state of an instance is in its ``__dict__``."""
    return cls.__new__ is object.__new__ and not slot_names(cls)


def is_plain_data(value: object, depth: int = 4) -> bool:
    """Whether it is sure to load as it is."""
    if type(value) is dict:
        value = list(value.items())
    if type(value) is tuple or type(value) is list:
        return depth > 0 and all(is_plain_data(part, depth - 1) for part in value)
    if type(value) is str:
        return value == value.encode(errors="replace").decode()
    return type(value) in (type(None), bool, int, float, complex, bytes)


def own_annotations(cls: type) -> dict[str, Any]:
    """Without those of its bases. Where Python evaluates them late, a name may be out of reach."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    return inspect.get_annotations(cls)


def annotation_text(cls: type, field: str) -> str:
    """As text, since it need not be one that can be evaluated."""
    annotations = (own_annotations(base) for base in cls.__mro__)
    return str(next((each[field] for each in annotations if field in each), ""))


class Family(abc.ABC):
    """How the classes of one library list their fields, and how an instance is made."""

    hook = ""
    """The method that validates and derives once the fields are set."""
    upkeep: tuple[str, ...] = ()
    """The slots or attributes that hold no state."""

    @abc.abstractmethod
    def names(self, cls: Any) -> Iterable[str] | None:
        """None if the class is of another family."""

    @abc.abstractmethod
    def optional(self, cls: Any) -> Iterable[str]:
        """The fields that may be missing."""

    def make(self, cls: Any, values: dict[str, Any], blank: Callable[[], Any]) -> Any:
        """An instance that has ``values``, and defaults for the other fields.

        What the class's hook does to the fields is undone, as it was done before they were saved.
        """
        instance = blank()
        self.fill(instance, values)
        defaults = self.add_defaults(instance, values)
        if self.runs_hook(cls):
            self.fill(instance, defaults | values | self._run_hook(instance, values))
        return instance

    def _run_hook(self, instance: Any, values: dict[str, Any]) -> dict[str, Any]:
        """A hook expects no `Record`, so it gets a dict where the field's annotation allows one.

        Gives the objects that it made of those, if they are of the records' own classes.
        """
        records = {
            name: value
            for name, value in values.items()
            if type(value) is Record
            and re.search(r"\b[dD]ict\b", annotation_text(type(instance), name))
        }
        self.fill(instance, {name: fields_of(record) for name, record in records.items()})
        getattr(instance, self.hook)()
        made = {}
        for name, record in records.items():
            result = getattr(instance, name, None)
            is_its_class = type(result).__name__ == record.type_name
            if is_its_class and not set_attributes(result, vars(record)):
                made[name] = result
        return made

    def fill(self, instance: Any, values: dict[str, Any]) -> None:
        for name, value in values.items():
            object.__setattr__(instance, name, value)

    def add_defaults(self, instance: Any, values: dict[str, Any]) -> dict[str, Any]:
        """Sets the fields that ``values`` lacks, and gives them."""
        return {}

    def runs_hook(self, cls: Any) -> bool:
        return hasattr(cls, self.hook)

    def is_implied(self, instance: Any, name: str, value: Any) -> bool:
        """Whether `make` gives an attribute this value by itself."""
        return name in self.upkeep


class _Dataclasses(Family):
    hook = "__post_init__"

    def names(self, cls: Any) -> Iterable[str] | None:
        is_one = dataclasses.is_dataclass(cls)
        return (field.name for field in dataclasses.fields(cls)) if is_one else None

    def optional(self, cls: Any) -> Iterable[str]:
        for field in dataclasses.fields(cls):
            is_derived = not field.init and not self._has_init_vars(cls)
            if (
                is_derived
                or field.default is not dataclasses.MISSING
                or field.default_factory is not dataclasses.MISSING
            ):
                yield field.name

    def add_defaults(self, instance: Any, values: dict[str, Any]) -> dict[str, Any]:
        defaults = {}
        if not values.keys() >= instance.__dataclass_fields__.keys():
            for field in dataclasses.fields(instance):
                if field.name not in values and field.default is not dataclasses.MISSING:
                    defaults[field.name] = field.default
                elif field.name not in values and field.default_factory is not dataclasses.MISSING:
                    defaults[field.name] = field.default_factory()
            self.fill(instance, defaults)
        return defaults

    def runs_hook(self, cls: Any) -> bool:
        return hasattr(cls, self.hook) and not self._has_init_vars(cls)

    @staticmethod
    def _has_init_vars(cls: Any) -> bool:
        marker = dataclasses._FIELD_INITVAR  # type: ignore[attr-defined]
        return any(field._field_type is marker for field in cls.__dataclass_fields__.values())


class _NamedTuples(Family):
    def names(self, cls: Any) -> Iterable[str] | None:
        return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None

    def optional(self, cls: Any) -> Iterable[str]:
        return typing.cast("Iterable[str]", getattr(cls, "_field_defaults", ()))

    def make(self, cls: Any, values: dict[str, Any], blank: Callable[[], Any]) -> Any:
        values = getattr(cls, "_field_defaults", {}) | values
        return tuple.__new__(cls, (values[name] for name in cls._fields))


class _Attrs(Family):
    hook = "__attrs_post_init__"
    upkeep = ("_attrs_cached_hash",)

    def names(self, cls: Any) -> Iterable[str] | None:
        fields = getattr(cls, "__attrs_attrs__", None)
        return None if fields is None else (field.name for field in fields)

    def optional(self, cls: Any) -> Iterable[str]:
        nothing = sys.modules["attr"].NOTHING
        fields = cls.__attrs_attrs__
        return (field.name for field in fields if field.default is not nothing or not field.init)

    def add_defaults(self, instance: Any, values: dict[str, Any]) -> dict[str, Any]:
        attr, defaults = sys.modules["attr"], {}
        for field in instance.__attrs_attrs__:
            default = field.default
            if field.name in values or default is attr.NOTHING:
                continue
            if isinstance(default, attr.Factory):
                default = default.factory(*[instance] * default.takes_self)
            defaults[field.name] = default
            self.fill(instance, defaults)  # The next factory may read it.
        code = getattr(type(instance).__hash__, "__code__", None)
        self.fill(instance, {name: None for name in self.upkeep if code and name in code.co_names})
        return defaults


class _Pydantic(Family):
    def names(self, cls: Any) -> Iterable[str] | None:
        main = sys.modules.get("pydantic.main")
        is_one = main and issubclass(cls, main.BaseModel) and hasattr(cls, "model_construct")
        return cls.model_fields if is_one else None

    def optional(self, cls: Any) -> Iterable[str]:
        return (name for name, field in cls.model_fields.items() if not field.is_required())

    def make(self, cls: Any, values: dict[str, Any], blank: Callable[[], Any]) -> Any:
        keywords = {name: value for name, value in values.items() if name != "cls"}
        instance = cls.model_construct(_fields_set=set(values), **keywords)
        vars(instance).update(values)
        return instance

    def is_implied(self, instance: Any, name: str, value: Any) -> bool:
        if name == "__pydantic_fields_set__":
            return bool(value == type(instance).model_fields.keys())
        return name in ("__pydantic_extra__", "__pydantic_private__") and value is None


class _Msgspec(Family):
    def names(self, cls: Any) -> Iterable[str] | None:
        msgspec = sys.modules.get("msgspec")
        return cls.__struct_fields__ if msgspec and issubclass(cls, msgspec.Struct) else None

    def optional(self, cls: Any) -> Iterable[str]:
        # The defaults are those of the last fields.
        defaults = zip(cls.__struct_fields__[::-1], cls.__struct_defaults__[::-1], strict=False)
        nothing = sys.modules["msgspec"].NODEFAULT
        return (name for name, default in defaults if default is not nothing)

    def make(self, cls: Any, values: dict[str, Any], blank: Callable[[], Any]) -> Any:
        instance = cls(**values)  # A Struct has no __init__ of its own, and checks no types.
        for name, value in values.items():
            sys.modules["msgspec"].structs.force_setattr(instance, name, value)
        return instance


STANDARD_FAMILIES = (_Dataclasses(), _NamedTuples())
_FAMILIES = (*STANDARD_FAMILIES, _Attrs(), _Pydantic(), _Msgspec())


def family_of(cls: type) -> Family | None:
    return next((family for family in _FAMILIES if family.names(cls) is not None), None)


def field_names(cls: type) -> tuple[str, ...] | None:
    family = family_of(cls)
    return None if family is None else tuple(family.names(cls) or ())


def own_attributes(instance: object) -> dict[str, Any]:
    """A copy of what is in its ``__dict__`` and its slots."""
    cls = type(instance)
    attributes = dict(vars(instance)) if has_dict(cls) else {}
    for name in slot_names(cls):
        with contextlib.suppress(AttributeError):  # It was never set.
            attributes[name] = object.__getattribute__(instance, name)
    return attributes


def attributes_of(instance: object) -> dict[str, Any]:
    """Those of `own_attributes` that are state, and no fields."""
    attributes = own_attributes(instance)
    for name, value in list(attributes.items()):
        is_cache = isinstance(getattr(type(instance), str(name), None), functools.cached_property)
        if is_cache and not (is_plain_data(value) or hasattr(value, "__dlpack__")):
            del attributes[name]  # The class computes it again, where storing might change it.
    attributes.pop("__orig_class__", None)  # `typing` leaves it on instances of generic classes.
    if family := family_of(type(instance)):
        for name in family.names(type(instance)) or ():
            attributes.pop(name, None)
        return {k: v for k, v in attributes.items() if not family.is_implied(instance, k, v)}
    return attributes


def set_attributes(instance: object, attributes: dict[str, Any]) -> dict[str, Any]:
    """Undoes `own_attributes`, with no property or hook run. Gives those that have no place."""
    slots, homeless = slot_names(type(instance)), {}
    for name, value in attributes.items():
        if name in slots:
            getattr(type(instance), name).__set__(instance, value)
        elif has_dict(type(instance)):
            vars(instance)[name] = value
        else:
            homeless[name] = value
    return homeless
