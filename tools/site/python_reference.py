"""A Griffe extension that completes what mkdocstrings reads from the package's source.

The stub of `_native` has signatures, and the built extension has their docstrings. An enum member
or a field has none at run time, and takes the comment of its C++ namesake.
"""

import copy
import dataclasses
import importlib
import inspect
import re
import types
from typing import Any

import griffe
from doxygen_xml import declarations

# pybind11 puts these lines before a docstring.
SIGNATURE = re.compile(
    r"^(\d+\. )?\w+\(.*\) -> .*$|^\w+\(\*args, \*\*kwargs\)$|^Overloaded function\.$", re.M
)
CODE = re.compile(r"(?<![\w`*])\*?\w*_\w+")


def native_text(cls: type, name: str) -> str:
    """Its plain docstring as Markdown, with those of overloads numbered."""
    member = vars(cls).get(name)
    is_generic = isinstance(member, types.WrapperDescriptorType) or name == "__new__"
    if is_generic or not (inspect.isroutine(member) or inspect.isdatadescriptor(member)):
        return ""
    text = SIGNATURE.sub("", getattr(cls, name).__doc__ or "").replace("statekit._native.", "")
    text = CODE.sub(r"`\g<0>`", text)
    parts = [each.strip() for each in text.split("\n\n") if each.strip()]
    return "".join(parts) if len(parts) < 2 else "\n".join(f"1. {each}" for each in parts)


def cpp_text(cls: str, name: str) -> str:
    spelling = f"::{cls}::{name}".replace("_", "").lower()
    members = (member for each in declarations() for member in each.members)
    return next((m.text for m in members if m.name.replace("_", "").lower().endswith(spelling)), "")


def complete_class(cls: griffe.Class, native: type) -> None:
    for name, overloads in cls.overloads.items():  # A stub has no implementation after them.
        if overloads and name not in cls.members:
            cls.set_member(name, function := copy.copy(overloads[0]))
            function.overloads = overloads
    cls.members = dict(sorted(cls.members.items(), key=lambda item: item[1].lineno or 0))
    cls.docstring = cls.docstring or griffe.Docstring(native.__doc__ or "")
    for name, member in cls.members.items():
        text = native_text(native, name) or (member.is_attribute and cpp_text(cls.name, name))
        if text and not member.docstring:
            member.docstring = griffe.Docstring(text)


def spelled_out(annotation: Any, package: griffe.Module) -> Any:
    """The annotation with internal aliases, which a reader cannot look up, replaced."""
    if isinstance(annotation, list):
        return [spelled_out(each, package) for each in annotation]
    if isinstance(annotation, griffe.ExprName):
        path = annotation.canonical_path
        if path.startswith("statekit.") and "._" in path:
            alias = package.modules_collection[path]
            if alias.is_attribute and alias.value and not isinstance(alias.value, griffe.ExprCall):
                return spelled_out(alias.value, package)
    elif isinstance(annotation, griffe.ExprBinOp) and str(annotation.right) == "Location":
        return spelled_out(annotation.left, package)  # Callers give a URL as a str.
    elif isinstance(annotation, griffe.ExprBinOp | griffe.ExprSubscript | griffe.ExprTuple):
        parts = {
            each.name: getattr(annotation, each.name) for each in dataclasses.fields(annotation)
        }
        return type(annotation)(**{key: spelled_out(part, package) for key, part in parts.items()})
    return annotation


def complete(thing: Any, package: griffe.Module) -> None:
    if thing.is_function:
        if "staticmethod" in thing.labels:  # mkdocstrings drops a first `self` or `cls`.
            thing.parameters = griffe.Parameters(griffe.Parameter("self"), *thing.parameters)
        if any("Unpack[" in str(p.annotation) for f in thing.overloads or [] for p in f.parameters):
            thing.overloads = None  # They hide the keywords that the function itself lists.
        for function in [thing, *(thing.overloads or [])]:
            function.returns = spelled_out(function.returns, package)
            for parameter in function.parameters:
                parameter.annotation = spelled_out(parameter.annotation, package)
    elif thing.is_class and "__new__" in thing.members and "__init__" not in thing.members:
        thing.set_member("__init__", copy.copy(thing["__new__"]))  # Shown as the class's signature.
    for member in thing.members.values():
        if not member.is_alias:
            complete(member, package)


class Statekit(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        native = importlib.import_module("statekit._native")
        for name, cls in pkg["_native"].classes.items():
            if not cls.is_alias and name in (pkg.exports or ()):
                complete_class(cls, getattr(native, name))
        for each in pkg.attributes.values():
            is_synonym = not each.is_alias and str(each.value).split(".")[0] in pkg.members
            if is_synonym and not each.docstring:
                each.docstring = griffe.Docstring(f"Another name for `{each.value}`.")
        pkg.docstring = None  # It would stand above each list of members.
        complete(pkg, pkg)
