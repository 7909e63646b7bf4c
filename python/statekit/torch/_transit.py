"""Plans that pickle compactly. torch sends each to the coordinator and back, which for small
tensors takes longer than their bytes do.

Most items differ from another in their names alone, so all the rest is sent once. A plan arrives
equal to the one that left. Items of a planner's own classes go as they are.
"""

from __future__ import annotations

from typing import Any

from torch import Size
from torch.distributed.checkpoint.metadata import MetadataIndex
from torch.distributed.checkpoint.planner import (
    LoadPlan,
    ReadItem,
    SavePlan,
    TensorWriteData,
    WriteItem,
)


class _CompactSavePlan(SavePlan):
    def __reduce__(self) -> tuple[Any, ...]:
        known: dict[Any, tuple[Any, ...]] = {}
        rows = []
        for item in self.items:
            index, data = item.index, item.tensor_data
            if type(item) is not WriteItem or type(data) is not TensorWriteData:
                rows.append(item)
                continue
            rest = index.offset, index.index, item.type, item.bytes_io_data, data
            box = tuple(data.size), tuple(data.chunk.offsets), tuple(data.chunk.sizes)
            key = rest[:-1], box, *vars(data.properties).values()
            rows.append((index.fqn, known.setdefault(key, rest)))
        return _save_plan, (rows, {**vars(self), "items": None})


def _save_plan(rows: list[Any], fields: dict[str, Any]) -> SavePlan:
    def item(name: str, rest: tuple[Any, ...]) -> WriteItem:
        return WriteItem(MetadataIndex(name, *rest[:2]), *rest[2:])

    items = [item(*row) if type(row) is tuple else row for row in rows]
    return _CompactSavePlan(**{**fields, "items": items})


class _CompactLoadPlan(LoadPlan):
    def __reduce__(self) -> tuple[Any, ...]:
        known: dict[Any, tuple[Any, ...]] = {}
        rows = []
        for item in self.items:
            if type(item) is not ReadItem or not _has_sizes(item):
                rows.append(item)
                continue
            to, at = item.dest_index, item.storage_index
            rest = (
                (to.offset, to.index),
                (at.offset, at.index),
                (item.type, item.dest_offsets, item.storage_offsets, item.lengths),
            )
            rows.append((to.fqn, at.fqn, known.setdefault(rest, rest)))
        return _load_plan, (rows, {**vars(self), "items": None})


def _has_sizes(item: ReadItem) -> bool:
    """A planner may have put lists in their place, which have no hash."""
    return type(item.dest_offsets) is type(item.storage_offsets) is type(item.lengths) is Size


def _load_plan(rows: list[Any], fields: dict[str, Any]) -> LoadPlan:
    def item(name: str, stored_name: str, rest: tuple[Any, ...]) -> ReadItem:
        to, at, (kind, to_offsets, at_offsets, lengths) = rest
        places = MetadataIndex(name, *to), to_offsets, MetadataIndex(stored_name, *at), at_offsets
        return ReadItem(kind, *places, lengths)

    items = [item(*row) if type(row) is tuple else row for row in rows]
    return _CompactLoadPlan(**{**fields, "items": items})


def compact(plan: Any) -> Any:
    cls = {SavePlan: _CompactSavePlan, LoadPlan: _CompactLoadPlan}.get(type(plan))
    return cls(**vars(plan)) if cls else plan
