"""statekit.torch's plug-ins in one process. test_dcp_ranks.py has those that need several."""

import argparse
import collections
import concurrent.futures
import dataclasses
import datetime
import enum
import functools
import io
import itertools
import os
import pathlib
import pickle
import random
import shutil
import threading
import typing

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from test_distributed_folders import random_state
from test_torch_files import same
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.staging import BlockingAsyncStager, DefaultStager, StagingOptions
from torch.utils._pytree import tree_map_only

import statekit
from statekit.torch import LoadPlanner, SavePlanner, StorageReader, StorageWriter
from statekit.torch._layout import misfit_in
from statekit.torch._transit import compact

INDEX = "distributed.index.sk"
GOLDEN = pathlib.Path(__file__).parents[1] / "golden" / "distributed"

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is", "ignore::FutureWarning")


def save(folder, state, planner=None, **options):
    writer = StorageWriter(folder, durable=False, **options)
    return dcp.save(state, storage_writer=writer, planner=planner or SavePlanner())


def load(folder, state, planner=None, **options):
    reader = StorageReader(folder, **options)
    dcp.load(state, storage_reader=reader, planner=planner or LoadPlanner())
    return state


def refusal(call, *args, **keywords):
    """The error that torch has wrapped."""
    with pytest.raises(dcp.CheckpointException) as raised:
        call(*args, **keywords)
    return raised.value.failures[0][0]


def check_refusal(kind, text, call, *args, **keywords):
    error = refusal(call, *args, **keywords)
    assert isinstance(error, kind), error
    assert text in str(error)


def check_bad_index(text, folder):
    """torch repeats an error of read_metadata in one of its own."""
    assert text in str(refusal(load, folder, {}))


def weights(value):
    return {"w": torch.full([64], float(value)), "step": value}


def rank_file(folder):
    (file,) = folder.glob("rank-*")
    return file


@pytest.mark.parametrize("seed", range(12))
def test_any_state_comes_back_as_from_torchs_own_storage(tmp_path, seed):
    state = random_state(random.Random(seed))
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


def test_a_state_that_is_not_flattened(tmp_path):
    save(tmp_path, {"model": weights(3)}, SavePlanner(flatten_state_dict=False))
    planner = LoadPlanner(flatten_state_dict=False)
    assert same(load(tmp_path, {"model": None}, planner), {"model": weights(3)})
    assert same(statekit.load(tmp_path, tensors="torch"), {"model": weights(3)})


def test_a_planner_of_the_users_own_may_convert_but_not_reshape_or_pickle(tmp_path):
    def planner(change):
        return type("Own", (SavePlanner,), {"transform_object": change})()

    save(tmp_path, {"w": torch.ones(4)}, planner(lambda self, item, tensor: tensor.half()))
    assert statekit.load(tmp_path)["w"].dtype == statekit.Float16
    cut = planner(lambda self, item, tensor: tensor[1:])
    check_refusal(statekit.EncodeError, "w: expected a box", save, tmp_path, weights(1), cut)
    pickling = planner(dcp.DefaultSavePlanner.transform_object)
    check_refusal(statekit.EncodeError, "step: expected what", save, tmp_path, weights(1), pickling)
    assert load(tmp_path, {"w": torch.zeros(4)})["w"].tolist() == [1] * 4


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


def test_plug_ins_do_not_mix_with_torchs_own(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    wrong = statekit.ConversionError
    text = "pass planner=statekit.torch.SavePlanner()"
    check_refusal(wrong, text, dcp.save, weights(1), storage_writer=StorageWriter(ours))
    text = "pass storage_writer=statekit.torch.StorageWriter"
    check_refusal(wrong, text, dcp.save, weights(1), checkpoint_id=theirs, planner=SavePlanner())
    assert not list(tmp_path.iterdir())

    save(ours, weights(1))
    dcp.save(weights(2), checkpoint_id=theirs)
    state = weights(0)
    text = "pass planner=statekit.torch.LoadPlanner()"
    check_refusal(wrong, text, dcp.load, state, storage_reader=StorageReader(ours))
    text = "pass storage_reader=statekit.torch.StorageReader"
    check_refusal(wrong, text, dcp.load, state, checkpoint_id=theirs, planner=LoadPlanner())
    assert same(state, weights(0))
    check_bad_index("torch's FileSystemReader reads that", theirs)
    check_refusal(FileExistsError, ".metadata of torch's own writer", save, theirs, state)

    dcp.save(weights(2), checkpoint_id=ours)
    check_bad_index("remove the one that is out of date", ours)
    with pytest.raises(statekit.DecodeError, match="remove the one that is out of date"):
        statekit.load(ours)


def test_a_pickle_in_the_place_of_a_leaf_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save(tmp_path, {"step": 1})
    content = statekit.load(file := rank_file(tmp_path))
    content["boxes"]["step@"] = np.frombuffer(pickle.dumps(Payload()), np.uint8)
    statekit.save(file, content)
    assert isinstance(refusal(load, tmp_path, {"step": 0}), statekit.DecodeError)
    assert not (tmp_path / "ran").exists()


def test_the_folder_may_come_as_checkpoint_id(tmp_path):
    writer, reader, state = StorageWriter(), StorageReader(), weights(0)
    text = "or as checkpoint_id="
    check_refusal(TypeError, text, dcp.save, state, storage_writer=writer, planner=SavePlanner())
    for step in 1, 2:
        folder = tmp_path / "new" / str(step)
        dcp.save(weights(step), checkpoint_id=folder, storage_writer=writer, planner=SavePlanner())
    for step in 1, 2:
        folder = f"{tmp_path}/new/{step}"
        dcp.load(state, checkpoint_id=folder, storage_reader=reader, planner=LoadPlanner())
        assert same(state, weights(step))
    with pytest.raises(statekit.ConversionError, match="the path or the URL of a folder, found 3"):
        StorageWriter(3)


def test_one_process_needs_no_collectives(tmp_path):
    writer = StorageWriter(tmp_path)
    dcp.save(weights(1), storage_writer=writer, planner=SavePlanner(), use_collectives=False)
    assert same(load(tmp_path, weights(0)), weights(1))


@pytest.mark.parametrize(
    "stager",
    [
        lambda: None,
        BlockingAsyncStager,
        lambda: DefaultStager(StagingOptions(False, True, True, False)),
    ],
    ids=["default", "blocking", "in the background"],
)
def test_a_background_save_has_the_state_as_it_was(tmp_path, stager):
    changed = threading.Event()

    class Waiting(StorageWriter):
        def write_data(self, plan, planner):
            assert changed.wait(60)
            return super().write_data(plan, planner)

    state = weights(1)
    saving = dcp.async_save(
        state, storage_writer=Waiting(tmp_path), planner=SavePlanner(), async_stager=stager()
    )
    if hasattr(saving, "staging_completion"):
        saving.staging_completion.result()
    state["w"] += 5
    changed.set()
    getattr(saving, "upload_completion", saving).result()
    assert same(load(tmp_path, weights(0)), weights(1))


class Unfinished(StorageWriter):
    def finish(self, metadata, results):
        self.rest = lambda: StorageWriter.finish(self, metadata, results)


def begin_save(folder, state):
    """Gives the function that finishes it."""
    dcp.save(state, storage_writer=(writer := Unfinished(folder)), planner=SavePlanner())
    return writer.rest


def test_an_unfinished_save_is_no_checkpoint(tmp_path):
    finish = begin_save(tmp_path, weights(1))
    check_bad_index("did a save finish?", tmp_path)
    with pytest.raises(OSError, match="that a save writes last"):
        statekit.load(tmp_path)
    finish()
    assert same(load(tmp_path, weights(0)), weights(1))


def test_only_the_files_of_other_saves_are_removed(tmp_path):
    foreign = {"notes.txt", "rank-0.sk", "rank-0-best.sk", "rank-0-0123456789abcdef.sk.bak"}
    for name in foreign:
        (tmp_path / name).write_text("mine")
    save(tmp_path, weights(1))
    for step in 2, 3, 4:
        begin_save(tmp_path, weights(step))
        assert len(os.listdir(tmp_path)) == len(foreign) + 3
        assert same(load(tmp_path, weights(0)), weights(1))
    name = f"rank-0-{save(tmp_path, weights(5)).storage_meta.save_id}.sk"
    assert set(os.listdir(tmp_path)) == {*foreign, INDEX, name}


def test_files_that_a_damaged_index_may_list_stay_until_it_is_replaced(tmp_path):
    save(tmp_path, weights(1))
    old = rank_file(tmp_path)
    (tmp_path / INDEX).write_bytes(b"damaged")
    finish = begin_save(tmp_path, weights(2))
    assert old.exists()
    finish()
    assert rank_file(tmp_path) != old


def test_a_save_that_another_has_overtaken_fails_and_harms_nothing(tmp_path):
    finish = begin_save(tmp_path, weights(1))
    save(tmp_path, weights(2))
    with pytest.raises(FileNotFoundError, match="is this the only save to it"):
        finish()
    assert same(load(tmp_path, weights(0)), weights(2))


def overlapping_saves(folder, writer_for, planner_for):
    """The second begins and ends while the first waits. Gives the future of the first."""
    waiting, overtaken = threading.Event(), threading.Event()

    class Waiting(StorageWriter):
        def prepare_local_plan(self, plan):
            if not waiting.is_set():
                waiting.set()
                assert overtaken.wait(60)
            return plan

    def begin(step):
        plug_ins = {"storage_writer": writer_for(Waiting), "planner": planner_for(SavePlanner)}
        return dcp.async_save(weights(step), checkpoint_id=folder / str(step), **plug_ins)

    first = begin(1)
    assert waiting.wait(60)
    begin(2).result()
    overtaken.set()
    return first


def test_saves_that_overlap_with_one_writer_go_to_their_own_folders(tmp_path):
    overlapping_saves(tmp_path, functools.cache(lambda cls: cls()), lambda cls: cls()).result()
    for step in 1, 2:
        assert same(load(tmp_path / str(step), weights(0)), weights(step))


def test_a_save_whose_planner_another_has_taken_fails(tmp_path):
    first = overlapping_saves(tmp_path, lambda cls: cls(), functools.cache(lambda cls: cls()))
    check_refusal(statekit.EncodeError, "a planner of its own", first.result)
    assert os.listdir(tmp_path) == ["2"]
    assert same(load(tmp_path / "2", weights(0)), weights(2))


def test_one_writer_and_one_planner_serve_saves_that_follow_each_other(tmp_path):
    writer = StorageWriter()
    plug_ins = {"storage_writer": writer, "planner": SavePlanner()}
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(dcp.save, weights(1), checkpoint_id=tmp_path / "1", **plug_ins).result()
        writer.reset(tmp_path / "2")
        pool.submit(dcp.save, weights(2), **plug_ins).result()
    dcp.save(weights(3), checkpoint_id=tmp_path / "3", **plug_ins)
    dcp.async_save(weights(4), checkpoint_id=tmp_path / "4", **plug_ins).result()
    assert [statekit.load(tmp_path / step)["step"] for step in "1234"] == [1, 2, 3, 4]


def test_a_file_is_no_folder(tmp_path):
    (file := tmp_path / "run.sk").write_text("mine")
    check_refusal(FileExistsError, "run.sk: cannot create", save, file, weights(1))
    check_bad_index("run.sk: expected a checkpoint", file)
    assert file.read_text() == "mine"


def test_a_name_that_is_no_str_is_refused(tmp_path):
    planner = SavePlanner(flatten_state_dict=False, flatten_sharded_tensors=False)
    check_refusal(statekit.EncodeError, "name of a leaf, found 1", save, tmp_path, {1: 2}, planner)
    assert not (tmp_path / INDEX).exists()


def test_a_cached_plan_writes_new_files(tmp_path):
    names = set()
    for step in 1, 2, 3:
        save(tmp_path, weights(step), SavePlanner(enable_plan_caching=True))
        names.add(rank_file(tmp_path))
        assert same(load(tmp_path, weights(0)), weights(step))
    assert len(names) == 3


def test_a_file_of_another_save_is_refused(tmp_path):
    save(tmp_path / "a", weights(1))
    save(tmp_path / "b", weights(2))
    shutil.copy(rank_file(tmp_path / "b"), rank_file(tmp_path / "a"))
    check_refusal(statekit.DecodeError, "another rank or save", load, tmp_path / "a", weights(0))


def test_a_flipped_bit_anywhere_is_found(tmp_path):
    save(tmp_path, weights(1))
    for file in list(tmp_path.iterdir()):
        whole = file.read_bytes()
        for at in range(0, len(whole), 7):
            file.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
            assert file.name in str(refusal(load, tmp_path, weights(0)))
        file.write_bytes(whole)


def test_only_the_boxes_that_are_wanted_are_read(tmp_path):
    save(tmp_path, {"a": torch.full([64], 3.0), "b": torch.ones(2)})
    data = bytearray((file := rank_file(tmp_path)).read_bytes())
    data[data.index(np.full(64, 3, "f4").tobytes())] ^= 1
    file.write_bytes(data)
    assert load(tmp_path, {"b": torch.zeros(2)})["b"].tolist() == [1, 1]
    check_refusal(statekit.DecodeError, "a@0", load, tmp_path, state := {"a": torch.zeros(64)})
    assert not state["a"].any()


@pytest.mark.parametrize(
    ("edit", "text"),
    [
        (lambda index: index.update(version=2), "newer statekit"),
        (lambda index: index.update(save="../x"), "hexadecimal"),
        (lambda index: index.pop("items"), "it has no 'items'"),
        (lambda index: index["items"]["w"][3].clear(), "w: expected boxes with the 64 elements"),
        (lambda index: index["items"].update(w=5), "expected the index of"),
        (
            lambda index: index["items"].update(
                w=(("w",), statekit.Int32, *index["items"]["w"][2:])
            ),
            "expected the box 'w@0' as the index lists it",
        ),
    ],
)
def test_a_wrong_index_is_refused(tmp_path, edit, text):
    save(tmp_path, weights(1))
    edit(index := statekit.load(tmp_path / INDEX))
    statekit.save(tmp_path / INDEX, index)
    assert text in str(refusal(load, tmp_path, weights(0)))


@pytest.mark.parametrize("second", [0, 64], ids=["overlap", "outside"])
def test_boxes_that_have_enough_elements_and_leave_a_gap_are_refused(tmp_path, second):
    save(tmp_path, {"w": torch.ones(32)})
    index = statekit.load(tmp_path / INDEX)
    index["items"]["w"] = ("w",), statekit.Float32, (64,), [(0, (at,), (32,)) for at in (0, second)]
    statekit.save(tmp_path / INDEX, index)
    error = refusal(load, tmp_path, {"w": torch.zeros(64)})
    assert "w: expected boxes that lie apart within the shape (64,)" in str(error)


def test_boxes_fit_only_if_each_element_lies_in_one():
    runs = [(at, size) for at in range(4) for size in range(1, 4)]
    boxes = [
        (0, *zip(row, column, strict=True)) for row in runs for column in [(0, 2), (0, 1), (1, 1)]
    ]
    for chosen in itertools.combinations_with_replacement(boxes, 3):
        counts = np.zeros((6, 2), int)
        for _, (row, column), (rows, columns) in chosen:
            counts[row : row + rows, column : column + columns] += 1
        fits = (counts[:4] == 1).all() and not counts[4:].any()
        assert (misfit_in((4, 2), chosen) is None) == fits, chosen


def test_ranks_that_found_different_saves_do_not_load(tmp_path):
    plans = []
    for step in 1, 2:
        save(tmp_path, weights(step))
        reader = StorageReader(tmp_path)
        reader.set_up_storage_reader(reader.read_metadata(), step == 1)
        plans.append(reader.prepare_local_plan(dcp.LoadPlan([])))
    with pytest.raises(statekit.IoError, match="expected the ranks to find one save, found 2"):
        reader.prepare_global_plan(plans)


def test_plans_arrive_as_they_left_in_far_fewer_bytes(tmp_path):
    state = {
        f"w{at}": torch.ones(1 + at % 3).to(statekit.DType(at % 2).torch()) for at in range(99)
    }
    state |= {"step": 1, "learnt": torch.ones(1, requires_grad=True), "fixed": torch.ones(1)}
    metadata = save(tmp_path, state)
    planners = dcp.default_planner
    for plan in (
        dataclasses.replace(planners.create_default_local_save_plan(state, True), planner_data=7),
        planners.create_default_local_load_plan(state, metadata),
    ):
        sent = pickle.dumps(compact(plan))
        assert repr(vars(pickle.loads(sent))) == repr(vars(plan))
        assert len(sent) < len(pickle.dumps(plan)) / 3


@pytest.mark.parametrize("form", ["files", "hub"])
def test_torchs_safetensors_form_is_named(tmp_path, form):
    if form == "hub":
        writer = dcp.HuggingFaceStorageWriter(str(tmp_path), save_distributed=True)
    else:
        style = dcp.filesystem.SerializationFormat.SAFETENSORS
        writer = dcp.FileSystemWriter(tmp_path, serialization_format=style)
    dcp.save({"a": torch.ones(3), "b": torch.ones(2)}, storage_writer=writer)
    with pytest.raises(statekit.Error, match="torch's safetensors form"):
        statekit.load(tmp_path)


def check_url(url, options, names):
    for step in 1, 2:
        killed = Unfinished(url, storage_options=options)
        dcp.save(weights(9), storage_writer=killed, planner=SavePlanner())
        writer = pickle.loads(pickle.dumps(StorageWriter(url, storage_options=options)))
        dcp.save(weights(step), storage_writer=writer, planner=SavePlanner())
    assert len(names()) == 2
    assert same(load(url, weights(0), storage_options=options), weights(2))
    assert same(statekit.load(url, tensors="torch", storage_options=options), weights(2))


def test_a_folder_in_an_object_store(s3):
    check_url(s3.url, s3.options, lambda: s3.system.ls(s3.url))


def test_other_urls(tmp_path):
    import fsspec

    url = f"memory://{tmp_path.name}/run"
    check_url(url, None, lambda: fsspec.filesystem("memory").ls(url))
    check_url(f"file://{tmp_path}/run", None, lambda: os.listdir(tmp_path / "run"))
