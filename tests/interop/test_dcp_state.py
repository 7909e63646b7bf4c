"""What statekit.torch's plug-ins store, and what it loads as."""

import argparse
import collections
import dataclasses
import datetime
import enum
import io
import pathlib
import pickle
import random
import typing

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from dcp_helpers import (
    QUIET,
    check_refusal,
    load,
    rank_file,
    refusal,
    save,
    weights,
)
from random_torch import random_checkpoint, same
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.utils._pytree import tree_map_only

import statekit
from statekit.torch import LoadPlanner

GOLDEN = pathlib.Path(__file__).parents[1] / "golden" / "distributed"

pytestmark = QUIET


@pytest.mark.parametrize("seed", range(12))
def test_any_state_comes_back_as_from_torchs_own_storage(tmp_path, seed):
    state = random_checkpoint(random.Random(seed))
    save(tmp_path / "ours", state)
    dcp.save(state, checkpoint_id=tmp_path / "theirs")
    dcp_to_torch_save(tmp_path / "theirs", tmp_path / "whole.pt")
    wanted = torch.load(tmp_path / "whole.pt", weights_only=False)
    assert same(statekit.load(tmp_path / "ours", tensors="torch"), wanted)
    blank = tree_map_only(torch.Tensor, lambda t: torch.zeros(t.shape, dtype=t.dtype), wanted)
    blank = tree_map_only((int, float, str), lambda _: None, blank)
    assert same(sorted(load(tmp_path / "ours", blank).items()), sorted(wanted.items()))


def test_nothing_is_pickled_or_unpickled(tmp_path, monkeypatch):
    for module, name in (torch, "save"), (torch, "load"), (pickle, "dump"), (pickle, "load"):
        monkeypatch.setattr(module, name, None)
    save(tmp_path, weights(1))
    assert same(load(tmp_path, weights(0)), weights(1))
    assert [statekit.load_document(file).format for file in tmp_path.iterdir()] == ["statekit"] * 2
    boxes = statekit.load(rank_file(tmp_path), tensors="numpy")["boxes"]
    assert list(boxes) == ["w@0", "step@"]
    assert statekit.loads(boxes["step@"]) == {"step": 1}


def test_the_golden_folder_loads():
    wanted = statekit.load(GOLDEN, tensors="torch")
    blank = tree_map_only(torch.Tensor, torch.zeros_like, wanted) | {"step": 0}
    assert same(load(GOLDEN, blank), wanted)
    assert blank["model"]["fc.weight"].tolist() == [[0, 1], [2, 3], [4, 5]]


def test_odd_tensors_and_names(tmp_path):
    grid = torch.arange(24.0).reshape(2, 3, 2, 2)
    state = {
        "": grid.contiguous(memory_format=torch.channels_last),
        "a": grid[:, 1],
        "a@0": torch.ones(1).expand(5),
        "a.b": torch.nn.Parameter(grid.clone()),
        "ü/\n['x']": torch.complex(grid, grid).conj(),
        "save": torch.tensor(True),
        "none": torch.ones(0, 3, dtype=torch.int8),
        "tiny": grid.to(torch.float8_e4m3fn),
    }
    save(tmp_path, state)
    blank = {name: torch.zeros(t.shape, dtype=t.dtype) for name, t in state.items()}
    for found in load(tmp_path, blank, mmap=False), statekit.load(tmp_path, tensors="torch"):
        for name, tensor in state.items():
            assert (found[name].dtype, found[name].tolist()) == (tensor.dtype, tensor.tolist())


def test_tied_tensors_are_stored_once_and_stay_tied(tmp_path):
    weight, blank = torch.randn(10_000), torch.zeros(10_000)
    save(tmp_path, {"in": weight, "out": weight, "half": weight[5000:]})
    assert rank_file(tmp_path).stat().st_size < 1.1 * weight.nbytes
    state = load(tmp_path, {"in": blank, "out": blank})
    assert state["in"] is state["out"] is blank
    assert torch.equal(blank, weight)
    assert torch.equal(statekit.load(tmp_path, tensors="torch")["half"], weight[5000:])


@dataclasses.dataclass
class Progress:
    epoch: int
    seen: list[int]


class Point(typing.NamedTuple):
    x: int
    y: int


class Phase(enum.Enum):
    WARM = 1
    COOL = 2


def test_leaves_take_the_classes_of_those_that_they_replace(tmp_path):
    def state(number):
        return {
            "progress": Progress(number, [number]),
            "point": Point(number, 0),
            "phase": Phase(number),
            "args": argparse.Namespace(lr=number),
            "path": pathlib.Path(str(number)),
            "dtype": [torch.float16, torch.bfloat16][number - 1],
            "device": torch.device("cuda", number),
            "size": torch.Size([number]),
            "recent": collections.deque([number]),
            "frozen": frozenset([number]),
            "day": datetime.date(2025, 1, number),
            "python": random.Random(number).getstate(),
            "milestones": collections.Counter({2: number, 5: number}),
            "groups": [{"lr": number}, [{7: number}]],
            "huge": 3**99 * number,
        }

    save(tmp_path, state(2) | {"buffer": io.BytesIO(b"abc"), "best": None, "array": np.ones(2)})
    more = {"buffer": io.BytesIO(), "best": pathlib.Path(), "array": np.zeros(2)}
    found = load(tmp_path, state(1) | more)
    assert (found.pop("buffer").read(), found.pop("best")) == (b"abc", None)
    array = found.pop("array")
    assert (type(array), array.tolist()) == (np.ndarray, [1, 1])
    assert found == state(2)
    assert {key: type(found[key]) for key in found} == {k: type(v) for k, v in state(2).items()}
    assert isinstance(load(tmp_path, {"progress": None})["progress"], statekit.Record)


@dataclasses.dataclass(frozen=True, slots=True)
class Setup:
    out: pathlib.Path
    mean: np.ndarray
    losses: collections.deque
    best: float = None


@dataclasses.dataclass
class Logs:
    folder: pathlib.Path

    def __post_init__(self):
        self.file = self.folder / "log"


class Source(typing.NamedTuple):
    file: pathlib.Path
    phase: Phase


def test_the_parts_of_a_leaf_take_the_classes_of_those_that_they_replace(tmp_path):
    def state(number):
        path, phase = pathlib.Path(str(number)), Phase(number)
        return {
            "setup": Setup(path, np.ones(number), collections.deque([0.5] * number, 3)),
            "logs": Logs(path),
            "sources": [Source(path, phase)] * number,
            "args": argparse.Namespace(out=path, dtype=[torch.half, torch.float][number - 1]),
            "mixed": (np.ones(number), torch.ones(number), {"phase": phase}, bytearray(number)),
            "replay": collections.deque([(np.ones(number, "u4"), Progress(number, []))], 5),
        }

    save(tmp_path, state(2))
    found = load(tmp_path, state(1))
    assert found["sources"] == state(2)["sources"]
    assert found["logs"].file == pathlib.Path("2/log")
    assert found["replay"][0][1] == Progress(2, [])
    assert repr(found) == repr(state(2))


def test_a_leaf_that_is_not_of_the_class_of_the_one_that_it_replaces_stays_as_stored(tmp_path):
    stored = {"device": "auto", "path": 3, "window": (1, 2), "point": (1, 2), "array": [1]}
    save(tmp_path, stored | {"progress": Point(1, 2)})
    others = torch.device("cpu"), pathlib.Path(), collections.deque(), Point(0, 0), np.ones(1)
    found = load(tmp_path, dict(zip(stored, others, strict=True), progress=Progress(0, [])))
    assert found.pop("progress") == statekit.Record("Point", {"x": 1, "y": 2})
    assert repr(found) == repr(stored)


def test_numpys_generator_resumes(tmp_path):
    source, other = np.random.RandomState(1), np.random.RandomState(2)
    save(tmp_path, {"rng": source.get_state()})
    state = load(tmp_path, {"rng": other.get_state()})["rng"]
    assert type(state[1]) is np.ndarray
    other.set_state(state)
    assert other.rand() == source.rand()


def test_stateful_objects_and_an_optimizers_state(tmp_path):
    def trained(seed):
        torch.manual_seed(seed)
        model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
        optimizer = torch.optim.Adam(model.parameters(), 0.1 * seed)
        for _ in range(seed):
            model(torch.randn(4, 3)).square().sum().backward()
            optimizer.step()
        return {"model": model, "optimizer": optimizer}

    saved = trained(2)
    save(tmp_path, saved)
    for name, part in load(tmp_path, trained(1)).items():
        assert same(part.state_dict(), saved[name].state_dict())


def test_parts_conversions_and_misfits(tmp_path):
    save(tmp_path, {"model": weights(3), "other": torch.ones(2)})
    found = load(tmp_path, {"model": {"w": torch.zeros(64, dtype=torch.bfloat16)}})
    assert same(found, {"model": {"w": torch.full([64], 3, dtype=torch.bfloat16)}})
    more = {"model": weights(0), "new": 5}
    check_refusal(RuntimeError, "Missing key", load, tmp_path, more)
    found = load(tmp_path, more, LoadPlanner(allow_partial_load=True))
    assert same(found, {"model": weights(3), "new": 5})
    check_refusal(ValueError, "Size mismatch", load, tmp_path, {"other": torch.ones(3)})


@pytest.mark.parametrize(
    ("leaf", "text"),
    [
        (torch.eye(2).to_sparse(), "put it in a tuple"),
        (torch.ones(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2), "float4"),
        (torch.ones(2, device="meta"), "meta device"),
        (len, "code is never stored"),
    ],
    ids=["sparse", "float4", "meta", "function"],
)
def test_what_cannot_be_stored_is_named_and_leaves_the_old_checkpoint(tmp_path, leaf, text):
    save(tmp_path, weights(1))
    error = refusal(save, tmp_path, {"model": {"odd": leaf}})
    assert isinstance(error, statekit.EncodeError)
    assert "model.odd" in str(error)
    assert text in str(error)
    assert same(load(tmp_path, weights(0)), weights(1))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_and_quantized_tensors_in_a_tuple_are_stored(tmp_path):
    def state(whole):
        return {"a": (whole.to_sparse(), torch.quantize_per_tensor(whole, 0.5, 0, torch.qint8))}

    save(tmp_path, state(torch.eye(2)))
    for blank in {"a": None}, state(torch.zeros(2, 2)):
        sparse, quantized = load(tmp_path, blank)["a"]
        assert sparse.to_dense().tolist() == quantized.dequantize().tolist() == [[1, 0], [0, 1]]
