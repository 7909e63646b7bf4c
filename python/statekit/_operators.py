"""The docstrings and signatures of the functions that ``sk::python::def`` makes."""

import enum
import inspect
import math
import re
from collections.abc import Sequence
from inspect import Parameter

from statekit._classes.annotations import qualified
from statekit._classes.signatures import python_name


class _Source(str):
    """An annotation, which a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _union(annotations: Sequence[str]) -> _Source:
    # Splits at each bar that is outside all brackets.
    members: list[str] = []
    for annotation in annotations:
        member = ""
        for piece in re.split(r"( \| )", annotation):
            if piece == " | " and member.count("[") == member.count("]"):
                members.append(member)
                member = ""
            else:
                member += piece
        members.append(member)
    return _Source("typing.Any" if "typing.Any" in members else " | ".join(dict.fromkeys(members)))


def _is_literal(value: object) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_literal, value))  # type: ignore[call-overload]
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str, bytes)


def _spelled(default: object) -> _Source:
    if isinstance(default, enum.Enum) and default.name and default.name.isidentifier():
        return _Source(f"{qualified(type(default))}.{python_name(default.name)}")
    return _Source(repr(default) if _is_literal(default) else "...")


class Overload:
    def __init__(
        self,
        name: str,
        parameters: Sequence[tuple[str, list[str], bool, list[object]]],
        result: str,
        doc: str,
        is_method: bool,
    ) -> None:
        """A parameter is its name, its annotations, `keyword_only` and a list of any default."""
        listed: list[Parameter] = []
        may_default = True  # Python cannot spell a default that a required argument follows.
        for keyword, annotations, keyword_only, defaults in reversed(parameters):
            may_default = may_default and (keyword_only or bool(defaults))
            kind = Parameter.KEYWORD_ONLY if keyword_only else Parameter.POSITIONAL_OR_KEYWORD
            default = defaults[0] if defaults and may_default else Parameter.empty
            listed.append(Parameter(keyword, kind, default=default, annotation=_union(annotations)))
        if is_method:
            listed.append(Parameter("self", Parameter.POSITIONAL_OR_KEYWORD))
        self.signature = inspect.Signature(listed[::-1], return_annotation=_union([result]))
        spelled = [
            each if each.default is each.empty else each.replace(default=_spelled(each.default))
            for each in reversed(listed)
        ]
        self.name = name
        self.line = f"{name}{self.signature.replace(parameters=spelled)}"
        self.text = f"{self.line}\n\n{doc}\n" if doc else f"{self.line}\n"


def signature(overloads: Sequence[Overload]) -> inspect.Signature:
    if len(overloads) == 1:
        return overloads[0].signature
    return inspect.Signature(
        [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]
    )


def docstring(overloads: Sequence[Overload]) -> str:
    """In pybind11's form, which stub generators read."""
    if len(overloads) == 1:
        return overloads[0].text
    listing = "".join(f"\n{number}. {each.text}" for number, each in enumerate(overloads, 1))
    return f"{overloads[0].name}(*args, **kwargs)\nOverloaded function.\n{listing}"
