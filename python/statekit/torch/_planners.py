"""torch's planners, with statekit's encoding in the place of pickle for what is no tensor."""

from __future__ import annotations

import dataclasses
import io
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.metadata import BytesStorageMetadata, StorageMeta
from torch.distributed.checkpoint.planner import WriteItemType

import statekit
from statekit._io import TensorStyle

_MARK = "statekit"

# These are stored as plainer types, and `check_types` makes them again.
_STORED_PLAINLY = (PurePath, torch.device, torch.dtype, torch.Size, deque, frozenset)


def storage_meta(folder: object, save: str | None = None) -> StorageMeta:
    """What tells the planners that they work with statekit's storage."""
    return StorageMeta(checkpoint_id=str(folder), save_id=save, modules=[_MARK])


def _require_own_storage(meta: StorageMeta | None, keyword: str, name: str) -> None:
    if _MARK not in getattr(meta, "modules", ()):
        raise statekit.ConversionError(
            f"expected statekit's planner to work with its {name}, found another; "
            f"pass {keyword}=statekit.torch.{name}(folder)"
        )


def require_own_planner(planner: object, wanted: type) -> None:
    if not isinstance(planner, wanted):
        name = f"statekit.torch.{wanted.__name__}"
        raise statekit.ConversionError(
            f"expected a {name}, found {type(planner).__name__}, which may use pickle; "
            f"pass planner={name}()"
        )


class SavePlanner(dcp.DefaultSavePlanner):
    """Plans as ``DefaultSavePlanner`` does, and takes its options. It needs `StorageWriter`.

    A leaf that is no tensor may be anything that `statekit.dumps` takes, or an ``io.BytesIO``.
    """

    def set_up_planner(
        self,
        state_dict: dict[str, Any],
        storage_meta: StorageMeta | None = None,
        is_coordinator: bool = False,
    ) -> None:
        _require_own_storage(storage_meta, "storage_writer", "StorageWriter")
        super().set_up_planner(state_dict, storage_meta, is_coordinator)

    def finish_plan(self, new_plan: dcp.SavePlan) -> dcp.SavePlan:
        # A cached plan would name the files of the save that it was made for.
        plan = super().finish_plan(new_plan)
        return dataclasses.replace(plan, storage_data=new_plan.storage_data)

    def transform_object(self, write_item: dcp.WriteItem, object: Any) -> Any:
        if write_item.type != WriteItemType.BYTE_IO:
            return object
        leaf = object.getvalue() if isinstance(object, io.BytesIO) else object
        return io.BytesIO(statekit.dumps({write_item.index.fqn: leaf}))


class LoadPlanner(dcp.DefaultLoadPlanner):
    """Plans as ``DefaultLoadPlanner`` does, and takes its options. It needs `StorageReader`.

    A leaf that is no tensor takes the class of the one that it replaces, if it was stored from
    that class. No class is made because a file names it.
    """

    def set_up_planner(
        self,
        state_dict: dict[str, Any],
        metadata: dcp.Metadata | None = None,
        is_coordinator: bool = False,
    ) -> None:
        _require_own_storage(metadata and metadata.storage_meta, "storage_reader", "StorageReader")
        assert metadata is not None
        # Setting up makes plain tuples of named ones, so the leaves are taken first.
        places = _Places(state_dict)
        self._replaced = {
            name: places.get(metadata.planner_data[name])
            for name, item in metadata.state_dict_metadata.items()
            if isinstance(item, BytesStorageMetadata)
        }
        super().set_up_planner(state_dict, metadata, is_coordinator)
        self._places = _Places(self.original_state_dict)

    def load_bytes(self, read_item: dcp.ReadItem, value: io.BytesIO) -> None:
        stored, name = read_item.storage_index.fqn, read_item.dest_index.fqn
        leaf = _leaf_in(value.getvalue(), stored, self._replaced[stored])
        self._places.set(self.mappings.get(name, (name,)), leaf)


def _holds_numpy(leaf: object) -> bool:
    """As the state of NumPy's generator does."""
    parts = leaf if isinstance(leaf, tuple | list) else [leaf]
    arrays = [part for part in parts if isinstance(part, np.ndarray | torch.Tensor)]
    return bool(arrays) and all(isinstance(array, np.ndarray) for array in arrays)


def _leaf_in(message: bytes, name: str, replaced: object) -> Any:
    cls: Any = type(replaced)
    style: TensorStyle = "numpy" if _holds_numpy(replaced) else "torch"

    def loaded(**options: Any) -> Any:
        named = statekit.loads(message, style, rebuild=True, **options)
        if not (isinstance(named, dict) and name in named):
            raise statekit.DecodeError(f"{name}: expected a message with this item, found another")
        return named[name]

    leaf = loaded()
    if leaf is None or isinstance(leaf, cls):
        return leaf
    if isinstance(leaf, statekit.Record | statekit.EnumMember):
        is_namesake = leaf.type_name.rpartition(".")[2] == cls.__name__
        return loaded(type=dict[str, cls]) if is_namesake else leaf
    if issubclass(cls, _STORED_PLAINLY):
        return loaded(type=dict[str, cls], check_types=True)
    return io.BytesIO(leaf) if cls is io.BytesIO and isinstance(leaf, bytes) else leaf


class _Places:
    """The places in a state by torch's paths, in which every key has become a str.

    torch's own way would put the loaded leaf under "2", and leave the old one under 2.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state
        self._keys: dict[int, dict[str, Any]] = {}

    def _key(self, holder: Any, step: str | int) -> Any:
        if not isinstance(holder, Mapping) or step in holder:
            return step
        if id(holder) not in self._keys:
            self._keys[id(holder)] = {str(key): key for key in holder}
        return self._keys[id(holder)].get(str(step), step)

    def get(self, path: Sequence[str | int]) -> Any:
        """None if there is no such place."""
        found: Any = self._state
        for step in path:
            key = self._key(found, step)
            if isinstance(found, Mapping):
                found = found.get(key)
            elif isinstance(found, list) and isinstance(key, int) and 0 <= key < len(found):
                found = found[key]
            else:
                return None
        return found

    def set(self, path: Sequence[str | int], leaf: Any) -> None:
        holder = self.get(path[:-1])
        holder[self._key(holder, path[-1])] = leaf
