"""A PyTorch loop resumes exactly, and what its checkpoints hold is saved or clearly refused."""

import argparse
import collections
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.optim import lr_scheduler

import statekit

EXAMPLE = Path(__file__).parents[2] / "examples" / "resume_torch.py"


def again(value):
    return statekit.loads(statekit.dumps(value), tensors="torch")


def test_a_run_resumes_bit_for_bit_in_a_new_process(tmp_path, capsys):
    train = runpy.run_path(str(EXAMPLE))["train"]
    whole, broken = tmp_path / "whole.sk", tmp_path / "broken.sk"
    train(whole, 7)
    losses = capsys.readouterr().out.splitlines()
    train(broken, 2)  # It stops during the warm-up.
    # torch's sums depend on its threads, and starting a dask cluster sets these variables to 1.
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(torch.get_num_threads()))
    command = [sys.executable, EXAMPLE, broken, "7"]
    resumed = subprocess.check_output(command, text=True, env=os.environ | threads)
    assert resumed.splitlines() == losses[2:]
    assert broken.read_bytes() == whole.read_bytes()

    state = statekit.load(whole, tensors="torch")
    assert state["optimizer"]["param_groups"][0]["lr"] == pytest.approx(1e-4)
    assert state["optimizer"]["state"][0]["step"] == 7 * 8
    assert state["scaler"]["scale"] > 2**16


SCHEDULERS = {
    "Adam": lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [1, 4, 4]),
    "AdamW": lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=8),
    "SGD": lambda optimizer: lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, step_size_up=2),
    "RMSprop": lambda optimizer: lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2, 2),
    "NAdam": lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step),
    "LBFGS": lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.5),
}


@pytest.mark.parametrize("name", SCHEDULERS)
def test_optimizers_and_schedulers_resume(name):
    def start():
        model = torch.nn.Linear(3, 2)
        optimizer = getattr(torch.optim, name)(model.parameters(), lr=0.01)
        return model, optimizer, SCHEDULERS[name](optimizer)

    def train(model, optimizer, scheduler):
        def loss():
            optimizer.zero_grad()
            result = model(torch.eye(3)).square().sum()
            result.backward()
            return result

        for _ in range(3):
            optimizer.step(loss)
            scheduler.step()

    torch.manual_seed(0)
    first, second = start(), start()
    train(*first)
    for part, state in zip(second, again([each.state_dict() for each in first]), strict=True):
        part.load_state_dict(state)
    train(*first)
    train(*second)
    assert torch.equal(first[0].weight, second[0].weight)
    assert first[2].get_last_lr() == second[2].get_last_lr()


@pytest.mark.parametrize("suffix", [".sk", ".pt"])
def test_odd_objects_load_as_they_do_from_a_file_that_torch_wrote(tmp_path, suffix):
    state = {
        "counter": collections.Counter([3, 3]),
        "lists": collections.defaultdict(list, a=[1]),
        "size": torch.Size([2]),
        "dtypes": [torch.bfloat16, torch.float8_e5m2, torch.bool],
        "places": [torch.device("cuda", 1), torch.strided],
        "version": torch.__version__,
    }
    if suffix == ".sk":
        state["args"] = argparse.Namespace(lr=0.1, dtype=torch.float16)
    torch.save(state, tmp_path / "torch.pt")
    statekit.save(tmp_path / f"ours{suffix}", state)
    ours, theirs = statekit.load(tmp_path / f"ours{suffix}"), statekit.load(tmp_path / "torch.pt")
    assert ours.pop("version") == torch.__version__
    assert ours == {key: theirs[key] for key in ours}
    assert [dtype.torch() for dtype in ours["dtypes"]] == state["dtypes"]
    assert torch.device(ours["places"][0]) == state["places"][0]


def test_a_parameter_loads_as_a_tensor():
    loaded = again(torch.nn.Parameter(torch.ones(2)))
    assert (type(loaded), loaded.requires_grad, loaded.tolist()) == (torch.Tensor, False, [1, 1])


def test_modules_keep_their_versions():
    def make():
        linear = torch.nn.utils.spectral_norm(torch.nn.Linear(2, 2))
        norms = torch.nn.BatchNorm1d(2), torch.nn.InstanceNorm1d(2, track_running_stats=True)
        return torch.nn.Sequential(linear, *norms)

    model, fresh = make(), make()
    model(torch.randn(4, 2, 2))
    state = again(model.state_dict())
    assert state._metadata == model.state_dict()._metadata
    fresh.load_state_dict(state)
    torch.testing.assert_close(fresh.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("pick", "remedy"),
    [
        (lambda model: model, r"found Linear; save its state_dict\(\)"),
        (lambda model: torch.optim.SGD(model.parameters()), r"save its state_dict\(\)"),
        (lambda model: model.state_dict, r"call it: state_dict\(\)"),
        (lambda model: model.parameters(), r"save list\(\) of it"),
        (lambda model: torch.Generator(), r"save its get_state\(\)"),
        (lambda model: torch.nn.ReLU, "save its name"),
        (lambda model: model.forward, "code is never stored"),
        (lambda model: torch.bits8, "no such dtype; save its name"),
    ],
)
def test_a_refusal_names_the_place_and_the_remedy(pick, remedy):
    with pytest.raises(statekit.EncodeError, match=rf"^run\[0\]: .*{remedy}"):
        statekit.dumps({"run": [pick(torch.nn.Linear(2, 2))]})
