"""How Python spells the names and the constructors of bound classes."""

import enum
import keyword
import math
from typing import Any

from statekit._classes.annotations import qualified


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


def _default_text(instance: object, name: str) -> str:
    try:
        value = getattr(instance, name)
    except Exception:  # A getter may refuse the default state.
        return "..."
    if isinstance(value, enum.Enum):
        plain = value.name and value.name.isidentifier()
        return f"{qualified(type(value))}.{python_name(value.name)}" if plain else "..."
    if isinstance(value, list | tuple | dict):
        return "..." if value else repr(value)
    literal = value is None or type(value) in (bool, int, str, bytes)
    return repr(value) if literal or (type(value) is float and math.isfinite(value)) else "..."


def constructor_signature(names: list[str], hints: list[str], defaults: object) -> str:
    """``defaults`` is the default instance or, if there is none, the class."""
    cls = defaults if isinstance(defaults, type) else type(defaults)
    parameters = [f"self: {qualified(cls)}"]
    members = []  # Unless asked to, pybind11-stubgen shows these only in a docstring.
    for name, hint in zip(names, hints, strict=True):
        if not name.isidentifier():
            parameters.append("*args, **kwargs")  # Python cannot spell this parameter.
            break
        default = _default_text(defaults, name)
        parameters.append(f"{name}: {hint} = {default}")
        if "." in default and all(part.isidentifier() for part in default.split(".")):
            members.append(f"{name} = {default}")
    note = f"\n\nBy default, {', '.join(members)}." if members else ""
    return f"({', '.join(parameters)}) -> None{note}"
