"""torch's planners, with statekit's encoding in the place of pickle for what is no tensor."""

from __future__ import annotations

import dataclasses
import io
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.metadata import BytesStorageMetadata, StorageMeta
from torch.distributed.checkpoint.planner import WriteItemType

import statekit
from statekit.torch._leaves import leaf_in, message_of, with_own_dicts

_MARK = "statekit"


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

    _thread: int | None = None

    def set_up_planner(
        self,
        state_dict: dict[str, Any],
        storage_meta: StorageMeta | None = None,
        is_coordinator: bool = False,
    ) -> None:
        """torch calls it first, with the state to save."""
        _require_own_storage(storage_meta, "storage_writer", "StorageWriter")
        self._thread = threading.get_ident()
        super().set_up_planner(state_dict, storage_meta, is_coordinator)

    def resolve_data(self, write_item: dcp.WriteItem) -> Any:
        """What the writer is to store for one item of the plan."""
        data = super().resolve_data(write_item)
        if self._thread not in (None, threading.get_ident()):
            raise statekit.EncodeError(
                "expected the planner to have this save's state, found that of a later one; "
                "give each save that runs at the same time a planner of its own"
            )
        return data

    def finish_plan(self, new_plan: dcp.SavePlan) -> dcp.SavePlan:
        """Takes this rank's plan from the coordinator."""
        # A cached plan would name the files of the save that it was made for.
        plan = super().finish_plan(new_plan)
        return dataclasses.replace(plan, storage_data=new_plan.storage_data)

    def transform_object(self, write_item: dcp.WriteItem, object: Any) -> Any:
        """A box or a leaf in the form in which it is stored."""
        if write_item.type != WriteItemType.BYTE_IO:
            return object
        return io.BytesIO(message_of(write_item.index.fqn, object))


class LoadPlanner(dcp.DefaultLoadPlanner):
    """Plans as ``DefaultLoadPlanner`` does, and takes its options. It needs `StorageReader`.

    A leaf that is no tensor, and each part of it, takes the class of the one that it replaces, if
    that class is stored so. No class is made because a file names it.
    """

    def set_up_planner(
        self,
        state_dict: dict[str, Any],
        metadata: dcp.Metadata | None = None,
        is_coordinator: bool = False,
    ) -> None:
        """torch calls it first, with the state to fill."""
        _require_own_storage(metadata and metadata.storage_meta, "storage_reader", "StorageReader")
        assert metadata is not None
        # Setting up puts None for objects of classes that torch does not know, in every dict.
        places = _Places(state_dict)
        self._replaced = {
            name: with_own_dicts(places.get(metadata.planner_data[name]))
            for name, item in metadata.state_dict_metadata.items()
            if isinstance(item, BytesStorageMetadata)
        }
        super().set_up_planner(state_dict, metadata, is_coordinator)
        self._places = _Places(self.original_state_dict)

    def load_bytes(self, read_item: dcp.ReadItem, value: io.BytesIO) -> None:
        """Puts a stored leaf that is no tensor into the state."""
        stored, name = read_item.storage_index.fqn, read_item.dest_index.fqn
        leaf = leaf_in(value.getvalue(), stored, self._replaced[stored])
        self._places.set(self.mappings.get(name, (name,)), leaf)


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
