"""Each rank reads the index, and of the ranks' files only the boxes that its plan names."""

from __future__ import annotations

import dataclasses
import errno
import functools
import io
from collections import defaultdict
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.planner import LoadItemType
from torch.futures import Future

import statekit
from statekit._checkpoint import Checkpoint
from statekit._errors import io_error
from statekit._remote import StorageOptions
from statekit.torch import _layout
from statekit.torch._folder import Folder, Place
from statekit.torch._planners import LoadPlanner, require_own_planner, storage_meta
from statekit.torch._storage import Storage, completed
from statekit.torch._transit import compact


class StorageReader(Storage, dcp.StorageReader):
    """Reads what `StorageWriter` wrote, on any number of ranks. It needs `LoadPlanner`.

    A box is verified before any of it is copied. With ``mmap=False`` it is read and not mapped,
    as suits a network disk. The folder is given as to the writer.
    """

    def __init__(
        self,
        folder: Place | None = None,
        *,
        mmap: bool | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(folder, storage_options)
        self._mmap = mmap

    def read_metadata(self) -> dcp.Metadata:
        """What the checkpoint holds, as torch describes it."""
        folder = self._begin()
        _require_own_checkpoint(folder)
        index = folder.index()
        with folder.reading_index():
            return dcp.Metadata(
                {name: _described(name, item) for name, item in index.items.items()},
                planner_data={name: item[0] for name, item in index.items.items()},
                storage_data=index,
                storage_meta=storage_meta(folder, index.save),
            )

    def set_up_storage_reader(
        self, metadata: dcp.Metadata, is_coordinator: bool, *args: Any, **kwargs: Any
    ) -> None:
        """torch calls it before it plans a load."""
        self._index: _layout.Index = metadata.storage_data

    def prepare_local_plan(self, plan: dcp.LoadPlan) -> dcp.LoadPlan:
        """This rank's plan, marked with the save that it reads."""
        return compact(dataclasses.replace(plan, storage_data=self._index.save))

    def prepare_global_plan(self, plans: list[dcp.LoadPlan]) -> list[dcp.LoadPlan]:
        """Checks that all ranks read the same save."""
        if len(saves := {plan.storage_data for plan in plans}) > 1:
            raise io_error(
                errno.EAGAIN,
                f"{self._folder()}: expected the ranks to find one save, found {len(saves)}; "
                "do all see one folder, and was it saved to meanwhile?",
            )
        return plans

    def read_data(self, plan: dcp.LoadPlan, planner: dcp.LoadPlanner) -> Future[None]:
        """Reads the items of this rank's plan into the state."""
        require_own_planner(planner, LoadPlanner)
        wanted: dict[int, list[tuple[dcp.ReadItem, _layout.Box]]] = defaultdict(list)
        for item in plan.items:
            if item.type == LoadItemType.BYTE_IO or 0 not in item.lengths:
                box = self._box_of(item)
                wanted[box[0]].append((item, box))
        for rank, items in wanted.items():
            path = self._folder() / _layout.rank_file(rank, self._index.save)
            with statekit.open(path, "torch", mmap=self._mmap) as file:
                if (file.get("save"), file.get("rank")) != (self._index.save, rank):
                    raise statekit.DecodeError(
                        f"{path}: expected the file of rank {rank} in the save {self._index.save}, "
                        "found that of another rank or save; was it renamed?"
                    )
                for item, box in items:
                    self._read(path, file, item, box, planner)
        return completed(None)

    def _box_of(self, item: dcp.ReadItem) -> _layout.Box:
        index = item.storage_index
        boxes, offsets = self._index.items[index.fqn][3], index.offset or ()
        hinted = boxes[index.index or 0 :][:1]
        return next(box for some in (hinted, boxes) for box in some if box[1] == offsets)

    def _read(
        self,
        path: object,
        file: Checkpoint,
        item: dcp.ReadItem,
        box: _layout.Box,
        planner: LoadPlanner,
    ) -> None:
        name, (_, offsets, sizes) = item.storage_index.fqn, box
        key = _layout.box_key(name, offsets)
        found = file.get(f"boxes.{key}")
        is_leaf = item.type == LoadItemType.BYTE_IO
        dtype = torch.uint8 if is_leaf else _torch_dtype(self._index.items[name][1])
        if getattr(found, "dtype", None) != dtype or not (is_leaf or found.shape == sizes):
            raise statekit.DecodeError(
                f"{path}: expected the box {key!r} as the index lists it, found "
                f"{'none' if found is None else 'another'}"
            )
        if is_leaf:
            return planner.load_bytes(item, io.BytesIO(found.numpy()))

        if item.lengths != sizes:
            for axis, run in enumerate(zip(item.storage_offsets, item.lengths, strict=True)):
                found = found.narrow(axis, *run)
        target = planner.resolve_tensor(item).detach()
        if target.shape != found.shape:  # A copy would broadcast.
            raise statekit.ConversionError(
                f"{name}: expected room for the shape {tuple(found.shape)}, "
                f"found {tuple(target.shape)}"
            )
        planner.commit_tensor(item, target.copy_(found))


@functools.cache
def _torch_dtype(dtype: statekit.DType) -> torch.dtype:
    return dtype.torch()


def _require_own_checkpoint(folder: Folder) -> None:
    torchs, has_index = folder.torchs_own(), folder.size(_layout.INDEX) is not None
    if torchs and has_index:
        raise statekit.DecodeError(
            f"{folder}: expected one checkpoint in the folder, found torch's {torchs} as well; "
            "remove the one that is out of date"
        )
    if torchs:
        raise statekit.DecodeError(
            f"{folder}: expected a checkpoint of statekit's StorageWriter, found one of torch's "
            "own; torch's FileSystemReader reads that, and so does statekit.load"
        )
    if not has_index:
        raise io_error(
            errno.ENOENT,
            f"{folder}: expected a checkpoint, found no {_layout.INDEX}; did a save finish?",
        )


def _described(name: str, item: _layout.Item) -> Any:
    _, dtype, shape, boxes = item
    if misfit := _layout.misfit_in(shape, tuple(boxes)):
        raise ValueError(f"{name}: {misfit}")
    if dtype is None:
        return dcp.BytesStorageMetadata()
    chunks = [dcp.ChunkStorageMetadata(torch.Size(at), torch.Size(sizes)) for _, at, sizes in boxes]
    properties = dcp.metadata.TensorProperties(_torch_dtype(dtype))
    return dcp.TensorStorageMetadata(properties, torch.Size(shape), chunks)
