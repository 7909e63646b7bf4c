"""Writes the files here with torch and joblib. Run it in .venv-interop, from this folder."""

import io
import os
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
import torch
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.tensor import Shard, distribute_tensor

sys.path.append(str(Path(__file__).parents[3] / "interop"))
from old_files import save_as_tar

GRID = torch.arange(6.0).reshape(2, 3)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 2, bias=False)
        self.fc.weight.data = GRID.clone()
        self.again = self.fc
        self.register_buffer("steps", torch.tensor(7))
        self.register_buffer("mask", torch.ones(2), persistent=False)
        self.plain = torch.zeros(2)
        self.scale = nn.Parameter(torch.tensor([2.0]))

    def forward(self, x):
        return self.fc(x) * self.scale * self.mask + self.plain


def without_source(save, name):
    """The source, with its paths, is in members that no reader of weights needs."""
    save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as old, zipfile.ZipFile(name, "w") as new:
        for member in old.namelist():
            is_source = any(part in member for part in ("debug", "/models/", "sample_inputs"))
            new.writestr(zipfile.ZipInfo(member), b"" if is_source else old.read(member))


def save_from_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/s", rank=rank, world_size=2)
    mesh = torch.distributed.init_device_mesh("cpu", (2,))
    state = {
        "model": {
            "fc.weight": distribute_tensor(GRID, mesh, [Shard(1)]),
            "bias": distribute_tensor(torch.tensor([5]), mesh, [Shard(0)]),
        },
        "groups": [{"lr": 0.5, "betas": (0.9, 0.99)}],
    }
    dcp.save(state, checkpoint_id="distributed")


def main():
    script = torch.jit.script(Net().eval())
    extra = {"config.txt": "hello"}
    without_source(lambda to: torch.jit.save(script, to, extra), "net.jit")
    without_source(lambda to: torch.jit.save(torch.jit.freeze(script), to), "frozen.jit")
    program = torch.export.export(Net(), (torch.ones(1, 3),))
    without_source(lambda to: torch.export.save(program, to, extra_files=extra), "net.pt2")
    torch.save(Net(), "whole.pth")
    save_as_tar({"w": nn.Parameter(GRID), "column": GRID[:, 1], "step": 3}, "state.tar")
    save_as_tar(nn.Sequential(Net().fc), "whole.tar")
    arrays = {
        "grid": np.asfortranarray(GRID.numpy()),
        "objects": np.array([None, np.array([1, 2], ">i2")], object),
        "after": "end",
    }
    joblib.dump(arrays, "raw.joblib")
    joblib.dump(arrays, "protocol0.joblib", protocol=0)
    joblib.dump(arrays, "zlib.z")
    joblib.dump(arrays, "gzip.gz")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(save_from_rank, (folder,), nprocs=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
