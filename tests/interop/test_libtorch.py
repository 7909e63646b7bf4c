"""The adapter for libtorch, against Python's torch. The C++ half is libtorch_probe.cpp."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from random_torch import DTYPES

HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="module")
def program():
    """One program holds all the steps, as libtorch's headers are slow to compile."""
    build = Path(os.environ["STATEKIT_BUILD_DIR"])
    package = Path(torch.__file__).parent
    # A wheel has the headers in the package, and conda has them in the environment.
    include = next(
        root / "include" for root in (package, Path(sys.prefix)) if (root / "include/ATen").is_dir()
    )
    libraries = (package / "lib/libtorch_cpu.so").resolve().parent
    command = [
        *shlex.split(os.environ.get("CXX", "c++")),
        *("-std=c++20", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-DSTATEKIT_COMPILED"),
        f"-I{HERE.parents[1] / 'include'}",
        *("-idirafter", include, "-isystem", include / "torch/csrc/api/include"),
        HERE / "libtorch_probe.cpp",
        build / "libstatekit.a",
        *(libraries / "libtorch_cpu.so", libraries / "libc10.so", f"-Wl,-rpath,{libraries}"),
        *("-lz", "-pthread", "-Wl,--allow-shlib-undefined", "-o", build / "libtorch_probe"),
    ]
    subprocess.run(command, check=True)
    return build / "libtorch_probe"


@pytest.fixture
def run(program, tmp_path, monkeypatch):
    def run_step(step):
        result = subprocess.run([program, step], capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    monkeypatch.chdir(tmp_path)
    return run_step


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(2, 3, 2)
        self.norm = torch.nn.BatchNorm2d(3)
        self.head = torch.nn.Linear(3, 3, bias=False)
        self.tied = self.head.weight

    def forward(self, batch):
        return self.head(self.norm(self.conv(batch)).mean((2, 3))) @ self.tied


@pytest.mark.parametrize("step", ["views", "dlpack", "refusals", "own_state"])
def test_what_needs_no_python(run, step):
    run(step)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_module_goes_to_libtorch_and_comes_back_trained(run, layout):
    torch.manual_seed(0)
    net, batch = Net().to(memory_format=layout), torch.randn(4, 2, 3, 3)
    torch.save(net.state_dict(), "from_python.pt")
    torch.save({"input": batch, "others": []}, "batch.pt")
    run("train")
    net(batch).square().sum().backward()
    torch.optim.SGD(net.parameters(), lr=1 / 8).step()

    state = torch.load("from_cpp.pt", weights_only=True)
    assert list(state) == list(net.state_dict())
    assert state["tied"].is_set_to(state["head.weight"])
    trained = Net()
    trained.load_state_dict(state)
    torch.testing.assert_close(trained.state_dict(), net.state_dict())
    assert trained.norm.num_batches_tracked == 1


def test_all_that_does_not_fit_is_listed_before_anything_changes(run):
    state = Net().state_dict()
    state["conv.bais"] = state.pop("conv.bias")
    state["head.weight"] = state["tied"] + 1
    state["norm.weight"] = torch.ones(1)
    state["norm.bias"] = torch.ones(3, dtype=torch.float64)
    state["norm.num_batches_tracked"] = 3
    torch.save(state, "from_python.pt")
    assert run("refuse").split("; ") == [
        "missing keys: conv.bias",
        "unknown keys: conv.bais",
        "norm.weight: expected Float32 of shape (3,), found Float32 of shape (1,)",
        "norm.bias: expected Float32 of shape (3,), found Float64 of shape (3,)",
        "norm.num_batches_tracked: expected Int64 of shape (), found int",
        "head.weight: expected the values of tied, to which it is tied, found others",
    ]


def test_options_decide_which_keys_matter(run):
    state = Net().state_dict() | {"epoch": 3}
    torch.save(state, "from_python.pt")
    assert run("refuse") == ""
    assert run("strict") == "unknown keys: epoch"
    state["conv.bais"] = state.pop("conv.bias")
    torch.save(state, "from_python.pt")
    assert run("allow") == ""


def test_fields_keep_every_dtype_and_their_ties(run):
    grid = torch.arange(6.0).reshape(2, 3)
    others = [grid, grid.t()[1:], torch.tensor(1), torch.empty(0, 2)]
    others += [(2**grid).to(dtype) for dtype in DTYPES.values()]
    torch.save({"input": grid, "others": others}, "batch.pt")
    run("fields")
    again = torch.load("again.pt", weights_only=True)
    assert again["input"].is_set_to(again["others"][0])
    assert [(each.dtype, each.shape, each.tolist()) for each in again["others"]] == [
        (each.dtype, each.shape, each.tolist()) for each in others
    ]
