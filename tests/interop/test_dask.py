"""Scopes and parameters on dask.distributed, with worker processes on the loopback address."""

import importlib
import json
import os
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed.protocol import deserialize, serialize

import statekit


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "examples")  # The workers inherit it.
        yield importlib.import_module("dask_shards")


@pytest.fixture(scope="module")
def client(example):
    with example.local_client() as started:
        yield started


def weights(scope):
    return {name: each.get().value.numpy() for name, each in scope.local_vars().items()}


def test_dask_sends_each_tensor_as_a_frame_that_is_its_own_memory(example):
    model = example.make_model()
    header, (message, *frames) = serialize(model.new_scope())
    assert len(message) < 4000
    received = weights(deserialize(header, [message, *frames]).parent)
    assert len(frames) == len(received) == 5
    for frame, (name, array) in zip(frames, weights(model).items(), strict=True):
        assert np.shares_memory(np.frombuffer(frame, np.uint8), array)
        assert np.shares_memory(received[name], array)


def test_objects_go_to_a_worker_and_back_with_their_ties(example, client):
    model = example.make_model()
    embedding = model.get_var("embedding").get()
    child = model.new_scope()
    child.create_local_var("head").set(embedding)
    child.create_local_var("clone").set(embedding.clone())
    child.create_local_var("settings").set(statekit.Property({"rates": [0.5]}))
    task = client.submit(lambda scope: (os.getpid(), scope), client.scatter(child))
    process, back = task.result()
    assert process != os.getpid()
    assert back == child
    assert back.get_var("head").get() is back.parent.get_var("embedding").get()
    assert not back.get_var("head").get().value.is_read_only()


def test_an_error_comes_back_from_a_worker_as_itself(client, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none\.sk") as caught:
        client.submit(statekit.load, tmp_path / "none.sk").result()
    assert isinstance(caught.value, statekit.IoError)


def test_each_worker_saves_a_shard_and_one_index_loads_them(example, client, tmp_path):
    model = example.make_model()
    index = example.save_from_workers(client, model, tmp_path / "step")
    assert json.loads(index.read_text())["weight_map"] == {
        "embedding": "model-0.sk",
        "layers.0": "model-1.sk",
        "layers.1": "model-0.sk",
        "layers.2": "model-1.sk",
        "layers.3": "model-0.sk",
    }
    loaded = statekit.load(index)
    for name, array in weights(model).items():
        is_layer = name != "embedding"
        expected = array / 2 if is_layer else array
        assert loaded.pop(name) == statekit.ParamValue(name, True, is_layer, expected)
    assert not loaded


def test_the_example_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections("tcp")]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
