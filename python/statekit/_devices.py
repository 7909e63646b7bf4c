"""Puts the torch tensors of a load on a device, as they are made."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

from statekit._records import Record
from statekit._text import brief

_movers: weakref.WeakValueDictionary[int, Mover] = weakref.WeakValueDictionary()
"""By the id of a tensor that one has made."""


def mover_maker(device: object, tensors: str) -> Callable[[], Mover] | None:
    """None if the tensors stay where they are loaded. A bad device fails before any is read."""
    if tensors != "torch":
        raise ValueError(f"expected tensors='torch' with device=, found tensors={tensors!r}")
    import torch

    try:
        # This also settles which GPU "cuda" is, whichever thread reads later.
        found = torch.empty(0, device=device).device  # type: ignore[call-overload, unused-ignore]
    except (RuntimeError, TypeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise ValueError(f"expected a device of torch's, found {brief(device)}: {cause}") from None
    return None if found.type == "cpu" else functools.partial(Mover, found)


class Mover:
    """Copies each storage once, so that tensors that shared one still do."""

    def __init__(self, device: Any) -> None:
        self.device = device
        self._copies: dict[tuple[int, int], Any] = {}
        self._tensors: dict[int, tuple[Any, Any]] = {}  # Holding both keeps the keys unique.

    def __call__(self, tensor: Any, whole: Any) -> Any:
        """``whole`` is all the bytes that ``tensor`` was stored in, and perhaps copied from."""
        import torch

        item, storage = tensor.element_size(), whole.untyped_storage()
        offset = tensor.data_ptr() - storage.data_ptr()
        if not 0 <= offset < storage.nbytes() or offset % item != 0:
            storage, offset = tensor.untyped_storage(), tensor.storage_offset() * item
        key = storage.data_ptr(), storage.nbytes()
        if key not in self._copies or tensor.numel() == 0:
            on_host = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)
            self._copies[key] = on_host.to(self.device, copy=True).untyped_storage()
        moved = torch.empty(0, dtype=tensor.dtype, device=self.device)
        moved.set_(self._copies[key], offset // item, tensor.shape, tensor.stride())
        self._tensors[id(moved)] = moved, tensor
        _movers[id(moved)] = self
        return moved

    def original(self, value: object) -> object:
        return self._tensors.get(id(value), (None, value))[1]


def rebuilt_on_host(make: Callable[[Record], object], record: Record) -> object:
    """What ``make`` gives, which looks at the elements of the record's tensors.

    So it is given them as they were loaded, and its result moves if that is a tensor.
    """
    fields = vars(record)
    mover = next(filter(None, map(_movers.get, map(id, fields.values()))), None)
    if mover is None:
        return make(record)
    import torch

    originals = {name: mover.original(value) for name, value in fields.items()}
    made = make(Record(record.type_name, originals))
    if isinstance(made, Record):
        return record
    return made.to(mover.device) if isinstance(made, torch.Tensor) else made
