"""The handle of a bound class's object in a live container, which passes for an instance."""

from __future__ import annotations

import copy
import inspect
import types
from collections.abc import Callable
from typing import Any, ClassVar, SupportsIndex

from statekit import _native

_NOT_PASSED_ON = {
    *("__new__", "__init__", "__del__", "__class__", "__dict__", "__weakref__", "__slots__"),
    *("__getattribute__", "__getattr__", "__setattr__", "__delattr__", "__init_subclass__"),
    *("__copy__", "__deepcopy__", "__reduce__", "__reduce_ex__"),
    # Through it, C++ could keep a shared_ptr to an element that then moves.
    "_pybind11_conduit_v1_",
}
_InstanceMethod = type(vars(_native.ParamValue)["__eq__"])


def _with_instances(function: Callable[..., Any]) -> Callable[..., Any]:
    """``function``, but one that takes handles. Python's own functions do as they are."""
    if isinstance(function, types.FunctionType):
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        return _native._live_call(function, args, kwargs)

    call.__doc__ = function.__doc__
    return call


def _is_method(member: object) -> bool:
    return isinstance(member, _InstanceMethod | types.MethodDescriptorType | types.FunctionType)


def _is_field(member: object) -> bool:
    return type(member) is type(vars(_native.ParamValue)["name"])


class Element(_native._Handle):
    __slots__ = ()
    __bound__: ClassVar[type]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.__bound__

    def __getattr__(self, name: str) -> Any:
        member = inspect.getattr_static(self.__bound__, name, None)
        if name in _NOT_PASSED_ON or member is None:
            raise AttributeError(f"{self.__bound__.__name__!r} object has no attribute {name!r}")
        if _is_field(member):  # A base's, which this class skips.
            return getattr(_native._live_copy(self), name)
        if isinstance(member, property) and member.fget and type(member) is property:
            return _with_instances(member.fget)(self)
        if _is_method(member):
            return types.MethodType(_with_instances(member), self)
        return getattr(self.__bound__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        member = inspect.getattr_static(self.__bound__, name, None)
        if name in vars(type(self)) and _is_field(member):
            member.__set__(self, value)
        elif isinstance(member, property) and member.fset:
            _with_instances(member.fset)(self, value)
        else:
            raise AttributeError(f"cannot set {name!r} on an element of a C++ container")

    def __dir__(self) -> list[str]:
        return dir(self.__bound__)

    def __copy__(self) -> Any:
        return copy.copy(_native._live_copy(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(_native._live_copy(self), memo)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return _native._live_copy(self).__reduce_ex__(protocol)


def element_class(cls: type) -> type:
    """Python looks for fields' descriptors and special methods on the handle's real class."""
    members: dict[str, Any] = {name: field for name, field in vars(cls).items() if _is_field(field)}
    for name in set(dir(cls)) - _NOT_PASSED_ON:
        member = inspect.getattr_static(cls, name)
        if name.startswith("__") and member is not vars(object).get(name) and _is_method(member):
            members[name] = _with_instances(member)
    members |= {"__slots__": (), "__bound__": cls, "__doc__": cls.__doc__}
    return type(cls.__name__, (Element,), members | {"__module__": cls.__module__})
