"""Folders that the real torch.distributed.checkpoint wrote, in one process and in three."""

import random

import pytest
import torch
import torch.distributed.checkpoint as dcp
from random_torch import random_checkpoint, same
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

import statekit

RANKS = 3

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("seed", range(12))
def test_a_folder_loads_as_torch_converts_it(tmp_path, seed):
    writer = dcp.FileSystemWriter(
        tmp_path / "run", single_file_per_rank=seed % 2 == 0, thread_count=1 + seed % 3
    )
    dcp.save(random_checkpoint(random.Random(seed)), storage_writer=writer, no_dist=True)
    dcp_to_torch_save(tmp_path / "run", tmp_path / "whole.pt")
    wanted = torch.load(tmp_path / "whole.pt", weights_only=False)
    assert same(statekit.load(tmp_path / "run", tensors="torch"), wanted)


def whole_tensors():
    torch.manual_seed(1)
    shapes = [(7, 5), (1, 4), (2, 3, 4), (0, 3), (6,)]
    return {
        f"{at}_{axis}": (torch.randn(shape).to([torch.float32, torch.bfloat16][at % 2]), axis)
        for at, shape in enumerate(shapes)
        for axis in [None, *range(len(shape))]
    }


def save_from_rank(rank, folder):
    store = f"file://{folder}/store"
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=RANKS)
    mesh = torch.distributed.init_device_mesh("cpu", (RANKS,))
    model = {
        name: distribute_tensor(tensor, mesh, [Replicate() if axis is None else Shard(axis)])
        for name, (tensor, axis) in whole_tensors().items()
    }
    for name, together in [("together", True), ("apart", False)]:
        dcp.save({"model": model, "step": 3}, checkpoint_id=folder / name, use_collectives=together)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def test_uneven_and_empty_boxes_of_several_ranks_are_joined(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.start_processes(save_from_rank, (tmp_path,), RANKS)
    wanted = {name: tensor for name, (tensor, _) in whole_tensors().items()}
    for name in ("together", "apart"):
        found = statekit.load(tmp_path / name, tensors="torch")
        assert found["step"] == 3
        assert same(sorted(found["model"].items()), sorted(wanted.items()))


def test_a_flipped_bit_that_torch_loads_is_found(tmp_path):
    state = {"a": torch.full([64], 3.0), "b": torch.ones(2)}
    dcp.save(state, checkpoint_id=tmp_path, no_dist=True)
    data = bytearray((file := tmp_path / "__0_0.distcp").read_bytes())
    data[data.index(state["a"].numpy().tobytes())] ^= 1
    file.write_bytes(data)
    dcp.load(state, checkpoint_id=tmp_path, no_dist=True)
    assert state["a"][0] != 3
    with statekit.open(tmp_path, tensors="torch") as checkpoint:
        assert checkpoint["b"].tolist() == [1, 1]
        with pytest.raises(statekit.DecodeError, match=r"a: .*__0_0\.distcp.*checksum"):
            checkpoint["a"]


def test_a_dtype_that_statekit_lacks_gives_its_bits(tmp_path):
    bits = torch.arange(4, dtype=torch.uint8)
    dcp.save({"w": bits.view(torch.float4_e2m1fn_x2)}, checkpoint_id=tmp_path, no_dist=True)
    found = statekit.load(tmp_path, tensors="torch")["w"]
    assert (found.dtype, found.bits.tolist()) == ("torch.float4_e2m1fn_x2", [0, 1, 2, 3])
