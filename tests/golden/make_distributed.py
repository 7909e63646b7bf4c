"""Made the folder `distributed`, on two ranks. Later versions must read it, so do not run it again.

Usage: make_distributed.py FOLDER
"""

import os
import sys
import tempfile

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Shard, distribute_tensor

import statekit.torch


def save(rank, store, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    mesh = torch.distributed.init_device_mesh("cpu", (2,))
    weight = distribute_tensor(torch.arange(6.0).reshape(3, 2), mesh, [Shard(0)])
    model = {
        "fc.weight": weight,
        "tied": weight,
        "columns": distribute_tensor(torch.arange(6).reshape(2, 3), mesh, [Shard(1)]),
        "bias": distribute_tensor(torch.ones(1, dtype=torch.bfloat16), mesh, [Shard(0)]),
        "empty": torch.ones(0, 3),
    }
    state = {"model": model, "groups": [{"lr": 0.5, "betas": (0.9, 0.99)}], "step": 7}
    writer = statekit.torch.StorageWriter(folder)
    dcp.save(state, storage_writer=writer, planner=statekit.torch.SavePlanner())
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as meeting:
        arguments = f"file://{meeting}/store", sys.argv[1]
        torch.multiprocessing.start_processes(save, arguments, 2, start_method="fork")
