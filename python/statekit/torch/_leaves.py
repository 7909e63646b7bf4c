"""The leaves that are no tensors, each of which is stored as a message of its own.

A message names no class that may be made, and has a path as a str, a deque as a list and so on. The
leaf that a loaded one replaces shows which classes are wanted.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import io
import operator
from collections import deque
from itertools import chain, repeat
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

import statekit

_STORED_AS_THEY_ARE = frozenset({type(None), bool, int, float, str, bytes})
# Each with what a load gives for it, from which `check_types` makes it again.
_STORED_PLAINLY: list[tuple[Any, type]] = [
    (PurePath | torch.device, str),
    (torch.dtype, statekit.DType),
    (torch.Size, tuple),
    (frozenset, set),
]


def message_of(name: str, leaf: object) -> bytes:
    return statekit.dumps({name: leaf.getvalue() if isinstance(leaf, io.BytesIO) else leaf})


def leaf_in(message: bytes, name: str, replaced: object) -> Any:
    named = statekit.loads(message, "torch", rebuild=True)
    if not (isinstance(named, dict) and name in named):
        raise statekit.DecodeError(f"{name}: expected a message with this item, found another")
    return _like(replaced, named[name], name)


def with_own_dicts(leaf: Any) -> Any:
    """A copy that no change to a dict among its lists and tuples reaches."""
    if isinstance(leaf, dict):
        return {key: with_own_dicts(part) for key, part in leaf.items()}
    if isinstance(leaf, list | tuple):
        return _with_parts(leaf, [with_own_dicts(part) for part in leaf])
    return leaf


def _with_parts(sequence: Any, parts: list[Any]) -> Any:
    if all(map(operator.is_, sequence, parts)):
        return sequence
    make = getattr(sequence, "_make", tuple if isinstance(sequence, tuple) else list)
    return make(parts)


def _like(old: Any, new: Any, name: str) -> Any:
    """`new`, with the classes that `old` has in the same places, where it may be from those."""
    cls: Any = type(old)
    if cls in _STORED_AS_THEY_ARE:
        return new
    is_classless = isinstance(new, statekit.Record | statekit.EnumMember)
    if is_classless and new.type_name.rpartition(".")[2] == cls.__name__:
        try:
            new = _loaded_as(cls, new, name)
        except statekit.DecodeError:  # Its __post_init__ may need a path where a str is stored.
            new = _loaded_as(cls, new, name, check_types=True)
    for kind, stored in _STORED_PLAINLY:
        if isinstance(old, kind) and type(new) is stored:
            with contextlib.suppress(statekit.Error):  # "auto" is a str, and no device.
                return _loaded_as(cls, new, name, check_types=True)
    if cls is np.ndarray and type(new) is torch.Tensor and new.layout is torch.strided:
        return statekit.Tensor(new).numpy()
    if cls in (io.BytesIO, bytearray) and type(new) is bytes:
        return cls(new)
    if isinstance(old, list | tuple | deque) and isinstance(new, list | tuple):
        return _sequence_like(old, new, name)
    if isinstance(old, dict) and isinstance(new, dict):
        new.update({key: _like(old[key], new[key], name) for key in new if key in old})
    elif type(new) is cls and not isinstance(new, enum.Enum | type):
        for field in _fields_of(new):
            part = getattr(new, field, None)
            if (made := _like(getattr(old, field, None), part, name)) is not part:
                object.__setattr__(new, field, made)  # The class may be frozen.
    return new


def _loaded_as(cls: Any, value: object, name: str, check_types: bool = False) -> Any:
    message = message_of(name, value)  # An error then has the leaf's name.
    named = statekit.loads(message, "torch", dict[str, cls], rebuild=True, check_types=check_types)
    return named[name]


def _sequence_like(old: Any, new: Any, name: str) -> Any:
    """The last element of `old` stands for those that it lacks."""
    guides = chain(old, repeat(old[-1] if old else None))
    parts = [_like(guide, part, name) for guide, part in zip(guides, new, strict=False)]
    is_deque = type(old) is deque and type(new) is list
    return deque(parts, old.maxlen) if is_deque else _with_parts(new, parts)


def _fields_of(instance: Any) -> list[str]:
    declared = dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ()
    return list({*getattr(instance, "__dict__", ()), *(field.name for field in declared)})
