"""The Python side of pickling and deep copies.

Pickles name `blank`, `number`, `storage`, `tensor` and `value`, so those and this module keep their
names and their arguments for good.
"""

from __future__ import annotations

import copy
import pickle
import weakref
from typing import Any, SupportsIndex

from statekit import _native
from statekit._classes.registry import bound, bound_base
from statekit._errors import DecodeError, EncodeError
from statekit._native import DataConverter, Tensor, Value, Variable

_ALIGNMENT = 8  # What the widest dtype needs.


class Storage:
    """A run of tensor bytes in an object's state. Protocol 5 can send it out of band."""

    def __init__(self, content: Tensor) -> None:
        self.content = content

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if int(protocol) >= 5 and self.content.nbytes:
            return storage, (pickle.PickleBuffer(self.content),)
        return storage, (self.content.tobytes(),)

    def __deepcopy__(self, memo: object) -> Storage:
        return Storage(self.content.clone())


_storages: weakref.WeakValueDictionary[tuple[int, int], Storage] = weakref.WeakValueDictionary()


def storage_for(content: Tensor, address: int) -> Storage:
    """One object for the same bytes, so that a memo keeps tensors tied across objects."""
    if not content.nbytes:
        return Storage(content)
    return _storages.setdefault((address, content.nbytes), Storage(content))


def storage(buffer: Any) -> Storage:
    import numpy as np  # Here, so that importing statekit does not import NumPy.

    array = np.frombuffer(buffer, np.uint8)
    usable = not isinstance(buffer, bytes) and array.ctypes.data % _ALIGNMENT == 0
    return Storage(Tensor(array) if usable else Tensor(array).clone())


def tensor_in(part: object) -> Tensor:
    if not isinstance(part, Storage):
        raise DecodeError(f"expected a tensor's storage in the state, found {type(part).__name__}")
    return part.content


def tensor(state: object) -> Tensor:
    return _native._tensor_from_state(state)


def reduce_tensor(self: Tensor) -> tuple[Any, ...]:
    return tensor, (_native._get_tensor_state(self),)


def copy_tensor(self: Tensor) -> Tensor:
    return Tensor(self)


def value(holder: Variable) -> Value:
    return DataConverter().convert_deferred(holder.get())


def number(plain: float, dtype: _native.DType) -> Value:
    return DataConverter().convert_data(plain, dtype=dtype)


def reduce_value(self: Value) -> tuple[Any, ...]:
    if self.dtype is not None and self.kind != "tensor":
        return number, (self.to_python(), self.dtype)
    if value(Variable(self)) != self:
        raise EncodeError(
            f"expected a Value that holds data, found {self!r}; a function or a deferred value "
            "lives only in memory"
        )
    return value, (Variable(self),)


def blank(cls: Any) -> Any:
    """An instance of a bound class in its default state."""
    instance = cls.__new__(cls)
    _native._reset(instance, bound[bound_base(cls) or cls])
    return instance


def set_python_state(instance: object, state: object) -> None:
    if not isinstance(state, dict):
        raise DecodeError(f"expected a dict of attributes, found {type(state).__name__}")
    for name, value in state.items():
        object.__setattr__(instance, name, value)


def deep_copy(original: Any, memo: dict[int, Any]) -> Any:
    """What `copy.deepcopy` does for an object that has no ``__deepcopy__``."""
    recipe = original.__reduce_ex__(4)
    if isinstance(recipe, str):
        return original
    return copy._reconstruct(original, memo, *recipe)  # type: ignore[attr-defined]
