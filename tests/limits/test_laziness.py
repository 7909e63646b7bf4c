"""Listing reads no tensors, and the commands hold only a little of a file at a time."""

import gc
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import MIB

import statekit
from statekit._cli import main

SUFFIXES = ["sk", "safetensors", "index.json", "pt", "pkl", "npz"]
TENSORS = 12
SIZE = 12 * MIB + 4000


def counter(file, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def cost(action):
    """How far it raises the resident memory, mapped pages too, and how much it reads by calls."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    memory, read = counter("status", "VmRSS"), counter("io", "rchar")
    action()
    return (counter("status", "VmHWM") - memory) * 1024, counter("io", "rchar") - read


@pytest.fixture(scope="module", params=[*SUFFIXES, "views.pt"])
def checkpoint(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("laziness")
    whole = np.ones((TENSORS, SIZE // 4), "f4")
    rows = list(whole) if request.param == "views.pt" else [row.copy() for row in whole]
    state = {f"w{index}": row for index, row in enumerate(rows)}
    if request.param == "views.pt":
        state["all"] = whole
    statekit.save(path := folder / f"run.{request.param}", state, durable=False)
    yield path
    shutil.rmtree(folder)


@pytest.mark.parametrize("mmap", [None, False])
def test_listing_reads_no_tensor(checkpoint, mmap):
    def listing():
        with statekit.open(checkpoint, mmap=mmap) as opened:
            assert all(opened.properties(name).shape[-1] == SIZE // 4 for name in opened)

    # A fault maps the neighbours of its page that are in memory already, up to 2 MiB.
    memory, read = cost(listing)
    assert memory < TENSORS * 2.5 * MIB
    assert read < MIB


def test_a_selection_holds_only_itself(checkpoint):
    assert cost(lambda: statekit.load(checkpoint, select="w3", mmap=False))[0] < 3 * SIZE


def test_a_slice_holds_only_itself(checkpoint):
    with statekit.open(checkpoint, mmap=False, verify_tensors=False) as opened:
        assert sum(cost(lambda: opened.slice("w3")[1000:2000])) < MIB


def test_converting_as_it_loads_does_not_hold_the_file(checkpoint):
    memory, _ = cost(lambda: statekit.load(checkpoint, mmap=False, dtype="float8_e5m2"))
    shared_storage = TENSORS * SIZE if checkpoint.name == "run.views.pt" else 0  # It is read whole.
    assert memory - shared_storage < TENSORS * SIZE


@pytest.mark.parametrize(
    "command",
    ["verify IN", "diff IN IN", "convert IN OUT.sk", "convert IN OUT.safetensors --dtype=bf16"],
)
def test_a_command_holds_at_most_64_mebibytes(checkpoint, command):
    places = {"IN": checkpoint, "OUT": checkpoint.parent / "out"}
    args = [re.sub("IN|OUT", lambda word: str(places[word[0]]), arg) for arg in command.split()]
    statuses = []
    assert cost(lambda: statuses.append(main(args)))[0] < 64 * MIB
    assert statuses == [0]
