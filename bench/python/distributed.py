"""``dcp.save`` and ``dcp.load`` on two ranks, with statekit's plug-ins and with torch's own.

Each tensor is sharded by rows, as FSDP2 does. The cache is warm.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from checkpoints import Contestants, write_raw
from timing import Contest, check
from torch.distributed.tensor import DTensor, Shard

from statekit.torch import LoadPlanner, SavePlanner, StorageReader, StorageWriter

RANKS = 2
CONTESTANTS = ("statekit", "torch")
RAW = "raw write"
# The number of tensors, and the rows of 128 floats in each.
STATES = {"256 MiB": (64, 8192), "5,000 tensors": (5000, 2)}


class Rank:
    """What runs in each process. Its methods are the commands that `Ranks` sends."""

    def __init__(self, rank: int, folder: Path) -> None:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.set_num_threads(1)
        torch.manual_seed(rank)
        store = f"file://{folder}/store"
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=RANKS)
        self.mesh = torch.distributed.init_device_mesh("cpu", (RANKS,))
        self.folder = folder

    def make(self, count: int, rows: int) -> None:
        def state() -> dict[str, Any]:
            parts = {f"layers.{at}.weight": torch.rand(rows // RANKS, 128) for at in range(count)}
            return {key: DTensor.from_local(parts[key], self.mesh, [Shard(0)]) for key in parts}

        self.saved, self.loaded = {"model": state()}, {"model": state()}

    def save(self, who: str, durable: bool) -> None:
        if who == "torch":
            writer = dcp.FileSystemWriter(self.folder / who, sync_files=durable)
            dcp.save(self.saved, storage_writer=writer)
        else:
            writer = StorageWriter(self.folder / who, durable=durable)
            dcp.save(self.saved, storage_writer=writer, planner=SavePlanner())

    def write_raw(self, durable: bool) -> None:
        """The least that any save costs."""
        (self.folder / RAW).mkdir(exist_ok=True)
        parts = {key: tensor.to_local().numpy() for key, tensor in self.saved["model"].items()}
        write_raw(self.folder / RAW / str(self.mesh.get_rank()), parts, durable, reserve=True)

    def load(self, who: str) -> None:
        if who == "torch":
            dcp.load(self.loaded, storage_reader=dcp.FileSystemReader(self.folder / who))
        else:
            reader = StorageReader(self.folder / who)
            dcp.load(self.loaded, storage_reader=reader, planner=LoadPlanner())

    def loads_what_it_saved(self, who: str) -> bool:
        for tensor in self.loaded["model"].values():
            tensor.to_local().zero_()
        self.load(who)
        pairs = zip(self.saved["model"].values(), self.loaded["model"].values(), strict=True)
        return all(torch.equal(saved.to_local(), loaded.to_local()) for saved, loaded in pairs)


def serve(rank: int, folder: Path, commands: Connection) -> None:
    worker = Rank(rank, folder)
    gc.freeze()  # As in `timing.run`.
    for method, *arguments in iter(commands.recv, None):
        commands.send(getattr(worker, method)(*arguments))
    torch.distributed.destroy_process_group()


class Ranks:
    """A call lasts until every rank has answered."""

    def __init__(self, folder: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipes, self.processes = [], []
        for rank in range(RANKS):
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(rank, folder, theirs), daemon=True)
            process.start()
            self.pipes.append(ours)
            self.processes.append(process)

    def __call__(self, *command: object) -> list[Any]:
        for pipe in self.pipes:
            pipe.send(command)
        return [pipe.recv() for pipe in self.pipes]

    def stop(self) -> None:
        for pipe in self.pipes:
            pipe.send(None)
        for process in self.processes:
            process.join()


def empty(folder: Path) -> None:
    """So that no save pays for freeing or writing back what the last one left."""
    for who in *CONTESTANTS, RAW:
        shutil.rmtree(folder / who, ignore_errors=True)
    os.sync()


def distributed() -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as name:
        ranks, prepare = Ranks(Path(name)), partial(empty, Path(name))
        for label, size in STATES.items():
            ranks("make", *size)
            prepare()
            for who in CONTESTANTS:
                ranks("save", who, True)
                check(all(ranks("loads_what_it_saved", who)), who)
            yield Contest(
                f"distributed/load {label}",
                {who: partial(ranks, "load", who) for who in CONTESTANTS},
            )
            for operation, durable in ("save", False), ("durable save", True):
                savers: Contestants = {
                    who: partial(ranks, "save", who, durable) for who in CONTESTANTS
                }
                savers[RAW] = partial(ranks, "write_raw", durable)
                yield Contest(f"distributed/{operation} {label}", savers, before_each=prepare)
        ranks.stop()
