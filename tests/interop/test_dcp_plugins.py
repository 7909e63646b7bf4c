"""How statekit.torch's plug-ins meet torch's: arguments, options, planners and plans."""

import dataclasses
import pickle

import pytest
import torch
import torch.distributed.checkpoint as dcp
from dcp_helpers import INDEX, QUIET, check_bad_index, check_refusal, load, rank_file, save, weights
from random_torch import same

import statekit
from statekit.torch import LoadPlanner, SavePlanner, StorageReader, StorageWriter
from statekit.torch._transit import compact

pytestmark = QUIET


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
