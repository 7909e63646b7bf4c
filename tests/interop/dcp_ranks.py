"""Saves and loads on several ranks, for test_dcp_ranks.py.

Usage: dcp_ranks.py FOLDER

It imports torch once, and forks each group of ranks. A rank that passes a check leaves a file of
that name in FOLDER/passed. The ranks meet through files, and talk over loopback alone.
"""

import itertools
import os
import random
import sys
import time
from pathlib import Path

import pytest
import torch
import torch._dynamo  # Or each rank would, at its first DTensor.
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed._shard import sharded_tensor
from torch.distributed._shard.sharding_spec import ChunkShardingSpec
from torch.distributed.checkpoint import _async_process_executor
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor

import statekit
from statekit.torch import LoadPlanner, SavePlanner, StorageReader, StorageWriter

SHAPES = [(7, 5), (1, 4), (2, 3, 4), (0, 3), (6,), ()]

# torch's saving processes import this file, and would meet at a TCP store that listens everywhere.
_async_process_executor.TCPStore = lambda host, port: dist.FileStore(os.environ["SAVERS_STORE"])


def save(folder, state, planner=None, **keywords):
    writer = StorageWriter(folder, durable=False)
    dcp.save(state, storage_writer=writer, planner=planner or SavePlanner(), **keywords)


def load(folder, state):
    dcp.load(state, storage_reader=StorageReader(folder), planner=LoadPlanner())
    return state


def whole_tensors():
    """Each shape, once for each way to place it on a mesh."""
    torch.manual_seed(1)
    return {
        f"{at}.{way}": torch.randn(shape).to([torch.float32, torch.bfloat16][at % 2])
        for at, shape in enumerate(SHAPES)
        for way in range(len(shape) + 1)
    }


def sharded(tensors, turn=0):
    """`turn` changes the axes. Four ranks make a square."""
    ranks = dist.get_world_size()
    mesh = dist.init_device_mesh("cpu", (2, 2) if ranks == 4 else (ranks,))
    state = {}
    for name, tensor in tensors.items():
        ways = [*map(Shard, range(tensor.ndim)), Replicate()]
        first = int(name.partition(".")[2]) + turn
        placements = [ways[(first + axis) % len(ways)] for axis in range(mesh.ndim)]
        state[name] = distribute_tensor(tensor.clone(), mesh, placements, src_data_rank=None)
    return state


def rows(value):
    mesh = dist.init_device_mesh("cpu", (dist.get_world_size(),))
    return DTensor.from_local(torch.full([2, 64], float(value)), mesh, [Shard(0)])


def saves_uneven_empty_replicated_and_tied_tensors(folder):
    model = sharded(whole_tensors())
    state = {"model": model, "tied": model["0.0"], "plain": torch.ones(3), "step": 3}
    save(folder / f"on {dist.get_world_size()}", state | {f"rank {dist.get_rank()}": "own"})


def loads_what_any_number_of_ranks_saved(folder):
    wanted = sharded(whole_tensors(), 1)
    for saved in sorted(folder.glob("on *")):
        blank = sharded({name: t.zero_() for name, t in whole_tensors().items()}, 1)
        state = load(saved, {"model": blank, "plain": torch.zeros(3), "step": 0, "rank 1": None})
        assert (state["plain"].tolist(), state["step"], state["rank 1"]) == ([1] * 3, 3, "own")
        for name, tensor in wanted.items():
            assert torch.equal(blank[name].to_local(), tensor.to_local()), (saved, name)


def needs_no_other_ranks_file(folder):
    rank = dist.get_rank()
    save(folder / "apart", {"w": rows(rank)})
    own = folder / f"only {rank}"
    own.mkdir()
    for file in folder / "apart/distributed.index.sk", *folder.glob(f"apart/rank-{rank}-*"):
        (own / file.name).write_bytes(file.read_bytes())
    assert load(own, {"w": rows(-1)})["w"].to_local().eq(rank).all()


def refuses_ranks_that_write_to_different_folders(folder):
    with pytest.raises(dcp.CheckpointException, match="do all ranks see one folder"):
        save(folder / f"disk {dist.get_rank()}", {"w": rows(1)})
    assert not list(folder.glob("disk */*index*"))


def keeps_the_old_checkpoint_if_one_rank_fails(folder):
    save(folder / "old", {"w": rows(1)})
    with pytest.raises(dcp.CheckpointException, match="code is never stored"):
        save(folder / "old", {"w": rows(2)} | ({"bad": len} if dist.get_rank() == 1 else {}))
    assert load(folder / "old", {"w": rows(0)})["w"].to_local().eq(1).all()


def refuses_what_would_be_incomplete(folder):
    with pytest.raises(statekit.EncodeError, match="use_collectives=False"):
        save(folder / "refused", {"w": rows(1)}, use_collectives=False)
    with pytest.raises(dcp.CheckpointException, match="does every rank that has a part save"):
        save(folder / f"alone {dist.get_rank()}", {"w": rows(1)}, no_dist=True)
    mixed = rows(1).half() if dist.get_rank() == 0 else rows(1)
    with pytest.raises(dcp.CheckpointException, match="agree on its dtype"):
        save(folder / "refused", {"w": mixed})
    assert not (folder / "refused/distributed.index.sk").exists()


def reshards_a_sharded_tensor(folder):
    def filled(axis, ranks, fill):
        places = [f"rank:{rank}/cpu" for rank in ranks]
        tensor = sharded_tensor.zeros(ChunkShardingSpec(axis, places), whole.shape)
        for shard in tensor.local_shards():
            at, sizes = shard.metadata.shard_offsets, shard.metadata.shard_sizes
            shard.tensor.copy_(fill.narrow(axis, at[axis], sizes[axis]))
        return tensor

    whole = torch.arange(28.0).reshape(7, 4)
    save(folder / "sharded", {"w": filled(0, [0, 1, 0], whole)})
    (shard,) = load(folder / "sharded", {"w": filled(1, [0, 1], -whole)})["w"].local_shards()
    assert torch.equal(shard.tensor, whole.chunk(2, 1)[dist.get_rank()])
    assert torch.equal(statekit.load(folder / "sharded", tensors="torch")["w"], whole)


def tells_every_rank_of_damage_that_one_finds(folder):
    save(folder / "damaged", {"w": rows(1)})
    (file,) = folder.glob("damaged/rank-1-*")
    if dist.get_rank() == 1:
        file.write_bytes(file.read_bytes()[:-1] + b"x")
    with pytest.raises(dcp.CheckpointException, match=file.name) as raised:
        load(folder / "damaged", {"w": rows(0)})
    assert list(raised.value.failures) == [1]
    assert isinstance(raised.value.failures[1][0], statekit.DecodeError)


def caches_plans(folder):
    for step in 1, 2, 3:
        save(folder / "cached", {"w": rows(step)}, SavePlanner(enable_plan_caching=True))
        assert load(folder / "cached", {"w": rows(0)})["w"].to_local().eq(step).all()


def save_in_background(folder, kind):
    state = {"w": rows(dist.get_rank()), "steps": [7]}
    saving = dcp.async_save(
        state,
        checkpoint_id=folder / kind.value,
        storage_writer=StorageWriter(),
        planner=SavePlanner(),
        async_checkpointer_type=kind,
    )
    state["w"].to_local().fill_(-1)
    state["steps"].clear()
    saving.result()
    load(folder / kind.value, state)
    assert state["w"].to_local().eq(dist.get_rank()).all()
    assert state["steps"] == [7]


def saves_on_a_thread(folder):
    save_in_background(folder, AsyncCheckpointerType.THREAD)


def saves_in_another_process(folder):
    os.environ.update(DCP_USE_PREFIX_STORE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    os.environ["SAVERS_STORE"] = str(folder / "savers")
    try:
        save_in_background(folder, AsyncCheckpointerType.PROCESS)
    finally:
        _async_process_executor._CHECKPOINT_PROCESS = None  # That ends it.


def save_for_ever(folder, first):
    """Each step's number is in all of its state."""
    for step in itertools.count(first):
        save(folder / "killed", {"w": rows(step), "step": step})
        (folder / "started").touch()


RESHARDING = [saves_uneven_empty_replicated_and_tied_tensors, loads_what_any_number_of_ranks_saved]
GROUPS = [
    (3, RESHARDING),
    (4, RESHARDING),
    (
        2,
        [
            *RESHARDING,
            needs_no_other_ranks_file,
            refuses_ranks_that_write_to_different_folders,
            keeps_the_old_checkpoint_if_one_rank_fails,
            refuses_what_would_be_incomplete,
            reshards_a_sharded_tensor,
            tells_every_rank_of_damage_that_one_finds,
            caches_plans,
            saves_on_a_thread,
            saves_in_another_process,
        ],
    ),
    (5, [loads_what_any_number_of_ranks_saved]),
    (1, [loads_what_any_number_of_ranks_saved]),
]


def as_rank(rank, ranks, folder, label, checks, *arguments):
    store = f"file://{folder}/store {label}"
    dist.init_process_group("gloo", store, rank=rank, world_size=ranks)
    for check in checks:
        check(folder, *arguments)
        (folder / "passed" / f"{check.__name__} {rank} of {ranks}").touch()
    dist.barrier()
    dist.destroy_process_group()


def start(ranks, *arguments):
    return torch.multiprocessing.start_processes(
        as_rank, (ranks, *arguments), ranks, join=False, start_method="fork"
    )


def survives_kills(folder):
    moments = random.Random(0)
    for attempt in range(12):
        (folder / "started").unlink(missing_ok=True)
        group = start(2, folder, f"kill {attempt}", [save_for_ever], attempt * 1000)
        while not (folder / "started").exists():
            group.join(0.01)
        time.sleep(moments.uniform(0, 0.03))
        for process in moments.sample(group.processes, 2):
            process.kill()
            process.join()
        state = statekit.load(folder / "killed", tensors="numpy")
        assert state["step"] >= attempt * 1000
        assert state["w"].shape == (4, 64)
        assert (state["w"] == state["step"]).all()
        assert len(list(folder.glob("killed/rank-*"))) <= 4
    (folder / "passed" / "survives_kills").touch()


def main(folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    (folder / "passed").mkdir()
    statekit.save(folder / "whole.sk", whole_tensors())
    for ranks, checks in GROUPS:
        group = start(ranks, folder, ranks, checks)
        while not group.join():
            pass
    survives_kills(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
