"""What fits a class that has no annotated parts: a number, text, an enum, a tensor."""

import contextlib
import enum
import numbers
import os
import pathlib
import sys
from collections.abc import Callable
from typing import Any

import statekit
from statekit._classes.annotations import exact_float, is_tensor, qualified
from statekit._classes.notes import rebuild
from statekit._classes.registry import entry_for
from statekit._classes.stand_ins import NAMESPACES
from statekit._records import EnumMember, Record
from statekit._text import brief

NO_FIT = object()


def is_instance(value: object, cls: type) -> bool:
    """A bool is no number, and a member of an unknown enum no str."""
    if type(value) is bool and cls is not bool and issubclass(cls, numbers.Number):
        return False
    if isinstance(value, EnumMember):
        return cls in (EnumMember, object)
    try:
        return isinstance(value, cls)
    except TypeError:  # A protocol that cannot be tested.
        return True


def _real(value: Any) -> Any:
    exact = value if isinstance(value, float) else exact_float(value)
    return NO_FIT if exact is None else exact


def _complex(value: Any) -> Any:
    real = _real(value)
    return real if real is NO_FIT else complex(real)


def _text(value: Any) -> Any:
    with contextlib.suppress(UnicodeDecodeError):
        if type(value) is bytes:
            return value.decode()
    return NO_FIT


def _bytes(value: Any) -> Any:
    is_listed = type(value) in (list, tuple) and all(type(n) is int and 0 <= n < 256 for n in value)
    return bytes(value) if is_listed or type(value) is bytes else NO_FIT


def _dtype(value: Any) -> Any:
    if isinstance(value, EnumMember) and value.type_name != "DType":
        return NO_FIT
    return statekit.DType(value) if isinstance(value, str | statekit.DType) else NO_FIT


def _named(value: Any) -> Any:
    return value if type(value) is str else NO_FIT


def _path(value: Any) -> Any:
    return os.fsdecode(value) if type(value) in (str, bytes) else NO_FIT


def _layout(cls: type, name: str) -> Any:
    layout = vars(sys.modules["torch"]).get(name.removeprefix("torch."))
    return layout if isinstance(layout, cls) else NO_FIT


def _same(cls: type, value: Any) -> Any:
    return value


def _called(cls: type, value: Any) -> Any:
    return cls(value)


# For each class, what reads its stored form, and what makes the object of that.
_STORED_FORMS: dict[str, tuple[Callable[[Any], Any], Callable[[type, Any], Any]]] = {
    "builtins.float": (_real, _same),
    "builtins.complex": (_complex, _same),
    "builtins.str": (_text, _same),
    "builtins.bytes": (_bytes, _same),
    "builtins.bytearray": (_bytes, _called),
    "builtins.memoryview": (_bytes, _called),
    "statekit.DType": (_dtype, _same),
    "numpy.dtype": (_dtype, lambda cls, dtype: dtype.numpy()),
    "torch.dtype": (_dtype, lambda cls, dtype: dtype.torch()),
    "torch.device": (_named, _called),
    "torch.layout": (_named, _layout),
    "pathlib.PurePath": (_path, _called),
    "os.PathLike": (_path, lambda cls, text: pathlib.Path(text)),
}
_SCALARS = (bool, int, float, complex, str, bytes)
_NUMPY_SCALARS = {"bool_": bool, "integer": int, "floating": float, "complexfloating": complex}


def _member(value: Any, cls: type) -> Any:
    entry = entry_for(cls)
    assert entry
    if isinstance(value, EnumMember):
        return entry.member(value) if value.type_name in (entry.name, *entry.was) else NO_FIT
    is_value = entry.members_are_values and type(value) in (int, float)
    return entry.member_for(value) if is_value or type(value) is str else NO_FIT


def _numpy_scalar(value: Any, cls: type, numpy: Any) -> Any:
    """The built-in number as which a ``cls`` is stored, which must be in its range."""
    kinds = ((getattr(numpy, name), base) for name, base in _NUMPY_SCALARS.items())
    bases = (base for kind, base in kinds if issubclass(cls, kind) or issubclass(kind, cls))
    fitted = (fit_leaf(value, base) for base in bases)
    number = next((each for each in fitted if each is not NO_FIT), NO_FIT)
    if number is NO_FIT or cls not in numpy.sctypeDict.values():  # The abstract ones have no range.
        return number
    with contextlib.suppress(OverflowError, FloatingPointError), numpy.errstate(over="raise"):
        if cls(number) == number or type(number) is not int:
            return number
    raise ValueError(f"expected {cls.__name__}, found {brief(number)}, which is out of its range")


def fit_leaf(value: Any, cls: type) -> Any:
    """``value`` as a ``cls``, or `NO_FIT`. A name that ``cls`` does not know raises."""
    if is_tensor(cls):  # The keyword `tensors` says of which library.
        return value if is_tensor(type(value)) else NO_FIT
    if is_instance(value, cls):
        return value
    if issubclass(cls, enum.Enum) and cls is not statekit.DType:
        return _member(value, cls)
    if isinstance(value, EnumMember) and value._is_value:
        return fit_leaf(value.value, cls)
    if isinstance(value, Record):
        is_namespace = qualified(cls) == value.type_name and value.type_name in NAMESPACES
        return rebuild(value) if is_namespace else NO_FIT
    name = "pathlib.PurePath" if issubclass(cls, pathlib.PurePath) else qualified(cls)
    if form := _STORED_FORMS.get(name):
        stored = form[0](value)
        return stored if stored is NO_FIT else form[1](cls, stored)
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(cls, numpy.generic) and not issubclass(cls, str | bytes):
        return _numpy_scalar(value, cls, numpy)
    base = next((base for base in _SCALARS if cls not in _SCALARS and issubclass(cls, base)), None)
    return fit_leaf(value, base) if base else NO_FIT
