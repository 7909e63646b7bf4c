"""How Python spells the names and the constructors of bound classes."""

import copy
import enum
import inspect
import keyword
import math
import sys
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence, MutableSet
from inspect import Parameter, Signature
from typing import Any, NamedTuple

from statekit._classes.annotations import qualified
from statekit._records import EnumMember


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name == "self" else name


class _RespelledEnumType(enum.EnumMeta):
    """Lets ``getattr`` find a member whose name is a keyword."""

    def __getattr__(cls, name: str) -> Any:
        if keyword.iskeyword(name) and name in cls.__members__:
            return cls[name]
        raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")


def respell_keywords(cls: type[enum.Enum]) -> None:
    """An attribute named `None` could not be written, nor stand in a stub."""
    for member in filter(keyword.iskeyword, cls.__members__):
        type.__delattr__(cls, member)
        type.__setattr__(cls, python_name(member), cls[member])
        type.__setattr__(cls, "__class__", _RespelledEnumType)


class _Field(NamedTuple):
    name: str
    hint: str
    is_required: bool
    doc: str


_fields: dict[type, list[_Field]] = {}
_classes_by_initialiser: dict[int, type] = {}


def _parameters(cls: type, defaults: object) -> Iterator[Parameter]:
    """``defaults`` is the default instance or, if there is none, the class."""
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    follows_default = False
    for field in _fields[cls]:
        if not field.name.isidentifier():  # Python cannot spell this parameter.
            if kind is not Parameter.KEYWORD_ONLY:
                yield Parameter("args", Parameter.VAR_POSITIONAL)
            yield Parameter("kwargs", Parameter.VAR_KEYWORD)
            return
        if field.is_required and follows_default:
            kind = Parameter.KEYWORD_ONLY  # Nor a required one by position after such a one.
        follows_default |= not field.is_required
        default = Parameter.empty if field.is_required else _default(defaults, field.name)
        yield Parameter(field.name, kind, default=default, annotation=field.hint)


def _default(instance: object, name: str) -> Any:
    try:
        return ... if isinstance(instance, type) else getattr(instance, name)
    except Exception:  # A getter may refuse the default state.
        return ...


def _is_named_member(value: object) -> bool:
    return isinstance(value, enum.Enum) and bool(value.name) and value.name.isidentifier()


def _default_text(value: Any) -> str:
    if _is_named_member(value):
        return f"{qualified(type(value))}.{python_name(value.name)}"
    if isinstance(value, list | tuple | dict):
        return "..." if value else repr(value)
    literal = value is None or type(value) in (bool, int, str, bytes)
    return repr(value) if literal or (type(value) is float and math.isfinite(value)) else "..."


def add_constructor(cls: Any, fields: list[tuple[str, str, bool, str]], defaults: object) -> str:
    """Notes the parameters, and gives what follows ``__init__`` in its docstring."""
    _fields[cls] = [_Field(*field) for field in fields]
    cls.__match_args__ = tuple(name for name, *_ in fields)  # type: ignore[misc]
    if type(cls).__module__ == "statekit._native":
        type(cls).__signature__ = _ClassSignature()
    texts, members = [f"self: {qualified(cls)}"], []
    for each in _parameters(cls, defaults):
        if each.kind is Parameter.KEYWORD_ONLY and "*" not in texts:
            texts.append("*")
        text = str(each) if each.annotation is each.empty else f"{each.name}: {each.annotation}"
        default = "" if each.default is each.empty else f" = {_default_text(each.default)}"
        texts.append(text + default)
        if _is_named_member(each.default):
            members.append(each.name + default)
    described = [f"    {field.name}: {field.doc}" for field in _fields[cls] if field.doc]
    paragraphs = [f"({', '.join(texts)}) -> None"]
    paragraphs += [f"By default, {', '.join(members)}."] if members else []
    paragraphs += ["\n".join(["Args:", *described])] if described else []
    return "\n\n".join(paragraphs)


def add_initialiser(cls: type, function: object) -> None:
    _classes_by_initialiser[id(function)] = cls


def _ordinary(parameter: Parameter) -> Parameter:
    """With an ordinary container as the default, for a frozen or a live one."""
    if not isinstance(parameter.default, MutableSequence | MutableMapping | MutableSet):
        return parameter
    return parameter.replace(default=copy.copy(parameter.default))


def _signature(cls: type, amend: Callable[[Parameter], Parameter]) -> Signature:
    from statekit._pickling import blank  # It needs the classes that are bound before it.

    return Signature([amend(_ordinary(each)) for each in _parameters(cls, blank(cls))])


class _Modules(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return sys.modules[name]


def _evaluated(parameter: Parameter) -> Parameter:
    try:
        return parameter.replace(annotation=eval(parameter.annotation, {}, _Modules()))
    except Exception:  # A module or a class may have a name that leads nowhere.
        return parameter


class _ClassSignature:
    """On the metaclass, so that a class's own ``__signature__`` wins, and stubs do not list it."""

    def __get__(self, cls: Any, metaclass: type) -> Signature | None:
        initialiser = inspect.getattr_static(cls, "__init__", None)
        bound = _classes_by_initialiser.get(id(getattr(initialiser, "__func__", None)))
        return None if bound is None else _signature(bound, _evaluated)


class _SpelledMember(EnumMember):
    """A default in the signature of ``__init__``. It equals the member, and fits where that does.

    pybind11-stubgen spells out no default but a literal and a routine, so it passes for a routine.
    """

    __hash__ = EnumMember.__hash__
    _member: enum.Enum

    def __get__(self, instance: object, owner: type) -> EnumMember:
        return self

    def __eq__(self, other: object) -> bool:
        return other is self._member or super().__eq__(other)


def _spelled(parameter: Parameter) -> Parameter:
    from statekit._classes.descriptions import stored_names  # It needs the registry, as this does.

    if not _is_named_member(member := parameter.default):
        return parameter
    default = _SpelledMember(stored_names(member)[0], member.name)
    name = f"{type(member).__qualname__}.{python_name(member.name)}"
    vars(default).update(_member=member, __module__=type(member).__module__, __qualname__=name)
    return parameter.replace(default=default)


@property  # type: ignore[misc]
def initialiser_signature(function: object) -> Signature:
    """The ``__signature__`` of a generated ``__init__``."""
    parameters = _signature(_classes_by_initialiser[id(function)], _spelled).parameters.values()
    this = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    return Signature([this, *parameters], return_annotation="None")
