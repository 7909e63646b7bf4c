// support.hpp: the part of the adaptor that is written in Python.
#pragma once

#include <nanobind/eval.h>
#include <nanobind/nanobind.h>

#include "statekit/nanobind/objects/errors.hpp"

namespace statekit::nanobind::detail {

inline constexpr const char* support_source = R"python(
import atexit, collections, copy, copyreg, enum, functools, keyword, os, sys

def python_name(name):
    return name + "_" if keyword.iskeyword(name) else name

def refuse(self, *args, **kwargs):
    raise TypeError(
        f"this {type(self).__name__} is a frozen copy of what C++ holds, so a change would be "
        "lost; change a copy of it (copy.deepcopy) and assign the field back")

def frozen_container(base, writers, operators):
    members = dict.fromkeys(writers.split(), refuse)
    for name in operators.split():  # So that `owner.field += more` assigns the field.
        members[name] = lambda self, other, name=name: getattr(base(self), name)(other)
    members["__reduce_ex__"] = lambda self, protocol: (base, (base(self),))
    members["__repr__"] = lambda self: repr(base(self))
    return type(base.__name__, (base,), {"__slots__": (), **members})

FROZEN = {
    list: frozen_container(list, "__setitem__ __delitem__ append extend insert pop remove clear "
                           "sort reverse", "__iadd__ __imul__"),
    dict: frozen_container(dict, "__setitem__ __delitem__ update setdefault pop popitem clear",
                           "__ior__"),
    set: frozen_container(set, "add update discard remove pop clear difference_update "
                          "intersection_update symmetric_difference_update",
                          "__ior__ __iand__ __isub__ __ixor__"),
}

def as_key(key):
    if isinstance(key, (list, tuple)):
        return tuple(map(as_key, key))
    return frozenset(key) if isinstance(key, set) else key

def container(kind, children, frozen):
    """A dict's children are its keys and values in turn."""
    if kind == "slice":
        return slice(*children)
    if kind == "tuple":
        return tuple(children)
    made, count = children, len(children)
    if kind == "set":
        made = set(map(as_key, children))
    elif kind == "dict":
        made, count = dict(zip(map(as_key, children[::2]), children[1::2])), count // 2
    if len(made) != count:
        raise TypeError("expected keys that stay distinct in Python, found equal ones")
    return FROZEN[type(made)](made) if frozen else made

class EnumMember(str):
    """A member of an enum that is not bound. It equals its name."""
    def __new__(cls, type_name, name):
        self = super().__new__(cls, name)
        self.type_name = type_name
        return self

    def __getnewargs__(self):
        return self.type_name, str(self)

class Record:
    """A record of a type that is not bound. Its fields are its attributes."""
    __slots__ = ("__dict__", "type_name", "type_version")

    def __init__(self, type_name, type_version, fields):
        object.__setattr__(self, "type_name", type_name)
        object.__setattr__(self, "type_version", type_version)
        vars(self).update(fields)

    def __reduce__(self):
        return Record, (self.type_name, self.type_version, vars(self))

    def __eq__(self, other):
        return isinstance(other, Record) and self.__reduce__() == other.__reduce__()

    def __repr__(self):
        return f"{self.type_name}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"

class FrozenRecord(Record):
    __slots__ = ()
    __setattr__ = __delattr__ = refuse

    def __hash__(self):
        return hash(self.type_name)

def stored_form(thing):
    """For an object of no built-in class, its kind and its parts; else None."""
    numpy = sys.modules.get("numpy")
    if isinstance(thing, enum.Enum) and (thing.name or not thing.value):  # Or it has no name.
        return "member", type(thing).__name__, thing.name or ""
    if isinstance(thing, EnumMember):
        return "member", thing.type_name, str(thing)
    if isinstance(thing, Record):
        return "record", thing.type_name, vars(thing), thing.type_version
    if numpy and isinstance(thing, numpy.generic) and thing.dtype.kind in "biufc":
        number = thing.item()
        return ("same", number) if type(number) in (bool, int, float, complex) else None
    if isinstance(thing, os.PathLike):
        return "same", os.fspath(thing)
    if isinstance(thing, (bytearray, memoryview)):
        return "same", bytes(thing)
    return ("same", list(thing)) if isinstance(thing, (range, collections.deque)) else None

def guarded(method, cls):
    """It runs on a copy, and raises if it has changed that."""
    def call(self, *args, **kwargs):
        thawed = cls.__copy__(self)
        result = method(thawed, *args, **kwargs)
        return result if cls.__eq__(thawed, self) else refuse(self)
    return call

READERS = {"__init__", "__copy__", "__eq__", "__repr__", "__getstate__", "__setstate__"}

@functools.cache
def frozen_class(cls):
    found = {name: each for base in cls.__mro__[::-1] for name, each in vars(base).items()}
    members = {
        name: guarded(method, cls) for name, method in found.items()
        if type(method) is type(found["__copy__"]) and name not in READERS}
    members.setdefault("__hash__", lambda self: hash(repr(self)))
    members.update(__slots__=(), __setattr__=refuse, __delattr__=refuse, _thawed=cls)
    return type(cls)(cls.__name__, (cls,), {"__module__": cls.__module__, **members})

atexit.register(frozen_class.cache_clear)  # nanobind reports classes that outlive Python.

def is_frozen(instance):
    return "_thawed" in vars(type(instance))

def thawed_class(instance):
    return vars(type(instance)).get("_thawed", type(instance))

def attributes_of(instance):
    """What a subclass or `nb::dynamic_attr` adds to the C++ object."""
    slots = copyreg._slotnames(type(instance))
    held = {name: getattr(instance, name) for name in slots if hasattr(instance, name)}
    return {**getattr(instance, "__dict__", {}), **held}

def set_attributes(instance, attributes):
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)

def parts_of_state(state):
    """Its message, the storages that the pybind11 adaptor puts beside that, and the attributes."""
    match state:
        case bytes():
            return state, [], {}
        case (bytes(message), (), tuple(storages), None | dict() as attributes):
            return message, [getattr(each, "content", None) for each in storages], attributes or {}
    raise ValueError(f"expected the state that __getstate__ gives, found {type(state).__name__}")

def reduce_ex(instance, protocol):
    if is_frozen(instance):
        return copy.copy, (copy.copy(instance),)
    if type(instance).__reduce__ is not object.__reduce__:
        return instance.__reduce__()
    return copyreg.__newobj__, (type(instance),), instance.__getstate__()
)python";

/// What `support_source` defines under this name. Each extension module has its own.
[[gnu::visibility("hidden")]] inline nb::object support(const char* name) {
  static PyObject* names = nullptr;  // A guarded static would deadlock, as Python runs meanwhile.
  if (names == nullptr) {
    nb::dict made;
    made["__name__"] = "statekit_nanobind";
    made["__builtins__"] = nb::module_::import_("builtins");
    nb::exec(nb::str(support_source), made);
    if (names == nullptr) names = made.release().ptr();
  }
  return nb::handle(names)[name];
}

}  // namespace statekit::nanobind::detail
