"""Evaluates annotations one at a time, so that a name which is out of reach spoils no other."""

import contextlib
import dataclasses
import sys
import types
import typing
from typing import Any

from statekit._classes.annotations import UNEVALUABLE, is_typed_dict
from statekit._classes.field_classes import own_annotations
from statekit._classes.registry import resolve

# Each is its first argument, as far as values go.
_QUALIFIERS = ("Annotated", "ClassVar", "Final", "NotRequired", "ReadOnly", "Required")


class Unresolved(type):
    """Stands for a name that was local to a function, or imported only for a type checker."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return Unresolved(name, (), {})

    def __getitem__(cls, arguments: object) -> Any:
        return cls

    def __call__(cls, *arguments: object, **keywords: object) -> Any:  # As in `Annotated`.
        return cls


def _meaning_of(name: str, owner: type | None) -> Any:
    own = (base for base in getattr(owner, "__mro__", ()) if base.__name__ == name)
    entry = resolve(name, False, None) or resolve(name, True, None)
    return next(own, entry.cls if entry else getattr(typing, name, Unresolved(name, (), {})))


def evaluated(annotation: Any, owner: type | None) -> Any:
    """With no text left in it, except where an alias names itself. It was written in ``owner``."""
    module = sys.modules.get(getattr(owner, "__module__", ""))
    outer = vars(module) if module else {}
    # As in `typing`, the module's names come first: a field's default may be named like its type.
    inner = {k: v for k, v in getattr(owner, "__dict__", {}).items() if isinstance(v, type)}
    names = {name: value for name, value in inner.items() if name not in outer}
    names |= {each.__name__: each for each in getattr(owner, "__type_params__", ())}
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    if isinstance(annotation, str):
        holder.__annotations__["hint"] = typing.ForwardRef(
            annotation, is_argument=False, is_class=True
        )
    while True:
        try:
            return typing.get_type_hints(holder, outer, names, include_extras=True)["hint"]
        except NameError as error:
            if error.name is None or error.name in names:
                raise
            names[error.name] = _meaning_of(error.name, owner)


def _written_in(cls: Any) -> dict[str, Any]:
    if vars(cls).get("__pydantic_generic_metadata__", {}).get("args"):  # `Model[int]` is a class.
        return {name: field.annotation for name, field in cls.model_fields.items()}
    fields = vars(cls).get("__attrs_attrs__", ())
    typed = {f.name: f.type for f in fields if f.type is not None and not f.inherited}
    return typed | own_annotations(cls)


def _filled(hint: Any, given: dict[Any, Any], owner: type | None) -> Any:
    """``hint`` with what is ``given`` in the place of its type variables."""
    if not given:
        return hint
    with contextlib.suppress(*UNEVALUABLE):  # That is reported when a value meets it.
        hint = evaluated(hint, owner)
    if isinstance(hint, typing.TypeVar):
        return given.get(hint, hint)
    free = getattr(hint, "__parameters__", ()) if typing.get_origin(hint) else ()
    return hint[tuple(given.get(each, each) for each in free)] if given.keys() & free else hint


def _arguments_by_class(hint: Any) -> dict[type, dict[Any, Any]]:
    """For the class that ``hint`` names and for its bases, what their type variables stand for."""
    cls = typing.get_origin(hint) or hint
    variables = getattr(cls, "__parameters__", ())
    is_simple = all(isinstance(each, typing.TypeVar) for each in variables)
    given = dict(zip(variables, typing.get_args(hint) if is_simple else (), strict=False))
    found = {cls: given} if given else {}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        origin = typing.get_origin(base) or base
        if isinstance(origin, type) and hasattr(origin, "__parameters__"):
            found |= _arguments_by_class(_filled(base, given, cls))
    return found


def annotations_of(hint: Any) -> dict[str, tuple[Any, type]]:
    """Of a class, or of one with type arguments: each attribute's, and the class that wrote it."""
    cls = typing.get_origin(hint) or hint
    given = _arguments_by_class(hint)
    # A `TypedDict` repeats the annotations of its bases, which are not in its `__mro__`.
    owners = [cls, *given] if is_typed_dict(cls) else cls.__mro__[::-1]
    return {
        name: (_filled(written, given.get(owner, {}), owner), owner)
        for owner in owners
        for name, written in _written_in(owner).items()
    }


def bare(hint: Any, owner: type | None) -> Any:
    """The class, union or literal that ``hint`` stands for, without its aliases and qualifiers."""
    while True:
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if isinstance(hint, str | typing.ForwardRef):
            hint = evaluated(hint, owner)
        elif origin and _special_name(origin) in _QUALIFIERS:
            hint = parts[0]
        elif type(origin or hint).__name__ == "TypeAliasType":
            alias = origin or hint
            hint = _filled(
                alias.__value__, dict(zip(alias.__type_params__, parts, strict=False)), owner
            )
        elif isinstance(hint, typing.TypeVar):
            hint = hint.__bound__ or typing.Union[hint.__constraints__ or Any]  # noqa: UP007
        elif isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        elif isinstance(hint, dataclasses.InitVar):
            hint = hint.type
        elif _special_name(hint) == "LiteralString":
            return str
        elif _special_name(hint) == "Self":
            return owner or Any
        else:
            return types.NoneType if hint is None else hint


def _special_name(form: Any) -> str | None:
    """By name, as ``typing_extensions`` has its own."""
    is_special = getattr(form, "__module__", None) in ("typing", "typing_extensions")
    return getattr(form, "__name__", None) if is_special else None
