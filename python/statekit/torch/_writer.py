"""Each rank writes one file under a new name. The coordinator then replaces the index."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import io
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.metadata import MetadataIndex, StorageMeta
from torch.distributed.checkpoint.storage import WriteResult
from torch.futures import Future

import statekit
from statekit._errors import io_error
from statekit._remote import StorageOptions
from statekit._text import brief
from statekit.torch import _layout
from statekit.torch._folder import Folder, Place
from statekit.torch._planners import SavePlanner, require_own_planner, storage_meta
from statekit.torch._storage import Storage, completed
from statekit.torch._transit import compact

_MESSAGE_START = statekit.dumps(None)[:4]


class _Written(NamedTuple):
    """What a rank tells the coordinator. Plain tuples travel far faster than torch's records."""

    save: str
    rank: int
    boxes: list[tuple[str, torch.dtype | None, _layout.Counts, _layout.Counts]]
    """The name, the dtype, the offsets and the sizes of each."""


class StorageWriter(Storage, dcp.StorageWriter):
    """Stores each rank's boxes as one ``.sk`` file in ``folder``. It needs `SavePlanner`.

    The checkpoint exists once every rank has finished, and until then the folder's old one stays
    whole. With ``durable`` it also survives a power cut. All ranks must see the same folder, which
    ``checkpoint_id=`` may give instead. It may be a URL, whose ``storage_options`` go to fsspec.
    """

    def __init__(
        self,
        folder: Place | None = None,
        *,
        durable: bool = True,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(folder, storage_options)
        self._durable = durable

    def storage_meta(self) -> StorageMeta:
        """What torch records about this save."""
        return storage_meta(self._begin())

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        """torch calls it before it plans a save."""
        has_peers = torch.distributed.is_initialized() and torch.distributed.get_world_size() > 1
        if has_peers and not kwargs.get("use_collectives", True):
            raise statekit.EncodeError(
                "expected a save with collectives, found use_collectives=False, with which no rank "
                "learns whether all have finished; leave it out"
            )

    def prepare_local_plan(self, plan: dcp.SavePlan) -> dcp.SavePlan:
        """This rank's plan, as it is sent to the coordinator."""
        return compact(plan)

    def prepare_global_plan(self, plans: list[dcp.SavePlan]) -> list[dcp.SavePlan]:
        """On the coordinator, gives each rank's plan its file."""
        folder = self._folder()
        if name := folder.torchs_own():
            raise io_error(
                errno.EEXIST,
                f"{folder}: cannot save: it has the {name} of torch's own writer, whose reader "
                "would go on loading that checkpoint; remove it, or use another folder",
            )
        _remove_unfinished_saves(folder)
        self._now.save = _layout.new_save_id()
        return [
            dataclasses.replace(plan, storage_data=(self._now.save, rank))
            for rank, plan in enumerate(plans)
        ]

    def write_data(self, plan: dcp.SavePlan, planner: dcp.SavePlanner) -> Future[list[WriteResult]]:
        """Writes this rank's file."""
        require_own_planner(planner, SavePlanner)
        save, rank = plan.storage_data
        written = _Written(save, rank, [])
        boxes: dict[str, Any] = {}
        for item in plan.items:
            name, data = item.index.fqn, planner.resolve_data(item)
            if item.tensor_data is None:
                boxes[_layout.box_key(name, ())] = _message(name, data)
                written.boxes.append((name, None, (), ()))
            elif 0 not in (sizes := tuple(item.tensor_data.chunk.sizes)):
                offsets = tuple(item.tensor_data.chunk.offsets)
                boxes[_layout.box_key(name, offsets)] = _in_c_order(name, data, sizes)
                written.boxes.append((name, data.dtype, offsets, sizes))

        folder, file = self._folder(), _layout.rank_file(rank, save)
        folder.make(self._durable)
        content = {"save": save, "rank": rank, "boxes": boxes}
        statekit.save(folder / file, content, self._durable)
        return completed([WriteResult(MetadataIndex(file), folder.size(file) or 0, written)])

    def finish(self, metadata: dcp.Metadata, results: list[list[WriteResult]]) -> None:
        """On the coordinator, completes the checkpoint once all ranks have written."""
        folder, files = self._folder(), [result for each in results for result in each]
        written = [result.storage_data for result in files]
        wanted = [(self._now.save, rank) for rank in range(len(results))]
        if [each[:2] for each in written] != wanted:
            raise statekit.EncodeError(
                f"{folder}: expected a file of this save from each rank, found others; "
                "give each save that runs at the same time a process group of its own"
            )
        sizes = [result.size_in_bytes for result in files]
        index = _layout.Index(written[0].save, sizes, _items(metadata, written))
        with folder.locked():
            _require_files(folder, index)
            statekit.save(folder / _layout.INDEX, index.stored(), self._durable)
            folder.remove_saves(but=index.save)
        metadata.storage_meta = storage_meta(folder, index.save)


def _remove_unfinished_saves(folder: Folder) -> None:
    """So that killed saves do not pile up. An index that cannot be read may list any file."""
    with contextlib.suppress(statekit.Error), folder.locked():
        folder.remove_saves(but=None if folder.size(_layout.INDEX) is None else folder.index().save)


def _message(name: str, data: io.BytesIO) -> Any:
    content = data.getvalue()
    if not content.startswith(_MESSAGE_START):
        raise statekit.EncodeError(
            f"{name}: expected what statekit's SavePlanner makes of a leaf, found other bytes; "
            "have transform_object call that of its base"
        )
    return np.frombuffer(content, np.uint8)


def _in_c_order(name: str, tensor: torch.Tensor, sizes: _layout.Counts) -> torch.Tensor:
    if tensor.layout is not torch.strided or tensor.is_quantized:
        raise statekit.EncodeError(
            f"{name}: expected a dense tensor, found a sparse or quantized one; "
            "put it in a tuple, which is stored whole"
        )
    if tensor.shape != sizes:
        raise statekit.EncodeError(
            f"{name}: expected a box of shape {sizes}, as planned, found {tuple(tensor.shape)}"
        )
    return tensor if tensor.is_contiguous() else tensor.detach().cpu().contiguous()


def _items(metadata: dcp.Metadata, written: list[_Written]) -> dict[str, _layout.Item]:
    """The dtypes are those of the boxes, which a planner may have converted."""
    boxes: dict[str, list[_layout.Box]] = defaultdict(list)
    dtypes: dict[str, torch.dtype | None] = {}
    for each in written:
        for name, dtype, offsets, sizes in each.boxes:
            boxes[name].append((each.rank, offsets, sizes))
            if dtypes.setdefault(name, dtype) != dtype:
                raise statekit.EncodeError(
                    f"{name}: expected the ranks to agree on its dtype, "
                    f"found {dtypes[name]} and {dtype}"
                )

    paths = metadata.planner_data if isinstance(metadata.planner_data, Mapping) else {}
    own_dtypes: dict[torch.dtype | None, statekit.DType | None] = {None: None}
    items = {}
    for name, planned in metadata.state_dict_metadata.items():
        if not isinstance(name, str):
            raise statekit.EncodeError(f"expected a str as the name of a leaf, found {brief(name)}")
        shape = tuple(getattr(planned, "size", ()))
        if misfit := _layout.misfit_in(shape, tuple(boxes[name])):
            raise statekit.EncodeError(f"{name}: {misfit}; does every rank that has a part save?")
        dtype = dtypes[name] if boxes[name] else planned.properties.dtype
        if dtype not in own_dtypes:
            own_dtypes[dtype] = statekit.DType(dtype)
        items[name] = (paths.get(name, (name,)), own_dtypes[dtype], shape, boxes[name])
    return items


def _require_files(folder: Folder, index: _layout.Index) -> None:
    names = [_layout.rank_file(rank, index.save) for rank in range(len(index.sizes))]
    for name, size, found in zip(names, index.sizes, folder.sizes(names), strict=True):
        if found != size:
            raise io_error(
                errno.ENOENT if found is None else errno.EIO,
                f"{folder / name}: expected the file as its rank wrote it, found "
                f"{'none' if found is None else 'another size'}; do all ranks see one folder, "
                "and is this the only save to it?",
            )
