"""How ``check_types`` says where a value does not fit, what was wanted and what was found."""

import enum
import typing
from typing import Any

from statekit._classes.annotations import UNIONS, is_tensor
from statekit._records import EnumMember, Record
from statekit._text import brief, name_text

Step = tuple[int, Any] | str
"""A child's place and its key, or a whole path."""


class Misfit(Exception):
    """C++ makes the error of it, as it knows the rest of the path."""

    def __init__(self, reason: str, steps: tuple[Step, ...] = ()) -> None:
        self.reason, self.steps = reason, steps

    def inside(self, step: Step) -> "Misfit":
        return Misfit(self.reason, (step, *self.steps))


def _label(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in UNIONS:
        return " or ".join(map(_label, parts))
    if origin is typing.Literal:
        return " or ".join(map(brief, parts))
    name = getattr(origin or hint, "__name__", None) or getattr(hint, "__forward_arg__", str(hint))
    if origin is typing.Annotated:
        return _label(parts[0])
    return "None" if name == "NoneType" else name


def _found(value: Any) -> str:
    if isinstance(value, Record):
        return f"a record of type {name_text(value.type_name)}"
    if isinstance(value, EnumMember | enum.Enum):
        return f"a member of {name_text(getattr(value, 'type_name', type(value).__name__))}"
    return "tensor" if is_tensor(type(value)) else _label(type(value))


def misfit_of(hint: Any, value: Any, remedy: str = "") -> Misfit:
    found = _found(value)
    if typing.get_origin(hint) is typing.Literal and isinstance(value, int | str | bytes):
        found = brief(value)
    elif hint in (float, complex) and type(value) is int:
        found = f"{brief(value)}, which it cannot hold exactly"
    return Misfit(f"expected {_label(hint)}, found {found}{remedy and '; '}{remedy}")


def misfit_from(error: Exception) -> Misfit:
    path = getattr(error, "path", "")
    reason = str(error).removeprefix(f"{path}: ").encode(errors="backslashreplace").decode()
    return Misfit(reason, (path,) if path else ())
