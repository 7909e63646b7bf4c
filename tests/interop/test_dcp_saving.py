"""statekit.torch's saves replace all or nothing: cut short, overlapping, and at a URL."""

import concurrent.futures
import functools
import os
import pickle
import threading

import pytest
import torch.distributed.checkpoint as dcp
from dcp_helpers import INDEX, QUIET, check_bad_index, check_refusal, load, rank_file, save, weights
from random_torch import same
from torch.distributed.checkpoint.staging import BlockingAsyncStager, DefaultStager, StagingOptions

import statekit
from statekit.torch import SavePlanner, StorageWriter

pytestmark = QUIET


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


def check_url(url, options, names):
    for step in 1, 2:
        killed = Unfinished(url, storage_options=options)
        dcp.save(weights(9), storage_writer=killed, planner=SavePlanner())
        writer = pickle.loads(pickle.dumps(StorageWriter(url, storage_options=options)))
        dcp.save(weights(step), storage_writer=writer, planner=SavePlanner())
    assert len(names()) == 2
    assert same(load(url, weights(0), storage_options=options), weights(2))
    assert same(statekit.load(url, tensors="torch", storage_options=options), weights(2))


def test_a_folder_in_an_object_store(bucket):
    check_url(bucket.url, bucket.options, lambda: bucket.system.ls(bucket.url))


def test_other_urls(tmp_path):
    import fsspec

    url = f"memory://{tmp_path.name}/run"
    check_url(url, None, lambda: fsspec.filesystem("memory").ls(url))
    check_url(f"file://{tmp_path}/run", None, lambda: os.listdir(tmp_path / "run"))
